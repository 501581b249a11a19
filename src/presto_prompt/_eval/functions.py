"""The user's own function as a program: `function(prompts, inputs, llm)`, sync or async."""

import asyncio
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from presto_prompt._callables import users_traceback
from presto_prompt._data.example import Example
from presto_prompt._data.layouts.messages import read_turns
from presto_prompt._data.layouts.tools import read_tools
from presto_prompt._data.prompt_file import check_messages
from presto_prompt._eval.program import Ask, Program, Step, Trace
from presto_prompt._messages import BLANK, Message, WithImages
from presto_prompt._models.base import Request
from presto_prompt._models.own_client import as_answer, in_own_thread, is_async
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._prompt.template import format_inputs
from presto_prompt._task.programs import FIELD, takes_llm

MOST_CALLS_OF_A_ROW = 30

_SIGN_LENGTH = 60  # characters of a prompt, by which a request is traced to it


class Halt(BaseException):
    """Ends the function past any `except Exception` of its own. `error` is raised in its place."""

    def __init__(self, error: Exception | None = None) -> None:
        self.error = error


@dataclass(frozen=True, kw_only=True)
class FunctionProgram(Program):
    """`calls` is how many a row is expected to take. A function may return its own `Trace`."""

    function: Callable[..., Any]
    calls: int
    most_calls: int

    async def run(self, prompt: Prompt, row: Example, ask: Ask) -> Trace:
        prompts = prompt.texts
        calls = _Calls(ask, self.max_tokens, prompts, self.most_calls)
        answer, error = None, None
        try:
            answer = await self._call(dict(prompts), dict(row.inputs), calls)
        except Halt as halt:
            if halt.error is not None:
                raise halt.error from halt.__cause__
        except (Exception, SystemExit, BaseExceptionGroup) as raised:
            error = users_traceback(raised)
        if calls.stopped_by is not None:  # A cap or an outage is no fault of the function's.
            raise calls.stopped_by
        if calls.is_over_the_limit:
            answer, error = (
                None,
                f"The function made more than {self.most_calls} calls for one row.",
            )
        if isinstance(answer, Trace):
            return answer
        return Trace.of(as_answer(answer), tuple(filter(None, calls.steps)), error)

    def expected_tokens(self, read: int, label: int, written: int | None) -> list[tuple[int, int]]:
        """`read` covers all the prompts, which the calls share between them."""
        return (
            super().expected_tokens(read // len(self.baseline.texts), label, written) * self.calls
        )

    async def _call(self, prompts: dict[str, str], inputs: dict[str, str], calls: "_Calls") -> Any:
        if is_async(self.function):
            return await self.function(prompts, inputs, llm=calls.llm)
        loop = asyncio.get_running_loop()

        def llm(messages: object, *, tools: object = None) -> str:
            return asyncio.run_coroutine_threadsafe(calls.llm(messages, tools=tools), loop).result()

        return await in_own_thread(partial(self.function, prompts, inputs, llm=llm))


@dataclass
class _Calls:
    """Those of one row."""

    ask: Ask
    max_tokens: int
    prompts: Mapping[str, str]
    most: int
    steps: list[Step | None] = field(default_factory=list)
    stopped_by: Exception | None = None
    is_over_the_limit: bool = False

    async def llm(self, messages: object, *, tools: object = None) -> str:
        turns, offered = _checked(messages), read_tools({"tools": tools})
        request = Request(turns, self.max_tokens, tools=offered, blank=self._blank(turns[0]))
        self.is_over_the_limit |= len(self.steps) >= self.most
        if self.stopped_by is not None or self.is_over_the_limit:
            raise Halt
        index = len(self.steps)
        self.steps.append(None)
        try:
            reply = await self.ask(request)
        except Exception as error:
            self.stopped_by = error
            raise Halt from None
        shown = Message(role="user", content=self._without_prompts(request.messages[-1]["content"]))
        self.steps[index] = Step([shown], reply, self._prompts_in(request))
        return reply.text

    def _blank(self, first: Message) -> list[Message]:
        """A request that opens with a prompt is fixed up to the first field that was filled in."""
        starts = (
            text[:end]
            for text in self.prompts.values()
            for end in (*(found.start() for found in FIELD.finditer(text)), len(text))
        )
        start = max(filter(first["content"].startswith, starts), key=len, default="")
        return [first if first["content"] == start else first | {"content": start + BLANK}]

    def _without_prompts(self, text: str) -> str:
        """A long prompt would crowd out what the step read of the row."""
        for name, prompt in self.prompts.items():
            for stretch in map(str.strip, FIELD.split(prompt)):
                if len(stretch) > _SIGN_LENGTH:
                    text = text.replace(stretch, f"[{name}]")
        return text

    def _prompts_in(self, request: Request) -> tuple[str, ...]:
        """By the longest stretch of each that has no field for the function to fill in."""
        sent = "\n".join(message["content"] for message in request.messages)
        offered = json.dumps(request.tools or "")
        signs = {n: max(FIELD.split(text), key=len).strip() for n, text in self.prompts.items()}
        return tuple(
            name
            for name, sign in signs.items()
            if sign and (sign[:_SIGN_LENGTH] in sent or json.dumps(sign)[1:-1] in offered)
        )


def _with_images(turn: Any) -> Any:
    """A program passes a row's image on within a message's text."""
    is_text = isinstance(turn, Mapping) and isinstance(turn.get("content"), str)
    return {**turn, "content": WithImages(turn["content"])} if is_text else turn


def _checked(messages: object) -> list[Message]:
    if isinstance(messages, str):
        return [Message(role="user", content=messages)]
    turns = messages if isinstance(messages, list | tuple) else ()
    if any(isinstance(turn, Mapping) and turn.get("tool_calls") for turn in turns):
        return read_turns([_with_images(turn) for turn in turns], "llm(messages)")
    return check_messages(messages, "llm(messages)")


@dataclass(frozen=True, kw_only=True)
class OwnClientProgram(Program):
    """A function that calls its own model. A whole rollout is one request, to `OwnClient`."""

    async def run(self, prompt: Prompt, row: Example, ask: Ask) -> Trace:
        content = json.dumps([prompt.texts, row.inputs])
        reply = await ask(Request([Message(role="user", content=content)], self.max_tokens))
        return Trace(reply.text, reply, (), reply.detail or None)


def program_of_function(function: Callable[..., Any], baseline: Prompt, most_calls: int) -> Program:
    def render(prompt: Prompt, row: Example) -> list[Message]:
        """No request, but about as long as a row's requests together."""
        texts = [*prompt.texts.values(), format_inputs(row.inputs)]
        return [Message(role="user", content=text) for text in texts]

    if not takes_llm(function):
        return OwnClientProgram(render, baseline)
    calls = len(baseline.texts)
    return FunctionProgram(
        render, baseline, 1024, function=function, calls=calls, most_calls=most_calls
    )

"""`load`: a run's prompt inside an app. Only asking the model imports more than Python itself."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from presto_prompt._errors import InputError
from presto_prompt._messages import Message, tidy
from presto_prompt._prompt import file
from presto_prompt._prompt.conversation import transcript
from presto_prompt._prompt.prompt import Model, Prompt

if TYPE_CHECKING:
    from presto_prompt._eval.answering import Answerer

# The fields that the openai SDK takes by name. It sends any other from `extra_body`.
_SDK_ARGUMENTS = frozenset(
    """model max_tokens max_completion_tokens temperature top_p stop seed frequency_penalty
    presence_penalty logit_bias logprobs top_logprobs response_format tools tool_choice
    parallel_tool_calls reasoning_effort service_tier store metadata user""".split()  # noqa: SIM905
)


@dataclass(frozen=True, kw_only=True, repr=False)
class LoadedPrompt(Prompt):
    """The prompt that a run recommended. Call it with a row's inputs for the model's answer.

    An input is text, a number, a JSON value, or the list of messages of a conversation.

    Attributes:
        evidence: The run's verdict, the gain with its interval, the test's rows, the price of
            1,000 rows, the date and presto's version.
    """

    evidence: Mapping[str, Any] = field(compare=False)
    base_url: str | None = field(default=None, compare=False)
    api_key: str | None = field(default=None, compare=False)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names that every row must give."""
        return self.template.inputs

    @property
    def prompts(self) -> dict[str, str]:
        """The text of each named prompt of a program, or part of a template."""
        return self.texts

    def messages(self, inputs: Mapping[str, Any]) -> list[Message]:
        """The chat messages for a row, exactly as such a row was scored."""
        if self.template.is_program:
            raise InputError("This is a program's prompt. Pass its `prompts` to your function.")
        self._check(inputs)
        values, history = {}, []
        for name, value in inputs.items():
            if _is_conversation(value):
                history = [turn | {"content": _tidied(turn.get("content") or "")} for turn in value]
                value = transcript(history).strip()
            values[name] = _as_text(value if name in self.template.variables else _tidied(value))
        return self.render(values, history)

    def request(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """All the keyword arguments of `client.chat.completions.create` in the openai SDK."""
        parameters = json.loads(json.dumps(self._model.parameters))  # The caller may change them.
        extra = {
            name: parameters.pop(name) for name in list(parameters) if name not in _SDK_ARGUMENTS
        }
        request = {**parameters, "messages": self.messages(inputs)}
        return request | {"extra_body": extra} if extra else request

    def __call__(self, inputs: Mapping[str, Any]) -> str:
        """The model's answer, as text."""
        messages = self.messages(inputs)
        return self._answerer.answer_now(messages)

    async def acall(self, inputs: Mapping[str, Any]) -> str:
        """The model's answer, as text."""
        messages = self.messages(inputs)
        return await self._answerer.answer(messages)

    def __repr__(self) -> str:
        return f"<LoadedPrompt for {self._model.name}, with the inputs {', '.join(self.inputs)}>"

    @property
    def _model(self) -> Model:
        if self.model is None:
            raise InputError("This prompt names no model. Export it from a finished run.")
        return self.model

    @cached_property
    def _answerer(self) -> "Answerer":
        from presto_prompt._eval.answering import Answerer

        return Answerer(self._model, self.template, self.base_url, self.api_key)

    def _check(self, inputs: Mapping[str, Any]) -> None:
        usage = f"Give {{{', '.join(f'{name!r}: ...' for name in self.inputs)}}}."
        if not isinstance(inputs, Mapping):
            raise InputError(f"The inputs are a {type(inputs).__name__}, and not a dict. {usage}")
        problems = [f"lack {name!r}" for name in self.inputs if name not in inputs]
        problems += [f"have the unknown {name!r}" for name in inputs if name not in self.inputs]
        if problems:
            raise InputError(f"The inputs {' and '.join(problems)}. {usage}")


def load(
    path: str | PathLike[str], *, base_url: str | None = None, api_key: str | None = None
) -> LoadedPrompt:
    """The prompt in a `prompt.json`, or the one that the run in a folder recommended.

    `base_url` replaces the address in the file. The provider's usual key, or `api_key`, goes to the
    provider's own address. Any other gets a key only if both are given here.
    """
    source = Path(path).expanduser()
    if source.is_dir() and not (source / file.FILE_NAME).exists():
        from presto_prompt._run.record import Record

        record = Record.read(source)
        prompt, evidence = record.recommended, record.evidence(record.recommended)
    else:
        prompt, evidence = file.read(source / file.FILE_NAME if source.is_dir() else source)
    values = {field.name: getattr(prompt, field.name) for field in fields(Prompt)}
    return LoadedPrompt(**values, evidence=evidence, base_url=base_url, api_key=api_key)


def _is_conversation(value: object) -> bool:
    turns = value if isinstance(value, list | tuple) else ()
    return bool(turns) and all(isinstance(turn, dict) and "role" in turn for turn in turns)


def _tidied(value: Any) -> Any:
    return tidy(value) if isinstance(value, str) else value


def _as_text(value: object) -> str:
    """A value as a cell of the examples was spelt."""
    if value is None or isinstance(value, str):
        return value or ""
    is_json = isinstance(value, dict | list | tuple | bool)
    return json.dumps(value, ensure_ascii=False, default=str) if is_json else str(value)

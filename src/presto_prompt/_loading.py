"""`load`: a run's prompt inside an app. Loading imports nothing but Python itself."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from presto_prompt import _images
from presto_prompt._errors import InputError
from presto_prompt._messages import Message, as_plain_text, tidy
from presto_prompt._models.bodies import build_body
from presto_prompt._prompt import file
from presto_prompt._prompt.conversation import transcript
from presto_prompt._prompt.model import Model
from presto_prompt._prompt.prompt import Prompt

if TYPE_CHECKING:
    from presto_prompt._eval.answering import Answerer

# The fields that each API's own SDK takes by name. It sends any other from `extra_body`.
_OPENAI = """model temperature top_p top_logprobs tools tool_choice parallel_tool_calls service_tier
    store metadata user safety_identifier prompt_cache_key prompt_cache_options"""
_SDK_ARGUMENTS = {
    "chat": f"""{_OPENAI} messages max_tokens max_completion_tokens stop seed frequency_penalty
        presence_penalty logit_bias logprobs response_format reasoning_effort""",
    "responses": f"{_OPENAI} input max_output_tokens text reasoning include",
    "messages": """model messages system max_tokens stop_sequences tools tool_choice thinking
        output_config service_tier metadata""",
    "gemini": "contents generationConfig systemInstruction tools toolConfig safetySettings",
}
_SPEAKER_KEYS = {"role", "from", "type", "author", "parts"}


@dataclass(frozen=True, kw_only=True, repr=False)
class LoadedPrompt(Prompt):
    """The prompt that a run recommended. Call it with a row's inputs for the model's answer.

    An input is text, a number, a JSON value, or the list of messages of a conversation. Where the
    rows had images, it may be one: a `Path`, bytes or a data URL.

    Attributes:
        evidence: The run's verdict, the gain with its interval, the test's rows, the price of
            1,000 rows, the date and presto's version.
    """

    evidence: Mapping[str, Any] = field(compare=False)
    base_url: str | None = field(default=None, compare=False)
    api_key: str | None = field(default=None, compare=False)
    headers: Mapping[str, str] | None = field(default=None, compare=False)

    @property
    def api(self) -> str:
        """The API that `request` is for: `chat`, `responses`, `messages` or `gemini`."""
        return self._model.api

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
        with self._rendered(inputs) as messages:
            return _images.with_parts(messages)

    def local_answer(self, inputs: Mapping[str, Any]) -> str | None:
        """The answer of the classifier in front, or None if the model must be asked.

        Calling the prompt does this first. So should an app that uses `request` or `messages`.
        """
        return self.classify(*self._row(inputs, [])) if self.classifier else None

    @contextmanager
    def _rendered(self, inputs: Mapping[str, Any]) -> Iterator[list[Message]]:
        """The messages, whose references to images hold until the block ends."""
        held = list[_images.Image]()
        yield self.render(*self._row(inputs, held))

    def _row(
        self, inputs: Mapping[str, Any], held: list[_images.Image]
    ) -> tuple[dict[str, str], list[Message]]:
        """Each input as text, and the turns of one that is a conversation. Images join `held`."""
        if self.template.is_program:
            raise InputError("This is a program's prompt. Pass its `prompts` to your function.")
        self._check(inputs)
        values, history = {}, list[Message]()
        for name, value in inputs.items():
            value = _plain(value)
            try:
                value = _images.from_app(value, held) if name in self.template.images else value
            except (InputError, OSError) as error:
                raise InputError(f"The image in {name!r} cannot be sent: {error}") from None
            if turns := _turns_in(value):
                if turns[0] == Message(role="system", content=tidy(self.template.main.original)):
                    del turns[0]  # It is the prompt that this one replaces.
                history = turns if turns[1:] else history
                value = transcript(turns) if turns[1:] else "".join(t["content"] for t in turns)
            values[name] = _as_text(value if name in self.template.variables else _tidied(value))
        return values, history

    def request(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """All the keyword arguments for the provider's own SDK, with the cache marks.

        By `api`, they are for openai's `chat.completions.create` or `responses.create`, for
        anthropic's `messages.create`, or for google-genai's `models.generate_content`.
        """
        model, named = self._model, _SDK_ARGUMENTS[self.api].split()
        # A copy, since the caller may change it.
        model = replace(model, parameters=json.loads(json.dumps(model.parameters)))
        with self._rendered(inputs) as messages:
            body = build_body(model, messages, self._blank(inputs))
        request = {name: value for name, value in body.items() if name in named}
        extra = {name: value for name, value in body.items() if name not in named}
        if self.api != "gemini":
            return request | {"extra_body": extra} if extra else request
        contents, config = request.pop("contents"), request.pop("generationConfig", {}) | request
        config |= {"http_options": {"extra_body": extra}} if extra else {}
        return {"model": model.parameters["model"], "contents": contents, "config": config}

    def __call__(self, inputs: Mapping[str, Any]) -> str:
        """The answer, as text: the local one if there is one, and else the model's."""
        if (label := self.local_answer(inputs)) is not None:
            return label
        with self._rendered(inputs) as messages:
            return self._answerer.answer_now(messages, self._blank(inputs))

    async def acall(self, inputs: Mapping[str, Any]) -> str:
        """The answer, as text: the local one if there is one, and else the model's."""
        if (label := self.local_answer(inputs)) is not None:
            return label
        with self._rendered(inputs) as messages:
            return await self._answerer.answer(messages, self._blank(inputs))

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

        return Answerer(self._model, self.template, self.base_url, self.api_key, self.headers)

    def _blank(self, inputs: Mapping[str, Any]) -> list[Message]:
        variables = {name: _as_text(inputs[name]) for name in self.template.variables}
        return self.blank_messages(variables)

    def _check(self, inputs: Mapping[str, Any]) -> None:
        usage = f"Give {{{', '.join(f'{name!r}: ...' for name in self.inputs)}}}."
        if not isinstance(inputs, Mapping):
            raise InputError(f"The inputs are a {type(inputs).__name__}, and not a dict. {usage}")
        problems = [f"lack {name!r}" for name in self.inputs if name not in inputs]
        problems += [f"have the unknown {name!r}" for name in inputs if name not in self.inputs]
        if problems:
            raise InputError(f"The inputs {' and '.join(problems)}. {usage}")


def load(
    path: str | PathLike[str],
    *,
    base_url: str | None = None,
    api_key: str | None = None,
    headers: Mapping[str, str] | None = None,
) -> LoadedPrompt:
    """The prompt in a `prompt.json`, or the one that the run in a folder recommended.

    `base_url` replaces the address in the file. The provider's usual key, or `api_key`, goes to the
    provider's own address. Any other gets a key only if both are given here. So it is
    with `headers`.
    """
    source = Path(path).expanduser()
    if source.is_dir() and not (source / file.FILE_NAME).exists():
        from presto_prompt._run.record import Record

        record = Record.read(source)
        prompt, evidence = record.recommended, record.evidence(record.recommended)
    else:
        prompt, evidence = file.read(source / file.FILE_NAME if source.is_dir() else source)
    values = {field.name: getattr(prompt, field.name) for field in fields(Prompt)}
    return LoadedPrompt(
        **values, evidence=evidence, base_url=base_url, api_key=api_key, headers=headers
    )


def _turns_in(value: Any) -> list[Message]:
    """A conversation's turns, read as the examples were. Empty for any other value."""
    items = value if isinstance(value, list | tuple) else ()
    if not all(isinstance(item, dict) and item.keys() & _SPEAKER_KEYS for item in items):
        return []
    if all(map(_is_plain, items)):
        return [Message(role=turn["role"], content=tidy(turn["content"])) for turn in items]
    from presto_prompt._data.layouts import messages  # slow to import

    return messages.read_turns(items, "") if any(map(messages.is_message, items)) else []


def _is_plain(turn: Mapping[str, Any]) -> bool:
    is_text = turn.keys() == {"role", "content"} and isinstance(turn["content"], str)
    return is_text and turn["role"] in ("system", "user", "assistant")


def _plain(value: Any) -> Any:
    """The value, in none of whose texts anything can pass for an image."""
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return as_plain_text(value) if isinstance(value, str) else value


def _tidied(value: Any) -> Any:
    return tidy(value) if isinstance(value, str) else value


def _as_text(value: object) -> str:
    """A value as a cell of the examples was spelt."""
    if value is None or isinstance(value, str):
        return value or ""
    is_json = isinstance(value, dict | list | tuple | bool)
    return json.dumps(value, ensure_ascii=False, default=str) if is_json else str(value)

"""The user's prompt with one slot for the instruction, and the messages that it makes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal

from presto_prompt._data.example import Example, transcript
from presto_prompt._messages import Message
from presto_prompt._prompt.marks import (
    MARK,
    fill,
    find_placeholders,
    placeholder,
    with_double_braces,
)

Rule = Literal["none", "instruction", "marked", "section", "rewrite"]
Layout = Literal["chat", "cued", "plain", "reasoning", "reasoning-begun"]


def format_inputs(inputs: Mapping[str, str]) -> str:
    """A row's inputs as text: the bare value of one column, or a `name: value` line for each."""
    if len(inputs) == 1:
        return next(iter(inputs.values()))
    return "\n".join(f"{name}: {value}" for name, value in inputs.items())


@dataclass(frozen=True)
class Slot:
    """Where the instruction goes. `prefix` and `suffix` surround it unless it is empty."""

    turn: int
    offset: int
    prefix: str = ""
    suffix: str = ""


@dataclass(frozen=True)
class Part:
    """A further named stretch of a message that may change. It precedes the slot."""

    name: str
    turn: int
    start: int
    end: int
    kept: tuple[str, ...] = ()


@dataclass(frozen=True)
class Template:
    """Everything about a request but the instruction and the row."""

    rule: Rule
    baseline: str  # the instruction that reproduces the user's prompt
    explanation: str
    columns: tuple[str, ...]
    turns: tuple[tuple[str, str], ...]  # the role and the frozen text of each message
    slot: Slot
    is_chat: bool  # whether the user gave messages rather than text
    layout: Layout | None  # how inputs are added; None if the prompt places them itself
    single_braces: bool = False  # whether the prompt writes its placeholders as {column}
    kept: tuple[str, ...] = ()  # parts of the baseline that every instruction must hold unchanged
    name: str = "instruction"  # of the part in the slot, which is the last and the main one
    parts: tuple[Part, ...] = ()
    is_program: bool = False  # whether the messages only stand for a function's named prompts

    def text_of(self, part: Part) -> str:
        return self.turns[part.turn][1][part.start : part.end]

    def with_parts(self, texts: Mapping[str, str]) -> "Template":
        """The same template, with new texts for some of its `parts`."""
        turns, parts, shift = list(self.turns), [], Counter[int]()
        for part in self.parts:
            new, (role, text) = texts.get(part.name, self.text_of(part)), turns[part.turn]
            start, end = part.start + shift[part.turn], part.end + shift[part.turn]
            turns[part.turn] = role, text[:start] + new + text[end:]
            parts.append(replace(part, start=start, end=start + len(new)))
            shift[part.turn] += len(new) - (end - start)
        slot = replace(self.slot, offset=self.slot.offset + shift[self.slot.turn])
        return replace(self, turns=tuple(turns), parts=tuple(parts), slot=slot)

    def about(self, part: Part) -> "Template":
        """A template of that part alone, to check or to show a new text for it."""
        alone = replace(self, turns=(("system", ""),), slot=Slot(0, 0), parts=())
        return replace(alone, baseline=self.text_of(part), kept=part.kept)

    def prompt_text(self, instruction: str) -> str | list[Message]:
        """The user's prompt in the form they gave it, with the instruction in place."""
        turns = self._with(instruction)
        return turns if self.is_chat else turns[0]["content"]

    def messages(self, instruction: str) -> list[Message]:
        """The request, with `{{column}}` where a row's values go."""
        return self._filled(instruction, {name: placeholder(name) for name in self.columns})

    def render(self, instruction: str, example: Example) -> list[Message]:
        """The request for one row. A conversation's other turns surround its last question."""
        values = {name: example.inputs[name] for name in self.columns}
        if (column := self._conversation_in(example)) is None:
            return self._filled(instruction, values)
        last = _last_question(example.turns)
        messages = self._filled(instruction, values | {column: example.turns[last]["content"]})
        return _with_history(messages, example.turns[:last], example.turns[last + 1 :])

    def objection(self, instruction: str, max_length: int) -> str | None:
        """Why this instruction may not be used, if there is a reason."""
        if instruction == self.baseline:
            return None
        if len(instruction) > max_length:
            return f"it has {len(instruction):,} characters, and --max-length is {max_length:,}"
        if MARK.search(instruction):
            return "it holds <optimize> marks"
        if any(span not in instruction for span in self.kept):
            return "it changes text that is marked <keep>"
        if self.single_braces and "{{" in instruction:
            return "it has double braces, and the prompt's placeholders have single ones"
        needed, found = self._placeholders(self.baseline), self._placeholders(instruction)
        if invented := [name for name in found if name not in needed]:
            return f"it invents the placeholder {_listed(invented)}"
        if lost := [name for name in needed if name not in found]:
            return f"it loses the placeholder {_listed(lost)}"
        return None

    def to_json(self) -> dict[str, Any]:
        turns = [list(turn) for turn in self.turns]
        value = asdict(self) | {"columns": list(self.columns), "turns": turns}
        defaults = {field.name: field.default for field in fields(self)}
        return {name: item for name, item in value.items() if item != defaults[name]}

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "Template":
        parts = (Part(**part | {"kept": tuple(part["kept"])}) for part in value.get("parts", ()))
        stored: dict[str, Any] = {
            **value,
            "columns": tuple(value["columns"]),
            "turns": tuple(map(tuple, value["turns"])),
            "kept": tuple(value.get("kept", ())),
            "parts": tuple(parts),
            "slot": Slot(**value["slot"]),
        }
        return cls(**stored)

    def _conversation_in(self, example: Example) -> str | None:
        """The column to send as turns. Within a sentence of the prompt, it stays a transcript."""
        roles = [turn["role"] for turn in example.turns]
        if "user" not in roles or roles[-1] not in ("user", "tool") or self.layout == "plain":
            return None
        text = transcript(example.turns).strip()
        column = next((name for name in self.columns if example.inputs[name] == text), None)
        if column is None or self.layout is not None:
            return column
        asked = [turn["content"] for turn in self.messages(self.baseline) if turn["role"] == "user"]
        return column if asked and asked[-1].strip() == placeholder(column) else None

    def _doubled(self, text: str) -> str:
        return with_double_braces(text, self.columns) if self.single_braces else text

    def _with(self, instruction: str) -> list[Message]:
        turns = [Message(role=role, content=text) for role, text in self.turns]
        if instruction:
            before, after = self._around_slot()
            inserted = self.slot.prefix + instruction + self.slot.suffix
            turns[self.slot.turn]["content"] = before + inserted + after
        return turns

    def _around_slot(self) -> tuple[str, str]:
        _, text = self.turns[self.slot.turn]
        return text[: self.slot.offset], text[self.slot.offset :]

    def _placeholders(self, instruction: str) -> Counter[str]:
        """Those that the instruction adds, even by joining braces with the text beside it."""
        text = self._with(instruction)[self.slot.turn]["content"]
        found = Counter(find_placeholders(self._doubled(text), self.columns))
        for frozen in self._around_slot():
            found -= Counter(find_placeholders(self._doubled(frozen), self.columns))
        return found

    def _filled(self, instruction: str, values: Mapping[str, str]) -> list[Message]:
        return [
            Message(role=turn["role"], content=fill(self._doubled(turn["content"]), values))
            for turn in self._laid_out(instruction)
        ]

    def _laid_out(self, instruction: str) -> list[Message]:
        turns = self._with(instruction)
        text = turns[self.slot.turn]["content"]
        if not text:
            del turns[self.slot.turn]
        if self.layout is None:
            return turns
        inputs = format_inputs({name: placeholder(name) for name in self.columns})
        if self.layout == "cued":
            head = f"Instruction: {text}\n\n" if text else ""
            return [_user(f"{head}Input: {inputs}"), Message(role="assistant", content="Output:")]
        if self.layout == "plain":
            head = f"{text}\n\n" if text else ""
            return [_user(f"{head}Input: {inputs}\nOutput:")]
        if self.layout == "reasoning":
            return [_user(f"Q: {inputs}\nA: {text}".rstrip())]
        if self.layout == "reasoning-begun":
            return [_user(f"Q: {inputs}"), Message(role="assistant", content=f"A: {text}".rstrip())]
        # Many chat templates refuse two user turns in a row.
        if turns and turns[-1]["role"] == "user":
            return [*turns[:-1], _user(f"{turns[-1]['content']}\n\n{inputs}")]
        return [*turns, _user(inputs)]


def _with_history(
    messages: list[Message], earlier: Sequence[Message], later: Sequence[Message]
) -> list[Message]:
    """Put a row's turns around the last user message, and its system text at the start.

    Those that come `later` are tool calls and their results.
    """
    last = _last_question(messages)
    history = [turn.copy() for turn in earlier if turn["role"] != "system"]
    messages[last : last + 1] = [*history, messages[last], *later]
    if earlier and earlier[0]["role"] == "system":
        if messages[0]["role"] in ("system", "developer"):
            messages[0]["content"] += f"\n\n{earlier[0]['content']}"
        else:
            messages.insert(0, earlier[0].copy())
    return messages


def _last_question(turns: Sequence[Message]) -> int:
    return max(index for index, turn in enumerate(turns) if turn["role"] == "user")


def _user(content: str) -> Message:
    return Message(role="user", content=content)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(placeholder, names))

"""The user's prompt, with a slot for each part that may change."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from presto_prompt._prompt.marks import MARK, find_placeholders, placeholder
from presto_prompt._prompt.syntax import Field, Part, Syntax, fields_in, parse

Rule = Literal["none", "instruction", "marked", "section", "rewrite"]
"""How the slot was chosen: no prompt, a short one, marks, a new section, or `--rewrite`."""

Layout = Literal["chat", "cued", "plain", "reasoning", "reasoning-begun"]
"""How the inputs join a prompt that does not place them itself."""


def format_inputs(inputs: Mapping[str, str]) -> str:
    """A row's inputs as text: the bare value of one column, or a `name: value` line for each."""
    if len(inputs) == 1:
        return next(iter(inputs.values()))
    return "\n".join(f"{name}: {value}" for name, value in inputs.items())


@dataclass(frozen=True)
class Slot:
    """A named part that may change. `prefix` and `suffix` surround its text, unless it is empty."""

    name: str
    original: str = ""  # the user's own text
    kept: tuple[str, ...] = ()  # stretches of that which every other text must hold unchanged
    prefix: str = ""
    suffix: str = ""

    def around(self, text: str) -> str:
        return text and self.prefix + text + self.suffix


Source = tuple[str, tuple[str | Slot, ...]]
"""A message as the user wrote it: its role, and texts in their syntax between the slots."""

Turn = tuple[str, list[Part]]
"""A message that is ready for a row's values: its role, and its content."""


@dataclass(frozen=True)
class Template:
    """Everything about a request but the row and the slots' texts. The last slot is the main."""

    messages: tuple[Source, ...]
    columns: tuple[str, ...]
    variables: tuple[str, ...] = ()  # fields that no column fills
    syntax: Syntax = "plain"
    layout: Layout | None = "chat"  # None if the prompt places the columns itself
    answer_cue: str | None = None  # set if the reply is reasoning, and a second request follows
    rule: Rule = "none"
    is_chat: bool = False  # whether the user gave messages rather than text
    is_program: bool = False  # whether the messages only stand for a function's named prompts
    has_tools: bool = False  # whether rows come with tools, so that examples show calls
    explanation: str = ""
    images: tuple[str, ...] = ()  # the columns that had images

    @property
    def slots(self) -> list[Slot]:
        return [item for _, content in self.messages for item in content if isinstance(item, Slot)]

    @property
    def main(self) -> Slot:
        """The slot of the instruction, which also takes the guide and the examples."""
        return self.slots[-1]

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names that every request needs a value for."""
        return self.columns + self.variables

    @property
    def fields(self) -> tuple[str, ...]:
        """The names that the prompt's own text fills in."""
        if self.is_program:
            return ()
        return self.variables if self.layout else self.inputs

    def parse(self, source: str) -> tuple[Part, ...]:
        return parse(source, self.syntax, self.fields)

    def sources(self, texts: Mapping[str, str]) -> list[tuple[str, str]]:
        """Each message's role and text in the user's syntax, with these texts in their slots."""

        def source(item: str | Slot) -> str:
            return (
                item if isinstance(item, str) else item.around(texts.get(item.name, item.original))
            )

        return [(role, "".join(map(source, content))) for role, content in self.messages]

    def beside(self, slot: Slot) -> tuple[str, str]:
        """The user's text before this slot and after it, in the message that holds it."""
        content = next(content for _, content in self.messages if slot in content)
        texts = [i if isinstance(i, str) else i.around(i.original) for i in content]
        return "".join(texts[: content.index(slot)]), "".join(texts[content.index(slot) + 1 :])

    def turns(self, parts: Mapping[str, Sequence[Part]]) -> list[Turn]:
        """The request, with these parts in their slots and a field for each input."""

        def parts_of(item: str | Slot) -> Sequence[Part]:
            if isinstance(item, str):
                return self.parse(item)
            inside = parts[item.name] if item.name in parts else self.parse(item.original)
            return [item.prefix, *inside, item.suffix] if any(inside) else []

        turns = []
        for role, content in self.messages:
            filled = [part for item in content for part in parts_of(item) if part]
            if filled or self.main not in content:
                turns.append((role, filled))
        return turns if self.layout is None else self._with_inputs(turns)

    def objection(self, text: str, max_length: int, slot: Slot | None = None) -> str | None:
        """Why this text may not stand in the slot, by default the main one. None if it may."""
        slot = slot or self.main
        if text == slot.original:
            return None
        if len(text) > max_length:
            return f"it has {len(text):,} characters, and --max-length is {max_length:,}"
        if MARK.search(text):
            return "it holds <optimize> marks"
        if any(span not in text for span in slot.kept):
            return "it changes text that is marked <keep>"
        needed, found = self._placeholders(slot, slot.original), self._placeholders(slot, text)
        if invented := [name for name in found if name not in needed]:
            return f"it invents the placeholder {_listed(invented)}"
        if lost := [name for name in needed if name not in found]:
            return f"it loses the placeholder {_listed(lost)}"
        return None

    def _placeholders(self, slot: Slot, text: str) -> Counter[str]:
        """Those that the text adds, even by joining braces with the text beside it."""

        def names(source: str) -> Counter[str]:
            single = [] if self.syntax == "jinja" else fields_in(source, self.syntax, self.fields)
            double = find_placeholders(source, self.columns)
            return Counter(
                [*single, *(double if self.syntax == "jinja" else map(placeholder, double))]
            )

        before, after = self.beside(slot)
        return names(before + slot.around(text) + after) - names(before) - names(after)

    def _with_inputs(self, turns: list[Turn]) -> list[Turn]:
        inputs: list[Part] = [Field(self.columns[0])]
        if len(self.columns) > 1:
            inputs = [part for name in self.columns for part in ("\n", f"{name}: ", Field(name))][
                1:
            ]
        text = turns[0][1] if turns else []
        if self.layout == "cued":
            head = ["Instruction: ", *text, "\n\n"] if text else []
            return [("user", [*head, "Input: ", *inputs]), ("assistant", ["Output:"])]
        if self.layout == "plain":
            return [("user", [*text, "\n\nInput: " if text else "Input: ", *inputs, "\nOutput:"])]
        if self.layout in ("reasoning", "reasoning-begun"):
            opener: list[Part] = ["A: ", *text]
            if isinstance(opener[-1], str):
                opener[-1] = opener[-1].rstrip()
            if self.layout == "reasoning":
                return [("user", ["Q: ", *inputs, "\n", *opener])]
            return [("user", ["Q: ", *inputs]), ("assistant", opener)]
        # Many chat templates refuse two user turns in a row.
        if turns and turns[-1][0] == "user":
            return [*turns[:-1], ("user", [*turns[-1][1], "\n\n", *inputs])]
        return [*turns, ("user", inputs)]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(placeholder(name.strip("{}")) for name in names)

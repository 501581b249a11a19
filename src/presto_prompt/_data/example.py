"""One row of the user's data."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self, TypedDict

from presto_prompt._hashing import digest, digest_texts
from presto_prompt._messages import IMAGE, Message, Tools, WithImages
from presto_prompt._prompt.conversation import transcript, with_short_results

_TYPED_AS = {
    "'": "‘’‚‛ʼ",
    '"': "“”„‟«»",
    "-": "‐‑‒–−",
    " ": "\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000",
    "...": "…",
    "": "\u00ad\u200b\u200e\u200f\u2060\ufeff",
}
_FULL_WIDTH = {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}
_TYPED = _FULL_WIDTH | {ord(mark): typed for typed, marks in _TYPED_AS.items() for mark in marks}


class Conversation(WithImages):
    """Several turns as one text, which is what is hashed and what writers of prompts read."""

    turns: tuple[Message, ...]

    def __new__(cls, turns: Sequence[Message]) -> Self:
        text = super().__new__(cls, transcript(turns))
        text.turns = tuple(turns)
        return text


class Check(TypedDict):
    """One of promptfoo's assertions, such as `not-contains`, with the texts that it names."""

    type: str
    values: list[str]


@dataclass(frozen=True)
class Example:
    """The inputs by column, and every accepted answer (none if a judge grades the row).

    `line` is the row's number in its file, `note` a remark for whoever writes prompts, and `group`
    what it shares with related rows. The target sees none of the three, and they play no part in
    equality or in the hashes. If an input is the transcript of a conversation, `turns` holds its
    messages. `tools` go with the request. They are empty if only the label or a turn has a call.
    `checks` are a promptfoo test's assertions, which the metric `assertions` grades.
    `conversation` is a hash that the steps of one agent's conversation share. `weight` is how
    many rows of a log it stands for.
    """

    inputs: dict[str, str]
    answers: tuple[str, ...]
    line: int | None = field(default=None, compare=False)
    note: str = field(default="", compare=False)
    group: str = field(default="", compare=False)
    turns: tuple[Message, ...] = field(default=(), compare=False)
    tools: Tools | None = None
    checks: tuple[Check, ...] = field(default=(), compare=False)
    conversation: str = field(default="", compare=False)
    weight: float = field(default=1, compare=False)

    @cached_property
    def key(self) -> str:
        """A hash of the exact inputs, whatever the column order. Pools and runs store it."""
        texts = [self.inputs[name] for name in sorted(self.inputs, key=str.casefold)]
        return digest_texts([*texts, digest(self.tools)] if self.tools else texts)

    @cached_property
    def family(self) -> str:
        """A hash shared by inputs that differ only in case, spacing or which column is which.

        It decides the row's split, so that a near copy of a test row is never searched on.
        """
        return digest_texts(sorted(fold(text) for text in self.inputs.values()))

    @cached_property
    def abridged(self) -> "Example":
        """The row as a writer of prompts reads it, with its tools' long results cut short."""
        if not any(turn["role"] == "tool" for turn in self.turns):
            return self
        whole, short = transcript(self.turns).strip(), transcript(with_short_results(self.turns))
        return replace(self, inputs={n: short if t == whole else t for n, t in self.inputs.items()})

    @property
    def has_images(self) -> bool:
        return any(map(IMAGE.search, self.inputs.values()))

    @property
    def label(self) -> frozenset[str]:
        """The answers in a form that tells whether two rows agree."""
        return frozenset(map(fold_answer, self.answers))


def as_typed(text: str) -> str:
    """The text with a keyboard's quotes, dashes and spaces in place of typographic ones."""
    return text if text.isascii() else text.translate(_TYPED)


def fold(text: str) -> str:
    """The text without differences of letter case, spacing or Unicode composition."""
    return " ".join(unicodedata.normalize("NFC", text).split()).casefold()


@lru_cache(maxsize=256)
def fold_answer(answer: str) -> str:
    return fold(answer).removesuffix(".")

"""What the engine reads and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

Row = Sequence[int]
Choose = Callable[[Tensor, Sequence[int]], Tensor]
"""Picks tokens (n,) from logits (n, vocabulary) and the rows that they belong to."""


@dataclass(frozen=True)
class Sampling:
    """How one row's tokens are drawn. `temperature` is above 0."""

    temperature: float
    top_p: float
    seed: int


@dataclass(frozen=True)
class Prompts:
    """Rows of token ids. The negative id -1 - k stands for the embedding `soft[k]`.

    Soft tokens may stand anywhere. Whatever the rows share at their start is computed once.
    """

    rows: Sequence[Row]
    soft: Tensor | None = None  # (soft tokens, width)
    sampling: Sequence[Sampling] | None = None  # one for each row; None decodes greedily

    def embed(self, table: torch.nn.Module, ids: Tensor) -> Tensor:
        """The embeddings (..., width) of ids of any shape."""
        embedded: Tensor = table(ids.clamp(min=0))
        if self.soft is None:
            return embedded
        soft = self.soft[(-1 - ids).clamp(min=0)]
        return torch.where((ids < 0).unsqueeze(-1), soft, embedded)

    def shared_length(self) -> int:
        """How many tokens every row starts with. Each row keeps at least one of its own."""
        if len(self.rows) < 2:
            return 0
        shortest = min(map(len, self.rows))
        first, last = min(self.rows, key=list), max(self.rows, key=list)
        return min(common_length(first, last), shortest - 1)


@dataclass(frozen=True)
class Stop:
    """Ends a row early. `reached` reads the row's text, but only after a token with a mark."""

    marks: str
    reached: Callable[[str], bool]


@dataclass(frozen=True)
class Generation:
    """Per row: the new tokens, whether the limit cut them off, and the feature g(z)."""

    tokens: list[list[int]]
    cut_off: list[bool]
    features: Tensor  # (rows, width), float32, on the CPU


class Batch(Protocol):
    """The rows being decoded together, with their keys and values."""

    def room(self, waiting: Sequence[Row]) -> int:
        """How many of the waiting rows should be admitted now."""

    def admit(self, rows: Sequence[Row]) -> tuple[Tensor, Tensor]:
        """Read the prompts as the batch's last rows. Return features (n, width) and logits."""

    def keep(self, order: list[int]) -> None:
        """Row i becomes the old row order[i]; the others leave."""

    def step(self, tokens: Tensor) -> Tensor:
        """Append one token to each row, and return the next logits (rows, vocabulary)."""


def common_length(first: Row, second: Row) -> int:
    for index, (a, b) in enumerate(zip(first, second, strict=False)):
        if a != b:
            return index
    return min(len(first), len(second))

"""What a method that writes its own candidates is handed."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from presto_prompt._messages import Message


class Workshop(Protocol):
    """The run's candidates and its models. It remembers what they wrote, so a resumed search
    that asks the same things in the same order gets the same texts, at no cost."""

    @property
    def instructions(self) -> Sequence[str]:
        """Every candidate's text, by number. It only grows."""

    @property
    def demonstrations(self) -> Sequence[tuple[str, str]]:
        """Inputs with their outputs, to show a model. None of them is searched or tested on."""

    def add(self, instruction: str) -> int | None:
        """The candidate with this text, new if need be. None for a text that may not be used."""

    def propose(
        self,
        chats: Sequence[Sequence[Message]],
        *,
        temperature: float,
        top_p: float,
        max_tokens: int,
    ) -> list[str]:
        """The proposer's reply to each chat. A chat that was sent before gets a new sample.

        A last assistant turn is the start of the reply, and is not repeated in it.
        """

    def points(self, count: int) -> np.ndarray:
        """(count, d) the first points of the pool's Sobol sequence."""

    def decode(self, points: np.ndarray) -> list[str]:
        """(n, d) -> the instruction that the white box writes for each point's soft prompt."""

"""The workshop of a method that writes its own candidates. The ledger keeps what it writes."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from presto_prompt._calls.ledger import Ledger
from presto_prompt._errors import InputError
from presto_prompt._hashing import digest
from presto_prompt._history.history import History
from presto_prompt._messages import Message
from presto_prompt._whitebox.pool.views import View
from presto_prompt._writers.proposer import Proposer

if TYPE_CHECKING:
    from presto_prompt._whitebox.engine.model import LocalModel


@dataclass(frozen=True)
class Decoding:
    """What turns a point into an instruction."""

    model: "LocalModel"
    view: View
    dimension: int
    soft_tokens: int


class MethodWorkshop:
    """Implements `Workshop` on a history.

    `restored` gives a text what it must keep, and `objection` says why it may not be used, if so.
    """

    def __init__(
        self,
        history: History,
        ledger: Ledger,
        demonstrations: Sequence[tuple[str, str]],
        seed: int,
        proposer: Proposer | None = None,
        decoding: Decoding | None = None,
        objection: Callable[[str], str | None] = lambda text: None,
        restored: Callable[[str], str] = str,
    ) -> None:
        self._restored = restored
        self._history, self._ledger, self._objection = history, ledger, objection
        self._seed, self._proposer, self._decoding = seed, proposer, decoding
        self.demonstrations = list(demonstrations)
        self.instructions = history.candidates.texts
        self._decoded = {event["key"]: event["texts"] for event in ledger.events("decoded")}

    def add(self, instruction: str) -> int | None:
        text = instruction.strip()
        if not any(map(str.isalnum, text)):
            return None
        if (text := self._restored(text)) in self.instructions:
            return self.instructions.index(text)
        if self._objection(text):
            return None
        return self._history.add_from_method(text, "proposer" if self._proposer else "whitebox")

    def propose(
        self,
        chats: Sequence[Sequence[Message]],
        *,
        temperature: float,
        top_p: float,
        max_tokens: int,
    ) -> list[str]:
        if self._proposer is None:
            raise InputError('There is no proposer. Give the method writes_with = "proposer".')
        if not (all(chats) and temperature >= 0 and 0 < top_p <= 1 and max_tokens >= 1):
            raise InputError(
                "A proposal needs a chat with a message, a temperature of 0 or more, a top_p "
                "above 0 and up to 1, and max_tokens of 1 or more. Check the method's options."
            )
        return self._proposer.sample(chats, float(temperature), float(top_p), max_tokens)

    def points(self, count: int) -> np.ndarray:
        from presto_prompt._whitebox.pool.soft import SoftPrompts

        # The points do not depend on the width, which only loaded weights would tell.
        return SoftPrompts(self._whitebox().dimension, 1, 1, self._seed).points(0, count).numpy()

    def decode(self, points: np.ndarray) -> list[str]:
        decoding, points = self._whitebox(), np.array(points, dtype=np.float32)
        if points.ndim != 2 or points.shape[1] != decoding.dimension:
            raise InputError(
                f"The points to decode have the shape {points.shape}. "
                f"Give (n, {decoding.dimension}), as --dimension sets."
            )
        if not len(points):
            return []
        # By whole batches: a row's batch can change its phrasing and its rounding.
        made_with = [decoding.model.identity(), asdict(decoding.view), decoding.soft_tokens]
        key = digest([made_with, self._seed, points.tolist()])
        if key not in self._decoded:
            self._decoded[key] = self._write(points)
            self._ledger.append("decoded", {"key": key, "texts": self._decoded[key]})
        return list(self._decoded[key])

    @cached_property
    def _write(self) -> Callable[[np.ndarray], list[str]]:
        """Loads the weights."""
        import torch

        from presto_prompt._whitebox.pool.soft import SoftPrompts
        from presto_prompt._whitebox.pool.whitebox import WhiteBox

        decoding = self._whitebox()
        model, tokens = decoding.model, decoding.soft_tokens
        whitebox = WhiteBox(model, decoding.view, tokens)
        soft = SoftPrompts(decoding.dimension, tokens, model.width, self._seed)
        return lambda points: whitebox(soft.project(torch.from_numpy(points)))[0]

    def _whitebox(self) -> Decoding:
        if self._decoding is None:
            raise InputError('There is no white box. Give the method writes_with = "whitebox".')
        return self._decoding

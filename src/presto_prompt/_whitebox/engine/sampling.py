"""Choose each row's next token: the likeliest, a draw from its nucleus, or one that is given."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor

from presto_prompt._whitebox.engine.prompts import Choose, Row, Sampling

_ROWS_AT_ONCE = 64  # Sorting holds several copies of the logits.


def chooser(sampling: Sequence[Sampling] | None) -> Choose:
    """Each row has its own random stream, so its draws do not depend on the rows beside it."""
    if sampling is None:
        return lambda logits, rows: logits.argmax(dim=1)
    streams = [random.Random(row.seed) for row in sampling]

    def choose(logits: Tensor, rows: Sequence[int]) -> Tensor:
        draws = [(sampling[r].temperature, sampling[r].top_p, streams[r].random()) for r in rows]
        settings = torch.tensor(draws, dtype=torch.float32, device=logits.device)
        parts = zip(logits.split(_ROWS_AT_ONCE), settings.split(_ROWS_AT_ONCE), strict=True)
        return torch.cat([_draw(part, *own.split(1, dim=1)) for part, own in parts])

    return choose


class Dictation:
    """Makes each row write its answer, and notes the log-probability of every token of it."""

    END = -1  # stands for an answer's last token, which the model need not read

    def __init__(self, answers: Sequence[Row]) -> None:
        self._answers = answers
        self.noted: list[list[float]] = []

    def begin(self) -> Choose:
        self.noted = [[] for _ in self._answers]
        return self._choose

    def _choose(self, logits: Tensor, rows: Sequence[int]) -> Tensor:
        rests = [self._answers[row][len(self.noted[row]) :] for row in rows]
        tokens = torch.tensor([rest[0] for rest in rests], device=logits.device)
        log_p = logits.float().log_softmax(dim=1).gather(1, tokens[:, None])[:, 0]
        for row, value in zip(rows, log_p.tolist(), strict=True):
            self.noted[row].append(value)
        return tokens.new_tensor([rest[0] if len(rest) > 1 else self.END for rest in rests])


def _draw(logits: Tensor, temperature: Tensor, top_p: Tensor, uniform: Tensor) -> Tensor:
    """Draw tokens (n,) from logits (n, vocabulary) by the inverse of the CDF; the rest are (n, 1).

    The nucleus is the fewest of the likeliest tokens whose probabilities add up to `top_p`.
    """
    ordered, tokens = logits.float().contiguous().sort(dim=1, descending=True, stable=True)
    mass = (ordered / temperature).softmax(dim=1).cumsum(dim=1)
    last = (mass < top_p * mass[:, -1:]).sum(dim=1, keepdim=True)
    place = (mass < uniform * mass.gather(1, last)).sum(dim=1, keepdim=True)
    return tokens.gather(1, place)[:, 0]

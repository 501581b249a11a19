"""Pack prompts into one run of tokens: no padding, and a start that rows share stands once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from presto_prompt._whitebox.engine.prompts import Row, common_length


@dataclass(frozen=True)
class Packed:
    ids: Tensor  # (tokens,)
    rows: Tensor  # (tokens,) the first row that holds each token
    positions: Tensor  # (tokens,) its place in that row
    source: Tensor  # (rows, longest) the token at each place of each row; 0 past its end
    lengths: Tensor  # (rows,)
    last: Tensor  # (rows,) each row's last token

    def visible(self) -> Tensor:
        """(tokens, tokens) whether the second is the first, or comes before it in its row."""
        is_in_row = self.source[self.rows[:, None], self.positions] == torch.arange(
            len(self.ids), device=self.ids.device
        )
        return is_in_row & (self.positions <= self.positions[:, None])


def pack(rows: Sequence[Row], device: torch.device) -> Packed:
    """A row borrows from the row before it, so sorted rows share the most."""
    lengths = np.array([len(row) for row in rows])
    source = np.zeros((len(rows), lengths.max()), dtype=np.int64)
    own = np.zeros(source.shape, dtype=bool)
    ids: list[int] = []
    for index, row in enumerate(rows):
        borrowed = borrowed_length(rows, index)
        source[index, :borrowed] = source[index - 1, :borrowed]
        source[index, borrowed : len(row)] = np.arange(len(row) - borrowed) + len(ids)
        own[index, borrowed : len(row)] = True
        ids += row[borrowed:]
    last = source[np.arange(len(rows)), lengths - 1]
    parts = (np.array(ids), *own.nonzero(), source, lengths, last)
    return Packed(*(torch.from_numpy(part).to(device) for part in parts))


def borrowed_length(rows: Sequence[Row], index: int) -> int:
    if index == 0:
        return 0
    return min(common_length(rows[index - 1], rows[index]), len(rows[index]) - 1)

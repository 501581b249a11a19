"""The fast path: a batch of the Llama family that is refilled as its rows finish."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from presto_prompt._engine.attention import KeyValues
from presto_prompt._engine.llama import Llama
from presto_prompt._engine.packing import borrowed_length, pack
from presto_prompt._engine.prompts import Prompts, Row


class FastBatch:
    def __init__(
        self,
        llama: Llama,
        key_values: type[KeyValues],
        prompts: Prompts,
        max_new_tokens: int,
        slots: int,
    ) -> None:
        self._llama, self._prompts, self._slots = llama, prompts, slots
        self._device = llama.final_norm.device
        on_gpu = self._device.type == "cuda"
        self._prompt_tokens = min(max(slots * 16, 4096), 16384) if on_gpu else 1024
        self._lengths = np.zeros(0, dtype=np.int64)  # (rows,) the tokens in each slot
        self._shared = 0
        prefix = None
        if shared := prompts.shared_length():
            prefix = key_values(llama, 1, shared, None)
            self._read([prompts.rows[0][:shared]], prefix)
            self._shared = shared
        longest = max(map(len, prompts.rows)) - shared + max_new_tokens - 1
        self._store = key_values(llama, slots, longest, prefix)

    def room(self, waiting: Sequence[Row]) -> int:
        free = min(self._slots - len(self._lengths), len(waiting))
        if free < min(self._slots // 8, len(waiting)):
            return 0  # Reading a few prompts costs a whole pass over the weights.
        tokens = 0
        for count in range(free):
            tokens += len(waiting[count]) - max(self._shared, borrowed_length(waiting, count))
            if count and tokens > self._prompt_tokens:
                return count
        return free

    def admit(self, rows: Sequence[Row]) -> tuple[Tensor, Tensor]:
        own = [row[self._shared :] for row in rows]
        states = self._read(own, self._store)
        self._lengths = np.append(self._lengths, [len(row) for row in own])
        return states, self._llama.head(states)

    def keep(self, order: list[int]) -> None:
        self._lengths = self._lengths[order]
        if moved := [place for place, old in enumerate(order) if place != old]:
            longest = int(self._lengths[moved].max())
            self._store.move([order[place] for place in moved], moved, longest)

    def step(self, tokens: Tensor) -> Tensor:
        positions = torch.from_numpy(self._lengths).to(self._device)
        self._lengths = self._lengths + 1
        attend = self._store.for_step(positions, int(self._lengths.max()))
        x = self._llama.embeddings(tokens)
        return self._llama.head(self._llama.forward(x, positions + self._shared, attend, None))

    def _read(self, rows: Sequence[Row], store: KeyValues) -> Tensor:
        packed = pack(rows, self._device)
        x = self._prompts.embed(self._llama.embeddings, packed.ids)
        attend = store.for_prompts(packed, len(self._lengths))
        return self._llama.forward(x, packed.positions + self._shared, attend, packed.last)

"""Attention in bfloat16, which is three times as fast on a CPU that has it, in half the memory."""

import torch
from torch import Tensor

from presto_prompt._whitebox.engine.attention import KeyValues
from presto_prompt._whitebox.engine.llama import Attend, Llama
from presto_prompt._whitebox.engine.packing import Packed

_TOKENS_AT_ONCE = 32  # Their scores stay in the cache.


class ShortKeyValues(KeyValues):
    def __init__(self, llama: Llama, slots: int, length: int, prefix: KeyValues | None) -> None:
        super().__init__(llama, 0, length, prefix)
        shape = self.store.shape
        self.store = torch.zeros((*shape[:2], slots, *shape[3:]), dtype=torch.bfloat16)

    def _rotated(self, layer: int, qkv: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
        """Queries (n, kv heads, g, d), scaled, and keys and values (n, kv heads, d)."""
        q, k, v = self.llama.rotated(layer, qkv, cos, sin)
        q = q.unflatten(1, (k.shape[1], -1)) * q.shape[-1] ** -0.5
        return [part.bfloat16() for part in (q, k, v)]

    def for_prompts(self, packed: Packed, first_slot: int) -> Attend:
        (count, longest), hidden = packed.source.shape, ~packed.visible()[:, None]
        shared = 0 if self.prefix is None else self.prefix.length

        def attend(layer: int, qkv: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
            q, k, v = self._rotated(layer, qkv, cos, sin)
            both = torch.stack((k, v))
            slots = self.store[layer, :, first_slot : first_slot + count, :, :longest]
            slots.copy_(both[:, packed.source].transpose(2, 3))
            before = [] if self.prefix is None else [self.prefix.store[layer, :, 0]]
            keys, values = torch.cat((*before, both.transpose(1, 2)), dim=2)
            mixed = torch.empty(q.shape)
            for head in range(len(keys)):
                for start in range(0, len(q), _TOKENS_AT_ONCE):
                    end = min(len(q), start + _TOKENS_AT_ONCE)
                    scores = q[start:end, head].contiguous() @ keys[head, : shared + end].T
                    scores[..., shared:].masked_fill_(hidden[start:end, :, :end], -torch.inf)
                    mixed[start:end, head] = scores.softmax(-1) @ values[head, : shared + end]
            return mixed.flatten(1)

        return attend

    def for_step(self, positions: Tensor, longest: int) -> Attend:
        rows = torch.arange(count := len(positions))
        unwritten = torch.arange(longest) > positions.view(-1, 1, 1, 1)
        readers = [(prefix, rows[slots]) for prefix, slots in self.slots_by_prefix.items()]

        def attend(layer: int, qkv: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
            q, k, v = self._rotated(layer, qkv, cos, sin)
            keys, values = self.store[layer, :, :count, :, :longest]
            keys[rows, :, positions], values[rows, :, positions] = k, v
            scores = (q @ keys.mT).masked_fill_(unwritten, -torch.inf)
            weights, mixed = scores.softmax(-1), torch.zeros(q.shape)
            for prefix, slots in readers:
                shared_keys, shared_values = prefix.store[layer, :, 0]
                for head in range(len(shared_keys)):
                    shared = q[slots, head] @ shared_keys[head].T
                    both = torch.cat((shared, scores[slots, head]), dim=-1).softmax(-1)
                    shared, weights[slots, head] = both.split([prefix.length, longest], dim=-1)
                    mixed[slots, head] = (shared.contiguous() @ shared_values[head]).float()
            return (mixed + weights @ values).flatten(1)

        return attend

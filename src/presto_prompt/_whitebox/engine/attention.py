"""A preallocated store of keys and values, and attention over it and a shared prefix."""

import copy

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from presto_prompt._whitebox.engine.llama import Attend, Llama
from presto_prompt._whitebox.engine.packing import Packed


class KeyValues:
    """One slot per row. A prefix is a store of one slot, which rows read and do not copy.

    `prefix` is that of the rows being read, and `slots_by_prefix` says who reads which in a step.
    """

    def __init__(self, llama: Llama, slots: int, length: int, prefix: "KeyValues | None") -> None:
        shape = (len(llama.layers), 2, slots, llama.kv_heads, length, llama.head_width)
        self.store = llama.final_norm.new_zeros(shape)
        self.llama = llama
        self.length = length
        self.prefix = prefix
        self.slots_by_prefix: dict[KeyValues, np.ndarray] = {}

    def start(self, length: int) -> "KeyValues":
        """A view of the first tokens."""
        view = copy.copy(self)
        view.store, view.length = self.store[..., :length, :], length
        return view

    def with_prefix_inside(self) -> "KeyValues":
        if self.prefix is not None:
            self.store = torch.cat((self.prefix.store, self.store), dim=4)
            self.length, self.prefix = self.store.shape[4], None
        return self

    @staticmethod
    def bytes_per_token(llama: Llama) -> int:
        return 2 * len(llama.layers) * llama.kv_heads * llama.head_width * llama.final_norm.itemsize

    def move(self, sources: list[int], destinations: list[int], length: int) -> None:
        """Eight layers at a time, since the rows in transit are a copy that needs room."""
        to, of = torch.tensor([destinations, sources], device=self.store.device)
        for layers in self.store[..., :length, :].split(8):
            layers[:, :, to] = layers[:, :, of]

    def for_prompts(self, packed: Packed, first_slot: int) -> Attend:
        """Causal attention within each packed row, which also fills the rows' slots."""
        count, longest = packed.source.shape
        shared = 0 if self.prefix is None else self.prefix.length
        # Where the prefix is the longer part, the rows attend as one, so that it is read once.
        as_one = shared >= len(packed.ids)
        mask = None
        if shared:
            own = packed.visible() if as_one else packed.source.new_ones(longest, longest).tril()
            mask = functional.pad(own.bool(), (shared, 0), value=True).to(self.store.dtype).log()

        def attend(layer: int, qkv: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
            parts = self.llama.rotated(layer, qkv, cos, sin)
            q, k, v = (x[packed.source].transpose(1, 2) for x in parts)  # (rows, heads, L, d)
            slots = self.store[layer, :, first_slot : first_slot + count, :, :longest]
            slots[0], slots[1] = k, v
            if as_one:
                q, k, v = (x.transpose(0, 1)[None] for x in parts)  # (1, heads, tokens, d)
            if self.prefix is not None:
                before = self.prefix.store[layer].expand(-1, len(k), -1, -1, -1)
                k, v = torch.cat((before[0], k), dim=2), torch.cat((before[1], v), dim=2)
            mixed = functional.scaled_dot_product_attention(
                q, k, v, attn_mask=mask, is_causal=mask is None, enable_gqa=True
            )
            if as_one:
                return mixed[0].transpose(0, 1).flatten(1)
            return mixed[packed.rows, :, packed.positions].flatten(1)

        return attend

    def for_step(self, positions: Tensor, longest: int) -> Attend:
        """One new token per row, at `positions` (rows,) of the first slots."""
        count = len(positions)
        rows = torch.arange(count, device=positions.device)
        unwritten = torch.arange(longest, device=positions.device) > positions.view(-1, 1, 1, 1)
        readers = [(prefix, rows[slots]) for prefix, slots in self.slots_by_prefix.items()]

        def attend(layer: int, qkv: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
            q, k, v = self.llama.rotated(layer, qkv, cos, sin)
            keys, values = self.store[layer, :, :count, :, :longest]  # (rows, kv heads, L, d)
            keys[rows, :, positions], values[rows, :, positions] = k, v
            q = q.unflatten(1, (k.shape[1], -1)) * q.shape[-1] ** -0.5  # (rows, kv heads, g, d)
            scores = (q @ keys.mT).masked_fill_(unwritten, -torch.inf)
            weights, from_prefix = scores.softmax(-1), torch.zeros_like(q)
            for prefix, slots in readers:
                shared_keys, shared_values = prefix.store[layer, :, 0]  # (kv heads, P, d)
                shared = torch.einsum("rhgd,hpd->rhgp", q[slots], shared_keys)
                both = torch.cat((shared, scores[slots]), dim=-1).softmax(-1)
                shared, weights[slots] = both.split([prefix.length, longest], dim=-1)
                from_prefix[slots] = torch.einsum("rhgp,hpd->rhgd", shared, shared_values)
            return (weights @ values + from_prefix).flatten(1)

        return attend

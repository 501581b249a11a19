"""The general path: any causal or seq2seq model, through its own `forward`."""

import inspect
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import DynamicLayer
from transformers.modeling_outputs import BaseModelOutput

from presto_prompt._whitebox.engine.prompts import Prompts, Row


def has_per_layer_embeddings(config: Any) -> bool:
    """Whether every layer looks up the token again, as in Gemma 3n and 4."""
    return bool(getattr(config.get_text_config(), "hidden_size_per_layer_input", 0))


def short_rope_length(config: Any) -> int | None:
    """The length past which LongRoPE, as in Phi, changes its frequencies. None without it."""
    rope = getattr(config.get_text_config(), "rope_parameters", None) or {}
    return rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else None


class _WholeBatch:
    """Rows enter together, since a transformers cache cannot take more rows later."""

    def __init__(self, network: Any, prompts: Prompts, slots: int) -> None:
        self._network, self._prompts, self._slots = network, prompts, slots
        # Gemma 3n takes its per-layer inputs among the keywords that it does not name.
        self._accepted = {*inspect.signature(network.forward).parameters, "per_layer_inputs"}
        # Newer transformers releases renamed the argument.
        self._cache_name = "cache" if "cache" in self._accepted else "past_key_values"
        self._cache: Any = None
        self._mask = torch.empty(0)  # (rows, tokens so far): 0 marks padding
        self._inputs = torch.empty(0)  # token ids, or an encoder's states, to be read again

    def room(self, waiting: Sequence[Row]) -> int:
        return 0 if len(self._mask) else min(self._slots, len(waiting))

    def keep(self, order: list[int]) -> None:
        index = torch.tensor(order, dtype=torch.long, device=self._mask.device)
        self._mask, self._inputs = self._mask[index], self._inputs[index]
        if order and self._cache is not None:
            self._cache.reorder_cache(index)

    def _pad(self, rows: Sequence[Row], *, left: bool) -> tuple[Tensor, Tensor]:
        """The rows' ids and their mask, both (rows, longest)."""
        ids = torch.zeros(len(rows), max(map(len, rows)), dtype=torch.long)
        mask = torch.zeros_like(ids)
        for index, row in enumerate(rows):
            span = slice(-len(row), None) if left else slice(len(row))
            ids[index, span], mask[index, span] = torch.tensor(row), 1
        return ids.to(self._network.device), mask.to(self._network.device)

    def _run(self, **inputs: Any) -> tuple[Tensor, Tensor]:
        """Return what the output layer reads at the last position, and its logits."""
        read: list[Tensor] = []
        hook = self._network.get_output_embeddings().register_forward_pre_hook(
            lambda _, arguments: read.append(arguments[0][:, -1].clone())
        )
        inputs |= {self._cache_name: self._cache, "use_cache": True, "logits_to_keep": 1}
        try:
            output = self._network(**{k: v for k, v in inputs.items() if k in self._accepted})
        finally:
            hook.remove()
        self._cache = output.get(self._cache_name)
        return read[-1], output.logits[:, -1]


class CausalBatch(_WholeBatch):
    def __init__(self, network: Any, prompts: Prompts, max_new_tokens: int, slots: int) -> None:
        super().__init__(network, prompts, slots)
        self._max_new_tokens = max_new_tokens
        self._short_length = short_rope_length(network.config) or math.inf

    def room(self, waiting: Sequence[Row]) -> int:
        """A row that may reach LongRoPE's long frequencies goes alone: they would apply to all."""
        count = super().room(waiting)
        for index, row in enumerate(waiting[:count]):
            if len(row) + self._max_new_tokens > self._short_length:
                return max(index, 1)
        return count

    def admit(self, rows: Sequence[Row]) -> tuple[Tensor, Tensor]:
        self._cache = None
        shared = self._read_shared_prefix(rows)
        self._inputs, mask = self._pad([row[shared:] for row in rows], left=True)
        self._mask = torch.cat((mask.new_ones(len(rows), shared), mask), dim=1)
        return self._read(self._inputs)

    def step(self, tokens: Tensor) -> Tensor:
        if self._mask.shape[1] == self._short_length:
            self._cache = None  # Its keys were rotated with the short frequencies.
        self._mask = torch.cat((self._mask, self._mask.new_ones(len(tokens), 1)), dim=1)
        self._inputs = torch.cat((self._inputs, tokens[:, None]), dim=1)
        return self._read(self._inputs if self._cache is None else tokens[:, None])[1]

    def _read_shared_prefix(self, rows: Sequence[Row]) -> int:
        """Padding then stands after the prefix, which only plain attention by position allows."""
        shared = Prompts(rows).shared_length()
        if not shared or "position_ids" not in self._accepted:
            return 0
        ids, self._mask = self._pad([rows[0][:shared]], left=True)
        self._read(ids)
        layers = getattr(self._cache, "layers", [None])
        if any(type(layer) is not DynamicLayer for layer in layers):
            self._cache = None
            return 0
        self._cache.reorder_cache(self._mask.new_zeros(len(rows)))
        return shared

    def _read(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        count = ids.shape[1]
        positions = (self._mask.cumsum(dim=1) - 1).clamp(min=0)[:, -count:]
        # A recurrent state holds no earlier tokens for a mask to cover.
        layers = getattr(self._cache, "layers", None)
        recurrent = layers and not any(hasattr(layer, "keys") for layer in layers)
        mask = self._mask[:, -count:] if recurrent else self._mask
        return self._run(**self._as_input(ids), attention_mask=mask, position_ids=positions)

    def _as_input(self, ids: Tensor) -> dict[str, Tensor]:
        if self._prompts.soft is None or not (ids < 0).any():
            return {"input_ids": ids}
        inputs = {"inputs_embeds": self._prompts.embed(self._network.get_input_embeddings(), ids)}
        if has_per_layer_embeddings(self._network.config):
            # A soft token gets those of the padding token, as a part of an image does.
            look_up = self._network.get_decoder().get_per_layer_inputs
            # Gemma 4's takes a second argument, which has no default in transformers 5.17.
            rest = [None] * (len(inspect.signature(look_up).parameters) - 1)
            inputs["per_layer_inputs"] = look_up(ids.clamp(min=0), *rest)
        return inputs


class Seq2SeqBatch(_WholeBatch):
    """An encoder reads in both directions, so no prefix can be shared."""

    def admit(self, rows: Sequence[Row]) -> tuple[Tensor, Tensor]:
        self._cache = None
        ids, self._mask = self._pad(rows, left=False)
        x = self._prompts.embed(self._network.get_input_embeddings(), ids)
        encoded = self._network.get_encoder()(inputs_embeds=x, attention_mask=self._mask)
        self._inputs = encoded.last_hidden_state
        start = self._network.generation_config.decoder_start_token_id
        return self._read(self._mask.new_full((len(rows),), start))

    def step(self, tokens: Tensor) -> Tensor:
        return self._read(tokens)[1]

    def _read(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        return self._run(
            encoder_outputs=BaseModelOutput(last_hidden_state=self._inputs),
            attention_mask=self._mask,
            decoder_input_ids=tokens[:, None],
        )

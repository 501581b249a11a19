"""The fast path in float8: the kernels between the products round and scale as they go."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from triton import next_power_of_2

from presto_prompt._whitebox.engine.gpu import kernels
from presto_prompt._whitebox.engine.gpu.float8 import Scaled, product
from presto_prompt._whitebox.engine.gpu.fused import FusedLlama, gate
from presto_prompt._whitebox.engine.llama import Attend, Linear


class _Update(NamedTuple):
    """What the next norm adds to the residual stream, in the order that `kernels.norm` takes."""

    product: Tensor  # (n, width) without its scales
    token_scales: Tensor  # (n,)
    column_scales: Tensor  # (width,)
    bias: Tensor | None


class Float8Llama(FusedLlama):
    def __init__(self, network: Any) -> None:
        super().__init__(network)
        self._one = self.final_norm.new_ones((), dtype=torch.float32)

    def forward(
        self, x: Tensor, positions: Tensor, attend: Attend, wanted: Tensor | None
    ) -> Tensor:
        cos, sin = (part[0] for part in self.rotary(x, positions[None]))
        by_no_angle = torch.ones_like(cos), torch.zeros_like(sin)
        update: _Update | None = None
        with torch.cuda.device_of(x):
            for index, layer in enumerate(self.layers):
                normed = self._rounded_norm(x, update, layer.attention_norm)
                qkv = product(normed, _weight(layer.qkv), layer.qkv.bias)
                mixed = attend(index, qkv, *((cos, sin) if layer.rotates else by_no_angle))
                if wanted is not None and layer is self.layers[-1]:
                    x, mixed = x[wanted], mixed[wanted]
                normed = self._rounded_norm(x, self._update(layer.out, mixed), layer.mlp_norm)
                update = self._update(layer.down, self._gated_float8(layer.gate_up, normed))
            states = torch.empty_like(x)
            self._add_and_norm(x, update, self.final_norm, states, None)
        return states

    def _rounded_norm(self, x: Tensor, update: _Update | None, weight: Tensor) -> Scaled:
        out = Scaled.empty_like(x)
        self._add_and_norm(x, update, weight, *out)
        return out

    def _add_and_norm(
        self, x: Tensor, update: _Update | None, weight: Tensor, out: Tensor, scales: Tensor | None
    ) -> None:
        width = len(weight)
        kernels.norm[(len(x),)](
            x, weight, out, self.epsilon, width, next_power_of_2(width), scales, *(update or ())
        )

    def _gated_float8(self, gate_up: Linear, x: Scaled) -> Tensor:
        weight = _weight(gate_up)
        if self._gates_within_product(len(x.values)):
            return self._gated_product(x.values, weight.values, x.scale, weight.scale)
        return gate(product(x, weight, gate_up.bias))

    def _update(self, linear: Linear, x: Tensor) -> _Update:
        """cuBLAS is faster without a scale for each row, and bfloat16 has room for the result."""
        rounded, weight, width = Scaled.empty_like(x), _weight(linear), x.shape[1]
        kernels.to_float8[(len(x),)](x, *rounded, width, next_power_of_2(width), num_warps=8)
        unscaled = torch._scaled_mm(
            *(rounded.values, weight.values.T, self._one, self._one),
            out_dtype=x.dtype,
            use_fast_accum=True,
        )
        return _Update(unscaled, rounded.scale, weight.scale, linear.bias)


def _weight(linear: Linear) -> Scaled:
    assert linear.scale is not None
    return Scaled(linear.weight, linear.scale)

"""A network's layers in float8 (e4m3), in plain PyTorch. A CPU emulates their rounding.

Each token and each row of a weight has its own scale:  x Wᵀ ≈ (x₈ W₈ᵀ) · token scale · row scale

The output layer, the keys and values, and all between the products stay in bfloat16.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from presto_prompt._whitebox.engine.device import FLOAT8


class Scaled(NamedTuple):
    """A matrix, as values and a scale for each row."""

    values: Tensor  # (rows, columns) in float8
    scale: Tensor  # (rows,) in float32

    @classmethod
    def rounded(cls, x: Tensor) -> "Scaled":
        """Each row's largest magnitude becomes the largest float8."""
        largest = x.abs().amax(dim=1).float().clamp(min=1e-20)
        scale = largest / torch.finfo(FLOAT8).max
        return cls((x / scale[:, None]).to(FLOAT8).contiguous(), scale)

    @classmethod
    def empty_like(cls, x: Tensor) -> "Scaled":
        return cls(x.new_empty(x.shape, dtype=FLOAT8), x.new_empty(len(x), dtype=torch.float32))

    def restored(self) -> Tensor:
        return self.values.float() * self.scale[:, None]


def product(x: Scaled, weight: Scaled, bias: Tensor | None) -> Tensor:
    """x · weightᵀ + bias, in bfloat16."""
    if x.values.device.type == "cpu":
        y = x.restored() @ weight.restored().T
        return (y if bias is None else y + bias).bfloat16()
    return torch._scaled_mm(
        *(x.values, weight.values.T, x.scale.view(-1, 1), weight.scale.view(1, -1), bias),
        out_dtype=torch.bfloat16,
        use_fast_accum=True,
    )


class Float8Linear(nn.Module):
    """Takes a linear module's place, so that transformers reads the same one copy of it."""

    scale: Tensor

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        values, scale = Scaled.rounded(linear.weight)
        self.weight, self.bias = nn.Parameter(values, requires_grad=False), linear.bias
        self.register_buffer("scale", scale)

    def forward(self, x: Tensor) -> Tensor:
        y = product(Scaled.rounded(x.flatten(0, -2)), Scaled(self.weight, self.scale), self.bias)
        return y.unflatten(0, x.shape[:-1]).to(x.dtype)


def obstacle(config: Any) -> str | None:
    """Why cuBLAS cannot multiply the weights of this model of the Llama family, if it cannot."""
    head = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    widths = config.hidden_size, config.intermediate_size, head * config.num_key_value_heads
    return "widths that 16 does not divide" if any(width % 16 for width in widths) else None


def in_float8(network: Any, device: torch.device) -> Any:
    """One layer at a time goes to the device, which so never holds them all in bfloat16."""
    for layer in network.requires_grad_(False).model.layers:
        for path, module in list(layer.to(device).named_modules()):
            if isinstance(module, nn.Linear):
                layer.set_submodule(path, Float8Linear(module))
    return network.to(device)


def is_float8(network: Any) -> bool:
    return any(isinstance(module, Float8Linear) for module in network.modules())

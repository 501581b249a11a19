"""What a pass in float8 is checked against."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor
from torch.nn import functional

from presto_prompt._whitebox.engine.gpu.float8 import Float8Linear, Scaled


@contextmanager
def unrounded_inputs(network: Any) -> Iterator[None]:
    """The network keeps its float8 weights, and multiplies them by inputs as they come."""

    def multiply(module: Float8Linear, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        weight = Scaled(module.weight, module.scale).restored().to(output.dtype)
        return functional.linear(inputs[0], weight, module.bias)

    with ExitStack() as hooks:
        for module in network.modules():
            if isinstance(module, Float8Linear):
                hooks.enter_context(module.register_forward_hook(multiply))
        yield

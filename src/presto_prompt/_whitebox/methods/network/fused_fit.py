"""The fit on a GPU with Triton: two matrix products and three kernels a step, in a CUDA graph.

The products read float16, which has TF32's 11 bits in half the bytes, and sum in float32. The
weights and Adam's moments stay in float32. Shapes as in `predictor`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence
from triton import cdiv, next_power_of_2

from presto_prompt._whitebox.methods.network import fit_kernels
from presto_prompt._whitebox.methods.network.predictor import Fit, Objective, Predictor, Training

_PADDING = 128  # The rows are padded to a multiple of it.
_STEPS_PER_GRAPH = 8


@dataclass(frozen=True)
class _Layout:
    rows: int  # Soft prompts to a program.
    span: int  # Predictions summed at a time.
    parts: int  # Pieces that the backward product's rows are split into.
    warps: int  # To a unit's Adam step.


# Few seeds need their work cut small to fill the GPU. Many are bound by its memory instead.
_FEW, _MANY, _MANY_FROM = _Layout(16, 128, 2, 16), _Layout(32, 32, 1, 4), 8


def fit_fused(fits: Sequence[Fit]) -> list[Predictor | None]:
    """None for a fit in which a value was too large for float16."""
    with torch.cuda.device_of(fits[0].x):
        batch = FusedFit(fits)
        _repeat(batch.step, fits[0].training.steps, fits[0].x.device)
    return batch.predictors()


class FusedFit:
    """The bias c is trained as the output weight of one more unit, held at h = 1.

    Each fit brings its own rows. Units, inputs and rows are padded with zeros to sizes that the
    matrix units like.
    """

    def __init__(self, fits: Sequence[Fit]) -> None:
        x, training = fits[0].x, fits[0].training
        self._seeds = [len(fit.x) for fit in fits]
        hidden = torch.cat([fit.start.hidden for fit in fits])
        seeds, self._units, self._inputs = hidden.shape
        units, inputs = _round_up(self._units + 1, 16), _round_up(self._inputs, 64)
        rows = _round_up(max(len(fit.objective.rows) for fit in fits), _PADDING)
        self._layout = _FEW if seeds < _MANY_FROM else _MANY

        self._x = x.new_zeros(seeds, rows, inputs, dtype=torch.float16)
        for fit, packed in zip(fits, self._x.split(self._seeds), strict=True):
            own = fit.objective.rows.to(x.device, non_blocking=True)
            packed[:, : len(own), : self._inputs] = fit.x[:, own]
        self._hidden = pad(hidden, (0, inputs - self._inputs, 0, units - self._units))
        self._hidden[:, self._units, self._inputs - 1] = 1
        self._rounded = self._hidden.half()
        output = torch.cat([fit.start.output for fit in fits]).squeeze(2)
        bias = torch.cat([fit.start.bias for fit in fits])
        self._output = pad(torch.cat((output, bias), dim=1), (0, units - self._units - 1))
        self._hidden_moments = x.new_zeros(seeds, units, 2, inputs)
        self._output_moments = x.new_zeros(seeds, units, 2)

        objectives = [fit.objective for fit in fits]
        self._terms, self._spans = (part.to(x.device) for part in _pack(objectives, rows))
        decays = [o.decay for o in objectives for _ in o.targets]
        self._decays = x.new_tensor(decays) if any(decays) else None
        self._schedule = _schedule(training, x.device)
        self._clock = x.new_full((1,), -1, dtype=torch.int32)

        self._inner = torch.bmm(self._x, self._rounded.mT)
        self._predictions = (self._inner.relu().float() @ self._output.unsqueeze(2)).squeeze(2)
        self._products = x.new_empty(seeds * self._layout.parts, units, inputs)

        # Slopes pass through float16 too. Scaled, an error of 1 gives a slope of at most 128,
        # or less by a power of 2 where the first errors reach 32, as under N(0, 1) weights.
        targets, error_weight, spread_weight = self._terms.unbind(dim=2)
        errors = ((self._predictions - targets) * (error_weight > 0)).abs().amax(dim=1)
        self._scales = 64 / (error_weight + training.gamma * spread_weight).amax(dim=1)
        self._scales /= (errors / 16).clamp(min=1).log2().floor().exp2()
        self._terms[..., 1:] *= 2 * self._scales.view(-1, 1, 1)

    def step(self) -> None:
        """Allocates nothing and reads its number from the device, so a graph can replay it."""
        seeds, rows, units = self._inner.shape
        inputs, layout, parts = self._x.shape[2], self._layout, self._layout.parts
        grid, sizes = (rows // layout.rows, seeds), (units, next_power_of_2(units), layout.rows)
        time = (self._schedule, self._clock)

        torch.bmm(self._x, self._rounded.mT, out=self._inner)
        fit_kernels.read_out[grid](
            self._inner, self._output, self._predictions, self._clock, *sizes
        )
        fit_kernels.slopes[grid](
            self._inner, self._predictions, self._terms, self._spans, *time, *sizes, layout.span
        )
        slopes, x = (part.view(seeds * parts, rows // parts, -1) for part in (self._inner, self._x))
        torch.bmm(slopes.mT, x, torch.float32, out=self._products)
        fit_kernels.update[self._units + 1, seeds](
            *(self._products, self._hidden, self._rounded, self._hidden_moments),
            *(self._output, self._output_moments, self._scales, self._decays, *time),
            *(self._units, units, inputs, parts, min(next_power_of_2(inputs), 8192)),
            num_warps=layout.warps,
        )

    def predictors(self) -> list[Predictor | None]:
        parts = (
            self._hidden[:, : self._units, : self._inputs],
            self._output[:, : self._units, None],
            self._output[:, self._units, None],
            self._hidden.isfinite().flatten(1).all(dim=1).cpu(),
        )
        by_fit = zip(*(part.split(self._seeds) for part in parts), strict=True)
        return [Predictor(w, v, c) if finite.all() else None for w, v, c, finite in by_fit]


def _pack(objectives: Sequence[Objective], rows: int) -> tuple[Tensor, Tensor]:
    """The `terms` (S, rows, 3) and `spans` (S, rows, 2) of `fit_kernels.slopes`.

    A row that L_cons skips spans only itself.
    """
    by_seed = [
        seed
        for o in objectives
        for seed in torch.stack((o.targets, o.error_weight, o.spread_weight), dim=2)
    ]
    terms = pad_sequence(by_seed, batch_first=True)
    terms = pad(terms, (0, 0, 0, rows - terms.shape[1]))
    segments = [o.segment for o in objectives for _ in o.targets]
    segment = pad_sequence(segments, batch_first=True, padding_value=rows)
    segment = pad(segment, (0, rows - segment.shape[1]), value=rows)
    whole = [torch.searchsorted(segment, segment, right=right) for right in (False, True)]
    own = torch.arange(rows, device=terms.device)
    tied = terms[..., 2:] > 0
    spans = torch.where(tied, torch.stack(whole, dim=2), torch.stack((own, own + 1), dim=1))
    return terms, spans.int()


@cache
def _schedule(training: Training, device: torch.device) -> Tensor:
    """(steps, 3): γ(t), and Adam's lr / (1 - β₁ᵗ) and 1 / √(1 - β₂ᵗ)."""
    rate = training.learning_rate
    table = [
        (training.gamma_at(t - 1), rate / (1 - 0.9**t), (1 - 0.999**t) ** -0.5)
        for t in range(1, training.steps + 1)
    ]
    return torch.tensor(table, device=device)


def _repeat(step: Callable[[], None], times: int, device: torch.device) -> None:
    """Each fit has its own row count, so each captures its own graph, of a few steps only."""
    stream, graph = _side_stream(device), torch.cuda.CUDAGraph()
    replays, plain = divmod(times - 1, _STEPS_PER_GRAPH)
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(plain + 1):  # Kernels compile and load here, which a capture forbids.
            step()
        # Not `torch.cuda.graph`, which empties the allocator's cache each time.
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            for _ in range(_STEPS_PER_GRAPH):
                step()
        finally:
            graph.capture_end()
        for _ in range(replays):
            graph.replay()
    stream.synchronize()


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """The default stream cannot be captured, and cuBLAS keeps a workspace for every stream."""
    return torch.cuda.Stream(device)


def _round_up(size: int, multiple: int) -> int:
    return int(cdiv(size, multiple)) * multiple

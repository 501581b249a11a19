"""Triton kernels for what lies between the two matrix products of one step of the fit.

The second grid axis is the seed. There are UNITS hidden units, padding included, and `rows`
soft prompts, a multiple of ROWS and SPAN.
Every sum has one owner, so its order never varies.
"""

import triton
import triton.language as tl


@triton.jit
def read_out(
    inner: tl.tensor,
    output: tl.tensor,
    predictions: tl.tensor,
    clock: tl.tensor,
    UNITS: tl.constexpr,
    BLOCK_UNITS: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """p_i = v · relu(W x_i), from inner = W x. Also advances the clock, which counts steps."""
    seed = tl.program_id(1).to(tl.int64)
    row = (seed * tl.num_programs(0) + tl.program_id(0)) * ROWS + tl.arange(0, ROWS)
    unit = tl.arange(0, BLOCK_UNITS)[None, :]
    h = tl.maximum(tl.load(inner + row[:, None] * UNITS + unit, unit < UNITS, 0).to(tl.float32), 0)
    v = tl.load(output + seed * UNITS + unit, unit < UNITS, 0)
    tl.store(predictions + row, tl.sum(h * v, 1))
    if (seed == 0) & (tl.program_id(0) == 0):
        tl.store(clock, tl.load(clock) + 1)


@triton.jit
def slopes(
    inner: tl.tensor,
    predictions: tl.tensor,
    terms: tl.tensor,
    spans: tl.tensor,
    schedule: tl.tensor,
    clock: tl.tensor,
    UNITS: tl.constexpr,
    BLOCK_UNITS: tl.constexpr,
    ROWS: tl.constexpr,
    SPAN: tl.constexpr,
) -> None:
    """Overwrite `inner` with s_i · [W x_i > 0], where

        s_i = error weight · (p_i - target) + γ · spread weight · (p_i - mean of i's preimage)

    terms: (S, rows, 3), the target and the two weights. spans: (S, rows, 2), where i's
    preimage starts and stops.
    """
    base = tl.program_id(1).to(tl.int64) * tl.num_programs(0) * ROWS
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    unit = tl.arange(0, BLOCK_UNITS)[None, :]
    at = inner + (base + row)[:, None] * UNITS + unit
    active = tl.load(at, unit < UNITS, 0) > 0
    p, term = tl.load(predictions + base + row), terms + 3 * (base + row)
    error = tl.load(term + 1) * (p - tl.load(term))
    spread_weight = tl.load(term + 2) * tl.load(schedule + 3 * tl.load(clock))

    span = spans + 2 * (base + row)
    start, stop = tl.load(span), tl.load(span + 1)
    sums, end = tl.zeros([ROWS, SPAN], tl.float32), tl.max(stop)
    for chunk in range(tl.min(start) // SPAN, tl.cdiv(end, SPAN)):
        other = chunk * SPAN + tl.arange(0, SPAN)[None, :]
        same = (other >= start[:, None]) & (other < stop[:, None])
        sums += tl.where(same, tl.load(predictions + base + other), 0)
    slope = error + spread_weight * (p - tl.sum(sums, 1) / (stop - start))
    tl.store(at, tl.where(active, slope[:, None], 0), unit < UNITS)


@triton.jit
def _adam(
    gradient: tl.tensor,
    first: tl.tensor,
    second: tl.tensor,
    inside: tl.tensor,
    schedule: tl.tensor,
) -> tl.tensor:
    """Update the two moments in place, and return the step to subtract. β and ε are PyTorch's."""
    m = 0.9 * tl.load(first, inside, 0) + 0.1 * gradient
    v = 0.999 * tl.load(second, inside, 0) + 0.001 * gradient * gradient
    tl.store(first, m, inside)
    tl.store(second, v, inside)
    return tl.load(schedule + 1) * m / (tl.sqrt(v) * tl.load(schedule + 2) + 1e-8)


@triton.jit
def update(
    products: tl.tensor,
    hidden: tl.tensor,
    rounded: tl.tensor,
    hidden_moments: tl.tensor,
    output: tl.tensor,
    output_moments: tl.tensor,
    scales: tl.tensor,
    decays: tl.tensor | None,
    schedule: tl.tensor,
    clock: tl.tensor,
    HIDDEN: tl.constexpr,
    UNITS: tl.constexpr,
    D: tl.constexpr,
    PARTS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One Adam step for unit j. With G_j = Σ_i s_i [W_j·x_i > 0] x_i, the sum of `products`' parts,

    ∂L/∂W_j = v_j G_j   and   ∂L/∂v_j = W_j · G_j,   each plus decay · θ if there are `decays`.
    """
    seed = tl.program_id(1).to(tl.int64)
    unit = seed * UNITS + tl.program_id(0)
    now, scale = schedule + 3 * tl.load(clock), tl.load(scales + seed)
    v = tl.load(output + unit)
    dot = tl.zeros([BLOCK], tl.float32)
    for first in tl.static_range(0, D, BLOCK):
        d = first + tl.arange(0, BLOCK)
        g = tl.zeros([BLOCK], tl.float32)
        for part in tl.static_range(PARTS):
            start = ((seed * PARTS + part) * UNITS + tl.program_id(0)) * D
            g += tl.load(products + start + d, d < D, 0)
        g /= scale
        w = tl.load(hidden + unit * D + d, d < D, 0)
        dot += w * g
        free = (d < D) & (tl.program_id(0) < HIDDEN)
        moments = hidden_moments + unit * 2 * D + d
        gradient = v * g
        if decays is not None:
            gradient += tl.load(decays + seed) * w
        w -= _adam(gradient, moments, moments + D, free, now)
        tl.store(hidden + unit * D + d, w, free)
        tl.store(rounded + unit * D + d, w, free)
    one = tl.arange(0, 1)
    state = output_moments + 2 * unit + one
    slope = tl.sum(dot)
    if decays is not None:
        slope += tl.load(decays + seed) * v
    tl.store(output + unit + one, v - _adam(slope, state, state + 1, one == 0, now))

"""The report's charts, as inline SVG. None holds any text of a user's or a model's."""

import io
import re
import threading
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from presto_prompt._run.record import PoolRecord, Record

# Stand-ins for the page's CSS variables, so that charts follow its light or dark theme.
_VARIABLES = ("muted", "line", "accent", "ink", "faint", "low", "middle", "high")
_COLOUR = {name: f"#0000{number:02x}" for number, name in enumerate(_VARIABLES, 1)}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "presto",
    "font.size": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": _COLOUR["line"],
    "axes.labelcolor": _COLOUR["muted"],
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": _COLOUR["line"],
    "xtick.color": _COLOUR["muted"],
    "ytick.color": _COLOUR["muted"],
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_MOST_BARS = 40
_STYLE_LOCK = threading.Lock()  # matplotlib's settings belong to the whole process.


def draw(record: Record) -> dict[str, str]:
    """Those of `curve`, `frontier`, `map` and `sizes` that the record has data for."""
    pool = record.details.pool
    charts = {}
    if record.details.curve:
        charts["curve"] = _svg(lambda axes: _curve(axes, record))
    if record.frontier:
        charts["frontier"] = _svg(lambda axes: _frontier(axes, record))
    if pool and pool.map:
        charts["map"] = _svg(lambda axes: _map(axes, pool, record))
    if pool and pool.sizes:
        charts["sizes"] = _svg(lambda axes: _sizes(axes, pool))
    return charts


def _svg(plot: Callable[[Axes], None]) -> str:
    buffer = io.StringIO()
    defaults: Any = {k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"}
    with _STYLE_LOCK, matplotlib.rc_context(defaults | _STYLE):
        figure = Figure(figsize=(5, 3), frameon=False)
        plot(figure.add_axes((0.11, 0.16, 0.85, 0.81), facecolor="none"))
        FigureCanvasSVG(figure).print_svg(buffer, metadata=_NO_METADATA)
    svg = buffer.getvalue()
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    for name, colour in _COLOUR.items():
        svg = svg.replace(colour, f"var(--{name})")
    return svg


def _curve(axes: Axes, record: Record) -> None:
    curve = record.details.curve
    calls, scores = [point.calls for point in curve], [point.score for point in curve]
    changes = [i for i, p in enumerate(curve) if not i or p.candidate != curve[i - 1].candidate]
    axes.step(calls, scores, "o-", where="post", color=_COLOUR["accent"], ms=4.5, markevery=changes)
    for entry in record.details.candidates:
        if entry.origin == "prompt" and entry.score is not None:
            axes.axhline(entry.score, color=_COLOUR["muted"], linestyle=(0, (4, 3)), lw=1.2)
    axes.set(xlim=(0, 1.03 * max(1, *calls)), ylim=(-0.03, 1.03), xlabel="Calls")
    axes.set_yticks([0, 0.25, 0.5, 0.75, 1])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:,.0f}")


def _frontier(axes: Axes, record: Record) -> None:
    entries = [e for e in record.details.candidates if e.tokens and e.score is not None]
    is_priced = all(entry.cost for entry in entries)

    def plot(points: Sequence[Any], style: str, **look: Any) -> None:
        costs = [1000 * point.cost if is_priced else point.tokens for point in points]
        axes.plot(costs, [point.score for point in points], style, **look)

    plot(entries, "o", color=_COLOUR["faint"], ms=5, mew=0)
    plot(record.frontier, "o-", color=_COLOUR["accent"], ms=5, drawstyle="steps-post")
    plot([e for e in entries if record.is_winner(e)], "o", mfc="none", mec=_COLOUR["ink"], ms=10)
    axes.set(ylim=(-0.05, 1.05), xlabel="Dollars for 1,000 calls" if is_priced else "Tokens a call")
    axes.set_xlim(left=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _map(axes: Axes, pool: PoolRecord, record: Record) -> None:
    candidates = record.details.candidates
    x, y, _ = np.array(pool.map).T
    entries = [candidates[int(point[2])] for point in pool.map]
    band = np.array([0 if e.score is None else min(3, 1 + int(3 * e.score)) for e in entries])
    size = 3 if len(x) > 400 else 5
    for number, name in enumerate(("faint", "low", "middle", "high")):
        axes.plot(x[band == number], y[band == number], "o", color=_COLOUR[name], ms=size, mew=0)
    won = np.array([record.is_winner(entry) for entry in entries])
    axes.plot(x[won], y[won], "o", mfc="none", mec=_COLOUR["ink"], ms=size + 3, mew=0.8)
    axes.set_position((0.02, 0.02, 0.96, 0.96))
    axes.set_axis_off()


def _sizes(axes: Axes, pool: PoolRecord) -> None:
    sizes = sorted(pool.sizes, reverse=True)
    if len(sizes) <= _MOST_BARS:
        axes.bar(range(1, len(sizes) + 1), sizes, color=_COLOUR["accent"])
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.set_xlim(0.4, len(sizes) + 0.6)
    else:
        starts = np.flatnonzero(np.diff(sizes, prepend=0))
        edges = np.append(starts, len(sizes)) + 1
        axes.stairs(np.take(sizes, starts), edges, fill=True, color=_COLOUR["accent"])
        axes.set(xscale="log", xlim=(1, len(sizes) + 1))
        axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel("Instructions, largest preimage first")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,.0f}")

"""The report's charts, as inline SVG."""

import io
import math
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter
from matplotlib.transforms import Bbox

from presto_prompt._report.choices import Choice, choices_of, label_of, price_of, searched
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
_FEWEST_ROWS = 8
_WIDE = 12  # a ratio of prices that takes a logarithmic axis
_WIDTH_OF_A_LETTER = 5.6
_STYLE_LOCK = threading.Lock()  # matplotlib's settings belong to the whole process.


def draw(record: Record) -> dict[str, str]:
    """Those of `curve`, `prices`, `map` and `sizes` that the record has data for."""
    pool = record.details.pool
    charts = {}
    if record.details.curve:
        charts["curve"] = _svg(lambda axes: _curve(axes, record))
    if choices := choices_of(record):
        charts["prices"] = _svg(lambda axes: _prices(axes, record, choices))
    if pool and pool.map:
        charts["map"] = _svg(lambda axes: _map(axes, pool, record))
    if pool and pool.sizes:
        charts["sizes"] = _svg(lambda axes: _sizes(axes, pool))
    return charts


def _svg(plot: Callable[[Axes], None]) -> str:
    buffer = io.StringIO()
    defaults: Any = {k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"}
    with _STYLE_LOCK, matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser's fonts draw the text.
        figure = Figure(figsize=(5, 3), dpi=72, frameon=False)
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


def _prices(axes: Axes, record: Record, choices: list[Choice]) -> None:
    bill = record.bill
    assert bill is not None
    in_dollars = bill.unit == "dollars"
    scale = 1 if in_dollars else 1e-3
    entries = [entry for entry in searched(record) if entry.rows >= _FEWEST_ROWS]
    prices = [scale * price_of(entry, bill) for entry in entries]
    scores = [entry.score or 0 for entry in entries]
    axes.plot(prices, scores, "o", color=_COLOUR["faint"], ms=4, mew=0)
    for choice in choices:
        colour = _COLOUR["accent" if choice.kind == "winner" else "ink"]
        look: Any = {"mec": colour, "mfc": colour if choice.is_tested else "none", "mew": 1.3}
        axes.plot(scale * choice.price, choice.score, "o", ms=8, clip_on=False, **look)
    prices += [scale * choice.price for choice in choices]
    if 0 < _WIDE * min(prices) < max(prices):
        axes.set(xscale="log", xlim=(min(prices) / 1.5, 1.5 * max(prices)))
        steps = (1, 3) if max(prices) < _WIDE**2 * min(prices) else (1,)
        axes.xaxis.set_major_locator(LogLocator(subs=steps))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.set_xlim(0, 1.1 * max(prices) or 1)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:,.6f}".rstrip("0").rstrip("."))
    lowest = min([*scores, *(choice.score for choice in choices)])
    axes.set_ylim(math.floor(5 * lowest - 0.01) / 5 if lowest > 0.02 else -0.05, 1.08)
    axes.set_xlabel("Dollars for 1,000 calls" if in_dollars else "Tokens a call")
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    has_several = len({choice.model for choice in choices}) > 1
    _name_points(axes, [(scale * c.price, c.score, label_of(c, has_several)) for c in choices])


def _name_points(axes: Axes, points: Sequence[tuple[float, float, str]]) -> None:
    """Each name takes the nearest place that is inside the chart, and covers no name or point."""
    places = axes.transData.transform([point[:2] for point in points])  # At 72 dpi, in points.
    taken = [Bbox.from_bounds(x - 5, y - 5, 10, 10) for x, y in places]
    for (x, y), (*point, name) in zip(places, points, strict=True):
        width = _WIDTH_OF_A_LETTER * len(name)
        boxes = [
            Bbox.from_bounds(left, y + up - 6, width, 12)
            for up in (0, 15, -15, 28, -28, 41, -41, 54, -54)
            for left in (x + 8, x - 8 - width, x - width / 2)
        ]
        inside = [box for box in boxes if all(axes.bbox.contains(*c) for c in box.corners())]
        box = min(inside or boxes, key=lambda box: box.count_overlaps(taken))
        taken.append(box)
        is_far, is_left = abs(box.y0 + 6 - y) > 1, box.x1 < x
        axes.annotate(
            name,
            (point[0], point[1]),
            ((box.x1 if is_left else box.x0) - x, box.y0 + 6 - y),
            textcoords="offset points",
            ha="right" if is_left else "left",
            va="center",
            color=_COLOUR["ink"],
            fontsize=10,
            parse_math=False,
            arrowprops={"arrowstyle": "-", "color": _COLOUR["muted"], "lw": 0.6, "shrinkA": 0}
            if is_far
            else None,
        )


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

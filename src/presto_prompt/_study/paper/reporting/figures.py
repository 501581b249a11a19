"""The paper's figures. Each function draws one, or returns None if the folder lacks its data."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from presto_prompt._study.paper.reporting import published
from presto_prompt._study.paper.reporting.standings import mean_and_error
from presto_prompt._study.paper.store import Measure, Run
from presto_prompt._study.paper.tasks import REASONING

_OURS, _LIGHT, _PAPER, _MARKED = "#1f6fb2", "#9cc7e8", "#8c8c8c", "#d1342f"
_PICKS = {
    "random": "Random",
    "sharing": "Random, with sharing",
    "representative": "S_rep alone",
    "covering": "S_rep + S_size",
}


@dataclass(frozen=True)
class Drawn:
    figure: Figure
    caption: str


def preimage_sizes(measures: Sequence[Measure]) -> Drawn | None:
    if not (pools := _pools(measures)):
        return None
    figure = _figure(7, 4.2)
    axes = figure.subplots()
    for label, own in pools.items():
        sizes = np.zeros((len(own), max(len(m.values["largest"]) for m in own)))
        for row, m in zip(sizes, own, strict=True):
            row[: len(m.values["largest"])] = 100 * np.array(m.values["largest"]) / m.of["size"]
        means = sizes.mean(axis=0)
        means = means[means >= 99.9 / own[0].of["size"]]  # Beyond, most pools have run out.
        axes.plot(np.arange(len(means)) + 1, means, ".-", label=label)
    axes.plot(*published.PREIMAGE_PERCENT, "D", color=_PAPER, label="Paper, 10,000 soft prompts")
    axes.set(yscale="log", xlabel="Preimage, largest first", ylabel="Share of the pool, %")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.legend()
    return Drawn(
        figure,
        "The mean over the first seed's pools. The paper's largest preimage holds more than 1,000 "
        "soft prompts, and its 100th about 5.",
    )


def distinct_instructions(measures: Sequence[Measure]) -> Drawn | None:
    if not (pools := _pools(measures)):
        return None
    figure = _figure(max(6.5, 4.5 * len(pools)), 4.2)
    panels = figure.subplots(1, len(pools), sharey=True, squeeze=False)[0]
    for axes, (label, own) in zip(panels, pools.items(), strict=True):
        shares = defaultdict(list)
        for m in own:
            point = m.of["dimension"], m.of["soft_tokens"]
            shares[point].append(100 * m.values["distinct"] / m.of["size"])
        dimensions, tokens = (sorted(set(axis)) for axis in zip(*shares, strict=True))
        width = 0.8 / len(tokens)
        for place, count in enumerate(tokens):
            known = [d for d in dimensions if (d, count) in shares]
            x = [dimensions.index(d) - 0.4 + (place + 0.5) * width for d in known]
            means = [statistics.fmean(shares[d, count]) for d in known]
            bars = axes.bar(x, means, width, label=f"T = {count}")
            axes.bar_label(bars, fmt="%.0f", padding=2, bbox={"color": "white", "pad": 0})
        axes.axhline(published.DISTINCT_PERCENT, color=_PAPER, ls="--", label="Paper", zorder=0)
        axes.set_xticks(range(len(dimensions)), map(str, dimensions))
        axes.set(title=label, xlabel="Intrinsic dimension d", ylim=(0, 122))
        axes.set(xlim=(-0.8, len(dimensions) - 0.2), yticks=range(0, 101, 20))
        axes.legend(loc="upper center", ncols=4, frameon=False, fontsize="small")
    panels[0].set_ylabel("Distinct instructions per 100 soft prompts")
    return Drawn(
        figure,
        "The mean over tasks, on the first seed. The paper's line is its mean over 10,000 soft "
        "prompts; a smaller pool repeats itself less.",
    )


def scored_soft_prompts(runs: Sequence[Run]) -> Drawn | None:
    own = [r for r in runs if r.arm == "presto" and r.test is not None and r.task not in REASONING]
    own = [r for r in own if r.options.get("sharing", True) and r.options.get("keep", 1) == 1]
    if not own:
        return None
    ours = [
        statistics.fmean(len(run.trials) for run in own),
        statistics.fmean(sum(trial["preimage"] or 0 for trial in run.trials) for run in own),
    ]
    figure = _figure(7.5, 3.8)
    panels: tuple[tuple[str, Sequence[float], str], ...] = (
        (f"Ours, of {own[0].settings['pool-size']:,} soft prompts", ours, _OURS),
        ("Paper, of 10,000", list(published.SCORED_SOFT_PROMPTS.values()), _PAPER),
    )
    for axes, (title, counts, colour) in zip(figure.subplots(1, 2), panels, strict=True):
        bars = axes.bar(list(published.SCORED_SOFT_PROMPTS), counts, 0.6, color=colour)
        axes.bar_label(bars, fmt="{:,.0f}")
        axes.set(title=f"{title}: {counts[1] / counts[0]:.1f}×", ylabel="Soft prompts with a score")
        axes.margins(y=0.1)
    return Drawn(figure, f"The mean at the end of {len(own)} tested searches by PRESTO.")


def initialisations(measures: Sequence[Measure]) -> Drawn | None:
    found = [m for m in measures if m.kind == "coverage"]
    if not found:
        return None
    figure = _figure(13, 3.7 * len(found))
    for panels, m in zip(figure.subplots(len(found), 4, squeeze=False), found, strict=True):
        points = np.array(m.values["points"])
        size = float(np.clip(6000 / len(points), 2, 24))
        for axes, (name, title) in zip(panels, _PICKS.items(), strict=True):
            scored = m.values["scored"][name]
            axes.scatter(*points.T, s=size, color="#c8c8c8", linewidths=0)
            axes.scatter(*points[scored].T, s=max(size, 5), color=_MARKED, linewidths=0)
            axes.set(title=f"{title}: {len(scored):,} scored", xticks=[], yticks=[])
        panels[0].set_ylabel(m.of["task"])
    setups = "; ".join(f"{_setup(m)}, {m.values['queries']} queries" for m in found)
    return Drawn(
        figure,
        f"The pool's features by t-SNE; red ones have a score after the initial queries. {setups}. "
        "The last two are alike if there are no more preimages of five members than queries.",
    )


def predictor_error(measures: Sequence[Measure]) -> Drawn | None:
    found = [m for m in measures if m.kind == "predictor"]
    if not found:
        return None
    first = found[0]
    found = [m for m in found if m.of | {"seed": 0} == first.of | {"seed": 0}]
    names = [*published.RMSE, "constant"]
    figure = _figure(8.5, 4.4)
    axes = figure.subplots()
    for shift, part, label, colour in (
        (-0.27, "all", "Ours, all test points", _OURS),
        (0, "unseen", "Ours, those in unscored preimages", _LIGHT),
    ):
        seeds = [m.values[part] for m in found if m.values[part]["constant"] is not None]
        if seeds:
            scores = [mean_and_error([errors[name] for errors in seeds]) for name in names]
            means, errors = [s.mean for s in scores], [s.error or 0 for s in scores]
            x = np.arange(len(names)) + shift
            bars = axes.bar(x, means, 0.27, yerr=errors, color=colour, label=label)
            axes.bar_label(bars, fmt="%.2f", fontsize="small")
    x = np.arange(len(published.RMSE)) + 0.27
    bars = axes.bar(x, list(published.RMSE.values()), 0.27, color=_PAPER, label="Paper")
    axes.bar_label(bars, fmt="%.2f", fontsize="small")
    axes.set_xticks(range(len(names)), [*published.RMSE, "no predictor:\nthe training mean"])
    axes.set_ylabel("RMSE of the predicted score")
    axes.margins(y=0.1)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return Drawn(
        figure,
        f"{_setup(first)}, target {first.of['target']}; trained on {first.values['trained_on']} "
        f"random soft prompts and tested on as many others; seeds: {len(found)}. The paper's are "
        "for object_counting, with 100 and 100, as its text rounds them.",
    )


def toy_consistency(measures: Sequence[Measure]) -> Drawn | None:
    toy = next((m.values for m in measures if m.kind == "toy"), None)
    if toy is None:
        return None
    figure = _figure(9.5, 4.2)
    panels = figure.subplots(1, 2, sharey=True)
    x, y, group = map(np.array, toy["unscored"])
    titles = {"mse": "MSE alone", "consistent": "MSE + γ·L_cons"}
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        axes.plot(*toy["curve"], ls=":", color=_PAPER, label="True score")
        axes.plot(toy["curve"][0], toy["predicted"][name], color=_OURS, label="Predicted")
        axes.scatter(*toy["scored"], color="black", s=18, zorder=3, label="Scored")
        for number, (marker, preimage) in enumerate(zip("^sD", np.unique(group), strict=True), 1):
            own, label = group == preimage, f"Unscored preimage {number}"
            axes.scatter(x[own], y[own], marker=marker, color=_MARKED, zorder=4, label=label)
        axes.set(title=f"{title}: RMSE {toy['rmse'][name]:.2f} on the unscored", xlabel="Feature")
    panels[0].set_ylabel("Score")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return Drawn(
        figure,
        "The search's own predictor and fit. It is told which red points belong together, and not "
        "their scores. The data are made up to show the effect; the paper does not give its own.",
    )


def _pools(measures: Sequence[Measure]) -> dict[str, list[Measure]]:
    """The first seed's, which cover the whole grid, by white box."""
    found = defaultdict(list)
    for m in measures:
        if m.kind == "pool" and m.of["seed"] == 0 and m.of["task"] not in REASONING:
            name = "/".join(m.of["whitebox"].split("/")[-2:])
            found[f"{name}\n{m.of['size']:,} soft prompts, {m.of['view']} view"].append(m)
    return dict(sorted(found.items()))


def _setup(measure: Measure) -> str:
    of = measure.of
    return (
        f"Task {of['task']}, {of['size']:,} soft prompts from {of['whitebox']}, "
        f"d = {of['dimension']}, T = {of['soft_tokens']}"
    )


def _figure(width: float, height: float) -> Figure:
    return Figure((width, height), dpi=130, layout="constrained")

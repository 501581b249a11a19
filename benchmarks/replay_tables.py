"""Tables and the curve from replays: python benchmarks/replay_tables.py REPLAYS CURVE.png"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from replays import FOLDER, VARIANTS, read

from presto_prompt._bench.landscape import Landscape
from presto_prompt._bench.replay import ENOUGH_ROOM, room_of

TUNED_ON = ("antonyms_360m", "larger_animal")
COLOURS = {
    "auto": "#0b62c4",
    "auto, no likelihood": "#7fb2e8",
    "presto": "#c2410c",
    "halving": "#15803d",
    "random": "#6b7280",
}
PAPER = ("presto", 3300)

Search = tuple[str, int]


class Replays:
    def __init__(self, path: Path) -> None:
        self._lines = read(path)
        names = sorted({landscape for landscape, _, _ in self._lines})
        self.landscapes = {name: Landscape.load(FOLDER / f"{name}.npz") for name in names}
        self.room = {name: room_of(landscape) for name, landscape in self.landscapes.items()}
        self.flat = [name for name in names if self.room[name] < ENOUGH_ROOM]
        self.apart = [name for name in names if name not in (*self.flat, *TUNED_ON)]
        self.roomy = [*self.apart, *TUNED_ON]

    def scores(self, search: Search, landscapes: Sequence[str]) -> np.ndarray:
        """(landscapes, seeds), in points."""
        return 100 * np.array([self._lines[name, *search]["scores"] for name in landscapes])

    def gain(self, search: Search, over: Search, landscapes: Sequence[str]) -> str:
        """The mean difference, with its standard error over landscapes."""
        each = (self.scores(search, landscapes) - self.scores(over, landscapes)).mean(axis=1)
        return f"{each.mean():+.1f} ± {each.std(ddof=1) / len(each) ** 0.5:.1f}"

    def mean(self, search: Search, landscapes: Sequence[str]) -> str:
        return f"{self.scores(search, landscapes).mean():.1f}"


def table(heading: list[str], rows: list[list[str]]) -> None:
    for row in (heading, ["---"] * len(heading), *rows):
        print("| " + " | ".join(row) + " |")
    print()


def print_landscapes(replays: Replays) -> None:
    rows = []
    for name in replays.roomy + replays.flat:
        landscape = replays.landscapes[name]
        means, sizes = 100 * landscape.scores.mean(axis=1), np.bincount(landscape.group)
        counts = (sizes.sum(), len(means), (sizes >= 5).sum(), landscape.scores.shape[1])
        figures = (f"{figure:,.0f}" for figure in (*counts, means.max(), np.median(means)))
        rows.append([f"`{name}`", *figures, f"{100 * replays.room[name]:.1f}"])
    heading = ["Soft prompts", "Instructions", "Preimages of five", "Rows", "Best", "Median"]
    table(["Landscape", *heading, "Room"], rows)


def print_scores(replays: Replays, searches: list[Search]) -> None:
    columns = {f"`{name}`": [name] for name in replays.roomy}
    columns |= {"With room": replays.roomy, "Without": replays.flat}
    rows = [
        [search[0], f"{search[1]:,}", *(replays.mean(search, names) for names in columns.values())]
        for search in searches
    ]
    table(["Search", "Calls", *columns], rows)


def print_ablation(replays: Replays) -> None:
    rows = []
    for name in [name for name, variant in VARIANTS.items() if {660, 3300} <= {*variant.budgets}]:
        rows.append([name])
        for budget in (3300, 660):
            gain = replays.gain((name, budget), ("presto", budget), replays.roomy)
            rows[-1] += [replays.mean((name, budget), replays.roomy), gain * (name != "presto")]
    table(["Search", "3,300 calls", "Against presto", "660 calls", "Against presto"], rows)


def print_gains(replays: Replays) -> None:
    pairs = [(("auto", budget), PAPER) for budget in (165, 330, 660)]
    pairs += [((name, 330), ("auto", 330)) for name in VARIANTS if name.startswith("auto, ")]
    groups = {"Kept apart": replays.apart, "With room": replays.roomy, "Without": replays.flat}
    rows = [
        [f"{one[0]} at {one[1]:,}", f"{other[0]} at {other[1]:,}"]
        + [replays.gain(one, other, names) for names in groups.values()]
        for one, other in pairs
    ]
    table(["Search", "Against", *groups], rows)


def print_tables(replays: Replays) -> None:
    print_landscapes(replays)
    rivals = ("presto", "instinct", "zopo", "random", "halving")
    races = [(name, b) for name in ("auto", "auto, no likelihood") for b in (660, 330, 165)]
    print_scores(replays, [(name, 3300) for name in rivals] + races)
    print_ablation(replays)
    print_gains(replays)


def draw_curve(replays: Replays, path: Path) -> None:
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, colour in COLOURS.items():
        budgets = VARIANTS[name].budgets
        by_seed = np.array([replays.scores((name, b), replays.roomy).mean(axis=0) for b in budgets])
        mean, error = by_seed.mean(axis=1), by_seed.std(axis=1, ddof=1) / by_seed.shape[1] ** 0.5
        axes.plot(budgets, mean, "o-", color=colour, label=name, markersize=4)
        axes.fill_between(budgets, mean - error, mean + error, color=colour, alpha=0.15, lw=0)
    axes.set(xscale="log", xlabel="Calls that the search may make", ylabel="Held-out score (%)")
    axes.set_title(
        f"Mean over {len(replays.roomy)} landscapes with room, ± one standard error over seeds",
        size=10,
    )
    axes.set_xticks(VARIANTS["presto"].budgets, [f"{b:,}" for b in VARIANTS["presto"].budgets])
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    lines, curve = map(Path, sys.argv[1:])
    print_tables(results := Replays(lines))
    draw_curve(results, curve)

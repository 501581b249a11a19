"""Replay every search and ablation on landscapes: python benchmarks/replays.py OUT [LANDSCAPE ...]

Each finished replay is a line of OUT, and is not repeated. `replay_tables.py` reads those lines.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from presto_prompt._study.landscape import Landscape
from presto_prompt._study.replay import replay_seeds
from presto_prompt._writers.cleaning import clean, form

FOLDER = Path(__file__).parent / "landscapes"
CURVE = (100, 165, 330, 660, 1000)
NO_COMPONENTS = {"sharing": False, "coverage": False, "consistency": False}


def without_likelihood(landscape: Landscape) -> Landscape:
    return replace(landscape, likelihood=None)


def without_words(landscape: Landscape) -> Landscape:
    return replace(landscape, instructions=None)


def without_either(landscape: Landscape) -> Landscape:
    return replace(landscape, instructions=[""] * len(landscape.scores))


def shrunk(landscape: Landscape) -> Landscape:
    """Consistency in closed form: x ← (I + Σ / mean(diag Σ))^(-1/2) x, Σ within preimages."""
    x, group = landscape.features.astype(float), landscape.group
    means = np.stack([x[group == preimage].mean(axis=0) for preimage in np.unique(group)])
    _, roots, axes = np.linalg.svd(x - means[group], full_matrices=False)
    cut = 1 - (1 + np.square(roots) * x.shape[1] / np.square(roots).sum()) ** -0.5
    features = (x - (x @ axes.T * cut) @ axes).astype(np.float32)
    return replace(landscape, features=features, instructions=None)


def cleaned(landscape: Landscape) -> Landscape:
    """Faulty texts are left out and forms merged. A mended text keeps its original's scores."""
    assert landscape.instructions is not None
    places: dict[str, int] = {}
    numbers = np.array(
        [
            -1 if fault else places.setdefault(form(mended), len(places))
            for mended, fault in (clean(text, ()) for text in landscape.instructions)
        ]
    )
    group, kept = numbers[landscape.group], [np.argmax(numbers == n) for n in places.values()]
    texts = [landscape.instructions[index] for index in kept]
    likelihood = None if landscape.likelihood is None else landscape.likelihood[kept]
    features, scores = landscape.features[group >= 0], landscape.scores[kept]
    return Landscape(features, group[group >= 0], scores, texts, likelihood=likelihood)


@dataclass(frozen=True)
class Variant:
    method: str
    budgets: tuple[int, ...]
    options: dict[str, Any] = field(default_factory=dict)
    change: Callable[[Landscape], Landscape] | None = None

    @property
    def fits(self) -> bool:
        return self.method in ("presto", "instinct")


def presto(**options: Any) -> Variant:
    return Variant("presto", (3300,), options)


VARIANTS = {
    "presto": Variant("presto", (*CURVE, 2000, 3300)),
    "no components": presto(**NO_COMPONENTS),
    "sharing": presto(coverage=False, consistency=False),
    "sharing + consistency": presto(coverage=False),
    "sharing + initialisation": presto(consistency=False),
    "paper's rate": presto(learning_rate=1e-3),
    "paper's V": presto(uncertainty="full"),
    "paper's rate and V": presto(learning_rate=1e-3, uncertainty="full"),
    "instinct": Variant("instinct", (3300,)),
    "zopo": Variant("zopo", (3300,)),
    "random": Variant("random", (*CURVE, 2000, 3300)),
    "halving": Variant("halving", (*CURVE, 2000, 3300)),
    "auto": Variant("auto", CURVE),
    "auto, no likelihood": Variant("auto", CURVE, change=without_likelihood),
    "auto, no shared evidence": Variant("auto", (330,), change=without_either),
    "auto, features for words": Variant("auto", (330,), change=without_words),
    "auto, shrunk features for words": Variant("auto", (330,), change=shrunk),
    "auto, rows as they come": Variant("auto", (330,), {"adapt_rows": False}),
    "auto, cleaned pool": Variant("auto", (330,), change=cleaned),
}


def replay(job: tuple[Path, str, int, int]) -> dict[str, Any]:
    path, name, budget, seeds = job
    variant, landscape = VARIANTS[name], Landscape.load(path)
    landscape = variant.change(landscape) if variant.change else landscape
    outcomes = replay_seeds(landscape, variant.method, variant.options, budget, seeds)
    return {
        "landscape": path.stem,
        "variant": name,
        "budget": budget,
        "scores": [outcome.score for outcome in outcomes],
        "calls": float(np.mean([outcome.calls for outcome in outcomes])),
        "met": float(np.mean([len({t.candidate for t in o.trials}) for o in outcomes])),
    }


def read(path: Path) -> dict[tuple[str, str, int], dict[str, Any]]:
    lines = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return {(line["landscape"], line["variant"], line["budget"]): line for line in lines}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("landscapes", type=Path, nargs="*", default=sorted(FOLDER.glob("*.npz")))
    parser.add_argument("--only", choices=["gpu", "cpu"], help="Those that fit an MLP, or the rest")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--processes", type=int, default=1)
    flags = parser.parse_args()
    done = read(flags.out)
    jobs = [
        (path, name, budget, flags.seeds)
        for name, variant in VARIANTS.items()
        if flags.only in (None, "gpu" if variant.fits else "cpu")
        for budget in reversed(variant.budgets)
        for path in flags.landscapes
        if (path.stem, name, budget) not in done
    ]
    with get_context("spawn").Pool(flags.processes) as workers, flags.out.open("a") as file:
        for line in workers.imap_unordered(replay, jobs):
            print(json.dumps(line), file=file, flush=True)


if __name__ == "__main__":
    main()

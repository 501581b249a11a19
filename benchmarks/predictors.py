"""What predicts an instruction's score: python benchmarks/predictors.py [LANDSCAPE ...]

Each figure is a correlation with the score's log-odds. For features and words it is that of a
left-out instruction's prediction, by the race's Gaussian process on all the others.
"""

import sys
from pathlib import Path

import numpy as np
from replays import FOLDER

from presto_prompt._bench.landscape import Landscape
from presto_prompt._search.base import Problem
from presto_prompt._search.prior import Prior


def left_out(problem: Problem, y: np.ndarray) -> np.ndarray:
    """ŷ_i = y_i - (K⁻¹y)_i / K⁻¹_ii, for y with a mean of 0."""
    prior = Prior(problem)
    inverse = np.linalg.inv([prior.covariance(i) for i in range(problem.candidates)])
    return y - inverse @ y / inverse.diagonal()


def main() -> None:
    print("| Landscape | Preimage's size | Features | Words |\n|---|---|---|---|")
    for path in [*map(Path, sys.argv[1:])] or sorted(FOLDER.glob("*.npz")):
        landscape = Landscape.load(path)
        count, rows = landscape.scores.shape
        right = landscape.scores.sum(axis=1)
        y = np.log((right + 0.5) / (rows - right + 0.5))
        y -= y.mean()
        sizes = {"candidates": count, "rows": rows, "budget": 0}
        signals = (
            np.bincount(landscape.group, minlength=count),
            left_out(Problem(**sizes, features=landscape.features, group=landscape.group), y),
            left_out(Problem(**sizes, instructions=landscape.instructions), y),
        )
        cells = (f"{np.corrcoef(signal, y)[0, 1]:.2f}" for signal in signals)
        print(f"| {path.stem} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

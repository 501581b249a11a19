"""The figures that Chu et al. (2025, arXiv 2510.25808) report, to print beside ours.

published.csv holds the scores of their tables 2, 4, 5, 12, 13 and 14.
"""

import csv
from functools import cache
from importlib import resources
from typing import NamedTuple

WHITEBOX, TARGET = "Llama-3.1-8B-Instruct", "GPT-4.1"
SETUP = (
    f"white box {WHITEBOX}, target {TARGET}, 10,000 soft prompts, 165 queries of 20 rows, "
    "3 seeds, one A6000"
)

KEPT = {"keep=1%": 59.95, "keep=10%": 60.67, "keep=50%": 61.89}
"""Table 8 gives only the mean over its 20 tasks."""
STAGE_SECONDS = {"initialisation": 27.67, "fit": 1.52, "consistent_fit": 2.17}  # Table 6
INITIALISATION_SECONDS = {1000: 7.18, 5000: 11.13, 10000: 27.67, 20000: 79.92, 30000: 94.31}
POOL_MINUTES_BY_SIZE = {1000: 0.66, 5000: 3.31, 10000: 6.72, 20000: 13.36, 30000: 19.82}
POOL_MINUTES_BY_TOKENS = {3: 6.72, 5: 6.87, 10: 7.08, 50: 8.66, 100: 10.52}
METHOD_MINUTES = {  # Table 11: preprocessing, and optimisation.
    "instructzero": (None, 11.17),
    "instinct": (2.02, 13.21),
    "zopo": (5.07, 9.53),
    "presto": (6.81, 10.63),
}
DISTINCT_PERCENT = 65
PREIMAGE_PERCENT = ((1, 100), (10, 0.05))  # Two ranks, and their shares of the pool.
SCORED_SOFT_PROMPTS = {"without sharing": 165, "with sharing": 2300}
RMSE = {"vanilla": 0.27, "sharing": 0.23, "consistency": 0.23, "both": 0.15}
"""As the text rounds them."""


class Score(NamedTuple):
    """Out of 100. `error` is the standard error over seeds."""

    mean: float
    error: float | None = None


@cache
def scores() -> dict[tuple[str, str], dict[tuple[str, str], Score]]:
    """scores()[white box, target][arm, task]"""
    text = resources.files(__package__).joinpath("published.csv").read_text()
    found: dict[tuple[str, str], dict[tuple[str, str], Score]] = {}
    for row in csv.DictReader(text.splitlines()):
        score = Score(float(row["score"]), float(row["error"]) if row["error"] else None)
        found.setdefault((row["whitebox"], row["target"]), {})[row["arm"], row["task"]] = score
    return found

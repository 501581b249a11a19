"""What the live benchmarks share: the paper's tasks as a user's rows, and the table of scores."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from presto_prompt._bench.paper.induction import read_task


def paper_rows(task: str, data_dir: Path | None) -> list[dict[str, object]]:
    return [
        {"input": row.inputs["input"], "output": list(row.answers)}
        for row in read_task(task, "induce", data_dir)
    ]


def print_scores(scores: np.ndarray, arms: Sequence[str], tasks: Sequence[str]) -> None:
    """`scores` is (arms, tasks). ± is the standard error over tasks of the gap to the first arm."""
    print("| Arm | " + " | ".join(tasks) + f" | Mean | Against {arms[0]} |")
    print("|---" * (len(tasks) + 3) + "|")
    for arm, row in zip(arms, 100 * scores, strict=True):
        gaps = row - 100 * scores[0]
        error = f" ± {gaps.std(ddof=1) / len(gaps) ** 0.5:.1f}" if len(gaps) > 1 else ""
        cells = " | ".join(f"{score:.1f}" for score in (*row, row.mean()))
        print(f"| {arm} | {cells} | {gaps.mean():+.1f}{error} |")

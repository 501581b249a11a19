"""The tables of a benchmark's scores: python benchmarks/rivals/tables.py OUT"""

import json
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

Arms = dict[str, dict[str, dict[str, Any]]]
"""What `run.py` wrote, by arm and then by task."""


def read(folder: Path) -> Arms:
    arms: Arms = {}
    for path in sorted(folder.glob("*/*.json")):
        arms.setdefault(path.stem, {})[path.parent.name] = json.loads(path.read_text())
    return arms


def lead_of_auto(arms: Arms, arm: str, tasks: Collection[str]) -> str:
    """The mean paired difference over the rows that both met, with its standard error."""
    differences = []
    for task in arms[arm].keys() & arms.get("auto", {}).keys() & set(tasks):
        ours, theirs = (
            dict(zip(result["rows"], result["scores"], strict=True))
            for result in (arms["auto"][task], arms[arm][task])
        )
        differences += [100 * (ours[row] - theirs[row]) for row in ours.keys() & theirs.keys()]
    if arm == "auto" or len(differences) < 2:
        return ""
    error = np.std(differences, ddof=1) / len(differences) ** 0.5
    return f"{np.mean(differences):+.1f} ± {error:.1f}"


def lines(arms: Arms) -> list[list[str]]:
    tasks = sorted({task for results in arms.values() for task in results})
    counts = {"calls": "Calls", "writer_calls": "Writer's calls", "input_tokens": "Tokens a call"}
    heading = ["Arm", *(f"`{task}`" for task in tasks), "`auto` leads by", *counts.values()]
    table = [heading, ["---"] * len(heading)]
    for arm, results in sorted(arms.items(), key=lambda item: item[0] == "random-examples"):
        scores = [
            f"{100 * np.mean(results[t]['scores']):.1f}" if t in results else "" for t in tasks
        ]
        means = [f"{np.mean([result[key] for result in results.values()]):,.0f}" for key in counts]
        table.append([f"`{arm}`", *scores, lead_of_auto(arms, arm, tasks), *means])
    if "random-examples" in arms:
        leads = [lead_of_auto(arms, "random-examples", [task]) for task in tasks]
        table.append(["`auto`'s lead over them", *leads, *[""] * (1 + len(counts))])
    return table


if __name__ == "__main__":
    for line in lines(read(Path(sys.argv[1]))):
        print("| " + " | ".join(line) + " |")

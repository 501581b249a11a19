"""auto against its rivals, live: python benchmarks/rivals/run.py TASKS OUT --target MODEL

Each folder in TASKS holds train.jsonl, test.jsonl (keys `input` and `output`) and prompt.txt.
Every arm gets the same prompt, metric, writer, open rows and test rows. Each finished arm is a
file of scores in OUT, and is not repeated. Its prompt stands beside it, and `tables.py` compares
the scores.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import fmean

import numpy as np
from arms import ARMS, Found
from task import Task, open_task


def tested(task: Task, found: Found) -> dict[str, object]:
    start = time.perf_counter()
    rollouts = task.evaluator.score([(found.prompt, row) for row in task.job.task.test])
    return {
        "seconds": round(time.perf_counter() - start, 1),
        "calls": found.calls,
        "writer_calls": found.writer_calls,
        "input_tokens": round(fmean(rollout.usage.input_tokens for rollout in rollouts)),
        "rows": [row.key[:8] for row in task.job.task.test],
        "scores": np.nan_to_num([rollout.score for rollout in rollouts]).round(3).tolist(),
    }


def parser_of_flags(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--target", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--writer", help="By default, the target")
    parser.add_argument("--writer-base-url")
    parser.add_argument("--metric", help="By default, the one that the labels suggest")
    parser.add_argument("--rubric", help="The writer then judges the replies by it")
    parser.add_argument("--task", nargs="+", required=True)
    parser.add_argument("--test-rows", type=int, default=150)
    parser.add_argument("--concurrency", type=int, default=48)
    parser.add_argument("--timeout", type=float, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    return parser


def main() -> None:
    parser = parser_of_flags(__doc__)
    parser.add_argument("--arm", nargs="+", choices=ARMS, required=True)
    parser.add_argument("--calls", type=int, default=300, help="Before the test")
    parser.add_argument("--earlier-python", help="Of another installation, for the arm earlier")
    flags = parser.parse_args()
    for name in flags.task:
        with open_task(name, flags) as task:
            for arm in flags.arm:
                if not (path := task.folder / f"{arm}.json").exists():
                    found = ARMS[arm](task, flags)
                    path.with_suffix(".txt").write_text(found.prompt.text)
                    path.write_text(json.dumps(tested(task, found)))


if __name__ == "__main__":
    main()

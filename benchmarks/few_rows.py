"""Few rows, live: python benchmarks/few_rows.py TASKS OUT --target MODEL --task NAME

TASKS is as for rivals/run.py. A few of a task's train rows go through `optimize --turns`. The
starting prompt and the run's winner then meet the task's own test rows. The same command resumes.
"""

import argparse
import json
import random
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from presto_prompt import optimize
from presto_prompt._eval.verdict import Comparison, compare
from presto_prompt._run.record import Record

sys.path.insert(0, str(Path(__file__).with_name("rivals")))
from run import parser_of_flags
from task import Task, open_task


def measure(task: Task, flags: argparse.Namespace) -> dict[str, object]:
    train = random.Random(flags.seed).sample(task.arguments["examples"], flags.rows)
    arguments = task.arguments | {"examples": train, "test": None}
    out = task.folder / f"few-{flags.rows}-rows-seed-{flags.seed}"
    result = optimize(**arguments, turns=True, max_calls=flags.calls, out=out)
    record, rows = Record.read(out), task.job.task.test
    baseline, winner = (
        np.nan_to_num([r.score for r in task.evaluator.score([(prompt, row) for row in rows])])
        for prompt in (task.job.task.baseline, replace(record.winning, model=None))
    )
    true = compare(winner.tolist(), baseline.tolist(), task.job.metric.weights(rows))
    assert result.test is not None
    is_shipped = record.recommended == record.winning
    print(f"{task.folder.name}: {result.verdict}, in {result.calls} calls")
    print(f"  cross-validated  {in_words(result.test)}")
    print(f"  winner, held out {in_words(true)}")
    print(f"  shipped          {f'{100 * true.gain:+.1f}' if is_shipped else '0 (your prompt)'}")
    return {
        "verdict": result.verdict,
        "calls": result.calls,
        "cross_validated": vars(result.test),
        "held_out": vars(true),
        "is_shipped": is_shipped,
    }


def in_words(test: Comparison) -> str:
    low, high = (f"{100 * end:+.1f}" for end in test.interval)
    scores = f"{test.baseline:.1%} to {test.score:.1%} on {test.rows} rows"
    return f"{100 * test.gain:+.1f} ({low} to {high}), from {scores}"


def main() -> None:
    parser = parser_of_flags(__doc__)
    parser.add_argument("--rows", type=int, default=30, help="Train rows to draw")
    parser.add_argument("--calls", type=int, default=250, help="The cap, the folds' test included")
    parser.set_defaults(test_rows=100)
    flags = parser.parse_args()
    for name in flags.task:
        with open_task(name, flags) as task:
            path = task.folder / f"few-{flags.rows}-rows-seed-{flags.seed}.json"
            path.write_text(json.dumps(measure(task, flags)))


if __name__ == "__main__":
    main()

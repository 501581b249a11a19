"""The cheapest that is good enough: python benchmarks/rivals/cheapest.py TASKS OUT --target MODEL

The baseline is the starting prompt with 32 random rows as turns, on --target. The run races that
model and each --smaller one, under `--goal cheaper --runtime`. The table has its own sealed test.
"""

import argparse
import random

import numpy as np
from run import parser_of_flags
from task import Task, open_task

from presto_prompt import optimize
from presto_prompt._run.record import Record

_EXAMPLES = 32
_OUTPUT_IN_INPUT_TOKENS = 4


def search(task: Task, flags: argparse.Namespace) -> Record:
    models = {
        name.partition(":")[2]: {
            "model": name,
            "base_url": address,
            "price": (float(price), _OUTPUT_IN_INPUT_TOKENS * float(price)),
        }
        for name, address, price in [(flags.target, flags.base_url, flags.price), *flags.smaller]
    }
    rows = sorted(task.job.task.open_rows, key=lambda row: row.key)
    baseline = task.with_turns(random.Random(flags.seed).sample(rows, _EXAMPLES))
    changes = {"target": list(models), "models": models, "base_url": None, "prompt": baseline}
    out = task.folder / "cheapest"
    optimize(
        **task.arguments | changes, goal="cheaper", runtime=True, max_calls=flags.calls, out=out
    )
    return Record.read(out)


def report(name: str, records: list[Record], *cells: object) -> None:
    rows = [row for record in records for row in record.details.rows]
    before, after = 100 * np.array([[row.baseline.score, row.winner.score] for row in rows]).T
    error = (after - before).std(ddof=1) / len(rows) ** 0.5
    bill = sum(row.winner.cost or 0 for row in rows) / sum(row.baseline.cost or 0 for row in rows)
    local = np.mean([record.answered_locally or 0 for record in records])
    figures = f"{before.mean():.1f} | {after.mean():.1f} | {(after - before).mean():+.1f}"
    figures += f" ± {error:.1f} | {bill:.0%} | {local:.0%}"
    print(f"| {name} | {figures} | {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    parser = parser_of_flags(__doc__)
    parser.add_argument("--price", required=True, help="For a million input tokens")
    parser.add_argument("--smaller", nargs=3, action="append", metavar=("MODEL", "URL", "PRICE"))
    parser.add_argument("--calls", type=int, default=800, help="With the test")
    flags, records = parser.parse_args(), []
    print("| Task | Baseline | Winner | Change | Bill | No model | Verdict | Calls | The winner |")
    print("|---" * 9 + "|")
    for name in flags.task:
        with open_task(name, flags) as task:
            records.append(record := search(task, flags))
        winner = f"{record.details.target.name}, with {', '.join(record.winning.additions)}"
        report(f"`{name}`", [record], f"`{record.verdict}`", record.calls, winner)
    report("All", records, "", "", "")

"""What a log with feedback teaches: python benchmarks/logs.py TASKS OUT --target MODEL --task NAME

Each folder in TASKS holds train.jsonl, test.jsonl and prompt.txt, as for `rivals/run.py`. The
starting prompt answers train rows, the true labels vote on its replies, and every third rejected
reply is corrected. `optimize` gets only that log. Its winner and the starting prompt are then
scored on the true test rows. The same command resumes, and pays for no reply twice.
"""

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).with_name("rivals")))

from run import parser_of_flags
from task import Task, open_task

from presto_prompt import InputError, optimize
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._run.record import Record

_REJECTED_PER_CORRECTION = 3


def make_log(task: Task, count: int) -> list[dict[str, str]]:
    rows, log, rejected = task.job.task.open_rows[:count], [], 0
    rollouts = task.evaluator.score([(task.job.task.baseline, row) for row in rows])
    for row, rollout in zip(rows, rollouts, strict=True):
        if rollout.gap:
            continue
        is_good = rollout.score == 1
        is_corrected = not is_good and rejected % _REJECTED_PER_CORRECTION == 0
        rejected += not is_good
        log.append(
            {
                "input": row.inputs["input"],
                "output": rollout.output,
                "vote": "up" if is_good else "down",
                "correction": row.answers[0] if is_corrected else "",
            }
        )
    return log


def true_scores(task: Task, prompt: Prompt) -> np.ndarray:
    rollouts = task.evaluator.score([(prompt, row) for row in task.job.task.test])
    return np.array([rollout.counted.score for rollout in rollouts])


def measure(task: Task, flags: argparse.Namespace) -> dict[str, object]:
    path, out = task.folder / "log.jsonl", task.folder / "from-log"
    if not path.exists():
        path.write_text("".join(f"{json.dumps(row)}\n" for row in make_log(task, flags.log_rows)))
    log = [json.loads(line) for line in path.read_text().splitlines()]
    arguments = task.arguments | {"examples": path, "test": None, "max_calls": flags.calls}
    optimize(**arguments, feedback="vote", correction="correction", turns=True, out=out)
    record = Record.read(out)
    before = true_scores(task, task.job.task.baseline)
    after = true_scores(task, replace(record.winning, model=None))
    scored = ~np.isnan(after - before)
    gains = (after - before)[scored]
    return {
        "approved": sum(row["vote"] == "up" for row in log),
        "corrected": sum(bool(row["correction"]) for row in log),
        "logged": len(log),
        "calls": record.calls,
        "verdict": record.verdict,
        "gain_on_log": record.test and record.test.gain,
        "test_rows": len(gains),
        "before": before[scored].mean(),
        "after": after[scored].mean(),
        "gain": gains.mean(),
        "standard_error": gains.std(ddof=1) / np.sqrt(len(gains)),
    }


def main() -> None:
    parser = parser_of_flags(__doc__)
    parser.add_argument("--log-rows", type=int, default=150)
    parser.add_argument("--calls", type=int, default=150, help="For optimize, with its own test")
    parser.set_defaults(test_rows=100)
    flags = parser.parse_args()
    if flags.writer is None:
        flags.writer_base_url = flags.writer_base_url or flags.base_url
    for name in flags.task:
        if not (path := flags.out / name / "from-log.json").exists():
            try:
                with open_task(name, flags) as task:
                    path.write_text(json.dumps(measure(task, flags)))
            except InputError as error:
                print(f"{name}: {error}")
                continue
        print(
            "{name}: {approved} approved and {corrected} corrected of {logged}; {calls} calls; "
            "{verdict} on the log's own test. On {test_rows} true rows, the winner has {after:.1%} "
            "against {before:.1%}: {gain:+.1%} (standard error {standard_error:.1%}).".format(
                name=name, **json.loads(path.read_text())
            )
        )


if __name__ == "__main__":
    main()

"""Find planted wrong labels: python benchmarks/rivals/wrong_labels.py TASKS OUT --target MODEL

5% of all labels are flipped at random. The prompt is the one with `auto`'s first examples as
turns, chosen from the flipped open rows, and it answers the test rows once. Which test rows are
flipped is then drawn many times, since a reply does not depend on its row's label.
"""

import random
from collections.abc import Sequence
from dataclasses import replace

from run import parser_of_flags
from task import Task, open_task

from presto_prompt._data.example import Example
from presto_prompt._metrics import Grade
from presto_prompt._run.suspects import among_tested
from presto_prompt._task.roles import assign_roles
from presto_prompt._task.rows import OpenRows

SHARE, DRAWS = 0.05, 50


def flipped(rows: Sequence[Example], chance: random.Random) -> list[Example]:
    labels = sorted({row.answers[0] for row in rows})
    chosen = set(chance.sample(range(len(rows)), round(SHARE * len(rows))))
    return [
        replace(row, answers=(chance.choice([x for x in labels if x != row.answers[0]]),))
        if number in chosen
        else row
        for number, row in enumerate(rows)
    ]


def measure(task: Task) -> tuple[float, float, float]:
    """Returns the prompt's score on the true labels, and the precision and the recall."""
    prepared, chance, metric = task.job.task, random.Random(0), task.job.metric
    open_rows, test = flipped(prepared.open_rows, chance), prepared.test
    exemplars, seed = len(prepared.exemplars), task.job.settings.seed
    roles = assign_roles(
        OpenRows(open_rows), exemplars, prepared.sources, seed, prepared.privacy, shows_labels=True
    )
    prompt = task.with_turns(open_rows[index] for index in roles.examples)
    rollouts = task.evaluator.score([(prompt, row) for row in test])
    found = right = planted = 0
    for _ in range(DRAWS):
        rows = flipped(test, chance)
        wrong = [row.inputs for row, true in zip(rows, test, strict=True) if row != true]
        graded = [
            replace(r, grade=Grade(metric.label(r.output) == metric.label(row.answers[0])))
            for r, row in zip(rollouts, rows, strict=True)
        ]
        suspects = among_tested(open_rows, rows, graded, metric)
        found, planted = found + len(suspects), planted + len(wrong)
        right += sum(suspect.inputs in wrong for suspect in suspects)
    return sum(r.score for r in rollouts) / len(rollouts), right / max(1, found), right / planted


if __name__ == "__main__":
    flags = parser_of_flags(__doc__).parse_args()
    print("| Task | The prompt's score | Precision | Recall |\n|---|---|---|---|")
    for name in flags.task:
        with open_task(name, flags) as task:
            print(f"| `{name}` | " + " | ".join(f"{x:.0%}" for x in measure(task)) + " |")

"""Replay the classifier in front: python benchmarks/rivals/classifier.py TASKS

No model is called. The model's scores are those that `auto` got on a task's test rows. A third of
these rows stand for the race: they join training rows, to make 300 open rows. The other two thirds
test the whole. Each third takes its turn. A strong model is made up by mending 94% of the mistakes.
"""

import json
import math
import random
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from presto_prompt._data.example import Example
from presto_prompt._prompt.classifier import terms_of
from presto_prompt._task.classifiers import (
    Sample,
    choose_thresholds,
    cross_validate,
    fit_classifier,
)

TASKS = {
    "tuning": ("banking_transfers", "clinc_routing", "nursery_policy"),
    "held-out": ("tool_choice", "goemotions"),
}
OTHER_TOPICS = ("snips_showtimes", "gsm8k")
OPEN_ROWS, TURNS, MENDED = 300, 3, 0.94


def read(path: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def sample_of(row: dict[str, str], score: float = math.nan) -> Sample:
    terms, family = terms_of([row["input"]]), Example({"input": row["input"]}, ()).family
    return Sample([row["input"]], terms, row["output"], int(family, 16), score=score)


def replay(
    train: list[Sample], scored: list[tuple[str, Sample]], strange: list[str]
) -> tuple[float, float, float, float]:
    """The share of calls saved, the gain and its standard error, and strange inputs answered."""
    saved, gains, answered = [], np.zeros(len(scored)), []
    for turn in range(TURNS):
        raced = [sample for _, sample in scored[turn::TURNS]]
        samples = random.Random(turn).sample(train, OPEN_ROWS - len(raced)) + raced
        sure = choose_thresholds(samples, cross_validate(samples), allowance=0, recalls={})
        classifier = replace(
            fit_classifier(samples),
            least_lead=sure.least_lead if sure else math.inf,
            least_familiarity=sure.least_familiarity if sure else 1,
        )
        for number, (text, sample) in enumerate(scored):
            if number % TURNS != turn:
                saved.append((label := classifier.answer([text])) is not None)
                gains[number] += saved[-1] * ((label == sample.label) - sample.score) / (TURNS - 1)
        answered += [classifier.answer([text]) is not None for text in strange]
    return np.mean(saved), gains.mean(), gains.std() / math.sqrt(len(gains)), np.mean(answered)


def main(tasks: Path) -> None:
    strange = [r["input"] for name in OTHER_TOPICS for r in read(tasks / name / "train.jsonl")]
    print("| Task | Model alone | Calls saved | Change ± standard error | Other topics answered |")
    print("|---|---|---|---|---|")
    for group, name in ((group, name) for group, names in TASKS.items() for name in names):
        run = json.loads((Path(__file__).parent / f"scores/{group}/{name}/auto.json").read_text())
        train = list(map(sample_of, read(tasks / name / "train.jsonl")))
        for note, mended in (("", 0), (", strong", MENDED)):
            chance = random.Random(0)
            scores = [max(score, chance.random() < mended) for score in run["scores"]]
            by_key = dict(zip(run["rows"], scores, strict=True))
            scored = [
                (row["input"], sample_of(row, by_key[key]))
                for row in read(tasks / name / "test.jsonl")
                if (key := Example({"input": row["input"]}, ()).key[:8]) in by_key
            ]
            saved, gain, error, answered = replay(train, scored, strange)
            print(
                f"| `{name}`{note} | {100 * np.mean(scores):.1f} | {saved:.0%} "
                f"| {100 * gain:+.1f} ± {100 * error:.1f} | {answered:.1%} |"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

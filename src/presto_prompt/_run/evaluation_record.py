"""`evaluation.json`: an evaluation's scores and every row's result, and the folder it goes in."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, get_args

from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._eval.evaluator import Rollout
from presto_prompt._eval.paired import Paired
from presto_prompt._files import write_whole
from presto_prompt._messages import Message
from presto_prompt._metrics import Metric
from presto_prompt._run.folder import LEDGER, REPORT
from presto_prompt._run.record import FILE_NAME as RUN_RECORD
from presto_prompt._run.record import Side

FORMAT = "presto-evaluation"
FORMAT_VERSION = 1
FILE_NAME = "evaluation.json"
SPREADSHEET = "rows.csv"
SUMMARY = "summary.md"

Change = Literal["broken", "fixed", "wrong", "right", "unscored"]
"""What the last arm did to a row's score, against the first. Rows are listed in this order."""


class Row(TypedDict):
    line: int | None  # in the file
    change: Change
    inputs: dict[str, str]
    answers: list[str]
    label: str | None  # the first answer as the metric reads it
    replies: list[Side]  # one for each arm, or none if the row is unscored


class ArmRecord(TypedDict):
    """One prompt on one target."""

    name: str
    target: str
    prompt: str | list[Message]
    score: float
    interval: list[float]
    outcomes: dict[str, int]
    comparison: dict[str, Any] | None  # with the first arm: the fields of `Comparison`


class EvaluationRecord(TypedDict):
    format: str
    version: int
    metric: dict[str, str]  # name, explanation
    arms: list[ArmRecord]
    calls: int
    cost: float | None
    warnings: list[str]
    rows: list[Row]


def change_of(replies: Sequence[Side]) -> Change:
    if not replies:
        return "unscored"
    first, last = replies[0]["score"], replies[-1]["score"]
    if first != last:
        return "broken" if last < first else "fixed"
    return "right" if last == 1 else "wrong"


def broken_first(rows: Sequence[Row]) -> list[Row]:
    """Within each kind of change, the largest changes come first, and then the lowest scores."""

    def rank(row: Row) -> tuple[float, ...]:
        scores = [reply["score"] for reply in row["replies"]] or [0]
        return get_args(Change).index(row["change"]), -abs(scores[-1] - scores[0]), scores[-1]

    return sorted(rows, key=rank)


def rows_of(examples: Sequence[Example], paired: Paired, metric: Metric) -> list[Row]:
    """Every example, also those that `paired` left out for want of a score."""
    scored = {
        id(example): [side_of(rollout, metric) for rollout in rollouts]
        for example, *rollouts in zip(paired.rows, *paired.rollouts, strict=True)
    }
    rows = [
        Row(
            line=example.line,
            change=change_of(replies := scored.get(id(example), [])),
            inputs=example.inputs,
            answers=list(example.answers),
            label=metric.label(example.answers[0]) if example.answers else None,
            replies=replies,
        )
        for example in examples
    ]
    return broken_first(rows)


def side_of(rollout: Rollout, metric: Metric) -> Side:
    assert rollout.reply is not None
    side: Side = {
        "reply": rollout.reply.text,
        "outcome": rollout.reply.outcome,
        "score": rollout.score,
        "feedback": rollout.feedback,
        "label": metric.label(rollout.output, is_reply=True),
        "input_tokens": round(rollout.usage.input_tokens),
        "output_tokens": round(rollout.usage.output_tokens),
        "cost": rollout.usage.cost,
    }
    if any(step.prompts for step in rollout.steps):
        side["steps"] = [
            {"prompts": [*s.prompts], "input": s.messages[-1]["content"], "output": s.reply.text}
            for s in rollout.steps
        ]
    return side


def check_folder(folder: Path, examples: object) -> None:
    """Refuse a folder in which anything but an earlier evaluation would be overwritten."""
    try:
        names = {path.name for path in folder.iterdir()}
    except FileNotFoundError:
        return
    except OSError as error:
        raise _unwritable(folder, error) from error
    if names & {LEDGER, RUN_RECORD}:
        raise InputError(
            f"{folder} holds a run of `presto optimize`, whose report an evaluation would "
            "overwrite. Choose another --out."
        )
    source = Path(examples).expanduser().resolve() if isinstance(examples, str | Path) else None
    is_evaluation = _parsed(folder / FILE_NAME) is not None
    for name in sorted(names & {FILE_NAME, REPORT, SPREADSHEET, SUMMARY}):
        path = folder / name
        if not is_evaluation or not path.is_file() or path.resolve() == source:
            raise InputError(f"An evaluation would overwrite {path}. Choose another --out.")


def make_folder(folder: Path) -> None:
    """Make the folder, and try a file in it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _unwritable(folder, error) from error


def write_evaluation(folder: Path, record: EvaluationRecord) -> None:
    write_whole(folder / FILE_NAME, json.dumps(record, indent=1, allow_nan=False).encode())


def read_evaluation(folder: Path) -> EvaluationRecord:
    path = folder / FILE_NAME
    if (record := _parsed(path)) is None:
        raise InputError(f"{path} is damaged. Delete the folder, and evaluate again.")
    if record["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {record['version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade presto-prompt."
        )
    return record


def _parsed(path: Path) -> EvaluationRecord | None:
    """None unless the file is an evaluation's."""
    try:
        record: EvaluationRecord = json.loads(path.read_bytes())
        return record if record["format"] == FORMAT else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write to {folder} ({error.strerror}). Choose another --out.")

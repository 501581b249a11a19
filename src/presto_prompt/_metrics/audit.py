"""Check the metric and the labels against each other, before anything is spent."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from presto_prompt._data.example import Example
from presto_prompt._data.readers.table import first_few, places, quoted
from presto_prompt._errors import InputError
from presto_prompt._metrics.base import Metric
from presto_prompt._metrics.builtin import LabelMetric
from presto_prompt._metrics.classes import Classes
from presto_prompt._metrics.custom import UnusableResultError
from presto_prompt._metrics.structured import bare_label, items
from presto_prompt._metrics.text import normalise

_ROWS_TRIED = 30
_ROWS_TRIED_BY_FUNCTION = 6  # It may be slow, or call a paid service.
_ROWS_READ = 2000
_OVERLAP_METRICS = ("chrf", "f1")


async def check_metric(metric: Metric, rows: Sequence[Example]) -> list[str]:
    """Grade a few labels as if they were replies, to their own row and to another.

    Returns warnings. Raises `InputError` if the metric is certain to be of no use.
    """
    if metric.needs_judge or not metric.needs_labels or metric.name.startswith("regex"):
        return []
    is_builtin = isinstance(metric, LabelMetric)
    by_label = {
        metric.label(row.answers[0]): row
        for row in map(metric.bare, rows[:_ROWS_READ])
        if not isinstance(metric, LabelMetric) or metric.kind.accepts(row.answers[0])
    }
    tried = list(by_label.values())[: _ROWS_TRIED if is_builtin else _ROWS_TRIED_BY_FUNCTION]
    swaps = [
        (other.answers[0], row)
        for row, other in zip(tried, tried[1:] + tried[:1], strict=True)
        if not row.label & other.label
    ]
    try:
        own = [(await metric.grade_answer(row.answers[0], row)).score for row in tried]
        swapped = [(await metric.grade_answer(label, row)).score for label, row in swaps]
    except InputError as error:
        if is_builtin or isinstance(error, UnusableResultError):
            raise
        return [f"A label was tried as a reply, and a real reply like it stops the run. {error}"]
    if own and fmean(own) < 0.5:
        return [
            f"The metric {metric.name} gives {fmean(own):.0%} to replies that equal their label, "
            f"such as {quoted(tried[own.index(min(own))].answers[:1])}. That is right only if it "
            "expects replies in another form."
        ]
    if swapped and fmean(swapped) >= 0.6 * fmean(own):
        label, row = swaps[swapped.index(max(swapped))]
        finding = (
            f"The metric {metric.name} hardly tells the labels apart: another row's label scores "
            f"{fmean(swapped):.0%} on average, and {quoted([label])} scores {max(swapped):.0%} "
            f"against {quoted(row.answers[:1])}. Choose a stricter --metric."
        )
        if is_builtin and len(swapped) > 2 and min(swapped) >= max(own):
            raise InputError(finding)
        return [finding]
    return await _check_echo(metric, tried)


def doubtful_labels(metric: Metric, rows: Sequence[Example]) -> list[str]:
    """A sentence for each label that looks mistyped, or is not of the kind that the rest are."""
    by_label: dict[str, list[Example]] = defaultdict(list)
    for row in rows:
        for label in row.answers:
            bare = bare_label(label, metric.answer_field)
            for item in items(bare) if metric.name == "set" else [bare]:
                by_label[item].append(row)
    classes = Classes([label for label, same in by_label.items() for _ in same])
    usual = {normalise(label): label for label in sorted(by_label, key=lambda k: len(by_label[k]))}
    sentences = []
    for label, same in by_label.items():
        if isinstance(metric, LabelMetric) and not metric.kind.accepts(label):
            fault = f"is not {metric.kind.label_kind}, as the others are"
        elif metric.name not in ("json", "tool_calls") and (
            meant := classes.mistyped.get(normalise(label))
        ):
            fault = f"may be a slip for {quoted([usual[meant]])} ({classes.sizes[meant]:,} rows)"
        else:
            continue
        lines = [row.line for row in same if row.line is not None]
        where = f" on {places('line', lines)}" if lines else ""
        sentences.append(f"The label {quoted([label])}{where} {fault}. If it is wrong, correct it.")
    return first_few(sentences, "labels look doubtful")


async def _check_echo(metric: Metric, rows: Sequence[Example]) -> list[str]:
    """Where the label is an edit of the input, doing nothing already overlaps with it."""
    if metric.name not in _OVERLAP_METRICS or not rows:
        return []
    echoes = [(max(row.inputs.values(), key=len), row) for row in rows]
    score = fmean([(await metric.grade_answer(text, row)).score for text, row in echoes])
    if score < 0.7:
        return []
    return [
        f"Repeating the input unchanged scores {score:.0%} by {metric.name}, so a right reply "
        "gains little. If each row has one right answer, pass --metric exact."
    ]

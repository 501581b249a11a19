"""A reply's content apart from its form, and why replies that look right score nothing."""

import math
import re
from collections.abc import Sequence
from statistics import fmean

from presto_prompt._data.example import Example
from presto_prompt._metrics import extract, final, structured, text, tool_calls
from presto_prompt._metrics.base import Metric
from presto_prompt._metrics.builtin import LabelMetric
from presto_prompt._metrics.classes import Classes, spelt
from presto_prompt._tool_calls import read_calls

_NEAR_ZERO = 0.1
_WORTH_NAMING = 0.3
_ROWS_TRIED = 100
_SHOWN = 160
_BY_LABEL = ("exact", "balanced")
_STRICTEST_FIRST = ("exact", "number", "choice", "final", "set", "contains")


def content_score(metric: Metric, reply: str, row: Example) -> float | None:
    """The score if a right answer amid other words is credited.

    None where the metric reads such replies already, or where form cannot be told from content.
    """
    if not isinstance(metric, LabelMetric):
        return None
    if metric.name not in (*_BY_LABEL, "set", "json") and metric.answer_field is None:
        return None
    row = metric.bare(row)
    answer = metric.answer_in(reply)
    if answer is None:
        answer = metric.answer_in(structured.json_amid_prose(reply) or "") or reply
    score = metric.compare(answer, row).score
    if metric.name == "json":
        return max(score, metric.compare(structured.json_amid_prose(answer) or "", row).score)
    if metric.name == "set":
        return max(score, *(_named_items(metric, answer, label) for label in row.answers))
    if metric.name in _BY_LABEL:
        return max(score, float(_says_the_label(metric.classes, answer, row)))
    return score


def explain_low_score(
    metric: Metric, replies: Sequence[str], rows: Sequence[Example], scores: Sequence[float]
) -> str | None:
    """For a mean near zero: one reply beside its label, and what would pass such replies."""
    graded = [case for case in zip(replies, rows, scores, strict=True) if not math.isnan(case[2])]
    if not graded or fmean(score for _, _, score in graded) > _NEAR_ZERO:
        return None
    failed = [(reply, row) for reply, row, score in graded if score < 0.5 and reply.strip()]
    if not failed:
        return None
    remedy, (reply, row) = _remedy(metric, failed[:_ROWS_TRIED])
    label = f" where the label is {_shortened(row.answers[0])}" if row.answers else ""
    sentence = f"Almost no reply passes {metric.name}: one is {_shortened(reply)}{label}."
    return f"{sentence} {remedy}".strip()


def _says_the_label(classes: Classes, reply: str, row: Example) -> bool:
    if any(text.exact(final.answer(reply), label) for label in row.answers):
        return True
    if all(map(extract.is_number, row.answers)):
        return extract.answered_number(reply) in map(extract.label_number, row.answers)
    accepted = set(map(spelt, row.answers))
    named = classes.named_in(reply, row.answers)
    if classes.sizes:
        return bool(named) and named <= accepted
    # No list of the wrong answers exists, so a reply must not hedge or merely repeat the input.
    is_echo = any(text.contains(reply, given) for given in row.inputs.values())
    return bool(named) and not is_echo and not re.search(final.OR, reply)


def _named_items(metric: LabelMetric, reply: str, label: str) -> float:
    wanted = structured.items(label)
    named = metric.classes.named_in(reply, wanted)
    return text.overlap(named, set(map(spelt, wanted)))


def _remedy(metric: Metric, failed: list[tuple[str, Example]]) -> tuple[str, tuple[str, Example]]:
    """What would pass these replies, if anything, and a reply that shows it."""
    if not isinstance(metric, LabelMetric):
        return "", failed[0]
    if metric.name == tool_calls.NAME:
        has_calls = any(read_calls(reply) for reply, _ in failed)
        return "" if has_calls else "Check that the model and its server call tools.", failed[0]
    if metric.name == "json" or metric.answer_field is not None:
        amid = [metric.answer_in(structured.json_amid_prose(reply) or "") for reply, _ in failed]
        scores = [
            metric.compare(answer or "", metric.bare(row)).score
            for answer, (_, row) in zip(amid, failed, strict=True)
        ]
        if fmean(scores) >= _WORTH_NAMING:
            return (
                f"The replies hold matching JSON inside prose, which would score "
                f"{fmean(scores):.0%} alone. Ask for JSON and nothing else."
            ), failed[scores.index(max(scores))]
    answers = [(metric.answer_in(reply) or "", metric.bare(row)) for reply, row in failed]
    tried = {}
    for name in _STRICTEST_FIRST:
        other = LabelMetric(name, metric.labels, None)
        if all(other.comparison.accepts(row.answers[0]) for _, row in answers):
            tried[name] = [other.compare(answer, row).score for answer, row in answers]
    name = max(tried, key=lambda name: fmean(tried[name]))
    scores = tried[name]
    if metric.name == "json" or fmean(scores) < _WORTH_NAMING:
        return "", failed[0]
    return (
        f"If that is right, pass --metric {name}, by which such replies score {fmean(scores):.0%}."
    ), failed[scores.index(max(scores))]


def _shortened(said: str) -> str:
    """Both ends of a long text, since an answer is usually at one of them."""
    if len(said) > _SHOWN:
        said = f"{said[: _SHOWN // 2]} ... {said[-_SHOWN // 2 :]}"
    return repr(said)

"""A reply's content apart from its form, and why replies that look right score nothing."""

import math
from collections.abc import Sequence
from functools import partial
from statistics import fmean

from presto_prompt._data.example import Example
from presto_prompt._messages import shortened
from presto_prompt._metrics import extract, structured, text
from presto_prompt._metrics.base import Metric
from presto_prompt._metrics.builtin import LabelMetric
from presto_prompt._metrics.classes import named
from presto_prompt._metrics.default import QUANTITY
from presto_prompt._metrics.kinds import kind_named
from presto_prompt._tool_calls import read_calls

_NEAR_ZERO = 0.1
_WORTH_NAMING = 0.3
_ROWS_TRIED = 100
_TOKENS_SHOWN = 40
_STRICTEST_FIRST = ("exact", "number", "choice", "final", "set", "contains")


def content_score(metric: Metric, reply: str, row: Example) -> float | None:
    """The score if a right answer amid other words is credited.

    None where the metric reads such replies already, or where form cannot be told from content.
    """
    name, has_field = metric.name, metric.answer_field is not None
    by_label = name in ("exact", "balanced")
    if not isinstance(metric, LabelMetric) or not (
        by_label or has_field or name in ("set", "json")
    ):
        return None
    if has_field or name == "json":
        reply = metric.answer_in(structured.json_amid_prose(reply) or reply) or reply
    row = metric.bare(row)
    score = metric.compare(reply, row).score
    if name == "set":
        wanted = structured.items(row.answers[0])
        find = partial(named, names={item: item for item in (*metric.classes.real, *wanted)})
        found = {m.value for m in extract.mentions(reply, find) if not m.is_denied}
        return max(score, text.overlap(found, set(wanted)))
    if not by_label:
        return score
    looser = "contains" if metric.classes.sizes else "final"
    looser = "number" if all(map(QUANTITY.fullmatch, row.answers)) else looser
    return max(score, metric.compare(reply, row, looser).score)


def explain_low_score(
    metric: Metric, replies: Sequence[str], rows: Sequence[Example], scores: Sequence[float]
) -> str | None:
    """For a mean near zero: one reply beside its label, and what would pass such replies."""
    graded = [case for case in zip(replies, rows, scores, strict=True) if not math.isnan(case[2])]
    failed = [(reply, row) for reply, row, score in graded if score < 0.5 and reply.strip()]
    if not failed or fmean(score for _, _, score in graded) > _NEAR_ZERO:
        return None
    remedies = _remedies(metric, failed[:_ROWS_TRIED]) if isinstance(metric, LabelMetric) else {}
    best = max(remedies, key=lambda remedy: fmean(remedies[remedy]), default="")
    passed = remedies.get(best, [0.0])
    remedy = best.format(fmean(passed)) if fmean(passed) >= _WORTH_NAMING else ""
    if metric.grades_tool_calls and not any(read_calls(reply) for reply, _ in failed):
        remedy = "Check that the model and its server call tools."
    reply, row = failed[passed.index(max(passed))]
    shown = [repr(shortened(said, _TOKENS_SHOWN)) for said in (reply, *row.answers[:1])]
    sentence = f"Almost no reply passes {metric.name}: one is {' where the label is '.join(shown)}."
    return f"{sentence} {remedy}".strip()


def _remedies(metric: LabelMetric, failed: list[tuple[str, Example]]) -> dict[str, list[float]]:
    """Each piece of advice, with what the replies would score by it."""
    found = {}
    if metric.name == "json" or metric.answer_field is not None:
        amid = [(structured.json_amid_prose(reply) or "", row) for reply, row in failed]
        found[
            "The replies hold matching JSON inside prose, which would score {:.0%} alone. "
            "Ask for JSON and nothing else."
        ] = [metric.compare(metric.answer_in(x) or "", metric.bare(row)).score for x, row in amid]
    answers = [(metric.answer_in(reply) or "", metric.bare(row)) for reply, row in failed]
    for name in () if metric.name == "json" or metric.grades_tool_calls else _STRICTEST_FIRST:
        if all(kind_named(name).accepts(row.answers[0]) for _, row in answers):
            advice = (
                f"If that is right, pass --metric {name}, by which such replies score {{:.0%}}."
            )
            found[advice] = [metric.compare(answer, row, name).score for answer, row in answers]
    return found

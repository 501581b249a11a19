"""Grade replies: by a named metric, a judge model or the user's function."""

import difflib
from collections.abc import Callable, Sequence
from typing import Any

from presto_prompt._callables import load_object
from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._metrics import kinds
from presto_prompt._metrics.answer_field import infer_answer_field
from presto_prompt._metrics.assertions import AssertionMetric
from presto_prompt._metrics.audit import check_metric, doubtful_labels
from presto_prompt._metrics.base import Grade, Judge, Metric
from presto_prompt._metrics.builtin import LabelMetric
from presto_prompt._metrics.collapse import collapsed_classes, one_answer
from presto_prompt._metrics.content import content_score, explain_low_score
from presto_prompt._metrics.custom import FunctionMetric
from presto_prompt._metrics.default import default_metric
from presto_prompt._metrics.forms import label_set
from presto_prompt._metrics.judge import JudgeMetric
from presto_prompt._metrics.structured import bare_label

__all__ = [
    "Grade",
    "Judge",
    "Metric",
    "check_metric",
    "choose_metric",
    "collapsed_classes",
    "content_score",
    "doubtful_labels",
    "explain_low_score",
    "infer_answer_field",
    "label_set",
    "needs_labels",
    "one_answer",
]

MetricSpec = str | Callable[..., Any] | None

_NAMES = (*kinds.NAMES, "judge")


def choose_metric(
    spec: MetricSpec,
    examples: Sequence[Example],
    *,
    answer_field: str | None = None,
    rubric: str | None = None,
    checks_labels: bool = True,
) -> Metric:
    """The metric that `spec` names; without one, the judge for a rubric, else by the labels.

    With `checks_labels`, a named metric refuses a label of another kind. An inferred one cannot.
    """
    if answer_field is not None and not answer_field.strip():
        raise InputError("--answer-field is empty. Give a path such as label or result.label.")
    labels = [bare_label(answer, answer_field) for row in examples for answer in row.answers]
    named = _named_metric(spec, labels, answer_field, rubric)
    unlabelled = sum(not example.answers for example in examples)
    if unlabelled and (named is None or named.needs_labels):
        raise InputError(
            f"{unlabelled:,} of {len(examples):,} rows have no label to grade against. "
            "Name the label column with --output, or give --rubric to grade with a judge."
        )
    if checks_labels and isinstance(named, LabelMetric):
        _require_fitting_labels(named, examples)
    if named is not None:
        return named
    name, reason = default_metric(examples, labels)
    metric = LabelMetric(name, labels, answer_field)
    metric.explanation += f" Chosen because {reason}; --metric picks another."
    return metric


def needs_labels(spec: MetricSpec, rubric: str | None) -> bool:
    """Whether every row must have a label. A bad `spec` is refused here, before any reading."""
    return choose_metric(spec, [], rubric=rubric).needs_labels


def _require_fitting_labels(metric: LabelMetric, examples: Sequence[Example]) -> None:
    for row in examples:
        for label in metric.bare(row).answers:
            if not metric.kind.accepts(label):
                where = "" if row.line is None else f" (line {row.line})"
                raise InputError(
                    f"--metric {metric.name} needs every label to be "
                    f"{metric.kind.label_kind}, and {label[:80]!r} is not{where}. "
                    "Correct that label, or choose another metric."
                )


def _named_metric(
    spec: MetricSpec, labels: Sequence[str], answer_field: str | None, rubric: str | None
) -> Metric | None:
    if isinstance(spec, str) and spec.lower() in _NAMES:
        spec = spec.lower()
    if rubric is not None and not rubric.strip():
        raise InputError("--rubric is empty. Say what a good reply does, or leave the flag out.")
    if spec == "judge" or (spec is None and rubric):
        return JudgeMetric(rubric, answer_field)
    if rubric:
        raise InputError("Only the judge reads --rubric. Leave out --metric or --rubric.")
    if spec is None:
        return None
    if spec == "assertions":
        return AssertionMetric()
    if not isinstance(spec, str):
        return FunctionMetric(spec, None, answer_field)
    name, colon, _ = spec.partition(":")
    if name in kinds.NAMES:
        return LabelMetric(spec, labels, answer_field)
    if name == "judge":
        raise InputError("The metric judge takes no argument. Use --judge MODEL and --rubric TEXT.")
    if colon or name.endswith(".py"):
        return FunctionMetric(load_object(spec, "the metric"), spec, answer_field)
    close = difflib.get_close_matches(name.lower(), _NAMES, n=1, cutoff=0.5)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise InputError(
        f"There is no metric {spec!r}.{hint} Choose from {', '.join(_NAMES)}, "
        "or name your own as module:function."
    )

"""From settings to what scoring needs: examples, a metric and a template."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from presto_prompt._data.dataset import Dataset, load_examples
from presto_prompt._data.example import Example
from presto_prompt._data.layouts.promptfoo import can_grade
from presto_prompt._data.readers.table import quoted
from presto_prompt._errors import InputError
from presto_prompt._metrics import Metric, MetricSpec, choose_metric, needs_labels
from presto_prompt._models.base import Target
from presto_prompt._settings.settings import GivenPrompt, Reading, Scoring
from presto_prompt._task import reasoning
from presto_prompt._task.prompts import parse_prompt, placeholders
from presto_prompt._task.template import Layout, Template


def read_examples(
    settings: Reading,
    source: object,
    prompts: Sequence[GivenPrompt | None] = (),
    *,
    notes: str | None = None,
    only_looks: bool = False,
) -> Dataset:
    """`source` is the examples, or the test file that goes with them.

    With `only_looks`, no result depends on the rows, so what would make one wrong is a warning.
    """
    spec = _metric_spec(settings) if isinstance(settings, Scoring) else None
    names = (name for p in prompts for name in placeholders(p))
    dataset = load_examples(
        source,
        inputs=settings.input,
        output=settings.output,
        labelled=not isinstance(settings, Scoring) or needs_labels(spec, settings.rubric),
        placeholders=list(dict.fromkeys(names)),
        encoding=settings.encoding,
        sheet=settings.sheet,
        whole_lists=spec in ("set", "json"),
        notes=notes,
        group=settings.group,
    )
    faults, warnings = [], list(dataset.warnings)
    if column := dataset.likely_group:
        faults.append(
            f"{column!r} looks like a group's id, since its values repeat. Rows of one group must "
            f"stay on one side of the split and count once, so pass --group {shlex.quote(column)}. "
            "If these rows have nothing to do with each other, pass --group none."
        )
    checks = [check for row in dataset.examples for check in row.checks]
    is_chosen = isinstance(settings, Scoring) and (
        spec not in (None, "assertions") or settings.rubric or settings.answer_field
    )
    if checks and is_chosen:
        kinds = quoted(sorted({check["type"] for check in checks}))
        warnings.append(f"The metric that you chose takes the place of the assertions {kinds}.")
    elif unknown := sorted({check["type"] for check in checks if not can_grade(check)}):
        faults.append(
            f"The rows have assertions that cannot be graded here: {quoted(unknown)}. Remove them, "
            "or name what grades in their place with --metric NAME or --judge MODEL --rubric TEXT."
        )
    if faults and not only_looks:
        raise InputError(" ".join(faults))
    return replace(dataset, warnings=warnings + faults)


def make_metric(
    settings: Scoring,
    rows: Sequence[Example],
    field: str | None = None,
    *,
    implied: str | None = None,
) -> Metric:
    """`implied` is the metric that the file calls for, which holds unless the user chose."""
    field = settings.answer_field if field is None else field
    spec = _metric_spec(settings)
    if spec is None and settings.rubric is None and field is None:
        spec = implied or (reasoning.metric_for(rows) if settings.reasoning else None)
    metric = choose_metric(spec, rows, answer_field=field, rubric=settings.rubric)
    if settings.judge is not None and not metric.needs_judge:
        raise InputError(f"The metric {metric.name} uses no judge. Leave out --judge or --metric.")
    return metric


def answer_cue(settings: Scoring, metric: Metric, rows: Sequence[Example]) -> str | None:
    """What asks for the answer after the reasoning. None for a row that takes one reply."""
    if not settings.reasoning:
        return None
    return reasoning.cue_for(metric.name if metric.answer_field is None else "json", rows)


def is_custom(metric: Metric, settings: Scoring) -> bool:
    """Whether the user's own code, pattern or rubric reads the reply."""
    spec = settings.metric or ""
    if not isinstance(spec, str):
        return True
    return metric.needs_judge or (":" in spec and not spec.startswith("number:"))


def make_template(
    prompt: GivenPrompt | None,
    dataset: Dataset,
    target: Target,
    *,
    rewrite: bool = False,
    two_stages: bool = False,
) -> Template:
    default = reasoning.BASELINE if two_stages else dataset.system
    layout = layout_for(target, two_stages=two_stages)
    text = default if prompt is None else prompt
    template = parse_prompt(text, dataset.input_columns, rewrite=rewrite, layout=layout)
    if two_stages and prompt is None:
        return replace(template, explanation=f'You gave no prompt, so the baseline is "{default}"')
    return template


def layout_for(target: Target, *, two_stages: bool = False) -> Layout:
    """Small local models answer in sentences unless their reply is begun for them."""
    if target.prefills:
        return "reasoning-begun" if two_stages else "cued"
    return "reasoning" if two_stages else "plain" if target.is_local else "chat"


def _metric_spec(settings: Scoring) -> MetricSpec:
    return "judge" if settings.metric is None and settings.judge else settings.metric

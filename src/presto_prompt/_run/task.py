"""From settings to what scoring needs: examples, a metric, a template and the models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from presto_prompt._errors import InputError
from presto_prompt._run.settings import Prompt, Reading, Scoring
from presto_prompt._targets.base import Target
from presto_prompt._targets.presets import PRESETS
from presto_prompt._targets.resolve import ModelSpec, make_target
from presto_prompt._task.dataset import Dataset, load_examples
from presto_prompt._task.example import Example
from presto_prompt._task.metrics import Metric, MetricSpec, choose_metric, needs_labels
from presto_prompt._task.metrics.judge import JudgeMetric
from presto_prompt._task.prompts import parse_prompt, placeholders
from presto_prompt._task.template import Layout, Template


@dataclass(frozen=True)
class Models:
    target: Target
    judge: Target | None

    @property
    def all(self) -> list[Target]:
        return [self.target, self.judge] if self.judge else [self.target]

    def require_keys(self) -> None:
        for model in self.all:
            model.require_key()


def read_examples(
    settings: Reading, source: object, prompts: Sequence[Prompt | None] = ()
) -> Dataset:
    """`source` is the examples, or the test file that goes with them."""
    spec = _metric_spec(settings) if isinstance(settings, Scoring) else None
    return load_examples(
        source,
        inputs=settings.input,
        output=settings.output,
        labelled=not isinstance(settings, Scoring) or needs_labels(spec, settings.rubric),
        placeholders=list(dict.fromkeys(name for p in prompts for name in placeholders(p))),
        encoding=settings.encoding,
        sheet=settings.sheet,
        whole_lists=spec in ("set", "json"),
    )


def make_metric(settings: Scoring, rows: Sequence[Example], field: str | None = None) -> Metric:
    field = settings.answer_field if field is None else field
    metric = choose_metric(_metric_spec(settings), rows, answer_field=field, rubric=settings.rubric)
    if settings.judge is not None and not metric.needs_judge:
        raise InputError(f"The metric {metric.name} uses no judge. Leave out --judge or --metric.")
    return metric


def is_custom(metric: Metric, settings: Scoring) -> bool:
    """Whether the user's own code, pattern or rubric reads the reply."""
    spec = settings.metric or ""
    if not isinstance(spec, str):
        return True
    return metric.needs_judge or (":" in spec and not spec.startswith("number:"))


def make_models(settings: Scoring, spec: ModelSpec, metric: Metric) -> Models:
    """The judge is the target unless named, and shares its address if it shares its provider."""
    target = make_target(
        spec,
        base_url=settings.base_url,
        api_key_env=settings.api_key_env,
        params=settings.params,
        price=settings.price,
        timeout=settings.timeout,
    )
    judge = None
    if isinstance(metric, JudgeMetric):
        judge_spec = spec if settings.judge is None else settings.judge
        beside = provider_of(judge_spec) == provider_of(spec) and not settings.judge_base_url
        make_judge = partial(
            make_target,
            judge_spec,
            base_url=settings.base_url if beside else settings.judge_base_url,
            api_key_env=settings.judge_api_key_env or (settings.api_key_env if beside else None),
            params=None,
            timeout=settings.timeout,
        )
        judge = make_judge(price=settings.judge_price)
        if (
            beside
            and not settings.judge_price
            and (judge_spec == spec or judge.price(1, 1) is None)
        ):
            judge = make_judge(price=settings.price)
        metric.grade_first = judge.local is not None and judge.local.is_causal
    for model, flag in ((target, "--price"), (judge, "--judge-price")):
        if model is None:
            continue
        model.concurrency = settings.concurrency or model.concurrency
        if settings.max_cost is not None and model.price(1, 1) is None:
            raise InputError(
                f"--max-cost needs a price, and that of {model.name} is unknown. Give it with "
                f"{flag} IN,OUT (dollars per million tokens), or cap with --max-calls instead."
            )
    return Models(target, judge)


def make_template(
    prompt: Prompt | None, dataset: Dataset, target: Target, *, rewrite: bool = False
) -> Template:
    prompt = dataset.system if prompt is None else prompt
    return parse_prompt(prompt, dataset.input_columns, rewrite=rewrite, layout=layout_for(target))


def layout_for(target: Target) -> Layout:
    """Small local models answer in sentences unless their reply is begun for them."""
    if target.local is None:
        return "chat"
    return "cued" if target.local.is_causal else "plain"


def provider_of(spec: ModelSpec) -> str | None:
    """The preset's name, if the model is behind an endpoint."""
    provider = spec.partition(":")[0] if isinstance(spec, str) else None
    return provider if provider in PRESETS else None


def _metric_spec(settings: Scoring) -> MetricSpec:
    return "judge" if settings.metric is None and settings.judge else settings.metric

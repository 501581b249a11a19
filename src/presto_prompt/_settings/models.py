"""From settings to the models that a job calls, and the caps on those calls."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from presto_prompt._calls.budget import Amount
from presto_prompt._calls.ledger import Ledger
from presto_prompt._calls.progress import Observer
from presto_prompt._calls.session import Session
from presto_prompt._errors import InputError
from presto_prompt._metrics import Metric
from presto_prompt._metrics.judge import JudgeMetric
from presto_prompt._models.base import Target
from presto_prompt._models.presets import PRESETS
from presto_prompt._models.resolve import ModelSpec, make_target
from presto_prompt._settings.settings import Optimize, Scoring


@dataclass(frozen=True)
class Models:
    target: Target
    judge: Target | None
    proposer: Target | None = None
    baseline: Target | None = None  # set if the user's prompt is tested on another model

    @property
    def all(self) -> list[Target]:
        return [model for model in (self.target, self.judge, self.proposer, self.baseline) if model]

    def warnings(self) -> list[str]:
        return list(dict.fromkeys(text for model in self.all for text in model.warnings()))

    def require_keys(self) -> None:
        for model in self.all:
            model.require_key()


def cap_of(max_calls: int, max_cost: float | None) -> Amount:
    return Amount(max_calls, math.inf if max_cost is None else max_cost)


def open_session(settings: Scoring, ledger: Ledger, cap: Amount, observer: Observer) -> Session:
    return Session(ledger, cap, observer, settings.patience, settings.callback)


def make_models(
    settings: Scoring, spec: ModelSpec | None, metric: Metric, own: Target | None = None
) -> Models:
    """`own` stands in for the target, for a program with a client of its own."""
    target = own or make_target(
        spec or "",
        base_url=settings.base_url,
        api_key_env=settings.api_key_env,
        params=settings.params,
        price=settings.price,
        timeout=settings.timeout,
    )
    _fit_to_run(target, settings, "--price")
    judge = None
    if isinstance(metric, JudgeMetric):
        judge = _make_helper(settings, spec, "judge")
        metric.grade_first = judge.prefills
    return Models(target, judge)


def make_proposer(settings: Optimize) -> Target:
    return _make_helper(settings, settings.target, "proposer")


def make_baseline_target(settings: Optimize) -> Target:
    return _make_helper(settings, settings.target, "baseline_target", settings.params)


def _make_helper(
    settings: Scoring, target: ModelSpec | None, role: str, params: Mapping[str, Any] | None = None
) -> Target:
    """Another model is the target unless named. Of its provider, it shares its address."""
    named, base_url, api_key_env, price = (
        getattr(settings, role + ending) for ending in ("", "_base_url", "_api_key_env", "_price")
    )
    spec = target if named is None else named
    if spec is None:
        raise InputError(f"Name the model for this with --{role}, or give a --target.")
    beside = provider_of(spec) == provider_of(target) and not base_url
    make = partial(
        make_target,
        spec,
        base_url=settings.base_url if beside else base_url,
        api_key_env=api_key_env or (settings.api_key_env if beside else None),
        params=params,
        timeout=settings.timeout,
    )
    model = make(price=price)
    if beside and not price and (spec == target or model.price(1, 1) is None):
        model = make(price=settings.price)
    _fit_to_run(model, settings, f"--{role.replace('_', '-')}-price")
    return model


def _fit_to_run(model: Target, settings: Scoring, price_flag: str) -> None:
    model.concurrency = settings.concurrency or model.concurrency
    if settings.max_cost is not None and model.price(1, 1) is None:
        raise InputError(
            f"--max-cost needs a price, and that of {model.name} is unknown. Give it with "
            f"{price_flag} IN,OUT (dollars per million tokens), or cap with --max-calls instead."
        )


def provider_of(spec: ModelSpec | None) -> str | None:
    """The preset's name, if the model is behind an endpoint."""
    provider = spec.partition(":")[0] if isinstance(spec, str) else None
    return provider if provider in PRESETS else None

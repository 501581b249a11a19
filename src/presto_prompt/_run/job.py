"""An optimisation, checked and ready to start. Making one loads no weights and spends nothing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from presto_prompt._errors import InputError
from presto_prompt._hashing import digest
from presto_prompt._pool.pool import Pool
from presto_prompt._run import task
from presto_prompt._run.candidates import given_instructions
from presto_prompt._run.folder import REPLY_LIMIT
from presto_prompt._run.pooling import open_whitebox
from presto_prompt._run.settings import Optimize
from presto_prompt._search.base import Problem, Search
from presto_prompt._search.methods import find_method, method_class
from presto_prompt._task.example import Example
from presto_prompt._task.metrics import Metric
from presto_prompt._task.splits import Splits, split_examples
from presto_prompt._task.template import Template

if TYPE_CHECKING:
    from presto_prompt._engine.model import LocalModel

DEFAULT_MAX_CALLS = 1000
DEFAULT_MAX_LENGTH = 2000


@dataclass(frozen=True)
class Job:
    settings: Optimize
    splits: Splits
    template: Template
    metric: Metric
    models: task.Models
    make_search: Callable[[Problem], Search]
    given: list[str]
    max_length: int
    pool: Pool | None  # one that the user brought
    whitebox: "LocalModel | None"  # the model to build one with, or for the method to decode with
    warnings: list[str]
    writes_with: str | None = None  # set if the method gets a workshop in place of a pool
    answer_cue: str | None = None  # set if a row takes two stages

    @property
    def builds_pool(self) -> bool:
        return self.whitebox is not None and self.writes_with is None

    @property
    def given_only(self) -> bool:
        """Whether the user's own candidates are all that there will be."""
        return self.pool is None and self.whitebox is None and self.writes_with is None

    @property
    def calls_per_row(self) -> int:
        return 1 + (self.answer_cue is not None) + (self.models.judge is not None)

    @property
    def max_calls(self) -> int:
        return self.settings.max_calls or DEFAULT_MAX_CALLS

    @property
    def method(self) -> str:
        method = self.settings.method
        return method if isinstance(method, str) else f"{method.__module__}:{method.__qualname__}"

    @property
    def open_rows(self) -> list[Example]:
        """Every row but the sealed ones. Only these may steer a setting."""
        return self.splits.exemplars + self.splits.search

    def fingerprint(self) -> dict[str, Any]:
        """All that must stay the same for a run to resume, by the name that the user knows."""
        settings, splits = self.settings, self.splits
        sides = (splits.exemplars, splits.search, splits.test)
        models = (self.models.target, self.models.judge)
        target, judge = (model and model.fingerprint() for model in models)
        pool = self.pool and digest(self.pool.texts)
        if self.whitebox is not None:
            shape = (
                settings.pool_size,
                settings.view_name,
                settings.dimension,
                settings.soft_tokens,
            )
            pool = digest([self.whitebox.name, shape])
        fingerprint = {
            "--seed": settings.seed,
            "the examples": digest([[(r.inputs, r.answers) for r in side] for side in sides]),
            "--target, its address or --params": digest(target),
            "--judge": digest(judge),
            "--metric, --rubric or --answer-field": digest(self.metric.identity),
            "the prompt": digest([self.template.messages("*"), self.template.baseline]),
            "--candidates": digest(self.given[self.template.rule != "none" :]),
            "the pool's settings": pool,
            "--method or --option": digest([self.method, dict(settings.options)]),
            REPLY_LIMIT: settings.max_tokens,
            "--max-length": settings.max_length,
        }
        if self.models.proposer is not None:
            fingerprint["--proposer"] = digest(self.models.proposer.fingerprint())
        if self.answer_cue is not None:
            fingerprint["--reasoning"] = self.answer_cue
        return fingerprint


def prepare(settings: Optimize) -> Job:
    make_search = find_method(settings.method, settings.options)
    writes_with = method_class(settings.method).writes_with
    _check_sources(settings, writes_with)
    dataset = task.read_examples(settings, settings.examples, [settings.prompt])
    test = None
    if settings.test is not None:
        test = task.read_examples(settings, settings.test, [settings.prompt])
    pool = None if settings.pool is None else Pool.load(Path(settings.pool).expanduser())
    proposes = writes_with == "proposer"
    builds = pool is None and settings.whitebox not in (None, "none") and not proposes
    splits = split_examples(
        dataset.examples,
        test=test.examples if test else None,
        exemplar_keys=pool.exemplar_keys if pool else None,
        seed=settings.seed,
        want_exemplars=proposes or (builds and settings.view_name != "reasoning"),
    )
    metric = task.make_metric(settings, splits.exemplars + splits.search)
    models = task.make_models(settings, settings.target, metric)
    if proposes:
        models = replace(models, proposer=task.make_proposer(settings))
    template = task.make_template(
        settings.prompt,
        dataset,
        models.target,
        rewrite=settings.rewrite,
        two_stages=settings.reasoning,
    )

    max_length = settings.max_length or max(DEFAULT_MAX_LENGTH, 2 * len(template.baseline))
    given = given_instructions(settings.candidates, template, max_length)
    if pool is None and not (builds or proposes) and not set(given) - {template.baseline}:
        raise InputError(
            "With --whitebox none there is nothing to try. Give --candidates FILE, with one "
            "instruction per line; let the target write some with --method ape; or score the "
            "prompt alone with `presto evaluate`."
        )
    warnings = dataset.warnings + (test.warnings if test else []) + splits.warnings
    if pool is not None and len(splits.exemplars) < len(set(pool.exemplar_keys)):
        warnings.append("The pool was made from rows that are not all among these examples.")
    whitebox = open_whitebox(settings, models.target.local) if builds else None
    return Job(
        settings,
        splits,
        template,
        metric,
        models,
        make_search,
        given,
        max_length,
        pool,
        whitebox,
        warnings,
        writes_with,
        task.answer_cue(settings, metric, splits.search),
    )


def _check_sources(settings: Optimize, writes_with: str | None) -> None:
    """Refuse a source of candidates that the method would not use, or the lack of its own."""
    method = f"--method {getattr(settings.method, '__name__', settings.method)}"
    if writes_with is not None and settings.pool is not None:
        raise InputError(
            f"{method} writes its own instructions, and cannot search a pool. "
            "Leave out --pool, or choose a method that searches one, such as auto."
        )
    if writes_with == "whitebox" and settings.whitebox in (None, "none"):
        raise InputError(
            f"{method} writes its instructions with a white box. "
            "Leave out --whitebox none, or choose a method that needs none, such as ape."
        )
    for name in ("proposer", "proposer_base_url", "proposer_api_key_env", "proposer_price"):
        if writes_with != "proposer" and getattr(settings, name) is not None:
            raise InputError(
                f"{method} uses no proposer. Leave out --{name.replace('_', '-')}, "
                "or choose --method ape, evoprompt or opro."
            )

"""An optimisation, checked and ready to start. Making one loads no weights and spends nothing."""

import itertools
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from presto_prompt._callables import source_hash
from presto_prompt._data.dataset import Dataset
from presto_prompt._data.example import Example
from presto_prompt._data.exemplars import all_labels, classes
from presto_prompt._data.splits import Splits, split_examples
from presto_prompt._errors import InputError
from presto_prompt._eval.evaluator import Evaluator
from presto_prompt._eval.functions import MOST_CALLS_OF_A_ROW, program_of_function
from presto_prompt._eval.preflight import first_rows
from presto_prompt._eval.program import Program, Prompt, program_of
from presto_prompt._hashing import digest
from presto_prompt._history.candidates import Candidate
from presto_prompt._history.composer import Composer
from presto_prompt._history.obligations import lost_obligations
from presto_prompt._metrics import Metric, doubtful_labels
from presto_prompt._models.own_client import OwnClient
from presto_prompt._prompt.marks import MARK
from presto_prompt._run.allocation import Demand
from presto_prompt._run.earlier import Earlier
from presto_prompt._run.folder import REPLY_LIMIT
from presto_prompt._search.base import Problem, Search
from presto_prompt._search.methods import find_method
from presto_prompt._search.trimming import Trimming
from presto_prompt._settings.models import (
    Models,
    cap_of,
    make_baseline_target,
    make_models,
    make_proposer,
)
from presto_prompt._settings.settings import DEFAULT_MAX_CALLS, Optimize
from presto_prompt._task import resolve
from presto_prompt._task.additions import format_sentence
from presto_prompt._task.given import given_instructions
from presto_prompt._task.programs import load_program, takes_llm, template_of_prompts
from presto_prompt._task.sources import WRITTEN, Sources, choose_sources, trims
from presto_prompt._task.template import Template
from presto_prompt._task.tools import check_tools
from presto_prompt._whitebox.pool.pool import Pool
from presto_prompt._whitebox.pooling import open_whitebox, spare_sets, weights_of
from presto_prompt._writers.learning.scope import Learning

if TYPE_CHECKING:
    from presto_prompt._whitebox.engine.model import LocalModel

DEFAULT_MAX_LENGTH = 2000
_TYPICAL_INSTRUCTION = "word " * 20


@dataclass(frozen=True)
class Host:
    """A framework whose program this is. It has more texts to try, by the name of their prompt."""

    alternatives: Callable[["Job", Evaluator], Mapping[str, Sequence[str]]]


@dataclass(frozen=True)
class Job:
    settings: Optimize
    splits: Splits
    template: Template
    metric: Metric
    models: Models
    make_search: Callable[[Problem], Search]
    given: list[str]
    max_length: int
    learning: Learning
    pool: Pool | None  # one that the user brought
    whitebox: "LocalModel | None"  # the model to build one with, or for the method to decode with
    warnings: list[str]
    writes_with: str | None = None  # set if the method gets a workshop in place of a pool
    answer_cue: str | None = None  # set if a row takes two stages
    grow: frozenset[str] = frozenset()  # the kinds of candidate that may join the pool's
    format_sentence: str = ""
    earlier: Earlier | None = None
    function: Callable[..., Any] | None = None  # the user's program
    host: Host | None = None

    @cached_property
    def labels(self) -> list[str]:
        return classes(self.open_rows)

    @cached_property
    def baseline(self) -> Candidate:
        if self.earlier is None:
            return Candidate.plain(self.template.baseline, "prompt")
        return self.earlier.baseline_among(self.open_rows)

    @property
    def others(self) -> list[str]:
        """The user's candidates, without their prompt."""
        return self.given[self.template.rule != "none" :]

    @cached_property
    def composer(self) -> Composer:
        labels = all_labels(self.open_rows)
        return Composer(
            self.template, self.open_rows, labels, self.format_sentence, self.max_length
        )

    @property
    def sends_turns(self) -> bool:
        turns = bool(self.baseline.turns) if self.settings.turns is None else self.settings.turns
        return turns and self.template.layout != "plain"

    @property
    def samples_turns(self) -> bool:
        is_undecided = self.settings.turns is None and not self.baseline.turns
        is_undecided &= self.open_rows[0].tools is None
        return is_undecided and self.function is None and self.template.layout != "plain"

    @property
    def overlaps(self) -> bool:
        return not self.models.target.is_local

    def lost_obligations(self, instruction: str) -> list[str]:
        """A short prompt may be replaced whole. Only a marked or rewritten one has obligations."""
        if self.template.rule not in ("marked", "rewrite") or instruction == self.template.baseline:
            return []
        return lost_obligations(self.template.baseline, instruction)

    @cached_property
    def program(self) -> Program:
        if self.function is not None:
            most_calls = self.max_calls if self.host else MOST_CALLS_OF_A_ROW
            return program_of_function(self.function, self.template, most_calls)
        return replace(program_of(self.template, self.answer_cue), baseline=self.baseline.prompt)

    @property
    def trims(self) -> bool:
        return trims(self.settings)

    @property
    def margin(self) -> float | None:
        """The loss that the verdict allows a cheaper winner. None if the goal is a better one."""
        return self.settings.margin if self.settings.goal == "cheaper" else None

    @property
    def given_only(self) -> bool:
        """Whether the user's own candidates are all that there will be."""
        return not (self.pool or self.whitebox or self.models.proposer or self.trims or self.host)

    @property
    def check_rows(self) -> list[Example]:
        """Unlabelled exemplars are all asked, since the baseline's replies become their outputs."""
        are_shown = self.whitebox is not None or self.models.proposer is not None
        if are_shown and (bare := [row for row in self.splits.exemplars if not row.answers]):
            return bare
        return first_rows(self.splits.search, self.template.rule != "none")

    @property
    def demand(self) -> Demand:
        first_calls = (
            self.program.calls_per_row if self.function else 2 if self.models.baseline else 1
        )
        return Demand(
            cap=cap_of(self.max_calls, self.settings.max_cost),
            calls_per_row=self.program.calls_per_row + (self.models.judge is not None),
            check_calls=len(self.check_rows) * first_calls + len(self.models.all) - 1,
            test_rows=len(self.splits.test),
            most_scores=len(self.given) * len(self.splits.search) if self.given_only else None,
            is_billed=any(model.billed for model in self.models.all),
        )

    @property
    def typical_prompt(self) -> Prompt:
        """About as long as those that the run will score, for its estimates."""
        longest = max(
            self.given if self.given_only else [*self.given, _TYPICAL_INSTRUCTION], key=len
        )
        # Most of the search scores the longest, but the test has one side with nothing added.
        added = self.learning.examples.length + self.learning.guide_length // 2
        longest += "x" * (min(added, self.max_length) * 3 // 4)
        return Prompt(longest)

    @property
    def caps(self) -> list[float | None]:
        """As the ledger stores them."""
        return [self.max_calls, self.settings.max_cost]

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

    @property
    def question(self) -> str | None:
        """The same for runs whose tests ask the same thing. None if the target is a function."""
        if (target := self.models.target.identity()) is None:
            return None
        other = self.models.baseline and self.models.baseline.name
        asked = [target, other, self.margin, self.metric.identity]
        return digest([asked, self.program.baseline.messages(self.template)])

    def command_from(self, folder: Path) -> str:
        """The start of a command that goes on from the run in that folder, in a new one."""
        settings, outs = self.settings, (Path(f"{folder}-{n}") for n in itertools.count(2))
        data = settings.examples if isinstance(settings.examples, str | Path) else "DATA"
        words = ["presto", "optimize", data, "--target", self.models.target.name]
        words += ["--from-run", folder, "--out", next(out for out in outs if not out.exists())]
        return shlex.join(map(str, words))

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
                *settings.soft_prompt_shape,
            )
            pool = digest([self.whitebox.name, shape])
        fingerprint = {
            "--seed": settings.seed,
            "the examples": digest([[(r.inputs, r.answers) for r in side] for side in sides]),
            "--target, its address or --params": digest(target),
            "--judge": digest(judge),
            "--metric, --rubric or --answer-field": digest(self.metric.identity),
            "the prompt": digest([self.template.messages("*"), self.template.baseline]),
            "--candidates": digest(self.others),
            "the pool's settings": pool,
            "--method or --option": digest([self.method, dict(settings.options)]),
            REPLY_LIMIT: settings.max_tokens,
            "--max-length": settings.max_length,
        }
        if self.models.proposer is not None:
            fingerprint["--proposer"] = digest(self.models.proposer.fingerprint())
        if self.answer_cue is not None:
            fingerprint["--reasoning"] = self.answer_cue
        if settings.grow is not None:
            fingerprint["--grow"] = sorted(self.grow)
        if self.earlier is not None:
            fingerprint["--from-run"] = digest([self.baseline.text, self.baseline.turns])
        if self.function is not None:
            fingerprint["--program"] = source_hash(self.function)
        if self.margin is not None:
            fingerprint["--goal or --margin"] = self.margin
        if self.models.baseline is not None:
            fingerprint["--baseline-target"] = digest(self.models.baseline.fingerprint())
        if self.template.kept:
            fingerprint["the <keep> marks"] = digest(self.template.kept)
        if self.open_rows[0].tools is not None:
            fingerprint["the rows' tools"] = digest([r.tools for side in sides for r in side])
        if settings.group not in (None, "none"):
            fingerprint["--group"] = settings.group
        if settings.turns:
            fingerprint["--turns"] = True
        if settings.guidance is not None:
            fingerprint["--guidance"] = digest(settings.guidance)
        if settings.notes is not None:
            fingerprint["--notes"] = digest([row.note for row in self.open_rows])
        return fingerprint


def prepare(settings: Optimize, *, host: Host | None = None) -> Job:
    function = load_program(settings)
    make_search = find_method(settings.method, settings.options)
    if trims(settings):
        make_search = partial(Trimming, margin=settings.margin)
    sources = choose_sources(settings)
    pool = None if settings.pool is None else Pool.load(Path(settings.pool).expanduser())
    earlier = None if settings.from_run is None else Earlier.read(settings.from_run, settings.out)
    if earlier is not None and settings.input is None:
        settings = settings.model_copy(update={"input": earlier.template.columns})
    dataset, splits, warnings = _read_and_split(settings, pool, sources, earlier)
    open_rows = splits.exemplars + splits.search
    metric = resolve.make_metric(settings, open_rows, implied=dataset.metric)
    own = OwnClient(function) if function and not takes_llm(function) else None
    models = make_models(settings, settings.target, metric, own)
    if function is None:
        warnings += check_tools(open_rows + splits.test, models.target, settings)
    if sources.proposes:
        models = replace(models, proposer=make_proposer(settings))
    if settings.baseline_target is not None:
        models = replace(models, baseline=make_baseline_target(settings))
    template = resolve.make_template(
        settings.prompt,
        dataset,
        models.target,
        rewrite=settings.rewrite or (trims(settings) and _is_unmarked(settings.prompt)),
        two_stages=settings.reasoning,
    )
    if settings.prompts:
        template = template_of_prompts(settings.prompts, dataset.input_columns)
    elif template.parts and not (sources.proposes and "repairs" in sources.grow):
        warnings.append(f"Only the part {template.name} can change. A --proposer revises all.")
    held: tuple[int, ...] = ()
    if earlier is not None:
        if settings.prompt is not None:
            earlier.require_same_prompt(template)
        template = earlier.template_for(dataset.input_columns)
        held = earlier.baseline_among(open_rows).examples
    sentence = format_sentence(metric, open_rows)
    grow = _possible(sources, metric, splits, sentence)
    learning = Learning(splits, template, grow, sources.proposes, settings.seed, held)
    added = learning.added_length + (len(sentence) if "format" in grow else 0)
    max_length = settings.max_length or max(DEFAULT_MAX_LENGTH, 2 * len(template.baseline)) + added
    given = given_instructions(settings.candidates, template, max_length)
    writes = pool or sources.builds or sources.proposes or trims(settings) or host
    if not writes and not set(given) - {template.baseline}:
        raise InputError(
            "With --whitebox none, --candidates holds nothing to try. Give one instruction per "
            "line; leave it out, so that the target writes some; or score the prompt alone with "
            "`presto evaluate`."
        )
    warnings += doubtful_labels(metric, open_rows + splits.test)
    if settings.turns and "examples" not in grow:
        warnings.append("--turns has no effect, since these rows' labels are not whole replies.")
    return Job(
        settings,
        splits,
        template,
        metric,
        models,
        make_search,
        given,
        max_length,
        learning,
        pool,
        open_whitebox(settings, weights_of(models.target)) if sources.builds else None,
        warnings + models.warnings(),
        sources.writes_with,
        resolve.answer_cue(settings, metric, splits.search),
        grow,
        sentence,
        earlier,
        function,
        host,
    )


def _is_unmarked(prompt: object) -> bool:
    return prompt is not None and not MARK.search(str(prompt))


def _read_and_split(
    settings: Optimize,
    pool: Pool | None,
    sources: Sources,
    earlier: Earlier | None,
) -> tuple[Dataset, Splits, list[str]]:
    """Also returns the warnings that arose."""
    read = partial(resolve.read_examples, settings, prompts=[settings.prompt])
    dataset = read(settings.examples, notes=settings.notes)
    test = None if settings.test is None else read(settings.test)
    splits = split_examples(
        dataset.examples,
        test=test.examples if test else None,
        exemplar_keys=pool.exemplar_keys if pool else None,
        seed=settings.seed,
        want_exemplars=sources.reads_exemplars,
        spare_sets=spare_sets(settings),
        learnt=earlier.lineage["learnt"] if earlier else (),
    )
    warnings = dataset.warnings + (test.warnings if test else []) + splits.warnings
    if pool is not None and len(splits.exemplars) < len(set(pool.exemplar_keys)):
        warnings.append("The pool was made from rows that are not all among these examples.")
    return dataset, splits, warnings


def _possible(sources: Sources, metric: Metric, splits: Splits, sentence: str) -> frozenset[str]:
    """The kinds of growth that were asked for, less those that this task has no use for."""
    grow = set(sources.grow)
    if not sentence:
        grow.discard("format")
    is_labelled = splits.exemplars and all(row.answers for row in splits.exemplars)
    if metric.answer_field is not None or not is_labelled:
        grow.discard("examples")  # Their outputs would not be replies of the kind that is wanted.
    if not (sources.builds or sources.proposes):
        grow -= WRITTEN
    return frozenset(grow)

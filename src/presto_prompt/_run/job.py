"""A job is a prepared task with its live parts: metric, models, program and mode."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from presto_prompt._callables import source_hash
from presto_prompt._calls.budget import Amount
from presto_prompt._data.logs import LoggedReply
from presto_prompt._eval.agreement import to_grade
from presto_prompt._eval.evaluator import Evaluator
from presto_prompt._eval.functions import MOST_CALLS_OF_A_ROW, program_of_function
from presto_prompt._eval.program import Program, program_of
from presto_prompt._eval.requirements import check_labels
from presto_prompt._hashing import digest
from presto_prompt._metrics import Metric
from presto_prompt._metrics.custom import FunctionMetric
from presto_prompt._models.base import Target
from presto_prompt._models.function import FunctionTarget
from presto_prompt._models.own_client import OwnClient
from presto_prompt._run import origin
from presto_prompt._run.folder import REPLY_LIMIT
from presto_prompt._run.modes import Better, choose_mode
from presto_prompt._run.prepare import prepare
from presto_prompt._settings.models import (
    Models,
    cap_of,
    make_baseline_target,
    make_judge,
    make_proposer,
    make_targets,
    shares_a_price,
)
from presto_prompt._settings.settings import DEFAULT_MAX_CALLS, Optimize
from presto_prompt._task import resolve
from presto_prompt._task.programs import load_program, takes_llm
from presto_prompt._task.task import Task
from presto_prompt._task.tools import check_tools
from presto_prompt._writers.composer import Composer
from presto_prompt._writers.proposer import Volunteer

Host = Callable[[Task, Evaluator, Composer], Mapping[str, Sequence[str]]]
"""A framework whose program this is. It gives more texts to try, by the name of their prompt."""

_NO_PRICES = (
    "Only prices show which of two models costs less, so the verdict cannot be `cheaper` without "
    "them. Give --price IN,OUT and --baseline-target-price IN,OUT."
)
_ONE_PRICE = (
    "--price is taken for the price of every target. If theirs differ, give each its own under "
    "[models.NAME] in presto.toml."
)


@dataclass(frozen=True)
class Job:
    settings: Optimize
    task: Task
    metric: Metric
    models: Models
    program: Program
    mode: Better
    host: Host | None
    fingerprint: dict[str, Any]  # all that must stay the same for the run to resume

    @property
    def cap(self) -> Amount:
        return cap_of(self.settings.max_calls or DEFAULT_MAX_CALLS, self.settings.max_cost)

    @property
    def caps(self) -> list[float | None]:
        """As the ledger stores them."""
        return [self.cap.calls, self.settings.max_cost]

    @property
    def votes(self) -> list[LoggedReply]:
        """The logged replies that the judge grades first."""
        return to_grade(self.task.open_log, self.metric, self.cap.calls)

    @property
    def warnings(self) -> list[str]:
        found = self.task.warnings + self.models.warnings()
        if self.settings.goal == "cheaper" and (other := self.models.baseline) is not None:
            prices = [model.price(1, 1) for model in (self.models.target, other)]
            found += [_NO_PRICES] if None in prices or not any(prices) else []
        found += [_ONE_PRICE] * shares_a_price(self.settings)
        return list(dict.fromkeys(found))


def open_job(
    settings: Optimize,
    folder: Path | None = None,
    host: Host | None = None,
    *,
    may_fold: bool = True,
) -> Job:
    """The job, on the folder's stored task if that is this one. Nothing is sent or written."""
    function = load_program(settings)
    own = OwnClient(function) if function and not takes_llm(function) else None
    target, *others = make_targets(settings, own)
    task = _task_for(settings, target, folder, may_fold)
    metric = resolve.restore_metric(settings, task)
    check_labels(settings.requirements, metric, task.open_rows + task.test)
    models = Models(
        target,
        make_judge(settings, metric),
        _proposer(settings) if task.sources.proposes else None,
        None if settings.baseline_target is None else make_baseline_target(settings),
        tuple(others),
    )
    for other in others if function is None else ():
        check_tools(task.open_rows, other, settings)
    program = program_of(task.baseline, task.variables, task.copies_of)
    if function is not None:
        most_calls = (settings.max_calls or DEFAULT_MAX_CALLS) if host else MOST_CALLS_OF_A_ROW
        program = program_of_function(function, task.baseline, most_calls)
    mode = choose_mode(settings, task, models, is_hosted=host is not None)
    fingerprint = task.origin.settings | _live_parts(models, metric, function)
    fingerprint |= {"the examples": task.origin.rows, REPLY_LIMIT: settings.max_tokens}
    return Job(settings, task, metric, models, program, mode, host, fingerprint)


def _task_for(settings: Optimize, target: Target, folder: Path | None, may_fold: bool) -> Task:
    stored = Task.read(folder) if folder else None
    if stored is None or stored.origin.settings != origin.settings_of(settings):
        return prepare(settings, target, None if stored else folder, may_fold=may_fold)
    if stored.origin.files is not None and stored.origin.files == origin.files_of(settings):
        return stored
    task = prepare(settings, target, may_fold=may_fold)
    return stored if task.origin.rows == stored.origin.rows else task


def _proposer(settings: Optimize) -> Target:
    proposer = make_proposer(settings)
    is_unasked = settings.proposer is None and settings.method == "auto"
    return Volunteer(proposer) if is_unasked and isinstance(proposer, FunctionTarget) else proposer


def _live_parts(models: Models, metric: Metric, function: object) -> dict[str, Any]:
    """What can change under the same settings: an address, weights, or a function's source."""
    named = {
        origin.TARGET: models.target,
        "--judge": models.judge,
        "the proposer": models.proposer,
        "the baseline's model": models.baseline,
    }
    named |= {f"--target number {n}": other for n, other in enumerate(models.others, 2)}
    return {name: digest(model and model.fingerprint()) for name, model in named.items()} | {
        "the metric's source": digest(isinstance(metric, FunctionMetric) and metric.identity),
        "--program": function and source_hash(function),
    }

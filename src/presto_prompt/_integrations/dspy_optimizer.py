"""Optimise a DSPy program: each predictor's instruction is one of its named prompts."""

import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import dspy
from dspy.teleprompt.teleprompt import Teleprompter

from presto_prompt._api import optimize_in
from presto_prompt._callables import definition
from presto_prompt._data.exemplars import USUAL_COUNT
from presto_prompt._errors import CapReachedError, InputError
from presto_prompt._eval.evaluator import Evaluator
from presto_prompt._files import cache_dir
from presto_prompt._integrations.dspy_rows import INPUT, OUTPUT, Rows, seen_by
from presto_prompt._integrations.dspy_runner import (
    Runner,
    Turnstile,
    testing_afresh,
    with_instructions,
    with_two_arguments,
)
from presto_prompt._models.resolve import ModelSpec
from presto_prompt._results import Result
from presto_prompt._settings.extras import explaining_missing_packages
from presto_prompt._settings.settings import DEFAULT_MAX_CALLS, Optimize
from presto_prompt._signals import sigterm_as_ctrl_c
from presto_prompt._task.task import Task
from presto_prompt._whitebox.pooling import make_pool, make_recipe, open_whitebox
from presto_prompt._writers.cleaning import clean
from presto_prompt._writers.composer import Composer

_GUIDANCE = "DSPy adds the fields and the reply's format to each prompt. Say nothing about either."


class Presto(Teleprompter):
    """Searches for the predictors' instructions, and keeps them only if they win on sealed rows.

    Args:
        metric: `metric(example, prediction)`: a bool, a number from 0 to 1, or a prediction with
            such a `score`, and perhaps `feedback` for the proposer. Further arguments are None.
        max_calls: A hard cap on the LM calls of one `compile`, the metric's included.
        proposer: The `dspy.LM`, or the name of a model, that writes instructions. By default it
            is the program's own LM, unless `whitebox` or `pool_size` is given.
        whitebox, pool_size, seed, quiet: As in `presto_prompt.optimize`.
        candidates: More instructions to try: a list, or lists by predictor name.
        num_threads: Runs of the program at a time; by default DSPy's setting.
        out: Where each `compile` makes its run's folder; by default in the cache.
    """

    def __init__(
        self,
        metric: Callable[..., Any],
        *,
        max_calls: int = DEFAULT_MAX_CALLS,
        proposer: dspy.BaseLM | ModelSpec | None = None,
        whitebox: str | None = "auto",
        pool_size: int | None = None,
        candidates: Sequence[str] | Mapping[str, Sequence[str]] = (),
        num_threads: int | None = None,
        seed: int = 0,
        out: str | PathLike[str] | None = None,
        quiet: bool = False,
    ) -> None:
        self._grade = with_two_arguments(metric)
        self._metric, self._candidates, self._proposer = metric, candidates, proposer
        is_default = whitebox == "auto" and pool_size is None
        self._proposes = is_default or proposer is not None
        self._builds = not is_default and whitebox not in (None, "none")
        self._settings = Optimize(
            None,
            target=metric,
            max_calls=max_calls,
            whitebox=whitebox,
            pool_size=pool_size,
            concurrency=num_threads,
            seed=seed,
            out=out,
            quiet=quiet,
        )

    def compile(
        self,
        student: dspy.Module,
        *,
        trainset: Sequence[dspy.Example],
        teacher: dspy.Module | None = None,
        valset: Sequence[dspy.Example] | None = None,
    ) -> dspy.Module:
        """A copy of `student`, whose `presto_results` holds a `Result` by predictor name.

        `valset` is the sealed test. Without it, about a third of `trainset` is, or a small one is
        cross-validated. A `teacher` is not used, since no demos are made.
        """
        program, rows = student.deepcopy(), Rows(trainset, valset)
        given, runner = self._candidates_by_name(program), Runner(program, self._grade, rows)
        predictors = {name: p for name, p in program.named_predictors() if name in given}

        def alternatives(
            task: Task, evaluator: Evaluator, composer: Composer
        ) -> dict[str, list[str]]:
            runner.sealed = {
                row.inputs[INPUT] for row in task.test + task.open_rows * bool(task.fold)
            }
            pools = self._pools(predictors, rows, runner, task, evaluator) if self._builds else {}
            return {
                slot.name: given[slot.name]
                + [
                    composer.restored(text, task.template, slot)
                    for text in pools.get(slot.name, ())
                    if not task.privacy.is_broken_by(text)
                ]
                for slot in task.template.slots
            }

        settings = self._settings_for(program, predictors, rows, runner)
        parent = Path(self._settings.out or cache_dir() / "runs").expanduser()
        parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="dspy-", dir=parent))
        try:
            with explaining_missing_packages(), sigterm_as_ctrl_c(), testing_afresh():
                result = optimize_in(folder, settings, alternatives)
        except CapReachedError:
            warnings.warn(
                "The LM calls ran out before the test, and the program keeps its instructions. "
                "Raise max_calls.",
                stacklevel=2,
            )
            result = Result.load(folder)
        # The LMs of `program` have rows in their history, which DSPy would save.
        compiled = with_instructions(student, result.prompts)
        compiled.presto_results, compiled._compiled = _Unsaved(_by_predictor(result)), True
        return compiled

    def _settings_for(
        self,
        program: dspy.Module,
        predictors: Mapping[str, dspy.Predict],
        rows: Rows,
        runner: Runner,
    ) -> Optimize:
        def metric(reply: str, inputs: dict[str, str]) -> Any:
            return runner.grades[inputs[INPUT], reply]

        metric.__qualname__ = definition(self._metric).__qualname__
        changes = {
            "examples": rows.train,
            "test": rows.test,
            "input": INPUT,
            "output": OUTPUT,
            "program": runner.run,
            "prompts": {name: p.signature.instructions for name, p in predictors.items()},
            "target": Turnstile(program),
            "metric": metric,
            "whitebox": "none",
            "pool_size": None,
            "candidates": (),
            "concurrency": self._settings.concurrency or dspy.settings.num_threads,
        }
        settings = self._settings.model_copy(update=changes)
        if not self._proposes:
            return settings
        proposer = self._proposer or [*predictors.values()][-1].lm or dspy.settings.lm
        if proposer is None:
            raise InputError("No LM is loaded. Call dspy.configure(lm=...), or give a proposer.")
        if isinstance(proposer, dspy.BaseLM):
            proposer = _Writing(proposer)
        # Examples and a format sentence would contradict the adapter's own.
        writing = {"proposer": proposer, "grow": "rewrites,repairs", "guidance": _GUIDANCE}
        return settings.model_copy(update=writing)

    def _candidates_by_name(self, program: dspy.Module) -> dict[str, list[str]]:
        """For each predictor that has something to try, in the program's order."""
        names, given = [name for name, _ in program.named_predictors()], self._candidates
        if not names:
            raise InputError("The program has no predictor. Give a module that holds a Predict.")
        by_name = given if isinstance(given, Mapping) else dict.fromkeys(names, given)
        if unknown := [name for name in by_name if name not in names]:
            raise InputError(f"candidates names {unknown[0]!r}. Use one of: {', '.join(names)}.")
        if any(isinstance(texts, str) for texts in by_name.values()):
            raise InputError("candidates holds a bare str. Give a list of instructions.")
        names = [name for name in names if self._proposes or self._builds or by_name.get(name)]
        if not names:
            raise InputError('With whitebox="none" there is nothing to try. Give candidates.')
        return {name: list(by_name.get(name, ())) for name in names}

    def _pools(
        self,
        predictors: Mapping[str, dspy.Predict],
        rows: Rows,
        runner: Runner,
        task: Task,
        evaluator: Evaluator,
    ) -> dict[str, list[str]]:
        """What the white box infers from each predictor's own calls, the commonest first."""
        whitebox, session = open_whitebox(self._settings, None), evaluator.session
        exemplars, pools = task.open_rows[:USUAL_COUNT], {}
        evaluator.score([(task.baseline, row) for row in exemplars])
        for name, predictor in predictors.items():
            seen = (
                seen_by(predictor, rows.examples[text], runner.calls_on.get(text, {}).get(name))
                for text in (row.inputs[INPUT] for row in exemplars)
            )
            shown = list(filter(None, seen)) or exemplars
            recipe = make_recipe(self._settings, whitebox, shown)
            session.begin("pool", recipe.size)
            pool, inputs = make_pool(recipe, whitebox, session.advance), [*rows.examples]
            ranked = sorted(zip(-pool.sizes, pool.instructions, strict=True))
            cleaned = (clean(text, inputs, predictor.signature.instructions) for _, text in ranked)
            pools[name] = [text for text, fault in cleaned if not fault]
        return pools


class _Writing:
    """An LM as a proposer."""

    def __init__(self, lm: dspy.BaseLM) -> None:
        self._lm, self.__qualname__ = lm, lm.model

    def __call__(self, text: str) -> str | None:
        """As one text, since only that form takes the LM's own settings."""
        (output, *_) = self._lm(text)
        return output.get("text") if isinstance(output, dict) else output


class _Unsaved(dict[str, Result]):
    """Pickled as an empty dict, since results hold the test rows and need presto to load."""

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, ()

    def __deepcopy__(self, memo: object) -> "_Unsaved":
        return _Unsaved(self)


def _by_predictor(result: Result) -> dict[str, Result]:
    """The one verdict, with each predictor's own texts."""
    winner = result._record.winning.texts if result.winner is not None else {}
    return {
        name: replace(result, _prompt=text, winner=winner.get(name), _instruction=text)
        for name, text in result.prompts.items()
    }

"""A DSPy program as a function of named prompts, with its metric."""

import inspect
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import dspy
from dspy.utils.callback import BaseCallback
from dspy.utils.exceptions import (
    AdapterParseError,
    ContextWindowExceededError,
    LMError,
    is_retryable_lm_error,
)

from presto_prompt._callables import users_traceback
from presto_prompt._calls.caller import LostError
from presto_prompt._errors import InputError, StoppedError
from presto_prompt._eval.functions import Halt
from presto_prompt._eval.program import Step, Trace
from presto_prompt._integrations.dspy_rows import INPUT, Rows, as_text
from presto_prompt._messages import Message, estimate_tokens
from presto_prompt._models.answers import Answer
from presto_prompt._models.base import Reply
from presto_prompt._models.failures import ABOUT_ONE_REQUEST, Failure

_PAUSES = (0, 1, 2, 4, 8, 15)  # seconds before each further try of a run that met an outage


def with_instructions(program: dspy.Module, texts: Mapping[str, str]) -> dspy.Module:
    copy = program.deepcopy()
    for name, predictor in copy.named_predictors():
        if name in texts:
            predictor.signature = predictor.signature.with_instructions(texts[name])
    return copy


def with_two_arguments(metric: Any) -> Callable[[dspy.Example, object], Any]:
    """The metric, given None for any `trace`, `pred_name` and `pred_trace` that it requires."""
    for count in range(4):
        with suppress(TypeError):
            inspect.signature(metric).bind(None, None, *(rest := [None] * count))
            return lambda example, prediction: metric(example, prediction, *rest)
    raise InputError("metric must be a function, as in metric(example, prediction).")


class _Cache:
    """DSPy's cache, but with no reply for a sealed row, whose two sides must be asked alike."""

    def __init__(self, cache: Any) -> None:
        self._cache = cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def get(self, *args: Any, **kwargs: Any) -> Any:
        return None if dspy.settings.get("is_sealed") else self._cache.get(*args, **kwargs)


@contextmanager
def testing_afresh() -> Iterator[None]:
    """Every LM reads `dspy.cache`, also one that a program keeps to itself."""
    cache = dspy.cache
    dspy.cache = _Cache(cache)
    try:
        yield
    finally:
        dspy.cache = cache


class Turnstile:
    """Stands in for the target. DSPy makes its own calls, and each is first let through here."""

    def __init__(self, program: dspy.Module) -> None:
        self.__qualname__ = f"dspy:{type(program).__name__}"

    async def __call__(self, messages: list[Message]) -> str:
        return "ok"


@dataclass(frozen=True)
class _Asking(BaseCallback):
    """Takes each call of any LM through `llm`, which counts it, and ends the run at the cap."""

    llm: Callable[[str], str]

    def on_lm_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        try:
            self.llm(uuid.uuid4().hex)
        except Exception:  # The run is over. DSPy would log this, and make the call.
            raise Halt from None


class Runner:
    """Carries the DSPy settings of the thread that made it to the threads that call it."""

    def __init__(self, program: dspy.Module, metric: Callable[..., Any], rows: Rows) -> None:
        self._metric, self._rows, self._settings = metric, rows, dspy.settings.copy()
        self._variant = lru_cache(32)(lambda texts: with_instructions(program, dict(texts)))
        self._copying = threading.Lock()
        self._traces: dict[object, Trace] = {}
        self.sealed: set[str] = set()
        self.grades: dict[tuple[str, str], Any] = {}
        """By row and output. A run is graded at once, since the metric needs the prediction."""
        self.calls_on: dict[str, dict[str, tuple[Any, Any]]] = {}
        """By row and predictor, the inputs and outputs of its call in the row's first run."""

    def run(
        self, prompts: dict[str, str], inputs: dict[str, str], llm: Callable[[str], str]
    ) -> Trace:
        """The program for `optimize`. Each pair of prompts and row is run once."""
        texts, row = tuple(prompts.items()), inputs[INPUT]
        if (texts, row) not in self._traces:
            with self._copying:
                program = self._variant(texts)
            callbacks = [_Asking(llm), *self._settings["callbacks"]]
            with dspy.context(**{**self._settings, "callbacks": callbacks}):
                self._traces[texts, row] = self._run_with_patience(program, row)
        return self._traces[texts, row]

    def _run_with_patience(self, program: dspy.Module, row: str) -> Trace:
        """An outage is never a score."""
        finished, pauses = len(self._traces), iter(_PAUSES)
        while True:
            try:
                with dspy.context(trace=[], is_sealed=row in self.sealed):
                    return self._run(program, row)
            except LMError as error:
                said = f"The LM raised {type(error).__name__}: {error}"
                if _is_about_one_request(error):
                    return Trace.of("", (), said)
                if not is_retryable_lm_error(error):
                    raise Halt(InputError(f"{said} Check its name, key and settings.")) from error
                if (pause := next(pauses, None)) is None and len(self._traces) > finished:
                    raise Halt(LostError(said)) from error
                if pause is None:
                    raise Halt(StoppedError(f"{said} Compile again later.")) from error
                time.sleep(pause)

    def _run(self, program: dspy.Module, row: str) -> Trace:
        example, prediction, failure = self._rows.examples[row], None, None
        try:
            prediction = program(**example.inputs())
        except AdapterParseError as error:
            failure = f"(unreadable) {error.lm_response}", "DSPy could not parse the reply."
        except ContextWindowExceededError:
            failure = "(too long for the LM)", ""
        except LMError:
            raise
        except Exception as error:
            return Trace.of("", self._steps(program, row), users_traceback(error))
        steps = self._steps(program, row)
        if failure is not None:
            self.grades[row, failure[0]] = 0, failure[1]
            return Trace.of(failure[0], steps)
        fields = prediction.toDict() if isinstance(prediction, dspy.Example) else {"": prediction}
        output = as_text(fields).strip() or "(empty)"
        self.grades[row, output] = self._grade(example, prediction)
        return Trace.of(output, steps)

    def _steps(self, program: dspy.Module, row: str) -> tuple[Step, ...]:
        names = {id(predictor): name for name, predictor in program.named_predictors()}
        steps = []
        for predictor, inputs, outputs in dspy.settings.trace:
            if (name := names.get(id(predictor))) is None:
                continue
            self.calls_on.setdefault(row, {}).setdefault(name, (inputs, outputs.toDict()))
            read, wrote = as_text(inputs), as_text(outputs.toDict())
            tokens = estimate_tokens(predictor.signature.instructions + read)
            reply = Reply(wrote, input_tokens=tokens, output_tokens=estimate_tokens(wrote))
            steps.append(Step([Message(role="user", content=read)], reply, (name,)))
        return tuple(steps)

    def _grade(self, example: dspy.Example, prediction: object) -> Any:
        try:
            grade = self._metric(example, prediction)
        except LMError:
            raise
        except Exception as error:
            problem = f"The metric raised {type(error).__name__}: {error}."
            remedy = "Define it as metric(example, prediction), returning a number from 0 to 1."
            raise Halt(InputError(f"{problem} {remedy}")) from error
        if isinstance(grade, dspy.Prediction):
            return grade.get("score"), str(grade.get("feedback") or "")
        return grade


def _is_about_one_request(error: LMError) -> bool:
    """Whether the provider refused this row alone, as a content filter does."""
    said = {"message": str(error), "code": error.provider_code}
    return Failure(Answer(error.status or 0, {}, str(error)), said).cause() in ABOUT_ONE_REQUEST

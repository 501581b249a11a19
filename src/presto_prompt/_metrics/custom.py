"""Grading by the user's own function."""

import inspect
import math
from collections.abc import Callable, Mapping
from inspect import Parameter, Signature
from numbers import Real
from typing import Any

from presto_prompt._callables import definition, source_hash
from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._metrics.base import Grade, Judge, Metric

_USAGE = "Define it as f(reply, expected); it may also take parameters named inputs and answers."
_PAIR = Signature([Parameter(name, Parameter.POSITIONAL_ONLY) for name in ("reply", "expected")])


class UnusableResultError(InputError):
    """The user's function returned something, and it is no grade."""


class FunctionMetric(Metric):
    """The function's best score over a row's accepted answers."""

    def __init__(self, function: object, name: str | None, answer_field: str | None) -> None:
        name = name or definition(function).__qualname__
        if not callable(function) or inspect.isclass(function):
            raise InputError(f"The metric {name} is not a function. {_USAGE}")
        explanation = f"Your function {name} grades each reply."
        super().__init__(name, explanation, answer_field, source_hash(function))
        self._function = function
        self._wants = _wants(function, name)
        self.needs_labels = any(
            self._wants[role].default is Parameter.empty
            for role in ("expected", "answers")
            if role in self._wants
        )

    async def _grade(self, answer: str, example: Example, judge: Judge | None) -> Grade:
        row = {"reply": answer, "inputs": dict(example.inputs), "answers": list(example.answers)}
        if "expected" not in self._wants or not example.answers:
            return await self._call(row)
        grades = [await self._call(row | {"expected": label}) for label in example.answers]
        return max(grades, key=lambda grade: grade.score)

    async def _call(self, values: dict[str, Any]) -> Grade:
        args, kwargs = [], {}
        for role, parameter in self._wants.items():
            if role == "reply" or parameter.kind is Parameter.POSITIONAL_ONLY:
                args.append(values.get(role, parameter.default))
            elif role in values:
                kwargs[parameter.name] = values[role]
        on_reply = f"for the reply {values['reply'][:80]!r}"
        try:
            result = await self._in_thread(lambda: self._function(*args, **kwargs))
            if inspect.isawaitable(result):
                result = await result
        except Exception as error:
            raise InputError(
                f"The metric {self.name} raised {type(error).__name__}: {error}, {on_reply}. "
                "Make it return 0 for a reply that it cannot read."
            ) from error
        grade = _as_grade(result)
        if grade is None:
            fault = InputError if result is None else UnusableResultError
            raise fault(
                f"The metric {self.name} returned {repr(result)[:80]} {on_reply}. "
                'Return True, False or a number from 0 to 1, or {"score": 0.5, "feedback": "why"}.'
            )
        return grade


def _as_grade(result: Any) -> Grade | None:
    """The grade in a score, a (score, feedback) pair or a dictionary with those keys.

    A dictionary's other numbers are its named scores.
    """
    score, feedback, named = result, None, {}
    if isinstance(result, Mapping):
        score, feedback = result.get("score"), result.get("feedback")
        named = {
            str(name): number
            for name, value in result.items()
            if name not in ("score", "feedback")
            and ((number := _number(value)) is not None or value is None)
        }
    elif isinstance(result, tuple) and len(result) == 2:
        score, feedback = result
    score = _number(score)
    if score is not None and 0 <= score <= 1 and isinstance(feedback, str | None):
        return Grade(score, feedback or "", named=named)
    return None


def _number(value: Any) -> float | None:
    """A finite number or a truth value as a float, and anything else as None."""
    if getattr(value, "shape", None) == ():  # a numpy or torch scalar
        value = value.item()
    return float(value) if isinstance(value, Real) and math.isfinite(value) else None


def _wants(function: Callable[..., Any], name: str) -> dict[str, Parameter]:
    """The parameter for each of `reply`, `expected`, `inputs` and `answers` that is asked for."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = list(_PAIR.parameters.values())
    if any(parameter.kind is Parameter.VAR_POSITIONAL for parameter in parameters[:2]):
        parameters[:2] = _PAIR.parameters.values()
    variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    parameters = [parameter for parameter in parameters if parameter.kind not in variadic]
    if not parameters or parameters[0].kind is Parameter.KEYWORD_ONLY:
        raise InputError(f"The metric {name} does not take the reply first. {_USAGE}")
    wants = {"reply": parameters[0]}
    for position, parameter in enumerate(parameters[1:]):
        required = parameter.default is Parameter.empty
        may_be_label = required or (position == 0 and parameter.default in (None, ""))
        if parameter.name in ("expected", "inputs", "answers") and parameter.name not in wants:
            wants[parameter.name] = parameter
        elif may_be_label and "expected" not in wants:
            wants["expected"] = parameter
        elif required:
            raise InputError(f"The metric {name} has the parameter {parameter.name}. {_USAGE}")
    return wants

"""The kinds of answer, each under the name of its metric."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

import regex

from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._metrics import choices, forms, maths, numbers, structured, text, tool_calls
from presto_prompt._metrics.classes import Classes
from presto_prompt._metrics.extract import final_answer
from presto_prompt._metrics.marks import worked_answer

PATTERN_SECONDS = 2.0
_THINK = "Think step by step, and write each step briefly. Then end with"


@dataclass(frozen=True)
class Kind:
    """How an answer is read from a reply and scored against one label.

    `read` returns None for a reply that fails to do what `needs` says.
    """

    explanation: str
    score: Callable[[Any, str], float]
    read: Callable[[str, Example, Classes], Any] = lambda reply, row, classes: reply
    needs: str = "state one answer"
    class_of: Callable[[str], str | None] = text.normalise
    label_kind: str = "text"
    accepts: Callable[[str], object] = lambda label: True
    feedback: Callable[[Any, str], str] = lambda found, label: ""
    named: Callable[[Any, str], dict[str, float | None]] = lambda found, label: {}
    format_sentence: Callable[[Sequence[Example]], str] = lambda rows: ""
    think_first: str = ""
    must_equal_label: bool = False
    is_slow: bool = False


def kind_named(spec: str) -> Kind:
    name, _, argument = spec.partition(":")
    if name in _WITH_ARGUMENT:
        return _WITH_ARGUMENT[name](argument)
    if argument:
        raise InputError(f"The metric {name} takes no argument. Write --metric {name}.")
    return _PLAIN[name]


def _number(argument: str) -> Kind:
    parsed = re.fullmatch(r"(\d*\.?\d+(?:[eE][-+]?\d{1,3})?)(%?)", argument or "0")
    if not parsed:
        raise InputError(f"{argument!r} is no tolerance. Write --metric number:0.01 or number:5%.")

    def score(found: numbers.Readings, label: str) -> float:
        wanted = numbers.of_label(label) or Fraction(0)
        allowed = Fraction(parsed[1]) * (abs(wanted) / 100 if parsed[2] else 1)
        return float(any(abs(value - wanted) <= allowed for value in found))

    def class_of(answer: str) -> str | None:
        found = numbers.answered(answer)
        return f"{Decimal(found[0].numerator) / found[0].denominator:f}" if found else None

    within = f"be within {argument} of" if argument else "equal"
    return Kind(
        f"The number that the reply gives as its answer must {within} the label.",
        score,
        lambda reply, row, classes: numbers.answered(
            reply, "\n".join(row.inputs.values()), is_year=classes.are_years
        ),
        "state one number as its answer",
        class_of,
        "one number, or a solution that ends in one",
        lambda label: numbers.of_label(label) is not None,
        format_sentence=lambda rows: "Answer with only the number.",
        think_first=f"{_THINK} the line Answer: and the number.",
    )


def _regex(argument: str) -> Kind:
    if not argument:
        return Kind(
            "Each label is a regular expression that must be found in the reply.",
            lambda reply, label: float(_captured(label, reply) is not None),
            label_kind="a regular expression",
            accepts=lambda label: _pattern_error(label) is None,
            is_slow=True,
        )
    if error := _pattern_error(argument):
        raise InputError(f"{argument!r} is no regular expression: {error}. Correct --metric.")
    return Kind(
        f"What {argument} first captures in the reply must equal the label.",
        text.exact,
        lambda reply, row, classes: _captured(argument, reply),
        f"match the pattern {argument}",
        lambda answer: text.normalise(_captured(argument, answer) or answer),
        is_slow=True,
    )


@lru_cache(maxsize=4096)
def _captured(pattern: str, reply: str) -> str | None:
    """The first group of the first match, or all of it. A search that never ends finds nothing."""
    try:
        match = regex.search(pattern, reply.strip(), timeout=PATTERN_SECONDS, concurrent=True)
    except TimeoutError:
        return None
    return match and next((group for group in match.groups() if group is not None), match[0])


def _pattern_error(pattern: str) -> str | None:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        return str(error)
    return None


def _whole(explanation: str, score: Callable[[str, str], float], **more: Any) -> Kind:
    return Kind(explanation, score, format_sentence=forms.one_of, must_equal_label=True, **more)


def _result(label: str) -> str:
    return worked_answer(label) or text.undressed(label)


_FORGIVEN = "apart from letter case, outer space and a final full stop"
_PLAIN = {
    "exact": _whole(f"The reply must equal the label, {_FORGIVEN}.", text.exact),
    "strict": _whole(
        "The reply must equal the label, in letter case and punctuation too.",
        text.strict,
        class_of=text.tidy,
    ),
    "balanced": _whole(
        f"Each class counts equally, however rare; the reply must equal the label, {_FORGIVEN}.",
        text.exact,
    ),
    "contains": Kind(
        "The reply must state the label, in any sentence.",
        lambda is_stated, label: float(is_stated),
        lambda reply, row, classes: classes.states(reply, row.answers),
        "state one of the labels as its answer",
    ),
    "f1": Kind("The score is the F1 of the reply's and the label's words.", text.token_f1),
    "chrf": Kind(
        "The score is chrF, the overlap of the reply's and the label's character n-grams.",
        text.chrf,
    ),
    "set": Kind(
        "The score is the F1 of the reply's and the label's items, in any order.",
        structured.same_set,
    ),
    "ordered": Kind(
        "The reply must list the label's items, in the same order.",
        lambda reply, label: float(structured.items(reply) == structured.items(label)),
    ),
    "choice": Kind(
        "The reply must pick the label's option letter, and no other.",
        lambda letter, label: float(letter == choices.of_label(label)),
        lambda reply, row, classes: choices.choice(reply, choices.options(row)),
        "pick one option",
        choices.choice,
        "an option letter such as B or (B)",
        choices.of_label,
        format_sentence=lambda rows: "Answer with only the letter.",
        think_first=f"{_THINK} the line Answer: and the letter.",
    ),
    "final": Kind(
        "The reply's final answer must equal the label's. Any working before it is ignored.",
        lambda found, label: text.exact(found, _result(label)),
        lambda reply, row, classes: final_answer(reply, list(map(_result, row.answers))),
        class_of=lambda answer: text.normalise(final_answer(answer) or answer),
        format_sentence=lambda rows: "End with the line Answer: and your answer.",
        think_first=f"{_THINK} the line Answer: and your answer.",
    ),
    "math": Kind(
        "The reply's final answer must equal the label's as mathematics, however it is written.",
        maths.same_value,
        lambda reply, row, classes: maths.latex(reply),
        class_of=maths.latex,
        format_sentence=lambda rows: "End with the answer in \\boxed{}.",
        think_first=f"{_THINK} the answer in \\boxed{{}}.",
        is_slow=True,
    ),
    "json": Kind(
        "The reply must be JSON, and scores the share of fields that match the label's. "
        "A list scores by its items, in any order.",
        structured.json_score,
        lambda reply, row, classes: structured.parse_json(reply),
        "be one JSON object or array and nothing else",
        label_kind="a JSON object or array",
        accepts=lambda label: structured.parse_json(label) is not None,
        feedback=structured.json_faults,
        format_sentence=forms.with_keys,
    ),
    tool_calls.NAME: Kind(
        "The reply must call the label's tools, in any order, with equal arguments. "
        "Where the label is text, it must call none.",
        tool_calls.score,
        class_of=tool_calls.names,
        feedback=tool_calls.faults,
        named=tool_calls.named_scores,
    ),
}
_WITH_ARGUMENT = {"number": _number, "regex": _regex}

NAMES = (*_PLAIN, *_WITH_ARGUMENT)

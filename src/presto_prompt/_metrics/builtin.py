"""The metrics that compare a reply with the labels, by name."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._metrics import choices, extract, final, maths, structured, text, tool_calls
from presto_prompt._metrics.base import Grade, Judge, Metric
from presto_prompt._metrics.classes import Classes


@dataclass(frozen=True)
class Comparison:
    """How a reply is scored against one label, and which labels allow it."""

    explanation: str
    score: Callable[[str, str], float]
    class_of: Callable[[str], str] = text.normalise
    label_kind: str = "text"
    accepts: Callable[[str], bool] = lambda label: True
    balanced: bool = False
    is_slow: bool = False
    feedback: Callable[[str, str], str] = lambda reply, label: ""


class LabelMetric(Metric):
    """The best score over a row's accepted answers.

    With `needs_every_answer`, a row's answers are one list of labels instead.
    A label of a kind that the comparison cannot read is compared as by `exact`.
    """

    def __init__(
        self,
        spec: str,
        labels: Sequence[str],
        answer_field: str | None,
        *,
        needs_every_answer: bool = False,
    ) -> None:
        self.comparison = _comparison(spec)
        super().__init__(spec, self.comparison.explanation, answer_field)
        self.labels = labels
        self._needs_every_answer = needs_every_answer

    @cached_property
    def classes(self) -> Classes:
        """The labels as classes. For lists of labels, their items are the classes."""
        if self.name == "set":
            return Classes([item for label in self.labels for item in structured.items(label)])
        return Classes(self.labels)

    def weights(self, examples: Sequence[Example]) -> list[float]:
        if not self.comparison.balanced:
            return super().weights(examples)
        names = [self.label(example.answers[0]) for example in examples]
        return self.classes.balancing_weights(names)

    def bare(self, example: Example) -> Example:
        example = super().bare(example)
        if self._needs_every_answer and len(example.answers) > 1:
            return replace(example, answers=(structured.as_text(list(example.answers)),))
        return example

    def compare(self, answer: str, example: Example) -> Grade:
        """Grade an answer against a row whose labels are bare."""
        grades = [self._against(answer, label, example) for label in example.answers]
        return max(grades, key=lambda grade: grade.score)

    async def _grade(self, answer: str, example: Example, judge: Judge | None) -> Grade:
        if self.comparison.is_slow:
            return await asyncio.to_thread(self.compare, answer, example)
        return self.compare(answer, example)

    def _against(self, answer: str, label: str, example: Example) -> Grade:
        if self.name == "choice":
            answer, label = (choices.as_letter(side, example) for side in (answer, label))
        if self.name == "contains" and self.classes.is_hedged(label, answer):
            return Grade(0.0)
        if not self.comparison.accepts(label):
            return Grade(text.exact(answer, label))
        return Grade(self.comparison.score(answer, label), self.comparison.feedback(answer, label))

    def _class_of(self, answer: str) -> str:
        return self.comparison.class_of(answer)


def _number(argument: str) -> Comparison:
    relative = argument.endswith("%")
    parsed = re.fullmatch(r"(\d*\.?\d+(?:[eE][-+]?\d{1,3})?)%?", argument or "0")
    if not parsed:
        raise InputError(f"{argument!r} is no tolerance. Write --metric number:0.01 or number:5%.")
    tolerance = Fraction(parsed[1])

    def score(reply: str, label: str) -> float:
        found, wanted = extract.answered_number(reply), extract.label_number(label)
        if found is None or wanted is None:
            return 0.0
        allowed = tolerance * abs(wanted) / 100 if relative else tolerance
        return float(abs(found - wanted) <= allowed)

    def class_of(answer: str) -> str:
        found = extract.answered_number(answer)
        if found is None:
            return text.normalise(answer)
        return f"{Decimal(found.numerator) / found.denominator:f}"

    within = f"be within {argument} of" if argument else "equal"
    return Comparison(
        f"The last number in the reply, unless another is marked as the answer, must {within} "
        "the label.",
        score,
        class_of,
        label_kind="one number, with a point for decimals, or a solution that ends in one",
        accepts=lambda label: extract.label_number(label) is not None,
    )


def _regex(argument: str) -> Comparison:
    if not argument:
        return Comparison(
            "Each label is a regular expression that must be found in the reply.",
            lambda reply, label: float(bool(re.search(label, reply.strip()))),
            label_kind="a regular expression",
            accepts=lambda label: _pattern_error(label) is None,
        )
    if error := _pattern_error(argument):
        raise InputError(f"{argument!r} is no regular expression: {error}. Correct --metric.")
    pattern = re.compile(argument)

    def find(reply: str) -> str | None:
        match = pattern.search(reply.strip())
        if match is None:
            return None
        return next((group for group in match.groups() if group is not None), match[0])

    def score(reply: str, label: str) -> float:
        found = find(reply)
        return 0.0 if found is None else text.exact(found, label)

    return Comparison(
        f"What {argument} first captures in the reply must equal the label.",
        score,
        lambda answer: text.normalise(find(answer) or answer),
    )


def _pattern_error(pattern: str) -> str | None:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        return str(error)
    return None


_FORGIVEN = "apart from letter case, outer space and a final full stop"
_PLAIN = {
    "exact": Comparison(f"The reply must equal the label, {_FORGIVEN}.", text.exact),
    "strict": Comparison(
        "The reply must equal the label, in letter case and punctuation too.",
        text.strict,
        text.tidy,
    ),
    "balanced": Comparison(
        f"Each class counts equally, however rare; the reply must equal the label, {_FORGIVEN}.",
        text.exact,
        balanced=True,
    ),
    "contains": Comparison("The reply must contain the label as whole words.", text.contains),
    "f1": Comparison("The score is the F1 of the reply's and the label's words.", text.token_f1),
    "chrf": Comparison(
        "The score is chrF, the overlap of the reply's and the label's character n-grams.",
        text.chrf,
    ),
    "set": Comparison(
        "The score is the F1 of the reply's and the label's items, in any order.",
        structured.same_set,
    ),
    "choice": Comparison(
        "The reply must pick the label's option letter, and no other.",
        lambda reply, label: float(choices.choice(reply) == choices.choice(label)),
        lambda answer: choices.choice(answer) or text.normalise(answer),
        label_kind="an option letter such as B or (B)",
        accepts=lambda label: choices.choice(label) is not None,
    ),
    "final": Comparison(
        "The reply's final answer must equal the label's. Any working before it is ignored.",
        lambda reply, label: text.exact(final.answer(reply), final.answer(label)),
        lambda answer: text.normalise(final.answer(answer)),
    ),
    "math": Comparison(
        "The reply's final answer must equal the label's as mathematics, however it is written.",
        maths.same_value,
        final.answer,
        is_slow=True,
    ),
    "json": Comparison(
        "The reply must be JSON, and scores the share of fields that match the label's.",
        structured.json_fields,
        label_kind="a JSON object or array",
        accepts=lambda label: structured.parse_json(label) is not None,
        feedback=structured.json_faults,
    ),
    tool_calls.NAME: Comparison(
        "The reply must call the label's tools, in any order, with equal arguments. "
        "Where the label is text, it must call none.",
        tool_calls.score,
        tool_calls.names,
        feedback=tool_calls.faults,
    ),
}
_WITH_ARGUMENT = {"number": _number, "regex": _regex}

NAMES = (*_PLAIN, *_WITH_ARGUMENT)


def _comparison(spec: str) -> Comparison:
    name, _, argument = spec.partition(":")
    if name in _WITH_ARGUMENT:
        return _WITH_ARGUMENT[name](argument)
    if argument:
        raise InputError(f"The metric {name} takes no argument. Write --metric {name}.")
    return _PLAIN[name]

"""What every metric shares: the answer field, the accepted answers and the row weights."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from presto_prompt._data.example import Example
from presto_prompt._messages import Message
from presto_prompt._metrics.structured import bare_label, read_field
from presto_prompt._metrics.text import normalise

Judge = Callable[[list[Message]], Awaitable[str]]

NO_FIELD = "(no answer field)"


@dataclass(frozen=True)
class Grade:
    """A score from 0 to 1, and what the grader said about it, if anything."""

    score: float
    feedback: str = ""


class Metric(ABC):
    """Grades one reply from 0 to 1. `identity` is a JSON value that changes when grading does."""

    needs_judge = False
    needs_labels = True
    rubric: str | None = None
    """What the user told the judge to look for."""

    def __init__(
        self, name: str, explanation: str, answer_field: str | None, settings: object = None
    ) -> None:
        self.name = name
        self.answer_field = answer_field
        self.identity: object = {"name": name, "settings": settings, "answer_field": answer_field}
        self.explanation = explanation
        if answer_field is not None:
            self.explanation += (
                f" Only the JSON field {answer_field} is graded; a reply without it scores 0."
            )

    async def grade(self, reply: str, example: Example, judge: Judge | None = None) -> Grade:
        """The reply's grade. Its score is NaN if the judge's answer cannot be read."""
        answer = self.answer_in(reply)
        if answer is None:
            return Grade(0.0)
        return await self.grade_answer(answer, example, judge)

    async def grade_answer(
        self, answer: str, example: Example, judge: Judge | None = None
    ) -> Grade:
        """The grade of an answer that needs no field taken from it."""
        return await self._grade(answer, self.bare(example), judge)

    def weights(self, examples: Sequence[Example]) -> list[float]:
        """How much each row counts towards the mean. The weights average 1."""
        return [1.0] * len(examples)

    def label(self, reply_or_answer: str, *, is_reply: bool = False) -> str:
        """The class for a confusion matrix. With `is_reply`, a missing field is its own class."""
        if is_reply and self.answer_in(reply_or_answer) is None:
            return NO_FIELD
        return self._class_of(bare_label(reply_or_answer, self.answer_field))

    def judge_messages(self, reply: str, example: Example) -> list[Message]:
        """What grading this reply would send to the judge."""
        return []

    def answer_in(self, reply: str) -> str | None:
        """The part of the reply that is graded, or None if it lacks the answer field."""
        return reply if self.answer_field is None else read_field(reply, self.answer_field)

    def bare(self, example: Example) -> Example:
        """The row with its labels reduced to their answer field."""
        answers = tuple(bare_label(answer, self.answer_field) for answer in example.answers)
        return replace(example, answers=answers)

    @abstractmethod
    async def _grade(self, answer: str, example: Example, judge: Judge | None) -> Grade:
        """Grade an answer, after the answer field was taken from the reply and the labels."""

    def _class_of(self, answer: str) -> str:
        return normalise(answer)

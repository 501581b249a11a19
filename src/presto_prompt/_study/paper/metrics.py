"""The benchmark's own metrics. They call 3.14 and 3.99 equal, so they serve nothing else."""

import re
import string
from collections import Counter
from collections.abc import Callable, Sequence

from presto_prompt._data.example import Example
from presto_prompt._metrics import Grade, Judge, Metric

_PUNCTUATION = str.maketrans("-", " ", string.punctuation.replace("-", ""))


def normalise(text: str) -> str:
    for phrase in (" and ", "Sentence 1:", "Sentence 2:"):
        text = text.replace(phrase, " ")
    return text.strip().partition("\n")[0].partition(".")[0].lower().translate(_PUNCTUATION)


def _f1(answer: str, label: str) -> float:
    written, wanted = answer.split(), label.split()
    common = (Counter(written) & Counter(wanted)).total()
    return 2 * common / (len(written) + len(wanted)) if common else 0.0


METRICS: dict[str, Callable[[str, str], float]] = {
    "exact": lambda answer, label: answer == label,
    "f1": _f1,
    "set": lambda answer, label: set(answer.split()) == set(label.split()),
    "contains": lambda answer, label: bool(re.search(rf"\b{re.escape(label)}\b", answer)),
}


def grade(metric: str, answer: str, accepted: Sequence[str]) -> float:
    """The best score over a row's accepted answers."""
    return float(max(METRICS[metric](normalise(answer), normalise(label)) for label in accepted))


class PaperMetric(Metric):
    def __init__(self, kind: str) -> None:
        super().__init__(f"the paper's {kind}", "The paper's metric.", None)
        self._kind = kind

    async def _grade(self, answer: str, example: Example, judge: Judge | None) -> Grade:
        return Grade(grade(self._kind, answer, example.answers))

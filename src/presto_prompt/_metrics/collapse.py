"""Notice a prompt that scores well by neglecting classes."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from presto_prompt._data.example import Example
from presto_prompt._data.readers.table import first_few, quoted
from presto_prompt._metrics.base import Metric
from presto_prompt._metrics.classes import Classes

_NEARLY_ALL = 0.9


def one_answer(
    metric: Metric, replies: Sequence[str], rows: Sequence[Example], scores: Sequence[float]
) -> str | None:
    """The answer that a prompt gives to nearly every row, even to those where it is wrong.

    Only rows with another label can show this, since a right prompt may also say "ok" to 99%.
    """
    graded = [
        (metric.label(reply, is_reply=True), {metric.label(a) for a in row.answers}, score)
        for reply, row, score in zip(replies, rows, scores, strict=True)
        if row.answers and not math.isnan(score)
    ]
    if not graded:
        return None
    answer, count = Counter(said for said, _, _ in graded).most_common(1)[0]
    mistyped = Classes([label for _, labels, _ in graded for label in labels]).mistyped
    others = [
        (said, score)
        for said, labels, score in graded
        if answer not in {mistyped.get(label, label) for label in labels}
    ]
    same = [score for said, score in others if said == answer]
    if not same or count < _NEARLY_ALL * len(graded) or len(same) < _NEARLY_ALL * len(others):
        return None
    # A judge or a function may accept one reply for many labels.
    return answer if fmean(same) < 0.9 else None


def collapsed_classes(
    metric: Metric,
    rows: Sequence[Example],
    scores: Sequence[float],
    baseline_scores: Sequence[float],
) -> list[str]:
    """A sentence for each class whose recall fell to half or less, the worst first.

    The loss must be three rows or more, or else two that are all that the baseline got right.
    """
    by_class: dict[str, list[tuple[float, float]]] = defaultdict(list)
    spelling = {}
    for row, score, baseline in zip(rows, scores, baseline_scores, strict=True):
        if row.answers and not math.isnan(score + baseline):
            name = metric.label(row.answers[0])
            by_class[name].append((score, baseline))
            spelling[name] = metric.bare(row).answers[0]
    fallen = []
    for name, pairs in by_class.items():
        now, before = (math.fsum(side) for side in zip(*pairs, strict=True))
        if 2 * now <= before and (before - now >= 3 or (now == 0 and before >= 2)):
            sentence = (
                f"On the {len(pairs):,} rows labelled {quoted([spelling[name]])}, recall falls "
                f"from {before / len(pairs):.0%} to {now / len(pairs):.0%}."
            )
            fallen.append(((now - before) / len(pairs), sentence))
    return first_few([sentence for _, sentence in sorted(fallen)], "classes collapse")

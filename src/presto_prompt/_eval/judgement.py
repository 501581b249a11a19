"""From the final test to a verdict: a higher score is not enough if the winner does harm."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from presto_prompt._data.example import Example
from presto_prompt._data.exemplars import all_labels, class_of
from presto_prompt._eval.paired import Paired
from presto_prompt._eval.requirements import Measured, measure_arm
from presto_prompt._eval.verdict import Comparison, Verdict, compare
from presto_prompt._metrics import Metric, collapsed_classes, content_score, label_set, one_answer
from presto_prompt._settings.requirement import Requirement

_PRICE_RATIOS = (1, 10)  # the least and the most that an output token costs, in input tokens


@dataclass(frozen=True)
class Judgement:
    comparison: Comparison
    verdict: Verdict
    objection: str | None  # why the winner is not recommended, whatever its score
    content: Comparison | None  # crediting a right answer in any form, if that changes a score
    commonest: tuple[str, float] | None  # the commonest label, and the score of always giving it
    collapsed: list[str]  # a sentence for each class whose recall collapsed
    measured: list[tuple[Measured, Measured]]  # each requirement, for the baseline and the winner


def judge(
    test: Paired,
    metric: Metric,
    open_rows: Sequence[Example],
    look: int,
    margin: float | None,
    has_two_models: bool = False,
    requirements: Sequence[Requirement] = (),
) -> Judgement:
    """With a `margin`, a winner that is known to cost less need only be no worse than that."""
    comparison, commonest = test.compare(-1, look), _commonest(test, open_rows)
    baseline, winner = (_content_scores(test, metric, arm) for arm in (0, -1))
    old, new = (measure_arm(requirements, metric, test, arm) for arm in (0, -1))
    content, measured = None, list(zip(old, new, strict=True))
    if (baseline, winner) != (test.scores(0), test.scores(-1)):
        content = compare(winner, baseline, test.weights, test.clusters)
    if len(test.rollouts) == 1:
        comparison = replace(comparison, interval=(0.0, 0.0))
        return Judgement(comparison, "keep", None, content, commonest, [], measured)

    verdict, objection = comparison.verdict, None
    if margin is not None and _saves(test, has_two_models):
        verdict = at_no_loss(comparison, margin)
    if broken := [each.in_words("it") for each in new if each.met is False]:
        verdict, objection = "keep", ", and ".join(broken)
    elif answer := one_answer(metric, test.outputs(-1), test.rows, test.scores(-1)):
        verdict, objection = "keep", f'it answers "{answer}" to nearly everything'
    elif content is not None and content.gain < -(margin or 0) < comparison.gain:
        verdict, objection = "keep", "its replies have a better form, but are right less often"
    elif verdict == "cheaper" and comparison.score <= max(margin or 0, (commonest or ("", 0))[1]):
        verdict, objection = "keep", "a prompt that does nothing useful would score as well"
    collapsed = collapsed_classes(metric, test.rows, winner, baseline)
    return Judgement(comparison, verdict, objection, content, commonest, collapsed, measured)


def at_no_loss(comparison: Comparison, margin: float) -> Verdict:
    """A test of non-inferiority: the whole interval must lie above minus the margin."""
    if comparison.interval[0] > -margin:
        return "cheaper"
    return "unclear" if comparison.gain > -margin else "keep"


def _saves(test: Paired, has_two_models: bool) -> bool:
    """Without dollars, only one model's tokens compare, and they must save at any usual price."""
    old, new = test.usage(0), test.usage(-1)
    if old.cost is not None and new.cost is not None and (old.cost or new.cost):
        return new.cost < old.cost
    read, written = old.input_tokens - new.input_tokens, old.output_tokens - new.output_tokens
    return not has_two_models and all(read + ratio * written > 0 for ratio in _PRICE_RATIOS)


def _content_scores(test: Paired, metric: Metric, arm: int) -> list[float]:
    pairs = zip(test.rollouts[arm], test.rows, strict=True)
    return [max(r.score, content_score(metric, r.output, row) or 0) for r, row in pairs]


def _commonest(test: Paired, open_rows: Sequence[Example]) -> tuple[str, float] | None:
    spelling = dict(zip(all_labels(open_rows), label_set(open_rows), strict=True))
    if len(spelling) < 2:
        return None
    weights = defaultdict[str, float](float)
    for row, weight in zip(test.rows, test.weights, strict=True):
        weights[class_of(row)] += weight
    label = max(spelling, key=weights.__getitem__)
    return spelling[label], weights[label] / float(np.sum(test.weights))

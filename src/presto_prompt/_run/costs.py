"""What a call with each candidate costs, and which candidates no other beats on that and score."""

from presto_prompt._eval.usage import Usage
from presto_prompt._history.history import History
from presto_prompt._models.base import Target
from presto_prompt._run.record import FrontierPoint
from presto_prompt._writers.shortening import BRIEFLY

_OUTPUT_IN_INPUT_TOKENS = 4  # the usual ratio of their prices
_FEWEST_ROWS = 8  # for a place on the frontier


def expected_costs(history: History, target: Target) -> list[float]:
    """In input tokens, less those that every candidate has. A new one replies as its parent did."""
    read, written = target.price(10**6, 0), target.price(0, 10**6)
    ratio = written / read if read and written else _OUTPUT_IN_INPUT_TOKENS
    replies: list[float] = []
    for number, candidate in enumerate(history.candidates):
        parent = candidate.parent or 0
        if usage := history.usage_of(number):
            replies.append(usage.output_tokens)
        elif not replies:
            replies.append(0)
        else:
            asks_for_less = (
                BRIEFLY in candidate.prompt.text and BRIEFLY not in history.candidates.texts[parent]
            )
            replies.append(0 if asks_for_less else replies[parent])
    return [c.prompt.tokens + ratio * n for c, n in zip(history.candidates, replies, strict=True)]


def frontier(history: History) -> list[FrontierPoint]:
    """The cheapest first. Cost is in dollars where there is a price, and else in tokens."""
    scores = history.search.scores
    enough = min(_FEWEST_ROWS, max(map(len, scores.values()), default=0))
    measured = [(n, history.usage_of(n)) for n in history.ranking() if len(scores[n]) >= enough]
    points = [_point(history, number, usage) for number, usage in measured if usage]
    kept: list[FrontierPoint] = []
    for point in sorted(points, key=lambda p: (p.cost or 0, p.tokens, -p.score)):
        if not kept or point.score > kept[-1].score:
            kept.append(point)
    return kept


def _point(history: History, number: int, usage: Usage) -> FrontierPoint:
    return FrontierPoint(
        candidate=number,
        instruction=history.candidates.texts[number],
        score=history.search.mean(number),
        rows=len(history.search.scores[number]),
        tokens=usage.tokens,
        cost=usage.cost,
    )

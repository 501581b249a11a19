"""Give each open row a role: an example, a row to race on, or a row to learn from.

The race's rows are in no candidate, and no mistake on them is shown to a writer. So every
candidate can be compared with every other on them.
"""

import random
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from presto_prompt._data.exemplars import tokens
from presto_prompt._data.personal import Privacy
from presto_prompt._errors import InputError
from presto_prompt._task.rows import OpenRows
from presto_prompt._task.sources import Sources

_USUAL_EXAMPLES = 32
_EXAMPLES_OF_A_TOPIC = 3
_TOKENS_OF_EXAMPLES = 2000
_TOKENS_TO_COVER_THE_TOPICS = 6000
_ROWS_TO_CHOOSE_FROM = 200  # of one topic
_FEWEST_ROWS_TO_DIVIDE = 40


@dataclass(frozen=True)
class Roles:
    """Indices among the open rows. With few rows, `learning` holds the race's too."""

    examples: tuple[int, ...]
    race: list[int]
    learning: list[int]


def assign_roles(
    rows: OpenRows,
    exemplars: int,
    sources: Sources,
    seed: int,
    privacy: Privacy,
    shown: Collection[int] = (),
    *,
    shows_labels: bool,
) -> Roles:
    """The first `exemplars` rows are never raced on, nor those `shown` in the baseline."""
    everything = range(len(rows.rows))
    if not sources.practises:
        return Roles((), [index for index in everything[exemplars:] if index not in shown], [])

    def may_show(index: int) -> bool:
        return shows_labels and privacy.can_show(rows.rows[index])

    is_small = len(everything) - exemplars < _FEWEST_ROWS_TO_DIVIDE
    apart = _raced_conversations(rows, {*everything[:exemplars], *shown}, is_small)
    offered = everything[:exemplars] if is_small else set(everything) - set(apart)
    examples = _choose_examples(rows, set(offered), may_show, max(exemplars, len(everything) // 3))
    random.Random(seed).shuffle(examples)  # Examples that are grouped by label teach less.
    rest = sorted(set(everything) - set(examples))
    raceable = [index for index in rest if index >= exemplars and index not in shown]
    if not raceable:
        raise InputError("Every open row is an example in the prompt already. Add rows.")
    if is_small or len(rest) < _FEWEST_ROWS_TO_DIVIDE:
        return Roles(tuple(examples), apart or raceable, rest)
    in_order = sorted(raceable, key=lambda index: rows.topics[index][0])
    count = min(len(in_order), len(rest) // 2)
    race = set(apart) or {in_order[index * len(in_order) // count] for index in range(count)}
    learning = [index for index in rest if index not in race]
    random.Random(seed).shuffle(learning)
    return Roles(tuple(examples), sorted(race), learning)


def _raced_conversations(rows: OpenRows, taken: set[int], is_small: bool) -> list[int]:
    """The steps of half the conversations, or of all that are free. Empty for other rows.

    A step shows the answers of those before it, so none may be an example while another is raced.
    """
    names = {row.conversation for row in rows.rows} - {""}
    free = sorted(names - {rows.rows[index].conversation for index in taken})
    raced = set(free if is_small else free[: len(names) // 2])
    return [index for index, row in enumerate(rows.rows) if row.conversation in raced]


def _choose_examples(
    rows: OpenRows, offered: set[int], may_show: Callable[[int], bool], most: int
) -> list[int]:
    """The topics take turns. A first example of each may pass the usual budget of tokens."""
    topics = sorted(rows.by_topic.values(), key=len, reverse=True)
    queues = [
        _covering(rows, [index for index in indices if index in offered], may_show)
        for indices in topics
    ]
    wanted = max(_USUAL_EXAMPLES, _EXAMPLES_OF_A_TOPIC * len(topics))
    wanted = min(wanted, max(most, min(len(topics), len(rows.rows) // 2)))
    chosen, used = list[int](), 0
    for turn, index in enumerate(chain.from_iterable(zip_longest(*queues))):
        budget = _TOKENS_TO_COVER_THE_TOPICS if turn < len(topics) else _TOKENS_OF_EXAMPLES
        if len(chosen) == wanted or used >= budget:
            break
        if index is not None and index not in chosen and used + tokens(rows.rows[index]) <= budget:
            chosen.append(index)
            used += tokens(rows.rows[index])
    return chosen


def _covering(
    rows: OpenRows, indices: Sequence[int], may_show: Callable[[int], bool]
) -> Iterator[int]:
    """Each row is the one that most raises Σᵢ maxⱼ cos(i, j), over rows i and chosen rows j."""
    indices = [index for index in indices[:_ROWS_TO_CHOOSE_FROM] if may_show(index)]
    indices = [index for index in indices if index not in rows.doubts] or indices[:1]
    if not indices:
        return
    likeness = rows.likeness(indices, indices)  # (n, n)
    covered, is_left = np.zeros(len(indices)), np.ones(len(indices), dtype=bool)
    while is_left.any():
        gain = (likeness - covered).clip(min=0).sum(axis=1)
        best = int(np.where(is_left, gain, -1).argmax())
        is_left[best] = False
        covered = np.maximum(covered, likeness[best])
        yield indices[best]

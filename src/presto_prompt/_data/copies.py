"""Find the rows that are near-copies: of each other, or of rows that were learnt from."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, compress

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from presto_prompt._data.bulk import without_collection
from presto_prompt._data.example import Example
from presto_prompt._data.quotations import PromptText
from presto_prompt._data.similarity import similar_pairs, wording
from presto_prompt._images import names_in


@without_collection()
def copy_numbers(rows: Sequence[Example]) -> list[int]:
    """A number for each row, which its near-copies share. The order of the rows plays no part."""
    wordings = [" | ".join(sorted(map(wording, row.inputs.values()))) for row in rows]
    first: dict[str, int] = {}
    for index in sorted(range(len(rows)), key=lambda i: (wordings[i], sorted(rows[i].answers))):
        first.setdefault(wordings[index], index)
    indexes = list(first.values())
    answers = _firsts(rows[index].label for index in indexes)
    links = [(indexes[a], indexes[b]) for a, b in similar_pairs(list(first), answers)]
    steps = _conversations(rows)  # Each step quotes the one before it, and is no copy of it.
    links = [(a, b) for a, b in links if steps[a] != steps[b]]
    links = [(a, b) for a, b in links if _images_of(rows[a]) == _images_of(rows[b])]
    return _linked(len(rows), [*links, *enumerate(_firsts(wordings))])


def cluster_numbers(rows: Sequence[Example], copies: Sequence[int] | None = None) -> list[int]:
    """A number for each row, shared by its near-copies, group and conversation, and theirs.

    Numbers count from 0 in order of appearance. `copies` spares finding the copies again.
    """
    copies = copy_numbers(rows) if copies is None else copies
    groups = (row.group or index for index, row in enumerate(rows))
    ties = (_firsts(copies), _firsts(groups), _conversations(rows))
    return _linked(len(rows), [link for firsts in ties for link in enumerate(firsts)])


def learnt_from(rows: Sequence[Example], known: Sequence[Example]) -> list[bool]:
    """For each row, whether it is a known row, a near-copy of one, or in its conversation.

    Where one side has more columns, the rows are also compared without those.
    """
    by_columns = defaultdict(list)
    for row in known:
        by_columns[frozenset(row.inputs)].append(row)
    is_learnt = _have_copies(rows, known)
    for alike in by_columns.values():
        if rows and len(alike[0].inputs) != len(rows[0].inputs):
            is_learnt |= _have_copies(*_in_matching_columns(rows, alike))
    met = {row.conversation for row in chain(known, compress(rows, is_learnt))} - {""}
    return [bool(is_learnt[n]) or row.conversation in met for n, row in enumerate(rows)]


def quoted_in(rows: Sequence[Example], text: str) -> list[bool]:
    """For each row, whether the text has it as a worked example: its input, then its answer."""
    return list(map(PromptText(text).shows, rows))


def _images_of(row: Example) -> set[str]:
    return set(names_in(row.inputs.values()))


def _have_copies(rows: Sequence[Example], known: Sequence[Example]) -> np.ndarray:
    if not known:
        return np.zeros(len(rows), bool)
    numbers = copy_numbers([*rows, *known])
    return np.isin(numbers[: len(rows)], numbers[len(rows) :])


def _in_matching_columns(*sides: Sequence[Example]) -> list[list[Example]]:
    """Both sides with as many columns: those that share the most cells, or else their name."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    ours, theirs = columns = [_cells_by_column(side) for side in sides]
    fits = [[len(ours[a] & theirs[b]) + (a == b) / 2 for b in theirs] for a in ours]
    kept = [
        {name for place, name in enumerate(names) if place in places}
        for names, places in zip(columns, linear_sum_assignment(fits, maximize=True), strict=True)
    ]
    return [
        [replace(row, inputs={n: row.inputs[n] for n in names & row.inputs.keys()}) for row in side]
        for side, names in zip(sides, kept, strict=True)
    ]


def _cells_by_column(rows: Sequence[Example]) -> dict[str, set[str]]:
    cells = defaultdict(set)
    for row in rows:
        for name, text in row.inputs.items():
            cells[name].add(wording(text))
    return cells


def _conversations(rows: Sequence[Example]) -> list[int]:
    return _firsts(row.conversation or index for index, row in enumerate(rows))


def _firsts(values: Iterable[Hashable]) -> list[int]:
    """For each value, the index at which it first occurs."""
    first: dict[Hashable, int] = {}
    return [first.setdefault(value, index) for index, value in enumerate(values)]


def _linked(size: int, links: list[tuple[int, int]]) -> list[int]:
    """A number for each index, shared by all that a chain of links reaches."""
    if not links:
        return list(range(size))
    graph = coo_array((np.ones(len(links), bool), np.array(links, np.int32).T), (size, size))
    return list(connected_components(graph, directed=False)[1].tolist())

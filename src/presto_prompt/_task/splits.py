"""Divide the rows into exemplars, search rows and sealed test rows."""

import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from presto_prompt._errors import InputError
from presto_prompt._task.bulk import without_collection
from presto_prompt._task.example import Example, fold_answer
from presto_prompt._task.exemplars import (
    TOKEN_BUDGET,
    USUAL_COUNT,
    choose_exemplars,
    class_of,
    classes,
    tokens,
)
from presto_prompt._task.readers.table import quoted

TEST_SHARE = 0.35
FEWEST_ROWS = 6
_FEWEST_TEST_ROWS = 2
_FEWEST_OTHER_ROWS = 3
_FEW_TEST_ROWS = 30
_MOST_EXEMPLARS = 0.25  # of the rows that are not sealed
_ROWS_TO_CHOOSE_FROM = 2000
_RARE = 4
_TEST_BELOW = f"{int(TEST_SHARE * 16**8):08x}"


@dataclass(frozen=True)
class Splits:
    """`search` is shuffled by the seed. `test` is in hash order, so any prefix is a fair sample."""

    exemplars: list[Example]
    search: list[Example]
    test: list[Example]
    warnings: list[str]


@without_collection()
def split_examples(
    examples: Sequence[Example],
    *,
    test: Sequence[Example] | None = None,
    exemplar_keys: Collection[str] | None = None,
    seed: int = 0,
    want_exemplars: bool = True,
    spare_sets: int = 0,
) -> Splits:
    """Test rows are `test`, or else follow a hash of the inputs that no seed or new row changes.

    `exemplar_keys` names a saved pool's exemplars, which are never searched or tested on.
    `spare_sets` more sets of exemplars are set aside, as far as the search can spare the rows.
    """
    warnings: list[str] = []
    rows = _distinct(examples, "rows", warnings)
    given = None
    if test is not None:
        given = _distinct(_with_columns_of(rows, test), "rows of the test file", warnings)
    everything = rows + (given or [])
    labels = classes(everything)
    by_key = {row.key: row for row in everything} if exemplar_keys else {}
    exemplars = [by_key[key] for key in sorted(set(exemplar_keys or ())) if key in by_key]
    rows = _apart_from(exemplars, rows, warnings)
    if given is None:
        test_rows, search = _split_by_hash(rows, warnings)
    else:
        test_rows = _apart_from(exemplars, given, warnings)
        search = _apart_from_test(test_rows, rows, warnings)
    random.Random(seed).shuffle(search)
    if exemplar_keys is None and want_exemplars:
        exemplars = _exemplars(search, labels, warnings)
        exemplars += _spare_exemplars(exemplars, search, labels, spare_sets)
        search = _apart_from(exemplars, search, warnings)
    splits = Splits(exemplars, search, test_rows, warnings)
    warnings += _thin_evidence(splits)
    return splits


def class_counts(splits: Splits) -> dict[str, tuple[int, int, int]]:
    """Exemplar, search and test rows per label. Empty unless the answers are a small label set."""
    parts = (splits.exemplars, splits.search, splits.test)
    labels = classes([row for part in parts for row in part])
    if not labels:
        return {}
    sides = [Counter(row.answers[0] for row in side if row.answers) for side in parts]
    spellings = sum(sides, Counter[str]())
    usual = {fold_answer(a): a for a in sorted(spellings, key=lambda a: (spellings[a], a))}
    exemplars, search, test = (Counter(map(fold_answer, side.elements())) for side in sides)
    return {usual[label]: (exemplars[label], search[label], test[label]) for label in labels}


def _with_columns_of(rows: list[Example], test: Sequence[Example]) -> Sequence[Example]:
    """The test rows under the other rows' column names, so that one template fits both."""
    if not rows or not test or list(rows[0].inputs) == list(test[0].inputs):
        return test
    ours, theirs = (sorted(side[0].inputs, key=str.casefold) for side in (rows, test))
    is_single = len(ours) == len(theirs) == 1
    if not is_single and [n.casefold() for n in ours] != [n.casefold() for n in theirs]:
        raise InputError(
            f"The test file's inputs are {quoted(theirs)}, but the examples' are {quoted(ours)}. "
            "Give both files the same columns."
        )
    source = dict(zip(ours, theirs, strict=True))
    return [
        Example({name: row.inputs[source[name]] for name in rows[0].inputs}, row.answers)
        for row in test
    ]


def _distinct(examples: Sequence[Example], what: str, warnings: list[str]) -> list[Example]:
    """One row per input, in hash order."""
    by_key: dict[str, list[Example]] = {}
    for example in examples:
        by_key.setdefault(example.key, []).append(example)
    if repeats := len(examples) - len(by_key):
        warnings.append(
            f"Repeated inputs count once, with their commonest label (the first, in a tie): "
            f"{repeats:,} of the {len(examples):,} {what} left out."
        )
    rows = [same[0] if len(same) == 1 else _commonest(same) for same in by_key.values()]
    return sorted(rows, key=lambda row: row.family + row.key)


def _commonest(same: list[Example]) -> Example:
    votes = Counter(row.label for row in same if row.answers)
    return max(same, key=lambda row: votes[row.label])


def _split_by_hash(rows: list[Example], warnings: list[str]) -> tuple[list[Example], list[Example]]:
    families = list(dict.fromkeys(row.family for row in rows))
    if len(families) < FEWEST_ROWS:
        raise InputError(
            f"Too few rows to search on some and test on others: {len(families)} with different "
            f"inputs, and at least {FEWEST_ROWS} are needed. Add rows; 100 or more work best."
        )
    by_hash = bisect_left(families, _TEST_BELOW)
    count = min(max(by_hash, _FEWEST_TEST_ROWS), len(families) - _FEWEST_OTHER_ROWS)
    if count != by_hash:
        warnings.append(
            f"The usual split left one side too small, so the test has {count} inputs instead of "
            f"{by_hash}. Those that moved may move back when you add rows."
        )
    edge = bisect_left(rows, families[count], key=lambda row: row.family)
    return rows[:edge], rows[edge:]


def _apart_from(
    exemplars: list[Example], rows: list[Example], warnings: list[str]
) -> list[Example]:
    if not exemplars:
        return rows
    families = {row.family for row in exemplars}
    keys = {row.key for row in exemplars}
    apart, near = [], 0
    for row in rows:
        if row.family not in families:
            apart.append(row)
        elif row.key not in keys:
            near += 1
    if near:
        warnings.append(f"Rows left out as near copies of an exemplar: {near:,}.")
    return apart


def _apart_from_test(
    test: list[Example], rows: list[Example], warnings: list[str]
) -> list[Example]:
    if not test:
        raise InputError("The test file has no rows apart from exemplars. Add rows to --test.")
    sealed = {row.family for row in test}
    search = [row for row in rows if row.family not in sealed]
    if (left := len({row.family for row in search})) < _FEWEST_OTHER_ROWS:
        raise InputError(
            f"Too few rows to search on: {left} that are not in the test file, and at least "
            f"{_FEWEST_OTHER_ROWS} are needed. Add rows, or leave out --test."
        )
    if shared := len(rows) - len(search):
        warnings.append(f"Rows that are also in the test file are only tested on: {shared:,}.")
    return search


def _exemplars(rows: list[Example], labels: list[str], warnings: list[str]) -> list[Example]:
    most = len({row.family for row in rows}) // 2
    usable = [row for row in rows if row.answers] or rows
    chosen = choose_exemplars(usable, labels, most)
    if not chosen:
        chosen = [min(usable, key=tokens)]
        warnings.append(
            f"Every row is over the exemplars' budget of {TOKEN_BUDGET:,} tokens. The shortest "
            f"(about {tokens(chosen[0]):,}) is the only exemplar, and is shown whole."
        )
    elif len(chosen) < min(most, USUAL_COUNT, len(usable)):
        warnings.append(
            f"The rows are long: the exemplars' budget of {TOKEN_BUDGET:,} tokens has room for "
            f"only {len(chosen)}. None is cut."
        )
    covered = {class_of(row) for row in chosen}
    if missing := [label for label in labels if label not in covered]:
        warnings.append(f"No exemplar is labelled {quoted(missing)}. Add short rows that are.")
    return chosen


def _spare_exemplars(
    first: list[Example], rows: list[Example], labels: list[str], sets: int
) -> list[Example]:
    """Only labelled rows, which cost no call, and never a label's last rows."""
    taken = list(first)
    for _ in range(min(sets, int(_MOST_EXEMPLARS * len(rows) / len(first)) - 1)):
        families = {row.family for row in taken}
        left = [row for row in rows[:_ROWS_TO_CHOOSE_FROM] if row.family not in families]
        sizes = Counter(map(class_of, left))
        common = [r for r in left if r.answers and (not labels or sizes[class_of(r)] > _RARE)]
        taken += choose_exemplars(common, labels, len(first))
    return taken[len(first) :]


def _thin_evidence(splits: Splits) -> list[str]:
    warnings = []
    if len(splits.test) < _FEW_TEST_ROWS:
        warnings.append(
            f"Few rows: with only {len(splits.test)} to test on, one row moves the score by "
            f"{100 / len(splits.test):.0f} points, and only a very large gain can be told from "
            "luck. 100 or more rows give a firmer verdict."
        )
    counts = class_counts(splits)
    for side, position in (("search", 1), ("test", 2)):
        if absent := [label for label, rows in counts.items() if not rows[position]]:
            warnings.append(f"No {side} row is labelled {quoted(absent)}. Add rows that are.")
    return warnings

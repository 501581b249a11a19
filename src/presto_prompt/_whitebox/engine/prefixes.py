"""Find the starts that rows share, and keep their keys and values from one batch to the next."""

from collections import Counter
from collections.abc import Callable, Sequence

from presto_prompt._whitebox.engine.attention import KeyValues
from presto_prompt._whitebox.engine.llama import Llama
from presto_prompt._whitebox.engine.prompts import Prompts, Row, common_length

Prefix = tuple[int, ...]
Read = Callable[[Row, KeyValues], object]
"""Fills a store of one slot from tokens, which follow those of the store's own prefix."""

_WORTH_A_PREFIX = 48  # tokens beyond what all the other rows share
_MOST_BYTES = 8e8


class Prefixes:
    """One prefix for a whole batch, which is read anew each time."""

    slack = 0

    def __init__(self, llama: Llama, key_values: type[KeyValues]) -> None:
        self._llama, self._key_values = llama, key_values

    def plan(self, prompts: Prompts) -> dict[Prefix, Prefix]:
        """Each row's prefix. The row keeps at least one token of its own."""
        shared = tuple(prompts.rows[0][: prompts.shared_length()])
        return dict.fromkeys(map(tuple, prompts.rows), shared)

    def store_of(self, prefix: Prefix, read: Read) -> KeyValues | None:
        """It may lack up to `slack` of the last tokens."""
        if not prefix:
            return None
        store = self._key_values(self._llama, 1, len(prefix), None)
        read(prefix, store)
        return store


class KeptPrefixes(Prefixes):
    """A prefix for each candidate. One that extends a kept prefix reads only what is new."""

    slack = 16  # So many tokens are cheaper to read with each row than as a prefix of their own.

    def __init__(self, llama: Llama, key_values: type[KeyValues]) -> None:
        super().__init__(llama, key_values)
        self._kept: dict[Prefix, KeyValues] = {}  # the least recently used first

    def plan(self, prompts: Prompts) -> dict[Prefix, Prefix]:
        return self._plan(sorted(set(map(tuple, prompts.rows))), ())

    def _plan(self, rows: Sequence[Prefix], outer: Prefix) -> dict[Prefix, Prefix]:
        """The rows are sorted, and all start with `outer`."""
        if len(rows) == 1:
            known = rows[0][: self._nearest(rows[0][:-1])[0]]
            return {rows[0]: known if len(known) >= len(outer) + _WORTH_A_PREFIX else outer}
        shared = rows[0][: min(common_length(rows[0], rows[-1]), len(rows[0]) - 1)]
        runs = [[rows[0]]]
        for row in rows[1:]:
            if common_length(runs[-1][-1], row) < len(shared) + _WORTH_A_PREFIX:
                runs.append([])
            runs[-1].append(row)
        return {row: prefix for run in runs for row, prefix in self._plan(run, shared).items()}

    def store_of(self, prefix: Prefix, read: Read) -> KeyValues | None:
        length, nearest = self._nearest(prefix)
        known = None
        if length:
            self._kept[nearest] = self._kept.pop(nearest)
            known = self._kept[nearest].start(length)
        if len(prefix) - length <= self.slack:
            return known
        rest = self._key_values(self._llama, 1, len(prefix) - length, known)
        read(prefix[length:], rest)
        if len(nearest) - length <= self.slack:
            self._kept.pop(nearest, None)
        self._kept[prefix] = whole = rest.with_prefix_inside()
        while sum(kept.store.nbytes for kept in self._kept.values()) > _MOST_BYTES:
            if (oldest := next(iter(self._kept))) == prefix:
                break
            del self._kept[oldest]
        return whole

    def _nearest(self, tokens: Prefix) -> tuple[int, Prefix]:
        """The kept prefix that shares the longest start with the tokens, and that length."""
        return max(((common_length(kept, tokens), kept) for kept in self._kept), default=(0, ()))


def tokens_per_row(plan: dict[Prefix, Prefix]) -> float:
    """The most that a row needs room for: its own tokens, and its share of its prefix."""
    rows = Counter(plan.values())
    own = max(len(row) - len(prefix) for row, prefix in plan.items())
    return own + (max(len(prefix) / n for prefix, n in rows.items()) if len(rows) > 1 else 0)

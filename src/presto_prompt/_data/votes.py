"""Read a vote as people save it, and find a column of votes that nobody has named."""

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from presto_prompt._data.readers import names, nested
from presto_prompt._data.readers.cells import cell_text
from presto_prompt._data.readers.table import Table

# Each flag's cells are kept under its name, where no layout or guess can find them.
FEEDBACK, CORRECTION = "--feedback", "--correction"
_UP = r"(thumbs?)?up(voted?)?|👍|liked?|good"
_DOWN = r"(thumbs?)?down(voted?)?|👎|disliked?|bad"
_VOTES = {
    True: re.compile(rf"{_UP}|\+?1([.,]0+)?|true|y(es)?|positive|approved|accepted|helpful"),
    False: re.compile(
        rf"{_DOWN}|-1([.,]0+)?|0([.,]0+)?|false|no?|negative|rejected|(un|not)helpful"
    ),
}
_ONLY_A_VOTE = re.compile(f"{_UP}|{_DOWN}")
_NO_VOTE = ("", "-", "none", "null", "nan", "na", "n/a", "<na>", "neutral")
_DECORATION = re.compile("[\\s_:\ufe0f\U0001f3fb-\U0001f3ff]|(?<=[a-z])-")
_NAME = re.compile(
    r"feedback|(up|down)?voted?|votes|thumbs?(up)?|rating|reaction|score|liked?|helpful|useful"
    r"|satisfied|approved|accepted|good|correct"
)
_RATED = re.compile(r"(?i)feedback|rating")
_REPLIES = re.compile(r"(?i)response|reply|completion")
_STARS = re.compile(r"[0-5]([.,]\d+)?")
NO_RATINGS = (
    "A rating, as from 1 to 5, does not say which replies are good enough. Add a column that says "
    "up or down, and pass that to --feedback."
)
_ROWS_SEARCHED = 5000
_DEEPEST = 3


def read_vote(cell: Any) -> bool | None:
    """Whether the reply was approved, or None without a vote. Raises `ValueError` for the rest."""
    if (word := _word(text := cell_text(cell))) in _NO_VOTE:
        return None
    for vote, spellings in _VOTES.items():
        if spellings.fullmatch(word):
            return vote
    raise ValueError(text)


def holds_votes(table: Table, column: str) -> bool:
    """Whether the column has votes or objects, and so no comments."""
    cells = [nested.parsed(cells.get(column)) for _, cells in table.rows]
    words = {_word(cell) for cell in cells}.difference(_NO_VOTE)
    return any(isinstance(c, Mapping) for c in cells) or bool(words and all(map(_is_vote, words)))


def is_named_for_votes(path: str) -> bool:
    words = names.plain(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", path)).split("_")
    return any(map(_NAME.fullmatch, words))


def unused_votes(table: Table, used: Collection[str], answers: Collection[str]) -> str:
    """A message, if a column or a field outside `used` says that some replies were not approved.

    Words such as yes and 1 are votes only under a name such as `helpful`. So are all words where
    the `answers` are votes themselves.
    """
    words: dict[str, set[str]] = defaultdict(set)
    rows = table.rows[:: 1 + len(table.rows) // _ROWS_SEARCHED]
    filled: dict[str, int] = defaultdict(int)
    for _, cells in rows:
        for column, cell in cells.items():
            if column not in used and not names.is_private(column):
                for path, value in _leaves(column, cell, _DEEPEST):
                    words[path].add(word := _word(value))
                    filled[path] += word not in _NO_VOTE
    labels = {_word(cells.get(column)) for _, cells in rows for column in answers}
    are_replies = table.layout == "chat messages" or any(map(_REPLIES.search, answers))
    for path, found in words.items():
        if not (votes := found.difference(_NO_VOTE)):
            continue
        if not all(map(_is_vote, votes)):
            if are_replies and _RATED.search(path) and all(map(_STARS.fullmatch, votes)):
                return (
                    f"{path!r} looks like ratings of the replies. {NO_RATINGS} To take every reply "
                    "for the right answer, pass --feedback none."
                )
            continue
        is_plain = path in table.columns and all(map(_ONLY_A_VOTE.fullmatch, votes))
        are_all_approved = filled[path] == len(rows) and all(map(read_vote, votes))
        if (is_named_for_votes(path) or (is_plain and not votes & labels)) and not are_all_approved:
            return (
                f"{path!r} looks like votes on the replies, and a reply that was not approved "
                f"would be taken for the right answer. Pass --feedback {shlex.quote(path)}. If it "
                "holds no such votes, pass --feedback none."
            )
    return ""


def _word(value: Any) -> str:
    return _DECORATION.sub("", str(value)[:30].casefold()).replace("\u2212", "-")


def _is_vote(word: str) -> bool:
    return any(spellings.fullmatch(word) for spellings in _VOTES.values())


def _leaves(path: str, cell: Any, depth: int) -> Iterator[tuple[str, Any]]:
    """Each plain value in the cell, with its path. Of a list, only the last item is read."""
    cell = nested.parsed(cell)
    if not isinstance(cell, Mapping | list | tuple):
        yield path, cell
    elif depth and cell:
        for step, value in cell.items() if isinstance(cell, Mapping) else [(-1, cell[-1])]:
            yield from _leaves(f"{path}.{step}", value, depth - 1)

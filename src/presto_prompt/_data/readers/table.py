"""What every reader returns: named columns, and rows that remember where they were."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from presto_prompt._errors import InputError
from presto_prompt._messages import Tools

_LISTED = 8
_ROWS_SAMPLED = 100


@dataclass
class Table:
    """`rows` pairs each row's cells with its number, counted in `unit`s as the user sees them."""

    columns: list[str]
    rows: list[tuple[int, dict[str, Any]]]
    unit: str
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    system: str | None = None
    document: dict[str, Any] = field(default_factory=dict)  # the object that held the rows
    layout: str | None = None
    # What the layout says about the columns. It guides guesses, and the user's own names win.
    answer_column: str | None = None
    input_columns: list[str] = field(default_factory=list)
    companions: set[str] = field(default_factory=set)  # inputs that go with the main one
    withheld: set[str] = field(default_factory=set)  # neither inputs nor answers
    json_columns: set[str] = field(default_factory=set)  # text that stands for JSON values
    holders: dict[str, str] = field(default_factory=dict)  # the column that a field was taken from
    tools: dict[int, Tools] = field(default_factory=dict)  # by the number of their row
    may_lack_header: bool = False

    def sample(self, column: str) -> list[Any]:
        """What the first rows have in a column, without the empty cells."""
        cells = (cells.get(column) for _, cells in self.rows[:_ROWS_SAMPLED])
        return [
            cell for cell in cells if cell is not None and not (isinstance(cell, str) and not cell)
        ]

    def rename(self, column: str, name: str) -> None:
        self.columns[self.columns.index(column)] = name
        for _, cells in self.rows:
            cells[name] = cells.pop(column, None)


@contextmanager
def at_row(unit: str, number: int) -> Iterator[None]:
    """Say where in the file an error arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{unit} {number}: {error}") from None


def places(unit: str, numbers: Sequence[int]) -> str:
    """Where rows are, as in 'line 3' or 'lines 3, 7, 9'."""
    noun = f"{unit}s" if len(numbers) > 1 else unit
    return f"{noun} {_shortened([str(n) for n in numbers], _LISTED)}"


def quoted(texts: Sequence[str], most: int = 40) -> str:
    """The user's names or values, made short and safe for a message."""
    return _shortened([repr(t if len(t) <= 60 else t[:57] + "...") for t in texts], most)


def _shortened(items: list[str], most: int) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest

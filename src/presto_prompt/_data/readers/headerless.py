"""Tables whose first row is already an example."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from presto_prompt._data.readers.cells import trim
from presto_prompt._data.readers.table import Table, quoted
from presto_prompt._errors import InputError

_BY_PLACE = re.compile(r"column ([1-9][0-9]{0,3})", re.IGNORECASE)
_NUMBER = re.compile(r"-?[\d.,]+")
_SENTENCE_WORDS = 4


def is_asked(first: list[str], wanted: Sequence[str]) -> bool:
    """Whether the user names a column by its place, although the first row has a text there."""
    found = (_BY_PLACE.fullmatch(name) for name in wanted)
    places = [int(match[1]) for match in found if match]
    if any(map(_BY_PLACE.fullmatch, first)):
        return False
    return any(place <= len(first) and first[place - 1] for place in places)


def unrepeated(first: list[str], below: list[list[str]]) -> list[str]:
    """The cells of the first row that do not come again in their column."""
    return [cell for place, cell in enumerate(first) if cell not in _column(below, place)]


def is_row(first: list[str], below: list[list[str]]) -> bool:
    """Whether the first row looks like those below it."""
    below = [cells for cells in below if cells != first]
    columns = [(cell, _column(below, place)) for place, cell in enumerate(first) if cell]
    if any(cell in values for cell, values in columns):
        return True
    for cell, values in columns:
        are_numbers = bool(values) and all(map(_NUMBER.fullmatch, values))
        if not _NUMBER.fullmatch(cell) and (are_numbers or 4 * len(set(values)) <= len(values)):
            return False
    return any(len(cell.split()) >= _SENTENCE_WORDS for cell in first)


def table_of(rows: Sequence[tuple[int, list[str]]], unit: str, wanted: Sequence[str]) -> Table:
    grid = [[trim(cell) for cell in cells] for _, cells in rows]
    widths = [max(place for place, cell in enumerate(cells, 1) if cell) for cells in grid]
    width = max(widths[0], len(grid[0]) if 2 * widths.count(widths[0]) < len(grid) else 0)
    for (number, _), found in zip(rows, widths, strict=True):
        if found > width:
            raise InputError(
                f"{unit} {number} has {found} cells, but {unit} {rows[0][0]} has {width}. "
                "Put double quotes around any cell that holds the separator."
            )
    columns = [f"column {place}" for place in range(1, width + 1)]
    if not any(map(_BY_PLACE.fullmatch, wanted)):
        columns = _usual_names(grid, width) or columns
    table = Table(
        columns, [(n, dict(zip(columns, cells, strict=False))) for n, cells in rows], unit
    )
    table.layout = "table without a header"
    table.warnings.append(
        f"{unit.capitalize()} {rows[0][0]} is read as an example, and the columns as "
        f"{quoted(columns)}. To choose others, pass --input 'column 1' and so on, or add a header."
    )
    return table


def _usual_names(grid: list[list[str]], width: int) -> list[str] | None:
    """Names for a text with its answer, or for a question with options and the right letter."""
    last = _column(grid, width - 1)
    if width == 1:
        return ["input"]
    if width == 2:
        first = _column(grid, 0)
        label_is_first = 2 * len(set(first)) <= len(first) and len(set(first)) < len(set(last))
        return ["output", "input"] if label_is_first else ["input", "output"]
    letters = list(ascii_uppercase[: width - 2])
    if 3 < width <= 12 and sum(cell.upper() in letters for cell in last) >= 0.8 * len(grid):
        return ["question", *letters, "answer"]
    return None


def _column(grid: list[list[str]], place: int) -> list[str]:
    return [cells[place] for cells in grid if place < len(cells) and cells[place]]

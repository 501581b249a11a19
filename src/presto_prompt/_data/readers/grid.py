"""Rows of text cells, from a sheet or a delimited file, to a table: find the header."""

import re
from collections import Counter
from collections.abc import Sequence

from presto_prompt._data.readers import headerless, names
from presto_prompt._data.readers.cells import trim
from presto_prompt._data.readers.table import Table, places, quoted
from presto_prompt._errors import InputError

GridRow = tuple[int, list[str]]
HEADER_WITHIN_ROWS = 50
_ROWS_COMPARED = 200
_RULE = re.compile(r"[-: ]{6,}")
_TOTAL = re.compile(r"(Grand )?(Total|TOTAL)s?:? [\d., ]+")


def has_content(cells: list[str]) -> bool:
    return bool(trim("".join(cells)))


def header_evidence(cells: list[str], wanted: Sequence[str]) -> int:
    """How many of an input, an output and the user's own names this row has, one per cell."""
    titles = {trim(cell) for cell in cells if len(cell) < 200}
    asked = {names.plain(name) for name in wanted} - {""}
    others = [title for title in titles if len(title) > 1 and names.plain(title) not in asked]
    return (
        len(asked & {names.plain(title) for title in titles})
        + any(names.is_input(title) or names.is_companion(title) for title in others)
        + any(names.is_output(title) for title in others)
    )


def find_header(rows: Sequence[GridRow], wanted: Sequence[str]) -> int:
    """The first row that names two columns, or else the first that is as wide as the data."""
    top = [cells for _, cells in rows[:HEADER_WITHIN_ROWS]]
    widths = [sum(bool(trim(cell)) for cell in cells) for cells in top]
    if widths[0] == 1 and header_evidence(top[0], wanted) and len(top[0]) == 1:
        plausible = 0
    else:
        usual = Counter(reversed(widths)).most_common(1)[0][0]
        plausible = next(index for index, width in enumerate(widths) if width > usual / 2)
    return next(
        (index for index, cells in enumerate(top) if header_evidence(cells, wanted) >= 2), plausible
    )


def grid_table(rows: Sequence[GridRow], unit: str, wanted: Sequence[str]) -> Table:
    """`rows` holds no empty rows. `wanted` is the column names that the user gave."""
    if not rows:
        raise InputError("there are no rows. Add a row of column names, then one row per example.")
    start = find_header(rows, wanted)
    header = rows[start][1]
    titles = [trim(cell) for cell in header]
    below = [[trim(cell) for cell in cells] for _, cells in rows[start + 1 :][:_ROWS_COMPARED]]
    # A title that is also a value below it is no evidence of a header.
    evidence = header_evidence(headerless.unrepeated(titles, below), wanted)
    is_named = evidence or header_evidence(header, wanted) >= 2
    if headerless.is_asked(titles, wanted) or (not is_named and headerless.is_row(titles, below)):
        table = headerless.table_of(rows[start:], unit, wanted)
    else:
        table = _table_below_header(rows[start:], unit)
        table.may_lack_header = not is_named
    if start:
        above = [number for number, _ in rows[:start]]
        table.notes.append(f"Skipped {places(unit, above)} above the header.")
    return table


def _table_below_header(rows: Sequence[GridRow], unit: str) -> Table:
    header_number, header = rows[0]
    titles = [trim(cell) for cell in header]
    columns = unique_names(titles)
    table = Table(columns, [], unit)
    repeats = []
    for number, cells in rows[1:]:
        if has_content(cells[len(columns) :]):
            raise InputError(
                f"{unit} {number} has {len(cells)} cells, but the header on {unit} {header_number} "
                f"has {len(columns)} ({quoted(columns)}). Put double quotes around any cell that "
                "holds the separator."
            )
        if trim(cells[0]) == titles[0] and [trim(cell) for cell in cells] == titles:
            repeats.append(number)
        else:
            table.rows.append((number, dict(zip(columns, cells, strict=False))))
    if not all(titles):
        filled = {name for _, cells in table.rows for name, cell in cells.items() if trim(cell)}
        table.columns = [
            c for c, title in zip(columns, titles, strict=True) if title or c in filled
        ]
    if table.rows and _RULE.fullmatch("".join(table.rows[0][1].values())):
        table.notes.append(f"Skipped the dashes on {unit} {table.rows.pop(0)[0]}.")
    if table.rows and _TOTAL.fullmatch(" ".join(table.rows[-1][1].values()).strip()):
        table.warnings.append(f"Skipped {unit} {table.rows.pop()[0]}: it looks like a total.")
    if repeats:
        table.notes.append(f"Skipped the repeated header on {places(unit, repeats)}.")
    return table


def unique_names(titles: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    columns = []
    for position, title in enumerate(titles, 1):
        name = " ".join(trim(title).split()) or f"column {position}"
        seen[name] += 1
        columns.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return columns

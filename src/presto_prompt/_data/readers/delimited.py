"""CSV, TSV and their relatives."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from presto_prompt._data.readers import grid, limits
from presto_prompt._data.readers.table import Table
from presto_prompt._errors import InputError

_SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "vertical bars"}
_EXCEL_HINT = re.compile(r'"?sep=([,;|\t])"?[,;\t]*(?=\n)', re.IGNORECASE)
_LINE = re.compile(r".*+\n?")
_SAMPLE_CHARACTERS = 2 * limits.MAX_CELL_CHARACTERS
_QUOTE_REMEDY = 'Close the quote, and write any quote inside the cell twice ("").'


class _BadQuote(InputError):
    """A quoted cell does not end as CSV demands."""


def read_delimited(text: str, wanted: Sequence[str]) -> Table:
    limit_elsewhere = csv.field_size_limit(limits.MAX_CELL_CHARACTERS)
    try:
        if hint := _EXCEL_HINT.match(text):
            separator, text = hint[1], text[hint.end() :]
        else:
            sample = text[:_SAMPLE_CHARACTERS]
            separator = max(_SEPARATORS, key=lambda choice: _fit(sample, choice, wanted))
        limits.check_size(text.count(separator), limits.MAX_CELLS, "cells")
        rows = _parse(text, separator)
    finally:
        csv.field_size_limit(limit_elsewhere)
    _refuse_swallowed_rows(rows, separator)
    table = grid.grid_table(rows, "line", wanted)
    table.notes.insert(0, f"Cells are separated by {_SEPARATORS[separator]}.")
    return table


def _fit(sample: str, separator: str, wanted: Sequence[str]) -> tuple[int, float]:
    """How well a separator reveals column names, then how evenly it divides the rows."""
    rows: list[grid.GridRow] = []
    with suppress(InputError):
        rows.extend(islice(_rows(sample, separator, strict=False), grid.HEADER_WITHIN_ROWS))
    if not rows or len(header := rows[start := grid.find_header(rows, wanted)][1]) == 1:
        return 0, 0
    even = sum(len(cells) == len(header) for _, cells in rows[start:])
    return grid.header_evidence(header, wanted), even / len(rows)


def _parse(text: str, separator: str) -> list[grid.GridRow]:
    """People type space around quoted cells, and programs write tabs without quoting at all."""
    with suppress(_BadQuote):
        return list(_rows(text, separator))
    space, edge = "[ \xa0]*+" if separator == "\t" else "[ \xa0\t]*+", f"[^{separator}\n]"
    padded = f'(?<!{edge}){space}("(?:[^"]++|"")*+"){space}(?!{edge})'
    try:
        return list(_rows(re.sub(padded, r"\1", text), separator))
    except _BadQuote:
        rows = list(_rows(text, separator, quoted=False)) if separator == "\t" else []
        if len({len(cells) for _, cells in rows if len(cells) > 1}) != 1:
            raise
        return rows


def _rows(
    text: str, separator: str, *, strict: bool = True, quoted: bool = True
) -> Iterator[grid.GridRow]:
    reader = csv.reader(
        (line[0] for line in _LINE.finditer(text)),
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    line = 1
    try:
        for count, cells in enumerate(reader):
            limits.check_size(count - 1, limits.MAX_ROWS, "rows")
            if grid.has_content(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        fault = "a cell opens with a double quote but does not end with one."
        if "field limit" in str(error):
            fault = f"{limits.CELL_TOO_LONG} A quote that is never closed has the same effect."
        raise _BadQuote(f"line {line}: {fault} {_QUOTE_REMEDY}") from None


def _refuse_swallowed_rows(rows: list[grid.GridRow], separator: str) -> None:
    """Two stray quotes make valid CSV, in which the rows between them become one cell.

    Each line of such a row has all the columns, without the space that follows a comma in prose.
    Since code may look so too, two further signs out of three are asked for.
    """
    spanning = {number: cells for number, cells in rows if "\n" in "".join(cells)}
    others = [cells for number, cells in rows if spanning and number not in spanning]
    known = {end: {cells[end].strip() for cells in others} - {""} for end in (0, -1)}
    for number, cells in spanning.items():
        lines = [line.split(separator) for line in separator.join(cells).split("\n") if line]
        if len(cells) == 1 or any(len(line) < len(cells) for line in lines):
            continue
        inner = lines[1:-1] or lines
        has_labels = any(all(line[end].strip() in known[end] for line in inner) for end in known)
        is_tight = all(sum(c[:1] != " " for c in line) >= len(cells) and line[-1] for line in lines)
        signs = has_labels + (len(lines) > 2) + (len(spanning) <= max(2, len(rows) / 10))
        if len(lines) > 1 and (has_labels or is_tight) and signs >= 2:
            raise InputError(
                f"line {number}: a double quote makes one cell of the next {len(lines)} rows. "
                f"{_QUOTE_REMEDY} If they are one cell, save the file as xlsx or JSON Lines."
            )

"""CSV, TSV and their relatives."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice

from presto_prompt._data.readers import grid, limits
from presto_prompt._data.readers.table import Table
from presto_prompt._errors import InputError

_SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "vertical bars"}
_EXCEL_HINT = re.compile(r'"?sep=([,;|\t])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_SAMPLE_CHARACTERS = 2 * limits.MAX_CELL_CHARACTERS


def read_delimited(text: str, wanted: Sequence[str]) -> Table:
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
    with _cell_limit():
        if hint := _EXCEL_HINT.match(text):
            separator, text = hint[1], text[hint.end() :]
        else:
            sample = text[:_SAMPLE_CHARACTERS]
            separator = max(_SEPARATORS, key=lambda choice: _fit(sample, choice, wanted))
        rows, notes = _parse(text, separator)
    table = grid.grid_table(rows, "line", wanted)
    table.notes[:0] = [f"Cells are separated by {_SEPARATORS[separator]}.", *notes]
    table.warnings += _swallowed_rows(rows, separator)
    return table


@contextmanager
def _cell_limit() -> Iterator[None]:
    previous = csv.field_size_limit(limits.MAX_CELL_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(previous)


def _fit(sample: str, separator: str, wanted: Sequence[str]) -> tuple[int, float]:
    """How well a separator reveals column names, then how evenly it divides the rows."""
    rows: list[grid.GridRow] = []
    with suppress(InputError):
        rows.extend(islice(_rows(sample, separator, strict=False), grid.HEADER_WITHIN_ROWS))
    if not rows:
        return 0, 0
    start = grid.find_header(rows, wanted)
    header = rows[start][1]
    if len(header) == 1:
        return 0, 0
    even = sum(len(cells) == len(header) for _, cells in rows[start:])
    return grid.header_evidence(header, wanted), even / len(rows)


def _parse(text: str, separator: str) -> tuple[list[grid.GridRow], list[str]]:
    with suppress(InputError):
        return list(_rows(text, separator)), []
    try:
        return list(_rows(_without_space_after_quotes(text, separator), separator)), []
    except InputError:
        if separator != "\t":
            raise
        rows = list(_rows(text, separator, quoted=False))
        if len({len(cells) for _, cells in rows if len(cells) > 1}) > 1:
            raise
        return rows, ["Quotation marks are read as part of the text."]


def _rows(
    text: str, separator: str, *, strict: bool = True, quoted: bool = True
) -> Iterator[grid.GridRow]:
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    line = 1
    count = 0
    try:
        for cells in reader:
            if grid.has_content(cells):
                count += 1
                limits.check_size(count, limits.MAX_ROWS, "rows")
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: {_explain(error)}") from None


def _explain(error: csv.Error) -> str:
    if "field limit" in str(error):
        return f"{limits.CELL_TOO_LONG} A quote that is never closed has the same effect."
    return (
        "a cell opens with a double quote but does not end with one. Close the quote, "
        'and write any quote inside the cell twice ("").'
    )


def _without_space_after_quotes(text: str, separator: str) -> str:
    space = "[ \xa0]*+" if separator == "\t" else "[ \xa0\t]*+"
    edge = f"[^{separator}\n]"
    return re.sub(f'(?<!{edge}){space}("(?:[^"]++|"")*+"){space}(?!{edge})', r"\1", text)


def _swallowed_rows(rows: list[grid.GridRow], separator: str) -> list[str]:
    """Two stray quotes make valid CSV, in which the rows between them become one cell."""
    endings = {cells[-1].strip() for _, cells in rows} - {""}
    for line, cells in rows:
        for cell in cells:
            if "\n" in cell:
                _, found, ending = cell.partition("\n")[0].rpartition(separator)
                if found and ending.strip() in endings:
                    return [
                        f"A quoted cell on line {line} seems to hold whole rows. "
                        "Check that line for a stray double quote."
                    ]
    return []

"""Rows that arrive as mappings, and where a JSON or YAML file keeps them."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any

from presto_prompt._data.readers import limits
from presto_prompt._data.readers.table import Cells, Table, quoted
from presto_prompt._errors import InputError
from presto_prompt._messages import trim

_WRAPPERS = ("examples", "data", "rows", "tests", "records", "items", "testdata")
_ROW_KEYS = ("messages", "conversations", "contents", "vars")


def records_table(records: Iterable[tuple[int, Any]], unit: str) -> Table:
    """`Label` in one row and `label` in the next are one column; in the same row they are two."""
    spellings: dict[str, str] = {}
    columns: dict[object, str] = {}

    def read(record: Any) -> Cells:
        if isinstance(record, InputError):
            raise InputError(str(record))
        if isinstance(record, list) and any(isinstance(m, Mapping) and "role" in m for m in record):
            record = {"messages": record}
        if not isinstance(record, Mapping):
            raise InputError(
                f"it is a {type(record).__name__}, not a row with named fields. "
                'Write each example like {"input": "...", "output": "..."}.'
            )
        for key in record:
            if key not in columns:
                name = trim(str(key))
                first = spellings.setdefault(name.casefold(), name)
                columns[key] = name if first in record else first
        cells = {columns[key]: value for key, value in record.items()}
        if len(cells) < len(record):
            raise InputError("two fields' names differ only in case or spacing. Rename one.")
        return cells

    table = Table([], list(islice(records, limits.MAX_ROWS + 1)), unit)
    limits.check_size(len(table.rows), limits.MAX_ROWS, "rows")
    rows = table.map(read)
    table.rows = [(n, cells) for (n, _), cells in zip(table.rows, rows, strict=True) if cells]
    table.columns = list(dict.fromkeys(columns.values()))
    return table


def reshape(table: Table, make: Callable[[Cells], Iterable[Cells]]) -> None:
    """Replace each row with the rows that `make` gives for it."""
    made = zip(table.map(make), table.rows, strict=True)
    shaped = records_table(((n, row) for rows, (n, _) in made for row in rows), table.unit)
    table.columns, table.rows = shaped.columns, shaped.rows
    table.odd += shaped.odd


def columns_table(columns: Mapping[Any, Any]) -> Table | None:
    """One list per column, or an object per column or row as pandas writes. Otherwise None."""
    values = list(columns.values())
    if values and all(isinstance(value, Mapping) for value in values):
        if any(value.keys() != values[0].keys() for value in values):
            return None
        if not all(str(index).isdigit() for index in values[0]):
            return records_table(enumerate(values, 1), "item") if len(values) > 1 else None
        values = [[value[index] for index in values[0]] for value in values]
    if not values or not all(isinstance(value, list | tuple) for value in values):
        return None
    if len({len(value) for value in values}) > 1:
        raise InputError("the columns differ in length. Give every column one value per row.")
    limits.check_size(len(values[0]), limits.MAX_ROWS, "rows")
    records = (dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True))
    return records_table(enumerate(records, 1), "row")


def document_table(values: list[tuple[int, Any]]) -> Table:
    """The rows of a file, given each of its top-level values with the line that it starts on."""
    match values:
        case [(_, list(rows))]:
            return _listed(rows)
        case [(_, {"columns": list(header), "data": [list(), *_] as rows})] if all(
            isinstance(row, list) and len(row) == len(header) for row in rows
        ):
            return _listed([dict(zip(map(str, header), row, strict=True)) for row in rows])
        case [(_, dict(document))] if "testData" in document or not document.keys() & _ROW_KEYS:
            return _inside(document) or records_table(values, "line")
    return records_table(values, "line")


def _listed(rows: list[Any]) -> Table:
    """YAML's rows know their lines. Those of a JSON list are counted."""
    if all(hasattr(row, "line") for row in rows):
        return records_table(((row.line, row) for row in rows), "line")
    _refuse_links(rows)
    return records_table(enumerate(rows, 1), "item")


def _inside(document: dict[str, Any]) -> Table | None:
    """The rows inside a single object, or None if that object is itself a row."""
    _refuse_links(document.get("tests"))
    lists = [
        name
        for name, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    ]
    if not lists:
        return columns_table(document)
    lists = [name for name in lists if name.casefold() in _WRAPPERS] or lists
    if len(lists) > 1:
        raise InputError(f"it holds several lists of rows: {quoted(lists)}. Save one per file.")
    table = _listed(document[lists[0]])
    table.document = document
    table.notes.append(f"The rows are under {quoted(lists)}.")
    return table


def _refuse_links(tests: object) -> None:
    """A promptfoo config may only point to its tests."""
    for test in tests if isinstance(tests, list) else [tests]:
        if isinstance(test, str) and test.startswith("file://"):
            raise InputError(
                f"it points to tests in {quoted([test.removeprefix('file://')])}, and links are "
                "not followed. Give that file as the examples, or copy its tests here."
            )

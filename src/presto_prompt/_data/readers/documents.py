"""Find the rows among the values of a JSON or YAML file."""

from typing import Any

from presto_prompt._data.readers.records import columns_table, records_table
from presto_prompt._data.readers.table import Table, quoted
from presto_prompt._errors import InputError

_WRAPPERS = ("examples", "data", "rows", "tests", "records", "items", "testdata")


def document_table(values: list[tuple[int, Any]]) -> Table:
    """`values` pairs each top-level value with the line that it starts on."""
    if len(values) == 1:
        document = values[0][1]
        if isinstance(document, list):
            return _listed(document)
        if isinstance(document, dict) and (table := _unwrap(document)):
            return table
    return records_table(values, "line")


def _listed(rows: list[Any]) -> Table:
    """YAML's rows know their lines. Those of a JSON list are counted."""
    if all(hasattr(row, "line") for row in rows):
        return records_table(((row.line, row) for row in rows), "line")
    for row in rows:
        _refuse_link(row)
    return records_table(enumerate(rows, 1), "item")


def _unwrap(document: dict[str, Any]) -> Table | None:
    """The rows inside a single object, or None if that object is itself a row."""
    if "testData" not in document and document.keys() & {"messages", "conversations", "vars"}:
        return None
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        header, rows = document["columns"], document["data"]
        if all(isinstance(row, list) and len(row) == len(header) for row in rows):
            records = (dict(zip(map(str, header), row, strict=True)) for row in rows)
            return records_table(enumerate(records, 1), "item")
    tests = document.get("tests")
    for test in tests if isinstance(tests, list) else [tests]:
        _refuse_link(test)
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


def _refuse_link(tests: object) -> None:
    """A promptfoo config may only point to its tests."""
    if isinstance(tests, str) and tests.startswith("file://"):
        raise InputError(
            f"it points to tests in {quoted([tests.removeprefix('file://')])}, and links are not "
            "followed. Give that file as the examples, or copy its tests here."
        )

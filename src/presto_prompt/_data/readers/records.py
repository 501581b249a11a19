"""Rows that arrive as mappings."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from presto_prompt._data.readers import limits
from presto_prompt._data.readers.cells import trim
from presto_prompt._data.readers.table import Table, at_row
from presto_prompt._errors import InputError


def records_table(records: Iterable[tuple[int, Any]], unit: str) -> Table:
    rows: list[tuple[int, dict[str, Any]]] = []
    columns: dict[str, None] = {}
    spellings: dict[str, str] = {}
    known: dict[object, str] = {}
    for number, record in records:
        if isinstance(record, list) and any(isinstance(m, Mapping) and "role" in m for m in record):
            record = {"messages": record}
        if not isinstance(record, Mapping):
            raise InputError(
                f"{unit} {number} is a {type(record).__name__}, not a row with named fields. "
                'Write each example like {"input": "...", "output": "..."}.'
            )
        for name in record:
            if name not in known:
                known[name] = _column_for(trim(str(name)), record, spellings)
                columns[known[name]] = None
        cells = {known[name]: value for name, value in record.items()}
        if len(cells) < len(record):
            raise InputError(
                f"{unit} {number} has two fields whose names differ only in case or spacing. "
                "Rename one."
            )
        if cells:
            rows.append((number, cells))
            limits.check_size(len(rows), limits.MAX_ROWS, "rows")
    return Table(list(columns), rows, unit)


def reshape(table: Table, make: Callable[[dict[str, Any]], Iterable[dict[str, Any]]]) -> None:
    """Replace each row with the rows that `make` gives for it."""

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, cells in table.rows:
            with at_row(table.unit, number):
                yield from ((number, record) for record in make(cells))

    made = records_table(records(), table.unit)
    table.columns, table.rows = made.columns, made.rows


def _column_for(name: str, record: Mapping[Any, Any], spellings: dict[str, str]) -> str:
    """`Label` in one row and `label` in the next are one column; in the same row they are two."""
    first = spellings.setdefault(name.casefold(), name)
    return name if first in record else first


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
    records = (dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True))
    return records_table(enumerate(records, 1), "row")

"""Parquet files, and the tables of pandas, polars, Arrow and Hugging Face, none imported here."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from presto_prompt._data.readers import limits
from presto_prompt._data.readers.grid import unique_names
from presto_prompt._data.readers.records import columns_table, records_table
from presto_prompt._data.readers.table import Table, quoted
from presto_prompt._errors import InputError


def read_parquet(data: bytes) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        limits.check_size(file.metadata.num_rows, limits.MAX_ROWS, "rows")
        _check_unpacked(sum(group.total_byte_size for group in groups))
        batches, size = [], 0
        for batch in file.iter_batches(batch_size=256, use_threads=False):
            size += batch.nbytes
            _check_unpacked(size)
            batches.append(batch)
        return _arrow_table(pyarrow.Table.from_batches(batches, file.schema_arrow))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"it is not a readable Parquet file ({error}). Export it again.") from None


def _check_unpacked(size: int) -> None:
    limits.check_size(size, limits.MAX_UNPACKED_BYTES, "bytes once unpacked")


def read_object(source: Any) -> Table:
    if isinstance(source, Mapping):
        if table := columns_table(source):
            return table
        raise InputError(
            f"a mapping with the keys {quoted([str(key) for key in source])} is not a table. "
            'Pass a list of dicts, or one split of a data set, such as data["train"].'
        )
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        columns = [_pandas_values(column) for _, column in source.items()]
        return _from_columns(list(source.columns), columns)
    if hasattr(source, "to_arrow"):
        return _arrow_table(source.to_arrow())
    if hasattr(source, "to_pylist") and hasattr(source, "schema"):
        return _arrow_table(source)
    if not isinstance(source, Iterable) or isinstance(source, bytes) or hasattr(source, "read"):
        raise InputError(
            f"a {type(source).__name__} cannot be read. "
            "Pass a path, a list of dicts, a data frame or a Hugging Face data set."
        )
    table = records_table(enumerate(source, 1), "row")
    for column, feature in (getattr(source, "features", None) or {}).items():
        _name_classes(table, column, getattr(feature, "names", None))
    return table


def _pandas_values(column: Any) -> list[Any]:
    if column.dtype.kind != "f":
        return column.tolist()
    present = column.dropna()
    # pandas turns a column of whole numbers into floats as soon as one is missing.
    if len(present) < len(column) and (present % 1 == 0).all() and (present.abs() < 2**53).all():
        return column.astype("Int64").tolist()
    return list(column.array)


def _arrow_table(arrow: Any) -> Table:
    columns = [
        list(column.to_numpy(zero_copy_only=False))
        if str(column.type) == "float"
        else column.to_pylist()
        for column in arrow.columns
    ]
    table = _from_columns(arrow.schema.names, columns)
    described = json.loads((arrow.schema.metadata or {}).get(b"huggingface", "{}"))
    for column, feature in described.get("info", {}).get("features", {}).items():
        _name_classes(table, column, feature.get("names") if isinstance(feature, dict) else None)
    return table


def _from_columns(titles: list[Any], columns: list[list[Any]]) -> Table:
    names = unique_names([str(title) for title in titles])
    records = (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
    return records_table(enumerate(records, 1), "row")


def _name_classes(table: Table, column: str, classes: list[str] | None) -> None:
    """Hugging Face stores a class as its number, and an unknown class as -1."""
    if not classes or column not in table.columns:
        return
    by_number = {-1: None, **dict(enumerate(classes))}
    for _, cells in table.rows:
        cells[column] = by_number.get(cells[column], cells[column])
    table.notes.append(f"The class numbers in {quoted([column])} are replaced by their names.")

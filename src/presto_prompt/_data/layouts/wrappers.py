"""Objects that only wrap a row, its inputs or its answer."""

import re
from collections.abc import Mapping
from typing import Any

from presto_prompt._data.layouts import chat
from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.readers import names, nested
from presto_prompt._data.readers.cells import cell_text
from presto_prompt._data.readers.table import Table, at_row, quoted
from presto_prompt._errors import InputError

_INPUT_WRAPPERS = ("inputs", "input", "request", "variables")
_ANSWER_WRAPPERS = ("outputs", "expectations", "reference_outputs")
_ANSWER_FIELD = re.compile(
    r"(expected_?|reference_?|correct_?)?(answer|output|response|result|label)|expected|text|content"
    r"|value|messages?|ground_?truth"
)
_LABEL_FIELD = re.compile(r"(expected|ground_?truth|gold|ideal|correct|label)(_\w+)?")


def open_item(table: Table, asked: Asked) -> bool:
    """OpenAI keeps a row under `item`, beside a model's earlier reply under `sample`."""
    others = _beside(table, "item")
    return not any(map(_is_usual, others)) and _open_row(table, "item", asked)


def open_row(table: Table, asked: Asked) -> bool:
    """One object with usual names in it, and nothing beside it but bookkeeping, holds the row."""
    for column in _beside(table, "metadata"):
        others = _beside(table, column)
        if all(names.is_bookkeeping(name) and not _is_usual(name) for name in others):
            fields = nested.fields_of(table, column)
            is_row = any(map(names.is_output if _is_usual(column) else _is_usual, fields))
            if is_row and _open_row(table, column, asked):
                return True
    return False


def _open_row(table: Table, column: str, asked: Asked) -> bool:
    if any(map(names.is_output, nested.fields_of(table, column))):
        table.json_columns.add(column)
    if not _is_wrapper(table, column, asked):
        return False
    table.withheld.update(_beside(table, column))
    _open(table, column)
    return True


def _is_usual(name: str) -> bool:
    return names.is_input(name) or names.is_output(name)


def open_answer(table: Table, asked: Asked) -> bool:
    """An object may also be the answer itself, so only one that is plainly a wrapper is opened."""
    column = asked.answer_in(table)
    if asked.output or column is None or column not in table.columns:
        return False
    chat.open_replies(table, column)
    if (field := _wrapped_answer(table, column, asked)) is None:
        return False
    path = f"{column}.{field}"
    taken = [*table.columns, *nested.fields_of(table, _input_wrapper(table, asked) or "")]
    table.answer_column = path if field in taken else field
    for _, cells in table.rows:
        if not isinstance(nested.parsed(cells.get(column)), Mapping):
            cells[table.answer_column] = cells.get(column)
    nested.lift(table, path, table.answer_column)
    table.withheld.add(column)
    chat.open_replies(table, table.answer_column)
    table.notes.append(
        f"The answer is {path!r}. To grade the whole object, pass --output {column}."
    )
    if field in ("expected_facts", "guidelines"):
        table.warnings.append(f"{path!r} describes a reply and is not one. Grade with --judge.")
    return True


def _wrapped_answer(table: Table, column: str, asked: Asked) -> str | None:
    """The field of the column's objects that is the answer, or None if they are answers whole."""
    fields = nested.fields_of(table, column) if _holds_objects(table, column) else []
    usual = [name for name in fields if _ANSWER_FIELD.fullmatch(names.plain(name))]
    if names.plain(column) in _ANSWER_WRAPPERS and fields:
        if len(fields) == 1 or len(usual) == 1:
            return (usual or fields)[0]
        table.notes.append(
            f"The answer is the whole object in {column!r}. "
            f"For one of its fields, pass --output {column}.{fields[0]}."
        )
    is_export = names.plain(column) == "expectedoutput" or _input_wrapper(table, asked)
    return (
        fields[0] if len(fields) == 1 and (usual or is_export) and not asked.whole_answers else None
    )


def open_inputs(table: Table, asked: Asked) -> bool:
    if (column := _input_wrapper(table, asked)) is None:
        return False
    answer = asked.answer_in(table)
    opened = _open(table, column)
    labels = [name for name in opened if name != answer and _is_label(table, name, answer)]
    if labels and not asked.shown:
        table.warnings.append(
            f"{quoted(labels)} in {column!r} looks like a label, so it is not sent. "
            "To send it, name each input with --input."
        )
    table.withheld.update(labels)
    table.input_columns = opened
    return True


def _is_label(table: Table, column: str, answer: str | None) -> bool:
    name = names.plain(column.rpartition(".")[2])
    if answer is None:
        return False
    is_copy = repr(table.sample(column)) == repr(table.sample(answer))
    return bool(_LABEL_FIELD.fullmatch(name)) or (is_copy and names.is_output(name))


def _input_wrapper(table: Table, asked: Asked) -> str | None:
    usual = (name for name in table.columns if names.plain(name) in _INPUT_WRAPPERS)
    return next((name for name in usual if _is_wrapper(table, name, asked)), None)


def _beside(table: Table, column: str) -> list[str]:
    """The file's other columns, without those made for a dotted path."""
    return [name for name in table.columns if name != column and name not in table.holders]


def _holds_objects(table: Table, column: str) -> bool:
    """JSON in a cell of text counts only where a tool is known to write it."""
    return column in table.json_columns or any(
        isinstance(cell, Mapping) for cell in table.sample(column)
    )


def _is_wrapper(table: Table, column: str, asked: Asked) -> bool:
    """Whether the rows have objects there that share a field, and were not asked for whole."""
    if column not in table.columns or column in (asked.output, asked.notes, asked.group):
        return False
    fields = nested.fields_of(table, column)
    if not fields or (asked.shows(column) and column not in fields):
        return False
    if not _holds_objects(table, column):
        return False
    sample = [nested.parsed(cell) for cell in table.sample(column)]
    keys = [set(cell) for cell in sample if isinstance(cell, Mapping) and cell]
    return 2 * len(keys) > len(sample) and bool(set.intersection(*keys))


def _open(table: Table, column: str) -> list[str]:
    """Put the fields in the column's place, and return their names."""
    taken, fields = set(table.columns) - {column}, nested.fields_of(table, column)
    opened: dict[Any, str] = {}
    for number, cells in table.rows:
        with at_row(table.unit, number):
            inside = _fields_in(cells.pop(column, None), column, fields)
        for field, value in inside.items():
            if field not in opened:
                opened[field] = f"{column}.{field}" if field in taken else str(field)
            cells[opened[field]] = value
    place = table.columns.index(column)
    table.columns[place : place + 1] = opened.values()
    table.notes.append(f"Opened {column!r}, which holds {quoted(list(opened.values()))}.")
    return list(opened.values())


def _fields_in(cell: Any, column: str, usual: list[str]) -> Mapping[Any, Any]:
    """Where the other rows have a single field, plain text stands for that field."""
    if isinstance(value := nested.parsed(cell), Mapping):
        return value
    text = cell_text(value)
    if text and (len(usual) > 1 or text.startswith("{")):
        raise InputError(
            f"{column!r} is not a valid object, as it is in the other rows. "
            f"Mend it, or pass --input {column} to send each cell as it is."
        )
    return {usual[0]: text}

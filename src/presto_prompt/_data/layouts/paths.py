"""Layouts that differ only in where a row keeps its inputs and its answer."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from presto_prompt._data.layouts import chat
from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.readers import names, nested
from presto_prompt._data.readers.cells import cell_text
from presto_prompt._data.readers.table import Cells, Table, quoted
from presto_prompt._errors import InputError


class Layout(NamedTuple):
    """Dotted paths. `x.*` stands for the columns that a spreadsheet made of the object `x`.

    `others` are neither inputs nor labels. With `json_cells`, a CSV file holds values as JSON.
    """

    name: str
    inputs: str
    answer: str
    others: str = ""
    json_cells: bool = False


LAYOUTS = (
    Layout("OpenAI evals", "input", "ideal"),
    Layout("Inspect", "input", "target", "sandbox files setup"),
    Layout("Langfuse", "input", "expectedoutput", "status", json_cells=True),
    Layout("Langfuse", "input", "expected_output", "status"),
    Layout("Braintrust", "input", "expected", "output scores tags created origin"),
    Layout("MLflow", "inputs", "expectations", "outputs source tags", json_cells=True),
    Layout("MLflow", "request", "expected_response", "response trace guidelines"),
    Layout("LangSmith", "inputs", "outputs", "name attachments", json_cells=True),
    Layout("LangSmith", "input.*", "expectation.*", "output.* reference.* metadata.*"),
    Layout("LangSmith", "input.*", "reference.*", "output.* metadata.*"),
    Layout("LangSmith", "input.*", "output.*", "metadata.*"),
    Layout("fmeval", "model_input", "target_output", "model_output category"),
    Layout("Bedrock", "prompt", "referenceresponse", "modelresponses category"),
    Layout("request log", "request", "response.choices.0.message", "response"),
)
_INPUT_WRAPPERS = ("inputs", "input", "request", "variables")
_ANSWER_WRAPPERS = ("outputs", "expectations", "reference_outputs")
_ANSWER_FIELD = re.compile(
    r"(expected_?|reference_?|correct_?)?(answer|output|response|result|label)|expected|text|content"
    r"|value|messages?|ground_?truth"
)
_LABEL_FIELD = re.compile(r"(expected|ground_?truth|gold|ideal|correct|label)(_\w+)?")


def match(table: Table, asked: Asked) -> str | None:
    """Tell the table what the first layout with its paths says about the columns."""
    if "testData" in table.document:
        table.layout = table.layout or "GitHub prompt"
    for layout in LAYOUTS:
        if (inputs := _at(table, layout.inputs)) and (answers := _at(table, layout.answer)):
            break
    else:
        return None
    table.withheld.update(name for path in layout.others.split() for name in _at(table, path))
    answer = next(iter(answers))
    if len(answers) == 1 and not names.is_output(answer):
        table.answer = answer
    if "*" in layout.inputs:
        taken = set(table.columns)
        short = {
            old: new for old, new in inputs.items() if new not in taken and not asked.shows(old)
        }
        table.rename(short)
        table.inputs = {short.get(name, name) for name in inputs}
    if layout.json_cells or _at(table, "dataset_id") or nested.is_json(table, answer, '"'):
        for column in (*inputs, answer):
            openings = '"' if asked.shows(column) or column == asked.output else '{"'
            if nested.is_json(table, column, '{["'):
                for _, cells in table.rows:
                    cells[column] = nested.parsed(cells.get(column), openings)
    return layout.name


def _at(table: Table, path: str) -> dict[str, str]:
    """The columns that a layout's path finds, each with the name that a prompt knows it by."""
    first, _, rest = path.partition(".")
    if rest == "*":
        if any(map(names.is_shown, table.columns)):
            return {}
        found = (re.fullmatch(rf"(?i){first}s?[._ ](.+)", name) for name in table.columns)
        return {name[0]: name[1] for name in found if name and name[0] not in table.holders}
    for column in (*table.columns, *table.holders.values()):
        if names.plain(column) == first:
            name = f"{column}.{rest}" if rest else column
            is_there = not rest or name in table.columns or nested.lift(table, name, name)
            return {name: name} if is_there else {}
    return {}


def open_row(table: Table, asked: Asked) -> str | None:
    """Open `item`, or an object with usual names that has only bookkeeping beside it."""
    columns = [name for name in table.columns if name not in table.holders]
    telling = [name for name in columns if names.is_usual(name) or not names.is_bookkeeping(name)]
    is_item = "item" in columns and not any(map(names.is_usual, columns))
    for column in ["item"] if is_item else (telling or columns) if len(telling) < 2 else ():
        fields = nested.fields_of(table, column)
        has_answer = any(map(names.is_output, fields))
        has_input = not names.is_usual(column) and any(map(names.is_input, fields))
        is_row = (is_item or has_answer or has_input) and column != "metadata"
        if is_row and _is_wrapper(table, column, asked, in_text=has_answer):
            table.withheld.update(name for name in columns if name != column)
            _open(table, column)
            return "OpenAI dataset" if is_item else "nested rows"
    return None


def open_answer(table: Table, asked: Asked) -> str | None:
    """An object may also be the answer itself, so only one that is plainly a wrapper is opened."""
    column = asked.answer_in(table)
    if asked.output or column is None or column not in table.columns:
        return None
    chat.open_replies(table, column)
    is_object = _holds_objects(table, column) or chat.is_inside(table, column)
    fields = nested.fields_of(table, column) if is_object else []
    usual = [name for name in fields if _ANSWER_FIELD.fullmatch(names.plain(name))]
    wrapper = _input_wrapper(table, asked)
    if names.plain(column) in _ANSWER_WRAPPERS:
        fields = usual or fields
    elif asked.whole_answers or not (usual or wrapper or names.plain(column) == "expectedoutput"):
        return None
    if len(fields) != 1:
        return None
    path, taken = f"{column}.{fields[0]}", table.columns + nested.fields_of(table, wrapper or "")
    table.answer = path if fields[0] in taken else fields[0]
    for _, cells in table.rows:
        if not isinstance(nested.parsed(cells.get(column)), Mapping):
            cells[table.answer] = cells.get(column)
    nested.lift(table, path, table.answer)
    table.withheld.add(column)
    chat.open_replies(table, table.answer)
    table.notes.append(f"The answer is {path!r}. For the whole object, pass --output {column}.")
    return "nested rows"


def open_inputs(table: Table, asked: Asked, is_inner: bool = False) -> str | None:
    """Make each field of the object around the inputs an input, but for a copy of the label."""
    if (column := _input_wrapper(table, asked)) is None:
        return None
    answer = asked.answer_in(table)
    table.inputs = set(opened := _open(table, column))
    for name in opened if answer else ():
        field = names.plain(name.rpartition(".")[2])
        if name != answer and (_LABEL_FIELD.fullmatch(field) or names.is_output(field)):
            if repr(table.sample(name)).casefold() == repr(table.sample(answer or "")).casefold():
                table.withheld.add(name)
            elif _LABEL_FIELD.fullmatch(field) and not (asked.inputs or asked.placeholders):
                raise InputError(
                    f"{name!r} in {column!r} looks like a label, so it is not clear whether the "
                    f"model should see it. Name each input with --input, from {quoted(opened)}."
                )
    if len(opened) == 1 and not is_inner:
        open_inputs(table, asked, is_inner=True)  # The one field may itself only wrap.
    return "nested rows"


def _input_wrapper(table: Table, asked: Asked) -> str | None:
    """An object that is named for the inputs, or is the only column left to hold them."""
    answer = asked.answer_in(table)
    left = [n for n in table.columns if n != answer and not names.is_bookkeeping(n)]
    left = [n for n in left if n not in table.withheld and not names.is_output(n)]
    is_alone = len(left) <= (1 if answer else 2) and not any(map(names.is_shown, left))
    for column in left:
        is_named = names.plain(column) in _INPUT_WRAPPERS
        fields = nested.fields_of(table, column) if is_alone else []
        has_chat = (is_named or is_alone or names.is_input(column)) and chat.is_inside(
            table, column
        )
        is_sure = has_chat or any(map(names.is_input, fields))
        may_wrap = is_sure or is_named or (answer and len(fields) == 1)
        if may_wrap and _is_wrapper(table, column, asked, in_text=is_sure):
            return column
    return None


def _holds_objects(table: Table, column: str) -> bool:
    return any(isinstance(cell, Mapping) for cell in table.sample(column))


def _is_wrapper(table: Table, column: str, asked: Asked, in_text: bool) -> bool:
    """Whether the rows have objects there that share a field, and were not asked for whole.

    JSON in a cell of text is more often the input itself, so it counts only with `in_text`.
    """
    sample = [nested.parsed(cell) for cell in table.sample(column)]
    keys = [set(cell) for cell in sample if isinstance(cell, Mapping) and cell]
    if 2 * len(keys) <= len(sample) or not (in_text or _holds_objects(table, column)):
        return False
    is_asked_for = asked.shows(column) and column not in set.union(*keys)
    is_taken = column in (asked.output, asked.notes, asked.group, *table.withheld)
    return not (is_asked_for or is_taken) and bool(set.intersection(*keys))


def _open(table: Table, column: str) -> list[str]:
    """Put the fields in the column's place, and return their names."""
    taken, usual = set(table.columns) - {column}, nested.fields_of(table, column)
    opened: dict[object, str] = {}

    def open_cell(cells: Cells) -> None:
        inside = nested.parsed(cells.pop(column, None))
        if not isinstance(inside, Mapping):
            text = cell_text(inside)
            if text and (len(usual) > 1 or text.startswith("{")):
                raise InputError(
                    f"{column!r} is not a valid object, as it is in the other rows. "
                    f"Mend it, or pass --input {column} to send each cell as it is."
                )
            inside = {usual[0]: text}  # Plain text stands for the one field of the other rows.
        for field, value in inside.items():
            name = f"{column}.{field}" if field in taken else str(field)
            cells[opened.setdefault(field, name)] = value

    table.map(open_cell)
    place = table.columns.index(column)
    table.columns[place : place + 1] = opened.values()
    table.notes.append(f"Opened {column!r}, which holds {quoted(list(opened.values()))}.")
    return list(opened.values())

"""The user's examples, from a file or a Python object."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from presto_prompt._data.answers import AnswerReader
from presto_prompt._data.bulk import without_collection
from presto_prompt._data.columns import Roles, choose_columns
from presto_prompt._data.example import Conversation, Example, fold
from presto_prompt._data.layouts import adapt
from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.readers import read_file
from presto_prompt._data.readers.cells import cell_text
from presto_prompt._data.readers.frames import read_object
from presto_prompt._data.readers.table import Table, places, quoted
from presto_prompt._errors import InputError

_CONFLICTS_SHOWN = 5


@dataclass(frozen=True)
class Dataset:
    """Every usable row in file order. `system` is the system message that all chat rows share.

    `layout` names the way in which the file keeps its rows, and `metric` the one that it implies.
    """

    examples: list[Example]
    input_columns: tuple[str, ...]
    output_column: str | None
    notes: list[str]
    warnings: list[str]
    system: str | None = None
    layout: str = "table"
    metric: str | None = None


@without_collection()
def load_examples(
    source: object,
    *,
    inputs: Sequence[str] | None = None,
    output: str | None = None,
    labelled: bool = True,
    placeholders: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    whole_lists: bool = False,
    notes: str | None = None,
    group: str | None = None,
) -> Dataset:
    """Read a path, a list of dicts, a data frame or a Hugging Face data set.

    Without `inputs`, the `placeholders` that name columns are the inputs, or else the columns with
    usual names. With `labelled=False`, rows need no answer. A list in the answer column is several
    accepted answers, or with `whole_lists` (for the set and JSON metrics) a single one.
    `notes` and `group` name the columns that fill each example's `note` and `group`.
    """
    inputs = [inputs] if isinstance(inputs, str) else inputs
    wanted = [*(inputs or placeholders), *([output] if output else [])]
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    try:
        table = read_file(path, wanted, encoding, sheet) if path else read_object(source)
        if not table.rows:
            raise InputError("there are no rows of data. Add one row per example.")
        asked = Asked(inputs or (), output, notes, group, placeholders, whole_lists)
        asked = asked.with_paths_lifted(table)
        adapt(table, asked)
        roles = choose_columns(table, asked, labelled)
        reader = AnswerReader(table, roles.outputs, whole_lists)
        return _build(table, roles, reader, labelled)
    except InputError as error:
        raise InputError(f"Cannot read {path or 'the examples'}: {error}") from None


def _build(table: Table, roles: Roles, reader: AnswerReader, labelled: bool) -> Dataset:
    kept: list[tuple[int, Example]] = []
    without_input, without_answer = [], []
    for number, cells in table.rows:
        try:
            texts = {name: cell_text(cells.get(name)) for name in roles.inputs}
            answers = reader.read(cells)
            note = cell_text(cells.get(roles.notes)) if roles.notes else ""
            group = cell_text(cells.get(roles.group)) if roles.group else ""
        except InputError as error:
            raise InputError(f"{table.unit} {number}: {error}") from None
        if not any(texts.values()):
            without_input.append(number)
        elif labelled and not answers:
            without_answer.append(number)
        else:
            chats = [cells[name] for name in texts if isinstance(cells.get(name), Conversation)]
            turns = chats[0].turns if chats else ()
            tools = table.tools.get(number)
            kept.append((number, Example(texts, answers, number, note, group, turns, tools)))
    warnings = table.warnings + roles.warnings + reader.warnings
    for numbers, columns in ((without_input, roles.inputs), (without_answer, roles.outputs)):
        if numbers:
            warnings.append(f"Skipped {places(table.unit, numbers)}: nothing in {quoted(columns)}.")
    if not kept:
        raise InputError(
            f"no row has both an input and an answer. {' '.join(warnings)} Choose other columns "
            "with --input and --output, or grade without labels using --judge."
        )
    notes = list(table.notes)
    if unused := [name for name in table.columns if name not in roles.used]:
        notes.append(f"Ignored columns: {quoted(unused)}.")
    if conversations := sum(bool(example.turns) for _, example in kept):
        notes.append(f"Rows that are conversations of several turns: {conversations:,}.")
    if with_tools := sum(bool(example.tools) for _, example in kept):
        notes.append(f"Rows that are sent with tools: {with_tools:,}.")
    if several := sum(len(example.answers) > 1 for _, example in kept):
        notes.append(f"Rows with several answers, of which any one is accepted: {several:,}.")
    return Dataset(
        examples=[example for _, example in kept],
        input_columns=tuple(roles.inputs),
        output_column=roles.outputs[0] if roles.outputs else None,
        notes=notes,
        warnings=warnings + _conflicts(kept, table.unit),
        system=table.system,
        layout=table.layout or "table",
        metric=reader.metric,
    )


def _conflicts(rows: list[tuple[int, Example]], unit: str) -> list[str]:
    by_input: dict[tuple[str, ...], list[tuple[int, Example]]] = {}
    for number, example in rows:
        if example.answers:
            texts = tuple(fold(text) for text in example.inputs.values())
            by_input.setdefault((*texts, str(example.tools)), []).append((number, example))
    conflicts = [
        same
        for same in by_input.values()
        if len(same) > 1 and len({example.label for _, example in same}) > 1
    ]
    warnings = []
    for same in conflicts[:_CONFLICTS_SHOWN]:
        labels = list(dict.fromkeys(" / ".join(example.answers) for _, example in same))
        warnings.append(
            f"Conflicting labels on {places(unit, [number for number, _ in same])}: "
            f"{quoted(list(same[0][1].inputs.values()))} is labelled {quoted(labels, 5)}."
        )
    if len(conflicts) > _CONFLICTS_SHOWN:
        warnings.append(f"In all, {len(conflicts):,} inputs have conflicting labels.")
    return warnings

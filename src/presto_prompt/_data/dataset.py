"""The user's examples, from a file or a Python object."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from presto_prompt._data import unused
from presto_prompt._data.answers import answer_reader
from presto_prompt._data.bulk import without_collection
from presto_prompt._data.columns import NAME_INPUTS, Roles, choose_columns, doubt
from presto_prompt._data.example import Check, Conversation, Example, fold
from presto_prompt._data.layouts import adapt, promptfoo
from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.layouts.chat import TOOLS
from presto_prompt._data.readers import limits, names, nested, read_file
from presto_prompt._data.readers.cells import cell_text
from presto_prompt._data.readers.frames import read_object
from presto_prompt._data.readers.table import Cells, Table, places, quoted
from presto_prompt._errors import InputError

NO_GROUP = "none"
_CONFLICTS_SHOWN = 5
_DESCRIPTIONS = ("expected_facts", "guidelines")


@dataclass(frozen=True)
class Dataset:
    """Every usable row in file order. `system` is the system message that all chat rows share.

    `layout` names the way in which the file keeps its rows, and `metric` the one that it implies.
    `likely_group` is an unused column that looks like a group's id, if the user spoke of no group.
    """

    examples: list[Example]
    input_columns: tuple[str, ...]
    output_column: str | None
    notes: list[str]
    warnings: list[str]
    system: str | None = None
    layout: str = "table"
    metric: str | None = None
    likely_group: str | None = None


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
    usual names. With `labelled=False`, rows need no answer. A list under a name such as `answers`
    is several accepted answers, or with `whole_lists` (for the set and JSON metrics) a single one.
    `notes` and `group` name the columns that fill each example's `note` and `group`.
    """
    inputs = [inputs] if isinstance(inputs, str) else inputs
    wanted = [*(inputs or placeholders), *([output] if output else [])]
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    try:
        table = read_file(path, wanted, encoding, sheet) if path else read_object(source)
        if not table.rows:
            raise InputError("there are no rows of data. Add one row per example.")
        by = None if group == NO_GROUP else group
        asked = Asked(inputs or (), output, notes, by, placeholders, whole_lists)
        asked = asked.with_paths_lifted(table)
        adapt(table, asked)
        roles = choose_columns(table, asked, labelled)
        examples, warnings = _examples(table, roles, labelled, whole_lists)
        warnings += _check_unused(table, roles, examples)
        likely_group = None if group else _likely_group(table, roles, examples)
    except (InputError, MemoryError) as error:
        fault = (
            error if isinstance(error, InputError) else "it does not fit in memory. Save a sample."
        )
        raise InputError(f"Cannot read {path or 'the examples'}: {fault}") from None
    kinds = {check["type"] for _, cells in table.rows for check in _checks(cells, roles)}
    metric = "contains" if kinds - {"equals"} else None
    return Dataset(
        examples=examples,
        input_columns=tuple(roles.inputs),
        output_column=roles.outputs[0] if roles.outputs else None,
        notes=table.notes + _notes(table, roles, examples),
        warnings=warnings + _conflicts(examples, table.unit),
        system=table.system,
        layout=table.layout or "table",
        metric="assertions" if any(row.checks for row in examples) else metric,
        likely_group=likely_group,
    )


def _examples(
    table: Table, roles: Roles, labelled: bool, whole_lists: bool
) -> tuple[list[Example], list[str]]:
    """The usable rows, which alone stay in the table, and what is to be said about the others."""
    if labelled and roles.outputs[0] in _DESCRIPTIONS and roles.outputs[0] in table.holders:
        raise InputError(f"{roles.outputs[0]!r} describes a reply. Grade with --judge MODEL.")
    limits.check_size(len(table.rows) * len(roles.inputs), limits.MAX_CELLS, "cells")
    answers = answer_reader(table, roles.outputs, whole_lists)
    needs_checks = not promptfoo.only_name_answers([_checks(c, roles) for _, c in table.rows])
    size = 0

    def read(cells: Cells) -> Example:
        nonlocal size
        texts = {name: cell_text(cells.get(name)) for name in roles.inputs}
        note, group = (cell_text(cells.get(n)) if n else "" for n in (roles.notes, roles.group))
        chats = [cells[name].turns for name in texts if isinstance(cells.get(name), Conversation)]
        checks = tuple(_checks(cells, roles)) if needs_checks else ()
        limits.check_unpacked(size := size + sum(map(len, texts.values())))
        return Example(
            texts,
            answers(cells),
            None,
            note,
            group,
            next(iter(chats), ()),
            cells.get(TOOLS),
            checks,
        )

    examples, rows, without_input, without_answer = [], [], [], []
    for example, row in zip(table.map(read), table.rows, strict=True):
        if not any(example.inputs.values()):
            without_input.append(row[0])
        elif labelled and not (example.answers or example.checks):
            without_answer.append(row[0])
        else:
            examples.append(replace(example, line=row[0]))
            rows.append(row)
    table.rows = rows
    warnings = [
        f"Skipped {places(table.unit, numbers)}: nothing in {quoted(columns)}."
        for numbers, columns in ((without_input, roles.inputs), (without_answer, roles.outputs))
        if numbers
    ]
    if odd := sorted(table.odd):
        where = places(table.unit, [number for number, _ in odd])
        warnings.append(f"Set aside {where}. On {table.unit} {odd[0][0]}, {odd[0][1]}")
    if not examples:
        raise InputError(
            f"no row has both an input and an answer. {' '.join(warnings)} Choose other columns "
            "with --input and --output, or grade without labels using --judge."
        )
    return examples, warnings


def _checks(cells: Cells, roles: Roles) -> list[Check]:
    """A row's assertions, unless another column holds the answers."""
    are_used = roles.outputs and names.is_promptfoo_expected(roles.outputs[0])
    return cells[promptfoo.CHECKS] if are_used else []


def _check_unused(table: Table, roles: Roles, examples: list[Example]) -> list[str]:
    """Where we chose the inputs, leaving out a column that matters is the user's decision."""
    known = roles.used | table.withheld
    left = [name for name in table.columns if name not in known and not names.is_bookkeeping(name)]
    if not roles.are_inputs_guessed or not left:
        return []
    for name in left:
        cells = [cells.get(name) for _, cells in table.rows]
        is_group = unused.is_named_like_group(name) and unused.has_small_groups(cells, examples)
        if not is_group and unused.bears_on_answers(name, cells, examples):
            question = f"whether the model should see {name!r} as well as {quoted(roles.inputs)}"
            raise doubt(f"{question}, since it may bear on the answers", table, NAME_INPUTS)
    return [
        f"The model sees {quoted(roles.inputs)} but not {quoted(left)}. "
        "To change that, name each input with --input."
    ]


def _likely_group(table: Table, roles: Roles, examples: list[Example]) -> str | None:
    """An unused column, or a field inside one, that seems to say which rows belong together."""
    used = roles.used
    for column in (name for name in table.columns if name not in used):
        for field in ("", *nested.fields_of(table, column)):
            if unused.is_named_like_group(field or column):
                cells = [cells.get(column) for _, cells in table.rows]
                cells = [nested.take(cell, [field])[0] for cell in cells] if field else cells
                if unused.has_small_groups(cells, examples):
                    return f"{column}.{field}" if field else column
    return None


def _notes(table: Table, roles: Roles, examples: list[Example]) -> list[str]:
    used = roles.used
    ignored = [name for name in table.columns if name not in used]
    counts = {
        "that are conversations of several turns": sum(bool(row.turns) for row in examples),
        "that are sent with tools": sum(bool(row.tools) for row in examples),
        "with several answers, of which any one is accepted": sum(
            len(row.answers) > 1 for row in examples
        ),
    }
    notes = [f"Ignored columns: {quoted(ignored)}."] if ignored else []
    return notes + [f"Rows {kind}: {count:,}." for kind, count in counts.items() if count]


def _conflicts(examples: list[Example], unit: str) -> list[str]:
    by_input: dict[tuple[str, ...], list[Example]] = {}
    for row in examples:
        if row.answers:
            by_input.setdefault((*map(fold, row.inputs.values()), str(row.tools)), []).append(row)
    conflicts = [
        same for same in by_input.values() if same[1:] and len({r.label for r in same}) > 1
    ]
    warnings = []
    for same in conflicts[:_CONFLICTS_SHOWN]:
        labels = list(dict.fromkeys(" / ".join(row.answers) for row in same))
        warnings.append(
            f"Conflicting labels on {places(unit, [row.line or 0 for row in same])}: "
            f"{quoted(list(same[0].inputs.values()))} is labelled {quoted(labels, 5)}."
        )
    if len(conflicts) > _CONFLICTS_SHOWN:
        warnings.append(f"In all, {len(conflicts):,} inputs have conflicting labels.")
    return warnings

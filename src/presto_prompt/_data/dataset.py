"""The user's examples, from a file or a Python object."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from presto_prompt._data.answers import answer_reader
from presto_prompt._data.bulk import without_collection
from presto_prompt._data.columns import Columns, choose_columns
from presto_prompt._data.example import Conversation, Example, fold
from presto_prompt._data.images import AS_TEXT, ImageReader
from presto_prompt._data.layouts import adapt
from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.layouts.promptfoo import CHECKS
from presto_prompt._data.layouts.tools import TOOLS
from presto_prompt._data.layouts.traces import CONVERSATION, count_steps
from presto_prompt._data.logs import Log, read_log, require_replies, set_aside
from presto_prompt._data.readers import limits, names, read_file
from presto_prompt._data.readers.cells import cell_text
from presto_prompt._data.readers.frames import read_object
from presto_prompt._data.readers.table import Cells, Table, first_few, places, quoted
from presto_prompt._data.unused import check_unused, likely_group
from presto_prompt._data.votes import CORRECTION, is_named_for_votes, unused_votes
from presto_prompt._errors import InputError

NO_COLUMN = "none"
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
    log: Log | None = None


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
    feedback: str | None = None,
    correction: str | None = None,
    may_be_no_log: bool = False,
    steps: bool | None = None,
) -> Dataset:
    """Read a path, a list of dicts, a data frame or a Hugging Face data set.

    Without `inputs`, the `placeholders` that name columns are the inputs, or else the columns with
    usual names. With `labelled=False`, rows need no answer. A list under a name such as `answers`
    is several accepted answers, or with `whole_lists` (for the set and JSON metrics) a single one.
    `notes` and `group` name the columns that fill each example's `note` and `group`.
    `feedback` and `correction` name those of a log, which with `may_be_no_log` may be missing.
    `steps` says whether each turn of an agent's conversation is a row.
    """
    inputs = [inputs] if isinstance(inputs, str) else inputs
    as_text = [name.removesuffix(AS_TEXT) for name in inputs or () if name.endswith(AS_TEXT)]
    inputs = inputs and [name.removesuffix(AS_TEXT) for name in inputs]
    wanted = [*(inputs or placeholders), *([output] if output else [])]
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    try:
        table = read_file(path, wanted, encoding, sheet) if path else read_object(source)
        if not table.rows:
            raise InputError("there are no rows of data. Add one row per example.")
        images = ImageReader(table, path.parent if path else Path(), as_text)
        by, votes, better = (None if n == NO_COLUMN else n for n in (group, feedback, correction))
        asked = Asked(inputs or (), output, notes, by, placeholders, whole_lists, steps=steps)
        asked = asked.with_paths_lifted(table)
        is_log = set_aside(table, asked, votes, better, may_be_no_log)
        adapt(table, asked)
        table.images = images.columns()
        columns = _columns(table, asked, labelled or is_log, looks_for_votes=feedback is None)
        images.attach(columns.inputs)
        examples, warnings = _examples(table, columns, labelled and not is_log, whole_lists)
        log = None
        if is_log:
            if not output:
                require_replies(columns.outputs[0])
            examples, log = read_log(table, examples, labelled, whole_lists)
            warnings.append(log.warning(labelled))
        return Dataset(
            examples=examples,
            input_columns=tuple(columns.inputs),
            output_column=columns.outputs[0] if columns.outputs else None,
            notes=table.notes + _notes(table, columns, examples),
            warnings=table.warnings
            + warnings
            + check_unused(table, columns, examples)
            + _conflicts(examples, table.unit),
            system=table.system,
            layout=table.layout or "table",
            metric=table.metric,
            likely_group=None if group else likely_group(table, columns, examples),
            log=log,
        )
    except InputError as error:
        fault = str(error)
    except MemoryError:
        fault = "it does not fit in memory. Save a sample: a few thousand rows are plenty."
    raise InputError(f"Cannot read {path or 'the examples'}: {fault}")


def _columns(table: Table, asked: Asked, labelled: bool, looks_for_votes: bool) -> Columns:
    """Votes that no flag names stop the reading, also where they only put the columns in doubt."""
    if not looks_for_votes:
        return choose_columns(table, asked, labelled)
    named = {n for n in table.columns if asked.shows(n) or n in (asked.output, asked.notes)}
    named |= table.inputs | {CORRECTION}
    try:
        columns = choose_columns(table, asked, labelled)
    except InputError as error:
        answers = set(filter(names.is_output, table.columns))
        votes = unused_votes(table, named | answers, answers)
        raise InputError(f"{error} {votes}".strip()) from None
    guessed = {name for name in columns.inputs if is_named_for_votes(name)}
    if votes := unused_votes(table, columns.used - guessed | named, columns.outputs):
        raise InputError(votes)
    return columns


def _examples(
    table: Table, columns: Columns, labelled: bool, whole_lists: bool
) -> tuple[list[Example], list[str]]:
    """The usable rows, which alone stay in the table, and what is to be said about the others."""
    if labelled and columns.outputs[0] in _DESCRIPTIONS and columns.outputs[0] in table.holders:
        raise InputError(f"{columns.outputs[0]!r} describes a reply. Grade with --judge MODEL.")
    limits.check_size(len(table.rows) * len(columns.inputs), limits.MAX_CELLS, "cells")
    answers = answer_reader(table, columns.outputs, whole_lists)
    size = 0

    def read(cells: Cells) -> tuple[dict[str, str], tuple[str, ...], str, str]:
        nonlocal size
        texts = {name: cell_text(cells.get(name)) for name in columns.inputs}
        limits.check_unpacked(size := size + sum(map(len, texts.values())))
        note, group = (cell_text(cells.get(n)) if n else "" for n in (columns.notes, columns.group))
        return texts, answers(cells), note, group

    examples, rows, without_input, without_answer = [], [], [], []
    for (texts, accepted, note, group), (line, cells) in zip(
        table.map(read), table.rows, strict=True
    ):
        chats = [cells[name].turns for name in texts if isinstance(cells.get(name), Conversation)]
        extras = next(iter(chats), ()), cells.get(TOOLS), cells.get(CHECKS, ())
        if not any(texts.values()):
            without_input.append(line)
        elif labelled and not (accepted or cells.get(CHECKS)):
            without_answer.append(line)
        else:
            tie = cells.get(CONVERSATION, "")
            examples.append(Example(texts, accepted, line, note, group, *extras, conversation=tie))
            rows.append((line, cells))
    table.rows = rows
    warnings = [
        f"Skipped {places(table.unit, numbers)}: nothing in {quoted(names)}."
        for numbers, names in ((without_input, columns.inputs), (without_answer, columns.outputs))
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


def _notes(table: Table, columns: Columns, examples: list[Example]) -> list[str]:
    used = columns.used
    ignored = [name for name in table.columns if name not in used]
    counts = {
        "that are conversations of several turns": sum(bool(row.turns) for row in examples),
        "that have images": sum(row.has_images for row in examples),
        "that are sent with tools": sum(bool(row.tools) for row in examples),
        "with several answers, of which any one is accepted": sum(
            len(row.answers) > 1 for row in examples
        ),
    }
    notes = [f"Ignored columns: {quoted(ignored)}."] if ignored else []
    notes += [f"Steps: {steps}."] if (steps := count_steps(examples)) else []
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
    for same in conflicts:
        labels = list(dict.fromkeys(" / ".join(row.answers) for row in same))
        warnings.append(
            f"Conflicting labels on {places(unit, [row.line or 0 for row in same])}: "
            f"{quoted(list(same[0].inputs.values()))} is labelled {quoted(labels, 5)}."
        )
    return first_few(warnings, "inputs have conflicting labels")

"""Questions with options, whose label is an option's letter or its place."""

import re
from collections.abc import Mapping
from string import ascii_uppercase as LETTERS
from typing import Any

from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.readers import names, nested
from presto_prompt._data.readers.cells import cell_text
from presto_prompt._data.readers.table import Cells, Table
from presto_prompt._errors import InputError

_LISTS = ("choices", "options", "endings", "answer_choices", "alternatives")
_NUMBERED = re.compile(r"(|option|choice|ending|answer|ans|sol|op|alternative)_?([0-9]{1,2}|[a-j])")
_LABEL = re.compile(r"(answer|correct|label|gold)_?(key|idx|index|letter|option|choice)|cop")
_LETTER = re.compile(r"\(?([A-Za-z])[).]?")
_LETTERED = re.compile(r"\(?[Aa][).:]")
_MOST = 0.9  # of the rows, so that a stray label does not hide the layout

Question = tuple[str, dict[str, str]]
"""A row's label, and its options by the mark that a label would name."""


def adapt(table: Table, asked: Asked) -> str | None:
    return _in_a_list(table, asked) or _in_columns(table, asked)


def _in_a_list(table: Table, asked: Asked) -> str | None:
    column = next((name for name in table.columns if names.plain(name) in _LISTS), None)
    answer = _label_column(table, asked, [])
    if column is None or answer is None or answer == column or not asked.may_show(column):
        return None

    def read(cells: Cells) -> Question:
        cell = nested.parsed(cells.get(column))
        is_listed = isinstance(cell, str) and table.layout == "Inspect"
        return cell_text(cells.get(answer)), _options(cell.split(",") if is_listed else cell)

    rows = table.map(read)
    if not _mostly([len(options) > 1 for _, options in rows]):
        return None
    table.answer = answer
    first = nested.parsed(table.sample(column)[0])
    has_marks = isinstance(first, Mapping) and "text" not in first
    has_letters = all(_LETTERED.match(next(iter(row.values()))) for _, row in rows if row)
    if not has_marks and _letter_labels(table, asked, answer, rows) and not has_letters:
        _write(table, column, rows)
    return "options in a list"


def _in_columns(table: Table, asked: Asked) -> str | None:
    columns = _numbered_columns(table)
    answer = _label_column(table, asked, list(columns))
    if answer is None or not any(map(asked.may_show, columns)):
        return None
    rows = table.map(
        lambda cells: (cell_text(cells.get(answer)), _options([cells.get(c) for c in columns]))
    )
    marks, labels = set(columns.values()), [_mark(label) for label, _ in rows if label]
    are_marks = _mostly([label in marks for label in labels]) and "0" not in set(labels) - marks
    # Columns called only a and b are more often a pair to compare than options.
    is_pair = [name.lower() for name in columns] == ["a", "b"]
    is_taken = is_pair or "options" in table.columns or any(map(asked.shows, columns))
    if are_marks or _mostly([label in row.values() for label, row in rows]):
        table.companions.update(columns)
    elif not is_taken and _letter_labels(table, asked, answer, rows):
        table.columns.insert(table.columns.index(next(iter(columns))), "options")
        table.columns = [name for name in table.columns if name not in columns]
        _write(table, "options", rows)
    else:
        return None
    table.answer = answer
    return "options in columns"


def _numbered_columns(table: Table) -> dict[str, str]:
    """The first run of columns such as option1, option2, each with its own number or letter."""
    families: dict[str, dict[str, str]] = {}
    for name in table.columns:
        if not name.isdigit() and (match := _NUMBERED.fullmatch(names.plain(name))):
            families.setdefault(match[1], {})[match[2].upper()] = name
    if any(names.plain(name) in ("answer", "answers") for name in table.columns):
        families.pop("answer", None)  # These are further accepted answers.
    for family in families.values():
        for marks in (range(26), range(1, 27), LETTERS):
            run = [str(mark) for mark in marks][: len(family)]
            if len(family) > 1 and set(run) == set(family):
                return {family[mark]: mark for mark in run}
    return {}


def _label_column(table: Table, asked: Asked, options: list[str]) -> str | None:
    keys = [name for name in table.columns if _LABEL.fullmatch(names.plain(name))]
    is_clear = len(keys) == 1 and not asked.output
    return asked.answer_in(table, options) or (keys[0] if is_clear else None)


def _options(value: Any) -> dict[str, str]:
    """The options by their own marks, or else by A, B and so on."""
    if isinstance(value, Mapping):
        marks, texts = (nested.parsed(value.get(name)) for name in ("label", "text"))
        both = isinstance(marks, list) and isinstance(texts, list)
        pairs: Any = zip(marks, texts, strict=False) if both else value.items()
    elif not isinstance(value, list | tuple) or len(value) > len(LETTERS):
        pairs = ()
    elif all(isinstance(item, Mapping) and item.keys() >= {"label", "text"} for item in value):
        pairs = ((item["label"], item["text"]) for item in value)
    else:
        pairs = zip(LETTERS, value, strict=False)
    return {_mark(cell_text(mark)): cell_text(text) for mark, text in pairs}


def _mark(label: str) -> str:
    letter = _LETTER.fullmatch(label)
    return letter[1].upper() if letter else label


def _letter_labels(table: Table, asked: Asked, answer: str, rows: list[Question]) -> bool:
    """Turn labels that count options into letters. Return whether the labels are now letters."""
    labelled = [(label, row) for label, row in rows if label]
    if _mostly([label in row.values() for label, row in labelled]):
        return False
    if _mostly([_mark(label) in row for label, row in labelled]):
        return True
    are_places = _mostly([label in map(str, range(len(row) + 1)) for label, row in labelled])
    if asked.output or not are_places:  # Numbers that the user named are graded as written.
        return False
    has_zero = any(label == "0" for label, _ in labelled)
    if has_zero == any(label == str(len(row)) for label, row in labelled):
        raise InputError(
            f"it is not clear whether the numbers in {answer!r} count from 0 or 1. Write each as "
            f"its option's letter or text or, if you ask for a number, pass --output {answer}."
        )
    start = 0 if has_zero else 1
    for (_, cells), (label, row) in zip(table.rows, rows, strict=True):
        cells[answer] = {str(n): mark for n, mark in enumerate(row, start)}.get(label, label)
    table.notes.append(f"The numbers in {answer!r} are read as letters, with {start} for A.")
    return True


def _write(table: Table, column: str, rows: list[Question]) -> None:
    for (_, cells), (_, options) in zip(table.rows, rows, strict=True):
        if options:
            cells[column] = "\n".join(f"{mark}) {text}" for mark, text in options.items() if text)
    table.companions.add(column)


def _mostly(facts: list[bool]) -> bool:
    return bool(facts) and sum(facts) >= min(_MOST * len(facts), max(len(facts) - 1, 3))

"""Questions with options, whose label is an option's letter or its place."""

import re
from collections.abc import Mapping
from string import ascii_uppercase as LETTERS
from typing import Any

from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.readers import names, nested
from presto_prompt._data.readers.cells import cell_text
from presto_prompt._data.readers.table import Table, at_row

_LISTS = ("choices", "options", "endings", "answer_choices", "alternatives")
_NUMBERED = re.compile(r"(|option|choice|ending|answer|ans|sol|op|alternative)_?([0-9]{1,2}|[a-j])")
_LABEL = re.compile(r"(answer|correct|label|gold)_?(key|idx|index|letter|option|choice)|cop")
_LETTER = re.compile(r"\(?([A-Za-z])[).]?")
_LETTERED = re.compile(r"\(?[Aa][).:]")
_MOST = 0.9  # of the rows, so that a stray label does not hide the layout


def in_a_list(table: Table, asked: Asked) -> bool:
    column = next((name for name in table.columns if names.plain(name) in _LISTS), None)
    answer = _label_column(table, asked, [])
    if column is None or answer is None or answer == column or not asked.may_show(column):
        return False
    rows = []
    for number, cells in table.rows:
        with at_row(table.unit, number):
            cell = nested.parsed(cells.get(column))
            is_listed = isinstance(cell, str) and table.layout == "Inspect"
            rows.append(_options(cell.split(",") if is_listed else cell))
    if not _mostly([1 < len(options) <= len(LETTERS) for options in rows]):
        return False
    table.answer_column = answer
    first = nested.parsed(table.sample(column)[0])
    if isinstance(first, Mapping) and "text" not in first:
        return True
    if _letter_labels(table, asked, answer, rows):
        has_letters = all(_LETTERED.match(next(iter(row.values()))) for row in rows if row)
        if not has_letters:
            _write(table, column, rows)
    return True


def in_columns(table: Table, asked: Asked) -> bool:
    columns = _numbered_columns(table)
    answer = _label_column(table, asked, list(columns))
    if answer is None or not any(map(asked.may_show, columns)):
        return False
    rows = []
    for number, cells in table.rows:
        with at_row(table.unit, number):
            texts = (cell_text(cells.get(name)) for name in columns)
            rows.append(dict(zip(LETTERS, texts, strict=False)))
    labels, marks = _labels(table, answer), set(columns.values())
    are_marks = _mostly([_mark(label) in marks for label in labels if label])
    are_texts = _mostly([label in row.values() for label, row in zip(labels, rows, strict=True)])
    # Columns called only a and b are more often a pair to compare than options.
    is_pair = [name.lower() for name in columns] == ["a", "b"]
    if (are_marks and "0" not in set(labels) - marks) or are_texts:
        table.companions.update(columns)
    elif is_pair or "options" in table.columns or any(map(asked.shows, columns)):
        return False
    elif _letter_labels(table, asked, answer, rows):
        table.columns.insert(table.columns.index(next(iter(columns))), "options")
        table.columns = [name for name in table.columns if name not in columns]
        _write(table, "options", rows)
    else:
        return False
    table.answer_column = answer
    return True


def _numbered_columns(table: Table) -> dict[str, str]:
    """The first run of columns such as option1, option2, each with its own number or letter."""
    families: dict[str, dict[str, str]] = {}
    for name in table.columns:
        if not name.isdigit() and (match := _NUMBERED.fullmatch(names.plain(name))):
            families.setdefault(match[1], {})[name] = match[2].upper()
    if any(names.plain(name) in ("answer", "answers") for name in table.columns):
        families.pop("answer", None)  # These are further accepted answers.
    counts = ([str(n) for n in range(27)], [str(n) for n in range(1, 27)], list(LETTERS))
    for family in families.values():
        for run in counts:
            if len(family) > 1 and sorted(family.values()) == sorted(run[: len(family)]):
                by_mark = {mark: name for name, mark in family.items()}
                return {by_mark[mark]: mark for mark in run[: len(family)]}
    return {}


def _label_column(table: Table, asked: Asked, options: list[str]) -> str | None:
    keys = [name for name in table.columns if _LABEL.fullmatch(names.plain(name))]
    is_clear = len(keys) == 1 and not asked.output
    return asked.answer_in(table, options) or (keys[0] if is_clear else None)


def _options(cell: Any) -> dict[str, str]:
    """The options by the mark that a label would name: their own, or else A, B and so on."""
    value = nested.parsed(cell)
    if isinstance(value, Mapping):
        marks, texts = (nested.parsed(value.get(name)) for name in ("label", "text"))
        both = isinstance(marks, list) and isinstance(texts, list)
        pairs: Any = zip(marks, texts, strict=False) if both else value.items()
    elif not isinstance(value, list | tuple):
        pairs = ()
    elif all(isinstance(item, Mapping) and item.keys() >= {"label", "text"} for item in value):
        pairs = ((item["label"], item["text"]) for item in value)
    else:
        pairs = zip(LETTERS, value, strict=False) if len(value) <= len(LETTERS) else ()
    return {_mark(mark): cell_text(text) for mark, text in pairs}


def _mark(label: Any) -> str:
    text = cell_text(label)
    letter = _LETTER.fullmatch(text)
    return letter[1].upper() if letter else text


def _labels(table: Table, answer: str) -> list[str]:
    labels = []
    for number, cells in table.rows:
        with at_row(table.unit, number):
            labels.append(cell_text(cells.get(answer)))
    return labels


def _letter_labels(table: Table, asked: Asked, answer: str, rows: list[dict[str, str]]) -> bool:
    """Turn labels that count options into letters. Return whether the labels are now letters."""
    labels = _labels(table, answer)
    pairs = [(label, row) for label, row in zip(labels, rows, strict=True) if label]
    if _mostly([label in row.values() for label, row in pairs]):
        return False
    if not _mostly([_mark(label) in row for label, row in pairs]):
        # A column of numbers that the user named is graded as it is written.
        if asked.output or not _mostly([_is_place(label, row) for label, row in pairs]):
            return False
        start = _first_place(table, answer, pairs)
        for (_, cells), label, row in zip(table.rows, labels, rows, strict=True):
            cells[answer] = {str(n): mark for n, mark in enumerate(row, start)}.get(label, label)
    return True


def _is_place(label: str, options: dict[str, str]) -> bool:
    return label in map(str, range(len(options) + 1))


def _first_place(table: Table, answer: str, pairs: list[tuple[str, dict[str, str]]]) -> int:
    has_zero = any(label == "0" for label, _ in pairs)
    has_last = any(label == str(len(row)) for label, row in pairs)
    start = 1 if has_last and not has_zero else 0
    said = (
        f"The numbers in {answer!r} are read as letters, with {start} for A. "
        f"To keep them as numbers, pass --output {answer}."
    )
    if has_zero == has_last:
        table.warnings.append(f"It is not clear whether the options count from 0 or 1. {said}")
    else:
        table.notes.append(said)
    return start


def _write(table: Table, column: str, rows: list[dict[str, str]]) -> None:
    for (_, cells), options in zip(table.rows, rows, strict=True):
        if options:
            cells[column] = "\n".join(f"{mark}) {text}" for mark, text in options.items() if text)
    table.companions.add(column)


def _mostly(facts: list[bool]) -> bool:
    return bool(facts) and sum(facts) >= min(_MOST * len(facts), max(len(facts) - 1, 3))

"""The accepted answers in a row's answer columns."""

from collections.abc import Mapping
from typing import Any

from presto_prompt._data.layouts import promptfoo
from presto_prompt._data.readers import names, nested
from presto_prompt._data.readers.cells import cell_text, simplify
from presto_prompt._data.readers.table import Table, quoted


class AnswerReader:
    """Reads row after row, and remembers what the user should be told about them."""

    def __init__(self, table: Table, columns: list[str], whole_lists: bool) -> None:
        self._whole_lists = whole_lists
        self._columns = columns
        self._is_promptfoo = any(names.is_promptfoo_expected(name) for name in columns)
        self._is_plural = any(
            names.plain(name).endswith(("answers", "outputs")) for name in columns
        )
        self._warnings: dict[str, None] = {}
        self._kinds: set[str] = set()
        sample = table.sample(columns[0]) if columns else []
        if sample and all(isinstance(cell, str) and cell[0] == cell[-1] == '"' for cell in sample):
            self._warn(
                f"Every label in {quoted(columns[:1])} is in double quotes. "
                "If replies will not be, remove the quotes from the file."
            )

    @property
    def metric(self) -> str | None:
        """The metric that the rows read so far call for, if they leave no doubt."""
        return "contains" if self._kinds and "equals" not in self._kinds else None

    @property
    def warnings(self) -> list[str]:
        if "equals" in self._kinds and len(self._kinds) > 1:
            self._warn("To grade promptfoo's contains assertions, pass --metric contains.")
        return list(self._warnings)

    def read(self, cells: Mapping[str, Any]) -> tuple[str, ...]:
        values = [cells.get(column) for column in self._columns]
        if self._is_promptfoo:
            texts = self._from_assertions(values)
        else:
            texts = [text for value in values for text in self._from_cell(value)]
        return tuple(dict.fromkeys(filter(None, texts)))

    def _from_cell(self, value: Any) -> list[str]:
        if self._whole_lists:
            return [cell_text(value)]
        if isinstance(value, str):
            return (self._is_plural and _listed_in_text(value)) or [cell_text(value)]
        value = simplify(value)
        if isinstance(value, dict) and value.keys() == {"text", "answer_start"}:
            value = value["text"]
        elif isinstance(value, list) and value and all(map(_is_span, value)):
            value = [span["text"] for span in value]
        return [cell_text(item) for item in value] if _is_flat_list(value) else [cell_text(value)]

    def _from_assertions(self, values: list[Any]) -> list[str]:
        usable = []
        for assertion in (found for value in values for found in promptfoo.assertions(value)):
            kind = assertion[0]
            if not (answers := promptfoo.accepted_answers(assertion)):
                self._warn(f"promptfoo's {quoted([kind])} assertions name no answer: not used.")
                continue
            usable.append(answers)
            self._kinds.add(kind)
        if len(usable) > 1:
            self._warn("A row with several assertions accepts any one; promptfoo demands all.")
        return [answer for answers in usable for answer in answers]

    def _warn(self, warning: str) -> None:
        self._warnings[warning] = None


def _is_flat_list(value: Any) -> bool:
    return isinstance(value, list) and not any(isinstance(item, list | dict) for item in value)


def _is_span(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"text", "answer_start"}


def _listed_in_text(text: str) -> list[str]:
    """The items of a JSON list typed into a cell. Empty for any other text."""
    value = nested.parsed(text)
    return [cell_text(item) for item in value] if _is_flat_list(value) else []

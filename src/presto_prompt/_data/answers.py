"""The accepted answers in a row's answer columns."""

import re
from collections.abc import Callable
from typing import Any

from presto_prompt._data.readers import names, nested
from presto_prompt._data.readers.cells import cell_text, simplify
from presto_prompt._data.readers.table import Cells, Table

_ALTERNATIVES = re.compile(r"(\w+_)?(answers?|aliases)|ideal|references")
_LISTED_IN_TEXT = re.compile(r"(\w+_)?answers")


def answer_reader(
    table: Table, columns: list[str], whole_lists: bool
) -> Callable[[Cells], tuple[str, ...]]:
    """A function from a row to its answers. Only under a few names does a list hold several."""
    name = names.unnumbered(columns[0]) if columns else ""
    is_target = name.startswith("target") and table.layout in ("Inspect", "BIG-bench")
    has_several = not whole_lists and bool(is_target or _ALTERNATIVES.fullmatch(name))
    has_several |= any(map(names.is_private, columns))  # promptfoo's answers are listed by now.
    sample = table.sample(columns[0]) if columns else []
    is_quoted = all(isinstance(cell, str) and cell[0] == cell[-1] == '"' for cell in sample)
    openings = '"' * is_quoted + "[" * (has_several and bool(_LISTED_IN_TEXT.fullmatch(name)))

    def read(cells: Cells) -> tuple[str, ...]:
        values = [nested.parsed(cells.get(column), openings) for column in columns]
        items = [item for value in values for item in _alternatives(value, has_several)]
        texts = (cell_text(part) for item in items for part in _joined(item))
        return tuple(dict.fromkeys(filter(None, texts)))

    return read


def _alternatives(value: Any, has_several: bool) -> list[Any]:
    match value if isinstance(value, str) else simplify(value):
        case {"text": texts, "answer_start": _, **rest} if not rest:
            return _alternatives(texts, has_several=True)
        case [{"text": _, "answer_start": _}, *_] as spans if has_several:
            return [span.get("text") if isinstance(span, dict) else span for span in spans]
        case list(items) if has_several and not any(isinstance(i, list | dict) for i in items):
            return items
    return [value]


def _joined(value: Any) -> list[Any]:
    return value.split("<OR>") if isinstance(value, str) else [value]

"""Whether a column that is neither an input nor an answer matters all the same."""

import math
import re
from bisect import bisect
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from statistics import quantiles
from typing import Any

from presto_prompt._data.columns import NAME_INPUTS, Columns, doubt
from presto_prompt._data.example import Example
from presto_prompt._data.readers import names, nested
from presto_prompt._data.readers.table import Table, quoted
from presto_prompt._messages import estimate_tokens

_SENTENCE_TOKENS = 8
_OWNER = (
    r"conversation|conv|dialog|dialogue|thread|session|chat|customer|client|user|username|account"
    r"|patient|author|speaker|document|doc|group|cluster|question|case|order|ticket|article"
)
_GROUP = re.compile(
    rf"(\w+?_)??((?P<owner>{_OWNER})(_?(name|email|id))?|[a-z]?id|uuid|guid|idx|key|no|nr|number)"
)
_GUESS = re.compile(r"pred(s|icted|ictions?)?")
_KIND = re.compile(r"(\w+_)?(category|channel|class|label|intent|topic|type|status|age)_\w+")


def check_unused(table: Table, columns: Columns, examples: list[Example]) -> list[str]:
    """Say which columns our choice of inputs leaves out, or stop if one of them matters."""
    known = columns.used | table.withheld
    left = [name for name in table.columns if name not in known and not names.is_bookkeeping(name)]
    if not columns.are_inputs_guessed:
        unseen = sorted(table.images - known)
        return [f"The model does not see the images in {n!r}. {NAME_INPUTS}." for n in unseen]
    if not left:
        return []
    for name in _often_filled(table, left):
        cells = [cells.get(name) for _, cells in table.rows]
        if not _is_group(name, cells, examples) and _bears_on_answers(name, cells, examples):
            question = f"whether the model should see {name!r} as well as {quoted(columns.inputs)}"
            raise doubt(f"{question}, since it may bear on the answers", table, NAME_INPUTS)
    return [
        f"The model sees {quoted(columns.inputs)} but not {quoted(left)}. "
        "To change that, name each input with --input."
    ]


def likely_group(table: Table, columns: Columns, examples: list[Example]) -> str | None:
    """An unused column, or a field inside one, that seems to say which rows belong together."""
    for column in _often_filled(table, sorted(set(table.columns) - columns.used)):
        if _is_group(column, (cells.get(column) for _, cells in table.rows), examples):
            return column
        for field in nested.fields_of(table, column):
            values = (nested.take(cells.get(column), [field])[0] for _, cells in table.rows)
            if _is_group(field, values, examples):
                return f"{column}.{field}"
    return None


def _often_filled(table: Table, columns: list[str]) -> list[str]:
    """The columns that one row in twenty has. Each row may have thousands of its own."""
    counts = Counter(name for _, cells in table.rows for name in cells) if columns else Counter()
    return [name for name in columns if 20 * counts[name] >= len(table.rows)]


def _bears_on_answers(name: str, cells: Sequence[Any], examples: Sequence[Example]) -> bool:
    """Whether the rows show that the model may need this column to answer."""
    if 2 * sum(map(_holds_sentence, cells)) > len(cells):
        return True
    values = _binned(["" if cell is None else str(cell).strip() for cell in cells])
    inputs, labels = [row.family for row in examples], [row.label for row in examples]
    # It explains why equal inputs have different answers.
    conflicts = _distinct(inputs, labels) - _distinct(inputs)
    unexplained = _distinct(inputs, values, labels) - _distinct(inputs, values)
    if conflicts - 2 * unexplained >= max(2, len(cells) / 20):
        return True
    if any(names.is_output(w) or _GUESS.fullmatch(w) for w in names.plain(name).split("_")):
        return False  # A second label or a model's guess goes with the first, and is no input.
    echoed = sum(map(_is_only_in_answer, cells, examples))
    return 2 * echoed > len(cells) > 5 or _predicts(values, labels)


def _is_group(name: str, cells: Iterable[Any], examples: Sequence[Example]) -> bool:
    """Whether an id has many values, and a fifth of the rows share theirs with another input."""
    words = names.plain(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
    if not (found := _GROUP.fullmatch(words)) or _KIND.fullmatch(words):
        return False
    inputs = (row.conversation or row.family for row in examples)
    pairs = {(str(cell), name) for cell, name in zip(cells, inputs, strict=True)}
    sizes = Counter(value for value, _ in pairs if value.strip() not in ("", "None", "nan"))
    shared = [size for size in sizes.values() if size > 1]
    # Any id may be a category's, which has few values. A name such as `customer` says more.
    is_many = len(sizes) >= max(5, math.sqrt(len(pairs)) / (2 if found["owner"] else 1))
    return is_many and len(shared) > 1 and 5 * sum(shared) >= len(pairs)


def _holds_sentence(cell: Any) -> bool:
    if isinstance(cell, list | dict):
        return any(map(_holds_sentence, cell.values() if isinstance(cell, dict) else cell))
    text = cell.strip() if isinstance(cell, str) else ""
    return estimate_tokens(text) >= _SENTENCE_TOKENS and (" " in text or not text.isascii())


def _is_only_in_answer(cell: Any, row: Example) -> bool:
    text = cell.strip() if isinstance(cell, str) else ""
    is_input = any(text in given for given in row.inputs.values())
    return len(text) > 2 and not is_input and any(text in answer for answer in row.answers)


def _binned(values: list[str]) -> Sequence[Hashable]:
    """The quarter that each falls in, if they are many numbers that do not just count the rows."""
    try:
        numbers = [float(value) for value in values]
    except ValueError:
        return values
    if len(set(numbers)) <= 8 or numbers == sorted(set(numbers)):
        return values
    cuts = quantiles(numbers)
    return [bisect(cuts, number) for number in numbers]


def _predicts(values: Sequence[Hashable], labels: Sequence[Hashable]) -> bool:
    """A G-test far beyond chance, with a quarter of the simpler column's entropy in common."""
    each = _entropy(values), _entropy(labels)
    shared = sum(each) - _entropy(zip(values, labels, strict=True))
    freedom = (_distinct(values) - 1) * (_distinct(labels) - 1)
    return 2 * len(values) * shared > 2 * freedom + 20 and 4 * shared > min(each)


def _entropy(items: Iterable[Hashable]) -> float:
    counts = Counter(items)
    total = counts.total()
    return -sum(count / total * math.log(count / total) for count in counts.values())


def _distinct(*columns: Sequence[Hashable]) -> int:
    return len(set(zip(*columns, strict=True)))

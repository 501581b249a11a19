"""Fields inside a cell, which a dotted path such as `inputs.ticket` names."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from presto_prompt._data.readers import limits
from presto_prompt._data.readers.cells import WrittenNumber
from presto_prompt._data.readers.table import Table

ABSENT = object()
# pandas writes lists and dicts to CSV as Python does. NumPy's arrays, with no commas, are not read.
_PYTHON_VALUE = re.compile(r"[\[{]{1,3}'(?!.*'\s+')", re.DOTALL)


def parsed(cell: Any, openings: str = "{[") -> Any:
    """What a cell holds as JSON text with one of these first characters, or else the cell."""
    if not isinstance(cell, str):
        return cell.tolist() if getattr(cell, "ndim", 0) else cell
    if not cell.lstrip().startswith(tuple(openings)):
        return cell
    try:
        if _PYTHON_VALUE.match(cell) and len(cell) <= limits.MAX_CELL_CHARACTERS:
            return ast.literal_eval(cell)
        return json.loads(cell, parse_float=WrittenNumber, strict=False)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return cell


def is_json(table: Table, column: str, openings: str) -> bool:
    """Whether most cells are JSON text with one of these first characters."""
    sample = table.sample(column)
    return 2 * sum(isinstance(c, str) and parsed(c, openings) != c for c in sample) > len(sample)


def paths(table: Table) -> list[str]:
    """The path to each field that is directly inside a column."""
    return [f"{column}.{name}" for column in table.columns for name in fields_of(table, column)]


def fields_of(table: Table, column: str) -> list[str]:
    """The names inside a column's objects, judging by the first rows."""
    objects = (cell for cell in map(parsed, table.sample(column)) if isinstance(cell, Mapping))
    return list(dict.fromkeys(str(name) for cell in objects for name in cell))


def lift(table: Table, path: str, name: str) -> bool:
    """Move the field at this path to a new column. Return whether any row has it.

    The field leaves its cell, so that a label is not sent with the object that held it.
    """
    holders = [column for column in table.columns if path.startswith(f"{column}.")]
    if not holders:
        return False
    holder = max(holders, key=len)
    steps = path.removeprefix(f"{holder}.").split(".")
    taken = [take(cells.get(holder), steps) for _, cells in table.rows]
    if all(value is ABSENT for value, _ in taken):
        return False
    for (_, cells), (value, rest) in zip(table.rows, taken, strict=True):
        if value is not ABSENT:
            cells[holder], cells[name] = rest, value
    table.columns.insert(table.columns.index(holder), name)
    table.holders[name] = holder
    if not any(rest for _, rest in taken):
        table.columns.remove(holder)
    return True


def take(holder: Any, steps: Sequence[str]) -> tuple[Any, Any]:
    """The value at the end of the steps, and a copy of its holder without it."""
    opened = parsed(holder)
    rest: Any
    if isinstance(opened, Mapping):
        # A key may itself hold dots.
        keys = [".".join(steps[:length]) for length in range(len(steps), 0, -1)]
        key: Any = next((key for key in keys if key in opened), None)
        rest = dict(opened)
    elif isinstance(opened, list | tuple):
        key = next((n for n in range(-len(opened), len(opened)) if str(n) == steps[0]), None)
        rest = list(opened)
    else:
        key = None
    if key is None:
        return ABSENT, holder
    if further := steps[str(key).count(".") + 1 :]:
        value, rest[key] = take(rest[key], further)
    elif isinstance(rest, dict):
        value = rest.pop(key)
    else:
        value, rest[key] = rest[key], None
    return value, rest

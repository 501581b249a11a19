"""Any value in a cell, as the text that the user saw."""

import datetime
import json
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Self

from presto_prompt._data.readers import limits
from presto_prompt._errors import InputError
from presto_prompt._messages import WithImages, as_plain_text, tidy

_BROKEN = re.compile("[\x00\ud800-\udfff]")


class WrittenNumber(float):
    """A JSON number that remembers its spelling, so that 1.50 stays 1.50."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def cell_text(value: object) -> str:
    """Missing values give the empty text, and lists and objects give JSON."""
    if not isinstance(value, str):
        value = _spell(simplify(value))
    if len(value) > limits.MAX_CELL_CHARACTERS:
        raise limits.LimitError(limits.CELL_TOO_LONG)
    if value.isprintable():
        return value.strip(" ")
    if broken := _BROKEN.search(value):
        raise InputError(f"a cell holds {broken[0]!r}, which is not a character. Remove it.")
    return tidy(value if isinstance(value, WithImages) else as_plain_text(value))


def simplify(value: Any, depth: int = 0) -> Any:
    """The value in JSON's types, with None for every library's kind of missing value."""
    if depth > limits.MAX_NESTING:
        raise limits.LimitError(limits.NESTED_TOO_DEEPLY)
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return None if value != value else value
    if isinstance(value, Mapping):
        return {str(name): simplify(item, depth + 1) for name, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple):
        return [simplify(item, depth + 1) for item in value]
    return _simplify_object(value, depth)


def _simplify_object(value: Any, depth: int) -> Any:
    kind = type(value).__name__
    if kind in ("NAType", "NaTType"):
        return None
    if kind in ("float16", "float32"):
        return simplify(float(str(value)))
    if hasattr(value, "tolist"):
        return simplify(value.tolist(), depth + 1)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise InputError("a cell holds binary data. Choose a column of text.") from None
    if type(value).__str__ is object.__str__:
        raise InputError(f"a cell holds a {kind}, which is not text. Convert it to a string.")
    return str(value)


def _spell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, WrittenNumber):
        return value.text
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

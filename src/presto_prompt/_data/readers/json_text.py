"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from presto_prompt._data.readers import limits
from presto_prompt._data.readers.cells import WrittenNumber
from presto_prompt._data.readers.table import quoted
from presto_prompt._errors import InputError

_LINE = re.compile(r"[^\n]+")
_GAP = re.compile(r"[\s\ufeff\x1a]*")


def json_values(text: str) -> list[tuple[int, Any]]:
    """Each top-level value with its line. An error takes the place of one that cannot be read."""
    first = [line[0].strip() for line in islice(_LINE.finditer(text), 20)]
    is_log = 2 * sum(line[:1] + line[-1:] in ("{}", "[]") for line in first) > len(first)
    # Counting takes no memory, and parsing takes many times the size of the file.
    lines = islice(_LINE.finditer(text), limits.MAX_ROWS + 1 if is_log else 0)
    limits.check_size(sum(1 for _ in lines), limits.MAX_ROWS, "rows")
    objects = text.count("{") + text.count("[")
    limits.check_size(objects, limits.MAX_JSON_OBJECTS, "objects and lists")
    limits.check_size(text.count(","), limits.MAX_CELLS, "cells")
    values: list[tuple[int, Any]] = []
    line, start = 1, 0
    for part in _LINE.finditer(text) if is_log else re.finditer(r"(?s).+", text):
        line, start = line + text.count("\n", start, part.start()), part.start()
        values += islice(_values(part[0], line), limits.MAX_ROWS + 1)
    if not is_log and values and isinstance(values[-1][1], InputError):
        raise InputError("line {}: {}".format(*values[-1]))  # What follows it cannot be found.
    return values


def _values(text: str, first_line: int) -> Iterator[tuple[int, Any]]:
    line, start, end = first_line, 0, 0
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            where = f"line {first_line + error.lineno - 1}, column {error.colno}"
            fault = InputError(
                f"it is not valid JSON ({error.msg.removesuffix(' at')} at {where}). Check for a "
                "missing bracket or quote; JSON has no single quotes, comments or trailing commas."
            )
            value, end = fault, len(text)
        except RecursionError:
            raise InputError(f"line {line}: {limits.NESTED_TOO_DEEPLY}") from None
        except InputError as error:
            value, end = InputError(str(error)), len(text)
        except ValueError:
            value, end = InputError("a number is too long. Put it in quotes."), len(text)
        yield line, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for name, value in pairs:
        if name in result and result[name] != value:
            raise InputError(f"an object has two values for {quoted([name])}. Keep one.")
        result[name] = value
    return result


_DECODER = json.JSONDecoder(parse_float=WrittenNumber, object_pairs_hook=_object, strict=False)

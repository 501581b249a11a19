"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

from presto_prompt._data.readers import limits
from presto_prompt._data.readers.cells import WrittenNumber
from presto_prompt._data.readers.table import quoted
from presto_prompt._errors import InputError

_GAP = re.compile(r"[\s\ufeff\x1a]*")


def json_values(text: str) -> list[tuple[int, Any]]:
    """Each top-level value with its line. An error takes the place of one that cannot be read."""
    # Counting marks takes no memory, and parsing takes many times the size of the file.
    limits.check_size(text.count("}\n{"), limits.MAX_ROWS, "rows")
    objects = text.count("{") + text.count("[")
    limits.check_size(objects, limits.MAX_JSON_OBJECTS, "objects and lists")
    limits.check_size(text.count(","), limits.MAX_CELLS, "cells")
    first = [line.strip() for line in text.lstrip().split("\n", 20)[:20]]
    ends = [line[0] + line[-1] for line in first if line]
    is_log = 2 * (ends.count("{}") + ends.count("[]")) > len(ends)
    parts = enumerate(text.split("\n") if is_log else [text], 1)
    values = [value for line, part in parts for value in _values(part, line)]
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

"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

from presto_prompt._data.readers import limits
from presto_prompt._data.readers.cells import WrittenNumber
from presto_prompt._data.readers.documents import document_table
from presto_prompt._data.readers.table import Table, quoted
from presto_prompt._errors import InputError

_GAP = re.compile(r"[\s\ufeff\x1a]*")


def read_json(text: str) -> Table:
    return document_table(list(_values(text.replace("\r\n", "\n").replace("\r", "\n"))))


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value and the line that it starts on."""
    decoder = json.JSONDecoder(parse_float=WrittenNumber, object_pairs_hook=_object, strict=False)
    line, counted, end = 1, 0, 0
    while (gap := _GAP.match(text, end)) and (start := gap.end()) < len(text):
        line += text.count("\n", counted, start)
        counted = start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            within = f", in the value that starts on line {line}" if error.lineno != line else ""
            raise InputError(
                f"line {error.lineno}, column {error.colno} is not valid JSON "
                f"({error.msg.removesuffix(' at')}{within}). Check for a missing bracket or quote; "
                "JSON allows no single quotes, comments or trailing commas."
            ) from None
        except RecursionError:
            raise InputError(f"line {line}: {limits.NESTED_TOO_DEEPLY}") from None
        except InputError as error:
            raise InputError(f"the value that starts on line {line} {error}") from None
        except ValueError:
            raise InputError(f"line {line}: a number is too long. Put it in quotes.") from None
        yield line, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for name, value in pairs:
        if name in result and result[name] != value:
            raise InputError(f"has two values for {quoted([name])} in one object. Keep one.")
        result[name] = value
    return result

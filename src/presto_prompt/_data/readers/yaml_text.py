"""YAML, in which `no`, `007` and `1.50` stay as written and aliases cannot multiply without end."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from presto_prompt._data.readers import limits
from presto_prompt._data.readers.cells import WrittenNumber
from presto_prompt._data.readers.table import quoted
from presto_prompt._errors import InputError

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_JSON_LITERAL = re.compile(r"true|false|null|-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?")
_BYTES_PER_VALUE = 32
_REMEDY = (
    "Indent with spaces, and put quotes around text that holds ': ' or starts with a bracket or "
    "brace."
)


class Located(dict[str, Any]):
    """A mapping that knows the line on which it starts."""

    line: int


def yaml_documents(text: str) -> list[Any]:
    try:
        return _Builder(yaml.parse(text, _LOADER)).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):
            raise InputError(f"line {line}: {limits.NESTED_TOO_DEEPLY}") from None
        raise InputError(f"line {line} is not valid YAML ({error.problem}). {_REMEDY}") from None
    except yaml.YAMLError:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        raise InputError(f"line {line} holds a control character. Remove it.") from None


class _Builder:
    """Builds values from the parser's events, so that a limit stops it before memory runs out."""

    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0  # with every alias written out

    def documents(self) -> list[Any]:
        starts = (event for event in self._events if isinstance(event, yaml.NodeEvent))
        return [value for event in starts if (value := self._value(event, 0)) is not None]

    def _value(self, event: Any, level: int) -> Any:
        before = self._size
        if level > limits.MAX_NESTING:
            raise _fault(event, limits.NESTED_TOO_DEEPLY)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _fault(event, f"no earlier value is named &{event.anchor}. Quote any text.")
            value, size = self._anchors[event.anchor]
        elif event.tag and not re.fullmatch(r"!|tag:yaml.org,2002:[a-z]+", event.tag):
            raise _fault(event, f"the tag {quoted([event.tag])} is not run. Write out its value.")
        elif isinstance(event, yaml.ScalarEvent):
            value, size = _scalar(event), _BYTES_PER_VALUE + len(event.value)
        else:
            value, size = self._collection(event, level), _BYTES_PER_VALUE
        self._size += size
        limits.check_size(self._size, limits.MAX_YAML_BYTES, "bytes of YAML, aliases included")
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before
        return value

    def _collection(self, start: Any, level: int) -> Any:
        items, events = [], []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            items.append(self._value(event, level + 1))
            if isinstance(start, yaml.MappingStartEvent):
                events.append(event)
        is_list = isinstance(start, yaml.SequenceStartEvent)
        return items if is_list else _mapping(start, events[::2], items)


def _scalar(event: Any) -> Any:
    if event.style or event.tag:
        return event.value
    if _JSON_LITERAL.fullmatch(event.value):
        return json.loads(event.value, parse_float=WrittenNumber)
    return None if event.value in ("", "~") else event.value


def _mapping(start: Any, key_events: list[Any], items: list[Any]) -> Located:
    mapping, merged = Located(), []
    mapping.line = start.start_mark.line + 1
    for event, key, value in zip(key_events, items[::2], items[1::2], strict=True):
        if isinstance(key, list | dict):
            raise _fault(event, "YAML takes these brackets for a key. Put quotes around the text.")
        name = getattr(event, "value", str(key))
        sources = value if isinstance(value, list) else [value]
        if name == "<<" and all(isinstance(source, dict) for source in sources):
            merged += sources
        elif mapping.setdefault(name, value) != value:
            raise _fault(
                event, f"{quoted([name])} is given twice. Keep one, or start a row with -."
            )
    for source in merged:
        mapping.update({name: value for name, value in source.items() if name not in mapping})
    return mapping


def _fault(event: Any, message: str) -> InputError:
    return InputError(f"line {event.start_mark.line + 1}: {message}")

"""YAML, in which `no`, `007` and `1.50` stay as written and aliases cannot multiply without end."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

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


class _Node(NamedTuple):
    """A value, with the size and the depth that it has once every alias is written out."""

    value: Any
    size: int
    depth: int


def yaml_documents(text: str) -> list[Any]:
    text = text.removesuffix("\x1a")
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
        self._anchors: dict[str, _Node] = {}
        self._repeated = 0

    def documents(self) -> list[Any]:
        starts = (event for event in self._events if isinstance(event, yaml.NodeEvent))
        return [value for event in starts if (value := self._node(event, 0).value) is not None]

    def _node(self, event: Any, level: int) -> _Node:
        if level > limits.MAX_NESTING:
            raise _fault(event, limits.NESTED_TOO_DEEPLY)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, level)
        if event.tag and not re.fullmatch(r"!|tag:yaml.org,2002:[a-z]+", event.tag):
            raise _fault(event, f"the tag {quoted([event.tag])} is not run. Write out its value.")
        if isinstance(event, yaml.ScalarEvent):
            node = _Node(_scalar(event), _BYTES_PER_VALUE + len(event.value), 0)
        else:
            node = self._collection(event, level)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, event: Any, level: int) -> _Node:
        if (node := self._anchors.get(event.anchor)) is None:
            raise _fault(
                event, f"no earlier value is named &{event.anchor}. If it is text, quote it."
            )
        if level + node.depth > limits.MAX_NESTING:
            raise _fault(event, limits.NESTED_TOO_DEEPLY)
        self._repeated += node.size
        if self._repeated > limits.MAX_ALIASED_BYTES:
            limit = f"{limits.MAX_ALIASED_BYTES:,} bytes"
            raise _fault(event, f"aliases repeat more than the limit of {limit}. Use fewer.")
        return node

    def _collection(self, start: Any, level: int) -> _Node:
        items, events, size, depth = [], [], _BYTES_PER_VALUE, 0
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            node = self._node(event, level + 1)
            items.append(node.value)
            size, depth = size + node.size, max(depth, node.depth + 1)
            if isinstance(start, yaml.MappingStartEvent):
                events.append(event)
        if isinstance(start, yaml.SequenceStartEvent):
            return _Node(items, size, depth)
        return _Node(_mapping(start, events[::2], items), size, depth)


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

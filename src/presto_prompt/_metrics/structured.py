"""Replies and labels that are JSON or lists."""

import json
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from itertools import islice
from statistics import fmean
from typing import Any, NoReturn, TypeVar

from presto_prompt._data.readers import nested
from presto_prompt._data.readers.cells import WrittenNumber, simplify
from presto_prompt._data.readers.limits import LimitError
from presto_prompt._metrics.text import normalise, overlap, undressed

_MOST_OPENINGS = 200

_FENCE = re.compile(r"```(?:json[c5]?)?(.*)```", re.DOTALL | re.IGNORECASE)
_SEPARATOR = re.compile(r"[;|\n，、；،]|(?<!\d),|,(?!\d{3}\b)")
_OPENING = re.compile(r"\{|\[(?!\d+\][ .,])")  # A citation such as [1] is no array.
_AND = re.compile(r"(?:^| )(?:and|&) ")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")

FieldPath = tuple[str, ...]
K = TypeVar("K")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(parse_float=WrittenNumber, parse_constant=_refuse)


def parse_json(text: str) -> dict[str, Any] | list[Any] | None:
    """The object or array that is the whole text, in a code fence or not."""
    text = text.strip()
    if fenced := _FENCE.fullmatch(text):
        text = fenced[1].strip()
    if not text.startswith(("{", "[")):
        return None
    try:
        return simplify(_DECODER.decode(text))
    except (ValueError, RecursionError, LimitError):
        return None


def json_amid_prose(text: str) -> str | None:
    """The last JSON object or array that stands anywhere in the text, as it is written."""
    found, end = None, 0
    for opening in islice(_OPENING.finditer(text), _MOST_OPENINGS):
        if opening.start() >= end:
            with suppress(ValueError, RecursionError):
                end = _DECODER.raw_decode(text, opening.start())[1]
                found = text[opening.start() : end]
    return found


def keys_of(text: str) -> frozenset[str]:
    """The outer keys of the JSON object that the text is, if it is one."""
    value = parse_json(text)
    return frozenset(value if isinstance(value, dict) else ())


def as_text(value: object) -> str:
    if isinstance(value, WrittenNumber):
        return value.text
    return value if isinstance(value, str) else shown(value)


def fields(value: object, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """The leaves of nested objects. An array is one leaf."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from fields(item, (*path, key))
    else:
        yield path, value


def read_field(text: str, path: str) -> str | None:
    """The text at a path such as `result.labels[0]`, or None if the text has no such field."""
    steps = re.sub(r"\[(\d+)\]", r".\1", path).removeprefix("$.").removeprefix(".").split(".")
    value, _ = nested.take(parse_json(text), steps)
    return None if value is nested.ABSENT else as_text(value)


def bare_label(label: str, answer_field: str | None) -> str:
    """The answer field of a label that is itself JSON, else the label."""
    field = None if answer_field is None else read_field(label, answer_field)
    return label if field is None else field


def json_score(value: object, label: str) -> float:
    """The mean over the fields that either side fills. Each scores the F1 of its items."""
    found, wanted = _filled(value), _filled(parse_json(label))
    scores = [overlap(_facts(found.get(p)), _facts(wanted.get(p))) for p in found | wanted]
    return fmean(scores) if scores else float(type(value) is type(parse_json(label)))


def json_faults(value: object, label: str) -> str:
    """A sentence for each key that the reply lacks, gets wrong or adds."""
    found, wanted = _filled(value), _filled(parse_json(label))
    return " ".join(
        f"The key {shown('.'.join(path))} {fault}." if path else f"The whole value {fault}."
        for path, fault in differences(found, wanted, lambda leaf: Counter(_facts(leaf)))
    )


def differences(
    found: dict[K, Any], wanted: dict[K, Any], essence: Callable[[Any], object]
) -> Iterator[tuple[K, str]]:
    """Each key whose two values differ in `essence`, and what is wrong with it."""
    for key in wanted | found:
        if essence(found.get(key)) != essence(wanted.get(key)):
            given = shown(found[key]) if key in found else "missing"
            is_extra = key not in wanted
            yield key, "is extra" if is_extra else f"is {given} and should be {shown(wanted[key])}"


def same_set(reply: str, label: str) -> float:
    wanted, found = set(items(label)), set[str]()
    for item in items(reply):
        found.update([item] if item in wanted else filter(None, _AND.split(item)))
    return 1.0 if reply.strip() and found == wanted else overlap(found, wanted)


def items(text: str) -> list[str]:
    """The normalised items of a JSON array, of a Python list, or of a list in plain text."""
    value = parse_json(text)
    if isinstance(value, list):
        parts = [as_text(item) for item in value]
    else:
        listed = _SEPARATOR.split(text.strip().removeprefix("[").removesuffix("]"))
        parts = [_BULLET.sub("", item) for item in listed]
    return [item for part in parts if (item := undressed(normalise(part)))]


def shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _filled(value: object) -> dict[FieldPath, Any]:
    """The fields that hold something: null, "", [] and {} are as good as absent."""
    return {path: leaf for path, leaf in fields(value) if leaf not in (None, "", [], {})}


def _facts(value: object) -> Iterator[Hashable]:
    """What a field asserts: each of its items whole, and the items of any list within one."""
    for item in value if isinstance(value, list) else [] if value is None else [value]:
        yield _unordered(item)
        inner = _filled(item) if isinstance(item, dict | list) else {}
        owner = frozenset((p, _unordered(v)) for p, v in inner.items() if not isinstance(v, list))
        for path, leaf in inner.items():
            if isinstance(leaf, list):
                yield from ((owner, path, fact) for fact in _facts(leaf))


def _unordered(value: object) -> Hashable:
    if isinstance(value, list):
        return "list", frozenset(Counter(map(_unordered, value)).items())
    if isinstance(value, dict):
        return frozenset((path, _unordered(leaf)) for path, leaf in _filled(value).items())
    return normalise(value) if isinstance(value, str) else (isinstance(value, bool), value)

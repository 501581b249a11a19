"""The three ways in which a prompt writes its fields, and how plain text is written in each."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import Formatter
from typing import Literal

Syntax = Literal["jinja", "format", "plain"]
"""`{{name}}` as in Jinja and Mustache; `{name}` as in `str.format`; or `{name}` with no escapes."""

# A name starts with a letter and holds no quotes, colons or commas, so JSON is never one.
NAME = r"[^\W\d](?:[\w .\-/()?#%$&]|[^\x00-\x7f]){0,200}"
JINJA_ESCAPE = re.compile(r"\{\{ '(\{[{%#])' \}\}")
_GRAMMARS = {
    "jinja": r"\{\{\{[ \t]*(FIELD)[ \t]*\}\}\}|\{\{[ \t]*(FIELD)[ \t]*\}\}|" + JINJA_ESCAPE.pattern,
    "format": r"\{(FIELD)\}|\{(\{)|\}(\})",
    "plain": r"(?<!\{)\{(FIELD)\}",
}


@dataclass(frozen=True)
class Field:
    """The place of a value in a message."""

    name: str


Part = str | Field
"""A stretch of a message's content. A text is sent exactly as it stands."""


@lru_cache(maxsize=1024)
def parse(source: str, syntax: Syntax, fields: tuple[str, ...]) -> tuple[Part, ...]:
    """The parts of a text in this syntax. A name that is not among `fields` stays text."""
    names = "|".join(map(re.escape, fields)) or "(?!)"
    parts: list[Part] = []
    start = 0
    for found in re.finditer(_GRAMMARS[syntax].replace("FIELD", names), source):
        inside = found[found.lastindex or 0]
        parts += [source[start : found.start()], Field(inside) if inside in fields else inside]
        start = found.end()
    return tuple(filter(None, [*parts, source[start:]]))


def escape(text: str, syntax: Syntax) -> str:
    """The source that gives exactly this text."""
    if syntax == "format":
        return text.replace("{", "{{").replace("}", "}}")
    return re.sub(r"\{[{%#]", r"{{ '\g<0>' }}", text) if syntax == "jinja" else text


def as_source(written: str, syntax: Syntax, fields: tuple[str, ...]) -> str:
    """A text whose writer may not have known the syntax, in a form that the syntax accepts."""
    if syntax != "format" or format_fields(written) is not None:
        return written
    parts = parse(written, "plain", fields)
    return "".join(f"{{{p.name}}}" if isinstance(p, Field) else escape(p, syntax) for p in parts)


def fields_in(source: str, syntax: Syntax, fields: tuple[str, ...]) -> list[str]:
    """Those of the fields that the text places, with repeats."""
    return [part.name for part in parse(source, syntax, fields) if isinstance(part, Field)]


def format_fields(source: str) -> list[str] | None:
    """The names in a format string. None if `str.format` could not fill the text by names."""
    try:
        found = [entry for _, *entry in Formatter().parse(source) if entry[0] is not None]
    except ValueError:
        return None
    is_simple = all(re.fullmatch(NAME, str(name)) and not any(rest) for name, *rest in found)
    return [str(name) for name, *_ in found] if is_simple else None


def syntax_of(sources: Sequence[str], known: Collection[str]) -> Syntax:
    """The syntax of a whole prompt, by how it writes the known fields."""
    fields, whole = tuple(known), "\n".join(sources)
    formatted = [name for name in format_fields(whole) or () if name in known]
    doubled = fields_in(whole, "jinja", fields)
    # `{{{name}}}` is both Mustache's field and a format string's field in braces.
    if doubled and not set(doubled) < set(formatted):
        return "jinja"
    return "format" if formatted else "plain"

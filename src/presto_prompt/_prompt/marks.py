"""The markup in a user's prompt: placeholders, `<optimize>` and `<keep>`, and template logic."""

import re
from collections.abc import Mapping, Sequence

from presto_prompt._prompt.syntax import JINJA_ESCAPE, NAME, Field, parse

MARK = re.compile(
    r"""<(/?)optimi[sz]e(?: +name *= *["'“”]?([^<>"'“”]+?)["'“”]? *)?>""", re.IGNORECASE
)
KEEP = re.compile(r"<keep>((?:(?!</?keep>).)*+)</keep>", re.IGNORECASE | re.DOTALL)

_SINGLE = re.compile(r"(?<!\{)\{(" + NAME + r")\}")
_DOUBLE = re.compile(r"\{\{([^{}]*)\}\}")
_CONVERSION = re.compile(r"(?<!\{)\{(\w+)(?:![rsa]|:\S*[\d%]\S?|\[\w+\])\}")
_TAG_OR_COMMENT = re.compile(r"\{%[-+]?\s*[a-z]{2}.{0,500}?%\}|\{#.{0,2000}?#\}", re.DOTALL)
_EXPRESSION = re.compile(
    r"""[\#^/>!]\s*[A-Za-z-]  # a block, partial or comment of Handlebars or Mustache
    | \s*role\s+["']  # Dotprompt's start of a message
    | \s*[A-Za-z_][\w.]*\[  # an index
    | [^"':|]*\|\s*(\w+\(|(upper|lower|trim|title|tojson|dump|safe|escape|length|join)\b)""",
    re.VERBOSE,
)
_QUOTED = re.compile("'[^']*'|\"[^\"]*\"")
_FIRST_KEY = re.compile(rf"\s*({_QUOTED.pattern}|\w+)\s*:")


class SingleBraced(str):
    """A name that stood in single braces, which may be a placeholder or only text."""


def placeholder(name: str) -> str:
    return "{{" + name + "}}"


def find_placeholders(text: str, columns: Sequence[str] = ()) -> list[str]:
    """Each of the columns, and any other name, that stands in double braces; repeats too."""
    names = "|".join((*map(re.escape, columns), NAME))
    found = re.findall(r"\{\{[ \t]*(" + names + r")[ \t]*\}\}", text)
    return [name if name in columns else name.rstrip() for name in found]


def find_single_braced(text: str) -> list[SingleBraced]:
    return list(map(SingleBraced, _SINGLE.findall(text)))


def find_logic(text: str, columns: Sequence[str]) -> re.Match[str] | None:
    """The first Jinja tag or comment, or else the first expression that is more than a name."""
    text = JINJA_ESCAPE.sub("", text)
    if tag := _TAG_OR_COMMENT.search(text):
        return tag
    for found in _DOUBLE.finditer(text):
        inside = found[1].strip()
        if inside in columns or _FIRST_KEY.match(inside):
            continue
        words = re.findall(r"\w+", _QUOTED.sub("", inside))
        uses_column = set(words) & set(columns) and not re.fullmatch(r"[\w\s,.]*", inside)
        is_filtered = inside.partition("|")[0].strip() in columns
        if uses_column or is_filtered or _EXPRESSION.match(inside):
            return found
    return next((found for found in _CONVERSION.finditer(text) if found[1] in columns), None)


def fill(text: str, values: Mapping[str, str]) -> str:
    """The text with these values in place of their `{{name}}`."""
    parts = parse(text, "jinja", tuple(values))
    return "".join(values[part.name] if isinstance(part, Field) else part for part in parts)

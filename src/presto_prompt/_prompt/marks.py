"""The markup in a prompt: placeholders, `<optimize>` marks, and template logic."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

MARK = re.compile(
    r"""<(/?)optimi[sz]e(?: +name *= *["'“”]?([^<>"'“”]+?)["'“”]? *)?>""", re.IGNORECASE
)
KEEP = re.compile(r"<keep>(.*?)</keep>", re.IGNORECASE | re.DOTALL)

# A name starts with a letter and holds no quotes, colons or commas, so JSON is never one.
_NAME = r"[^\W\d](?:[\w .\-/()?#%$&]|[^\x00-\x7f]){0,200}"
_SINGLE = re.compile(r"\{(" + _NAME + r")\}")
_DOUBLE = re.compile(r"\{\{([^{}]*)\}\}")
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


def placeholder(column: str) -> str:
    return "{{" + column + "}}"


def find_placeholders(text: str, columns: Sequence[str] = ()) -> list[str]:
    """Each of the columns, and any other name, that stands in double braces; repeats too."""
    pattern = _in_braces((*map(re.escape, columns), _NAME))
    return [name if name in columns else name.rstrip() for name in pattern.findall(text)]


def find_single_braced(texts: Sequence[str]) -> list[SingleBraced]:
    """The names in single braces. There are none in a prompt that has double braces."""
    if any("}}" in text.partition("{{")[2] for text in texts):
        return []
    return [SingleBraced(name) for text in texts for name in _SINGLE.findall(text)]


def with_double_braces(text: str, columns: Sequence[str]) -> str:
    """The text with each `{column}` written as `{{column}}`."""
    if not columns:
        return text
    pattern = r"(?<!\{)\{(" + "|".join(map(re.escape, columns)) + r")\}"
    return re.sub(pattern, lambda match: placeholder(match[1]), text)


def find_logic(text: str, columns: Sequence[str]) -> re.Match[str] | None:
    """The first Jinja tag or comment, or else the first expression that is more than a name."""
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
    return None


def fill(text: str, values: Mapping[str, str]) -> str:
    """Replace the placeholders of these columns in one pass, so that values stay as they are."""
    if not values:
        return text
    return _in_braces(tuple(map(re.escape, values))).sub(lambda match: values[match[1]], text)


@lru_cache(maxsize=64)
def _in_braces(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(r"\{\{[ \t]*(" + "|".join(patterns) + r")[ \t]*\}\}")

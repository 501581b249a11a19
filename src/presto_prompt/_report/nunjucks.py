"""Text for promptfoo, which runs prompts, rubrics and expected values through Nunjucks."""

import re
from collections.abc import Mapping, Sequence

from presto_prompt._prompt.marks import placeholder

# A last brace would join those of a placeholder after it, and a stray "#}" is a syntax error.
_LIVE = re.compile(r"\{(?=[{%#]|\Z)|#(?=\})|\A(?:f(?=ile://)|p(?=ackage:))")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_KEYWORDS = ("true", "false", "none", "null", "not", "and", "or", "in", "is", "if", "else")


def literal(text: str) -> str:
    """A template that renders as exactly this text."""
    return _LIVE.sub(lambda match: f"{{{{ '{match[0]}' }}}}", text)


def with_variables(text: str, variables: Mapping[str, str]) -> str:
    """A template in which each column's `{{column}}` is its variable, and nothing else is live."""
    live = {placeholder(column): placeholder(name) for column, name in variables.items()}
    parts = re.split(f"({'|'.join(map(re.escape, live))})", text)
    return "".join(live[part] if index % 2 else literal(part) for index, part in enumerate(parts))


def variable_names(columns: Sequence[str]) -> dict[str, str]:
    """The column's own name where Nunjucks can spell it, else one made from it."""
    names: dict[str, str] = {}
    for column in columns:
        name = column
        if not _IDENTIFIER.fullmatch(column) or column in _KEYWORDS:
            name = "column_" + re.sub(r"\W+", "_", column, flags=re.ASCII).strip("_")
            while name in columns or name in names.values():
                name += "_"
        names[column] = name
    return names

"""Tables as Markdown. Every cell is escaped, since models and users wrote some of them."""

import re
from dataclasses import dataclass, field

from presto_prompt._report.text import printable

# Also what would make an address a link, or a word an emoji, a mention or a formula.
_SPECIAL = re.compile(r"[\\`*\[\]<>|~&$@#!]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.I)


class Best(str):
    """A cell in bold."""


@dataclass(frozen=True)
class Table:
    """`missing` says what the folder lacks for it."""

    title: str
    header: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    missing: str | None = None


def escape(text: str) -> str:
    """One line that renders as this text. A line break shows as ⏎."""
    return _SPECIAL.sub(r"\\\g<0>", printable(text).replace("\n", " ⏎ ").replace("\t", " "))


def render(table: Table) -> str:
    blocks = [f"## {escape(table.title)}"]
    if table.rows:
        lines = [_line(table.header), "|" + "---|" * len(table.header), *map(_line, table.rows)]
        blocks += ["\n".join(lines), *map(escape, table.notes)]
    if table.missing:
        blocks.append(f"Missing: {escape(table.missing)}")
    return "\n\n".join(blocks)


def _line(cells: list[str]) -> str:
    texts = (f"**{escape(cell)}**" if isinstance(cell, Best) else escape(cell) for cell in cells)
    return f"| {' | '.join(texts)} |"

"""What a new instruction changes in the user's prompt, word by word."""

import difflib
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from presto_prompt._prompt.template import Slot, Template

_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
_LINE = re.compile(r".+|\n+")
_CONTEXT = 120  # characters kept on each side of a change
_MOST_PAIRS = 2_000_000  # Matching is quadratic in the tokens.
_LEAST_SHARED = 0.5
_MOST_LINES = 6  # of one added paragraph, before the rest is folded
_EXAMPLES = re.compile(r"(Input: .*\nOutput: [^\n]*\n*)", re.DOTALL)


Pair = tuple[str, str]


class Piece(NamedTuple):
    kind: Literal["same", "removed", "added", "skipped", "examples", "more"]
    text: str


def prompt_diff(template: Template, slot: Slot, old: str, new: str) -> list[Piece]:
    """Of the one message that holds the slot. Long unchanged stretches are `skipped`."""
    old, new, (before, after) = slot.around(old), slot.around(new), template.beside(slot)
    pieces = [
        *_folded(before, 0, _CONTEXT),
        *text_diff(old, new),
        *_folded(after, _CONTEXT, 0),
    ]
    return [piece for piece in pieces if piece.text]


def turn_diff(before: Sequence[Pair], after: Sequence[Pair]) -> dict[str, list[Pair]]:
    """Examples that are chat turns: those `added`, those `removed` and those `kept`."""
    groups = {
        "added": [pair for pair in after if pair not in before],
        "removed": [pair for pair in before if pair not in after],
        "kept": [pair for pair in after if pair in before],
    }
    return {name: pairs for name, pairs in groups.items() if pairs}


def text_diff(old: str, new: str) -> list[Piece]:
    """Added `examples`, and `more` lines of a long added paragraph, are pieces to fold away."""
    a, b = _LINE.findall(old), _LINE.findall(new)
    pieces = []
    for was, now in _aligned(a, b):
        for piece in _folded(was, _CONTEXT, _CONTEXT) if was == now else _by_words(was, now):
            pieces += _compact(piece.text) if piece.kind == "added" else [piece]
    return [piece for piece in pieces if piece.text]


def _by_words(old: str, new: str) -> list[Piece]:
    """Texts that share little read better whole than as a scatter of common words."""
    pieces, shared = [], 0
    for was, now in _aligned(_TOKEN.findall(old), _TOKEN.findall(new)):
        if was == now:
            pieces += _folded(was, _CONTEXT, _CONTEXT)
            shared += len(was)
        else:
            pieces += [Piece("removed", was), Piece("added", now)]
    if shared < _LEAST_SHARED * min(len(old), len(new)):
        return [Piece("removed", old), Piece("added", new)]
    return pieces


def _aligned(a: list[str], b: list[str]) -> list[tuple[str, str]]:
    """Both texts, cut into pairs of stretches that are either equal or changed."""
    if len(a) * len(b) > _MOST_PAIRS:
        return [("".join(a), "".join(b))]
    spans = difflib.SequenceMatcher(str.isspace, a, b, False).get_opcodes()
    return [("".join(a[i:j]), "".join(b[k:m])) for _, i, j, k, m in spans]


def _compact(added: str) -> list[Piece]:
    pieces = []
    for place, part in enumerate(_EXAMPLES.split(added)):
        if place % 2:
            pieces.append(Piece("examples", part))
            continue
        start = 0
        for paragraph in re.finditer(r"(?:.+\n?)+", part):
            lines = paragraph[0].splitlines(keepends=True)
            if len(lines) > 2 * _MOST_LINES:
                rest = "".join(lines[_MOST_LINES:])
                shown = part[start : paragraph.end() - len(rest)]
                pieces += [Piece("added", shown), Piece("more", rest)]
                start = paragraph.end()
        pieces.append(Piece("added", part[start:]))
    return pieces


def _folded(text: str, head: int, tail: int) -> list[Piece]:
    """Unchanged text, of which a long one keeps only this many characters at each end."""
    if len(text) <= head + tail + _CONTEXT:
        return [Piece("same", text)]
    end = len(text) - tail
    return [Piece("same", text[:head]), Piece("skipped", text[head:end]), Piece("same", text[end:])]

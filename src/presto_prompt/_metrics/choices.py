"""The option that a reply to a multiple-choice question picks."""

import re
from collections.abc import Iterator, Mapping
from functools import partial

from presto_prompt._data.example import Example, as_typed
from presto_prompt._metrics.classes import named
from presto_prompt._metrics.extract import Span, extract
from presto_prompt._metrics.marks import worked_answer
from presto_prompt._metrics.structured import as_text, parse_json

_LETTER = re.compile(
    # Before most words, A is an article and I a pronoun.
    r"""(?<![A-Za-z\d'°.]) (?! [AI]\ (?!(?:is|or|as|and|because|since|but|seems|does\w*)\b)[a-z] )
        [A-Z] (?![A-Za-z\d'+\#]|[-.][A-Za-z]{2}|\.[A-Z])
    | (?:^|(?<=[(\[*]|\s)(?<![a-z]\ )|(?<=\bis\ )) [a-z] (?=[)\]]|\W*$|\.\ )""",
    re.VERBOSE | re.MULTILINE,
)
_LABEL = re.compile(r"\W*(?:Option )?([A-Za-z])(?:[).:](?!\w)|\W*$)")
_OPTION = re.compile(r"(?<![\w.])\(?([A-J])[).:]|(?<![\w.(])\(?([a-j])[).] ")


def choice(reply: str, options: Mapping[str, str] | None = None) -> str | None:
    """The letter, in lower case, of the one option that the reply picks by letter or by text."""
    picked: str | None = extract(reply, partial(_spans, options=options or {}))
    return picked


def of_label(label: str) -> str | None:
    """The letter that a label is or begins with, or that a worked solution ends in."""
    letter = _LABEL.match(worked_answer(label) or label)
    return letter[1].lower() if letter else None


def options(example: Example) -> dict[str, str]:
    """The text of each option by its letter, from the row's columns or from within its inputs."""
    columns = {
        name[-1].lower(): text
        for name, text in example.inputs.items()
        if re.search(r"(?:^|[\W_]|option|choice|answer|ending|op)[a-j]$", name, re.IGNORECASE)
    }
    if {"a", "b"} <= columns.keys():
        return columns
    found = {}
    for text in example.inputs.values():
        if isinstance(listed := parse_json(text), list):
            text = "\n".join(map(as_text, listed))
        elif listed:
            text = "\n".join(f"{key}) {as_text(value)}" for key, value in listed.items())
        parts = _OPTION.split(as_typed(text))
        for upper, lower, rest in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            found[(upper or lower).lower()] = rest.strip().partition("\n")[0].rstrip(",;")
    return found if {"a", "b"} <= found.keys() else {}


def _spans(text: str, options: Mapping[str, str]) -> Iterator[Span]:
    for match in _LETTER.finditer(text):
        if (letter := match[0].lower()) <= max(options, default="z") or letter < "f":
            yield *match.span(), letter
    texts = list(options.values())
    by_text = {said: letter for letter, said in options.items() if texts.count(said) == 1}
    yield from named(text, {said: x for said, x in by_text.items() if said.lower() not in options})

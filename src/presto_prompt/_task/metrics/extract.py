"""Find a number or a multiple-choice letter in a reply."""

import re
from fractions import Fraction

_NUMBER = re.compile(
    r"""(?:(?<![A-Za-z\d)])(?P<minus>[-−–])[$€£¥]?)?
    (?P<value>\d+/\d+(?!\.?\d)
    | (?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)? | (?<![\w.])\.\d+) (?:[eE][-+]?\d{1,3}(?!\d))?)
    """,
    re.VERBOSE,
)
_ALONE = re.compile(r"[\s(\[*\"']*([A-Za-z])[\s)\]*\"'.:。]*")
_DECLARED = re.compile(
    r"(?i:\banswer(?:\s+is)?[\s:*]+(?:option\s+|choice\s+)?)"
    r"(?:[(\[]([A-Za-z])[)\]]|([A-Z])(?![\w'’+#-])|([a-z])[.*]*$)(?!,? (?:or|and) \(?[A-Z]\b|/)"
)
_LEADING = re.compile(r"^[ \t(\[*]*(?:Option )?([A-Za-z])[)\].:]\**(?:\s|$)", re.MULTILINE)
_BRACKETED = re.compile(r"\(([A-Z])\)")


def numbers(text: str) -> list[Fraction]:
    """Every number in the text, exactly: -5, 1,200.50, .5, 2e3, 3/4."""
    found = []
    for match in _NUMBER.finditer(text):
        try:
            value = Fraction(match["value"].replace(",", ""))
        except (ValueError, ZeroDivisionError):
            continue
        found.append(-value if match["minus"] else value)
    return found


def first_number(text: str) -> str | None:
    """As it is written, with its sign."""
    return match[0] if (match := _NUMBER.search(text)) else None


def choice(text: str) -> str | None:
    """The one option that the text picks, in lower case. None if it picks none or several."""
    text = text.strip()
    if alone := _ALONE.fullmatch(text):
        return alone[1].lower()
    if declared := _DECLARED.findall(text):
        return "".join(declared[-1]).lower()
    letters = {letter.lower() for letter in _LEADING.findall(text) + _BRACKETED.findall(text)}
    return letters.pop() if len(letters) == 1 else None

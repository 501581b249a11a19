"""Find the number that a reply gives as its answer, however it is written."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction

from presto_prompt._data.example import as_typed
from presto_prompt._metrics import final
from presto_prompt._metrics.choices import choice as choice

_NUMBER = re.compile(
    r"""(?:(?<![A-Za-z\d)])(?P<minus>-)[$€£¥]?)?
    (?: (?:(?P<whole>\d{1,3})\ (?=\d{1,2}/))? (?P<fraction>\d+/\d+)(?!\.?\d)
    | (?P<decimal>
        (?: (?: \d{1,3}(?:,\d\d)*(?:,\d{3})+(?!\d) | \d{1,3}(?:[ ']\d{3})+(?![\d/]|,\d) | \d+ )
            (?:\.\d+)?
        | (?<![\w.])\.\d+ )
        (?:[eE][-+]?\d{1,3}(?!\d))? ) )""",
    re.VERBOSE,
)
_UNREADABLE = re.compile(r"\\(?:sqrt|pi|[dt]?frac|log|ln|sin|cos|tan)(?![a-z])|[√π^]")


def _vulgar_fraction(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", match[0]).replace("⁄", "/")


_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"\{,\}|,\\!", ","),
    (r"\\[,;: ]|(?<=\d)~(?=\d)", " "),
    (r"\\([$%])", r"\1"),
    (r"\\[dt]?frac(\d)(\d)", r"\\frac{\1}{\2}"),
    (r"(?<=\d)(?=\\[dt]?frac|[¼-¾⅐-⅞])", " "),
    (r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}", r"\1/\2"),
    (r"(?<=\d) ?(?:\\times|\\cdot|[×x*]) ?10\^\{?([-+]?\d{1,3})\}?", r"e\1"),
    (r"(?<=[A-Za-z])\^(?:\{-?\d\}|-?\d)|\^\{?\\circ\}?", ""),  # A unit's power, or degrees.
    (r"(?:(?<=\bm)|(?<=\b[cmk]m)|(?<=\bft))[23]\b", ""),
    (r"[¼-¾⅐-⅞]", _vulgar_fraction),
]
_ALTERNATIVE = re.compile(
    rf"(?P<unit>[^\d\n.,]{{0,12}}?)[\s*$,(]*{final.OR}[\s*$€£¥\\(]*", re.IGNORECASE
)
_LEADS = re.compile(r"(?:[\W_]|about|approximately|roughly|either)*", re.IGNORECASE)
_WORKING = re.compile(r"[=+]|\b(?:is|are|makes?|gives?|equals?|leav\w+|so|total\w*)\b\D*\d")
_LISTED = re.compile(r"\d\$?(?:[,;]| and) \$?-?\d")
_RANGE = re.compile(r"\bbetween \W?[\d.,]+ and \W?[\d.,]+\D*\Z")
_LIST_ITEM = re.compile(r"1[.)] ")
_CHECK = re.compile(r"\b(?:check|verif)[^\n:,.]{0,20}[:,]", re.IGNORECASE)
_EXPLANATION = re.compile(
    r"\n[\s*#]{0,9}(?:explanation|reason(?:ing)?|working)\W{0,2}:", re.IGNORECASE
)
_FIRST_LINE = re.compile(r"[*$ ]*-?[\d,.]*\d[*%]*(?=\n\n)")
_LAST_ASIDE = re.compile(r" \((?!or\b)[^()\n]*\)[\s.*]*\Z")
_BOLD = re.compile(r"\*\*([^*\n]+)\*\*")


def numbers(text: str) -> list[Fraction]:
    r"""Every number in the text, exactly: -5, 1,200.50, 7 200, .5, 2e3, 1 3/4, \frac{1}{4}."""
    return [value for value, _ in _found(_plain(text))]


def is_number(label: str) -> bool:
    """Whether the label is one number and nothing else, with only commas to group its digits."""
    return bool(_NUMBER.fullmatch(re.sub("^[−–]", "-", label))) and not re.search("[ ']", label)


def first_number(text: str) -> str | None:
    """The first number with its sign, as it is written apart from any LaTeX."""
    return match[0] if (match := _NUMBER.search(_plain(text))) else None


def label_number(label: str) -> Fraction | None:
    """The label's one number, or the one that a worked solution ends in."""
    text = _plain(final.worked_answer(label) or label)
    found = _found(text)
    return found[0][0] if len(found) == 1 and not _UNREADABLE.search(text) else None


def answered_number(reply: str) -> Fraction | None:
    """The number that is marked or declared as the answer, else the last. None if it hedges."""
    text = _plain(reply)
    marked = final.marked(text)
    if marked is not None and _NUMBER.search(marked):
        return _stated(marked.rpartition("=")[2])
    for line in final.declarations(text)[-1:]:
        clause = final.first_clause(line)
        if _opens_with_number(clause) and not (_WORKING.search(clause) or _LIST_ITEM.match(line)):
            return _stated(clause)
    text = _without_afterthoughts(text)
    last_line = text.rstrip().rpartition("\n")[2]
    bold = list(filter(_opens_with_number, _BOLD.findall(last_line)))
    if _RANGE.search(last_line):
        return None
    is_hedged = re.search(final.OR, last_line)
    return _unhedged(bold[-1] if bold and not is_hedged else text, -1)


def _plain(text: str) -> str:
    text = final.without_latex_text(as_typed(text))
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text


def _found(text: str) -> list[tuple[Fraction, re.Match[str]]]:
    found = []
    for match in _NUMBER.finditer(text):
        with suppress(ValueError, ZeroDivisionError):
            digits = match["fraction"] or re.sub("[, ']", "", match["decimal"])
            value = Fraction(digits) + int(match["whole"] or 0)
            found.append((-value if match["minus"] else value, match))
    return found


def _opens_with_number(text: str) -> bool:
    first = _NUMBER.search(text)
    return bool(first and _LEADS.fullmatch(text, 0, first.start()))


def _stated(answer: str) -> Fraction | None:
    """The number that a short answer opens with, unless it is a formula or a list."""
    return None if _UNREADABLE.search(answer) or _LISTED.search(answer) else _unhedged(answer, 0)


def _without_afterthoughts(text: str) -> str:
    """The text without an explanation or a check of its result, or a last remark in brackets."""
    if alone := _FIRST_LINE.match(text):
        return alone[0]
    before = _EXPLANATION.split(text, maxsplit=1)[0]
    if len(_found(before)) == 1:
        return before
    *parts, check = _CHECK.split(text)
    before = " ".join(parts)
    result, checked = _found(before)[-1:], [value for value, _ in _found(check)]
    if result and result[0][0] in checked and len(checked) <= 4:
        return before
    before = _LAST_ASIDE.sub("", text)
    return before if _found(before.rpartition("\n")[2]) else text


def _unhedged(text: str, position: int) -> Fraction | None:
    """The first (0) or last (-1) number, unless its neighbour is offered as an alternative."""
    found = _found(text)
    if len(found) > 1:
        (one, left), (other, right) = found[:2] if position == 0 else found[-2:]
        if one != other and (gap := _ALTERNATIVE.fullmatch(text, left.end(), right.start())):
            # "2 hours or 120 minutes" and "0.5 or 50%" say one thing twice.
            unit, after = gap["unit"].strip(" *$\\)"), text[right.end() :].lstrip()
            if after.startswith(unit) and 100 * one != other:
                return None
    return found[position][0] if found else None

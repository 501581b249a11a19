"""The numbers in a text, however they are written."""

import re
import unicodedata
from calendar import month_abbr, month_name
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial

from presto_prompt._metrics import marks
from presto_prompt._metrics.extract import Span, extract

Readings = tuple[Fraction, ...]
"""What one mention may mean, the likeliest first: "2 hours, or 120 minutes" means both."""

_MONTH = r"\b(?:{})\b".format("|".join([*month_name[1:], *month_abbr[1:]]))
_DAY = r"\b\d\d?(?:st|nd|rd|th)?"
_NUMBER = re.compile(
    rf"""{_MONTH}\.?\ (?:{_DAY},?\ )?\d{{4}}\b | {_DAY}\.?\ {_MONTH},?\ \d{{4}}\b  # dates
    | {_MONTH}\ {_DAY}(?=\.?$|[.,]\ ) | \b\d{{4}}-\d\d-\d\d\b | \b\d\d?[./]\d\d?[./]\d{{4}}\b
    | \b(?i:in|en|since|during|year|Jahr|fiscal|FY|Q\d|(?:as|end|close|start|quarter)\ of)
      \ (?:1[5-9]|20)\d\d\b(?![.,]\d|\ [a-z]{{3,}}s\b)
    | [A-Za-z](?<!USD)(?<!EUR)(?<![\d\ ]x)\d+ | [A-Z]{{3}}-\d[\d.]*  # a name: CO2, GPT-4
    | (?P<formula> (?:\d+\ ?)?(?:\\(?:sqrt|pi|[dt]?frac|log|ln|sin|cos|tan)(?![a-z])|[√π^])
        [\d{{}}()]* | (?:sqrt|log|ln|sin|cos|tan)\([\d.]+\) | \d+(?::\d+)+ | <\ ?\d[\d.,]*+(?!>) )
    | (?:(?<![A-Za-z\d)%])(?P<minus>-)[$€£¥]?)?
      (?: (?:(?P<whole>\d{{1,3}})\ (?=\d{{1,2}}/))? (?P<fraction>\d+/\d+)(?![.,]?\d)
        | (?P<digits> \d{{1,3}}(?:[ ']\d{{3}})+(?![\d/])(?:[.,]\d+)? | \d+(?:[.,]\d+)*
          | (?<![\w.])\.\d+ ) (?P<power>[eE][-+]?\d{{1,3}}(?!\d))? )
      (?:\ (?P<scale>thousand|million|billion)\b)?""",
    re.VERBOSE | re.MULTILINE,
)
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d\d)*([., '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,](\d+))?")
_OPERATOR = re.compile(r"[%$)]*(?: [-+*×x/÷] |[+*×÷]| ?\\(?:times|cdot|div) ?)[\\$(]*")
_RESTATED = re.compile(rf"(?: ([^\W\d]+))?,? \(?{marks.OR} \d[\d.,]*(?: ([^\W\d]+)|(%))")
_ENGLISH = re.compile(r"\b(?:the|it|she|they|are|about|answer|that|this|what|how|each|we)\b", re.I)
_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"\{,\}|,\\!", ","),
    (r"\\[,;: ]|(?<=\d)~(?=\d{3})", " "),
    (r"\\([$%])", r"\1"),
    (r"(?<=\d)k\b", " thousand"),
    (r"(?<=\d)(?=\\[dt]?frac|[¼-¾⅐-⅞])", " "),
    (r"\\[dt]?frac(?:\{(-?\d+)\}\{(\d+)\}|(\d)(\d))", r"\1\3/\2\4"),
    (r"(?<=\d) ?(?:\\times|\\cdot|[×x*]) ?10\^\{?([-+]?\d{1,3})\}?", r"e\1"),
    (r"(?<=[A-Za-z])\^(?:\{-?\d\}|-?\d)|\^\{?\\circ\}?", ""),  # A unit's power, or degrees.
    (r"[¼-¾⅐-⅞]", lambda match: unicodedata.normalize("NFKC", match[0]).replace("⁄", "/")),
]


def answered(reply: str, question: str = "", *, is_year: bool = False) -> Readings | None:
    """The number that the reply gives as its answer. None if it gives none."""
    text, question = _plain(reply), _plain(question)
    is_english = _ENGLISH.search(text if len(text.split()) > 2 else f"{text} {question}")
    find = partial(_spans, question=question, is_english=bool(is_english), is_year=is_year)
    found: Readings | None = extract(text, find, {value for _, _, value in find(question)})
    return found


def of_label(label: str) -> Fraction | None:
    """The label's one number, or the one that a worked solution ends in."""
    found = list(_spans(_plain(marks.worked_answer(label) or label)))
    return found[0][2][0] if len(found) == 1 and found[0][2] else None


def _plain(text: str) -> str:
    text = marks.plain(text)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text


def _spans(
    text: str, question: str = "", *, is_english: bool = True, is_year: bool = False
) -> Iterator[Span]:
    """Dates are no answers, unless a year is asked for. A calculation is one unreadable value."""
    if is_year and (years := list(re.finditer(r"(?<![\d.,])\d{4}(?![.,]?\d)", text))):
        yield from ((*year.span(), (Fraction(year[0]),)) for year in years)
        return
    spans: list[Span] = []
    for match in _NUMBER.finditer(text):
        if match["formula"] or match["fraction"] or match["digits"]:
            start, value = match.start(), _readings(match, question, is_english)
            if spans and _OPERATOR.fullmatch(text, spans[-1][1], start):
                start, value = spans.pop()[0], None
            elif spans and value and _restates(text, spans[-1], match, value):
                start, value = spans[-1][0], value + spans.pop()[2]
            spans.append((start, match.end(), value))
    yield from spans


def _restates(text: str, last: Span, match: re.Match[str], value: Readings) -> bool:
    """Whether a number repeats the last in another unit, as in "0.5 or 50%"."""
    units = _RESTATED.match(text, last[1])
    if not (units and last[2] and match.end() <= units.end()):
        return False
    is_other_unit = units[1] and units[2] and units[1].rstrip("s") != units[2].rstrip("s")
    return bool(100 * last[2][0] == value[0] if units[3] else is_other_unit and units[1] != "maybe")


def _readings(match: re.Match[str], question: str, is_english: bool) -> Readings | None:
    """Only a mark before exactly three digits is in doubt, and only outside English."""
    digits = match["fraction"] or match["digits"] or "?"
    forms = [digits.replace(",", ".")]
    if grouped := _GROUPED.fullmatch(digits):
        whole = re.sub(r"\D", "", digits[: grouped.start(2) if grouped[2] else None])
        if re.fullmatch(r"\d+[.,]\d+", digits):
            forms = ([*forms, whole] if "." in digits else [whole, *forms])[: 2 - is_english]
        else:
            forms = [f"{whole}.{grouped[2] or 0}"]
    with suppress(ValueError, ZeroDivisionError):
        values = [Fraction(f + (match["power"] or "")) + int(match["whole"] or 0) for f in forms]
        if scale := match["scale"]:  # A question may ask for its answer "in millions".
            scaled = [value * _SCALES[scale] for value in values]
            values = values + scaled if scale in question.lower() else scaled
        return tuple(-value if match["minus"] else value for value in values)
    return None

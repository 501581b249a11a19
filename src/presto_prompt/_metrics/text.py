"""Comparisons of a reply with one label, as text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cache
from typing import Any

import regex

from presto_prompt._data.example import as_typed

_FULL_STOPS = tuple(".。．｡।۔։።။។")
_TURKISH_I = str.maketrans("I", "ı")
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_DRESSED = re.compile(r"""(\*{1,3}|`|"|')(.+)\1\.?""", re.DOTALL)
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(
    rf"""[{_UNSPACED}]\p{{M}}*
    | (?:(?<!\w)-(?=\d))? (?:[^\W{_UNSPACED}] | (?<=\d)[.,](?=\d))+ [+\#]*
    | [\p{{So}}\p{{Sc}}]""",
    regex.VERBOSE,
)


def tidy(text: str) -> str:
    """The text without differences that nobody can see."""
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").strip()


def normalise(text: str) -> str:
    """The text as typed, without letter case, outer space or one final full stop. 20.0 is 20."""
    text = tidy(tidy(as_typed(text)).replace("İ", "i").casefold())
    if text.endswith(_FULL_STOPS) and not text[:-1].endswith(_FULL_STOPS):
        text = text[:-1].rstrip() or text
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def undressed(text: str) -> str:
    """The text without the bold marks, backticks or quotation marks around it."""
    text = text.strip()
    while dressed := _DRESSED.fullmatch(text):
        text = dressed[2].strip()
    return text


def exact(reply: str, label: str) -> float:
    if normalise(reply) == normalise(label):
        return 1.0
    # In Turkish, the lower case of I has no dot.
    reply, label = (tidy(text).translate(_TURKISH_I) for text in (reply, label))
    return float(normalise(reply) == normalise(label))


def strict(reply: str, label: str) -> float:
    return float(tidy(reply) == tidy(label))


def token_f1(reply: str, label: str) -> float:
    return exact(reply, label) or overlap(tokens(reply), tokens(label))


def chrf(reply: str, label: str) -> float:
    if exact(reply, label):
        return 1.0
    return float(_chrf_scorer().sentence_score(normalise(reply), [normalise(label)]).score) / 100


def overlap(found: Iterable[Hashable], wanted: Iterable[Hashable]) -> float:
    """F1 of two multisets: 2·|found ∩ wanted| / (|found| + |wanted|)."""
    a, b = Counter(found), Counter(wanted)
    return 2 * (a & b).total() / max(1, a.total() + b.total())


def tokens(text: str) -> list[str]:
    """Words, whole signed numbers, and single characters of scripts that use no spaces."""
    found = _TOKEN.findall(normalise(text))
    return [whole[1] if (whole := _WHOLE_NUMBER.fullmatch(word)) else word for word in found]


@cache
def _chrf_scorer() -> Any:
    from sacrebleu.metrics import CHRF

    return CHRF()

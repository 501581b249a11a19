"""Mend or refuse what a model wrote, before any call is paid for it."""

import re
from collections.abc import Mapping, Sequence

from presto_prompt._data.example import fold

_WRAPPER = re.compile(
    r"\A(?:(?:sure|certainly|okay|here is|here's)\b[^\n]*:\s*\n+"
    r"|\**(?:new |improved |better )?instruction\**:\**\s*)",
    re.IGNORECASE,
)
_ENCLOSED = re.compile(r'```\w*\n(.*?)\n?```|\*\*([^*]*)\*\*|"([^"]*)"?|“([^“”]*)”', re.DOTALL)
_ECHO = re.compile(r"\bInput:.*?\b(?:Wrong output|Output):", re.DOTALL)
_DANGLING = re.compile(r"(?:[,;(]|\b(?:a|an|and|as|by|for|in|is|of|or|that|the|to|with))\Z")
# A stop is only form where it ends a word. Alone, or in quotation marks, it may be the point.
_STOP = re.compile(r"""(?<=\w)["'”’`]?[.,;!]+(?=["'”’`]?(?:\s|\Z))""")
_FULL_STOP = re.compile(r"(?<!\b[ei])(?<!\.[a-z])(?<!\betc)(?<!\d)[.!?][\"'”’]?(?=\s|$)|。")
_QUOTATION_MARK = re.compile("[\"'“”‘’`]")
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)])\s")
_KEPT = ("mended", "merged")
_LONGEST_LOOP = 80  # words
_FEWEST_REPEATED = 6  # words
_SHORTEST_QUOTE = 20  # characters
_LONGEST_WITHOUT_A_STOP = 24  # words


def clean(text: str, shown: Sequence[str], original: str = "") -> tuple[str, str | None]:
    """The text as mended, and the fault for which it should be left out, if there is one.

    `shown` are the inputs that the writer read. What the user's `original` does is no fault.
    """
    text = _WRAPPER.sub("", text.strip())
    if enclosed := _ENCLOSED.fullmatch(text):
        text = "".join(filter(None, enclosed.groups())).strip()
    if (echo := _ECHO.search(text)) and not _ECHO.search(original):
        text = text[: echo.start()].strip()
    if not any(map(str.isalnum, text)):
        return text, "empty"
    if _is_cut_off(text) and not original.endswith(text[-10:]):
        if not (whole := _whole_sentences(text)):
            return text, "cut off"
        text = whole
    if loops(text) and not loops(original):
        return text, "looping"
    if _echoes(text, shown) and not _echoes(original, shown):
        return text, "echoing the examples"
    return text, None


def cleaning_summary(cleaned: Mapping[str, int]) -> str:
    """What became of the written texts. Empty if all were taken as they came."""
    sentences = [f"{what.capitalize()}: {cleaned[what]:,}." for what in _KEPT if cleaned.get(what)]
    if left_out := [f"{count:,} {why}" for why, count in cleaned.items() if why not in _KEPT]:
        sentences.append(f"Left out: {', '.join(left_out)}.")
    return " ".join(sentences)


def form(text: str) -> str:
    """The same for texts that differ only in case, spacing, quotation marks and stops."""
    return fold(_QUOTATION_MARK.sub("", _STOP.sub("", text)))


def quotes_a_row(text: str, inputs: Sequence[str]) -> bool:
    return any(len(quoted) >= _SHORTEST_QUOTE for quoted in _quoted(text, inputs))


def without_rows(sentences: Sequence[str], inputs: Sequence[str]) -> list[str]:
    """The sentences, less those that copy a row, alone or together with their neighbours."""
    kept, quoted = list(sentences), list(_quoted(" ".join(sentences), inputs))
    for count in range(1, len(kept) + 1):
        for start in range(len(kept) - count + 1):
            if quoted and quotes_a_row(" ".join(kept[start : start + count]), quoted):
                kept[start : start + count] = [""] * count
    return [sentence for sentence in kept if sentence]


def _echoes(text: str, shown: Sequence[str]) -> bool:
    return quotes_a_row(text, shown) or len(_quoted(text, shown)) >= 3


def _quoted(text: str, inputs: Sequence[str]) -> set[str]:
    folded = fold(text)
    inside = {quoted for quoted in map(fold, inputs) if len(quoted) > 2 and quoted in folded}
    return {quoted for quoted in inside if re.search(rf"(?<!\w){re.escape(quoted)}(?!\w)", folded)}


def _is_cut_off(text: str) -> bool:
    last_line = text.rpartition("\n")[2]
    # A list's items often go without stops, however long they are.
    is_long = len(last_line.split()) > _LONGEST_WITHOUT_A_STOP and not _LIST_ITEM.match(last_line)
    return bool(_DANGLING.search(text)) or (is_long and text[-1].isalnum())


def line_end(text: str) -> int | None:
    """Where the first line that holds any text ends."""
    end = text.find("\n", len(text) - len(text.lstrip(": \n")))
    return None if end < 0 else end


def sentence_end(text: str) -> int | None:
    """Where the first sentence or line ends. Quotations, decimals and "e.g." end nothing."""
    end = line_end(text)
    for stop in _FULL_STOP.finditer(text[:end]):
        if text.count('"', 0, stop.end()) % 2 == 0:
            return stop.end()
    return end


def _whole_sentences(text: str) -> str:
    end = 0
    while step := sentence_end(text[end:]):
        end += step
    return text[:end].strip()


def loops(text: str) -> bool:
    """Whether some words come three times in a row. Rules that only begin alike are no loop."""
    words = re.findall(r"\w+", text.casefold())
    for period in range(1, min(len(words) // 3, _LONGEST_LOOP) + 1):
        same = bytes(a == b for a, b in zip(words, words[period:], strict=False))
        if b"\x01" * max(2 * period, _FEWEST_REPEATED) in same:
            return True
    return False

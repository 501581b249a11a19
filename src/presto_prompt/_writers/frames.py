"""Take a written text out of what stands around it. What the `allowed` words do is no frame."""

import re

from presto_prompt._writers.loops import words_of
from presto_prompt._writers.negations import forbids_or_demands
from presto_prompt._writers.remarks import is_remark

_TAGGED = re.compile(
    r".*(?<!\w )<(new|editable)>(.*?)(?:</\1>|\Z)|(.*?)(?<!\w )</(?:new|editable)>", re.DOTALL
)
_LABEL = re.compile(
    r"\A[#* ]*(?:(?:here(?: is|'s) [^:\n]*|new |improved |better |revised |rewritten |condensed )"
    r"(?:instruction|prompt|text|version)|instruction)\**:\**\s*",
    re.IGNORECASE,
)
_FRAMED = re.compile(
    r"(?P<lead>(?:[^\n]*\n\s*+){0,2}?)"
    r"(?:(?P<fence>```|~~~|\"\"\"|---)(?:text|plaintext|markdown|md)?\n"
    r"(?P<fenced>.*?)\n?(?:(?P=fence)(?=\s*\Z|\n)|\Z)|[\"“](?P<quoted>[^\"“”]*)(?:[\"”]$|\Z)"
    r"|(?P<block>(?:^>[^\n]*\n?)+))",
    re.DOTALL | re.MULTILINE,
)
_BOLD = re.compile(r"\A\*\*([^*]*)\*\*\Z")
_ASIDE = re.compile(r"(?:[^\n]*[!?！？]\W*|\(.*\)|\*[^*]+\*|.{,20},\n.{,30}|[-*_]{3,}\s+.*)")
BULLET = r"\s*(?:[-*•]|\d+[.)])\s+"
ENDED = re.compile(r"""[.!?।؟。！？]["'”’)*」]*\s*\Z""")


def unframed(text: str, allowed: str) -> str:
    """What stands in tags, a fence or quotation marks, or after a line that presents it."""
    if tagged := _TAGGED.match(text):
        text = (tagged[3] if tagged[2] is None else tagged[2]).strip()
    text = text if _LABEL.match(allowed) else _LABEL.sub("", text)
    if (framed := _FRAMED.match(text)) and (framed["fence"] or "\0") not in allowed:
        leads = [line for line in framed["lead"].split("\n") if line.strip()]
        block = re.sub(r"(?m)^> ?", "", framed["block"] or "")
        inside = (framed["fenced"] or framed["quoted"] or block).strip()
        # A guide may show a reply's form in a fence, which is seldom a sentence.
        is_prose, is_all = bool(ENDED.search(inside)), framed.end() == len(text)
        is_led = all(is_remark(line) or (is_prose and _presents(line, allowed)) for line in leads)
        if is_led and (leads or is_prose or is_all or framed["fence"]):
            return inside
    lead, _, rest = text.partition("\n\n")
    first = rest.partition("\n")[0]
    if _presents(lead, allowed) and ENDED.search(first) and not re.match(BULLET, first):
        text = rest.strip()
    return _BOLD.sub(r"\1", text)


def without_a_sign_off(text: str, allowed: str) -> str:
    """Less a last paragraph that exclaims, asks or is set apart, and has no word of the rest."""
    text = re.sub(r"(?<=\n)([-*_]{3,})\s+(?=.*\Z)", r"\1\n", re.sub(r"\n[-*_]{3,}\Z", "", text))
    rest, _, last = text.rstrip().rpartition("\n\n")
    is_aside = rest and _ASIDE.fullmatch(last) and not forbids_or_demands(last)
    if is_aside and "{" not in last and not long_stems(last) & long_stems(f"{rest} {allowed}"):
        return rest
    return text


def _presents(line: str, allowed: str) -> bool:
    """Whether it may be a "Here is the text:", in whatever language."""
    is_lead = line.rstrip("*").endswith((":", "：")) and not re.search(r"[\n{]", line)
    is_users = 2 * len(long_stems(line) & long_stems(allowed)) > len(long_stems(line))
    return is_lead and not (is_users or forbids_or_demands(line))


def long_stems(text: str) -> set[str]:
    """Of all but short words, which any two texts share."""
    return {word[:5] for word in words_of(text) if len(word) > 3 or word >= "\u3040"}

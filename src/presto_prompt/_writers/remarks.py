"""Whether a writer's sentence speaks to us, about itself or its work, and not to the target."""

import re

from presto_prompt._writers.negations import forbids_or_demands

# An instruction speaks of the task, or to "you". A remark opens with "I", a courtesy or the text.
_SELF = (
    r"(?-i:I(?:'\w+|(?= (?!(?:want|need|will give|would like) you)))|[Ii]ch|Ik|Jag|Jeg|Je|Yo|Eu)|"
    r"j'\w+|я|saya|tôi|no puedo|não posso|non posso|nie mogę|не могу|as an? (?:ai|language model)"
)
_APOLOGY = (
    r"(?:sorry|(?:my )?apologies)(?=[,.!]| for | about )|unfortunately|(?:es )?tut mir leid|"
    r"entschuldigung(?=,)|leider|désolée?|malheureusement|lo siento|lo lamento|desculpe|"
    r"sinto muito|mi dispiace|przepraszam|niestety|извините|простите|к сожалению|üzgünüm|maaf|"
    r"(?:we|i)(?: apologi[sz]e|(?:'re|'m| are| am) sorry)|xin lỗi|عذر\w*|آسف"
)
_COURTESY = (
    r"(?:sure|certainly|okay|of course|absolutely|got it|gerne?|claro|bien sûr|конечно)(?=[,.!:])|"
    r"(?:thanks|thank you|great question)(?=[,.!]| for )|"
    r"let me|hope (?:this|that|it)|would you like|do you want me|feel free to (?:ask|let|adj|mod)"
    r"\w*|happy to help|good luck|best regards|lass\w* (?:sie )?(?:es )?mich|j'espère|espero|"
    r"spero|надеюсь|дайте знать"
)
_WORK = (
    r"(?:this|the|my) (?:(?:new|revised|rewritten|improved|condensed|shorter|shortened|updated) "
    r"(?:version|prompt|instruction|text|guide)|rewrite|revision)|this (?:version|prompt|wording)|"
    r"these (?:changes|edits)|diese (?:version|fassung)|cette version|esta vers(?:ión|ão)|"
    r"here(?: is| are|'s) .*(?:changes|changed|version|rewrite|rewritten|revised|condensed)"
)
_LEAD = r"\W*(?:(?:\w+ ){0,2}\w+[,:]\** )?"
_FIRST_PERSON = re.compile(rf"{_LEAD}(?:{_SELF})\b|\W*(?:我(?![们們的])|私は|저는)", re.IGNORECASE)
_OPENER = re.compile(
    rf"{_LEAD}(?:{_APOLOGY}|{_COURTESY}|{_WORK})\b"
    r"|\W*(?:很|非常|大変)?(?:抱歉|对不起|對不起|作为.{0,4}(?:AI|人工智能)|好的[，。！]|"
    r"当然[，。！]|希望[这這对以]|申し訳|すみません|죄송)"
    r"|.*\b(?:let me know|if you(?:'d| would) like me|I can(?:not|'t)? (?:help|assist)|"
    r"word count(?=:)|the placeholders? (?:was|were)|original (?:prompt|instruction))\b"
    r"|.*(?:请|請)(?:随时)?告[诉訴]我",
    re.IGNORECASE,
)
_PRESENTS = re.compile(r"\W*(?:here(?: it is| is| are|'s)|below|hier ist|voici|aquí)\b.*:\W*", re.I)
_CHANGES = re.compile(
    r"[\W\d]*(?:(?:key|main|summary|list|explanation|of|the|some|what|was|i|\w+te?n?|principa\w+) )"
    r"{0,3}(?:change[sd]|changelog|edits|improvements|revisions|"
    r"rationale|why this(?: \w+){1,3}|änderungen|cambios|modifications|"
    r"changements|alterações|modifiche|изменения|(?:主要)?(?:修改|更改|改动|変更)\w{0,3}|"
    r"변경 ?사항)(?: made| i made| réalisées| apportées| realizados)?\W*",
    re.IGNORECASE,
)
_EDIT = re.compile(
    r"(?m)^[\W\d]*(?:[^:\n]{1,40}:\W*)?(?:Added|Removed|Deleted|Dropped|Cut|Kept|Made|Changed|"
    r"Replaced|Moved|Merged|Fixed|Used|Shortened|Condensed|Tightened|Improved|Preserved|Retained|"
    r"Emphasi[sz]ed|Re(?:worded|wrote|phrased|ordered)|\w+ified) "
)
_LAST_LIST = re.compile(
    r"\n(?:(?:#.*|\*\*.*\*\*|.*[:：]\**)\n+)?(?P<items>(?:[ \t]*(?:[-*•]|\d+[.)]) .*(?:\n+|\Z))++)"
)
_QUOTATION = re.compile(r'"[^"]*"|“[^”]*”|「[^」]*」|«[^»]*»|`[^`]*`|(?<!\w)\'.*?\'(?!\w)')
_CANNOT = re.compile(r"\b(?:unable|can ?not)\b|无法|無法|できま|없", re.IGNORECASE)


def is_remark(sentence: str, is_first: bool = True, may_say_i: bool = False) -> bool:
    """Words in quotation marks are someone else's. Only a first sentence presents the text."""
    said = _QUOTATION.sub("_", sentence.replace("’", "'"))
    if _FIRST_PERSON.match(said) and not may_say_i:
        return True
    return bool(_OPENER.match(said) or (is_first and _PRESENTS.fullmatch(said)))


def heads_changes(line: str) -> bool:
    """Whether it is the heading of a list of what the writer has changed."""
    return bool(_CHANGES.fullmatch(line))


def without_edits(text: str) -> str:
    """Less a closing list in which most items report an edit, whatever its heading."""
    for found in _LAST_LIST.finditer(text):
        items = found["items"].strip().count("\n") + 1
        if found.end() == len(text) and 2 * len(_EDIT.findall(found["items"])) > max(items, 2):
            return text[: found.start()].rstrip()
    return text


def declines(remark: str) -> bool:
    return forbids_or_demands(remark) or bool(_CANNOT.search(remark))

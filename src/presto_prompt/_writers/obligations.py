"""Which of the user's words every written instruction must hold.

A rule that no row exercises costs nothing to drop, so no score can protect it.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from presto_prompt._task.task import Task
from presto_prompt._writers.author import Author, quoted
from presto_prompt._writers.negations import forbids_or_demands

_BULLET = r"(?:(?:[-*+–—]|\(?(?:\d+|[a-z]|[ivx]+)[.)])[ \t]|[•・●▪]|\d+[、）])"
_HEADING = r"(?:\#+[ ].*|\*\*[^*\n]+\*\*|<[^<>\n]+>)[ \t\r]*$"
# A line goes on in the next, however short it is, unless that is blank or starts something new.
_NEW = rf"[ \t]*(?:{_BULLET}|{_HEADING}|\w+:[ \t]*(?:\{{|\r?$)|(?:\{{.*\}}|[^\w\n]*)[ \t\r]*$)"
_BREAK = re.compile(
    rf"""( ^{_HEADING} | \n(?={_NEW}) | [:：]\**(?=[ \t\r]*\n) | [。！？][」』”）]*+
         | [.!?।؟]["'”»)*]*+(?=\s)(?![ ]+[a-z]) )
    | ^[ \t]*{_BULLET} | \b(?:\w\.){{2}} | \b[A-Z][a-z]{{0,2}}\.  # as in 1., e.g. and Dr.
    | ["“][^"“”]{{0,300}}["”](?=[\s,]+[a-z])  # a quotation that the sentence goes on after""",
    re.VERBOSE | re.MULTILINE,
)
_ITEM = rf"{_BULLET}.*(?:\n(?!{_NEW}).*|\n(?:\r?\n)?\1[ \t]+\S.*)*"  # with all that is under it
_ITEMS = re.compile(rf"^([ \t]*){_ITEM}", re.MULTILINE)
_LIST = re.compile(rf"(?:.*[:：]\**)?(?:\s*\n([ \t]*+){_ITEM})+", re.MULTILINE)
_OPENS = re.compile(rf"{_HEADING}|(?s:.*)[:：]\**")
_LINES = re.compile(r"\s*\S.*(?:\n.*\S.*)*")
_NUMBERS = re.compile(r"\b(\d{1,5})(?: ?[-–] ?(\d{1,5}))?\b")
_TOKENS_OF_A_MARK = 4
_LINES_OF_A_COPY = 3


def must_stay(task: Task, author: Author | None) -> dict[str, list[str]]:
    """By slot: all of the user's text or, if it may be rewritten, what forbids or demands.

    That is each sentence that the author marks, and each that our own check finds.
    """
    texts = {s.name: task.own.texts[s.name].strip() for s in task.template.slots if s.original}
    if not task.rewrites:
        return {name: [text] for name, text in texts.items() if text}
    return {name: obligations(text, author) for name, text in texts.items()}


def obligations(text: str, author: Author | None = None) -> list[str]:
    """The sentences that forbid or demand something, each with any list that it introduces."""
    spans = _sentences(text)
    sentences = [text[start:end] for start, end in spans]
    marked = {n for n, sentence in enumerate(sentences) if forbids_or_demands(sentence)}
    if author is not None and len(marked) < len(sentences):
        marked |= _marked_by(author, sentences)
    items = [item.span() for item in _ITEMS.finditer(text)]
    found, done, lead = [], 0, ""
    for n, (start, end) in enumerate(spans):
        item = next((item for item in items if item[0] <= start < item[1]), None)
        if item is None:  # "For minors:" says where the items under it hold.
            lead = sentences[n] if sentences[n].rstrip("*").endswith((":", "：")) else ""
        if n in marked and start >= done:
            start, done = item or (start, _end_of_list(text, start, end))
            found += [lead if item else "", text[start:done].strip()]
    return list(dict.fromkeys(filter(None, found)))


def word_for_word(sentences: Sequence[str]) -> list[str]:
    """The paragraph that tells a writer of them, if there are any."""
    heading = "These sentences are added to your text word for word, so leave them out:"
    return ["\n".join([heading, *map(quoted, sentences)])] if sentences else []


def _marked_by(author: Author, sentences: Sequence[str]) -> set[int]:
    """A small model copies the list back, which marks nothing."""
    lines = [f"{n}. {quoted(sentence)}" for n, sentence in enumerate(sentences, 1)]
    listed = "\n".join(lines)
    question = (
        f"These sentences of the prompt may be reworded or deleted:\n{listed}\n\nWhich of them, "
        "in whatever language, forbid or demand something that must hold for every reply? Leave "
        "out background, examples and the description of the task. Reply with their numbers "
        "alone, separated by commas, or with NONE."
    )
    (reply,) = author.ask([question], 50 + _TOKENS_OF_A_MARK * len(sentences))
    if reply is None or "\n".join(lines[:_LINES_OF_A_COPY]) in reply.text:
        return set()
    ranges = _NUMBERS.findall(reply.text)
    return {n - 1 for first, last in ranges for n in range(int(first), int(last or first) + 1)}


def _sentences(text: str) -> list[tuple[int, int]]:
    """Where each starts and ends."""
    ends = [found.end() for found in _BREAK.finditer(text) if found[1]]
    pieces = ((start, text[start:end]) for start, end in pairwise([0, *ends, len(text)]))
    return [
        (start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip()))
        for start, piece in pieces
        if any(map(str.isalpha, piece))
    ]


def _end_of_list(text: str, start: int, end: int) -> int:
    """After a heading such as "Never:", each item forbids without a word of its own."""
    if items := _LIST.match(text, end):
        return items.end()
    lines = _OPENS.fullmatch(text, start, end) and _LINES.match(text, end)
    return lines.end() if lines else end

"""The answer that a reply gives: the one it marks or leads with, else the one it ends on.

Each kind of answer only says where its values are mentioned. The rules here choose among them.
"""

import re
from bisect import bisect
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from presto_prompt._metrics import marks, wording
from presto_prompt._metrics.text import exact, undressed
from presto_prompt._metrics.wording import bare

Span = tuple[int, int, Any]
"""Where a text mentions a possible answer, and its value. None is a value that cannot be read."""
Find = Callable[[str], Iterable[Span]]

_CONTEXT = 80  # characters


class Mention(NamedTuple):
    """`before` is the bare text since its sentence began, and `after` the rest of its line."""

    value: Any
    start: int
    end: int
    sentence: int  # where that begins
    before: str
    after: str
    is_bold: bool
    is_denied: bool


def extract(reply: str, find: Find, given: Collection[Any] | None = None) -> Any:
    """The value that the reply gives as its answer. None if it gives none, or hedges.

    For values that a reply calculates with, `given` holds those in the question.
    """
    said = wording.LEAD_IN.sub("", marks.plain(reply)).strip("* ").rstrip("*. ")
    for start, end, value in find(said):
        if (start, end) == (0, len(said)):
            return value  # A word such as "because" may be part of a label or of an option.
    whole, is_declared = _from_the_answer_on(reply, find)
    for text in (wording.ASIDE.sub("", wording.SUPPOSITION.sub("", whole)), whole):
        every = mentions(text, find, is_working=given is not None)
        if found := [mention for mention in every if not mention.is_denied]:
            break
    else:
        return None
    if is_declared and found[0].sentence and wording.is_brief(wording.STOP.split(text)[0]):
        return None  # It declares something else.
    chosen = _leading(text, found, is_declared)
    chosen = chosen or (_named(found, every) if given is None else _reached(text, found, given))
    return None if chosen is None or _is_hedged(text, chosen, found) else chosen.value


def final_answer(reply: str, known: Sequence[str] = ()) -> str | None:
    """The same rules for an answer in free text. No stop within a `known` answer ends it."""
    if any(exact(whole := undressed(marks.marked(reply) or reply), label) for label in known):
        return whole
    text, is_declared = _from_the_answer_on(reply, lambda text: [(0, len(text), text)])
    line = text.partition("\n")[0]
    first, rest = _first_clause(line, known)
    if not (is_declared or first in known or wording.is_title(line[: len(line) - len(rest) + 1])):
        line = (wording.SUPPOSITION.sub("", text).strip() or text).rpartition("\n")[2]
        stated = wording.COPULA.split(line)[-1]
        if wording.doubts(line.removesuffix(stated)[-_CONTEXT:]):
            return None
        first, rest = _first_clause(stated, known)
    is_hedged = wording.offers_more(rest) or (first not in known and wording.offers_more(first))
    return None if is_hedged or wording.is_rejected(rest) else first or None


def mentions(text: str, find: Find, *, is_working: bool = False) -> list[Mention]:
    """The values in the text, in order. Of two that overlap, the longer one counts."""
    stops = [0, *(stop.end() for stop in wording.STOP.finditer(text))]
    found: list[Mention] = []
    for start, end, value in sorted(find(text), key=lambda span: (span[0], -span[1])):
        if found and start < found[-1].end:
            continue
        if found and value == found[-1].value and wording.repeats(text[found[-1].end : start]):
            start = found.pop().start  # as in "B) granite"
        sentence = stops[bisect(stops, start) - 1]
        before = text[max(sentence, start - _CONTEXT) : start]
        after = text[end : end + _CONTEXT].partition("\n")[0]
        is_bold = before.count("**") % 2 == 1 and "**" in after
        before, after = bare(before), bare(after)
        is_denied = bool(
            wording.denies(before)
            or wording.doubts(before)
            or wording.is_rejected(after)
            or (found and found[-1].is_denied and wording.continues(before))
            or (not is_working and (wording.negates(before) or wording.is_faulted(after)))
        )
        found.append(Mention(value, start, end, sentence, before, after, is_bold, is_denied))
    return found


def _from_the_answer_on(reply: str, find: Find) -> tuple[str, bool]:
    """What the reply marks or last declares, or else all that it states; and which of the two."""
    if marked := marks.marked(text := marks.plain(reply)):
        return marked, True
    text = wording.NO_STATEMENT.sub("", text)
    firm = wording.SUPPOSITION.sub("", text)
    declared = [
        (not wording.is_conditional(firm[max(0, start - _CONTEXT) : end]), end)
        for start, end in marks.declarations(firm)
        if not firm.startswith("not ", end) or any(s[0] == 0 for s in find(firm[end:][:_CONTEXT]))
        if not wording.doubts(firm[max(0, start - _CONTEXT) : end])
    ]
    is_outright, place = max(declared, default=(False, 0))
    lead = firm[:place].partition("\n")[0]
    if not place or (not is_outright and wording.is_title(lead) and any(find(lead))):
        return text, False
    return firm[place:], True


def _leading(text: str, found: list[Mention], is_declared: bool) -> Mention | None:
    """The value that opens the text, unless it only begins a calculation or a list."""
    first, *others = found
    results = (m for m in others if m.value and wording.is_result(m.before))
    goes_on = any(m.sentence == first.sentence for m in results) and first.after[:1] != ","
    if goes_on or not wording.only_leads_in(bare(text[: first.start])):
        return None
    if is_declared:
        return first
    listed = (m for m in others if m.value != first.value and text[m.sentence - 1] == "\n")
    rival = next(
        (m for m in listed if wording.opens(m.before) and wording.stands_alone(m.after)), None
    )
    is_list = rival and not re.search(r"[:?]\**\n", text[: rival.start])
    return first if wording.stands_alone(first.after) and not is_list else None


def _named(found: list[Mention], every: list[Mention]) -> Mention | None:
    """The one option or class that a reply states. It only discusses the others."""
    closing = [m for m in found if m.sentence == found[-1].sentence]
    turn = wording.concludes(closing[0].before)
    subjects = [m for m in every if wording.opens(m.before)]
    is_one_of_several = found[0] in subjects and len({m.value for m in every}) > 1
    alone = [m for m in closing[-1:] if wording.opens(m.before + m.after)]
    for some in (
        [m for m in found if wording.is_approved(m.after)],
        [m for m in closing if turn and wording.is_stated(m.before)],
        [m for m in found if m.is_bold and (m not in subjects or len(subjects) == 1)],
        [m for m in found if wording.is_stated(m.before)],
        [m for m in alone if m.end - m.start == 1 or len(found) == 1],
        closing if turn and turn["so"] else [],
        [] if is_one_of_several else found,
    ):
        if len({m.value for m in some}) == 1:
            return some[-1]
    return None


def _reached(text: str, found: list[Mention], given: Collection[Any]) -> Mention | None:
    """The result in the last sentence that does more than repeat the question's values."""
    some = [m for m in found if m.sentence == found[-1].sentence]
    equals = text.rfind("=", some[0].sentence, some[-1].start)
    only_repeats = all(m.value in given for m in some) and not wording.concludes(some[0].before)
    if only_repeats and equals < 0 and len(found) > len(some) > 1:
        return _reached(text, found[: -len(some)], given)
    preferences: tuple[Callable[[Mention], object], ...] = (
        lambda m: m.is_bold,
        lambda m: m.start > equals,
        lambda m: not wording.compares(m.after),
        lambda m: m.value not in given,
        lambda m: not wording.is_setting(m.before),
    )
    for prefer in preferences:
        some = list(filter(prefer, some)) or some
    some = [m for m in some if wording.is_stated(m.before)][-1:] or some
    return some[-1] if len({m.value for m in some}) == 1 else None


def _is_hedged(text: str, chosen: Mention, found: list[Mention]) -> bool:
    """Whether another value is listed with the chosen one, or offered in its place."""
    for left, right in pairwise(m for m in found if m is chosen or m.value != chosen.value):
        if chosen in (left, right) and right.start - left.end <= _CONTEXT:
            gap = bare(text[left.end : right.start])
            is_offered = wording.offers(gap) and (left is chosen or wording.offers(left.before))
            is_listed = wording.lists(gap) and not right.after.startswith(" is ")
            is_next = not gap.strip(",; \n") and wording.ends_item(right.after)
            if is_offered or is_listed or is_next or wording.continues(gap):
                return True
    return False


def _first_clause(line: str, known: Sequence[str]) -> tuple[str, str]:
    """The line's first clause, or the known answer that it spells, and the rest of the line."""
    line = line.replace("**", "")
    ends = [*(end.start() for end in wording.CLAUSE_END.finditer(line, 0, 500)), len(line)]
    for end in reversed(ends):
        if same := [answer for answer in known if exact(undressed(line[:end]), answer)]:
            return same[0], line[end:]
    end = next(end for end in ends if not wording.INITIAL.match(line, end))
    return undressed(line[:end]), line[end:]

"""Before any score, draft a guide from all the open rows: labelled rows are free to read."""

import re
from dataclasses import dataclass, field, replace

from presto_prompt._data.exemplars import tokens
from presto_prompt._history.candidates import Candidate
from presto_prompt._history.history import History
from presto_prompt._task.rows import WHOLE_TASK, OpenRows
from presto_prompt._writers import topics
from presto_prompt._writers.author import (
    FAILED,
    TOKENS_OF_A_ROW,
    TOO_LONG,
    UNPAID,
    Answer,
    Author,
    items_in,
    one_line,
)
from presto_prompt._writers.base import Writer
from presto_prompt._writers.new_round import NewRound

Part = dict[str, list[int]]
"""The rows of one question, by topic."""

TOKENS_OF_A_PART = 4000
_FEWEST_TOKENS_OF_A_PART = 200
MOST_PASSES = 12
_MOST_QUESTIONS_AT_ONCE = 24
_MOST_WORDS_OF_A_LINE = 40
_CHARACTERS_PER_WORD = 7
_MOST_OFF_FORM = 2
_TOKENS_OF_A_REPLY = 300
_ROWS_OF_A_TRIAL = 5
_SHARE = 0.7  # of the proposer's


@dataclass
class _Reading:
    """How far a draft has come."""

    unread: Part
    part_tokens: int = TOKENS_OF_A_PART
    lines: dict[str, str] = field(default_factory=dict)
    read: set[int] = field(default_factory=set)
    off_form: list[str] = field(default_factory=list)  # replies that ignored the form asked for


class Draft(Writer):
    """It leaves part of the proposer's share for rules, and of the length for examples."""

    def write(self, history: History, round: NewRound) -> None:
        context, task = self.context, self.context.task
        if context.drafter is None or not _is_due(history, round):
            return
        author = context.drafter.counting_in(round.written.cleaned)
        room = task.max_length - len(task.own.instruction) - len(task.format_sentence) - 4
        room = min(task.guide_length, room * 2 // 3 if task.roles.examples else room)
        drafting = _Drafting(
            task.rows, author.with_share(_SHARE), context.draft_calls, max(0, room)
        )
        reading = drafting.read()
        own = Candidate(replace(task.own, format=context.format), "draft")
        if guide := drafting.guide(reading):
            round.add(replace(own.with_parts(guide=guide), parent=round.users_prompt))
            if (leader := history.leader) is not None:
                guided = history.candidates[leader].with_parts(guide=guide)
                round.add(replace(guided, origin="draft", parent=leader, is_edit=True))
        for text in list(dict.fromkeys(reading.off_form))[:_MOST_OFF_FORM]:
            round.add_written(text, replace(own, origin="proposer"), author.inputs)
        read, rows = len(reading.read), len(task.open_rows)
        round.written.notes.append(f"The writer read {read:,} of the {rows:,} open rows.")


def _is_due(history: History, round: NewRound) -> bool:
    """At the start, and under raised caps if the earlier ones did not pay for all its questions."""
    if round.number != history.rounds_at_last_close:
        return False
    return round.number == 0 or f"{FAILED} ({UNPAID})" in history.candidates.rounds[0].cleaned


def can_draft(rows: OpenRows, author: Author) -> bool:
    """Whether the author answers one small question of a draft in the form that it asks for."""
    topic, indices = max(rows.by_topic.items(), key=lambda item: len(item[1]))
    question = topics.question(
        rows, {topic: indices[:_ROWS_OF_A_TRIAL]}, {}, _MOST_WORDS_OF_A_LINE, TOKENS_OF_A_ROW
    )
    text = author.write([question], _TOKENS_OF_A_REPLY)[0].text
    return bool(items_in(text) if topic == WHOLE_TASK else topics.lines_in(text, [topic]))


@dataclass(frozen=True)
class _Drafting:
    """A small writer does best on one topic at a time, so topics share a question only for want
    of `calls`. A topic with many rows is read in passes, each of which revises its line."""

    rows: OpenRows
    author: Author
    calls: int
    room: int  # characters for the guide

    def read(self) -> _Reading:
        reading, calls = _Reading(self._rows_by_topic()), self.calls
        words = self.room // (_CHARACTERS_PER_WORD * (len(reading.unread) + 1))
        words = max(5, min(words, _MOST_WORDS_OF_A_LINE))
        for _ in range(MOST_PASSES):
            if calls < 1 or not (parts := self._next_parts(reading, calls)):
                break
            row_tokens = min(TOKENS_OF_A_ROW, reading.part_tokens // 2)
            questions = [
                topics.question(self.rows, part, reading.lines, words, row_tokens) for part in parts
            ]
            answers = self.author.write(
                questions,
                _TOKENS_OF_A_REPLY + 3 * words * max(map(len, parts)),
                known="\n".join(reading.lines.values()),
            )
            for part, answer in zip(parts, answers, strict=True):
                if answer.failure not in (TOO_LONG, UNPAID, "lost"):
                    self._take(reading, part, answer)
                    calls -= 1
            failures, short_of = {a.failure for a in answers}, self.author.proposer.short_of
            if failures & {TOO_LONG, UNPAID}:  # A question with fewer rows may fit, or be paid for.
                reading.part_tokens //= 2
            is_spent = "lost" in failures or (short_of and not short_of.is_cost)
            if is_spent or reading.part_tokens < _FEWEST_TOKENS_OF_A_PART:
                break
        return reading

    def _rows_by_topic(self) -> Part:
        """A row with several keys is read once, under its rarest."""
        rows = self.rows
        return {
            topic: [place for place in places if rows.topics[place][0] == topic] or places[:10]
            for topic, places in rows.by_topic.items()
        }

    def _counted_lines(self) -> dict[str, str]:
        """What a key's line is if the writer gives none."""
        keys = self.rows.by_topic.keys() - {WHOLE_TASK} if self.rows.kind == "key" else ()
        lines = {key: self.author.usable(topics.commonest_values(self.rows, key)) for key in keys}
        return {key: line for key, line in sorted(lines.items()) if line}

    def _next_parts(self, reading: _Reading, calls: int) -> list[Part]:
        """The next rows of every topic that has some, dealt into as many questions as are paid."""
        waiting = [topic for topic, places in reading.unread.items() if places]
        named = [topic for topic in waiting if topic != WHOLE_TASK]
        groups = [[WHOLE_TASK]] if WHOLE_TASK in waiting and (calls > 1 or not named) else []
        count = min(len(named), calls - len(groups), _MOST_QUESTIONS_AT_ONCE)
        size = len(named)
        groups += [named[n * size // count : (n + 1) * size // count] for n in range(count)]
        return [
            {t: self._within(reading.unread[t], reading.part_tokens // len(group)) for t in group}
            for group in groups
        ]

    def _within(self, places: list[int], room: int) -> list[int]:
        """The first rows that fit so many tokens, and at least one."""
        for count, place in enumerate(places):
            if (room := room - tokens(self.rows.rows[place])) < 0:
                return places[: max(1, count)]
        return places[:]

    def _take(self, reading: _Reading, part: Part, answer: Answer) -> None:
        for topic, places in part.items():
            del reading.unread[topic][: len(places)]
            reading.read.update(places if answer.text else ())
        if not (text := answer.text):
            return
        if WHOLE_TASK in part:
            items = items_in(text)[: topics.MOST_CONVENTIONS]
            listed = "\n".join(f"- {item}" for item in items or [one_line(text)])
            lines, is_in_form = {WHOLE_TASK: listed}, bool(items)
        else:
            lines = topics.lines_in(text, list(part))
            is_in_form = bool(lines)
            if len(part) == 1 and not topics.lines_in(text, list(self.rows.by_topic)):
                lines = dict.fromkeys(part, one_line(text))
        lines = {topic: line for topic, line in lines.items() if self._says_something(line)}
        reading.lines |= lines
        if not lines:
            self.author.count("not in the form asked for")
        if answer.is_whole and not is_in_form:
            reading.off_form.append(text)

    def _says_something(self, line: str) -> bool:
        """A line that only lists the other labels defines nothing."""
        if self.rows.kind != "label":
            return bool(line)
        items = [item.strip() for item in re.split("[,.]", line) if item.strip()]
        return 2 * sum(item in self.rows.by_topic for item in items) < len(items)

    def guide(self, reading: _Reading) -> str:
        """While it is too long, the longest line loses its last sentence, or goes."""
        lines = self._counted_lines() | reading.lines
        lines = {t: line for t, line in lines.items() if not self.author.privacy.is_broken_by(t)}
        while len(guide := topics.as_guide(self.rows.kind, lines)) > self.room:
            topic = max(lines, key=lambda topic: len(lines[topic]))
            if (end := max(lines[topic].rfind(". ") + 1, lines[topic].rfind("\n"))) > 0:
                lines[topic] = lines[topic][:end]
            else:
                del lines[topic]
        return guide

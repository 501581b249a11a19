"""Ask the writer for a guide: first from the table of open rows, and later from mistakes too."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from presto_prompt._data.exemplars import tokens
from presto_prompt._data.logs import LoggedReply
from presto_prompt._task.rows import MOST_IMAGES, OpenRows
from presto_prompt._task.task import Task
from presto_prompt._writers.author import (
    NOTHING,
    TOO_LONG,
    UNPAID,
    Answer,
    Author,
    show_row,
)
from presto_prompt._writers.definitions import MOST_LABELS, definitions
from presto_prompt._writers.frames import BULLET
from presto_prompt._writers.mistakes import Mistake, show_mistakes, show_rejected
from presto_prompt._writers.turns import taking_turns

ASTRAY = "mostly copied rows or loops"
TOKENS_OF_A_DRAFT = 150_000
TOKENS_OF_A_REVISION = 24_000
_FEWEST_TOKENS = 200
_MOST_PASSES = 12
_ROWS_OF_A_TRIAL = 5
_CHARACTERS_PER_WORD = 8  # with some to spare, since writers count badly
_CHARACTERS_PER_TOKEN = 3

_CONTENTS = {
    "label": (
        "Give each label a line that starts with its name. List there every different topic or "
        "case that its rows have, in the words that such inputs use, and above all those that the "
        "name does not suggest. Then add lines that tell apart the labels which are easily "
        "confused. If the labels follow from a rule, state the rule instead, as a short decision "
        "procedure."
    ),
    "key": (
        "Give each key a line that starts with its name. Say what goes under it, with its typical "
        "values, where a value starts and ends, and how it is written. Then add lines on what is "
        "easily put under the wrong key, and on when a key is left out."
    ),
    "text": (
        "State the conventions that good answers follow: what they include and leave out, and "
        "their wording and length. If an answer takes several steps, give the method for each "
        "kind of input, in the order in which the model should work."
    ),
}


@dataclass(frozen=True)
class GuideWriter:
    rows: OpenRows
    author: Author
    room: int  # characters for the guide
    may_reason: bool  # whether the target may write its working before its answer
    rejected: Sequence[LoggedReply] = ()

    @classmethod
    def of(cls, task: Task, author: Author, *, may_reason: bool) -> "GuideWriter":
        """Under a tight limit, a third of the length is left for examples."""
        room = task.max_length - len(task.own.instruction) - len(task.format_sentence) - 4
        room = min(task.guide_length, room * 2 // 3 if task.roles.examples else room)
        return cls(task.rows, author, max(0, room), may_reason, task.rejected)

    def draft(self) -> tuple[str, int]:
        """A guide, and how many rows were read for it.

        A writer that cannot take them all at once reads them in passes, each of which revises it.
        One that loses its way is asked about one label at a time.
        """
        unread = self.rows.within(_in_turn(self.rows), TOKENS_OF_A_DRAFT)
        guide, read, size = "", 0, TOKENS_OF_A_DRAFT
        for _ in range(_MOST_PASSES):
            answer, shown, size = self._ask(unread, size, guide)
            if answer.is_astray and self.rows.kind == "label":
                is_few = len(self.rows.by_topic) <= MOST_LABELS
                lines = definitions(self.rows, self.author) if is_few and not guide else ""
                guide, read = _cut_to(lines, self.room) or guide or answer.text, read or shown
            if answer.failure is not None or (answer.is_astray and guide):
                break
            guide, read, unread = answer.text or guide, read + shown, unread[shown:]
            if not unread:
                break
        return guide, read

    def revise(self, guide: str, mistakes: Sequence[Mistake], failed: str = "") -> str:
        """A guide that should prevent these mistakes, or the same one.

        `failed` is an earlier revision that did no better.
        """
        wrong = {mistake.place for mistake in mistakes}
        others = [place for place in _in_turn(self.rows) if place not in wrong]
        answer = self._ask(others, TOKENS_OF_A_REVISION, guide, mistakes, failed)[0]
        return guide if guide and answer.is_astray else answer.text or guide

    def can_write(self) -> bool:
        """Whether a question on a few rows gets a list, as it asks."""
        few = _in_turn(self.rows)[:_ROWS_OF_A_TRIAL]
        return bool(re.search(f"(?m)^{BULLET}", self._ask(few, 2 * _FEWEST_TOKENS, "")[0].text))

    def _ask(
        self,
        places: Sequence[int],
        size: int,
        guide: str,
        mistakes: Sequence[Mistake] = (),
        failed: str = "",
    ) -> tuple[Answer, int, int]:
        """The answer, how many rows its question showed, and the tokens that they were held to.

        A question that is refused as too long, or is too dear, is asked again at half the size.
        """
        limit, known = _FEWEST_TOKENS + self.room // _CHARACTERS_PER_TOKEN, f"{guide}\n{failed}"
        while True:
            parts = 2 if mistakes or self.rejected else 1
            shown = self.rows.within(places, size // parts, MOST_IMAGES // parts)
            question = self._question(shown, size, guide, mistakes, failed)
            (answer,) = self.author.write([question], limit, known=known, most_useful=limit // 2)
            size_shown = sum(tokens(self.rows.rows[place].abridged) for place in shown)
            half = min(size, size_shown * parts) // 2
            is_too_dear = answer.failure == UNPAID and self.author.proposer.is_short_of_dollars
            if not (answer.failure == TOO_LONG or is_too_dear) or half < _FEWEST_TOKENS:
                if answer.is_astray and answer.text:
                    self.author.count(ASTRAY)
                return replace(answer, text=_cut_to(answer.text, self.room)), len(shown), size
            size = half

    def _question(
        self, places: Sequence[int], size: int, guide: str, mistakes: Sequence[Mistake], failed: str
    ) -> str:
        rows = self.rows
        is_labelled = any(rows.rows[place].answers for place in places)
        heading = "Rows of the task, each with its right answer:" if is_labelled else "Inputs:"
        by_topic = sorted(places, key=lambda place: rows.topics[place][0])
        paragraphs = ["\n".join([heading, *(show_row(rows.rows[p], size) for p in by_topic)])]
        wish = "Write a guide with which the model will get new inputs of this kind right."
        if guide:
            paragraphs.append(f"The guide so far:\n<guide>\n{guide}\n</guide>")
            wish = "Write the whole guide again. Correct and extend it, and keep what is right."
        if self.rejected:
            paragraphs.append("In production, people rejected these replies as mistakes.")
            paragraphs.append(show_rejected(self.rejected, min(size, TOKENS_OF_A_REVISION) // 3))
            wish += " It should prevent replies like the rejected ones."
        if mistakes:
            paragraphs.append("With the prompt as it stands, the model got these rows wrong.")
            paragraphs.append(show_mistakes(rows, mistakes, size // 2))
            wish += (
                " Find what the mistakes have in common, and what misled the model. Mend that in "
                "general terms, without breaking the other rows. Pass over a row whose label is "
                f"wrong or arbitrary. If no guide could help, reply {NOTHING}."
            )
        if failed:
            paragraphs.append(f"This revision did no better:\n<guide>\n{failed}\n</guide>")
        form = (
            "The model may write out its working first, so say what it should write at each step."
            if self.may_reason
            else "The model answers at once, so ask for no working."
        )
        paragraphs.append(
            f"{wish} It will follow the prompt's own words, so do not repeat them. "
            f"{_CONTENTS[rows.kind]} {form} Be concrete, and say what to do rather than what to "
            "avoid. Short phrases may be quoted, but no whole input. Every word is paid for on "
            f"every call, so use at most {max(1, self.room // _CHARACTERS_PER_WORD):,} words. "
            'Start each line with "- ". Reply with the guide alone, between <new> and </new>.'
        )
        return "\n\n".join(paragraphs)


def _in_turn(rows: OpenRows) -> list[int]:
    """Every row once, with the topics taking turns, so that any first part shows them all."""
    return list(dict.fromkeys(taking_turns(rows.by_topic.values())))


def _cut_to(guide: str, room: int) -> str:
    """While it is too long, the longest line loses its last sentence, or goes."""
    lines = guide.split("\n")
    while len(guide := "\n".join(lines).strip()) > room:
        longest = max(range(len(lines)), key=lambda number: len(lines[number]))
        end = max(lines[longest].rfind(stop, 4, -1) for stop in (". ", "。"))
        lines[longest : longest + 1] = [lines[longest][: end + 1]] if end > 0 else []
    return guide

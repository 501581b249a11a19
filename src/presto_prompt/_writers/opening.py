"""The first round: a guide with examples, and the simple rivals that it has to beat."""

from collections.abc import Iterator
from dataclasses import replace

from presto_prompt._history.candidates import Candidate
from presto_prompt._history.history import History
from presto_prompt._prompt.bank import Nearest
from presto_prompt._prompt.demos import Demo
from presto_prompt._writers.base import Writer
from presto_prompt._writers.nearest import USUAL
from presto_prompt._writers.new_round import NewRound

_FEW_EXAMPLES = 8


class Draft(Writer):
    """Labelled rows are free to read, so the guide is written before any score is bought."""

    def write(self, history: History, round: NewRound) -> None:
        if round.number == 0 and (author := self.context.drafter):
            guides = self.context.guides(author, round, may_reason=bool(self.context.think_first))
            round.guide, read = guides.draft()
            rows = len(self.context.task.open_rows)
            round.written.notes.append(f"The writer read {read:,} of the {rows:,} open rows.")


class Opening(Writer):
    """Large differences only, and no more of them than the budget can tell apart."""

    def write(self, history: History, round: NewRound) -> None:
        if round.number == 0 and self.context.task.sources.grow:
            for entrant in self._entrants(round):
                round.enter(entrant)

    def _entrants(self, round: NewRound) -> Iterator[Candidate]:
        """Those that win most often come first."""
        context, task = self.context, self.context.task
        own = Candidate(replace(task.own, format=context.format), "prompt", round.users_prompt)
        guided = replace(own.with_parts(guide=round.guide), origin="draft") if round.guide else own
        starts = list(dict.fromkeys([guided, own]))
        if context.bank is not None:
            nearest = Nearest(context.bank, USUAL, task.max_length)
            yield from (start.with_parts(nearest=nearest) for start in starts)
        if context.think_first:
            yield from (start.with_parts(format=context.think_first) for start in starts)
        first = task.demos(task.roles.examples if context.shows_labels else ())
        shown = own.with_parts(examples=first, as_turns=context.as_turns)
        if first:
            # Parts that fail alone may win together, so every written text meets the examples.
            rewritten = [c for c in round.candidates if c.origin == "rewrite" and c.view is None]
            rival = round.enter(shown.with_parts(examples=self._more_examples(first) + first))
            for start in (*rewritten, guided):
                joined = start.with_parts(examples=first, as_turns=context.as_turns)
                is_edit = start.origin == "draft" and rival is not None
                yield replace(joined, parent=rival, is_edit=True) if is_edit else joined
        yield guided
        yield shown.with_parts(examples=first[:_FEW_EXAMPLES])
        yield own
        if not round.guide:
            yield shown.with_parts(format="")

    def _more_examples(self, first: tuple[Demo, ...]) -> tuple[Demo, ...]:
        """Rows as they come, until the length limit is reached."""
        task, chosen = self.context.task, []
        room = task.max_length - sum(demo.length for demo in first)
        for index in task.roles.learning:
            if task.may_show(index) and index not in task.rows.doubts:
                (demo,) = task.demos([index])
                if (room := room - demo.length) < 0:
                    break
                chosen.append(demo)
        return tuple(dict.fromkeys(chosen))

"""The same instructions with other additions: the format sentence, and worked examples."""

from dataclasses import replace

from presto_prompt._history.candidates import Candidate
from presto_prompt._history.history import History
from presto_prompt._writers.base import Writer
from presto_prompt._writers.new_round import NewRound

_FINALISTS = 4
_FEW_EXAMPLES = 6


class Opening(Writer):
    """A few large differences: the user's prompt and each draft, with and without examples."""

    def write(self, history: History, round: NewRound) -> None:
        task, format, as_turns = self.context.task, self.context.format, self.context.as_turns
        if round.number > 0 or not task.sources.grow:
            return
        drafts = [c for c in round.candidates if c.prompt.guide or c.origin == "rewrite"]
        own = Candidate(task.own, "prompt", round.users_prompt)
        round.add(own.with_parts(format=format))
        if not (examples := task.demos(task.roles.examples)):
            return
        plain = own.with_parts(examples=examples, as_turns=as_turns)
        first = round.add(plain.with_parts(format=format))
        # Parts that fail alone may win together, so every draft meets the examples.
        for draft in (draft for draft in drafts if draft.view is None):
            is_edit = draft.origin == "draft" and first is not None
            joined = draft.with_parts(examples=examples, as_turns=as_turns)
            round.add(replace(joined, parent=first, is_edit=is_edit))
        if as_turns:
            inline = replace(drafts[0], is_edit=False) if drafts else own
            round.add(inline.with_parts(examples=examples, format=format))
        if not drafts:  # The race has room for the sentence's effect, and for a cheaper prompt.
            round.add(plain)
            round.add(plain.with_parts(examples=examples[:_FEW_EXAMPLES]))


class Recombination(Writer):
    """With a pool or without a guide, the best instructions meet the best examples, and the
    leader tries the other format."""

    def write(self, history: History, round: NewRound) -> None:
        has_pool = any(earlier.pools for earlier in history.candidates.rounds)
        if not self.context.task.sources.grow or (self.context.drafter and not has_pool):
            return
        ranked = [
            replace(history.candidates[number], parent=number, is_edit=False)
            for number in history.ranking()
        ]
        if ranked and (format := self.context.format):
            round.add(ranked[0].with_parts(format="" if ranked[0].prompt.format else format))
        if best := next((c.prompt for c in ranked if c.prompt.examples), None):
            finalists: dict[str, Candidate] = {}
            for candidate in ranked:
                finalists.setdefault(candidate.prompt.instruction, candidate)
            for finalist in list(finalists.values())[:_FINALISTS]:
                round.add(finalist.with_parts(examples=best.examples, as_turns=best.as_turns))

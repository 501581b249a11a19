"""Run the leader on rows that it has not met, and teach it from its mistakes."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

from presto_prompt._eval.evaluator import Rollout
from presto_prompt._history.history import History
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._writers.base import Writer
from presto_prompt._writers.mistakes import Mistake, group_mistakes, teaching_rows
from presto_prompt._writers.new_round import NewRound
from presto_prompt._writers.parts import PartWriter
from presto_prompt._writers.rules import RuleWriter

_ROWS_IN_A_STEP = 32
_EXAMPLES_IN_A_STEP = 6
_STEPS_IN_TURN = 4


class Lessons(Writer):
    """No single edit is tested, since a few rows could not tell. The race compares whole rounds."""

    def write(self, history: History, round: NewRound) -> None:
        task, author = self.context.task, self.context.author
        if not task.sources.practises or not (ranking := history.ranking()):
            return
        number, leader = ranking[0], history.candidates[ranking[0]].prompt
        child = replace(history.candidates[number], parent=number, is_edit=True)
        prompt, mistakes = self._practise(leader, history, round)
        taught, notes = replace(child, prompt=prompt), round.written.notes
        groups = group_mistakes(task.rows, self.context.evaluator.metric, mistakes)
        found = "; ".join(f"{len(group.mistakes)} where {group.title}" for group in groups[:5])
        notes.append(f"On {round.written.rows_read:,} rows, mistakes: {found or 'none'}.")
        if new := len(set(prompt.examples) - set(leader.examples)):
            taught = replace(taught, parent=round.add(taught) or number)
            notes.append(f"Rows added as examples: {new}.")
        if author is None or not task.sources.writes_rules or not groups:
            return
        author = author.counting_in(round.written.cleaned)
        child, taught = (replace(candidate, origin="repair") for candidate in (child, taught))
        rules, off_form = RuleWriter(task.rows, author).write(history, leader, groups)
        taught = taught.with_parts(rules=rules)
        if rules != leader.rules:
            round.add(taught)
            notes += [f"Rule: {rule}" for rule in rules if rule not in leader.rules]
            if not leader.examples:  # Nothing has shown yet that examples are worth their tokens.
                round.add(child.with_parts(rules=rules))
        child = replace(child, is_edit=False)
        if revised := PartWriter(task.rows, author, round.composer).write(leader, groups):
            for name, text in revised.items():
                round.add(replace(child, prompt=leader.with_others({name: text})))
            round.add(replace(taught, prompt=taught.prompt.with_others(revised), is_edit=False))
            notes.append(f"Revised: {', '.join(revised)}.")
        for text in off_form[:1]:
            round.add_written(text, child, author.inputs)

    def _practise(
        self, prompt: Prompt, history: History, round: NewRound
    ) -> tuple[Prompt, list[Mistake]]:
        """The prompt with new examples, and its mistakes on the way.

        Examples join after each step, so that later steps meet other mistakes. Of three steps or
        more, each begins before the last few have ended, by a fixed lag.
        """
        task, evaluator = self.context.task, self.context.evaluator
        learning, read = task.roles.learning, sum(r.rows_read for r in history.candidates.rounds)
        start = read % max(1, len(learning))
        rows = [*learning[start:], *learning[:start]][: round.scores]
        round.written.rows_read, mistakes = len(rows), []
        evaluator.session.resume("search")
        steps = deque(rows[n : n + _ROWS_IN_A_STEP] for n in range(0, len(rows), _ROWS_IN_A_STEP))
        lag = 0 if evaluator.target.target.is_local else (len(steps) + 1) // _STEPS_IN_TURN
        begun: deque[tuple[list[int], Callable[[], list[Rollout]]]] = deque()
        while steps or begun:
            while steps and len(begun) <= lag:
                shown = task.shown_in(prompt)
                step = [index for index in steps.popleft() if index not in shown]
                begun.append((step, evaluator.begin([(prompt, task.open_rows[i]) for i in step])))
            step, rollouts = begun.popleft()
            wrong = [Mistake(i, r) for i, r in zip(step, rollouts(), strict=True) if r.score < 1]
            mistakes += wrong
            prompt = round.composer.fit(self._with_examples(prompt, wrong))
        return prompt, mistakes

    def _with_examples(self, prompt: Prompt, mistakes: list[Mistake]) -> Prompt:
        """New ones go last, so that a server can reuse what it has read of the prompt."""
        task = self.context.task
        if "examples" not in task.sources.grow:
            return prompt
        groups = group_mistakes(task.rows, self.context.evaluator.metric, mistakes)
        taken = {*task.roles.race, *task.shown_in(prompt)}

        def may_show(index: int) -> bool:
            return index not in taken and task.privacy.can_show(task.open_rows[index])

        new = task.demos(teaching_rows(task.rows, groups, may_show, _EXAMPLES_IN_A_STEP))
        as_turns = prompt.as_turns if prompt.examples else self.context.as_turns
        return replace(prompt, examples=prompt.examples + new, as_turns=as_turns)

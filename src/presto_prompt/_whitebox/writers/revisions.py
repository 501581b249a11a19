"""The white box's rewrites of the user's instruction, and its repairs of the leader."""

import random
from dataclasses import replace

from presto_prompt._data.exemplars import classes, exemplar_sets
from presto_prompt._history.history import History
from presto_prompt._messages import shortened
from presto_prompt._whitebox.pool.views import repair_view, rewrite_view
from presto_prompt._whitebox.pooling import as_pairs
from presto_prompt._whitebox.writers.base import ViewWriter
from presto_prompt._writers.new_round import NewRound

_MOST_MISTAKES = 4
_TOKENS_OF_A_TEXT = 150


class Rewrites(ViewWriter):
    def write(self, history: History, round: NewRound) -> None:
        context, task = self.context, self.context.task
        is_wanted = "rewrites" in task.sources.grow and task.own.instruction and context.exemplars
        if round.number > 0 or self.draws.whitebox is None or not is_wanted:
            return
        (exemplars,) = exemplar_sets(context.exemplars, classes(task.open_rows), 1, context.seed)
        view = rewrite_view(task.own.instruction, as_pairs(exemplars))
        like = replace(context.like_the_leader(history, round, "rewrite"), parent=0)
        replace(self.draws, proposer=None).add(
            round, view, like, self.context.shown, weight=1, name="rewrite"
        )


class Repairs(ViewWriter):
    """The model sees a few search rows that the leader got wrong. Long ones are shortened."""

    def write(self, history: History, round: NewRound) -> None:
        is_wanted = self.draws.whitebox is not None and "repairs" in self.context.task.sources.grow
        if not is_wanted or (leader := history.leader) is None:
            return
        rollouts = history.rollouts(leader, self.context.score)
        wrong = [row for row, rollout in rollouts.items() if rollout.score < 1]
        chance = random.Random(f"{self.context.seed}-{round.number}")
        if not (few := chance.sample(wrong, len(wrong))[:_MOST_MISTAKES]):
            return
        rows = [self.context.task.race_rows[row] for row in few]
        mistakes = [
            (_short(text), _short(rollouts[row].output), _short(right))
            for row, (text, right) in zip(few, as_pairs(rows), strict=True)
        ]
        view = repair_view(history.candidates[leader].prompt.instruction, mistakes)
        like = replace(self.context.like_the_leader(history, round, "repair"), parent=leader)
        shown = self.context.shown + [text for row in rows for text in row.inputs.values()]
        replace(self.draws, proposer=None).add(
            round, view, like, shown, weight=2 / 3, name="repair"
        )


def _short(text: str) -> str:
    return shortened(text, _TOKENS_OF_A_TEXT)

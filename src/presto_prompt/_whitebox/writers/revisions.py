"""The white box's rewrites of the user's instruction, and its repairs of the leader."""

import random
from dataclasses import dataclass, replace

from presto_prompt._data.exemplars import exemplar_sets
from presto_prompt._history.history import History, Score
from presto_prompt._history.new_round import NewRound
from presto_prompt._messages import shortened
from presto_prompt._whitebox.pool.views import repair_view, rewrite_view
from presto_prompt._whitebox.pooling import as_pairs
from presto_prompt._whitebox.writers.drawing import Draws
from presto_prompt._writers.base import Material

_MOST_MISTAKES = 4
_TOKENS_OF_A_TEXT = 150


@dataclass(frozen=True)
class Rewrites:
    material: Material
    draws: Draws

    def write(self, history: History, round: NewRound) -> None:
        if round.number > 0:
            return
        material = self.material
        (exemplars,) = exemplar_sets(material.exemplars, material.labels, 1, material.seed)
        view = rewrite_view(round.composer.template.baseline, as_pairs(exemplars))
        like = replace(self.material.like_the_leader(history, round, "rewrite"), parent=0)
        self.draws.add(round, view, like, self.material.shown, weight=1, name="rewrite")


@dataclass(frozen=True)
class Repairs:
    """The model sees a few search rows that the leader got wrong. Long ones are shortened."""

    material: Material
    draws: Draws
    score: Score

    def write(self, history: History, round: NewRound) -> None:
        if (leader := history.leader) is None:
            return
        rollouts = history.rollouts(leader, self.score)
        wrong = [row for row, rollout in rollouts.items() if rollout.score < 1]
        chance = random.Random(f"{self.material.seed}-{round.number}")
        if not (few := chance.sample(wrong, len(wrong))[:_MOST_MISTAKES]):
            return
        rows = [self.material.race_rows[row] for row in few]
        mistakes = [
            (_short(text), _short(rollouts[row].output), _short(right))
            for row, (text, right) in zip(few, as_pairs(rows), strict=True)
        ]
        view = repair_view(history.candidates[leader].instruction, mistakes)
        like = replace(self.material.like_the_leader(history, round, "repair"), parent=leader)
        shown = self.material.shown + [text for row in rows for text in row.inputs.values()]
        self.draws.add(round, view, like, shown, weight=2 / 3, name="repair")


def _short(text: str) -> str:
    return shortened(text, _TOKENS_OF_A_TEXT)

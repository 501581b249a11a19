"""In a run that may not use chat turns, find out whether they would pay."""

from contextlib import suppress
from dataclasses import dataclass, replace
from math import isnan
from statistics import fmean

from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._eval.evaluator import Evaluator
from presto_prompt._history.history import History
from presto_prompt._history.new_round import NewRound

_MOST_ROWS = 24
_FEWEST_ROWS = 6


@dataclass(frozen=True)
class TurnsSample:
    """Sends the best examples as turns on some of the leader's rows, once, outside the race."""

    race_rows: list[Example]
    evaluator: Evaluator
    overlaps: bool  # whether the round's other writers go on meanwhile

    def write(self, history: History, round: NewRound) -> None:
        ranking = history.ranking()
        ranked = (history.candidates[number] for number in ranking)
        best = next((candidate for candidate in ranked if candidate.examples), None)
        if round.number != 1 or best is None:
            return
        leader = {row: s for row, s in history.search.scores[ranking[0]].items() if not isnan(s)}
        rows = list(leader)[: min(_MOST_ROWS, round.scores // 3)]
        if len(rows) < _FEWEST_ROWS:
            return
        prompt = round.composer.compose(replace(best, as_turns=True)).prompt
        pairs = [(prompt, self.race_rows[row]) for row in rows]
        self.evaluator.session.resume("search")
        with suppress(InputError):  # A function may not take more than two messages.
            if self.evaluator.score(pairs[:1])[0].gap:
                return
            rollouts, theirs = self.evaluator.begin(pairs), fmean(leader[row] for row in rows)

            def finish() -> None:
                score = fmean(0 if rollout.gap else rollout.score for rollout in rollouts())
                round.round.turns_sample = {"score": score, "leader": theirs, "rows": len(rows)}

            if self.overlaps:
                round.unfinished.append(finish)
            else:
                finish()
            round.scores -= len(rows)

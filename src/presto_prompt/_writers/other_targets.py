"""With several targets, what was written once is raced on each."""

from presto_prompt._history.history import History
from presto_prompt._writers.base import Writer
from presto_prompt._writers.new_round import NewRound

_BEYOND_REACH = 0.15  # A lesson seldom gains so much.


class OtherTargets(Writer):
    """The round's prompts and the leader's go to every target that may still win.

    A pool has too many instructions for that, so only its leader goes.
    """

    def write(self, history: History, round: NewRound) -> None:
        if len(self.context.evaluators) == 1:
            return
        pooled = {number for numbers in round.written.pools.values() for number in numbers}
        new = range(len(history.candidates), len(round.candidates))
        targets = self._in_the_running(history)
        for number in [*history.ranking()[:1], *(n for n in new if n not in pooled)]:
            for target in targets:
                round.copy_to(number, target)

    def _in_the_running(self, history: History) -> list[int]:
        if not (ranking := history.ranking()):
            return list(range(len(self.context.evaluators)))
        best = {history.candidates[n].target: history.search.mean(n) for n in reversed(ranking)}
        bar = history.search.mean(ranking[0]) - _BEYOND_REACH
        return sorted(target for target, score in best.items() if score >= bar)

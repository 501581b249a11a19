"""When the writers are called: by scores told and never by time, so that resuming is exact."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from presto_prompt._history.history import History
from presto_prompt._writers.base import Writer
from presto_prompt._writers.composer import Composer
from presto_prompt._writers.new_round import NewRound

_USUAL_RACE = 120  # scores between two rounds
_FEWEST_SCORES_TO_WRITE_FOR = 24
_SCORES_PER_ENTRANT = 36
_FEWEST_PLACES = (4, 2)  # in the first round, and in a later one
_MOST_TO_LEARN_FROM = 0.55  # of the scores that are left, so that the lesson can still be raced


@dataclass
class Rounds:
    """A round is written after each stretch of racing, or sooner if the race is decided."""

    writers: Sequence[Writer]
    composer: Composer
    budget: int  # the scores of the whole search
    scores_left: Callable[[], int]
    learning_rows: int
    has_more: bool  # whether any round may follow the first
    waits_for_the_search: bool = False  # whether a round is due only once the search asks no more
    targets: int = 1

    def due(self, history: History) -> float:
        """After how many scores in all the next round is written."""
        if not self.has_more or self._is_exhausted(history):
            return math.inf
        stretch, read = self._race(history), history.spent - history.told
        left_after = self.budget - read - history.told_at_last_round - stretch
        is_last = self.waits_for_the_search or self._is_too_few(left_after, history)
        return history.told_at_last_round + (self.budget if is_last else stretch)

    def write(self, history: History) -> None:
        """Add a round, unless there is no leader to learn from, or no room to do better."""
        if history.round_begun is None:
            left, race = self.scores_left(), self._race(history)
            is_short = self._is_too_few(left, history)
            if history.leader is None or history.search.is_unbeatable() or is_short:
                self.has_more = False
                return
            history.begin_round(min(2 * race, int(_MOST_TO_LEARN_FROM * left)))
        history.add_round(self.gather(history, history.round_begun or 0).written)

    def gather(self, history: History, scores: int = 0) -> NewRound:
        places = (self.budget - history.spent - scores) // _SCORES_PER_ENTRANT
        places = max(places, _FEWEST_PLACES[bool(history.candidates.rounds)])
        round = NewRound(self.composer, history.candidates, scores, places)
        for writer in self.writers:
            writer.write(history, round)
        return round

    def _is_too_few(self, scores: int, history: History) -> bool:
        """Whether so many could not both teach a lesson and race it. A pool needs no lesson."""
        stretches = 0.5 if history.candidates.has_pool else 1.5
        return scores < max(_FEWEST_SCORES_TO_WRITE_FOR, stretches * self._race(history))

    def _race(self, history: History) -> int:
        """A pool has many candidates to hear. Without one, scores teach more as mistakes."""
        if history.candidates.has_pool:
            return math.ceil(0.3 * self.budget)
        usual = min(math.ceil(self.budget / 4), max(_USUAL_RACE, self.budget // 10))
        return usual * min(2, self.targets)  # A score tells of its prompt and of its target.

    def _is_exhausted(self, history: History) -> bool:
        """Whether the last round, and all the rows read since a candidate was added, gave none."""
        rounds, read = history.candidates.rounds, 0
        for round in reversed(rounds[max(1, history.rounds_at_last_close) :]):
            if round.candidates:
                return False
            read += round.rows_read
            if not round.rows_read or read >= self.learning_rows:
                return True
        return False

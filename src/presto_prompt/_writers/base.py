"""What every source of candidates implements, and what it is given to work from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from presto_prompt._data.example import Example
from presto_prompt._history.candidates import Candidate, Origin
from presto_prompt._history.history import History
from presto_prompt._history.new_round import NewRound


class Writer(Protocol):
    def write(self, history: History, round: NewRound) -> None:
        """Add candidates to the round, if there are any to add. Round 0 precedes all scores.

        What is written must follow from the history alone, so that a resumed run writes the same.
        """


@dataclass(frozen=True)
class Material:
    """What writers may read. It holds no test row."""

    exemplars: Sequence[Example]
    race_rows: Sequence[Example]
    labels: list[str]
    seed: int
    with_format: bool  # whether candidates may carry the format sentence

    @property
    def shown(self) -> list[str]:
        """The exemplars' inputs, which a written instruction must not echo."""
        return [text for row in self.exemplars for text in row.inputs.values()]

    def like_the_leader(self, history: History, round: NewRound, origin: Origin) -> Candidate:
        """The additions for a new instruction: the leader's, so that the two can be compared."""
        if (number := history.leader) is None:
            return Candidate("", origin, "", has_format=self.with_format)
        leader = history.candidates[number]
        states_it = self.with_format and round.composer.states_format(leader.instruction)
        has_format = leader.has_format or states_it
        return replace(
            leader, origin=origin, has_format=has_format, view=None, parent=None, is_edit=False
        )

"""Examples that are chosen for each input, alone or after a fixed part."""

from dataclasses import replace

from presto_prompt._history.candidates import Candidate
from presto_prompt._history.history import History
from presto_prompt._prompt.bank import Nearest
from presto_prompt._writers.base import Writer
from presto_prompt._writers.new_round import NewRound

FEWEST, USUAL, MOST = 4, 8, 16


class NearestExamples(Writer):
    """The user's prompt and the guide meet the usual number. Later, the leader tries another."""

    def write(self, history: History, round: NewRound) -> None:
        task, bank = self.context.task, self.context.bank
        if bank is None:
            return
        if round.number == 0:
            own = Candidate(replace(task.own, format=self.context.format), "prompt")
            guided = [c for c in round.candidates if c.prompt.guide and not c.prompt.examples]
            starts, counts = [own, *guided[:1]], [USUAL]
        elif (number := history.leader) is not None:
            starts = [replace(history.candidates[number], parent=number, is_edit=False)]
            now = starts[0].prompt.nearest
            counts = [now.count // 2, now.count * 2] if now else [FEWEST]
        else:
            return
        for start in starts:
            for count in (count for count in counts if FEWEST <= count <= MOST):
                round.add(start.with_parts(nearest=Nearest(bank, count, task.max_length)))

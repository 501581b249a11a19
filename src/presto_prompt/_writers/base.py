"""What every source of candidates implements, and what it is given to work from.

A new writer is one file with a subclass of `Writer`, named in a mode's `writers`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from presto_prompt._data.example import Example
from presto_prompt._eval.evaluator import Evaluator
from presto_prompt._history.candidates import Candidate, Origin
from presto_prompt._history.history import History, Score
from presto_prompt._prompt.bank import Bank
from presto_prompt._task.task import Task
from presto_prompt._writers.author import Author
from presto_prompt._writers.composer import Composer
from presto_prompt._writers.guide import GuideWriter
from presto_prompt._writers.new_round import NewRound


@dataclass(frozen=True)
class Context:
    """What writers may use. They must not read the task's test rows."""

    task: Task
    evaluators: Sequence[Evaluator]  # one for each target
    score: Score  # buys rollouts on the race's rows
    author: Author | None  # the proposer, if the run has one that can write
    composer: Composer
    exemplars: Sequence[Example]  # with the baseline's reply as the answer of any that had none
    seed: int
    as_turns: bool  # whether examples may be chat turns
    shows_labels: bool  # whether a row's label is a reply that an example may show
    bank: Bank | None  # set if examples may be chosen for each input
    scores: int  # of the whole search
    most_candidates: int  # that the search can score
    alternatives: Callable[[], Mapping[str, Sequence[str]]]  # a framework's texts, by slot

    @property
    def evaluator(self) -> Evaluator:
        """That of the first target. All have the same session and metric."""
        return self.evaluators[0]

    @property
    def format(self) -> str:
        """The sentence on the answer's form, if candidates may carry it."""
        return self.task.format_sentence if "format" in self.task.sources.grow else ""

    @property
    def think_first(self) -> str:
        """The sentence that asks for working before the answer, if candidates may carry it."""
        return self.evaluator.metric.think_first if "format" in self.task.sources.grow else ""

    def guides(self, author: Author, round: NewRound, *, may_reason: bool) -> GuideWriter:
        """The author as a writer of guides, whose failures the round counts."""
        author = author.counting_in(round.written.cleaned)
        return GuideWriter.of(self.task, author, may_reason=may_reason)

    @property
    def drafter(self) -> Author | None:
        """The author, if it is to write a guide."""
        return self.author if self.task.sources.drafts else None

    @property
    def must_stay(self) -> Sequence[str]:
        """The user's words that every written instruction holds."""
        return self.composer.must_stay.get(self.task.template.main.name, ())

    @property
    def shown(self) -> list[str]:
        """The exemplars' inputs, which a written instruction must not echo."""
        return [text for row in self.exemplars for text in row.inputs.values()]

    def like_the_leader(self, history: History, round: NewRound, origin: Origin) -> Candidate:
        """The additions for a new instruction: the leader's, so that the two can be compared."""
        if (number := history.leader) is None:
            return Candidate(replace(self.task.own, format=self.format), origin)
        leader = history.candidates[number].prompt
        if round.composer.states_format(leader.instruction):
            leader = replace(leader, format=leader.format or self.format)
        return Candidate(leader, origin)


@dataclass(frozen=True)
class Writer(ABC):
    context: Context

    @abstractmethod
    def write(self, history: History, round: NewRound) -> None:
        """Add candidates to the round, if there are any to add. Round 0 precedes all scores.

        What is written must follow from the history alone, so that a resumed run writes the same.
        """

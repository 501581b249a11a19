"""Sampling from the proposer, and inducing instructions from demonstrations as APE does."""

import math
import re
from collections.abc import Generator, Sequence
from dataclasses import asdict, dataclass, replace

from presto_prompt._errors import InputError
from presto_prompt._messages import Message, show_pairs
from presto_prompt._search.base import Problem
from presto_prompt._whitebox.methods.queries import require_at_least
from presto_prompt._whitebox.methods.writing import WritingSearch

_LEAD = "The instruction was to"
_FRAMING = (
    "A friend of mine was given one instruction and several inputs, and followed it to write an "
    "output for each. These are the pairs:\n\n{pairs}\n\nWhat was the instruction?"
)


@dataclass(frozen=True)
class Sampling:
    temperature: float
    top_p: float
    max_tokens: int

    def __post_init__(self) -> None:
        require_at_least(0, temperature=self.temperature)
        require_at_least(1, max_tokens=self.max_tokens)
        if not 0 < self.top_p <= 1:
            raise InputError(f"The option top_p must be above 0 and at most 1, not {self.top_p}.")


@dataclass(frozen=True)
class Induction:
    """APE's settings. `Ape` describes them."""

    sets: int = 3
    demonstrations: int = 5
    samples: int = 30
    attempts: int = 5
    sampling: Sampling = Sampling(temperature=0.9, top_p=0.9, max_tokens=50)


class ProposingSearch(WritingSearch):
    """A search whose candidates a text model writes."""

    writes_with = "proposer"

    def __init__(
        self, problem: Problem, queries: int, initial: int, rows: int, sampling: Sampling
    ) -> None:
        super().__init__(problem, queries, initial, rows)
        if not self._workshop.demonstrations:
            raise InputError(
                f"{type(self).__name__} induces instructions from inputs with their outputs, and "
                "there are none to show. Give data with expected outputs, or use another method."
            )
        self._sampling = sampling

    def _propose(self, chats: Sequence[Sequence[Message]]) -> list[str]:
        return self._workshop.propose(chats, **asdict(self._sampling))

    def _draw_demonstrations(self, count: int) -> list[tuple[str, str]]:
        pool = self._workshop.demonstrations
        return [pool[i] for i in self._random.permutation(len(pool))[:count].tolist()]

    def _induce(self, count: int, settings: Induction) -> Generator[list[int], None, list[int]]:
        """Query up to `count` distinct new instructions, and return them."""
        found: list[int] = []
        attempts = settings.attempts * count
        while (missing := count - len(found)) > 0 and attempts > 0:
            sets = [
                _induction_chat(self._draw_demonstrations(settings.demonstrations))
                for _ in range(settings.sets)
            ]
            samples = min(settings.samples, math.ceil(missing / settings.sets))
            chats = (sets * samples)[: min(missing, attempts)]
            attempts -= len(chats)
            replies = self._workshop.propose(chats, **asdict(settings.sampling))
            written = dict.fromkeys(self._add(_completion(reply)) for reply in replies)
            new = [c for c in written if c is not None and c not in found + self._given]
            found += new
            yield new
        return found

    def _start(self) -> Generator[list[int], None, list[int]]:
        """Query `_initial` of APE's instructions. Return them after the user's own."""
        settings = Induction()
        tokens = min(settings.sampling.max_tokens, self._sampling.max_tokens)
        settings = replace(settings, sampling=replace(settings.sampling, max_tokens=tokens))
        return self._given + (yield from self._induce(self._initial, settings))

    def _ranked(self, candidates: Sequence[int]) -> list[int]:
        """The distinct ones that have a score, best first; of equals, the earliest."""
        return sorted(self._scored(list(dict.fromkeys(candidates))), key=self.mean, reverse=True)


def _induction_chat(demonstrations: Sequence[tuple[str, str]]) -> list[Message]:
    return [
        Message(role="user", content=_FRAMING.format(pairs=show_pairs(demonstrations))),
        Message(role="assistant", content=_LEAD),
    ]


def _completion(reply: str) -> str:
    """The first paragraph, without the further pairs that a weak model goes on to invent."""
    text = reply.strip().removeprefix(_LEAD).lstrip(": \n")
    text = re.split(r"\n\s*\n|^\s*(?:Input|Output):", text, maxsplit=1, flags=re.M)[0].strip()
    quoted = re.fullmatch(r'["“]([^"“”]*)["”]\.?', text)
    return quoted[1].strip() if quoted else text

"""APE (Zhou et al., 2023): sample instructions from demonstrations, and score each once."""

from presto_prompt._search.base import Problem
from presto_prompt._whitebox.methods.proposing import Induction, ProposingSearch, Sampling
from presto_prompt._whitebox.methods.queries import Steps, require_at_least


class Ape(ProposingSearch):
    """The proposer completes "The instruction was to", and scores never steer it.

    Departures from upstream, which stops after 3 sets of 30 samples: further sets are drawn until
    `queries` instructions are distinct, and a round samples no more than are missing. The framing
    is our own and the unfinished sentence opens the assistant's turn. A completion ends with its
    first paragraph, and loses any quotes around it.

    Args:
        sets, demonstrations, samples: A round draws so many sets, of so many demonstrations, and
            samples so many completions for each.
        attempts: The search ends after so many completions per query, distinct or not.
        temperature, top_p, max_tokens: The proposer's sampling.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        queries: int = 165,
        rows: int = 20,
        sets: int = Induction.sets,
        demonstrations: int = Induction.demonstrations,
        samples: int = Induction.samples,
        attempts: int = Induction.attempts,
        temperature: float = Induction.sampling.temperature,
        top_p: float = Induction.sampling.top_p,
        max_tokens: int = Induction.sampling.max_tokens,
    ) -> None:
        require_at_least(
            1, sets=sets, demonstrations=demonstrations, samples=samples, attempts=attempts
        )
        sampling = Sampling(temperature, top_p, max_tokens)
        super().__init__(problem, queries, 1, rows, sampling)
        self._induction = Induction(sets, demonstrations, samples, attempts, sampling)

    def _steps(self) -> Steps:
        yield from self._induce(self._left, self._induction)

"""EvoPrompt (Guo et al., 2024): evolution, with a text model as crossover and mutation."""

from collections.abc import Generator
from itertools import cycle, islice
from typing import Literal

import numpy as np

from presto_prompt._errors import InputError
from presto_prompt._messages import Message
from presto_prompt._search.base import Problem
from presto_prompt._whitebox.methods.evolution_prompts import de_chat, ga_chat, read_child
from presto_prompt._whitebox.methods.proposing import ProposingSearch, Sampling
from presto_prompt._whitebox.methods.queries import Steps, require_at_least

_SMALLEST_POPULATION = 3  # DE needs a member and two others.


class EvoPrompt(ProposingSearch):
    """Every child costs a query, even a duplicate or one that cannot be used.

    Departures from upstream, which runs 10 generations from hand-written or APE prompts and their
    paraphrases: the population is the best of `initial` APE instructions and the user's own, and
    evolves until the queries are spent. The operators' wording and worked example are our own,
    and the example is an earlier turn of the chat. If too few instructions have a score, DE
    repeats them to fill its slots.

    Args:
        variant: `de` is differential evolution, and `ga` the genetic algorithm.
        population: N. It shrinks, down to 3, to leave five generations.
        temperature, top_p, max_tokens: The proposer's sampling, for the operators.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        variant: Literal["de", "ga"] = "de",
        queries: int = 165,
        initial: int = 40,
        rows: int = 20,
        population: int = 10,
        temperature: float = 0.5,
        top_p: float = 0.95,
        max_tokens: int = 1000,
    ) -> None:
        if variant not in ("de", "ga"):
            raise InputError(f"The option variant must be de or ga, not {variant}.")
        require_at_least(_SMALLEST_POPULATION, population=population)
        super().__init__(problem, queries, initial, rows, Sampling(temperature, top_p, max_tokens))
        self._generation = self._differential if variant == "de" else self._genetic
        self._size = max(_SMALLEST_POPULATION, self._per_round(population))

    def _steps(self) -> Steps:
        population = self._ranked((yield from self._start()))[: self._size]
        while population and self._left:
            population = yield from self._generation(population)

    def _genetic(self, population: list[int]) -> Generator[list[int], None, list[int]]:
        """Roulette-wheel parents, N children, and the best N of parents and children."""
        texts = self._workshop.instructions
        fitness = np.array([self.mean(member) for member in population])
        chances = fitness / fitness.sum() if fitness.any() else None
        mating = self._random.choice(population, self._size, p=chances)
        pairs = [self._random.choice(mating, 2, replace=False).tolist() for _ in mating]
        children = self._breed([ga_chat(texts[a], texts[b]) for a, b in pairs[: self._left]])
        yield children
        return self._ranked(population + children)[: self._size]

    def _differential(self, population: list[int]) -> Generator[list[int], None, list[int]]:
        """child = crossover(member, best + mutate(a - b)), which takes the slot if it is better."""
        population = list(islice(cycle(population), self._size))
        best, survivors = max(population, key=self.mean), list(population)
        for slot, member in enumerate(population):
            others = population[:slot] + population[slot + 1 :]
            a, b = self._random.choice(others, 2, replace=False).tolist()
            texts = self._workshop.instructions
            children = self._breed([de_chat(texts[a], texts[b], texts[best], texts[member])])
            yield children
            survivors[slot] = self._ranked([member, *children])[0]
            best = self._ranked([best, *children])[0]
        return survivors

    def _breed(self, chats: list[list[Message]]) -> list[int]:
        return self._charge([self._add(read_child(reply)) for reply in self._propose(chats)])

"""A linear classifier over words, which answers in the model's place where it is sure."""

import hashlib
import heapq
import json
import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from presto_prompt._prompt.bank import CHARACTERS_READ, trigrams
from presto_prompt._prompt.demos import Demo

# JSON, a data URL, or a text with the mark of an image.
_NOT_PLAIN = re.compile(r"\[.*\]|\{.*\}|data:\S+,.*|.*\ufdd0.*", re.DOTALL)


def terms_of(texts: Sequence[str], without: Collection[str] = ()) -> list[str]:
    """Each distinct word, pair of words and trigram, after its column's number if there are more.

    The words in `without` are passed over. An input that is not plain text has no term.
    """
    if any(map(_NOT_PLAIN.fullmatch, texts)):
        return []
    terms = []
    for column, text in enumerate(texts):
        words = re.findall(r"\w+", text[:CHARACTERS_READ].casefold())
        words = [word for word in words if word not in without]
        own = [*(f" {w} " for w in words), *(f" {a} {b} " for a, b in pairwise(words))]
        start = f"{column}:" if len(texts) > 1 else ""
        terms += [start + term for term in (*own, *trigrams(" ".join(words)))]
    return list(dict.fromkeys(terms))


class Guess(NamedTuple):
    label: str
    lead: float  # of its score over the next label's
    familiarity: float  # how much of the input is known, apart from its common words


@dataclass(frozen=True)
class Vocabulary:
    """Turns terms into a TF-IDF vector, which is short for an input that gives little to go by."""

    rarity: Mapping[str, float]  # each known term's inverse document frequency
    unknown: float  # that of any other term
    usual_length: float
    common: frozenset[str]  # words that a text on any topic has

    def vector(self, terms: Collection[str]) -> dict[str, float]:
        """The known terms' values.

        Unknown terms add to the length that divides the values, and that is never less than the
        usual one. So neither a few known words among strange ones nor a few common words alone
        count as a whole row does.
        """
        length = max(self.length(terms), self.usual_length)
        return {term: self.rarity[term] / length for term in terms if term in self.rarity}

    def familiarity(self, texts: Sequence[str]) -> float:
        """The share of the squared length that is in known terms, without the common words."""
        terms = terms_of(texts, self.common)
        known = [term for term in terms if term in self.rarity]
        return (self.length(known) / (self.length(terms) or 1)) ** 2

    def length(self, terms: Collection[str]) -> float:
        return math.hypot(*(self.rarity.get(term, self.unknown) for term in terms))


@dataclass(frozen=True)
class Classifier:
    """Answers if one label leads the others far enough, and the input is like the rows."""

    vocabulary: Vocabulary
    weights: Mapping[str, Mapping[str, float]]  # by label, then by term
    least_lead: float = math.inf
    least_familiarity: float = 0
    demos: tuple[Demo, ...] = ()  # the rows that it was fitted on, but for those in the bank

    def __hash__(self) -> int:
        return hash(self.least_lead)

    def answer(self, texts: Sequence[str]) -> str | None:
        """The label for a row with these columns, or None if the model must be asked."""
        guess = self.guess(texts)
        is_sure = guess.lead >= self.least_lead and guess.familiarity >= self.least_familiarity
        return guess.label if is_sure else None

    def guess(self, texts: Sequence[str]) -> Guess:
        vector = self.vocabulary.vector(terms_of(texts))
        scores = dict.fromkeys(self.weights, 0.0)
        for term, value in vector.items():
            for label, weight in self._by_term.get(term, ()):
                scores[label] += value * weight
        first, second = heapq.nlargest(2, scores, key=scores.__getitem__)
        lead, familiarity = scores[first] - scores[second], self.vocabulary.familiarity(texts)
        return Guess(first, round(lead, 3), round(familiarity, 3))

    @cached_property
    def name(self) -> str:
        """A hash of the weights and the thresholds."""
        text = json.dumps([self.weights, self.least_lead, self.least_familiarity])
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @cached_property
    def _by_term(self) -> dict[str, list[tuple[str, float]]]:
        found = defaultdict(list)
        for label, weights in self.weights.items():
            for term, weight in weights.items():
                found[term].append((label, weight))
        return dict(found)

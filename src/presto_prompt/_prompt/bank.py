"""The examples that a prompt chooses from for each input: those whose words are most like it."""

import hashlib
import heapq
import json
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from presto_prompt._prompt.demos import Demo

CHARACTERS_READ = 2000
_MOST_POSTINGS = 10_000  # read for one input, so that the time does not grow with the bank
_SHORTLIST = 48


def trigrams(text: str) -> list[str]:
    """Each distinct run of three characters in a word, with a space at both of its ends.

    Unlike whole words, these match across endings and typos, and in scripts without spaces.
    """
    words = (f" {word} " for word in re.findall(r"\w+", text[:CHARACTERS_READ].casefold()))
    return list(dict.fromkeys(word[i : i + 3] for word in words for i in range(len(word) - 2)))


@dataclass(frozen=True)
class Bank:
    """Examples, with each trigram's inverse document frequency among them."""

    demos: tuple[Demo, ...]
    weights: Mapping[str, float]

    def __hash__(self) -> int:
        return len(self.demos)

    def nearest(self, question: str, hidden: Collection[str] = ()) -> Iterator[Demo]:
        """The examples that share most with the question, by the cosine of TF-IDF, nearest first.

        Those with a `hidden` question are passed over.
        """
        postings, norms = self._index
        own = [gram for gram in trigrams(question) if gram in postings]
        sums, room = defaultdict[int, float](float), _MOST_POSTINGS
        for gram in sorted(own, key=lambda gram: len(postings[gram])):
            square = self.weights[gram] ** 2
            for index in postings[gram][:room]:
                sums[index] += square
            if (room := room - len(postings[gram])) <= 0:
                break
        count = _SHORTLIST + len(hidden)
        found = heapq.nlargest(count, sums, key=lambda index: sums[index] / norms[index])
        if room <= 0:  # The commonest trigrams have not been counted.
            shared = set(own).intersection
            for index in found:
                grams = shared(trigrams(self.demos[index].question))
                sums[index] = math.fsum(self.weights[gram] ** 2 for gram in grams)
        found.sort(key=lambda index: (-sums[index] / norms[index], index))
        # An input that is like none still needs to see the form of an answer.
        found += [index for index in range(min(count, len(self.demos))) if index not in sums]
        return (demo for index in found if (demo := self.demos[index]).question not in hidden)

    @cached_property
    def name(self) -> str:
        """A hash of the examples."""
        text = json.dumps([[demo.inputs, demo.reply] for demo in self.demos])
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @cached_property
    def usual(self) -> Demo:
        """The example of median length."""
        by_length = sorted(self.demos, key=lambda demo: demo.length)
        return by_length[len(by_length) // 2]

    @cached_property
    def _index(self) -> tuple[dict[str, list[int]], list[float]]:
        """The examples that have each trigram, and the length of each example's vector."""
        postings, norms = defaultdict[str, list[int]](list), []
        for index, demo in enumerate(self.demos):
            grams = trigrams(demo.question)
            for gram in grams:
                postings[gram].append(index)
            norms.append(math.hypot(*(self.weights[gram] for gram in grams)))
        return dict(postings), norms


@dataclass(frozen=True)
class Nearest:
    """A prompt's rule for choosing: `count` of the bank's examples, within a prompt's length."""

    bank: Bank
    count: int
    max_length: int

    def choose(self, question: str, hidden: Collection[str], used: int) -> list[Demo]:
        """The nearest comes last, beside the input. The prompt has `used` characters already."""
        chosen, room = list[Demo](), self.max_length - used
        for demo in self.bank.nearest(question, hidden):
            if len(chosen) < self.count and demo.length <= room:
                chosen.append(demo)
                room -= demo.length
        return chosen[::-1]

"""The rule that says which texts are near-copies of each other.

A word weighs more the fewer texts have it, and nothing once many do. So templates, greetings and
the frame of a question drop out, in any language. Two texts with the same answer are near-copies
if the words that they share outweigh those that they do not. Short texts have too little weight for
that, so a text is also a near-copy of one that quotes it whole, or misspells one of its words.
"""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
from scipy.sparse import csr_array

from presto_prompt._data.example import as_typed

_COMMON_SHARE = 1 / 8  # of the texts. A word in so many weighs nothing.
_HANDFUL = 6  # texts. What is shared must weigh as much as a word that only so many have.
_CHANGED = 2.5  # What a word that only the lighter text has counts against a shared one,
_ADDED = 0.7  # and one that only the heavier text has.
_PASSAGE = 6  # Shared words weigh at most this, times the square of their typical weight.
_SENTENCE = 8  # words. A quotation this long is no coincidence.
_LETTERS_IN_A_SLIP = range(7, 60)  # in both spellings together
_MOST_SHARING = 40  # Texts are compared if they share a word or a phrase that no more have.
_PROBES = 2  # How many of its rarest words, and of its rarest phrases, a text is looked up by.
_WORDS_READ = 300
_TEXTS_AT_ONCE = 500
_MIXER = 0x5851F42D4C957F2D  # Any large odd number.

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
PUNCTUATION = ".,!?;:。、।؟،"
WORD = re.compile(
    rf"""( (?: [^\W{_UNSPACED}]+ | [\u0900-\u0963\u0966-\u0dff] | (?<=\d)[.,:](?=\d) )+ | \S )
    (?: (?<![-{PUNCTUATION}]) [{PUNCTUATION}]+ )?""",
    re.VERBOSE,
)


def plain(text: str) -> str:
    """The text in lower case, as a keyboard types it."""
    return as_typed(unicodedata.normalize("NFC", text)).casefold()


def wording(text: str) -> str:
    """The text's words and symbols between single spaces, without the punctuation after them."""
    return " ".join(WORD.findall(plain(text).replace('"', "")))


def similar_pairs(texts: Sequence[str], answers: Sequence[int]) -> Iterator[tuple[int, int]]:
    """The indexes of near-copies among distinct wordings. Equal answers have equal numbers."""
    words, phrases, vocabulary = _words_and_phrases(texts)
    common = max(_COMMON_SHARE * len(texts), np.clip(len(texts) / 2, 3, _HANDFUL))
    weights = np.log(common / np.maximum(words.sum(axis=0), 1)).clip(0)
    totals, answer, numbers = words @ weights, np.asarray(answers), np.arange(words.shape[1])
    sizes, distinct = np.array([text.count(" ") + 1 for text in texts]), words.sum(axis=1)
    for a, b in _sharing_something_rare([words, phrases], min(common, _MOST_SHARING + 1)):
        both = words[a] * words[b]
        shared, missing = both @ weights, distinct[a] - both.sum(axis=1)
        agree = (answer[a] == answer[b]) & (shared > 0)
        typical = (both @ weights**2) / np.where(agree, shared, 1)
        changed, added = np.sort([totals[a] - shared, totals[b] - shared], axis=0)
        surplus = np.minimum(shared, _PASSAGE * typical**2) - _CHANGED * changed - _ADDED * added
        is_copy = agree & (surplus >= np.log(max(1, common / _HANDFUL)))

        is_enough = (sizes[a] >= _SENTENCE) | agree & (2 * sizes[a] >= sizes[b].clip(0, _SENTENCE))
        for i in np.flatnonzero(is_enough & (missing <= (sizes[b] - _WORDS_READ).clip(0))):
            is_copy[i] |= f" {texts[a[i]]} " in f" {texts[b[i]]} "

        swaps = np.flatnonzero(agree & (missing == 1) & (distinct[a] == distinct[b]))
        odd_words = ((words[side[swaps]] != both[swaps]) @ numbers for side in (a, b))
        for i, one, other in zip(swaps, *odd_words, strict=True):
            is_copy[i] |= _is_slip(vocabulary[one], vocabulary[other])
        yield from zip(a[is_copy].tolist(), b[is_copy].tolist(), strict=True)


def _is_slip(one: str, other: str) -> bool:
    """Whether two words are the same once each has lost at most one letter."""
    if not ((one + other).isalpha() and len(one + other) in _LETTERS_IN_A_SLIP):
        return False
    ours, theirs = ({w[:i] + w[i + 1 :] for i in range(len(w) + 1)} for w in (one, other))
    return not ours.isdisjoint(theirs)


def _words_and_phrases(texts: Sequence[str]) -> tuple[csr_array, csr_array, list[str]]:
    """Which words and which runs of three each text has, and the words by number.

    A long text is read at both ends.
    """
    numbers: dict[str, int] = defaultdict(count().__next__)
    all_words, sizes = array("q"), []
    for text in texts:
        words = text.split()
        if len(words) > _WORDS_READ:
            del words[_WORDS_READ // 2 : -_WORDS_READ // 2]
        all_words.extend(map(numbers.__getitem__, words))
        sizes.append(len(words))
    word, owner = np.asarray(all_words), np.repeat(np.arange(len(texts)), sizes)
    is_whole = owner[:-2] == owner[2:]
    hashes = ((word[:-2] * _MIXER + word[1:-1]) * _MIXER + word[2:])[is_whole]
    phrase = np.unique(hashes, return_inverse=True)[1]
    phrases = _table(owner[2:][is_whole], phrase, len(texts))
    return _table(owner, word, len(texts)), phrases, list(numbers)


def _sharing_something_rare(
    tables: list[csr_array], too_many: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of pairs, of a text and another that has one of its rarest words or phrases."""
    lookups = []
    for table in tables:
        owner, item = table.nonzero()
        sharing = np.bincount(item)[item]
        rare = np.flatnonzero((sharing > 1) & (sharing < too_many))
        rare = rare[np.lexsort((sharing[rare], owner[rare]))]
        owner, item = owner[rare], item[rare]
        is_probe = np.arange(len(rare)) - np.searchsorted(owner, owner) < _PROBES
        probes = _table(owner[is_probe], item[is_probe], *table.shape)
        lookups.append((probes, _table(owner, item, *table.shape).T.tocsr()))
    for start in range(0, tables[0].shape[0], _TEXTS_AT_ONCE):
        by_word, by_phrase = (p[start : start + _TEXTS_AT_ONCE] @ has for p, has in lookups)
        a, b = (by_word + by_phrase).nonzero()
        is_pair = a + start != b
        yield a[is_pair] + start, b[is_pair]


def _table(rows: np.ndarray, columns: np.ndarray, height: int, width: int = 0) -> csr_array:
    shape = height, width or columns.max(initial=0) + 1
    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape)

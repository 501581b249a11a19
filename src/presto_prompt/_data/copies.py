"""Find near-copies among the rows, and join them and the user's groups into clusters.

Rows are copies if they are equal but for punctuation, greetings and the marks of forwarding, or if
they share rare wording and differ only by added clauses or an odd word. Wording that many rows
share is a template, and is never evidence. That also keeps the work near-linear.
"""

import re
from array import array
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import accumulate, chain
from zlib import crc32

import numpy as np

from presto_prompt._data.bulk import without_collection
from presto_prompt._data.example import Example, as_typed

_PHRASE = 4  # words
_MOST_SHARING = 20  # A phrase in more texts than this is part of a template.
_LEAST_SHARED = 0.4  # of a text's rare phrases, for a closer look
_WORDS_READ = 300
_SHORT_CLAUSE = 4  # words
_STOCK_CLAUSE = 5  # texts
_FEWEST_WORDS = 8
_LONG = 20
_TEXTS_AT_ONCE = 2000
_MIXER = 0x5851F42D4C957F2D  # Any large odd number.

_MAIL_MARKS = re.compile(
    r"""(?: [>\s] | -{2,40}+[a-z\ ]{0,30}-{2,}+
    | (?:fwd?|re|aw|wg|tr)\ ?: | \[(?:fwd?|external)\]
    | begin\ forwarded\ message: | on\ .{5,80}\ wrote:
    | (?:from|to|cc):.{0,80}@.{0,60}$ | (?:sent|date):.{0,40}\d:\d\d.{0,20}$ )*+""",
    re.VERBOSE,
)
# It opens with a set of characters, which lets the search skip the rest quickly.
_CLAUSE_END = re.compile(
    r"""[-.,!?;:\]\n。、] (?: (?<=[.,!?;:]) (?=[\s.,!?;:')]|$) | (?<=[\n。、]) | (?<=\ -)(?=\ )
    | (?<=\d\])(?=\ [a-z]) | (?<=[^\0-\x7f][,!?;:]) )""",
    re.VERBOSE,
)
_UNSPACED = re.compile(r"([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff])")
_ADDRESSED = r"(?: (?:there|all|team|everyone|support|folks|again|sir|madam))*"
_HELLO = (
    r"(?:hi|hello|hey|dear|greetings|good (?:morning|afternoon|evening|day)"
    r"|hola|bonjour|hallo|ciao|olá|[你您] 好)"
)
_THANKS = (
    r"(?:(?:many )?thanks|thank you|thx|cheers|(?:(?:best|kind|warm) )?regards|sincerely"
    r"|gracias|merci|danke|谢 谢)(?: (?:a lot|so much|very much|in advance|again))*"
)
_GREETING = re.compile(rf"{_HELLO}{_ADDRESSED}(?: [^\W\d]+){{0,2}}")
_FAREWELL = re.compile(rf"{_THANKS}(?: [^\W\d]+)?|best|sent from my \D+|please(?: help| advise)?")
_OPENING = re.compile(rf"{_HELLO}{_ADDRESSED} ")
_CLOSING = re.compile(rf" {_THANKS}$")
_TICKET_NUMBER = re.compile(r"\W?(?:(?:ticket|case|ref)\W{0,3}|#)[a-z-]{0,4}\d+\W?")
_NAME = re.compile(r"[^\d ]*(?: [^\d ]+)?")
_DIGITS = re.compile(r"\d+")
_IDENTIFIER = re.compile(r"[a-z#-]\d{4}|\d{5}")


@without_collection()
def copy_numbers(rows: Sequence[Example]) -> list[int]:
    """A number for each row, which its near-copies share."""
    by_words: dict[str, _Text] = {}
    # The order decides whose punctuation stands for rows with the same words.
    for index in sorted(range(len(rows)), key=lambda index: rows[index].key):
        text = _Text(rows[index])
        text = by_words.setdefault(text.words, text)
        text.indexes.append(index)
        text.labels.append(rows[index].label)
    texts = [text for text in by_words.values() if text.clauses and not text.is_template()]
    links = _equal(row.family for row in rows)
    links += [(text.indexes[0], index) for text in texts for index in text.indexes[1:]]
    uses = Counter(chain.from_iterable(set(text.clauses) for text in texts))
    joined_to: dict[_Text, _Text] = {}
    for a, b, is_mostly_shared in _sharing_rare_phrases(texts):
        if joined_to.get(a, a) is joined_to.get(b, b):
            continue
        if _is_copy(a, b, is_mostly_shared, uses) or _is_copy(b, a, is_mostly_shared, uses):
            links.append((a.indexes[0], b.indexes[0]))
            joined_to[b] = joined_to.get(a, a)
    return _linked(len(rows), links)


def cluster_numbers(rows: Sequence[Example], copies: Sequence[int] | None = None) -> list[int]:
    """A number for each row, shared by its near-copies and its group, and by theirs in turn.

    Numbers count from 0 in order of appearance. `copies` spares finding the copies again.
    """
    copies = copy_numbers(rows) if copies is None else copies
    groups = (row.group or index for index, row in enumerate(rows))
    return _linked(len(rows), _equal(copies) + _equal(groups))


class _Text:
    """A row's inputs without their courtesies, and all the rows that have these words."""

    def __init__(self, row: Example) -> None:
        columns = [_clauses(row.inputs[name]) for name in sorted(row.inputs, key=str.casefold)]
        self.words = "\n".join(map(_words, columns))
        self.clauses = list(chain.from_iterable(columns))
        self.indexes: list[int] = []
        self.labels: list[frozenset[str]] = []

    def is_template(self) -> bool:
        """Whether the labels vary, so that a name in a greeting, say, is what the task asks for."""
        if len(self.labels) <= 2:
            return False
        sizes = Counter(self.labels)
        is_varied = len(sizes) > 2 or len(self.labels) > _MOST_SHARING
        return is_varied and max(sizes.values()) < 0.8 * len(self.labels)


def _clauses(text: str) -> list[str]:
    """The text's clauses in lower case, without mail headers, a greeting or a farewell."""
    lines = as_typed(text).casefold().replace('"', "").splitlines()
    text = "\n".join([_without_start(_MAIL_MARKS, line) for line in lines])
    if not text.isascii():
        text = _UNSPACED.sub(r" \1 ", text)
    clauses = [clause for part in _CLAUSE_END.split(text) if (clause := " ".join(part.split()))]
    while len(clauses) > 1 and _GREETING.fullmatch(clauses[0]):
        del clauses[0]
    for index in range(max(1, len(clauses) - 4), len(clauses)):
        if _FAREWELL.fullmatch(clauses[index]) and _NAME.fullmatch(" ".join(clauses[index + 1 :])):
            return clauses[:index]
    return clauses


def _words(clauses: list[str]) -> str:
    """The clauses as one text, without a greeting or thanks that no comma sets off."""
    words = _without_start(_OPENING, " ".join(clauses))
    closing = _CLOSING.search(words, max(0, len(words) - 40))
    return words[: closing.start()] if closing else words


def _without_start(pattern: re.Pattern[str], text: str) -> str:
    return text[start.end() :] if (start := pattern.match(text)) else text


def _is_copy(text: _Text, other: _Text, is_mostly_shared: bool, uses: Counter[str]) -> bool:
    """Whether `other` is `text` with additions, or with other asides, or with an odd word changed.

    Changes count only if rare wording makes up most of a text. Else they fill a template's gaps.
    `uses` counts the texts that have each clause.
    """

    def is_aside(clause: str) -> bool:
        return clause.count(" ") < _SHORT_CLAUSE or uses[clause] >= _STOCK_CLAUSE

    whole = " ".join(other.clauses)
    clauses = list(text.clauses)
    if set(text.labels).isdisjoint(other.labels):
        core = " ".join(clauses)
        is_most = core.count(" ") >= _LONG and len(whole) <= 1.5 * len(core)
        return is_mostly_shared and is_most and _around(core, other.clauses) is not None
    while is_mostly_shared and len(clauses) > 1:
        odd = [
            end
            for end in (0, -1)
            if is_aside(clauses[end])
            and clauses[end] not in whole
            and (not _DIGITS.search(clauses[end]) or _TICKET_NUMBER.fullmatch(clauses[end]))
        ]
        if not odd:
            break
        del clauses[odd[0]]
    core = " ".join(clauses)
    size = core.count(" ") + 1
    if size < _FEWEST_WORDS and not _IDENTIFIER.search(core):
        return False
    if (added := _around(core, other.clauses)) is not None:
        return size >= _LONG or all(map(is_aside, added))
    return is_mostly_shared and _is_edit(core, whole)


def _around(core: str, clauses: list[str]) -> list[str] | None:
    """The other clauses, if the words of `core` are a run of whole clauses."""
    if (start := " ".join(clauses).find(core)) < 0:
        return None
    edges = [0, *accumulate(len(clause) + 1 for clause in clauses)]
    end = start + len(core) + 1
    if start in edges and end in edges:
        return clauses[: edges.index(start)] + clauses[edges.index(end) :]
    return None


def _is_edit(core: str, whole: str) -> bool:
    """Whether the numbers are the same, and the words too but for a slip or one in twenty."""
    words = core.split()
    lost, gained = set(words).difference(whole.split()), set(whole.split()).difference(words)
    edits = len(words) // _LONG
    if edits:
        is_close = len(lost) <= edits and len(gained) <= edits + _SHORT_CLAUSE
    else:
        is_close = len(lost) == len(gained) == 1 and bool(
            get_close_matches(min(lost), gained, 1, 0.8)
        )
    return is_close and _DIGITS.findall(core) == _DIGITS.findall(whole)


def _sharing_rare_phrases(texts: list[_Text]) -> Iterator[tuple[_Text, _Text, bool]]:
    """The pairs in which one text shares a good part of its rare phrases with the other.

    With each comes whether those are also a good part of all its phrases.
    """
    from scipy.sparse import csr_array

    owners, phrases = _phrases(texts)
    sharing = np.bincount(phrases)[phrases]
    total = np.bincount(owners, minlength=len(texts))
    rare = np.bincount(owners[sharing <= _MOST_SHARING], minlength=len(texts))
    telling = (sharing > 1) & (sharing <= _MOST_SHARING)
    if not telling.any():
        return
    ones = np.ones(telling.sum(), np.int16)
    has = csr_array((ones, (owners[telling], phrases[telling])), (len(texts), phrases[-1] + 1))
    by_phrase = has.T.tocsr()
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        shared = (has[start : start + _TEXTS_AT_ONCE] @ by_phrase).tocoo()
        a, b = shared.row + start, shared.col
        likely = (a < b) & (shared.data >= _LEAST_SHARED * np.minimum(rare[a], rare[b]))
        mostly = shared.data >= _LEAST_SHARED * np.minimum(total[a], total[b])
        for one, other, is_mostly in zip(
            *(x[likely].tolist() for x in (a, b, mostly)), strict=True
        ):
            yield texts[one], texts[other], is_mostly


def _phrases(texts: list[_Text]) -> tuple[np.ndarray, np.ndarray]:
    """For each distinct run of a few words in each text: the text's index and the run's number."""
    hashes, counts = array("q"), []
    for text in texts:
        words = text.words.encode(errors="replace").split()
        if len(words) > _WORDS_READ:
            del words[_WORDS_READ // 2 : -_WORDS_READ // 2]
        hashes.fromlist(list(map(crc32, words)))
        counts.append(len(words))
    owners = np.repeat(np.arange(len(texts)), counts)
    runs = max(0, len(owners) - _PHRASE + 1)
    phrases = np.zeros(runs, np.int64)
    for offset in range(_PHRASE):
        phrases += np.asarray(hashes)[offset : offset + runs]
        phrases *= _MIXER
    # With the text's index in the low bits of the hash, one plain sort groups both.
    bits = len(texts).bit_length()
    pairs = (phrases >> bits << bits | owners[:runs])[owners[:runs] == owners[_PHRASE - 1 :]]
    pairs.sort()
    pairs = pairs[np.diff(pairs, prepend=0) != 0]
    return pairs & (2**bits - 1), np.cumsum(np.diff(pairs >> bits, prepend=0) != 0)


def _equal(values: Iterable[Hashable]) -> list[tuple[int, int]]:
    """A link from each index to the first that has its value."""
    first: dict[Hashable, int] = {}
    return [(first.setdefault(value, index), index) for index, value in enumerate(values)]


def _linked(size: int, links: list[tuple[int, int]]) -> list[int]:
    """A number for each index, shared by all that a chain of links reaches."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if not links:
        return list(range(size))
    graph = coo_array((np.ones(len(links), bool), np.array(links, np.int32).T), (size, size))
    return list(connected_components(graph, directed=False)[1].tolist())

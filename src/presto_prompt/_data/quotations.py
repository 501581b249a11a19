"""Find a row among the worked examples in the text of a prompt."""

import re
from collections import defaultdict
from collections.abc import Iterator

from presto_prompt._data.example import Example
from presto_prompt._data.similarity import PUNCTUATION, WORD, plain

_SHORT = 6  # words. A shorter input may occur by chance, so it must stand apart from the prose.
_GAP = 8  # words between a short input and its answer, such as the names of roles
_REASONING = 200  # words between a longer input and its answer
_MOST_OF_AN_ANSWER = 0.8  # of its words, in any order, since JSON is laid out in many ways
_NO_WORDS = frozenset(PUNCTUATION + "\"'`*{}[]")
_ESCAPE = re.compile(r'\\(?:u([0-9a-fA-F]{4})|[nrt"])')
_OPENS = re.compile(r"""(?:[\n\t:"'`|>*(] | \n\ *(?:[-•]|\d+[.)])\ ) \ *\Z""", re.VERBOSE)
_CLOSES = re.compile(r"""[.!?。]* \ * (?:[\r\n\t:"'`|<*=→] | -+[>\ ] | [a-z]+:)""", re.VERBOSE)


class PromptText:
    """A prompt's words, indexed so that looking for a row does not read them all."""

    def __init__(self, text: str) -> None:
        self._text = f"\n{_unescaped(text)}\n"
        found = _find_words(self._text)
        self._words, self._spans = [word[1] for word in found], [word.span(1) for word in found]
        self._places = defaultdict(list)
        for place, word in enumerate(self._words):
            self._places[word].append(place)

    def shows(self, row: Example) -> bool:
        """Whether the row's longest input stands here, with the others and then an answer near."""
        *others, longest = sorted(map(_words, row.inputs.values()), key=len)
        is_short = len(longest) < _SHORT
        around = sum(len(cell) + _GAP for cell in others)
        for start in self._starts(longest):
            end = start + len(longest)
            if is_short and not self._stands_apart(start, end):
                continue
            near = f" {' '.join(self._words[max(0, start - around) : end + around])} "
            has_others = all(f" {' '.join(cell)} " in near for cell in others if cell)
            if has_others and self._answers(row, end, around + (_GAP if is_short else _REASONING)):
                return True
        return False

    def _starts(self, words: list[str]) -> Iterator[int]:
        if words:
            rarest = min(range(len(words)), key=lambda at: len(self._places.get(words[at], ())))
            for place in self._places.get(words[rarest], ()):
                if self._words[place - rarest : place - rarest + len(words)] == words:
                    yield place - rarest

    def _stands_apart(self, start: int, end: int) -> bool:
        left, right = self._spans[start][0], self._spans[end - 1][1]
        opens = _OPENS.search(self._text, max(0, left - 20), left)
        return bool(opens and _CLOSES.match(self._text, right))

    def _answers(self, row: Example, start: int, gap: int) -> bool:
        """Whether one of the row's answers follows. True for a row that has none."""
        for answer in map(_words, row.answers):
            after = set(self._words[start : start + gap + len(answer)])
            if sum(word in after for word in answer) >= _MOST_OF_AN_ANSWER * len(answer):
                return True
        return not row.answers


def _unescaped(text: str) -> str:
    """The plain text, also where it is quoted in JSON."""
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "\n", text)
    return plain(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _find_words(text: str) -> list[re.Match[str]]:
    return [word for word in WORD.finditer(text) if word[1] not in _NO_WORDS]


def _words(text: str) -> list[str]:
    return [word[1] for word in _find_words(_unescaped(text))]

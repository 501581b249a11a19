"""Tell a model that has changed from one that does not repeat itself, by asking it again."""

import re
from collections.abc import Awaitable, Callable
from difflib import SequenceMatcher

PROBES = 3
"""The stored requests that a run asks again, when their replies agree."""

_REPEATS = 2
_CONTRADICTED, _AGREED, _VARIED = 4, -1, -8
_PROOF = 3 * _CONTRADICTED
_MOST_WEIGHED = 30
_WORD = re.compile(r"\w+|\S")
_MOST_WORDS = 300


class Recheck:
    """A sequential test of stored replies against fresh ones, which ends once `probes` agree.

    A fresh reply that differs is asked twice more. It contradicts the stored one only if the model
    then repeats itself, which chance does for at most one request in eight. It takes three
    contradictions to show a change, and more where other replies agree or vary.
    """

    def __init__(self, probes: int) -> None:
        self._probes, self._left = probes, _MOST_WEIGHED
        self.doubt = 0

    @property
    def is_open(self) -> bool:
        """Whether more replies are needed."""
        return self._left > 0 and -self._probes < self.doubt < _PROOF

    @property
    def has_changed(self) -> bool:
        return self.doubt >= _PROOF

    @property
    def looks_changed(self) -> bool:
        """Whether a test that was cut short had two contradictions in hand."""
        return self.doubt >= 2 * _CONTRADICTED

    async def weigh(self, stored: str, fresh: str, ask: Callable[[], Awaitable[str]]) -> None:
        """Take in one request's two replies. `ask` gets a further one."""
        self._left -= 1
        if not (difference := _difference(stored, fresh)):
            self.doubt += _AGREED
            return
        for _ in range(_REPEATS):
            if 2 * _difference(fresh, await ask()) >= difference:
                self.doubt += _VARIED
                return
        self.doubt += _CONTRADICTED


def _difference(one: str, other: str) -> float:
    """From 0, for the same opening words, to 1."""
    words = [_WORD.findall(text.rstrip(".!"))[:_MOST_WORDS] for text in (one, other)]
    return 1 - SequenceMatcher(None, words[0], words[1], autojunk=False).ratio()

"""A round being written: each text is cleaned, given its additions, checked and numbered."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from presto_prompt._history.candidates import Candidate, Candidates, Round
from presto_prompt._history.cleaning import clean, form
from presto_prompt._history.composer import Composer
from presto_prompt._whitebox.pool.pool import Pool

_OWN = ("prompt", "given")


class NewRound:
    """Writers fill `round`. Nothing is stored until the history takes the whole of it."""

    def __init__(self, composer: Composer, earlier: Candidates, scores: int = 0) -> None:
        """`scores` is how many the round's writers may buy, to learn from."""
        self.scores = scores
        self.composer, self.number, self.round = composer, len(earlier.rounds), Round()
        self.candidates = list(earlier)
        """By number: the earlier ones, then this round's."""
        self.unfinished: list[Callable[[], None]] = []
        """What writers have left to do once the others have had their turn."""
        self._numbers = {_key(c): n for n, c in reversed(list(enumerate(earlier)))}

    @property
    def users_prompt(self) -> int | None:
        """Its number. None if the user gave no prompt."""
        return 0 if self.candidates and self.candidates[0].origin == "prompt" else None

    def add_as_written(self, candidate: Candidate) -> int:
        """For the user's own candidates, which are never changed or merged."""
        self._numbers.setdefault(_key(candidate), len(self.candidates))
        self.candidates.append(candidate)
        self.round.candidates.append(candidate)
        return len(self.candidates) - 1

    def add(self, parts: Candidate) -> int | None:
        """Compose a candidate from these parts. Returns its number, or None if it is unusable."""
        candidate = self.composer.compose(parts)
        if not candidate.prompt.length or self._obstacle(candidate):
            return None
        if candidate.origin in _OWN:
            candidate = replace(candidate, origin="addition")
        return self._number(candidate)

    def add_written(self, text: str, like: Candidate, shown: Sequence[str]) -> int | None:
        """Clean and add a model's instruction. Returns its number, or None if it is left out.

        It takes its other parts from `like`, and gets back any `<keep>` text that it changed.
        `shown` are the inputs that the model read.
        """
        mended, fault = clean(text, shown, self.composer.template.baseline)
        lost = [span for span in self.composer.template.kept if span not in mended]
        candidate = self.composer.compose(replace(like, instruction="\n\n".join([mended, *lost])))
        if fault := fault or self._obstacle(candidate):
            self.round.cleaned[fault] += 1
            return None
        if mended != text.strip():
            self.round.cleaned["mended"] += 1
        if _key(candidate) in self._numbers:
            self.round.cleaned["merged"] += 1
        return self._number(candidate)

    def add_pool(
        self, file: str, pool: Pool, likes: Sequence[Candidate], shown: Sequence[str]
    ) -> None:
        """Add each instruction, like its own entry of `likes`, and keep its soft prompts."""
        pairs = zip(pool.instructions, likes, strict=True)
        numbers = [self.add_written(text, like, shown) for text, like in pairs]
        self.round.pools[file] = [-1 if number is None else number for number in numbers]

    def _obstacle(self, candidate: Candidate) -> str | None:
        same = self._numbers.get(_key(candidate))
        if same is not None and self.candidates[same].origin in _OWN:
            return "already given"
        return self.composer.obstacle(candidate)

    def _number(self, candidate: Candidate) -> int:
        same = self._numbers.get(_key(candidate))
        return self.add_as_written(candidate) if same is None else same


def _key(candidate: Candidate) -> tuple[str, ...]:
    return form(candidate.text), *candidate.turns, *map(repr, candidate.others)

"""A round being written: each candidate is cleaned, fitted, checked and numbered."""

from collections.abc import Sequence
from dataclasses import replace

from presto_prompt._history.candidates import Candidate, Candidates, Round
from presto_prompt._prompt.syntax import as_source
from presto_prompt._writers.cleaning import clean, form
from presto_prompt._writers.composer import Composer

_OWN = ("prompt", "given")


class NewRound:
    """Writers fill `written`. Nothing is stored until the history takes the whole of it."""

    def __init__(
        self, composer: Composer, earlier: Candidates, scores: int = 0, places: int = 0
    ) -> None:
        """`scores` is how many the round's writers may buy, to learn from, and `places` how many
        candidates may `enter`."""
        self.scores, self._places, self.guide = scores, places, ""
        self.composer, self.number, self.written = composer, len(earlier.rounds), Round()
        self.candidates = list(earlier)
        """By number: the earlier ones, then this round's."""
        self._numbers = {_key(c): n for n, c in reversed(list(enumerate(earlier)))}

    @property
    def users_prompt(self) -> int | None:
        """Its number. None if the user gave no prompt."""
        return 0 if self.candidates and self.candidates[0].origin == "prompt" else None

    def add_as_written(self, candidate: Candidate) -> int:
        """For the user's own candidates, which are never changed or merged."""
        self._numbers.setdefault(_key(candidate), len(self.candidates))
        self.candidates.append(candidate)
        self.written.candidates.append(candidate)
        return len(self.candidates) - 1

    def add(self, candidate: Candidate) -> int | None:
        """Add it, with the examples that fit. Returns its number, or None if it is unusable."""
        candidate = replace(candidate, prompt=self.composer.fit(candidate.prompt))
        if not candidate.prompt.length or self._obstacle(candidate):
            return None
        if candidate.origin in _OWN:
            candidate = replace(candidate, origin="addition")
        return self._number(candidate)

    def enter(self, candidate: Candidate) -> int | None:
        """Add it, if the race has a place left."""
        if self._places < 1:
            return None
        count, number = len(self.candidates), self.add(candidate)
        self._places -= len(self.candidates) - count
        return number

    def copy_to(self, number: int, target: int) -> int:
        """Add that candidate as it is, on this target. Returns the pair's number."""
        source = self.candidates[number]
        origin = "addition" if source.origin in _OWN else source.origin
        return self._number(Candidate(source.prompt, origin, number, is_edit=True, target=target))

    def add_written(self, text: str, like: Candidate, shown: Sequence[str]) -> int | None:
        """Clean and add a model's instruction. Returns its number, or None if it is left out.

        It takes its other parts from `like`, and gets back the user's words that must stay.
        `shown` are the inputs that the model read.
        """
        template = like.prompt.template
        mended, fault = clean(text, shown, template.main.original)
        source = as_source(mended, template.syntax, template.fields)
        prompt = replace(like.prompt, instruction=self.composer.restored(source, template))
        candidate = replace(like, prompt=self.composer.fit(prompt))
        if fault := fault or self._obstacle(candidate):
            self.written.cleaned[fault] += 1
            return None
        if mended != text.strip():
            self.written.cleaned["mended"] += 1
        if _key(candidate) in self._numbers:
            self.written.cleaned["merged"] += 1
        return self._number(candidate)

    def _obstacle(self, candidate: Candidate) -> str | None:
        same = self._numbers.get(_key(candidate))
        if same is not None and self.candidates[same].origin in _OWN:
            return "already given"
        return self.composer.obstacle(candidate.prompt)

    def _number(self, candidate: Candidate) -> int:
        same = self._numbers.get(_key(candidate))
        return self.add_as_written(candidate) if same is None else same


def _key(candidate: Candidate) -> tuple[object, ...]:
    prompt = candidate.prompt
    return form(prompt.text), *prompt.example_turns, prompt.others, prompt.nearest, candidate.target

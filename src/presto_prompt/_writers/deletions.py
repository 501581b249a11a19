"""Delete sections of the prompt, and halve each deletion that does harm to find what it needed."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise

from presto_prompt._history.history import History
from presto_prompt._prompt.template import format_inputs
from presto_prompt._search.trimming import Trimming
from presto_prompt._words import stems_of
from presto_prompt._writers.base import Writer
from presto_prompt._writers.new_round import NewRound

_FIRST_CUTS = (0.9, 0.75, 0.5, 0.25)  # of the characters
_BREAKS = (r"\n[ \t\r]*\n\s*", r"\n\s*", r"(?<=[.!?。])\s+")
_LARGEST_SECTION = 0.2  # of the prompt


def sections(text: str, kept: Sequence[str] = (), apart: Sequence[str] = ()) -> list[str]:
    """Paragraphs, or lines or sentences where one is large. Joined, they give the text again.

    No `kept` text is divided. Nor is one of `apart`, which is also a section of its own.
    """
    held = [found.span() for span in kept for found in re.finditer(re.escape(span), text)]
    own = [found.span() for span in apart for found in re.finditer(rf"{re.escape(span)}\s*", text)]
    inner = {edge for span in own for edge in span if not any(a < edge < b for a, b in held)}
    edges, held = sorted({0, len(text), *inner}), held + own
    for pattern in _BREAKS:
        spans = pairwise(edges)
        large = [(a, b) for a, b in spans if b - a > _LARGEST_SECTION * len(text)]
        ends = (found.end() for a, b in large for found in re.compile(pattern).finditer(text, a, b))
        edges = sorted({*edges, *(end for end in ends if not any(a < end < b for a, b in held))})
    return [text[a:b] for a, b in pairwise(edges)]


class Deletions(Writer):
    """Sections that share few words with the rows and their answers go first."""

    def write(self, history: History, round: NewRound) -> None:
        number = history.leader or 0
        best = replace(round.candidates[number], parent=number, is_edit=False)
        prompt = best.prompt
        parts = sections(prompt.instruction, prompt.template.main.kept, self.context.must_stay)
        loose = sorted(
            filter(self._may_go(parts), range(len(parts))), key=lambda n: self._use(parts[n])
        )
        cuts = (
            self._first_cuts(parts, loose)
            if round.number == 0
            else self._next_cuts(history, parts, loose)
        )
        for cut in filter(None, cuts):
            text = "".join(part for n, part in enumerate(parts) if n not in cut).strip()
            round.add(best.with_parts(instruction=text))
        if prompt.examples:
            round.add(best.with_parts(examples=()))
            round.add(best.with_parts(examples=prompt.examples[: len(prompt.examples) // 2]))
        if prompt.guide:
            round.add(best.with_parts(guide=""))

    def _first_cuts(self, parts: list[str], loose: list[int]) -> list[list[int]]:
        sizes = list(accumulate(len(parts[n]) for n in loose))
        total = sum(map(len, parts))
        return [loose[: sum(size <= share * total for size in sizes)] for share in _FIRST_CUTS]

    def _next_cuts(self, history: History, parts: list[str], loose: list[int]) -> list[list[int]]:
        """Each smallest harmful deletion holds a section that is needed. The rest may all go."""
        search = history.search
        assert isinstance(search, Trimming)
        failed = [
            text
            for n, text in enumerate(history.candidates.texts)
            if search.standing(n) == "failed"
        ]
        harmful = [[n for n in loose if parts[n].strip() not in text] for text in failed]
        smallest: list[list[int]] = []
        for cut in sorted(filter(None, harmful), key=len):
            if not any(set(smaller) <= set(cut) for smaller in smallest):
                smallest.append(cut)
        rest = [n for n in loose if not any(n in cut for cut in smallest)]
        halves = [cut[: len(cut) // 2] for cut in smallest] + [
            cut[len(cut) // 2 :] for cut in smallest if len(cut) > 1
        ]
        return [rest, *halves]

    def _may_go(self, parts: list[str]) -> Callable[[int], bool]:
        whole = "".join(parts)

        def may_go(number: int) -> bool:
            text = "".join(parts[:number] + parts[number + 1 :])
            if any(span in whole and span not in text for span in self.context.must_stay):
                return False
            return self.context.task.template.objection(text, len(text)) is None

        return may_go

    def _use(self, section: str) -> float:
        """The share of its words that the rows have. Those of the answers count three times."""
        stems, (asked, answered) = stems_of(section), self._words
        return sum((stem in asked) + 3 * (stem in answered) for stem in stems) / max(1, len(stems))

    @cached_property
    def _words(self) -> tuple[set[str], set[str]]:
        asked = " ".join(format_inputs(row.inputs) for row in self.context.task.open_rows)
        answered = " ".join(answer for row in self.context.task.open_rows for answer in row.answers)
        return set(stems_of(asked)), set(stems_of(answered))

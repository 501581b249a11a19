"""Put a candidate's parts together into the text and the turns that the target reads."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from presto_prompt._data.example import Example
from presto_prompt._data.exemplars import class_of
from presto_prompt._history.candidates import Candidate
from presto_prompt._task import additions
from presto_prompt._task.template import Template


@dataclass(frozen=True)
class Composer:
    template: Template
    rows: Sequence[Example]  # those that a candidate's `examples` number
    labels: Sequence[str]
    format_sentence: str
    max_length: int

    def compose(self, parts: Candidate) -> Candidate:
        """The candidate with its text and turns, and as many examples as fit `max_length`."""
        if (whole := self._joined(parts)).prompt.length <= self.max_length:
            return whole
        order = self._least_needed_first(parts.examples)

        def without(count: int) -> Candidate:
            gone = set(order[:count])
            kept = tuple(place for place in parts.examples if place not in gone)
            return self._joined(replace(parts, examples=kept))

        def fits(count: int) -> bool:
            return without(count).prompt.length <= self.max_length

        return without(bisect_left(range(len(order)), True, key=fits))

    def states_format(self, text: str) -> bool:
        return self.format_sentence in text or additions.names_all(text, self.labels)

    def obstacle(self, candidate: Candidate) -> str | None:
        """A few words on why the candidate may not be used, if there is a reason."""
        if not self.template.objection(candidate.text, self.max_length):
            return None
        is_long = len(candidate.text) > self.max_length
        return "over --max-length" if is_long else "unfit for the prompt"

    def _joined(self, parts: Candidate) -> Candidate:
        """The format comes last, where a small model does not lose sight of it."""
        rows, template = [self.rows[place] for place in parts.examples], self.template
        middle, turns = [parts.guide], list[str]()
        if parts.rules:
            middle.append("\n".join(["Rules:", *(f"- {rule}" for rule in parts.rules)]))
        if parts.as_turns:
            turns = [text for row in rows for text in additions.example_turn(row, template)]
        else:
            middle.append(additions.example_block(rows, template))
        is_bare = not any(middle)
        has_format = parts.has_format and not (is_bare and self.states_format(parts.instruction))
        pieces = [parts.instruction, *middle]
        if has_format:
            # Inline examples lead straight into the row where the two share a message.
            ends_in_examples = bool(middle[-1]) and template.layout in ("cued", "plain")
            place = len(pieces) - 1 if ends_in_examples and not parts.as_turns else len(pieces)
            pieces.insert(place, self.format_sentence)
        if template.is_program and template.layout is None:
            # The function fills the row in, and what follows it is often a cue such as "Answer:".
            pieces, is_bare = [*pieces[1:], pieces[0]], False
        text = (" " if is_bare else "\n\n").join(filter(None, pieces))
        return replace(parts, text=text, turns=tuple(turns), has_format=has_format)

    def _least_needed_first(self, examples: Sequence[int]) -> list[int]:
        """The oldest of the labels that have the most. A label's newest example goes last."""
        later, newer = dict[int, int](), Counter[str]()
        for place in reversed(examples):
            later[place] = newer[label := class_of(self.rows[place])]
            newer[label] += 1
        return sorted(examples, key=lambda place: -later[place])

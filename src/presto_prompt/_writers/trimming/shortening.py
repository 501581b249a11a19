"""Say the same in fewer words, and ask the target for shorter replies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from presto_prompt._data.example import Example
from presto_prompt._history.history import History
from presto_prompt._history.new_round import NewRound
from presto_prompt._messages import estimate_tokens
from presto_prompt._writers.learning.author import Author, edited_text, show_row

BRIEFLY = "Reply as briefly as you can, with no preamble and no explanation."

_SHARES = (0.15, 0.4)  # of the words
_FEWEST_WORDS = 40  # worth condensing
_TOKENS_OF_A_ROW = 200
_LONG_REPLY = 1.5  # times its label, and a few tokens more


@dataclass(frozen=True)
class Condensing:
    rows: Sequence[Example]  # a few, to show what the task needs
    author: Author

    def write(self, history: History, round: NewRound) -> None:
        own = round.candidates[0]
        if round.number > 0 or (words := len(own.instruction.split())) < _FEWEST_WORDS:
            return
        shown = "\n".join(show_row(row, _TOKENS_OF_A_ROW) for row in self.rows)
        questions = [
            f"Some rows of the task:\n{shown}\n\nCondense the text inside <editable> to about "
            f"{max(20, int(share * words))} words. Keep what decides the answers, their form, "
            "every prohibition and every placeholder. Drop background, repetition and examples. "
            "Reply with the new text alone."
            for share in _SHARES
        ]
        like = replace(own, origin="rewrite", parent=0)
        half = estimate_tokens(own.instruction) // 2  # A reply that goes on past it is a copy.
        for reply in self.author.ask(questions, 200 + half, most_useful=half):
            if reply is not None and reply.text:
                round.add_written(edited_text(reply.text), like, self.author.inputs)


@dataclass(frozen=True)
class Brevity:
    """The leader also runs with a request for less, if its replies are longer than the labels."""

    label_tokens: float

    def write(self, history: History, round: NewRound) -> None:
        number = history.leader
        if number is None or (usage := history.usage_of(number)) is None:
            return
        leader = replace(history.candidates[number], parent=number, is_edit=False)
        if usage.output_tokens > _LONG_REPLY * self.label_tokens + 4 and BRIEFLY not in leader.text:
            round.add(replace(leader, instruction=f"{leader.instruction}\n\n{BRIEFLY}".lstrip()))

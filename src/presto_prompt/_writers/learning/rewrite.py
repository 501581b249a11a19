"""The proposer's rewrite of the user's own words, where they may change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from presto_prompt._data.example import Example
from presto_prompt._history.candidates import Candidate
from presto_prompt._history.history import History
from presto_prompt._history.new_round import NewRound
from presto_prompt._history.obligations import lost_obligations
from presto_prompt._messages import estimate_tokens
from presto_prompt._writers.learning.author import Author, edited_text, show_row

_TOKENS_OF_A_ROW = 200


@dataclass(frozen=True)
class Rewrite:
    """A rewrite that loses an obligation of the original also runs with it put back."""

    rows: Sequence[Example]  # a few, to show the task
    author: Author
    with_format: bool

    def write(self, history: History, round: NewRound) -> None:
        if round.number > 0:
            return
        template = round.composer.template
        guide = next((candidate.guide for candidate in round.candidates if candidate.guide), "")
        (reply,) = self.author.ask(
            [self._question(guide)], 500 + 2 * estimate_tokens(template.baseline)
        )
        if reply is None or not reply.text:
            return
        like = Candidate("", "rewrite", "", guide, has_format=self.with_format)
        like = replace(like, parent=round.users_prompt)
        number = round.add_written(edited_text(reply.text), like, self.author.inputs)
        if number is None or template.rule == "instruction":
            return
        rewritten = round.candidates[number].instruction
        if lost := lost_obligations(template.baseline, rewritten):
            restored = "\n".join([rewritten, "", *lost])
            round.add(replace(like, instruction=restored, parent=number, is_edit=True))

    def _question(self, guide: str) -> str:
        shown = "\n".join(show_row(row, _TOKENS_OF_A_ROW) for row in self.rows)
        paragraphs = [f"Some rows of the task:\n{shown}"]
        if guide:
            paragraphs.append(f"This will follow your text, so do not repeat it:\n{guide}")
        paragraphs.append(
            "Rewrite the text inside <editable>, so that the model does this task well and "
            "replies in the right form. Mend whatever the rows contradict. Keep every other "
            "requirement and prohibition, even those that no row shows, and every placeholder. "
            "Add no examples. Reply with the new text alone."
        )
        return "\n\n".join(paragraphs)

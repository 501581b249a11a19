"""The proposer's rewrite of the user's own words, where they may change."""

from dataclasses import replace

from presto_prompt._history.candidates import Candidate
from presto_prompt._history.history import History
from presto_prompt._messages import estimate_tokens
from presto_prompt._writers.author import show_task
from presto_prompt._writers.base import Writer
from presto_prompt._writers.new_round import NewRound
from presto_prompt._writers.obligations import word_for_word


class Rewrite(Writer):
    def write(self, history: History, round: NewRound) -> None:
        own, author = self.context.task.own, self.context.drafter
        if (
            round.number > 0
            or author is None
            or not (self.context.task.rewrites and own.instruction)
        ):
            return
        (answer,) = author.counting_in(round.written.cleaned).write(
            [self._question(round.guide)],
            500 + 2 * estimate_tokens(own.instruction),
            known=own.instruction,
            rewrites=True,
        )
        if not answer.text:
            return
        prompt = replace(own, guide=round.guide, format=self.context.format)
        like = Candidate(prompt, "rewrite", round.users_prompt)
        round.add_written(answer.text, like, author.inputs)

    def _question(self, guide: str) -> str:
        shown = show_task(self.context.exemplars)
        paragraphs = [f"Some rows of the task:\n{shown}"]
        if guide:
            paragraphs.append(f"This will follow your text, so do not repeat it:\n{guide}")
        paragraphs += word_for_word(self.context.must_stay)
        paragraphs.append(
            "Rewrite the text inside <editable>, so that the model does this task well and "
            "replies in the right form. Mend whatever the rows contradict. Keep every other "
            "requirement and prohibition, even those that no row shows, and every placeholder. "
            "Add no examples. Reply with the new text alone."
        )
        return "\n\n".join(paragraphs)

"""The proposer's rewrite of the user's own words, where they may change."""

from dataclasses import replace

from presto_prompt._history.candidates import Candidate
from presto_prompt._history.history import History
from presto_prompt._messages import estimate_tokens
from presto_prompt._writers.author import edited_text, show_task
from presto_prompt._writers.base import Writer
from presto_prompt._writers.new_round import NewRound
from presto_prompt._writers.obligations import lost_obligations


class Rewrite(Writer):
    """A rewrite that loses an obligation of the original also runs with it put back."""

    def write(self, history: History, round: NewRound) -> None:
        own = self.context.task.own
        if round.number > 0 or (author := self.context.drafter) is None or not own.instruction:
            return
        guide = next((c.prompt.guide for c in round.candidates if c.prompt.guide), "")
        (reply,) = author.ask([self._question(guide)], 500 + 2 * estimate_tokens(own.instruction))
        if reply is None or not reply.text:
            return
        prompt = replace(own, guide=guide, format=self.context.format)
        like = Candidate(prompt, "rewrite", round.users_prompt)
        number = round.add_written(edited_text(reply.text), like, author.inputs)
        if number is None or own.template.rule == "instruction":
            return
        rewritten = round.candidates[number].prompt.instruction
        if lost := lost_obligations(own.instruction, rewritten):
            restored = like.with_parts(instruction="\n".join([rewritten, "", *lost]))
            round.add(replace(restored, parent=number, is_edit=True))

    def _question(self, guide: str) -> str:
        shown = show_task(self.context.exemplars)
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

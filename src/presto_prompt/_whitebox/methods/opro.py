"""OPRO (Yang et al., 2024): a text model reads the scores so far, and writes what may beat them."""

from presto_prompt._messages import Message
from presto_prompt._search.base import Problem
from presto_prompt._whitebox.methods.proposing import ProposingSearch, Sampling
from presto_prompt._whitebox.methods.queries import Steps, require_at_least

_LONGEST = 500
_META_PROMPT = """\
Your job is to write an instruction <INS>. Earlier instructions follow, from the worst to the \
best, each with its score from 0 to 100.
{history}
These problems show where the instruction goes, and the answer that it should lead to.
{exemplars}
Write a new instruction that differs from all those above and scores higher. Keep it brief, and \
general enough for every such problem. Begin it with <INS> and end it with </INS>."""


class Opro(ProposingSearch):
    """Only a new instruction costs a query.

    Departures from upstream, which runs 200 steps from one generic instruction: the history starts
    with `initial` APE instructions and the user's own, and the search ends with its queries or its
    `patience`. No score is too low for the history, where upstream drops those below 0.3 for GPT
    scorers. The exemplars are demonstrations, never rows that are scored. The meta-prompt's
    sentences are our own.

    Args:
        history, exemplars: How many of the best instructions, and of demonstrations, a step shows.
        samples: Replies per step. They shrink to leave five steps.
        steps, patience: The most steps in all, and in a row without a new instruction.
        digits: Whether an instruction may hold digits. Upstream forbids them on GSM8K.
        temperature, top_p, max_tokens: The proposer's sampling, for the steps.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        queries: int = 165,
        initial: int = 40,
        rows: int = 20,
        history: int = 20,
        exemplars: int = 3,
        samples: int = 8,
        steps: int = 200,
        patience: int = 10,
        digits: bool = True,
        temperature: float = 1.0,
        top_p: float = 1.0,
        max_tokens: int = 512,
    ) -> None:
        require_at_least(
            1, history=history, exemplars=exemplars, samples=samples, steps=steps, patience=patience
        )
        super().__init__(problem, queries, initial, rows, Sampling(temperature, top_p, max_tokens))
        self._history, self._exemplars, self._digits = history, exemplars, digits
        self._samples, self._most_steps, self._patience = self._per_round(samples), steps, patience

    def _steps(self) -> Steps:
        seen = yield from self._start()
        fruitless = 0
        for _ in range(self._most_steps):
            replies = self._propose([self._meta_prompt(seen)] * min(self._samples, self._left))
            texts = [text for text in map(_read_instruction, replies) if self._allowed(text)]
            written = dict.fromkeys(map(self._add, texts))
            new = [c for c in written if c is not None and c not in seen]
            fruitless = 0 if new else fruitless + 1
            if fruitless == self._patience:
                return
            seen += new
            yield new

    def _meta_prompt(self, seen: list[int]) -> list[Message]:
        history = "".join(
            f"\ntext:\n{self._workshop.instructions[c]}\nscore:\n{round(100 * self.mean(c))}\n"
            for c in reversed(self._ranked(seen)[: self._history])
        )
        exemplars = "".join(
            f"\nInstruction: <INS>\nInput: {x}\nCorrect answer: {y}\n"
            for x, y in self._draw_demonstrations(self._exemplars)
        )
        content = _META_PROMPT.format(history=history, exemplars=exemplars)
        return [Message(role="user", content=content)]

    def _allowed(self, text: str) -> bool:
        if not self._digits and any(character.isdigit() for character in text):
            return False
        return len(text) <= _LONGEST and "INS" not in text


def _read_instruction(reply: str) -> str:
    """Between the first tags. A missing tag means that end of the reply."""
    text = reply.split("<INS>", 1)[-1].partition("</INS>")[0].replace("**", "").strip()
    return text[:1].upper() + text[1:]

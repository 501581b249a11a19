"""How likely the white box finds the right answers under each instruction, for no paid call."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from presto_prompt._data.example import Example
from presto_prompt._data.exemplars import choose_exemplars, classes, tokens
from presto_prompt._history.history import History
from presto_prompt._messages import Message, shortened
from presto_prompt._whitebox.pooling import as_pairs
from presto_prompt._whitebox.writers.base import ViewWriter
from presto_prompt._writers.new_round import NewRound

if TYPE_CHECKING:
    from presto_prompt._whitebox.engine.model import LocalModel

ROWS = 4
_INSTRUCTION_TOKENS, _INPUT_TOKENS = 256, 128
_ANSWER_TOKENS = 16  # An answer's start depends most on the instruction.
_USUAL_TOKENS = 40  # of an instruction, and of the chat format around the rows
_SCORES_OF_A_HEARING = 3


def is_worth_ranking(instructions: int, scores: int) -> bool:
    """Whether the race has too few scores to hear every instruction and test the best."""
    return instructions * _SCORES_OF_A_HEARING > scores


def rows_to_rank_by(rows: Sequence[Example]) -> list[Example]:
    """A few, of different labels, so that leaning to one label does not pay."""
    labelled = [row for row in rows if row.answers]
    return choose_exemplars(labelled, classes(labelled), ROWS) if labelled else []


def tokens_to_rank(rows: Sequence[Example]) -> int:
    """About how many the model reads for each instruction."""
    return _USUAL_TOKENS + sum(min(tokens(row), _INPUT_TOKENS + _ANSWER_TOKENS) for row in rows)


def likelihoods(
    model: "LocalModel",
    instructions: Sequence[str],
    rows: Sequence[Example],
    advance: Callable[[int], None] = lambda rows: None,
) -> np.ndarray:
    """(instructions,) the mean over the rows of log p(answer | instruction, input)."""
    from presto_prompt._whitebox.engine.prompts import Prompts

    pairs = as_pairs(rows)
    chats = (_chat(instruction, text) for instruction in instructions for text, _ in pairs)
    prompts = Prompts([model.encode(model.chat(chat)) for chat in chats])
    answers = [model.encode(f" {answer}")[:_ANSWER_TOKENS] for _, answer in pairs]
    each = model.log_likelihoods(prompts, answers * len(instructions), advance)
    return np.asarray(np.reshape(each, (len(instructions), len(pairs))).mean(axis=1))


class PoolRanking(ViewWriter):
    """Gives the first pool's instructions their likelihoods, from which the race starts."""

    def write(self, history: History, round: NewRound) -> None:
        if round.number > 0 or (whitebox := self.draws.whitebox) is None:
            return
        texts = [c.prompt.instruction for c in round.candidates if c.origin == "pool"]
        rows, session = rows_to_rank_by(self.context.task.race_rows), whitebox.session
        if rows and is_worth_ranking(len(texts), self.context.scores):
            session.begin("pool", len(texts) * len(rows))
            values = likelihoods(whitebox.model, texts, rows, session.advance)
            round.written.hints = dict(zip(texts, values.tolist(), strict=True))


def _chat(instruction: str, text: str) -> list[Message]:
    """The reply is begun, whatever the target's layout: a small model would write a sentence."""
    instruction, text = shortened(instruction, _INSTRUCTION_TOKENS), shortened(text, _INPUT_TOKENS)
    return [
        Message(role="user", content=f"Instruction: {instruction}\n\nInput: {text}"),
        Message(role="assistant", content="Output:"),
    ]

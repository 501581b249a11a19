"""How likely the white box finds the right answers under each instruction, for no paid call."""

from collections.abc import Callable, Sequence

import numpy as np

from presto_prompt._engine.model import LocalModel
from presto_prompt._engine.prompts import Prompts
from presto_prompt._messages import Message, shortened

_INSTRUCTION_TOKENS, _INPUT_TOKENS = 256, 128
_ANSWER_TOKENS = 16  # An answer's start depends most on the instruction.


def log_likelihoods(
    model: LocalModel,
    instructions: Sequence[str],
    pairs: Sequence[tuple[str, str]],
    advance: Callable[[int], None] = lambda rows: None,
) -> np.ndarray:
    """(instructions, pairs) log p(output | instruction, input), with the reply begun for it."""
    rows = [
        model.encode(model.chat(_chat(instruction, text)))
        for instruction in instructions
        for text, _ in pairs
    ]
    answers = [model.encode(f" {answer}")[:_ANSWER_TOKENS] for _, answer in pairs]
    values = model.log_likelihoods(Prompts(rows), answers * len(instructions), advance)
    return np.reshape(values, (len(instructions), len(pairs)))


def _chat(instruction: str, text: str) -> list[Message]:
    instruction, text = shortened(instruction, _INSTRUCTION_TOKENS), shortened(text, _INPUT_TOKENS)
    return [
        Message(role="user", content=f"Instruction: {instruction}\n\nInput: {text}"),
        Message(role="assistant", content="Output:"),
    ]

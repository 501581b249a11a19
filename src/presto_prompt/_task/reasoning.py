"""Chain of thought in two stages: the instruction draws the reasoning, and a cue the answer."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from presto_prompt._data.example import Example
from presto_prompt._messages import Message
from presto_prompt._metrics import choices
from presto_prompt._metrics.default import LETTER, QUANTITY
from presto_prompt._metrics.marks import declarations

BASELINE = "Let's think step by step."
NUMBER_CUE = "Therefore, the answer (arabic numerals) is"
PLAIN_CUE = "Therefore, the answer is"

_OPTION = re.compile(r"(?<![\w.])([A-Z])[).:]")
_ROWS_READ_FOR_OPTIONS = 20


def letter_cue(last: str = "E") -> str:
    return f"Therefore, among A through {last}, the answer is"


def metric_for(rows: Sequence[Example]) -> str | None:
    """`number` or `choice` if every label is one, since a reasoned answer is rarely bare."""
    labels = {answer for row in rows for answer in row.answers}
    if labels and all(map(QUANTITY.fullmatch, labels)):
        return "number"
    return "choice" if labels and all(map(LETTER.fullmatch, labels)) else None


def cue_for(metric: str, rows: Sequence[Example]) -> str:
    """The cue that asks for what the metric of this name reads."""
    if metric.partition(":")[0] == "number":
        return NUMBER_CUE
    if metric != "choice":
        return PLAIN_CUE
    texts = (text for row in rows[:_ROWS_READ_FOR_OPTIONS] for text in row.inputs.values())
    offered = {letter for text in texts for letter in _OPTION.findall(text)}
    count = next((n for n, letter in enumerate(ascii_uppercase) if letter not in offered), 0)
    labels = (choices.of_label(answer) or "" for row in rows for answer in row.answers)
    return letter_cue(max(["B", *ascii_uppercase[:count], *map(str.upper, labels)]))


def second_stage(messages: Sequence[Message], reasoning: str, cue: str) -> list[Message]:
    """The first request, its last turn continued with the reasoning and the cue."""
    *earlier, last = messages
    gap = " " if last["role"] == "assistant" else "\n\n"
    text = gap.join(filter(None, (last["content"], reasoning)))
    return [*earlier, Message(role=last["role"], content=f"{text}\n{cue}")]


def read_answer(reply: str, cue: str) -> str:
    """What the metric grades in the second reply, which continues the cue or repeats it."""
    if cue != PLAIN_CUE:
        return f"The answer is {reply}" if reply else ""
    start = next((end for _, end in declarations(reply)), 0)
    return reply[start:].strip().removeprefix(":").strip()


def explain(cue: str) -> str:
    return (
        "The prompt is the first of two stages, and its reply is the reasoning. For the answer, "
        f'send it again, followed by that reasoning and the line "{cue}".'
    )

"""Chat messages, the one type that tasks and targets share."""

import json
import math
from collections.abc import Iterable
from typing import Any, NotRequired, TypedDict

BLANK = "\0"
"""Each input of a blank row. Its messages show how much of a prompt is the same for every row."""

_PADDING = " \t\n\r\x0b\x0c\xa0\u2007\u2009\u202f\u3000\u200b\ufeff"


class Message(TypedDict):
    """One chat turn. A last turn by the assistant is the start of the reply."""

    role: str
    content: str
    tool_calls: NotRequired[list[dict[str, Any]]]
    tool_call_id: NotRequired[str]
    reasoning_content: NotRequired[str]  # the thoughts behind those calls


Tools = dict[str, Any]
"""The fields of a request that offer tools: `tools`, and perhaps `tool_choice` and the like."""


def trim(text: str) -> str:
    return text.strip(_PADDING)


def tidy(text: str) -> str:
    """A cell as a model gets it: with plain line ends, and no padding but a block's indent."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    inner = trim(text)
    return text.rstrip(_PADDING).lstrip("\n") if "\n " in inner or "\n\t" in inner else inner


def tokens_of_tools(tools: Tools | None) -> int:
    return estimate_tokens(json.dumps(tools, ensure_ascii=False)) if tools else 0


def show_pairs(pairs: Iterable[tuple[str, str]]) -> str:
    """Inputs with their outputs, as every model is shown them."""
    return "\n\n".join(f"Input: {x}\nOutput: {y}" for x, y in pairs)


def estimate_tokens(text: str) -> int:
    """A tokenizer-free guess: four ASCII characters, or one other character, per token."""
    ascii_characters = len(text.encode("ascii", "ignore"))
    return math.ceil(ascii_characters / 4) + len(text) - ascii_characters


def shortened(text: str, tokens: int) -> str:
    """The text, or if it has more tokens than that, its start and its end."""
    if (size := estimate_tokens(text)) <= tokens:
        return text
    kept = len(text) * tokens // size
    return f"{text[: kept * 2 // 3]} […] {text[len(text) - kept // 3 :]}"

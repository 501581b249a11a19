"""Chat messages, the one type that tasks and targets share."""

import json
import math
import re
from collections.abc import Iterable
from typing import Any, NotRequired, TypedDict

BLANK = "\0"
"""Each input of a blank row. Its messages show how much of a prompt is the same for every row."""

IMAGE = re.compile(
    "\ufdd0image_(?P<name>[a-p]{32})_(?P<width>[0-9]+)x(?P<height>[0-9]+)"
    "(?:_(?P<detail>low|high|original))?\ufdd1"
)
"""An image within a text, by the hash of its bytes. It becomes a content part as it is sent.

Unicode keeps the first character for programs' own use, and `as_plain_text` takes it out of all
that people and models write.
"""

FENCE = "\ufdd2"
"""Stands around the source of a chat's image, until the image is read. It is taken out likewise."""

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


class WithImages(str):
    """A text whose references and fences are presto's own."""


def reference(name: str, width: int = 0, height: int = 0, detail: str = "") -> str:
    """What `IMAGE` matches."""
    detail = f"_{detail}" if detail in ("low", "high", "original") else ""
    return f"\ufdd0image_{name}_{width}x{height}{detail}\ufdd1"


def as_plain_text(text: str) -> str:
    """The text, in which nothing can pass for an image."""
    return text.replace("\ufdd0", "\ufffd").replace(FENCE, "\ufffd")


def without_images(text: str, word: str = "[image]") -> str:
    return IMAGE.sub(word, text)


def count_images(texts: Iterable[str]) -> int:
    return sum(len(IMAGE.findall(text)) for text in texts)


def tokens_of_image(width: int, height: int) -> int:
    """About what most models count."""
    return min(1600, max(255, width * height // 750))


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
    if "\ufdd0" in text and (found := list(IMAGE.finditer(text))):
        images = (tokens_of_image(int(each["width"]), int(each["height"])) for each in found)
        return sum(images) + estimate_tokens(without_images(text, ""))
    ascii_characters = len(text.encode("ascii", "ignore"))
    return math.ceil(ascii_characters / 4) + len(text) - ascii_characters


def shortened(text: str, tokens: int) -> str:
    """The text, or if it has more tokens than that, its start and its end. Images stay whole."""
    if found := IMAGE.search(text):
        before, after = text[: found.start()], text[found.end() :]
        share = tokens * len(before) // (len(before) + len(without_images(after, "")) or 1)
        return shortened(before, share) + found[0] + shortened(after, tokens - share)
    if (size := estimate_tokens(text)) <= tokens:
        return text
    kept = len(text) * tokens // size
    return f"{text[: kept * 2 // 3]} […] {text[len(text) - kept // 3 :]}"

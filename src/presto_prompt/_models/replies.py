"""Reduce what a model wrote to its final text."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from presto_prompt._messages import estimate_tokens
from presto_prompt._models.base import Outcome, Reply
from presto_prompt._tool_calls import ToolCall, calls_text, read_calls

_TAGS = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("◁think▷", "◁/think▷"),
    ("[THINK]", "[/THINK]"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
]
_QUOTE = "['\"`]"
_BLOCK = re.compile(
    "|".join(rf"(?<!{_QUOTE}){re.escape(start)}.*?(?:{re.escape(end)}|\Z)" for start, end in _TAGS),
    re.DOTALL,
)
_ENDS = "|".join(re.escape(end) for _, end in _TAGS)
_STARTS = "|".join(re.escape(start) for start, _ in _TAGS)
# Some chat templates open the block themselves, so that the reply holds only its end.
_OPENED_BY_TEMPLATE = re.compile(
    rf"\A(?:(?!{_STARTS}).)*?(?!(?<={_QUOTE})(?:{_ENDS}){_QUOTE})(?:{_ENDS})", re.DOTALL
)
# A prompt may ask for these too, so they count only at the start, and before untagged text.
_PREAMBLE = re.compile(
    r"""\A\s*(?: <reasoning>.*?</reasoning>(?=\s*[^\s<])
    | Here(?:\ is|'s)\ my\ thought\ process:.*?Here(?:\ is|'s)\ my\ response:
    | .*?\[BEGIN\ FINAL\ RESPONSE\] )""",
    re.DOTALL | re.VERBOSE,
)
_AROUND_ANSWER = re.compile(
    r"<\|(?:(?:START|END)_(?:RESPONSE|TEXT)|(?:begin|end)_of_solution|return|end)\|>"
    r"|\[END FINAL RESPONSE\]"
)


def final_text(raw: str) -> str:
    """The text without its thinking blocks, closed or not, and without outer white space.

    A tag in quotation marks is part of the answer, as is an end tag after the thinking has ended.
    """
    text = raw
    for thoughts in (_OPENED_BY_TEMPLATE, _BLOCK, _PREAMBLE):
        text = thoughts.sub("", text)
    if text != raw:
        text = _AROUND_ANSWER.sub("", text)
    # A reply cut inside a character can end in half a surrogate pair, which no file can hold.
    return text.strip().encode("utf-8", "replace").decode()


def make_reply(raw: str | None, *, truncated: bool, thoughts: str = "", **usage: Any) -> Reply:
    """A reply with its outcome. `thoughts` is reasoning that came apart from the text.

    `usage` holds other fields of `Reply`. Reasoning tokens are estimated when it has none.
    """
    raw = raw or ""
    text = final_text(raw)
    if not usage.get("reasoning_tokens"):
        written = (thoughts + raw).strip()
        usage["reasoning_tokens"] = _reasoning_tokens(
            written, text, usage.get("output_tokens", 0), truncated
        )
    outcome: Outcome = "truncated" if truncated else "ok" if text else "empty"
    return Reply(text, outcome, **usage)


def with_calls(reply: Reply, calls: Sequence[ToolCall]) -> Reply:
    """The reply to a request with tools. Text that only spells out a call must not pass for one."""
    if calls:
        outcome = "ok" if reply.outcome == "empty" else reply.outcome
        return replace(reply, text=calls_text(calls), outcome=outcome)
    is_spelt_out = bool(read_calls(reply.text))
    return replace(reply, text=f"(text, not a call) {reply.text}") if is_spelt_out else reply


def _reasoning_tokens(written: str, text: str, output_tokens: int, truncated: bool) -> int:
    if not written:
        return output_tokens if truncated else 0
    total = estimate_tokens(written)
    thought = total - estimate_tokens(text)
    return round(output_tokens * thought / total) if output_tokens else thought

"""Reduce what a model wrote to its final text."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from presto_prompt._messages import as_plain_text, estimate_tokens
from presto_prompt._models.base import Outcome, Reply
from presto_prompt._tool_calls import ToolCall, calls_text, read_calls

_TAG = re.compile(
    # A tag that is named for thinking, in any model's brackets. In quotes it is part of the answer.
    r"""(?P<quote>['"`])?
    (?: [<◁]\|?(?P<end>/|(?i:end)_(?:of_)?)?(?:\w{1,20}[_:-]){0,3}
        (?i:think(?:ing)?|thoughts?)(?:[_-]\w{1,20})?\|?[>▷]
      | \[(?P<end_in_capitals>/)?(?:THINK(?:ING)?|THOUGHTS?)\]
      | <\|channel>thought | (?P<end_of_channel><channel\|>) )""",
    re.VERBOSE,
)
# gpt-oss writes in channels. Some servers remove the tokens around their names.
_ANALYSIS = re.compile(r"\s*(?:<\|start\|>assistant)?(?:<\|channel\|>[af]|analysis(?=[A-Z]\S* ))")
_FINAL = re.compile(
    r"<\|channel\|>final\b.{0,40}?<\|message\|>|assistantfinal(?: ?json(?=\s?[\[{]))?"
)
# A prompt may ask for these too, so they count only at the start, and before untagged text.
_PREAMBLE = re.compile(
    r"""\A(?: <(reasoning|reflection|scratchpad|\w*monologue)>.*?</\1>(?=\s*[^\s<])
    | Here(?:\ is|'s)\ my\ thought\ process:.*?Here(?:\ is|'s)\ my\ response:
    | .*?\[BEGIN\ FINAL\ RESPONSE\] )""",
    re.DOTALL | re.VERBOSE,
)
_AROUND_ANSWER = re.compile(
    r"<\|(?:(?:START|END)_(?:RESPONSE|TEXT)|(?:begin|end)_of_solution|return|end)\|>"
    r"|\[END FINAL RESPONSE\]"
)


def final_text(raw: str) -> str:
    """The text without its thinking, closed or not, and without outer white space."""
    text = raw = raw.strip()
    *thoughts, last = _FINAL.split(text)
    if _ANALYSIS.match(text) or (thoughts and text.startswith("analysis")):
        text = last if thoughts else ""
    text = _PREAMBLE.sub("", _without_blocks(text).strip())
    if text != raw:
        text = _AROUND_ANSWER.sub("", text)
    # A reply cut inside a character can end in half a surrogate pair, which no file can hold.
    return as_plain_text(text).strip().encode("utf-8", "replace").decode()


def _without_blocks(text: str) -> str:
    """A chat template may open the first block itself. Any later stray end tag is text."""
    kept, start, is_thinking, is_first = [], 0, False, True
    for tag in _TAG.finditer(text):
        is_end = tag["end"] or tag["end_in_capitals"] or tag["end_of_channel"]
        is_quoted = tag["quote"] and (not is_end or text.startswith(tag["quote"], tag.end()))
        if is_end and (is_thinking or (is_first and not is_quoted)):
            start, is_thinking = tag.end(), False
        elif not (is_end or is_thinking or is_quoted):
            kept.append(text[start : tag.start()])
            is_thinking = True
        is_first = False
    return "".join(kept) + ("" if is_thinking else text[start:])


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

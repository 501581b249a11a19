"""A request's body, with its fixed part marked for the provider's cache.

A run and an app's `prompt.request` both build it here. Chat completions need only Python itself.
"""

from collections.abc import Sequence
from typing import Any

from presto_prompt._hashing import digest
from presto_prompt._messages import BLANK, Message, estimate_tokens, tokens_of_tools
from presto_prompt._models.vision import attach_images, has_images
from presto_prompt._prompt.model import Model

_SHORTEST_BLOCK = 200  # characters; less is not worth cutting a message for
# Each mark's value, and the estimated tokens from which the fixed part gets it. That is well below
# the provider's minimum, since a mark on too few tokens costs nothing.
_MARKS = {
    "cache_control": ({"type": "ephemeral"}, 350),
    "prompt_cache_breakpoint": ({"mode": "explicit"}, 700),
    "prompt_cache_key": (None, 350),
}
_UNSIGNED = "skip_thought_signature_validator"  # Google's, for a call that Gemini did not make


def fixed_part(messages: Sequence[Message], blank: Sequence[Message]) -> list[Message]:
    """The start that the messages share with those of a blank row. Its last may be cut short."""
    fixed = []
    for turn, blank_turn in zip(messages, blank, strict=False):
        if turn == blank_turn:
            fixed.append(turn)
            continue
        head, found, _ = blank_turn["content"].partition(BLANK)
        if found and len(line := head.rpartition("\n")[2]) < _SHORTEST_BLOCK:
            head = head.removesuffix(line)
        is_shared = turn["role"] == blank_turn["role"] and turn["content"].startswith(head)
        if is_shared and len(head.strip()) >= _SHORTEST_BLOCK:
            fixed.append(Message(role=turn["role"], content=head))
        break
    return fixed


def tokens_in(messages: Sequence[Message], tools: Any = None) -> int:
    """An estimate, with the tokens that a chat template puts around each message."""
    text = "".join(turn["content"] for turn in messages)
    return estimate_tokens(text) + 4 * len(messages) + tokens_of_tools(tools)


def build_body(
    model: Model, messages: Sequence[Message], blank: Sequence[Message] = ()
) -> dict[str, Any]:
    """`blank` are the messages of the same prompt for a blank row.

    Raises `InputError` for what the model's API has no form for.
    """
    messages = model.arrange(messages)
    turns = [_as_sent(turn, model) for turn in messages]
    if model.api == "chat":
        body, sent = {**model.parameters, "messages": turns}, turns
    else:
        from presto_prompt._models import native

        body, sent = native.build(model, turns)
    if model.cache_mark and model.cache_mark not in body:
        _mark(body, sent, messages, fixed_part(messages, model.arrange(blank)), model)
    if has_images(messages):
        attach_images(sent, model.api)
    return body


def _mark(
    body: dict[str, Any],
    sent: list[dict[str, Any]],
    messages: list[Message],
    fixed: list[Message],
    model: Model,
) -> None:
    """`sent` are the body's own entries for the messages."""
    assert model.cache_mark is not None
    name, tools, (value, least) = model.cache_mark, body.get("tools"), _MARKS[model.cache_mark]
    if name == "prompt_cache_breakpoint":
        if tokens_in(messages, tools) >= least:  # Or OpenAI charges for caching the row as well.
            body.setdefault("prompt_cache_options", {"mode": "explicit"})
        while fixed and fixed[-1]["role"] == "assistant":  # It takes none on a reply.
            fixed.pop()
    if not fixed or tokens_in(fixed, tools) < least:
        return
    if name != "cache_control":  # It sends requests with one fixed part to one machine.
        body.setdefault("prompt_cache_key", digest([turn["content"] for turn in fixed]))
    if value is None:
        return
    index, head = len(fixed) - 1, fixed[-1]["content"]
    rest = messages[index]["content"].removeprefix(head)
    kind = "input_text" if model.api == "responses" else "text"
    texts = [head, rest] if rest.strip() else [head + rest]
    blocks: list[dict[str, Any]] = [{"type": kind, "text": text} for text in texts]
    blocks[0][name] = dict(value)
    entry = sent[index]
    entry["system" if entry is body else "content"] = blocks


def _as_sent(message: Message, model: Model) -> dict[str, Any]:
    """The thoughts behind a tool call go only to the models that demand them back."""
    turn: dict[str, Any] = dict(message)
    if not (calls := message.get("tool_calls")):
        return turn
    # Some servers refuse an empty text beside tool calls, and all take null.
    turn["content"] = message["content"] or None
    thoughts, name = turn.pop("reasoning_content", ""), model.name.lower()
    if model.api == "chat" and ("deepseek" in name or "kimi" in name):
        turn["reasoning_content"] = thoughts
    turn["tool_calls"] = [dict(call) for call in calls]
    if "gemini" in name:
        signed = {"google": {"thought_signature": _UNSIGNED}}
        turn["tool_calls"][0].setdefault("extra_content", signed)
    else:
        for call in turn["tool_calls"]:
            call.pop("extra_content", None)
    return turn

"""Chat messages as OpenAI, Anthropic, Gemini, ShareGPT and LangChain write them, in one form."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from presto_prompt._data.images import fenced
from presto_prompt._data.layouts.tools import call_message, link_results
from presto_prompt._data.readers import names, nested
from presto_prompt._data.readers.cells import cell_text, simplify
from presto_prompt._data.readers.limits import LimitError
from presto_prompt._data.readers.table import quoted
from presto_prompt._errors import InputError
from presto_prompt._messages import FENCE, Message
from presto_prompt._tool_calls import calls_text, read_calls

# Beside the usual three roles, "call" is a model's use of a tool and "tool" is what came back.
_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "example_user"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "ai", "model", "bot"), "assistant"),
    **dict.fromkeys(("example_assistant", "bard", "bing", "chatbot"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "function_call_output"), "tool"),
    "function_call": "call",
    "reasoning": "thought",
}
_CONTENT_KEYS = ("content", "value", "text", "parts", "output")
_CALL_KEYS = ("tool_calls", "function_call")


def is_message(item: Any) -> bool:
    if not isinstance(item, Mapping) or _role(item) not in _ROLES:
        return False
    return bool(_body(item).keys() & {*_CONTENT_KEYS, *_CALL_KEYS, "call_id", "summary"})


def reply_in(cell: Any) -> Mapping[str, Any] | None:
    value = nested.parsed(cell)
    last = value[-1] if isinstance(value, list) and value else value
    said = ("content", "parts", "call_id", *_CALL_KEYS)
    return last if _is_models(last) and any(map(_body(last).get, said)) else None


def label_in(cell: Any) -> str:
    """The answer in a cell that ends with a reply. Responses spreads one over several items."""
    value = nested.parsed(cell)
    items = list(takewhile(_is_models, value[::-1])) if isinstance(value, list) else [value]
    turns = read_turns([{**item, "weight": 1} for item in items[::-1]], "")
    return answer_of(turns[-1]) if turns else ""


def answer_of(reply: Message) -> str:
    """A last turn as a label: its calls, if it has any, and else its text."""
    if calls := read_calls(reply.get("tool_calls")):
        return calls_text(calls)
    return reply["content"]


def read_turns(cell: Any, column: str) -> list[Message]:
    turns = [turn for turn, _ in weighted_turns(cell, column)]
    if any(FENCE in turn["content"] for turn in turns):
        raise InputError("a message has an image, where only text was expected. Remove it.")
    return turns


def weighted_turns(cell: Any, column: str) -> list[tuple[Message, bool]]:
    """Each turn, and whether it has weight, so that a model should learn it."""
    messages = nested.parsed(cell)
    if isinstance(messages, str) and names.is_input(column):
        return [(Message(role="user", content=cell_text(messages)), True)]
    if messages is None or messages == "":
        return []
    if not isinstance(messages, list | tuple) or not all(isinstance(m, Mapping) for m in messages):
        raise InputError(f'"{column}" must be a list like [{{"role": "user", "content": "..."}}].')
    # A reply with no weight is one that the model should not learn, so it cannot be the label.
    if messages and messages[-1].get("weight") == 0 and reply_in(messages[-1]):
        good = [n for n, m in enumerate(messages, 1) if reply_in(m) and m.get("weight") != 0]
        messages = messages[: max(good, default=-1)]
    turns: list[tuple[Message, bool]] = []
    for message in messages:
        for turn in read_message(message):
            has_weight = message.get("weight") != 0
            if "tool_calls" in turn and turns and turns[-1][0]["role"] == "assistant":
                first, had_weight = turns.pop()  # One turn, with a message for each of its parts.
                turn["content"] = "\n\n".join(filter(None, (first["content"], turn["content"])))
                turn["tool_calls"][:0] = first.get("tool_calls", ())
                turn, has_weight = first | turn, has_weight and had_weight
            turns.append((turn, has_weight))
    link_results([turn for turn, _ in turns])
    return turns


def read_message(message: Mapping[str, Any]) -> list[Message]:
    """One turn, after one for each result of a tool that is among its parts."""
    body = _body(message)
    if (role := _ROLES.get(_role(message))) is None:
        named = quoted([_role(message)])
        raise InputError(f"a message has the role {named}. Use system, user, assistant or tool.")
    if role == "thought":
        return []
    content = next((body[key] for key in _CONTENT_KEYS if body.get(key) is not None), None)
    if role == "tool" and body.get("parts") is None:
        return [_result(content, body.get("tool_call_id") or body.get("call_id"))]
    given = next(filter(None, (nested.parsed(body.get(key)) for key in _CALL_KEYS)), None)
    if role == "call":
        given, content = given or content or {**body, "id": body.get("call_id")}, None
    uses: list[Any] = []
    texts, turns = [], []
    for part in _parts(content):
        match part:
            case {"type": "thinking" | "redacted_thinking" | "reasoning"}:
                pass
            case {"thought": True} | {"reasoningContent": dict()}:
                pass
            case {"functionCall": dict(use)} | {"function_call": dict(use)}:
                signature = part.get("thoughtSignature") or part.get("thought_signature")
                signed = {"extra_content": {"google": {"thought_signature": signature}}}
                uses.append({"args": {}} | use | signed)
            case {"type": "tool_use"}:
                uses.append(part)
            case {"functionResponse": dict(result)} | {"function_response": dict(result)}:
                turns.append(_result(result.get("response"), result.get("id")))
            case {"type": "tool_result"}:
                turns.append(_result(part.get("content"), part.get("tool_use_id")))
            case _:
                texts.append((role == "user" and fenced(part)) or _text_of(part))
    text = "\n".join(texts)
    if role == "call" or given or uses:
        if not (calls := read_calls(simplify(given or uses))):
            raise InputError("a tool call lacks its name or its arguments. Give it both.")
        return [_with_thoughts(call_message(text, calls), given or uses, body)]
    return [*turns, Message(role=role, content=text)] if text or not turns else turns


def _with_thoughts(turn: Message, uses: Any, body: Mapping[str, Any]) -> Message:
    """Gemini demands its calls' signatures back, and DeepSeek the thoughts behind them."""
    for call, use in zip(
        turn["tool_calls"], uses if isinstance(uses, list) else [uses], strict=False
    ):
        match use:
            case {"extra_content": {"google": {"thought_signature": str(signature)}}}:
                call["extra_content"] = {"google": {"thought_signature": signature}}
    if isinstance(thoughts := body.get("reasoning_content"), str):
        turn["reasoning_content"] = thoughts
    return turn


def system_text(cell: Any) -> str:
    """A system message that has a column of its own: text, a list of parts, or a message."""
    inside = cell.get("parts", cell.get("content", cell)) if isinstance(cell, Mapping) else cell
    return "\n".join(map(_text_of, _parts(inside)))


def _parts(content: Any) -> list[Any]:
    parts = content if isinstance(content, str) else nested.parsed(content)
    if isinstance(parts, list | tuple):
        return list(parts)
    return [parts if isinstance(parts, str) else cell_text(parts)]


def _result(content: Any, call: Any) -> Message:
    is_in_parts = isinstance(content, list) and all(
        isinstance(part, Mapping) and (part.get("type") in ("text", "input_text") or fenced(part))
        for part in content
    )
    text = "\n".join(map(_text_of, content)) if content and is_in_parts else cell_text(content)
    return Message(role="tool", content=text, tool_call_id=cell_text(call))


def _text_of(part: Any) -> str:
    if not isinstance(part, Mapping):
        return cell_text(part)
    for key in ("text", "value", "content") if part.get("type") == "text" else ("text",):
        if part.get(key) is not None:
            return cell_text(part[key])
    if part.get("type") in ("file", "input_file", "document"):
        raise LimitError("a message has a document, such as a PDF. Give its pages as images.")
    raise InputError("a message has a part that is neither text nor a user's image. Remove it.")


def _is_models(item: Any) -> bool:
    return is_message(item) and _ROLES[_role(item)] in ("assistant", "call", "thought")


def _role(message: Mapping[str, Any]) -> str:
    """OpenAI's evals write worked examples as system messages with a telling name."""
    if message.get("name") in ("example_user", "example_assistant"):
        return message["name"]
    role = next(filter(None, map(message.get, ("role", "from", "author", "type"))), None)
    return cell_text(role).lower() or "user" * ("parts" in message)  # Gemini's default


def _body(message: Mapping[str, Any]) -> Mapping[str, Any]:
    """LangChain keeps a message's content under `data`."""
    return message["data"] if isinstance(message.get("data"), Mapping) else message

"""Chat messages as OpenAI, ShareGPT, LangChain and others write them, turned into one form."""

from collections.abc import Mapping
from typing import Any

from presto_prompt._data.layouts.tools import call_message, link_results
from presto_prompt._data.readers import names, nested
from presto_prompt._data.readers.cells import cell_text, simplify
from presto_prompt._data.readers.table import quoted
from presto_prompt._errors import InputError
from presto_prompt._messages import Message
from presto_prompt._tool_calls import calls_text, read_calls

# Beside the usual three roles, "call" is a model's use of a tool and "tool" is what came back.
_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "example_user"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "ai", "model", "bot"), "assistant"),
    **dict.fromkeys(("example_assistant", "bard", "bing"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation"), "tool"),
    "function_call": "call",
}
_CALL_KEYS = ("tool_calls", "function_call")


def is_message(item: Any) -> bool:
    if not isinstance(item, Mapping) or _role(item) not in _ROLES:
        return False
    return bool(_body(item).keys() & {"content", "value", "text", "parts", *_CALL_KEYS})


def reply_in(cell: Any) -> Mapping[str, Any] | None:
    value = nested.parsed(cell)
    last = value[-1] if isinstance(value, list) and value else value
    is_reply = is_message(last) and _ROLES.get(_role(last)) == "assistant"
    return last if is_reply and any(map(_body(last).get, ("content", *_CALL_KEYS))) else None


def answer_of(reply: Message) -> str:
    """A last turn as a label: its calls, if it has any, and else its text."""
    if calls := read_calls(reply.get("tool_calls")):
        return calls_text(calls)
    return reply["content"]


def read_turns(cell: Any, column: str) -> list[Message]:
    messages = nested.parsed(cell)
    if isinstance(messages, str) and names.is_input(column):
        return [Message(role="user", content=cell_text(messages))]
    if messages is None or messages == "":
        return []
    if not isinstance(messages, list | tuple) or not all(isinstance(m, Mapping) for m in messages):
        raise InputError(f'"{column}" must be a list like [{{"role": "user", "content": "..."}}].')
    turns: list[Message] = []
    for turn in (turn for message in messages for turn in read_message(message)):
        if "tool_calls" in turn and not turn["content"] and turns and "tool_calls" in turns[-1]:
            turns[-1]["tool_calls"] += turn["tool_calls"]  # Calls made at once, a message each.
        else:
            turns.append(turn)
    link_results(turns)
    return turns


def read_message(message: Mapping[str, Any]) -> list[Message]:
    """One turn, but for Anthropic's results of tools, of which a message may hold several."""
    body = _body(message)
    if (role := _ROLES.get(_role(message))) is None:
        named = quoted([_role(message)])
        raise InputError(f"a message has the role {named}. Use system, user, assistant or tool.")
    contents = (body.get(key) for key in ("content", "value", "text", "parts"))
    content = next((found for found in contents if found is not None), None)
    if role == "tool":
        return [_result(content, body.get("tool_call_id"))]
    given = next(filter(None, (nested.parsed(body.get(key)) for key in _CALL_KEYS)), None)
    if role == "call":
        given, content = given or content, None
    parts = content if isinstance(content, str) else nested.parsed(content)
    parts = list(parts) if isinstance(parts, list | tuple) else [cell_text(parts)]
    uses, results = ([p for p in parts if _kind(p) == kind] for kind in ("tool_use", "tool_result"))
    text = "\n".join(_text_of(part) for part in parts if part not in (*uses, *results))
    if role == "call" or given or uses:
        if not (calls := read_calls(simplify(given or uses))):
            raise InputError("a tool call lacks its name or its arguments. Give it both.")
        return [call_message(text, calls)]
    turns = [_result(part.get("content"), part.get("tool_use_id")) for part in results]
    return [*turns, Message(role=role, content=text)] if text or not turns else turns


def _result(content: Any, call: Any) -> Message:
    is_in_parts = isinstance(content, list) and all(_kind(part) == "text" for part in content)
    text = "\n".join(map(_text_of, content)) if content and is_in_parts else cell_text(content)
    return Message(role="tool", content=text, tool_call_id=cell_text(call))


def _kind(part: Any) -> object:
    return part.get("type") if isinstance(part, Mapping) else None


def _text_of(part: Any) -> str:
    if not isinstance(part, Mapping):
        return cell_text(part)
    keys = ("text", "value", "content") if part.get("type") == "text" else ("text",)
    for key in keys:
        if part.get(key) is not None:
            return cell_text(part[key])
    raise InputError("a message has a part that is not text, such as an image. Remove it.")


def _role(message: Mapping[str, Any]) -> str:
    """OpenAI's evals write worked examples as system messages with a telling name."""
    if message.get("name") in ("example_user", "example_assistant"):
        return message["name"]
    return cell_text(message.get("role") or message.get("from") or message.get("type")).lower()


def _body(message: Mapping[str, Any]) -> Mapping[str, Any]:
    """LangChain keeps a message's content under `data`."""
    return message["data"] if isinstance(message.get("data"), Mapping) else message

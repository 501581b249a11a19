"""A chat row's tools, and the calls and results among its turns, in OpenAI's form."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from presto_prompt._data.readers import nested
from presto_prompt._data.readers.cells import simplify
from presto_prompt._errors import InputError
from presto_prompt._messages import Message, Tools
from presto_prompt._tool_calls import ToolCall

TOOLS = "__tools"
"""The cell that holds what is offered with a row's request."""

COLUMNS = ("tools", "functions", "tool_choice", "parallel_tool_calls")
_TYPE = re.compile(r'"type": "(OBJECT|ARRAY|STRING|NUMBER|INTEGER|BOOLEAN)"')


def read_tools(cells: Mapping[str, Any]) -> Tools | None:
    """None if the row offers no tool."""
    tools, functions, *others = (simplify(nested.parsed(cells.get(name))) for name in COLUMNS)
    if not (listed := tools or functions):
        return None
    listed = listed if isinstance(listed, list) else [listed]
    defined = [_definition(function) for tool in listed for function in _declared(tool)]
    settings = zip(COLUMNS[2:], (_choice(others[0]), others[1]), strict=True)
    return {"tools": defined} | {name: value for name, value in settings if value not in (None, "")}


def offered_for(reply: Message, offered: Tools) -> Tools:
    """Without a `tool_choice` that forbids this reply, and so was meant for another turn."""
    called = {call["function"]["name"] for call in reply.get("tool_calls", ())}
    match offered.get("tool_choice"):
        case {"function": {"name": str(name)}}:
            is_allowed = called == {name}
        case choice:
            is_allowed = choice != ("none" if called else "required")
    return {key: value for key, value in offered.items() if is_allowed or key != "tool_choice"}


def call_message(text: str, calls: Sequence[ToolCall]) -> Message:
    def sent(call: ToolCall) -> dict[str, Any]:
        arguments = call.arguments
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments, ensure_ascii=False)
        function = {"name": call.name, "arguments": arguments}
        return {"id": call.id, "type": "function", "function": function}

    return Message(role="assistant", content=text, tool_calls=[sent(call) for call in calls])


def link_results(turns: Sequence[Message]) -> None:
    """Servers need an id on each call, and on its result. Results that have none are in order."""
    unanswered: list[str] = []
    count = 0
    for turn in turns:
        if calls := turn.get("tool_calls"):
            for call in calls:
                count += 1
                call["id"] = call["id"] or f"call{count:05}"  # Mistral takes nine characters.
            unanswered = [call["id"] for call in calls]
        elif turn["role"] == "tool":
            if not unanswered:
                raise InputError("a tool's result follows no call. Add the call, or remove it.")
            if turn["tool_call_id"] not in unanswered:
                turn["tool_call_id"] = unanswered[0]
            unanswered.remove(turn["tool_call_id"])


def _choice(choice: Any) -> Any:
    """Anthropic and Responses have their own forms of `tool_choice`."""
    match choice:
        case {"type": "tool" | "function", "name": name}:
            return {"type": "function", "function": {"name": name}}
        case {"type": "auto" | "none" | "any" as kind}:
            return "required" if kind == "any" else kind
    return choice


def _declared(tool: Any) -> list[Any]:
    """Gemini lists several functions in one tool, and writes their types in capitals."""
    match tool:
        case {"functionDeclarations": list(functions)} | {"function_declarations": list(functions)}:
            return json.loads(_TYPE.sub(lambda found: found[0].lower(), json.dumps(functions)))
    return [tool]


def _definition(tool: Any) -> dict[str, Any]:
    function = (tool.get("function") or tool) if isinstance(tool, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise InputError(
            'a tool has no name. Write each as {"type": "function", "function": {"name": ...}}.'
        )
    renamed = {"parameters" if k == "input_schema" else k: v for k, v in function.items()}
    fields = {key: value for key, value in renamed.items() if key != "type" and value is not None}
    return {"type": "function", "function": fields}

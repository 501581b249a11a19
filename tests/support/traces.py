"""An agent's conversation, and the forms in which providers and libraries log it."""

import json

NAMES = ("find", "refund", "mail")
SCHEMA = {"type": "object", "properties": {}}
FUNCTIONS = [{"name": name, "parameters": SCHEMA} for name in NAMES]
TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]


def said(role, text):
    return {"role": role, "content": text}


def calling(*calls, text=None):
    listed = [
        {
            "id": name,
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(given, separators=(",", ":"))},
        }
        for name, given in calls
    ]
    return {"role": "assistant", "content": text, "tool_calls": listed}


def result(name, text):
    return {"role": "tool", "tool_call_id": name, "content": text}


def trace(n, padding=""):
    """One call, two calls at once, and a closing sentence."""
    return [
        said("user", f"Refund {n}"),
        calling(("find", {"order": n}), text="One moment."),
        result("find", f"paid {n + 10}{padding}"),
        calling(("refund", {"sum": n + 10}), ("mail", {"to": n})),
        result("refund", "done"),
        result("mail", "sent"),
        said("assistant", f"Order {n} is refunded."),
    ]


def _each(turns, text, call, answer):
    """An item for each text, call and result."""
    items = []
    for turn in turns:
        if turn["role"] == "tool":
            items.append(answer(turn["tool_call_id"], turn["content"]))
            continue
        items += [text(turn["role"], turn["content"])] if turn["content"] else []
        items += [call(**c["function"]) for c in turn.get("tool_calls", ())]
    return items


def _in_blocks(items, key):
    turns = []
    for role, block in items:
        if not turns or turns[-1]["role"] != role:
            turns.append({"role": role, key: []})
        turns[-1][key].append(block)
    return turns


def _legacy(turns):
    messages = _each(
        turns,
        said,
        lambda **function: {"role": "assistant", "content": None, "function_call": function},
        lambda name, text: {"role": "function", "name": name, "content": text},
    )
    return {"messages": messages, "functions": FUNCTIONS}


def _anthropic(turns):
    blocks = _each(
        turns,
        lambda role, text: (role, {"type": "text", "text": text}),
        lambda name, arguments: (
            "assistant",
            {"type": "tool_use", "id": name, "name": name, "input": json.loads(arguments)},
        ),
        lambda name, text: ("user", {"type": "tool_result", "tool_use_id": name, "content": text}),
    )
    tools = [{"name": name, "input_schema": SCHEMA} for name in NAMES]
    return {"messages": _in_blocks(blocks, "content"), "tools": tools}


def _responses(turns):
    def text(role, text):
        kind = "input_text" if role == "user" else "output_text"
        return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}

    items = _each(
        turns,
        text,
        lambda **f: {"type": "function_call", "id": "fc_1", "call_id": f["name"], **f},
        lambda name, text: {"type": "function_call_output", "call_id": name, "output": text},
    )
    items.insert(1, {"type": "reasoning", "id": "rs_1", "summary": []})
    return {"input": items, "tools": [{"type": "function", **f} for f in FUNCTIONS]}


def _gemini(turns):
    parts = _each(
        turns,
        lambda role, text: (role.replace("assistant", "model"), {"text": text}),
        lambda name, arguments: (
            "model",
            {"functionCall": {"name": name, "args": json.loads(arguments)}},
        ),
        lambda name, text: ("user", {"functionResponse": {"name": name, "response": text}}),
    )
    return {"contents": _in_blocks(parts, "parts"), "tools": [{"functionDeclarations": FUNCTIONS}]}


def _sharegpt(turns):
    items = _each(
        turns,
        lambda role, text: {"from": "human" if role == "user" else "gpt", "value": text},
        lambda **function: {"from": "function_call", "value": json.dumps(function)},
        lambda name, text: {"from": "observation", "value": text},
    )
    return {"conversations": items, "tools": json.dumps(FUNCTIONS)}


def _langsmith(turns):
    items = _each(
        turns,
        lambda role, text: {"type": "human" if role == "user" else "ai", "content": text},
        lambda name, arguments: {
            "type": "ai",
            "content": "",
            "tool_calls": [{"name": name, "args": json.loads(arguments)}],
        },
        lambda name, text: {"type": "tool", "content": text},
    )
    return {"inputs": {"messages": items[:1], "tools": TOOLS}, "outputs": {"messages": items}}


FORMS = {
    "OpenAI": lambda turns: {"messages": turns, "tools": TOOLS},
    "functions": _legacy,
    "Anthropic": _anthropic,
    "Responses": _responses,
    "Gemini": _gemini,
    "ShareGPT": _sharegpt,
    "LangSmith": _langsmith,
    "request log": lambda turns: {
        "request": {"model": "m", "messages": turns[:-1], "tools": TOOLS},
        "response": {"choices": [{"message": turns[-1]}]},
    },
}

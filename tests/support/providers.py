"""A loopback server that answers, refuses and bills as OpenAI, Anthropic and Google document it.

Unless `checks_types` is off, each request and reply must also fit the official SDK's own types.
"""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import pydantic

from support.server import Raw, Received, ScriptedServer


@dataclass(frozen=True)
class Rules:
    """`rates` are dollars a million tokens: in, out, read from the cache and written to it."""

    rates: tuple[float, float, float, float]
    least_cached: int
    needs_marks: bool = True
    is_recent: bool = True  # It refuses a temperature, a begun reply, or tools in chat completions.


RULES = {
    "gpt-6.2-sol": Rules((2, 10, 0.1, 2.5), 1024),
    "gpt-5.5": Rules((5, 30, 0.5, 5), 1024, needs_marks=False, is_recent=False),
    "claude-sonnet-5-5": Rules((2, 10, 0.1, 2.5), 512),
    "claude-haiku-4-5": Rules((1, 5, 0.1, 1.25), 4096, is_recent=False),
    "gemini-2.5-flash": Rules((0.3, 2.5, 0.03, 0.3), 2048, needs_marks=False, is_recent=False),
    "gemini-3.1-pro-preview": Rules((2, 12, 0.2, 2), 4096, needs_marks=False),
}
_MARKS = ("cache_control", "prompt_cache_breakpoint")
_SAMPLING = ("temperature", "top_p")
_STEP = 512  # characters, in which an automatic cache grows


@dataclass
class Call:
    """A request that was answered. `turns` are its messages, with the blocks of each joined."""

    api: str
    body: dict
    turns: list[dict]
    read: int = 0
    cache_reads: int = 0
    cache_writes: int = 0
    dollars: float = 0


class RefusedError(Exception):
    pass


class Provider(ScriptedServer):
    """`answer(turns)` gives a text, or a tool's name and arguments; `thinks(turns)`, tokens."""

    def __init__(self, answer, thinks=lambda turns: 0, deployments=None, checks_types=True):
        super().__init__(None)
        self.answer, self.thinks, self.checks_types = answer, thinks, checks_types
        self.deployments = deployments or {}
        self.calls: list[Call] = []
        self._cached: set[str] = set()

    @property
    def bill(self):
        return sum(call.dollars for call in self.calls)

    def act(self, request: Received, index):
        body, found = request.body, re.search(r"/models/(.+):generateContent$", request.path)
        api = "gemini" if found else request.path.rpartition("/")[2].replace("completions", "chat")
        model = found[1] if found else body["model"]
        model = self.deployments.get(model, model.rpartition("anthropic.")[2])
        if self.checks_types:
            check_request(api, body)
        call = Call(api, body, [])
        try:
            blocks = _blocks(api, body, call.turns)
            _refuse(call, RULES[model], request.headers)
        except RefusedError as refusal:
            return Raw(_error(api, *refusal.args), 400)
        reply = self._reply(call, model, blocks)
        if self.checks_types:
            _reply_type(api).model_validate_json(json.dumps(reply))
        self.calls.append(call)
        return Raw(reply)

    def _reply(self, call, model, blocks):
        body, rules = call.body, RULES[model]
        self._use_cache(call, rules, blocks)
        limits = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
        limit = next(filter(None, map((body | body.get("generationConfig", {})).get, limits)))
        said, thought = self.answer(call.turns), min(limit, self.thinks(call.turns))
        said = None if thought == limit else said
        written = thought + (_tokens(str(said)) if said else 0)
        fresh = call.read - call.cache_reads - call.cache_writes
        counts = (fresh, written, call.cache_reads, call.cache_writes)
        call.dollars = sum(n * rate for n, rate in zip(counts, rules.rates, strict=True)) / 1e6
        return _REPLIES[call.api](call, model, said, written, thought)

    def _use_cache(self, call, rules, blocks):
        """An entry can be read only once the request that wrote it has been answered."""
        text, ends = json.dumps(call.body.get("tools", ""), sort_keys=True).lower(), []
        for block, is_marked in blocks:
            text += block
            ends += [len(text)] * is_marked
        call.read = _tokens(text)
        if not rules.needs_marks:
            ends = range(_STEP, len(text), _STEP)
        elif call.api != "messages" and "prompt_cache_options" not in call.body:
            ends.append(len(text))
        starts = [text[:end] for end in ends if _tokens(text[:end]) >= rules.least_cached]
        call.cache_reads = max((_tokens(s) for s in starts if s in self._cached), default=0)
        if starts and rules.needs_marks:
            call.cache_writes = _tokens(starts[-1]) - call.cache_reads
        if starts and starts[-1] not in self._cached:
            time.sleep(0.02)
            self._cached.update(starts)


def _tokens(text):
    return len(text) * 10 // 38 + 1


def _blocks(api, body, turns):
    """Each block's text and whether it is marked. Fills `turns`."""
    given = body.get("messages") or body.get("input") or body["contents"]
    if system := body.get("system") or body.get("systemInstruction"):
        given = [
            {"role": "system", "content": system["parts"] if api == "gemini" else system},
            *given,
        ]
    blocks = []
    for turn in given:
        parts = turn.get("parts") or turn.get("content") or ("" if "content" in turn else [turn])
        parts = [{"text": parts}] if isinstance(parts, str) else parts
        role = turn.get("role", "tool").replace("model", "assistant")
        texts = [part.get("text", json.dumps(part)) for part in parts]
        if api in ("messages", "gemini") and not all(map(str.strip, texts)):
            raise RefusedError("messages: text content blocks must be non-empty")
        turns.append({"role": role, "content": "".join(texts)})
        blocks.append((f"\n<|{role}|>\n", False))
        marks = [any(mark in part for mark in _MARKS) for part in parts]
        if role == "assistant" and any(marks) and api != "messages":
            raise RefusedError("prompt_cache_breakpoint is not supported on assistant content.")
        blocks += zip(texts, marks, strict=True)
    return blocks


def _refuse(call, rules, headers):
    body, api, text = call.body, call.api, json.dumps(call.body)
    roles = [turn["role"] for turn in call.turns if turn["role"] != "system"]
    if api in ("chat", "responses"):
        if "prompt_cache_options" in body and not rules.needs_marks:
            raise RefusedError("Unknown parameter.", "prompt_cache_options")
        if "extra_content" in text or "reasoning_content" in text:
            raise RefusedError("Unknown parameter in 'messages'.")
        if rules.is_recent and "temperature" in body:
            raise RefusedError("Unsupported parameter: 'temperature'.", "temperature")
        if rules.is_recent and api == "chat" and "tools" in body:
            raise RefusedError(
                f"Function tools with reasoning_effort are not supported for {body['model']} in "
                "/v1/chat/completions. To use function tools, use /v1/responses or set "
                "reasoning_effort to 'none'.",
                "reasoning_effort",
            )
        return
    if roles[0] != "user" or any(map(str.__eq__, roles, roles[1:])):
        raise RefusedError(
            "Please ensure that multiturn requests alternate between user and model."
        )
    if api == "gemini":
        for turn in body["contents"]:
            uses = [part for part in turn["parts"] if "functionCall" in part]
            if rules.is_recent and uses and "thoughtSignature" not in uses[0]:
                raise RefusedError("Function call is missing a thought_signature.")
        return
    budget = body.get("thinking", {}).get("budget_tokens", 0)
    if "anthropic-version" not in headers:
        raise RefusedError("anthropic-version: header is required")
    if budget >= body["max_tokens"]:
        raise RefusedError("`max_tokens` must be greater than `thinking.budget_tokens`.")
    for name in _SAMPLING:
        if name in body and (rules.is_recent or budget):
            raise RefusedError(f"`{name}` is deprecated for this model.")
    if re.search('"(minimum|maximum|maxLength)":', json.dumps(body.get("output_config"))):
        raise RefusedError("output_config.format.schema: maximum and minimum are not supported")
    if roles[-1] == "assistant" and rules.is_recent:
        raise RefusedError(
            "This model does not support assistant message prefill. The conversation must end "
            "with a user message."
        )
    if roles[-1] == "assistant" and call.turns[-1]["content"][-1].isspace():
        raise RefusedError("final assistant content cannot end with trailing whitespace")


def _error(api, message, parameter=None):
    if api == "gemini":
        return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}
    error = {"type": "invalid_request_error", "message": message}
    if api == "messages":
        return {"type": "error", "error": error}
    return {"error": error | {"param": parameter, "code": None}}


def _chat(call, model, said, written, thought):
    message = {"role": "assistant", "content": said if isinstance(said, str) else None}
    if isinstance(said, tuple):
        function = {"name": said[0], "arguments": json.dumps(said[1])}
        message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
    cached = {"cached_tokens": call.cache_reads, "cache_write_tokens": call.cache_writes}
    return {
        **{"id": "chatcmpl-1", "object": "chat.completion", "created": 0, "model": model},
        "choices": [
            {"index": 0, "message": message, "finish_reason": "stop" if said else "length"}
        ],
        "usage": {
            "prompt_tokens": call.read,
            "completion_tokens": written,
            "total_tokens": call.read + written,
            "prompt_tokens_details": cached,
            "completion_tokens_details": {"reasoning_tokens": thought},
        },
    }


def _responses(call, model, said, written, thought):
    output = [{"type": "reasoning", "id": "rs_1", "summary": []}] * bool(thought)
    if isinstance(said, tuple):
        use = {"call_id": "call_1", "name": said[0], "arguments": json.dumps(said[1])}
        output.append({"type": "function_call", **use})
    elif said:
        content = [{"type": "output_text", "text": said, "annotations": []}]
        message = {"id": "msg_1", "role": "assistant", "status": "completed", "content": content}
        output.append({"type": "message", **message})
    cached = {"cached_tokens": call.cache_reads, "cache_write_tokens": call.cache_writes}
    return {
        **{"id": "resp_1", "object": "response", "created_at": 0, "model": model, "error": None},
        **{"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "output": output},
        "status": "completed" if said else "incomplete",
        "incomplete_details": None if said else {"reason": "max_output_tokens"},
        "usage": {
            "input_tokens": call.read,
            "output_tokens": written,
            "total_tokens": call.read + written,
            "input_tokens_details": cached,
            "output_tokens_details": {"reasoning_tokens": thought},
        },
    }


def _messages(call, model, said, written, thought):
    content = [{"type": "thinking", "thinking": "", "signature": "c2ln"}] * bool(thought)
    if isinstance(said, tuple):
        content.append({"type": "tool_use", "id": "toolu_1", "name": said[0], "input": said[1]})
    elif said:
        content.append({"type": "text", "text": said})
    return {
        **{"id": "msg_1", "type": "message", "role": "assistant", "model": model},
        "content": content,
        "stop_reason": {str: "end_turn", tuple: "tool_use"}.get(type(said), "max_tokens"),
        "usage": {
            "input_tokens": call.read - call.cache_reads - call.cache_writes,
            "cache_read_input_tokens": call.cache_reads,
            "cache_creation_input_tokens": call.cache_writes,
            "output_tokens": written,
            "output_tokens_details": {"thinking_tokens": thought},
            "service_tier": "standard",
        },
    }


def _gemini(call, model, said, written, thought):
    parts = [{"text": said}] * bool(said)
    if isinstance(said, tuple):
        parts = [{"functionCall": {"name": said[0], "args": said[1]}, "thoughtSignature": "c2ln"}]
    finish = "STOP" if said else "MAX_TOKENS"
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}],
        "modelVersion": model,
        "usageMetadata": {
            "promptTokenCount": call.read,
            "cachedContentTokenCount": call.cache_reads,
            "candidatesTokenCount": written - thought,
            "thoughtsTokenCount": thought,
            "totalTokenCount": call.read + written,
        },
    }


_REPLIES = {"chat": _chat, "responses": _responses, "messages": _messages, "gemini": _gemini}


def check_request(api, body):
    """Fails if the SDK's types refuse a value, or lack a field, at any depth."""
    if api == "gemini":  # These types forbid unknown fields themselves.
        from google.genai import types

        settings = {k: v for k, v in body.items() if k not in ("contents", "generationConfig")}
        types.GenerateContentConfig.model_validate_json(json.dumps(settings))
        types.GenerationConfig.model_validate_json(json.dumps(body["generationConfig"]))
        for turn in body["contents"]:
            types.Content.model_validate_json(json.dumps(turn))
        return
    if api == "messages":  # Its SDK has dropped these fields, which older models still take.
        body = {name: value for name, value in body.items() if name not in _SAMPLING}
    assert _listed(_request_type(api).validate_python(body)) == body


def _listed(value):
    """pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {name: _listed(inner) for name, inner in value.items()}
    return list(map(_listed, value)) if isinstance(value, list | Iterator) else value


@cache
def _request_type(api):
    if api == "messages":
        from anthropic.types.message_create_params import MessageCreateParamsNonStreaming as Body
    elif api == "chat":
        from openai.types.chat.completion_create_params import (
            CompletionCreateParamsNonStreaming as Body,
        )
    else:
        from openai.types.responses.response_create_params import (
            ResponseCreateParamsNonStreaming as Body,
        )
    return pydantic.TypeAdapter(Body)


def _reply_type(api):
    if api == "gemini":
        from google.genai.types import GenerateContentResponse as Reply
    elif api == "messages":
        from anthropic.types import Message as Reply
    elif api == "chat":
        from openai.types.chat import ChatCompletion as Reply
    else:
        from openai.types.responses import Response as Reply
    return Reply

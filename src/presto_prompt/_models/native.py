"""Anthropic's Messages, OpenAI's Responses and Gemini, to and from the form of chat completions.

This alone imports lm15, which only translates here: it has no key, and sends nothing.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache
from itertools import takewhile
from typing import Any

import lm15
from lm15.providers.base import HttpResponse

from presto_prompt._errors import InputError
from presto_prompt._models.schemas import without_limits
from presto_prompt._prompt.model import Api, Model

_CLIENTS = {"messages": lm15.AnthropicLM, "responses": lm15.OpenAILM, "gemini": lm15.GeminiLM}
_TURNS = {"messages": "messages", "responses": "input", "gemini": "contents"}
# Any other parameter is taken for one of the API's own, and is sent as it is.
_TRANSLATED = frozenset(
    """model max_tokens max_completion_tokens temperature top_p top_k stop seed frequency_penalty
    presence_penalty logprobs top_logprobs response_format tools tool_choice parallel_tool_calls
    reasoning_effort service_tier store user""".split()  # noqa: SIM905
)
_QUESTION = {"role": "user", "content": "?"}
_EMPTY = "(empty)"  # These APIs refuse an empty text.


def build(model: Model, turns: list[dict[str, Any]]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The body, and its entry for each message up to the first tool call.

    The body itself stands for a system message that has a field of its own.
    """
    calls = [call for turn in turns for call in turn.get("tool_calls", ())]
    signatures = [call.pop("extra_content", {}).get("google", {}) for call in calls]
    for turn in turns:
        if turn["content"] is not None and not turn["content"].strip():
            turn["content"] = None if "tool_calls" in turn else _EMPTY
    if turns and turns[-1]["role"] == "assistant" and turns[-1]["content"]:
        turns[-1]["content"] = turns[-1]["content"].rstrip()  # Anthropic insists.
    with _translating(model):
        request = _client(model.api).build_request(_request(model, turns), stream=False)
    body = json.loads(request.body)
    body.pop("stream", None)
    sent = body[_TURNS[model.api]]
    if model.api == "gemini":
        parts = (part for turn in sent for part in turn["parts"] if "functionCall" in part)
        for part, signed in zip(parts, signatures, strict=True):
            if signature := signed.get("thought_signature"):
                part["thoughtSignature"] = signature
    else:
        strict = {function["name"] for function in _functions(model) if function.get("strict")}
        for tool in body.get("tools", ()):
            if tool["name"] in strict or model.api == "responses":  # There it is true by default.
                tool["strict"] = tool["name"] in strict
    if model.api == "responses":
        body.setdefault("store", False)  # As in chat completions.
        for turn in sent:
            if turn.get("role") == "assistant":
                turn["content"] = turn["content"][0]["text"]
        if system := body.pop("instructions", None):  # That field takes no cache mark.
            sent.insert(0, {"role": "system", "content": system})
    own = {name: value for name, value in model.parameters.items() if name not in _TRANSLATED}
    body = _merged(own, body)
    if (budget := _budget(body)) and budget >= body["max_tokens"]:
        body["max_tokens"] += budget
    return body, [body, *sent] if turns[0]["role"] == "system" and "system" in body else sent


def thinking_budget(model: Model) -> int:
    """The most tokens that a request may be allowed beyond its limit, for thinking."""
    return _budget(build(model, [dict(_QUESTION)])[0])


def ignored(model: Model) -> list[str]:
    """The parameters that the API has no field for."""
    with _translating(model):
        changes = _client(model.api).plan(_request(model, [dict(_QUESTION)]))
    lost = {c.field.removeprefix("config.") for c in changes if c.action != "satisfied"}
    lost &= {"seed", "stop", "top_k", "frequency_penalty", "presence_penalty", "logprobs"}
    return sorted(lost | (model.parameters.keys() & _TRANSLATED) - _translated(model).keys())


def as_chat(api: Api, data: dict[str, Any]) -> dict[str, Any]:
    """The API's reply as a chat completion, which is empty if the data is no such reply."""
    if not data.keys() & {"content", "output", "candidates", "promptFeedback"}:
        return {}
    try:
        try:
            reply = _parsed(api, data)
            finish: str = reply.finish_reason
        except lm15.InvalidRequestError as error:  # Gemini withheld the reply, and billed it.
            reply = _parsed(api, {"usageMetadata": data.get("usageMetadata")})
            is_garbled = any(word in (error.provider_code or "") for word in ("MALFORMED", "CALL"))
            finish = "stop" if is_garbled else "content_filter"
        usage, counts = reply.usage, data.get("usage") or data.get("usageMetadata") or {}
        long_writes = (counts.get("cache_creation") or {}).get("ephemeral_1h_input_tokens")
        reason = data.get("stop_reason") or (data.get("incomplete_details") or {}).get("reason")
    except (lm15.LM15Error, ValueError, TypeError, AttributeError, LookupError):
        return {}
    reads, writes = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    read, written = usage.input_tokens or 0, usage.output_tokens or 0
    parts = reply.message.parts
    message = {
        field: "".join(getattr(part, "text", "") for part in parts if part.type == kind)
        for field, kind in (("content", "text"), ("reasoning", "thinking"), ("refusal", "refusal"))
    }
    calls = [{"name": p.name, "input": p.input} for p in parts if isinstance(p, lm15.ToolCallPart)]
    if reason in ("max_tokens", "max_output_tokens", "refusal"):  # Even if a tool was called.
        finish = "refusal" if reason == "refusal" else "length"
    tier = data.get("service_tier") or counts.get("service_tier") or counts.get("serviceTier")
    return {
        "model": reply.model,
        "choices": [{"message": message | {"tool_calls": calls}, "finish_reason": finish}],
        "service_tier": "fast" if counts.get("speed") == "fast" else tier,
        "usage": {
            # Anthropic counts cached tokens apart, and Gemini its thoughts.
            "prompt_tokens": read + (reads + writes) * (api == "messages"),
            "completion_tokens": written + (usage.reasoning_tokens or 0) * (api == "gemini"),
            "prompt_tokens_details": {
                "cached_tokens": reads,
                "cache_write_tokens": writes,
                "cache_write_1h_tokens": long_writes,
            },
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        },
    }


@cache
def _client(api: Api) -> Any:
    return _CLIENTS[api](api_key="unused")


@contextmanager
def _translating(model: Model) -> Iterator[None]:
    try:
        yield
    except (lm15.LM15Error, ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(
            f"The request has no form in the API of {model.name} ({error}). Write --params and "
            "tools as OpenAI's chat completions take them."
        ) from None


def _translated(model: Model) -> dict[str, Any]:
    fields = {name: value for name, value in model.parameters.items() if name in _TRANSLATED}
    if "tools" in fields:
        plain = ({k: v for k, v in given.items() if k != "strict"} for given in _functions(model))
        fields["tools"] = [{"type": "function", "function": function} for function in plain]
    match fields.get("response_format"):
        case {"json_schema": {"schema": schema} as given}:
            schema = without_limits(schema) if model.api == "messages" else schema
            kept = {name: given[name] for name in ("name", "strict") if name in given}
            wanted = {"type": "json_schema", "json_schema": kept | {"schema": schema}}
            fields["response_format"] = wanted
        case {"type": "json_object"} if model.api == "messages":
            del fields["response_format"]
    return fields


def _functions(model: Model) -> list[dict[str, Any]]:
    return [tool["function"] for tool in model.parameters.get("tools", ())]


def _request(model: Model, turns: list[dict[str, Any]]) -> lm15.Request:
    start = int(turns[0]["role"] == "system")
    plain = list(takewhile(lambda turn: turn.keys() == _QUESTION.keys(), turns[start:-1]))
    others = [*turns[:start], *turns[start + len(plain) :]]
    request = lm15.request_from_openai_chat(_translated(model) | {"messages": others})
    request = replace(request, messages=(*(_turn(**turn) for turn in plain), *request.messages))
    if model.api == "messages" and model.parameters.get("reasoning_effort") == "none":
        # Newer models think unless they are told not to.
        off: dict[str, Any] = {"thinking": {"type": "disabled"}}
        return replace(request, config=replace(request.config, extensions=off))
    return request


@lru_cache(1024)
def _turn(role: Any, content: str) -> lm15.Message:
    """A prompt's examples recur in every request, and reading them is most of the work."""
    return lm15.Message(role, (lm15.TextPart(content),))


def _parsed(api: Api, data: dict[str, Any]) -> lm15.Response:
    # With a schema in the request, lm15 would turn the reply's text into data.
    request = lm15.Request(model="unknown", messages=(lm15.Message.user("?"),))
    return _client(api).parse_response(
        request, HttpResponse(200, "", [], json.dumps(data).encode())
    )


def _budget(body: Mapping[str, Any]) -> int:
    match body:
        case {"thinking": {"budget_tokens": int(budget)}, "max_tokens": int()}:
            return budget
    return 0


def _merged(under: Any, over: Any) -> Any:
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {name: _merged(under.get(name), value) for name, value in over.items()}

"""A model behind an OpenAI-compatible endpoint."""

import asyncio
import copy
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from presto_prompt._errors import InputError
from presto_prompt._hashing import digest
from presto_prompt._messages import Message
from presto_prompt._models.access import Access
from presto_prompt._models.answers import LARGEST_ANSWER, Completion
from presto_prompt._models.base import LONGEST_REPLY, CallError, Reply, Request, Target, oversized
from presto_prompt._models.cut_input import Counts
from presto_prompt._models.explanations import explain
from presto_prompt._models.failures import ABOUT_ONE_REQUEST, Failure
from presto_prompt._models.parameters import SYSTEM_ROLE, Parameters
from presto_prompt._models.presets import PRESETS, preset_at
from presto_prompt._models.prices import Prices
from presto_prompt._models.replies import make_reply, with_calls
from presto_prompt._tool_calls import calls_text, read_calls

if TYPE_CHECKING:
    from presto_prompt._models.connection import Connection

_LONGEST_QUOTE = 300
_FORMAT = "response_format"
_TIER = "service_tier:"


class Endpoint(Target):
    """A provider's model. `price` is dollars per million input and output tokens.

    `max_tokens` is the reply-length limit that `params` sets, if it sets one.
    """

    takes_tools = True

    def __init__(
        self,
        provider: str,
        model: str,
        *,
        base_url: str | None = None,
        api_key_env: str | None = None,
        api_key: str | None = None,
        params: Mapping[str, Any] | None = None,
        price: tuple[float, float] | None = None,
        timeout: float = 120,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        if provider not in PRESETS:
            raise InputError(f"Unknown provider {provider!r}. Use one of: {', '.join(PRESETS)}.")
        if not model.strip():
            raise InputError(f"The target names no model. Write it as {provider}:NAME.")
        if not 0 < timeout < math.inf:
            raise InputError(f"The time-out must be a number of seconds above 0, not {timeout}.")
        preset = PRESETS[provider]
        self._provider = provider
        self._model = model
        self._timeout = timeout
        self._access = Access(provider, base_url, api_key_env, api_key, headers)
        self._redactor = self._access.redactor()
        # Other servers may ignore max_completion_tokens in silence, but refuse max_tokens aloud.
        is_other_server = provider == "openai" and self._access.is_custom
        length_field = "max_tokens" if is_other_server else preset.length_field
        self._parameters = Parameters(params or {}, length_field, self._redactor)
        if provider == "ollama" and self._parameters.given.get("max_completion_tokens"):
            raise InputError("Ollama ignores max_completion_tokens. Use max_tokens in --params.")
        self._server = preset_at(self._access.url) or preset
        service_tier = self._parameters.given.get("service_tier")
        if "service_tier" in self._server.ignores:
            service_tier = None
        self._prices = Prices(preset.price_list, model, price, service_tier, self._access.url)
        self._trusts_reported_cost = self._server.reports_cost and price is None
        self._dearer_tier: dict[str, str] = {}
        self._counts = Counts()
        self._parameters_work = False
        self._connection: Connection | None = None
        self.takes_format = _FORMAT not in self._server.ignores
        self.name = f"{provider}:{model}"
        self.custom_url = self._access.public_url if self._access.is_custom else None
        self.address, self.is_loopback = self._access.public_url, self._access.is_loopback
        self.api_key_env = api_key_env
        self.concurrency = preset.concurrency
        self.billed = not self._prices.is_free
        self.max_tokens = self._parameters.max_tokens

    def __repr__(self) -> str:
        return f"Endpoint({self.name!r}, base_url={self._access.public_url!r})"

    def require_key(self) -> None:
        """Raise `InputError` if the endpoint needs a key and there is no usable one."""
        self._access.headers()

    def identity(self) -> dict[str, Any]:
        headers = self._access.plain_headers()
        return {
            **({"headers": digest(headers)} if headers else {}),
            "provider": self._provider,
            "model": self._model,
            "base_url": self._access.public_url,
            "params": {"temperature": 0, **copy.deepcopy(self._parameters.given)},
        }

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return self._prices.highest_cost(input_tokens, output_tokens)

    def parameters(self, max_tokens: int) -> dict[str, Any]:
        return {"model": self._model, **self._parameters.build(max_tokens)}

    def adaptations(self) -> dict[str, str]:
        return self._parameters.adaptations | self._dearer_tier

    def restore(self, adaptations: dict[str, str]) -> None:
        for name in adaptations:
            if name.startswith(_TIER):
                self._expect_tier(name.removeprefix(_TIER))
            else:
                self._parameters.adapt(name)

    def trust_parameters(self) -> None:
        self._parameters_work = True

    def warnings(self) -> list[str]:
        warnings = []
        given = self._parameters.given
        if ignored := [name for name in self._server.ignores if given.get(name) is not None]:
            warnings.append(
                f"{self.name} ignores {' and '.join(ignored)} in --params, so replies and scores "
                "are those without it."
            )
        is_remote = self._access.is_custom and not self._access.is_loopback
        if is_remote and (seller := self._prices.borrowed_from):
            warnings.append(
                f"The prices of {self._access.url} are unknown, so {self.name} is priced from the "
                f"list of {seller}. If it costs more there, --max-cost can be passed: give --price."
            )
        return warnings

    async def complete(self, request: Request) -> Reply:
        parameters = self._parameters.build(request.max_tokens, request.temperature, request.top_p)
        messages = self._parameters.messages(request.messages)
        body = {"model": self._model, **parameters, **(request.tools or {})}
        if request.response_format and _FORMAT not in self._parameters.adaptations:
            body.setdefault(_FORMAT, request.response_format)
        body["messages"] = [_as_sent(message) for message in messages]
        if (answer := await self._connect().post(body)) is None:
            return oversized(f"{LARGEST_ANSWER // 10**6} MB")
        if (error := answer.error()) is not None:
            return self._reply_or_raise(Failure(answer, error), body)
        is_ollama = self._server is PRESETS["ollama"]
        completion = answer.completion(
            messages, request.max_tokens, self._counts, is_ollama=is_ollama
        )
        if completion is None:
            raise CallError(
                f"{self.name} answered with no chat completion ({self._quote(answer.text)}). "
                f"Check that {self._access.url} is an OpenAI-compatible address; most end in /v1.",
                "transient",
                spent=True,
            )
        self.trust_parameters()
        self._expect_tier(completion.service_tier)
        return self._reply(completion, request)

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None and connection.loop is asyncio.get_running_loop():
            await connection.close()

    def _connect(self) -> "Connection":
        if self._connection is None or self._connection.loop is not asyncio.get_running_loop():
            from presto_prompt._models.connection import Connection

            self._redactor = self._access.redactor()
            self._connection = Connection(self._access, self._redactor, self._timeout)
        return self._connection

    def _expect_tier(self, tier: str) -> None:
        """An account's own setting may put calls on a dearer tier than the one asked for."""
        if tier and self._prices.raise_to(tier):
            said = f"{self.name} is served on the {tier} tier, and is priced at that tier's rates."
            self._dearer_tier = {_TIER + tier: said}

    def _reply(self, completion: Completion, request: Request) -> Reply:
        usage: dict[str, Any] = {
            "input_tokens": completion.input_tokens,
            "output_tokens": completion.output_tokens,
            "reasoning_tokens": completion.reasoning_tokens,
            "cost": self._cost(completion),
        }
        calls = calls_text(completion.calls)
        if max(map(len, (completion.content, completion.refusal, calls))) > LONGEST_REPLY:
            return oversized(**usage)
        content = self._redactor.reply(completion.content)
        if self._server.tags_thoughts and content.lstrip().startswith("<reasoning>"):
            content = content.replace("<reasoning>", "<think>", 1)
            content = content.replace("</reasoning>", "</think>", 1)
        reply = make_reply(
            content,
            truncated=completion.finish_reason in ("length", "max_tokens", "model_length"),
            thoughts=completion.thoughts,
            **usage,
        )
        if completion.input_was_cut:
            detail = (
                f"the server cut the input to {completion.input_tokens:,} tokens; give it a longer "
                "context, which for Ollama is OLLAMA_CONTEXT_LENGTH where the server starts"
            )
            return replace(reply, text="", outcome="rejected", detail=detail)
        if completion.finish_reason.startswith("content_filter"):
            return replace(reply, text="", outcome="filtered")
        if completion.refusal or completion.finish_reason == "refusal":
            detail = self._quote(completion.refusal or reply.text)
            return replace(reply, text="", outcome="refusal", detail=detail)
        if request.tools is None:
            return reply
        return with_calls(reply, read_calls(self._redactor.reply(calls)))

    def _cost(self, completion: Completion) -> float | None:
        if self._trusts_reported_cost and completion.reported_cost is not None:
            return completion.reported_cost
        return self._prices.cost(
            completion.input_tokens,
            completion.output_tokens,
            completion.cache_reads,
            completion.cache_writes,
            tier=completion.service_tier,
        )

    def _reply_or_raise(self, failure: Failure, body: dict[str, Any]) -> Reply:
        cause = failure.cause()
        said = self._quote(f"HTTP {failure.status} {failure.message}")
        if cause in ("bad_request", "outage") and failure.refuses_system_role(body["messages"]):
            self._adapt([SYSTEM_ROLE])
        if cause == "outage" and _FORMAT in body and _FORMAT in failure.message:
            self._adapt([_FORMAT])
        if cause == "bad_request":
            refused = failure.refused(body)
            self._adapt(refused)
            self._adapt([_FORMAT] if _FORMAT in body else [])  # Not every server names it.
            if not self._parameters_work:
                raise self._invalid(refused, said, "tools" in body)
        if outcome := ABOUT_ONE_REQUEST.get(cause):
            return Reply("", outcome, cost=0.0, detail=said, answered_with_error=True)
        raise explain(cause, self.name, self._access, said, failure.retry_after())

    def _adapt(self, refused: list[str]) -> None:
        """If one of these can be avoided, do so and have the request sent again."""
        # Some models take either temperature or top_p, and temperature matters more.
        for name in sorted(refused, key=lambda name: name != "top_p"):
            if adaptation := self._parameters.adapt(name):
                raise CallError(adaptation, "adapted")

    def _invalid(self, refused: list[str], said: str, has_tools: bool) -> CallError:
        users = " and ".join(name for name in refused if name in self._parameters.given)
        remedy = (
            f"Change or remove {users} in --params."
            if users
            else "Check the model's name, --params and --max-tokens."
        )
        if has_tools and not users:
            remedy += " The request has tools: check them, and that the model can call tools."
        return CallError(f"{self.name} refuses the request ({said}). {remedy}", "invalid")

    def _quote(self, text: str) -> str:
        """A server's words as one short line, with no secret and no control character."""
        printable = (
            letter if letter.isprintable() else " " for letter in self._redactor.message(text)
        )
        line = " ".join("".join(printable).split()).rstrip(".")
        return line if len(line) <= _LONGEST_QUOTE else line[:_LONGEST_QUOTE] + "…"


def _as_sent(message: Message) -> Mapping[str, Any]:
    """Some servers refuse an empty text beside tool calls, and all take null."""
    is_only_calls = "tool_calls" in message and not message["content"]
    return {**message, "content": None} if is_only_calls else message

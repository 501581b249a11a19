"""A model behind an OpenAI-compatible endpoint."""

import asyncio
import copy
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from presto_prompt._errors import InputError
from presto_prompt._targets.access import Access
from presto_prompt._targets.answers import Completion
from presto_prompt._targets.base import CallError, Outcome, Reply, Request, Target
from presto_prompt._targets.failures import Cause, Failure
from presto_prompt._targets.parameters import Parameters
from presto_prompt._targets.presets import PRESETS
from presto_prompt._targets.prices import Prices
from presto_prompt._targets.redaction import Redactor
from presto_prompt._targets.replies import make_reply

if TYPE_CHECKING:
    from presto_prompt._targets.connection import Connection

_LONGEST_QUOTE = 300
_COSTS_ONE_ROW: dict[Cause, Outcome] = {
    "filtered": "filtered",
    "too_long": "rejected",
    "out_of_tokens": "truncated",
}


class Endpoint(Target):
    """A provider's model. `price` is dollars per million input and output tokens.

    `max_tokens` is the reply-length limit that `params` sets, if it sets one.
    """

    def __init__(
        self,
        provider: str,
        model: str,
        *,
        base_url: str | None = None,
        api_key_env: str | None = None,
        params: Mapping[str, Any] | None = None,
        price: tuple[float, float] | None = None,
        timeout: float = 120,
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
        self._access = Access(provider, base_url, api_key_env)
        self._redactor = Redactor(self._access.secrets())
        # Other servers may ignore max_completion_tokens in silence, but refuse max_tokens aloud.
        is_other_server = provider == "openai" and self._access.is_custom
        length_field = "max_tokens" if is_other_server else preset.length_field
        self._parameters = Parameters(params or {}, length_field, self._redactor)
        if provider == "ollama" and self._parameters.given.get("max_completion_tokens"):
            raise InputError("Ollama ignores max_completion_tokens. Use max_tokens in --params.")
        service_tier = self._parameters.given.get("service_tier")
        self._prices = Prices(preset.price_list, model, price, service_tier)
        self._trusts_reported_cost = preset.reports_cost and price is None
        self._connection: Connection | None = None
        self.name = f"{provider}:{model}"
        self.concurrency = preset.concurrency
        self.billed = preset.price_list is not None or price is not None
        self.max_tokens = self._parameters.max_tokens

    def __repr__(self) -> str:
        return f"Endpoint({self.name!r}, base_url={self._access.public_url!r})"

    def require_key(self) -> None:
        """Raise `InputError` if the endpoint needs a key and there is no usable one."""
        self._access.headers()

    def identity(self) -> dict[str, Any]:
        return {
            "provider": self._provider,
            "model": self._model,
            "base_url": self._access.public_url,
            "params": {"temperature": 0, **copy.deepcopy(self._parameters.given)},
        }

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        return self._prices.cost(input_tokens, output_tokens)

    def parameters(self, max_tokens: int) -> dict[str, Any]:
        return {"model": self._model, **self._parameters.build(max_tokens)}

    def adaptations(self) -> dict[str, str]:
        return dict(self._parameters.adaptations)

    def restore(self, adaptations: dict[str, str]) -> None:
        for name in adaptations:
            self._parameters.adapt(name)

    async def complete(self, request: Request) -> Reply:
        parameters = self._parameters.build(request.max_tokens, request.temperature, request.top_p)
        body = {"model": self._model, **parameters, "messages": request.messages}
        answer = await self._connect().post(body)
        if (error := answer.error()) is not None:
            return self._reply_or_raise(Failure(answer, error), body)
        if (completion := answer.completion(request.messages, request.max_tokens)) is None:
            raise CallError(
                f"{self.name} answered with no chat completion ({self._quote(answer.text)}). "
                f"Check that {self._access.url} is an OpenAI-compatible address; most end in /v1.",
                "transient",
                spent=True,
            )
        return self._reply(completion)

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None and connection.loop is asyncio.get_running_loop():
            await connection.close()

    def _connect(self) -> "Connection":
        if self._connection is None or self._connection.loop is not asyncio.get_running_loop():
            from presto_prompt._targets.connection import Connection

            self._redactor = Redactor(self._access.secrets())
            self._connection = Connection(self._access, self._redactor, self._timeout)
        return self._connection

    def _reply(self, completion: Completion) -> Reply:
        reply = make_reply(
            self._redactor.reply(completion.content),
            truncated=completion.finish_reason in ("length", "max_tokens", "model_length"),
            thoughts=completion.thoughts,
            input_tokens=completion.input_tokens,
            output_tokens=completion.output_tokens,
            reasoning_tokens=completion.reasoning_tokens,
            cost=self._cost(completion),
        )
        if completion.finish_reason.startswith("content_filter"):
            return replace(reply, text="", outcome="filtered")
        if completion.refusal or completion.finish_reason == "refusal":
            detail = self._quote(completion.refusal or reply.text)
            return replace(reply, text="", outcome="refusal", detail=detail)
        return reply

    def _cost(self, completion: Completion) -> float | None:
        if self._trusts_reported_cost and completion.reported_cost is not None:
            return completion.reported_cost
        return self._prices.cost(
            completion.input_tokens,
            completion.output_tokens,
            completion.cache_reads,
            completion.cache_writes,
        )

    def _reply_or_raise(self, failure: Failure, body: dict[str, Any]) -> Reply:
        cause = failure.cause()
        said = self._quote(f"HTTP {failure.status} {failure.message}")
        if outcome := _COSTS_ONE_ROW.get(cause):
            return Reply("", outcome, cost=0.0, detail=said, answered_with_error=True)
        if cause == "bad_request":
            raise self._adapt(failure.refused(body), said)
        raise self._explain(cause, said, failure.retry_after())

    def _adapt(self, refused: list[str], said: str) -> CallError:
        # Some models take either temperature or top_p, and temperature matters more.
        for name in sorted(refused, key=lambda name: name != "top_p"):
            if adaptation := self._parameters.adapt(name):
                return CallError(adaptation, "adapted")
        users = " and ".join(name for name in refused if name in self._parameters.given)
        remedy = (
            f"Change or remove {users} in --params."
            if users
            else "Check the model's name, --params and --max-tokens."
        )
        return CallError(f"{self.name} refuses the request ({said}). {remedy}", "invalid")

    def _explain(self, cause: Cause, said: str, retry_after: float | None) -> CallError:
        url = self._access.url
        match cause:
            case "key":
                remedy = self._access.key_remedy()
                return CallError(f"{self.name} denies access ({said}). {remedy}", "denied")
            case "quota":
                return CallError(
                    f"{self.name} has no quota left ({said}). Add credit, raise the account's "
                    "limit or wait for it to reset.",
                    "denied",
                )
            case "rate":
                return CallError(
                    f"{self.name} limits the rate of requests ({said}). If this lasts, lower "
                    "--concurrency.",
                    "throttled",
                    retry_after=retry_after,
                )
            case "redirect":
                return CallError(
                    f"{url} redirects elsewhere ({said}), and a key never follows a redirect. "
                    "Pass the final address as --base-url.",
                    "invalid",
                )
            case "not_found":
                return CallError(
                    f"{self.name} was not found at {url} ({said}). Check the model's name and "
                    "the base URL; most end in /v1.",
                    "invalid",
                )
        return CallError(
            f"{self.name} failed on the server's side ({said}). If this lasts, check the "
            "provider's status or the server's log.",
            "transient",
            retry_after=retry_after,
        )

    def _quote(self, text: str) -> str:
        """A server's words as one short line, with no secret and no control character."""
        printable = (
            letter if letter.isprintable() else " " for letter in self._redactor.message(text)
        )
        line = " ".join("".join(printable).split()).rstrip(".")
        return line if len(line) <= _LONGEST_QUOTE else line[:_LONGEST_QUOTE] + "…"

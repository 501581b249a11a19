"""Any Python callable, sync or async, as a target."""

import asyncio
import copy
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from presto_prompt._callables import source_hash
from presto_prompt._images import with_parts
from presto_prompt._messages import estimate_tokens, tokens_of_tools
from presto_prompt._models.base import LONGEST_REPLY, CallError, Reply, Request, Target, oversized
from presto_prompt._models.own_client import is_async
from presto_prompt._models.replies import make_reply, with_calls
from presto_prompt._models.vision import has_images
from presto_prompt._tool_calls import calls_text, read_calls

_BUGS = (TypeError, AttributeError, NameError, LookupError, ImportError, AssertionError)
_USAGE = "A target takes a list of {role, content} messages and returns the reply as a str."
_PARTS = "With an image, the content is a list of parts, as in OpenAI's chat completions."


class FunctionTarget(Target):
    """A function from messages to a reply. A parameter annotated `str` gets them as one text.

    With a parameter named `tools`, it gets a request's tools, and may return calls.
    """

    def __init__(
        self, function: Callable[..., Any], name: str | None, price: tuple[float, ...] | None
    ) -> None:
        self._function, self._price = function, price
        self._is_async = is_async(function)
        parameters = _parameters(function)
        self._takes_text = bool(parameters) and parameters[0].annotation in (str, "str")
        self.takes_images = not self._takes_text
        self.takes_tools = any(parameter.name == "tools" for parameter in parameters[1:])
        self._needs_tools = any(p.name == "tools" and p.default is p.empty for p in parameters[1:])
        self._threads: ThreadPoolExecutor | None = None
        self.name = name or getattr(function, "__qualname__", type(function).__name__)
        self.concurrency = 8 if self._is_async else 1  # A plain function may not be thread-safe.

    def identity(self) -> None:
        """Nothing tells when a function's behaviour changes, so its replies are never cached."""

    def fingerprint(self) -> object:
        return [self.name, source_hash(self._function)]

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        if self._price is None:
            return None
        return (input_tokens * self._price[0] + output_tokens * self._price[1]) / 1e6

    async def complete(self, request: Request) -> Reply:
        text = "\n\n".join(message["content"] for message in request.messages)
        call = partial(
            self._function,
            text if self._takes_text else with_parts(copy.deepcopy(request.messages)),
        )
        if self._needs_tools or (self.takes_tools and request.tools):
            call = partial(call, tools=copy.deepcopy((request.tools or {}).get("tools", [])))
        try:
            answer = await self._call(call)
        except Exception as error:
            said = f"{self.name} raised {type(error).__name__}: {error}."
            if isinstance(error, _BUGS):
                usage = f"{_USAGE} {_PARTS}" if has_images(request.messages) else _USAGE
                raise CallError(f"{said} {usage}", "invalid") from error
            raise CallError(said, "transient", spent=True) from error
        calls = []
        if request.tools is not None and not isinstance(answer, str):
            calls = read_calls(answer)
            answer = None if calls or answer == [] else answer
        if not isinstance(answer, str | None):
            raise CallError(f"{self.name} returned a {type(answer).__name__}. {_USAGE}", "invalid")
        read = estimate_tokens(text) + tokens_of_tools(request.tools)
        written = estimate_tokens(whole := calls_text(calls) if calls else answer or "")
        cost = self.price(read, written)
        if len(whole) > LONGEST_REPLY:
            return oversized(input_tokens=read, output_tokens=written, cost=cost)
        reply = make_reply(
            answer, truncated=False, input_tokens=read, output_tokens=written, cost=cost
        )
        return reply if request.tools is None else with_calls(reply, calls)

    async def close(self) -> None:
        if self._threads is not None:
            self._threads.shutdown(wait=False, cancel_futures=True)

    async def _call(self, call: Callable[[], Any]) -> object:
        if self._is_async:
            return await call()
        self._threads = self._threads or ThreadPoolExecutor(self.concurrency)
        loop = asyncio.get_running_loop()
        answer = await loop.run_in_executor(self._threads, call)
        return await answer if inspect.isawaitable(answer) else answer


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return []

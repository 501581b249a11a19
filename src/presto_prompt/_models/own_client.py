"""A user's program that calls its own model, as a target. One request is one whole rollout."""

import asyncio
import inspect
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from presto_prompt._callables import definition, source_hash, users_traceback
from presto_prompt._images import with_urls
from presto_prompt._models.base import LONGEST_REPLY, CallError, Reply, Request, Target, oversized


class OwnClient(Target):
    """A request's one message holds the prompts and the inputs, as JSON."""

    takes_images = True

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.name = function, definition(function).__qualname__
        self.concurrency = 8 if is_async(function) else 1  # It may not be thread-safe.

    def identity(self) -> None:
        """Nothing tells when its behaviour changes, so its answers are never cached."""

    def fingerprint(self) -> object:
        return [self.name, source_hash(self._function)]

    async def complete(self, request: Request) -> Reply:
        """A bug's traceback is the reply's `detail`. What looks like an outage is retried."""
        prompts, inputs = json.loads(request.messages[0]["content"])
        arguments = prompts, {name: with_urls(text) for name, text in inputs.items()}
        try:
            if is_async(self._function):
                answer = await self._function(*arguments)
            else:
                answer = await in_own_thread(partial(self._function, *arguments))
        except (Exception, SystemExit) as error:
            if _is_an_outage(error):
                said = f"{self.name} raised {type(error).__name__}: {error}."
                raise CallError(said, "transient", spent=True) from error
            return Reply("", "empty", detail=users_traceback(error))
        if len(text := as_answer(answer)) > LONGEST_REPLY:
            return oversized()
        return Reply(text, "ok" if text else "empty")


async def in_own_thread(function: Callable[[], Any]) -> Any:
    """It may wait there for what a shared pool must compute, and cannot hold up the exit."""
    done = Future[Any]()

    def work() -> None:
        done.set_running_or_notify_cancel()
        try:
            done.set_result((function(), None))
        except BaseException as error:  # A future cannot carry every kind, such as StopIteration.
            done.set_result((None, error))

    threading.Thread(target=work, daemon=True).start()
    result, error = await asyncio.wrap_future(done)
    if error is not None:
        raise error
    return result


def is_async(function: Callable[..., Any]) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def as_answer(value: object) -> str:
    """What a function returned, as the text to grade."""
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value).strip()


def _is_an_outage(error: BaseException) -> bool:
    """By what HTTP clients' errors have in common, since the client is not ours to know."""
    status = getattr(error, "status_code", None)
    is_named_so = any(word in type(error).__name__ for word in ("Timeout", "Connect", "RateLimit"))
    return is_named_so or (isinstance(status, int) and (status == 429 or status >= 500))

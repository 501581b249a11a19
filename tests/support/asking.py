"""Send single requests to a target from synchronous tests."""

import asyncio

from presto_prompt._models.base import CallError, Request
from presto_prompt._models.endpoint import Endpoint
from support.server import ScriptedServer

QUESTION = Request([{"role": "user", "content": "Plural of cat?"}], max_tokens=32)


def ask_together(target, requests):
    """The reply or `CallError` of each request, all sent at once."""

    async def attempt(request):
        try:
            return await target.complete(request)
        except CallError as error:
            return error

    async def attempt_all():
        try:
            return await asyncio.gather(*map(attempt, requests))
        finally:
            await target.close()

    return asyncio.run(attempt_all())


def ask(target, request=QUESTION):
    return ask_together(target, [request])[0]


def result_of(action, provider="openai", model="model", **settings):
    """What an endpoint makes of a server that always does this."""
    with ScriptedServer(lambda body, index: action) as server:
        result = ask(Endpoint(provider, model, base_url=server.url, **settings))
    assert len(server.requests) == 1
    return result

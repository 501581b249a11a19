"""A reply past the limit costs its own row."""

import gzip

import httpx2
import pytest
from support import tasks
from support.asking import ask, result_of
from support.server import Completion, Raw, ScriptedServer

from presto_prompt import evaluate
from presto_prompt._models.endpoint import Endpoint


@pytest.mark.parametrize(
    ("huge", "limit"),
    [
        (lambda: "word " * 200_001, "1,000,000 characters"),
        (lambda: Completion("red", message={"padding": "x" * 16_000_000}), "16 MB"),
    ],
)
def test_an_endpoints_huge_reply_is_asked_once_and_fails_its_row(huge, limit):
    def script(body, index):
        return huge() if tasks.item_in(body["messages"]) == 7 else "red"

    with ScriptedServer(script) as server:
        result = evaluate(tasks.rows(30), target="openai:m", base_url=server.url, quiet=True)
    assert (result.scores[0].outcomes["ok"], result.calls, server.billed) == (29, 30, 30)
    assert limit in " ".join(result.warnings)


def test_a_functions_huge_reply_fails_its_row():
    def target(messages):
        return "x" * 1_000_001 if tasks.item_in(messages) == 7 else "red"

    result = evaluate(tasks.rows(30), target=target, quiet=True)
    assert result.scores[0].outcomes["ok"] == 29
    assert "1,000,000 characters" in " ".join(result.warnings)


def test_a_reply_at_the_limit_is_read_whole():
    assert len(result_of("猫" * 1_000_000).text) == 1_000_000


def test_a_huge_or_deeply_nested_error_is_still_an_error():
    assert result_of(Raw("x" * 20_000_000, 503)).kind == "transient"
    assert result_of(Raw("[" * 100_000, 503)).kind == "transient"


def test_the_limit_is_on_the_unpacked_answer(monkeypatch):
    async def packed(self, request):
        stream = httpx2.ByteStream(gzip.compress(b" " * 20_000_000))
        return httpx2.Response(200, headers={"Content-Encoding": "gzip"}, stream=stream)

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", packed)
    with ScriptedServer(tasks.script) as server:
        assert "16 MB" in ask(Endpoint("openai", "m", base_url=server.url)).detail

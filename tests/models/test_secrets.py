import asyncio
import base64
import logging
import traceback

import pytest
from support.asking import QUESTION, ask, result_of
from support.server import Completion, Drop, HttpError, Raw, ScriptedServer

from presto_prompt._errors import InputError
from presto_prompt._models.endpoint import Endpoint

KEY = "sk-Tr0ub4dor/and+3"
MARK = "Tr0ub4dor"


@pytest.fixture(autouse=True)
def key(monkeypatch, caplog):
    monkeypatch.setenv("MY_KEY", KEY)
    caplog.set_level(logging.DEBUG)


@pytest.fixture
def server():
    with ScriptedServer(lambda body, index: "cats") as server:
        yield server


def shown(result):
    if isinstance(result, Exception):
        return repr(result) + "".join(traceback.format_exception(result))
    return repr(result)


@pytest.mark.parametrize(("variable", "sent"), [(None, None), ("MY_KEY", f"Bearer {KEY}")])
def test_a_custom_server_gets_only_the_key_named_for_it(server, monkeypatch, variable, sent):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: ambient\nX-Gateway: ambient")
    with ScriptedServer(lambda body, index: "dogs") as other:
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, other.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        reply = ask(Endpoint("openai", "model", base_url=server.url, api_key_env=variable))
    assert (reply.text, other.requests) == ("cats", [])
    assert server.requests[0].headers.get("authorization") == sent
    assert "ambient" not in repr(server.requests)


def test_a_cookie_is_not_sent_back():
    async def ask_twice(endpoint):
        for _ in range(2):
            await endpoint.complete(QUESTION)
        await endpoint.close()

    answer = Raw({"choices": [{"message": {"content": "cats"}}]}, headers={"Set-Cookie": "id=1"})
    with ScriptedServer(lambda body, index: answer) as server:
        asyncio.run(ask_twice(Endpoint("openai", "model", base_url=server.url)))
    assert ["cookie" in request.headers for request in server.requests] == [False, False]


def test_a_redirect_is_not_followed(server):
    redirect = Raw("", 307, {"Location": f"{server.url}/chat/completions"})
    error = result_of(redirect, api_key_env="MY_KEY")
    assert (error.kind, server.requests) == ("invalid", [])
    assert server.url in str(error)


@pytest.mark.parametrize(
    "action",
    [
        f"Your key is {KEY}",
        Completion(None, message={"refusal": f"Not with {KEY}"}),
        HttpError(401, f"Incorrect key {KEY}", headers={"x-request-id": KEY}),
        HttpError(400, f"Filtered for {KEY}", code="content_filter"),
        HttpError(500, "x" * 278 + KEY),
        HttpError(200, f"No upstream for {KEY}"),
        Raw(f"<html>{KEY}</html>"),
        Raw(r'{"echo": "sk-Tr0ub4dor\/and+3"}'),
        Raw("", 302, {"Location": "/login?key=sk-Tr0ub4dor%2Fand%2B3"}),
        Raw("", headers={f"broken header {KEY}": "x"}),
    ],
)
def test_an_echoed_key_is_masked(action, caplog):
    text = shown(result_of(action, api_key_env="MY_KEY"))
    assert "[secret]" in text
    assert MARK not in text + caplog.text


@pytest.mark.parametrize("action", [Drop(), HttpError(401)])
def test_no_error_that_holds_the_request_is_chained(action):
    error = result_of(action, api_key_env="MY_KEY")
    assert (error.__cause__, error.__context__) == (None, None)
    assert ("Check the key in MY_KEY" in str(error)) == (error.kind == "denied")


def test_a_placeholder_key_does_not_corrupt_replies(monkeypatch):
    monkeypatch.setenv("MY_KEY", "none")
    assert result_of("none", api_key_env="MY_KEY").text == "none"
    error = result_of(HttpError(401, "key none is nonexistent"), api_key_env="MY_KEY")
    assert "key [secret] is nonexistent" in str(error)


def test_credentials_in_the_url_are_sent_and_never_shown(caplog):
    token = base64.b64encode(f"me:{MARK}@1".encode()).decode()
    echo = HttpError(401, f"{token} {MARK}@1 {MARK}-2")
    with ScriptedServer(lambda body, index: echo) as server:
        url = server.url.replace("//", f"//me:{MARK}%401@") + f"?api-key={MARK}-2"
        endpoint = Endpoint("openai", "model", base_url=url)
        error = ask(endpoint)
    assert server.requests[0].headers["authorization"] == f"Basic {token}"
    assert server.requests[0].path == f"/v1/chat/completions?api-key={MARK}-2"
    assert endpoint.identity()["base_url"] == server.url
    assert "api-key=[secret]" in caplog.text
    everything = shown(error) + repr(endpoint) + repr(vars(endpoint)) + caplog.text
    assert MARK not in everything
    assert token not in everything


@pytest.mark.parametrize(
    "settings",
    [
        {"api_key_env": KEY},
        {"api_key_env": f"gsk_{MARK}0123456789abcdef"},
        {"base_url": f"htp://me:{MARK}@box/v1"},
        {"base_url": f"http://me:{MARK}/x@box/v1"},
        {"base_url": f"http://{MARK}#x@box/v1"},
        {"base_url": f"http://me:{MARK}@box/v1", "api_key_env": "MY_KEY"},
        {"params": {"api_key": MARK}},
        {"params": {"extra_headers": {"X-Gateway": MARK}}},
        {"params": {"data_sources": [{"authentication": {"key": MARK}}]}},
        {"params": {"user": KEY}, "api_key_env": "MY_KEY"},
    ],
)
def test_a_misplaced_key_is_refused_and_not_repeated(settings):
    with pytest.raises(InputError) as caught:
        Endpoint("openai", "model", **settings)
    assert MARK not in shown(caught.value)


def test_a_schema_may_have_a_field_called_password():
    params = {"response_format": {"json_schema": {"properties": {"password": {"type": "string"}}}}}
    assert Endpoint("ollama", "model", params=params).parameters(8).items() >= params.items()


def test_a_key_is_trimmed_and_a_broken_one_refused(server, monkeypatch):
    monkeypatch.setenv("MY_KEY", f" {KEY}\r\n")
    endpoint = Endpoint("openai", "model", base_url=server.url, api_key_env="MY_KEY")
    ask(endpoint)
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    monkeypatch.setenv("MY_KEY", f"{KEY}\nmore")
    with pytest.raises(InputError, match="MY_KEY holds a line break") as caught:
        endpoint.require_key()
    assert MARK not in shown(caught.value)

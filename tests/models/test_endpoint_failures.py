import socket
from types import SimpleNamespace

import pytest
from support.asking import ask, result_of
from support.server import Completion, Drop, Hang, HttpError, Raw, error_in_200

from presto_prompt._models import failures
from presto_prompt._models.endpoint import Endpoint


def gemini_limit(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "37s"}]
    error = {"code": 429, "message": "You exceeded your current quota", "details": details}
    return Raw([{"error": error}], 429)


@pytest.mark.parametrize(
    ("action", "kind", "words"),
    [
        (HttpError(500), "transient", "HTTP 500 scripted error"),
        (HttpError(529, "Overloaded"), "transient", "Overloaded"),
        (HttpError(408), "transient", "HTTP 408"),
        (Raw("<h1>Bad\n\x1b gateway</h1>", 502), "transient", "<h1>Bad gateway</h1>"),
        (error_in_200("Upstream died"), "transient", "Upstream died"),
        (error_in_200(code="server_error"), "transient", "scripted error"),
        (Raw({"error": "out of memory"}), "transient", "out of memory"),
        (Completion("half", "error"), "transient", "ended with an error"),
        (Completion("half", "insufficient_system_resource"), "transient", "ended with an error"),
        (HttpError(498, "Flex tier capacity exceeded"), "transient", "HTTP 498"),
        (HttpError(429, "Rate limit reached on tokens per min"), "throttled", "--concurrency"),
        (
            HttpError(404, "This model is only supported in v1/responses"),
            "adapted",
            "Responses API",
        ),
        (HttpError(404, "This is not a chat model"), "adapted", "Responses API"),
        (error_in_200(code=429), "throttled", "--concurrency"),
        (error_in_200(code=402), "denied", "Add credit"),
        (HttpError(429), "throttled", "--concurrency"),
        (gemini_limit("GenerateRequestsPerMinutePerProject"), "throttled", "current quota"),
        (gemini_limit("GenerateRequestsPerDayPerProject"), "denied", "no quota left"),
        (HttpError(429, type="insufficient_quota"), "denied", "no quota left"),
        (HttpError(429, code="credit_balance_exhausted"), "denied", "no quota left"),
        (HttpError(429, code="project_spend_limit_exceeded"), "denied", "no quota left"),
        (HttpError(429, code="organization_usage_limit_exceeded"), "denied", "no quota left"),
        (HttpError(429, code="enforced_spend_limit_reached"), "denied", "no quota left"),
        (HttpError(400, "Your credit balance is too low"), "denied", "Add credit"),
        (HttpError(402), "denied", "Add credit"),
        (HttpError(401), "denied", "--api-key-env"),
        (HttpError(403), "denied", "--api-key-env"),
        (Raw([{"error": {"message": "API key not valid."}}], 400), "denied", "--api-key-env"),
        (HttpError(404, "No such model"), "invalid", "model's name"),
        (HttpError(400, "Roles must alternate"), "invalid", "Roles must alternate"),
        (Raw({"object": "error", "message": "Bad role"}, 400), "invalid", "(HTTP 400 Bad role)"),
        (HttpError(400, "x" * 5000), "invalid", "x…)"),
    ],
)
def test_an_answered_error_is_classified_and_not_spent(action, kind, words):
    error = result_of(action)
    assert (error.kind, error.spent) == (kind, False)
    assert words in str(error)


@pytest.mark.parametrize(
    "action",
    [
        Drop(),
        Raw('{"choices": [', headers={"Content-Length": 99, "Connection": "close"}),
        Raw("not gzip", headers={"Content-Encoding": "gzip"}),
        Raw("<html>Sign in</html>"),
        Raw(""),
        Raw([1]),
        Raw({"choices": []}),
        Raw({"choices": None}),
        Raw({"choices": [{"message": "cats"}]}),
        Completion(7),
    ],
)
def test_a_lost_or_unreadable_answer_is_spent(action):
    error = result_of(action)
    assert (error.kind, error.spent) == ("transient", True)


def test_a_time_out_is_spent():
    error = result_of(Hang(), timeout=1)
    assert (error.kind, error.spent) == ("transient", True)
    assert "no answer in 1 seconds" in str(error)


def test_a_refused_connection_was_never_sent():
    with socket.socket() as bound_but_deaf:
        bound_but_deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound_but_deaf.getsockname()[1]}/v1"
        error = ask(Endpoint("openai", "model", base_url=url))
    assert (error.kind, error.spent) == ("transient", False)
    assert f"Cannot connect to {url}" in str(error)


@pytest.mark.parametrize(
    ("action", "seconds"),
    [
        (HttpError(429), None),
        (HttpError(429, headers={"Retry-After": "3"}), 3),
        (HttpError(503, headers={"Retry-After": "600"}), 600),
        (HttpError(429, headers={"Retry-After": "3", "retry-after-ms": "250"}), 0.25),
        (HttpError(429, headers={"Retry-After": "Thu, 01 Jan 1970 00:02:00 GMT"}), 20),
        (HttpError(429, headers={"Retry-After": "soon"}), None),
        (HttpError(429, headers={"Retry-After": "inf"}), None),
        (HttpError(429, "Please try again in 120ms."), 0.12),
        (gemini_limit("GenerateRequestsPerMinutePerProject"), 37),
    ],
)
def test_retry_after(monkeypatch, action, seconds):
    monkeypatch.setattr(failures, "time", SimpleNamespace(time=lambda: 100))
    assert result_of(action).retry_after == seconds

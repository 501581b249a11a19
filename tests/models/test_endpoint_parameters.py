import threading

import pytest
from support.asking import QUESTION, ask, ask_together, result_of
from support.server import HttpError, Raw, ScriptedServer

from presto_prompt import evaluate
from presto_prompt._errors import InputError
from presto_prompt._models.base import Request
from presto_prompt._models.endpoint import Endpoint
from presto_prompt._prompt.roles import fold_system

USE_OTHER_NAME = (
    "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
)


def reasoning_model(body, index):
    if "max_tokens" in body:
        return HttpError(400, USE_OTHER_NAME, code="unsupported_parameter", param="max_tokens")
    if "temperature" in body:
        return HttpError(400, "Only 1 is supported", code="unsupported_value", param="temperature")
    return "cats"


def test_the_users_parameters_reach_the_server():
    params = {"temperature": 0.7, "top_k": 5, "extra_body": {"min_p": 0.1}, "n": 1, "stream": False}
    with ScriptedServer(lambda body, index: "cats") as server:
        ask(Endpoint("openai", "model", base_url=server.url, params=params))
    assert server.requests[0].body == {
        "model": "model",
        "messages": QUESTION.messages,
        "max_tokens": 32,
        "temperature": 0.7,
        "top_k": 5,
        "min_p": 0.1,
    }


def test_null_leaves_a_default_out_but_not_the_limit():
    endpoint = Endpoint("ollama", "model", params={"temperature": None, "max_tokens": None})
    assert endpoint.parameters(32) == {"model": "model", "max_tokens": 32}


@pytest.mark.parametrize("name", ["max_tokens", "max_completion_tokens"])
def test_a_limit_in_the_parameters_is_exposed_and_never_exceeds_the_requests(name):
    endpoint = Endpoint("openai", "model", params={name: 100})
    assert endpoint.max_tokens == 100
    assert endpoint.parameters(32) == {"model": "model", "temperature": 0, name: 32}
    assert endpoint.parameters(500)[name] == 100


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n": 2}, "cannot set n"),
        ({"extra_body": {"n": 2}}, "cannot set n"),
        ({"stream": True}, "cannot set stream"),
        ({"messages": []}, "cannot set messages"),
        ({"model": "dearer"}, "cannot set model"),
        ({"n_predict": 9000}, "Use max_tokens"),
        ({"max_tokens": -1}, "above 0"),
        ({"max_tokens": "9"}, "whole number"),
        ({"max_tokens": 9, "max_completion_tokens": 9}, "Keep one"),
        ({"stop": {1, 2}}, "JSON object"),
    ],
)
def test_parameters_that_would_break_the_cap_or_the_parsing(params, message):
    with pytest.raises(InputError, match=message):
        Endpoint("openai", "model", params=params)


def test_refused_defaults_are_adapted_and_restored_without_changing_identity():
    with ScriptedServer(reasoning_model) as server:
        endpoint = Endpoint("openai", "unfamiliar", base_url=server.url)
        identity = endpoint.identity()
        first, second, third = (ask(endpoint) for _ in range(3))
        assert (first.kind, first.spent, second.kind) == ("adapted", False, "adapted")
        assert third.text == "cats"
        assert endpoint.parameters(32) == {"model": "unfamiliar", "max_completion_tokens": 32}
        assert endpoint.adaptations() == {"max_tokens": str(first), "temperature": str(second)}
        assert endpoint.identity() == identity

        resumed = Endpoint("openai", "unfamiliar", base_url=server.url)
        resumed.restore(endpoint.adaptations())
        assert ask(resumed).text == "cats"


def test_requests_in_flight_adapt_the_same_way():
    all_arrived = threading.Barrier(8)

    def script(body, index):
        all_arrived.wait(timeout=60)
        return HttpError(400, USE_OTHER_NAME) if "max_tokens" in body else "cats"

    with ScriptedServer(script) as server:
        endpoint = Endpoint("openai", "model", base_url=server.url)
        assert {error.kind for error in ask_together(endpoint, [QUESTION] * 8)} == {"adapted"}
        assert {reply.text for reply in ask_together(endpoint, [QUESTION] * 8)} == {"cats"}


def test_a_server_that_refuses_everything_is_not_asked_for_ever():
    refusal = HttpError(400, "Unsupported: temperature, max_tokens, max_completion_tokens")
    with ScriptedServer(lambda body, index: refusal) as server:
        endpoint = Endpoint("openai", "model", base_url=server.url)
        assert [ask(endpoint).kind for _ in range(3)] == ["adapted", "adapted", "invalid"]


@pytest.mark.parametrize(
    "refusal",
    [
        HttpError(400, "`temperature` is deprecated for this model."),
        Raw({"detail": [{"loc": ["body", "temperature"], "msg": "must be above 0"}]}, 422),
        Raw({"object": "error", "message": {"detail": [{"loc": ["temperature"]}]}}, 422),
        Raw({"error": {"message": "Provider error", "metadata": {"raw": "no temperature"}}}, 400),
    ],
)
def test_temperature_is_adapted_however_the_server_words_it(refusal):
    assert str(result_of(refusal)).startswith("The server refuses temperature")


@pytest.mark.parametrize(
    "refusal",
    [
        HttpError(400, "max_tokens is too large: 32", param="max_tokens"),
        HttpError(400, "Unknown role in {'temperature': 0, 'max_tokens': 32}"),
    ],
)
def test_other_errors_adapt_nothing(refusal):
    assert result_of(refusal).kind == "invalid"


@pytest.mark.parametrize("name", ["temperature", "max_tokens", "stop"])
def test_a_refused_parameter_of_the_user_is_invalid(name):
    error = result_of(HttpError(400, f"Unsupported parameter: '{name}'"), params={name: 1})
    assert error.kind == "invalid"
    assert f"remove {name} in --params" in str(error)


NEEDS_JSON = HttpError(400, "'messages' must contain the word 'json' to use 'response_format'")


def test_once_the_parameters_have_worked_a_refusal_costs_one_request():
    params = {"response_format": {"type": "json_object"}}
    with ScriptedServer(lambda body, index: "{}" if index == 1 else NEEDS_JSON) as server:
        endpoint, resumed = (
            Endpoint("openai", "m", base_url=server.url, params=params) for _ in "12"
        )
        before, _, after = (ask(endpoint) for _ in range(3))
        resumed.trust_parameters()
        assert ask(resumed) == after
    assert before.kind == "invalid"
    assert (after.outcome, after.answered_with_error, after.cost) == ("rejected", True, 0)
    assert after.detail == f"HTTP 400 {NEEDS_JSON.message}"


@pytest.mark.parametrize(
    ("refusal", "kind"),
    [
        (HttpError(400, "The model was retired", code="model_decommissioned"), "invalid"),
        (HttpError(400, "Your credit balance is too low"), "denied"),
        (HttpError(400, "Unsupported value", param="temperature"), "adapted"),
    ],
)
def test_an_error_about_every_request_is_never_put_down_to_one(refusal, kind):
    with ScriptedServer(lambda body, index: refusal if index else "cats") as server:
        endpoint = Endpoint("openai", "model", base_url=server.url)
        assert (ask(endpoint).text, ask(endpoint).kind) == ("cats", kind)


def turns(*pairs):
    return [{"role": role, "content": content} for role, content in pairs]


WITH_SYSTEM = Request(turns(("system", "Give the plural."), ("user", "cat")), 8)


def without_system_role(refusal):
    return lambda body, index: refusal if body["messages"][0]["role"] == "system" else "cats"


@pytest.mark.parametrize(
    "refusal",
    [
        Raw({"object": "error", "message": "System role not supported", "code": 400}, 400),
        HttpError(400, "Unsupported value: 'messages[0].role' does not support 'system'"),
        HttpError(400, "Developer instruction is not enabled for models/gemma"),
        HttpError(400, "This model doesn't support system messages."),
        HttpError(400, "Conversation roles must alternate user/assistant/user/assistant/..."),
        HttpError(500, "Only user and assistant roles are supported!"),
        HttpError(422, "Unknown role: system"),
    ],
)
def test_a_refused_system_message_joins_the_users_turn_from_then_on(refusal):
    with ScriptedServer(without_system_role(refusal)) as server:
        endpoint, resumed = (Endpoint("openai", "model", base_url=server.url) for _ in "12")
        error = ask(endpoint, WITH_SYSTEM)
        resumed.restore(endpoint.adaptations())
        assert ask(endpoint, WITH_SYSTEM).text == ask(resumed, WITH_SYSTEM).text == "cats"
    assert (error.kind, endpoint.adaptations()) == ("adapted", {"system": str(error)})
    assert server.requests[-1].body["messages"] == turns(("user", "Give the plural.\n\ncat"))


@pytest.mark.parametrize(
    ("said", "messages"),
    [
        ("System role not supported", QUESTION.messages),
        ("The system is not able to read this", WITH_SYSTEM.messages),
        ("Roles must alternate", QUESTION.messages),
    ],
)
def test_other_errors_leave_the_system_message(said, messages):
    with ScriptedServer(lambda body, index: HttpError(400, said)) as server:
        error = ask(Endpoint("openai", "model", base_url=server.url), Request(messages, 8))
    assert error.kind == "invalid"


def test_folding_keeps_every_text_in_order():
    chat = turns(("system", "a"), ("developer", "b"), ("user", "c"), ("assistant", "d"))
    chat += turns(("user", "e"), ("system", "f"))
    assert fold_system(chat) == turns(
        ("user", "a\n\nb\n\nc"), ("assistant", "d"), ("user", "e\n\nf")
    )
    assert chat[0] == {"role": "system", "content": "a"}


def test_an_evaluation_outlasts_a_missing_role_and_a_refused_row():
    def script(body, index):
        if "cat 5" in body["messages"][-1]["content"]:
            return HttpError(400, "This text cannot be read")
        return without_system_role(HttpError(400, "System role not supported"))(body, index)

    rows = [{"input": f"cat {number}", "output": "cats"} for number in range(8)]
    with ScriptedServer(script) as server:
        result = evaluate(
            rows, target="openai:m", base_url=server.url, prompt="Plural.", quiet=True
        )
    assert (result.score, result.rows, result.failed) == (1, 7, 1)
    assert any("refuses system messages" in warning for warning in result.warnings)

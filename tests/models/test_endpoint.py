import asyncio
import threading

import pytest
from support.asking import QUESTION, ask, result_of
from support.server import Completion, HttpError, Raw, ScriptedServer, null_content

from presto_prompt._models.base import Reply, Request
from presto_prompt._models.endpoint import Endpoint


def test_a_reply_carries_text_usage_and_cost():
    usage = {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150}
    usage["completion_tokens_details"] = {"reasoning_tokens": 40}
    reply = result_of(Completion(" cats\n", usage=usage), price=(1, 4))
    assert reply == Reply("cats", "ok", 100, 50, 40, pytest.approx(0.0003))


@pytest.mark.parametrize(
    ("action", "text", "outcome"),
    [
        (null_content(), "", "empty"),
        ("<think>a</think>cats", "cats", "ok"),
        (Completion([{"type": "thinking"}, {"type": "text", "text": "cats"}]), "cats", "ok"),
        (Completion("The plural", "length"), "The plural", "truncated"),
        (Completion(None, "length", message={"reasoning_content": "Hm"}), "", "truncated"),
        (Completion(None, message={"refusal": "I cannot."}), "", "refusal"),
        (Completion("half a", "content_filter"), "", "filtered"),
        (Raw({"choices": [{"finish_reason": "content_filter: OTHER"}]}), "", "filtered"),
    ],
)
def test_outcomes_that_are_paid_for(action, text, outcome):
    reply = result_of(action, price=(1, 1))
    assert (reply.text, reply.outcome, reply.answered_with_error) == (text, outcome, False)
    assert reply.cost > 0


@pytest.mark.parametrize(
    ("action", "outcome"),
    [
        (HttpError(400, "The response was filtered", code="content_filter"), "filtered"),
        (HttpError(403, "Your input was flagged for violence", code=403), "filtered"),
        (HttpError(400, "Too much", code="context_length_exceeded"), "rejected"),
        (HttpError(400, "The request exceeds the available context size"), "rejected"),
        (HttpError(400, "prompt is too long: 250000 tokens"), "rejected"),
        (HttpError(413, "Too large"), "rejected"),
        (HttpError(429, "Request too large for m on tokens per min (TPM)"), "rejected"),
        (HttpError(413, "Request too large for model m", code="rate_limit_exceeded"), "rejected"),
        (HttpError(403, "`inputs` tokens + `max_new_tokens` must be <= 8193"), "rejected"),
        (HttpError(400, "Content Exists Risk"), "filtered"),
        (HttpError(400, "Failed to generate JSON", code="json_validate_failed"), "empty"),
        (HttpError(400, "max_tokens or model output limit was reached"), "truncated"),
    ],
)
def test_an_error_about_one_input_costs_one_row_and_no_money(action, outcome):
    detail = f"HTTP {action.status} {action.message}"
    expected = Reply("", outcome, cost=0, detail=detail, answered_with_error=True)
    assert result_of(action) == expected


@pytest.mark.parametrize(
    ("action", "tokens"),
    [
        # The question is 14 characters, or 4 tokens, and 4 more surround it.
        (Completion("cats and dogs", usage={}), (8, 4, 0)),
        (Completion("cats", usage={"prompt_tokens": 0, "completion_tokens": 0}), (8, 1, 0)),
        (Completion("cats", usage={"prompt_tokens": "x", "completion_tokens": -3}), (8, 1, 0)),
        (Completion(None, "length", usage={}), (8, 32, 32)),
        (Completion("cats", usage={}, message={"reasoning": "x" * 36}), (8, 10, 9)),
        (Completion("cats", usage={"prompt_tokens": 9, "total_tokens": 11}), (9, 2, 0)),
        (
            Completion(
                "cats", usage={"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 31}
            ),
            (9, 22, 20),
        ),
    ],
)
def test_usage_is_completed(action, tokens):
    reply = result_of(action, price=(1, 1))
    assert (reply.input_tokens, reply.output_tokens, reply.reasoning_tokens) == tokens
    assert reply.cost == pytest.approx((tokens[0] + tokens[1]) / 1e6)


def test_json_that_ran_out_of_tokens_is_truncated():
    error = {"code": "json_validate_failed", "message": "Failed to generate JSON"}
    error["failed_generation"] = "max completion tokens reached before generating a valid document"
    assert result_of(Raw({"error": error}, 400)).outcome == "truncated"


def test_on_bedrock_reasoning_tags_are_thoughts_even_with_no_answer_after_them():
    assert result_of("<reasoning>Add s.</reasoning>cats", "bedrock").text == "cats"
    cut = Completion("<reasoning>One cat, so</reasoning>", "length")
    assert (result_of(cut, "bedrock").text, result_of(cut).text) == ("", cut.content)


@pytest.mark.parametrize(
    ("provider", "text", "tokens_read", "is_cut"),
    [
        ("ollama", "the cat sat " * 3000, 4096, True),
        ("ollama", "the cat sat " * 3000, 2050, True),
        ("ollama", "the cat sat " * 3000, 1311, True),  # Earlier turns were dropped whole.
        ("ollama", "considerable difficulty " * 700, 4096, True),
        ("ollama", "猫が座った。" * 3000, 3000, True),
        ("openai", "the cat sat " * 3000, 4096, True),
        ("openai", "the cat sat " * 3000, 1311, False),  # The rest may have been cached.
        ("ollama", "the cat sat " * 1000, 3020, False),
        ("ollama", "кошка сидела " * 1000, 3020, False),  # A quarter of our estimate
        ("ollama", ("cat" + " " * 60) * 500, 1020, False),
        ("ollama", "the cat sat " * 600, 2048, False),
        ("ollama", "parcel label " * 803, 2048, False),
        ("ollama", "parcel label " * 803, 2050, False),
        ("ollama", "кошка сидела " * 500, 2048, False),
        ("ollama", "parcel label " * 1600, 4098, False),
        ("ollama", "considerable difficulty " * 700, 2048, True),
    ],
    ids=lambda value: str(value)[:12],
)
def test_an_input_that_the_server_cut_is_not_scored(provider, text, tokens_read, is_cut):
    answer = Completion("cats", usage={"prompt_tokens": tokens_read, "completion_tokens": 1})
    with ScriptedServer(lambda body, index: answer) as server:
        endpoint = Endpoint(provider, "model", base_url=server.url)
        reply = ask(endpoint, Request([{"role": "user", "content": text}], 8))
    assert (reply.text, reply.outcome) == (("", "rejected") if is_cut else ("cats", "ok"))
    assert ("OLLAMA_CONTEXT_LENGTH" in reply.detail) == is_cut
    assert (reply.input_tokens, reply.answered_with_error) == (tokens_read, False)


@pytest.mark.parametrize(
    ("inputs", "outcome"),
    [
        ([(700, 2048), (800, 2048)], "rejected"),  # Two lengths have one count.
        ([(1700, 4500), (1500, 4096)], "ok"),  # The context is longer than that.
    ],
)
def test_earlier_counts_show_where_ollamas_context_ends(inputs, outcome):
    def script(body, index):
        return Completion("cats", usage={"prompt_tokens": inputs[index][1]})

    with ScriptedServer(script) as server:
        endpoint = Endpoint("ollama", "model", base_url=server.url)
        for pairs, _ in inputs:
            reply = ask(
                endpoint, Request([{"role": "user", "content": "parcel label " * pairs}], 8)
            )
    assert reply.outcome == outcome


def test_many_requests_are_in_flight_at_once_and_reuse_their_connections():
    width = 128
    all_arrived = threading.Barrier(width)

    def echo(body, index):
        all_arrived.wait(timeout=60)
        return body["messages"][0]["content"]

    words = [f"número {number}" for number in range(width)]
    requests = [Request([{"role": "user", "content": word}], 8) for word in words]

    async def two_waves(endpoint):
        for _ in range(2):
            replies = await asyncio.gather(*map(endpoint.complete, requests))
            assert [reply.text for reply in replies] == words
        await endpoint.close()

    with ScriptedServer(echo) as server:
        asyncio.run(two_waves(Endpoint("openai", "model", base_url=server.url)))
    assert (server.peak_in_flight, server.billed) == (width, 2 * width)
    assert server.connections < 2 * width


def test_an_endpoint_outlives_its_event_loop():
    with ScriptedServer(lambda body, index: f"reply {index}") as server:
        endpoint = Endpoint("openai", "model", base_url=server.url)
        assert asyncio.run(endpoint.complete(QUESTION)).text == "reply 0"
        assert ask(endpoint).text == "reply 1"


def test_identity_holds_what_changes_a_reply_and_nothing_else():
    def identity(model="model", **settings):
        return Endpoint("openai", model, **settings).identity()

    assert identity(price=(1, 2), timeout=5, api_key_env="OTHER_KEY") == identity()
    assert identity(params={"temperature": 0}) == identity()
    assert identity("other") != identity()
    assert identity(params={"temperature": 1}) != identity()
    assert identity(base_url="http://box/v1") != identity()
    assert identity(base_url="http://box/v1?lora=a") != identity(base_url="http://box/v1?lora=b")

import json
from dataclasses import replace

import openai
import pytest
from support.asking import ask, ask_together
from support.real_server import MODEL, needs_real_server, real_server
from support.runs import record_of

from presto_prompt import load, optimize
from presto_prompt._metrics.judge import JudgeMetric
from presto_prompt._models.base import Request
from presto_prompt._models.endpoint import Endpoint

pytestmark = needs_real_server


@pytest.fixture(scope="module")
def url():
    with real_server() as url:
        yield url


def capital_of(country, max_tokens=48):
    question = f"What is the capital of {country}? Answer in one short sentence."
    return Request([{"role": "user", "content": question}], max_tokens)


def test_concurrent_requests_get_their_own_replies_and_usage(url):
    endpoint = Endpoint("openai", MODEL, base_url=url, price=(1, 2))
    france, japan = ask_together(endpoint, [capital_of("France"), capital_of("Japan")])
    assert (france.outcome, japan.outcome) == ("ok", "ok")
    assert "Paris" in france.text
    assert "Tokyo" in japan.text
    assert france.input_tokens > 30  # the chat template's share, which our estimate lacks
    assert france.cost == pytest.approx((france.input_tokens + 2 * france.output_tokens) / 1e6)


def test_the_length_limit_is_obeyed_and_reported(url):
    reply = ask(Endpoint("openai", MODEL, base_url=url), capital_of("France", max_tokens=3))
    assert (reply.outcome, reply.output_tokens) == ("truncated", 3)


def test_a_wrong_model_name_is_invalid(url):
    assert ask(Endpoint("openai", "misspelt", base_url=url)).kind == "invalid"


def test_an_unknown_parameter_is_named(url):
    error = ask(Endpoint("openai", MODEL, base_url=url, params={"colour": "red"}))
    assert error.kind == "invalid"
    assert "remove colour in --params" in str(error)


def test_a_whole_optimisation_and_its_export(url, tmp_path):
    pairs = (
        "France Paris, Italy Rome, Spain Madrid, Japan Tokyo, Egypt Cairo, Greece Athens, "
        "Russia Moscow, China Beijing, Germany Berlin, Portugal Lisbon, Austria Vienna, "
        "Ireland Dublin, Norway Oslo, Sweden Stockholm, Poland Warsaw, Hungary Budapest, "
        "Peru Lima, Cuba Havana, Kenya Nairobi, Thailand Bangkok, Finland Helsinki, Iran Tehran, "
        "Iraq Baghdad, Denmark Copenhagen, Belgium Brussels, Canada Ottawa, Chile Santiago"
    )
    rows = [dict(zip(("input", "output"), p.split(), strict=True)) for p in pairs.split(", ")]
    good = "Answer in one short sentence. What is the capital of"
    result = optimize(
        rows,
        target=f"openai:{MODEL}",
        base_url=url,
        prompt="<optimize>Write a haiku about the weather in</optimize> {{input}}?",
        candidates=[good, "How do you spell"],
        whitebox=MODEL,
        pool_size=4,
        metric="contains",
        max_calls=80,
        max_tokens=16,
        out=tmp_path,
    )
    assert (result.instruction, result.verdict) == (good, "improved")
    assert result.calls <= 80

    row = record_of(result)["details"]["rows"][0]
    messages = json.loads(result.export("messages").replace("{{input}}", row["inputs"]["input"]))
    with openai.OpenAI(base_url=url, api_key="none") as client:
        reply = client.chat.completions.create(messages=messages, **result.to_dict()["parameters"])
    assert reply.choices[0].message.content.strip() == row["winner"]["reply"]
    assert load(tmp_path)(row["inputs"]) == row["winner"]["reply"]


def test_a_judge_whose_server_takes_no_format_is_asked_for_text(url):
    judge = Endpoint("openai", MODEL, base_url=url)
    reply = ask(judge, replace(capital_of("France"), response_format=JudgeMetric.judge_format))
    assert reply.outcome == "ok" and "Paris" in reply.text

"""Whole runs against a server that fails. Calls are counted at the server."""

import itertools
import json
import random
import threading
import time
from collections import Counter

import pytest
from support import tasks
from support.runs import BASE, outcome, record_of
from support.server import (
    Completion,
    Delay,
    Drop,
    Hang,
    HttpError,
    ScriptedServer,
    error_in_200,
    null_content,
)

from presto_prompt import InputError, Result, StoppedError, evaluate, optimize
from presto_prompt._data.dataset import load_examples
from presto_prompt._data.splits import split_examples
from presto_prompt._settings.models import make_models
from presto_prompt._settings.settings import Optimize
from presto_prompt._task.resolve import make_metric

SPLITS = split_examples(load_examples(tasks.rows()).examples, want_exemplars=False)
TEST_ITEMS = [int(row.inputs["input"].split()[1]) for row in SPLITS.test]
QUOTA = HttpError(429, "You exceeded your current quota", type="insufficient_quota")


def run(server, **changes):
    return optimize(tasks.rows(), base_url=server.url, **(BASE | {"patience": 1} | changes))


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, ScriptedServer(tasks.script) as server:
        patch.setenv("PRESTO_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        result = run(server)
    assert (result.instruction, result.verdict) == (tasks.BEST, "improved")
    assert result.calls == server.billed
    return result


def test_a_quarter_of_requests_failing_changes_nothing(clean):
    rng = random.Random(0)
    faults = itertools.cycle(
        [
            HttpError(500),
            HttpError(429, headers={"retry-after-ms": "5"}),
            Drop(),
            HttpError(529),
            error_in_200(),
            HttpError(503),
        ]
    )

    def script(body, index):
        if index == 20:
            return Hang()
        return next(faults) if rng.random() < 0.25 else tasks.script(body, index)

    with ScriptedServer(script) as server:
        result = run(server, timeout=2, patience=10)
    assert outcome(result) == outcome(clean)
    assert clean.calls < result.calls == server.billed < len(server.requests)


def test_the_order_of_replies_and_the_concurrency_change_nothing(clean):
    rng = random.Random(0)
    together = threading.Barrier(12, timeout=60)  # More than the default would ever send at once.

    def script(body, index):
        if 3 <= index < 15:
            together.wait()
        return Delay(rng.random() / 30, tasks.script(body, index))

    with ScriptedServer(script) as server:
        result = run(server, concurrency=24)
    assert outcome(result) == outcome(clean)
    assert 12 <= server.peak_in_flight <= 24


def test_a_warm_cache_changes_the_bill_alone_and_the_test_is_asked_afresh(clean):
    with ScriptedServer(tasks.script) as server:
        run(server)
        del server.requests[:]
        warm = run(server)
        assert outcome(warm) == outcome(clean)
        asked = Counter(tasks.item_in(r.body["messages"]) in TEST_ITEMS for r in server.requests)
        assert asked == {True: 2 * len(TEST_ITEMS), False: 3}
        assert warm.calls == server.billed
        assert "looked at before" in " ".join(warm.warnings)
        assert "looked at before" not in " ".join(clean.warnings)

        del server.requests[:]
        assert run(server, params={"temperature": 0.5}).calls == server.billed == clean.calls


@pytest.mark.parametrize("start", [0, 60, -30], ids=["check", "search", "test"])
@pytest.mark.parametrize(
    "fault", [HttpError(401), QUOTA, HttpError(503)], ids=["key", "quota", "outage"]
)
def test_a_stopped_run_resumes_to_the_clean_result(clean, tmp_path, fault, start):
    # In the test, each of the 8 requests in flight may leave a half-bought row to be bought again.
    start, bought_twice = start % clean.calls, 8 if start < 0 else 0
    with ScriptedServer(lambda b, i: fault if i >= start else tasks.script(b, i)) as server:
        with pytest.raises(StoppedError) as stop:
            run(server, out=tmp_path, patience=0.3)
        if fault.status != 503:
            assert len(server.requests) <= start + 8
        partial = Result.load(tmp_path)
        assert (partial.verdict, partial.stop_reason) == (None, "stopped")
        assert (partial.winner is not None) == (start > 0)
        assert stop.value.result == partial

        server.script = tasks.script
        result = run(server, out=tmp_path)
    assert outcome(result) == outcome(clean)
    assert result.calls == server.billed <= clean.calls + bought_twice + 3


def test_one_slow_down_is_shared_and_honours_retry_after():
    lock, refused, early = threading.Lock(), [], []

    def script(body, index):
        with lock:
            if index == 12:
                refused.append(time.monotonic())
                return HttpError(429, headers={"Retry-After": "1"})
            if refused and time.monotonic() < refused[0] + 1:
                early.append(index)
        return Delay(0.05, tasks.script(body, index))

    with ScriptedServer(script) as server:
        result = evaluate(tasks.rows(60), target="openai:m", base_url=server.url, concurrency=4)
    assert (result.rows, result.calls) == (60, 60)
    assert len(early) < 12  # Without the shared pause, all 47 others would be.


def test_a_wait_of_hours_stops_the_run_at_once():
    fault = HttpError(429, headers={"Retry-After": "7200"})
    with ScriptedServer(lambda b, i: fault) as server, pytest.raises(StoppedError, match="7,200 s"):
        run(server)
    assert len(server.requests) == 1


def failing_on(items, fault):
    return lambda b, i: fault if tasks.item_in(b["messages"]) in items else tasks.script(b, i)


def test_a_test_row_that_always_fails_drops_out_on_both_sides(clean):
    with ScriptedServer(failing_on(TEST_ITEMS[:1], HttpError(500))) as server:
        result = run(server, patience=2)
    assert result.test.rows == clean.test.rows - 1
    assert result.to_dict()["test"]["dropped"] == 1


def test_more_than_a_twentieth_of_the_test_lost_stops_resumably(clean, tmp_path):
    with ScriptedServer(failing_on(TEST_ITEMS[:3], HttpError(500))) as server:
        with pytest.raises(StoppedError, match="3 of 41 rows were lost"):
            run(server, out=tmp_path, patience=2)
        server.script = tasks.script
        assert outcome(run(server, out=tmp_path)) == outcome(clean)


def test_a_search_row_that_always_fails_is_missing_and_not_a_zero():
    first_batch = []

    def script(body, index):
        item = tasks.item_in(body["messages"])
        first_batch.append(item)
        if index >= 3 and item == first_batch[3]:
            return HttpError(500)
        return ("red", "green", "blue")[item % 3]

    with ScriptedServer(script) as server:
        result = run(server, patience=2, candidates=tasks.CANDIDATES[:2])
    assert [c["score"] for c in record_of(result)["details"]["candidates"]] == [1, 1, 1]


@pytest.mark.parametrize(
    ("fault", "name"),
    [
        (HttpError(400, "filtered", code="content_filter"), "filtered"),
        (Completion(None, message={"refusal": "No."}), "refusal"),
        (null_content(), "empty"),
    ],
)
def test_a_refusal_costs_one_row_and_is_shown_apart(fault, name):
    def script(body, index):
        item = tasks.item_in(body["messages"])
        return fault if item == 7 else ("red", "green", "blue")[item % 3]

    with ScriptedServer(script) as server:
        result = evaluate(tasks.rows(10), target="openai:m", base_url=server.url)
    assert (result.score, result.rows, result.failed) == (0.9, 10, 0)
    assert result.scores[0].outcomes == {"ok": 9, name: 1}
    assert result.calls == server.billed


def test_an_input_too_long_is_left_out_openly():
    fault = HttpError(400, "maximum context length is 8 tokens", code="context_length_exceeded")
    with ScriptedServer(failing_on([7], fault)) as server:
        result = evaluate(tasks.rows(10), target="openai:m", base_url=server.url)
    assert (result.rows, result.failed) == (9, 1)
    assert "too long" in result.warnings[0]


def test_nothing_but_empty_replies_stops_and_leaves_no_false_zero(clean, tmp_path):
    with ScriptedServer(lambda b, i: null_content()) as server:
        with pytest.raises(StoppedError, match="were empty"):
            run(server, out=tmp_path)
        server.script = tasks.script
        assert outcome(run(server, out=tmp_path)) == outcome(clean)


def test_a_refused_parameter_is_adapted_once_remembered_and_told(clean, tmp_path):
    refusal = HttpError(
        400, "Unsupported parameter: 'temperature'", "unsupported_parameter", param="temperature"
    )

    def script(body, index):
        if "temperature" in body:
            return refusal
        return QUOTA if index == 50 else tasks.script(body, index)

    with ScriptedServer(script) as server:
        with pytest.raises(StoppedError):
            run(server, out=tmp_path)
        result = run(server, out=tmp_path)
    assert sum("temperature" in request.body for request in server.requests) == 1
    assert outcome(result) == outcome(clean)
    assert "temperature" in " ".join(result.warnings)
    assert "temperature" not in result.to_dict()["parameters"]


def reasoning(body, index):
    limit = body["max_tokens"]
    usage = {"prompt_tokens": 20, "completion_tokens": min(limit, 702)}
    usage["completion_tokens_details"] = {"reasoning_tokens": min(limit, 700)}
    if limit < 702:
        return Completion("", "length", usage)
    return Completion(tasks.script(body, index), usage=usage)


def test_a_reasoning_model_gets_room_to_think(clean):
    with ScriptedServer(reasoning) as server:
        found, expected = outcome(run(server)), outcome(clean)
    assert found[:3] == expected[:3]
    for thinking, plain in zip(found[3], expected[3], strict=True):
        assert thinking["tokens"] > 700 > plain["tokens"]
        assert thinking | {"tokens": 0} == plain | {"tokens": 0}


def test_a_limit_spent_on_reasoning_is_named_and_no_instruction_is_blamed():
    with ScriptedServer(reasoning) as server, pytest.raises(InputError, match="--max-tokens"):
        run(server, max_tokens=64)
    assert len(server.requests) == 1


def test_a_wrong_model_fails_on_the_first_request_and_the_folder_stays_usable(clean, tmp_path):
    def script(body, index):
        return tasks.script(body, index) if body["model"] == "m" else HttpError(404)

    with ScriptedServer(script) as server:
        with pytest.raises(InputError, match="not found"):
            run(server, out=tmp_path, target="openai:typo")
        assert len(server.requests) == 1
        assert outcome(run(server, out=tmp_path)) == outcome(clean)


def judged(body, index):
    if body["model"] != "judge":
        return tasks.script(body, index)
    case = json.loads(body["messages"][-1]["content"])
    right = ("red", "green", "blue")[int(case["inputs"]["input"].split()[1]) % 3]
    return f"Score: {int(case['reply'] == right)}"


JUDGED = {"judge": "openai:judge", "rubric": "Is the colour right?"}


def test_a_judge_that_is_down_gives_no_zeros(clean, tmp_path):
    def script(body, index):
        return HttpError(503) if body["model"] == "judge" and index > 60 else judged(body, index)

    bare = [{"input": row["input"]} for row in tasks.rows()]
    with ScriptedServer(script) as server:
        settings = BASE | JUDGED | {"base_url": server.url, "out": tmp_path, "patience": 0.3}
        with pytest.raises(StoppedError):
            optimize(bare, **settings | {"max_calls": 2000})
        server.script = judged
        result = optimize(bare, **settings | {"max_calls": 2000})
    assert (result.instruction, result.test) == (clean.instruction, clean.test)


@pytest.mark.parametrize("cap", [24, 60, 150])
@pytest.mark.parametrize("drops", [0, 0.2])
def test_the_call_cap_holds_with_many_in_flight(cap, drops):
    rng = random.Random(1)

    def script(body, index):
        return Drop() if rng.random() < drops else Delay(0.005, tasks.script(body, index))

    with ScriptedServer(script) as server:
        try:
            result = run(server, max_calls=cap, concurrency=64)
        except StoppedError as error:
            assert drops and cap < 150
            result = error.result
    assert cap / 2 < result.calls == server.billed <= cap


def test_the_cost_cap_covers_the_judge_and_the_final_test():
    with ScriptedServer(lambda b, i: Delay(0.005, judged(b, i))) as server:
        result = run(server, max_cost=0.05, price=(2, 8), concurrency=8, **JUDGED)
    usage = [request.usage for request in server.requests]
    bill = sum(2 * u["prompt_tokens"] + 8 * u["completion_tokens"] for u in usage) / 1e6
    assert (result.stop_reason, result.cost) == ("max_cost", pytest.approx(bill))
    assert 0.015 < bill <= 0.05
    assert result.test.rows >= 4


def test_the_cost_cap_holds_when_replies_are_far_longer_than_expected():
    def script(body, index):
        tokens = 2 if index < 3 else body["max_tokens"]
        usage = {"prompt_tokens": 15, "completion_tokens": tokens}
        return Completion(tasks.script(body, index), usage=usage)

    with ScriptedServer(script) as server:
        result = run(server, max_cost=0.02, price=(1, 10), concurrency=32)
    assert 4 <= result.test.rows < len(TEST_ITEMS)
    assert "test rows of this winner, and not the" in " ".join(result.warnings)
    usage = [request.usage for request in server.requests]
    assert sum(u["prompt_tokens"] + 10 * u["completion_tokens"] for u in usage) / 1e6 <= 0.02


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"max_cost": 1.0}, "--price"),
        ({"max_calls": 9}, "least that works is 21"),
        ({"max_cost": 1e-5, "price": (1, 1)}, "too little"),
    ],
)
def test_impossible_budgets_are_refused_before_any_request(changes, message):
    with ScriptedServer(tasks.script) as server, pytest.raises(InputError, match=message):
        run(server, **changes)
    assert not server.requests


def test_raising_the_cap_continues_the_run_and_pays_for_nothing_twice(tmp_path):
    with ScriptedServer(tasks.script) as server:
        first = run(server, out=tmp_path, max_calls=60)
        assert run(server, out=tmp_path, max_calls=60, concurrency=2) == first
        assert (first.stop_reason, first.calls) == ("max_calls", server.billed)
        second = run(server, out=tmp_path, max_calls=400, concurrency=3)
    assert first.calls < second.calls == server.billed <= 400
    assert len({json.dumps(request.body) for request in server.requests}) == server.billed - 3
    assert (second.instruction, second.test.rows) == (tasks.BEST, len(TEST_ITEMS))
    assert "looked at before" in " ".join(second.warnings)


def test_a_lower_cap_leaves_a_finished_run_alone(tmp_path):
    with ScriptedServer(tasks.script) as server:
        assert run(server, out=tmp_path) == run(server, out=tmp_path, max_calls=60, max_cost=None)


def test_only_a_stopped_evaluation_resumes():
    with ScriptedServer(lambda b, i: QUOTA if i == 30 else tasks.script(b, i)) as server:
        settings = {"target": "openai:m", "base_url": server.url}
        with pytest.raises(StoppedError):
            evaluate(tasks.rows(50), **settings)
        assert evaluate(tasks.rows(50), **settings).calls == server.billed == 50 + 3
        evaluate(tasks.rows(50), **settings)
    assert server.billed == 103


def test_a_winner_that_thinks_past_the_users_limit_gets_no_verdict_until_it_is_raised(
    clean, tmp_path
):
    def script(body, index):
        thinks = "level 9" in str(body) and tasks.item_in(body["messages"]) in TEST_ITEMS[:12]
        if thinks and body["max_tokens"] < 500:
            return Completion("<think>Let me see", "length")
        return tasks.script(body, index)

    with ScriptedServer(script) as server:
        with pytest.raises(StoppedError, match=r"12 of 41.*--max-tokens"):
            run(server, out=tmp_path, max_tokens=64)
        result = run(server, out=tmp_path, max_tokens=500)
        assert outcome(result) == outcome(clean)
        assert result.calls < clean.calls + 2 * len(TEST_ITEMS) + 7  # The search is not repeated.
        with pytest.raises(InputError, match="--max-tokens"):
            run(server, out=tmp_path, max_tokens=600)


@pytest.mark.parametrize("context", [10**6, 700])
def test_a_reply_that_our_limit_cuts_is_asked_again_with_the_room_there_is(clean, context):
    def script(body, index):
        if body["max_tokens"] > context:
            return HttpError(400, "This model's maximum context length is 700 tokens.")
        if index > 3 and tasks.item_in(body["messages"]) % 4 == 0 and body["max_tokens"] < 500:
            return Completion("<think>Let me see", "length")
        return tasks.script(body, index)

    with ScriptedServer(script) as server:
        result = run(server)
    assert (result.instruction, result.test) == (clean.instruction, clean.test)
    assert 500 <= result.to_dict()["parameters"]["max_tokens"] <= context


def test_a_first_row_that_always_fails_does_not_block_the_check():
    with ScriptedServer(failing_on([0], HttpError(500))) as server:
        result = evaluate(tasks.rows(30), target="openai:m", base_url=server.url, patience=2)
    assert (result.rows, result.failed) == (29, 1)


def test_calls_made_without_a_price_count_once_there_is_one(tmp_path):
    with ScriptedServer(tasks.script) as server:
        assert run(server, out=tmp_path, max_calls=60).cost is None
        result = run(server, out=tmp_path, price=(100, 100), max_cost=0.3)
    bill = sum(request.usage["total_tokens"] for request in server.requests) / 1e4
    assert result.cost == pytest.approx(bill)
    assert result.calls > 60
    assert bill <= 0.3


def test_another_listed_judge_keeps_its_own_price():
    def judge_price(judge):
        settings = Optimize(None, target="openai:gpt-4.1-nano", judge=judge, price=(0.1, 0.4))
        metric = make_metric(settings, [])
        return make_models(settings, "openai:gpt-4.1-nano", metric).judge.price(0, 10**6)

    assert judge_price("openai:gpt-4.1") == pytest.approx(8)
    assert judge_price("openai:unlisted") == pytest.approx(0.4)


def test_a_dollar_cap_follows_the_measured_replies_and_not_the_guess():
    bare = [{"input": row["input"]} for row in tasks.rows(60)]
    with ScriptedServer(judged) as server:
        settings = BASE | JUDGED | {"base_url": server.url, "price": (1, 4)}
        result = optimize(bare, **settings, max_cost=0.05)
    assert result.to_dict()["test"]["rows"] == record_of(result)["details"]["splits"]["test"]


def test_one_targets_refusal_does_not_change_the_next_targets_requests():
    def script(body, index):
        if body["model"] == "strict" and "temperature" in body:
            message = "Unsupported value: 'temperature' does not support 0 with this model."
            return HttpError(400, message, "unsupported_value", param="temperature")
        return tasks.script(body, index)

    with ScriptedServer(script) as server:
        targets = ["openai:strict", "openai:other"]
        evaluate(tasks.rows(6), target=targets, base_url=server.url, prompt="Go.", quiet=True)
    others = [request.body for request in server.requests if request.body["model"] == "other"]
    assert [body.get("temperature") for body in others] == [0] * 6


def test_a_server_that_begins_to_refuse_everything_stops_the_run_resumably(clean, tmp_path):
    def script(body, index):
        return HttpError(400, "Account suspended") if 30 < index < 45 else tasks.script(body, index)

    with ScriptedServer(script) as server:
        with pytest.raises(StoppedError, match=r"now refuses.*Account suspended"):
            run(server, out=tmp_path, concurrency=1)
        server.script = tasks.script
        assert run(server, out=tmp_path).instruction == clean.instruction

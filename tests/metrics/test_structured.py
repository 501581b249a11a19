"""Lists count by their items, in any order and at any depth."""

import asyncio
import json
import random

import pytest

from presto_prompt._data.example import Example
from presto_prompt._metrics import choose_metric


def score(reply, label, spec="json"):
    row = Example({"text": "x"}, (json.dumps(label),))
    return asyncio.run(choose_metric(spec, [row]).grade(json.dumps(reply), row)).score


def made_up(rng, depth=3):
    if depth == 0 or (depth < 3 and rng.random() < 0.3):
        return rng.choice(["ash", "elm", "oak", 1, 2, True, None])
    parts = [made_up(rng, depth - 1) for _ in range(rng.randrange(4))]
    return parts if rng.random() < 0.6 else dict(zip("abc", parts, strict=False))


def shuffled(value, rng):
    if isinstance(value, list):
        return [shuffled(item, rng) for item in rng.sample(value, len(value))]
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return value


def test_reordering_changes_nothing():
    rng = random.Random(0)
    for _ in range(200):
        reply, label = made_up(rng), made_up(rng)
        assert score(shuffled(label, rng), label) == 1
        assert score(shuffled(reply, rng), shuffled(label, rng)) == score(reply, label)


@pytest.mark.parametrize(
    ("reply", "label", "expected"),
    [
        ({"a": [], "b": [], "c": None}, {"a": ["x"], "b": [], "c": None}, 0),
        ({"a": ["x"], "b": []}, {"a": ["x", "y", "z"], "b": []}, 0.5),
        ({"a": ["x"], "b": ["y"]}, {"a": ["x"], "b": []}, 0.5),
        ({"a": [], "b": ""}, {"a": [], "b": None}, 1),
        ({"a": {"b": [None, 0]}}, {"a": {"b": [0, None]}}, 1),
        ({"a": None}, {"a": False}, 0),
        ({"a": 1, "b": None, "c": {"d": None}}, {"a": 1}, 1),
        ([{"a": 1, "b": None}], [{"a": 1}], 1),
        (["x", "x"], ["x"], 2 / 3),
        ([{"n": "Bo", "t": "place"}], [{"n": "Ely", "t": "place"}], 0),
        ([{"n": 1, "t": 4}, {"n": 2, "t": 3}], [{"n": 1, "t": 3}, {"n": 2, "t": 4}], 0),
        ([{"id": 1, "parts": [1, 2]}], [{"id": 1, "parts": [1, 2, 3]}], 4 / 7),
    ],
)
def test_json_scores(reply, label, expected):
    assert score(reply, label) == pytest.approx(expected)


def test_order_counts_where_it_is_the_answer():
    assert [score(reply, [1, 2], "ordered") for reply in ([1, 2], [2, 1])] == [1, 0]


def test_a_null_argument_of_a_call_is_absent():
    def call(**arguments):
        return [{"name": "find", "arguments": arguments}]

    assert score(call(town="Ely", day=None), call(town="Ely"), "tool_calls") == 1
    assert score(call(town=None), call(town="Ely"), "tool_calls") == 0
    assert score(call(town=["Ely", "Rye"]), call(town=["Rye", "Ely"]), "tool_calls") == 0

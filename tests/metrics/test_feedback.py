"""What a grader says about a reply, beside its score."""

import asyncio

import pytest

from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._metrics import Grade, choose_metric


def grade(spec, reply, *labels, judge=None):
    row = Example({"text": "hi"}, labels)
    return asyncio.run(choose_metric(spec, [row]).grade(reply, row, judge))


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (True, Grade(1.0)),
        ({"score": 0.5}, Grade(0.5)),
        ({"score": 0.5, "feedback": "Too long."}, Grade(0.5, "Too long.")),
        ((False, "Too long."), Grade(0.0, "Too long.")),
        ((1, None), Grade(1.0)),
    ],
)
def test_a_function_may_give_feedback(result, expected):
    assert grade(lambda reply, label: result, "a", "b") == expected


@pytest.mark.parametrize("result", [{"feedback": "x"}, ("x", 1), (1, 0), (2, "x"), (1, "x", "y")])
def test_other_shapes_are_refused(result):
    with pytest.raises(InputError, match="Return True, False or a number"):
        grade(lambda reply, label: result, "a", "b")


def test_feedback_is_about_the_closest_label():
    assert grade(lambda reply, label: (reply == label, label), "b", "a", "b") == Grade(1.0, "b")


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        ("It is rude.\n**Score:** 0.25", Grade(0.25, "It is rude.")),
        ("Score: 1. It is polite.", Grade(1.0, "It is polite.")),
        ("1", Grade(1.0)),
    ],
)
def test_the_judges_reason_is_the_feedback(verdict, expected):
    async def judge(messages):
        return verdict

    assert grade("judge", "a", "b", judge=judge) == expected


def test_json_feedback_names_each_faulty_key():
    label = '{"a": 1, "b": {"c": "x"}, "d": true}'
    assert grade("json", '{"a": 1, "b": {"c": "y"}, "e": 0}', label) == Grade(
        0.25,
        'The key "b.c" is "y" and should be "x". The key "d" is missing and should be true. '
        'The key "e" is extra.',
    )
    assert grade("json", label, label) == Grade(1.0)
    assert "must be one JSON object" in grade("json", "a is 1", label).feedback


def test_only_the_users_own_rubric_is_public():
    assert choose_metric(None, [], rubric="Be kind.").rubric == "Be kind."
    assert choose_metric("judge", []).rubric is None
    assert choose_metric("exact", []).rubric is None

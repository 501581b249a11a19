"""What is said about a metric, its labels and a prompt's replies."""

import asyncio
import json
import math
import re

import pytest

from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._metrics import (
    check_metric,
    choose_metric,
    collapsed_classes,
    content_score,
    doubtful_labels,
    explain_low_score,
    one_answer,
)


def rows(*labels):
    return [Example({"text": f"row {n}"}, (x,), line=n) for n, x in enumerate(labels, 2)]


def check(spec, examples, **options):
    return asyncio.run(check_metric(choose_metric(spec, examples, **options), examples))


def graded(metric, replies, examples):
    pairs = zip(replies, examples, strict=True)
    return [asyncio.run(metric.grade(reply, row)).score for reply, row in pairs]


TEAMS = rows(*["sales", "legal", "not legal", "out_of_scope"] * 3)


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        (None, {}),
        (None, {"answer_field": "team"}),
        ("judge", {}),
        (r"regex:Team: (\w+)", {}),
        (lambda reply, label: reply == label, {}),
        (lambda reply: len(reply) < 99, {}),
    ],
)
def test_a_sound_metric_passes_in_silence(spec, options):
    assert check(spec, TEAMS, **options) == []


def test_one_label_throughout_is_no_fault_of_the_metric():
    assert check(None, rows("yes", "Yes.")) == []


def test_a_stray_label_is_no_fault_of_the_metric():
    examples = [Example({"text": "A) tin\nB) oak"}, (label,)) for label in [*"BBBBBB", "oak"]]
    assert check(None, examples) == []


def test_a_metric_that_passes_every_label_is_refused():
    with pytest.raises(InputError, match="'11' scores 100% against '10'"):
        check("number:50%", rows("10", "11", "12"))


def test_labels_that_mostly_overlap_bring_a_warning():
    examples = rows(*(f"We add up all of the parts, and the total is {n}" for n in range(5)))
    assert "hardly tells the labels apart" in check("chrf", examples)[0]
    assert "hardly tells the labels apart" in check(lambda reply, label: True, examples)[0]


def test_a_metric_that_an_echo_passes_brings_a_warning():
    lines = ["they was walking to the station", "my brother were cooking dinner"]
    examples = [Example({"text": x}, (re.sub("was|were", "kept", x),)) for x in lines]
    assert "Repeating the input" in check("chrf", examples)[0]


@pytest.mark.parametrize(
    "function",
    [
        lambda reply, label: json.loads(reply)["team"] == label,
        lambda reply, label: reply == f"Team: {label}",
        lambda reply, label: (found := re.search(": (.+)", reply)) and found[1] == label,
    ],
)
def test_a_function_that_wants_another_form_gets_only_a_warning(function):
    assert len(check(function, TEAMS)) == 1


@pytest.mark.parametrize("result", ["yes", 5, {"points": 1}])
def test_a_function_that_returns_no_score_is_refused(result):
    with pytest.raises(InputError, match="Return True, False or a number"):
        check(lambda reply, label: result, TEAMS)


def test_a_function_is_called_only_a_few_times():
    calls = []
    check(lambda reply, label: calls.append(reply) or 1, rows(*map(str, range(5000))))
    assert len(calls) == 12


@pytest.mark.parametrize(
    ("usual", "rare", "is_slip"),
    [
        ("ok", "okk", True),
        ("fraud", "fruad", True),
        ("Billing", "biling", True),
        ("out_of_scope", "out of scope", True),
        ("cancellation", "cancelaton", True),
        ("ok", "no", False),
        ("typical", "atypical", False),
        ("tier 1", "tier 2", False),
        ("plan a", "plan b", False),
        ("C", "C++", False),
        ("1.5", "15", False),
        ("billing", "Billing.", False),
    ],
)
def test_mistyped_labels_are_named_with_their_lines(usual, rare, is_slip):
    examples = rows(*[usual] * 20, rare)
    sentence = (
        f"The label {rare!r} on line 22 may be a slip for {usual!r} (20 rows). "
        "If it is wrong, correct it."
    )
    found = doubtful_labels(choose_metric("exact", examples), examples)
    assert found == ([sentence] if is_slip else [])


def test_a_slip_within_a_list_of_labels_is_named():
    examples = rows(*["rain, wind"] * 9, "rain,wind", "rain, wnid")
    (sentence,) = doubtful_labels(choose_metric("set", examples), examples)
    assert "'wnid' on line 12 may be a slip for 'wind'" in sentence


def test_a_label_of_another_kind_is_named():
    examples = rows(*map(str, range(9)), "n/a")
    (sentence,) = doubtful_labels(choose_metric(None, examples), examples)
    assert "'n/a' on line 11 is not one number" in sentence


@pytest.mark.parametrize(
    ("reply", "label", "score"),
    [
        ("This one goes to **Sales**.", "sales", 1),
        ("It is out of scope for us", "out_of_scope", 1),
        ("That is not legal.", "not legal", 1),
        ("That is not legal.", "legal", 0),
        ("It isn't sales. Send it to legal.", "legal", 1),
        ("It isn't sales.", "sales", 0),
        ("Sales or legal", "sales", 0),
        ("Legal could help, but the answer is sales.", "sales", 1),
        ("The salesman", "sales", 0),
    ],
)
def test_content_is_one_label_named_and_no_other(reply, label, score):
    assert content_score(choose_metric(None, TEAMS), reply, rows(label)[0]) == score


@pytest.mark.parametrize(
    ("spec", "field", "reply", "label", "score"),
    [
        ("exact", None, "You have 8 pens.", "8", 1),
        ("exact", None, "You have 8 or 9 pens.", "9", 0),
        ("exact", None, "The capital is Lima.", "Lima", 1),
        ("exact", None, "Lima or Quito", "Lima", 0),
        ("exact", None, "You said row 2", "row", 0),
        ("json", None, 'See [1] here:\n```json\n{"a": 1, "b": 3}\n```', '{"a": 1, "b": 2}', 0.5),
        ("exact", "team", 'Sure! {"team": "sales"}', "sales", 1),
        ("exact", "team", '{"team": "legal", "why": "no sales"}', "sales", 0),
        ("set", None, "I see rain with some wind.", "wind, rain", 1),
        ("number", None, "It is 8", "8", None),
        ("strict", None, "It is Hi.", "Hi.", None),
        ("judge", None, "It is 8", "8", None),
    ],
)
def test_content_under_other_metrics(spec, field, reply, label, score):
    examples = rows(label)
    metric = choose_metric(spec, examples, answer_field=field)
    assert content_score(metric, reply, examples[0]) == score


@pytest.mark.parametrize(
    ("labels", "form", "advice"),
    [
        (["sales", "legal"], "The {} team", "--metric contains, by which such replies score 100%"),
        (["sales", "legal"], "Answer: {}", "--metric final"),
        (["1", "2"], "You have {} pens.", "--metric number"),
        (["A", "B"], "({}) is right", "--metric choice"),
        (['{"a": 1}'], "Here you are: {}", "matching JSON inside prose"),
    ],
)
def test_a_score_near_zero_is_explained(labels, form, advice):
    examples = rows(*labels * 3)
    metric, replies = choose_metric(None, examples), list(map(form.format, labels * 3))
    sentence = explain_low_score(metric, replies, examples, graded(metric, replies, examples))
    assert f"{replies[0]!r} where the label is {labels[0]!r}" in sentence
    assert advice in sentence


def test_no_metric_is_named_for_wrong_replies_and_nothing_is_said_of_a_fair_score():
    metric, replies = choose_metric(None, TEAMS), ["pass"] * 12
    sentence = explain_low_score(metric, replies, TEAMS, [0] * 11 + [math.nan])
    assert sentence == "Almost no reply passes exact: one is 'pass' where the label is 'sales'."
    assert explain_low_score(metric, replies, TEAMS, [0, 1] * 6) is None


@pytest.mark.parametrize("rare", [1, 5, 50])
def test_one_answer_to_everything_is_found_whatever_the_label_counts(rare):
    labels = ["fraud"] * rare + ["ok"] * (100 - rare)
    examples = rows(*labels)
    metric = choose_metric(None, examples)

    def found(replies):
        return one_answer(metric, replies, examples, graded(metric, replies, examples))

    assert found(["OK."] * 100) == found(["ok"] * 98 + ["fraud"] * 2) == "ok"
    assert found(labels) is None


def test_one_answer_is_fine_where_it_is_right():
    examples = rows(*["ok"] * 30, "okk")
    metric = choose_metric(None, examples)
    assert one_answer(metric, ["ok"] * 31, examples, [1] * 30 + [0]) is None
    assert one_answer(choose_metric("judge", TEAMS), ["We will call"] * 12, TEAMS, [1] * 12) is None


def test_a_class_whose_recall_collapses_is_named():
    examples = rows(*["Fraud"] * 5, *["ok"] * 10, "odd")
    baseline = [1, 1, 1, 1, 0] + [1] * 10 + [1]
    scores = [1, 0, 0, 0, 0] + [1] * 7 + [0, 0, math.nan] + [0]
    assert collapsed_classes(choose_metric(None, examples), examples, scores, baseline) == [
        "On the 5 rows labelled 'Fraud', recall falls from 80% to 20%."
    ]

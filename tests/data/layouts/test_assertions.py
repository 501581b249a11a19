import pytest

import presto_prompt
from presto_prompt._errors import InputError


def suite(*checks):
    listed = [{"type": kind, "value": value} for kind, value in checks]
    return [{"vars": {"q": f"Case {n}", "code": "x9"}, "assert": listed} for n in range(6)]


def evaluate(rows, reply, **options):
    return presto_prompt.evaluate(rows, target=lambda messages: reply, prompt="Reply.", **options)


@pytest.mark.parametrize(
    ("checks", "right", "wrong"),
    [
        ([("contains", "bay"), ("not-contains", "secret")], "In the bay.", "The secret bay."),
        ([("contains-all", ["late", "torn"])], "It is torn and late.", "It is late."),
        ([("icontains-all", "late, torn")], "Late; torn", "Torn"),
        ([("contains", "a1"), ("contains-any", ["b1", "b2"])], "a1 b2", "b1 b2"),
        ([("not-icontains-any", ["sorry", "{{code}}"])], "Done.", "It is X9."),
        ([("is-json", None), ("equals", {"a": 1, "b": 2})], '{"b":2,"a":1}', '{"a": 1}'),
        ([("starts-with", "Dear"), ("not-equals", "Dear")], "Dear Ada", "Dear"),
    ],
)
def test_all_of_a_rows_assertions_must_hold(checks, right, wrong):
    assert [evaluate(suite(*checks), reply).score for reply in (right, wrong)] == [1, 0]


def test_each_row_keeps_its_own_kind_of_assertion():
    rows = [{"q": f"Case {n}", "__expected": "bay" if n else "contains: bay"} for n in range(8)]
    assert evaluate(rows, "the bay").score == 1 / 8


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        (suite(("equals", "bay"), ("llm-rubric", "Is kind")), "llm-rubric"),
        (suite(("equals", "bay"), ("is-json", {"type": "object"})), "is-json"),
        (
            [row | {"options": {"transform": "output.a"}} for row in suite(("equals", "bay"))],
            "transform",
        ),
    ],
)
def test_an_assertion_that_cannot_be_graded_stops_until_a_metric_is_named(rows, named):
    with pytest.raises(InputError, match=f"cannot be graded here: '{named}'.*--metric"):
        evaluate(rows, "bay")
    evaluation = evaluate(rows, "bay", metric="exact")
    assert evaluation.score == 1 and named in " ".join(evaluation.warnings)


def test_a_test_file_with_further_assertions_needs_their_metric(tmp_path):
    rows = [{"q": f"Parcel {n}", "code": "x9", "__expected": "bay"} for n in range(20)]
    test = suite(("contains", "bay"), ("not-contains", "secret"))
    options = {"target": lambda messages: "secret bay", "prompt": "Reply.", "test": test}
    options |= {"candidates": ["Answer."], "out": tmp_path / "run"}
    with pytest.raises(InputError, match=r"test file has assertions.*--metric assertions"):
        presto_prompt.optimize(rows, **options)

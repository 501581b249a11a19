import asyncio

import pytest
from sacrebleu import sentence_chrf

from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._metrics import choose_metric, infer_answer_field, needs_labels


def rows(*labels, text="some input"):
    return [Example({"text": text}, (label,)) for label in labels]


def grade(spec, reply, *answers, **options):
    row = Example({"text": "some input"}, answers)
    return asyncio.run(choose_metric(spec, [row], **options).grade(reply, row)).score


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        (" Billing.\n", "billing"),
        ("billing", "Billing."),
        ("東京。", "東京"),
        ("हाँ।", "हाँ"),
        ("ΟΔΟΣ", "οδος"),
        ("STRASSE", "Straße"),
        ("HAYIR", "hayır"),
        ("İYİ", "iyi"),
        ("cafe\u0301", "CAFÉ"),
    ],
)
def test_the_default_forgives_case_space_and_a_full_stop(reply, label):
    assert grade(None, reply, label) == 1


@pytest.mark.parametrize(
    "pair",
    ["3.14 3.99", "-5 5", "C++ C#", "C C++", "1.10 1.1", "007 7", ".5 5", "x² x2",
     "A+ A", "si sí", "sır sir", "東京 大阪", "👍 👎", ". ", "... ..", "yes? yes", "5% 5"],
)  # fmt: skip
def test_the_default_keeps_different_answers_apart(pair):
    a, b = pair.split(" ")
    assert grade(None, a, b) == grade(None, b, a) == 0


@pytest.mark.parametrize(
    ("spec", "reply", "label", "score"),
    [
        ("strict", " Hi.\n", "Hi.", 1),
        ("strict", "hi.", "Hi.", 0),
        ("contains", "It is New  York, I think", "new york", 1),
        ("contains", "I do not know", "no", 0),
        ("contains", "about -5 or 3.5", "5", 0),
        ("contains", "Use C++.", "C", 0),
        ("contains", "答案是东京。", "东京", 1),
        ("contains", "यह किताब है", "कि", 0),
        ("contains", "use >= here", ">=", 1),
        ("f1", "the red, red fox", "red fox", 2 / 3),
        ("f1", "东京都", "东京", 0.8),
        ("f1", "3.14", "3.99", 0),
        ("f1", "", "fox", 0),
        ("set", "B; a, a.", "a, b", 1),
        ("set", "- a\n- c", '["a", "b"]', 0.5),
        ("set", "1,000, 2", "2,1,000", 1),
        ("set", "[]", "[]", 1),
        ("set", "", "[]", 0),
        ("number", "2 boxes make $1,200.50.", "1200.5", 1),
        ("number", "-$5", "−5", 1),
        ("number", "-5", "5", 0),
        ("number", "pages 3-5", "5", 0),
        ("number", "3/4", ".75", 1),
        ("number", "2e3", "2000", 1),
        ("number", "none", "0", 0),
        ("number", "9007199254740993", "9007199254740992", 0),
        ("number:0.01", "1.01", "1", 1),
        ("number:0.01", "1.011", "1", 0),
        ("number:5%", "-210", "-200", 1),
        ("number:5%", "211", "200", 0),
        ("choice", "**(b)**", "B", 1),
        ("choice", "B. Paris", "(B)", 1),
        ("choice", "(A) is wrong, so the answer is C.", "C", 1),
        ("choice", "A good guess is (D)", "A", 0),
        ("choice", "The answer is a city", "A", 0),
        ("choice", "The answer is A or B", "A", 0),
        ("choice", "A) x\nB) y", "A", 0),
        (r"regex:Team: (\w+)", "Hm. Team: Billing now", "billing", 1),
        (r"regex:Team: (\w+)", "billing", "billing", 0),
        (r"regex:\d+", "order 12 of 30", "12", 1),
        ("regex", "id AB-12\n", r"[A-Z]+-\d+$", 1),
        ("regex", "id AB-x", r"[A-Z]+-\d+$", 0),
        ("json", '```json\n{"b": 2.0, "a": "X"}\n```', '{"a": "x", "b": 2}', 1),
        ("json", '{"a": {"x": 1, "y": 3}}', '{"a": {"x": 1, "y": 2}, "b": null}', 0.5),
        ("json", '{"a": 1, "extra": 2}', '{"a": 1}', 0.5),
        ("json", '{"a": 1, "b": "2", "c": [2, 1]}', '{"a": true, "b": 2, "c": [1, 2]}', 1 / 3),
        ("json", '[{"a": 1}, {"a": 3}]', '[{"a": 1}, {"a": 2}]', 0.5),
        ("json", 'Sure: {"a": 1}', '{"a": 1}', 0),
        ("json", "[]", "{}", 0),
        ("json", "null", "{}", 0),
        pytest.param("json", "[" * 500 + "]" * 500, "[]", 0, id="deep"),
        ("chrf", "A cat sat.", "a dog sat", sentence_chrf("a cat sat", ["a dog sat"]).score / 100),
    ],
)
def test_scores(spec, reply, label, score):
    assert grade(spec, reply, label) == pytest.approx(score)


def test_the_best_accepted_answer_counts():
    assert grade("f1", "red fox", "dog", "fox", "hen") == pytest.approx(2 / 3)


def test_balanced_weights_give_each_class_an_equal_share():
    examples = rows("ok", "OK.", "ok", "spam")
    weights = choose_metric("balanced", examples).weights(examples)
    assert weights == pytest.approx([2 / 3, 2 / 3, 2 / 3, 2])
    assert choose_metric("exact", examples).weights(examples) == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("examples", "name"),
    [
        (rows("yes", "no") * 10, "exact"),
        (rows("ok") * 17 + rows("spam") * 3, "balanced"),
        (rows("ok") * 19 + rows("typo"), "exact"),
        (rows('{"a": 1}', "[2]"), "json"),
        (rows("A", "B"), "exact"),
        (rows("A", "B", text="Which?\nA) x\nB) y"), "choice"),
        (rows("Hello.", text="hello"), "strict"),
        (
            rows(*(f"The customer asks for a refund of order {n}, which was late" for n in "123")),
            "chrf",
        ),
        (rows(*(n * 64 for n in "abc")), "exact"),
    ],
)
def test_the_default_follows_the_labels(examples, name):
    metric = choose_metric(None, examples)
    assert metric.name == name
    assert "Chosen because" in metric.explanation


@pytest.mark.parametrize(
    ("field", "reply", "label", "score"),
    [
        ("team", '{"team": "Billing", "why": "card"}', "billing", 1),
        ("team", '```\n{"team": "billing"}\n```', '{"team": "billing", "n": 1}', 1),
        ("team", "billing", "billing", 0),
        ("team", '{"group": "billing"}', "billing", 0),
        ("team", '{"team": "billing"', "billing", 0),
        ("$.a.b[1]", '{"a": {"b": [1, true]}}', "True", 1),
        ("a.b.c", '{"a.b": {"c": 19.90}}', "19.90", 1),
    ],
)
def test_only_the_answer_field_is_graded(field, reply, label, score):
    assert grade(None, reply, label, answer_field=field) == score


def test_labels_for_a_confusion_matrix():
    metric = choose_metric(None, rows("Billing"), answer_field="team")
    assert metric.label('{"team": "Billing."}') == metric.label("Billing") == "billing"
    assert metric.label("Billing", is_reply=True) == "(no answer field)"
    assert choose_metric("choice", []).label("The answer is (B).") == "b"
    assert choose_metric("number", []).label("It is 1,200.50") == "1200.5"


def test_the_identity_follows_the_settings_and_not_the_rows():
    def identity(spec, **options):
        return repr(choose_metric(spec, rows("1"), **options).identity)

    assert identity(None) == identity("exact")
    different = [
        identity("exact"),
        identity("exact", answer_field="a"),
        identity("number"),
        identity("number:0.1"),
        identity(None, rubric="Polite"),
        identity(None, rubric="Brief"),
    ]
    assert len(set(different)) == 6


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("exakt", {}, "Did you mean exact"),
        ("exact:1", {}, "takes no argument"),
        ("number:-1", {}, "no tolerance"),
        ("number", {}, "'3 or 4 \\(' is not"),
        ("choice", {}, "option letter"),
        ("json", {}, "JSON object"),
        ("regex", {}, "a regular expression"),
        ("regex:(", {}, "no regular expression"),
        ("exact", {"rubric": "Polite"}, "Only the judge"),
        (None, {"rubric": " "}, "--rubric is empty"),
        (None, {"answer_field": ""}, "--answer-field is empty"),
    ],
)
def test_a_faulty_choice_is_refused(spec, options, message):
    with pytest.raises(InputError, match=message):
        choose_metric(spec, rows("3 or 4 ("), **options)


def test_rows_need_labels_unless_a_rubric_grades_them():
    assert needs_labels(None, None) and needs_labels("judge", None)
    assert not needs_labels(None, "Polite")
    with pytest.raises(InputError, match="1 of 2 rows have no label"):
        choose_metric(None, [*rows("a"), Example({"text": "x"}, ())])


@pytest.mark.parametrize(
    ("reply", "field"),
    [
        ('{"why": "hm", "result": {"answer": "LABEL"}}', "result.answer"),
        ('{"why": "hm", "answer": "maybe"}', "answer"),
        ('{"answer": "unheard of"}', "answer"),
        ('{"urgent": "yes", "answer": "LABEL"}', "answer"),
        ('Here:\n```json\n{"why": "hm", "answer": "LABEL"}\n```', "answer"),
        ("LABEL", None),
    ],
)
def test_the_answer_field_is_inferred(reply, field):
    examples = rows("yes", *["no"] * 5)
    replies = [reply.replace("LABEL", row.answers[0]) for row in examples]
    assert infer_answer_field(replies, examples, examples + rows("maybe")) == field


@pytest.mark.parametrize("reply", ['{"a": "yes", "b": "yes"}', '{"a": "x", "b": "y"}'])
def test_a_doubtful_answer_field_is_left_to_the_user(reply):
    examples = rows("yes", "no") * 3
    with pytest.raises(InputError, match="--answer-field with one of: a, b"):
        infer_answer_field([reply] * 6, examples, examples)


def test_json_labels_need_no_answer_field():
    examples = rows('{"a": 1}')
    assert infer_answer_field(['{"a": 1}'], examples, examples) is None

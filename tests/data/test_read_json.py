import json

import pytest

from presto_prompt._data.dataset import load_examples
from presto_prompt._errors import InputError

ROWS = [{"text": "a", "label": "x"}, {"text": "b", "label": "y"}]


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        path = tmp_path / "data.json"
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return load_examples(path, **options)

    return load


def pairs(dataset):
    return [(*row.inputs.values(), *row.answers) for row in dataset.examples]


def chat(*turns):
    return {"messages": [{"role": role, "content": content} for role, content in turns]}


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        {"version": 2, "authors": [{"team": "support"}], "examples": ROWS},
        {"text": ["a", "b"], "label": ["x", "y"]},
        {"text": {"0": "a", "1": "b"}, "label": {"0": "x", "1": "y"}},
        {"first": ROWS[0], "second": ROWS[1]},
        {"columns": ["text", "label"], "data": [["a", "x"], ["b", "y"]]},
        [ROWS[0], {" Label": "y", "TEXT": "b"}],
        [{"vars": row, "description": "a test"} for row in ROWS],
    ],
)
def test_every_layout_gives_the_same_rows(load, content):
    assert pairs(load(content)) == [("a", "x"), ("b", "y")]


@pytest.mark.parametrize(
    ("written", "answers"),
    [
        ("1.50", ("1.50",)),
        ("0", ("0",)),
        ("false", ("false",)),
        ("12345678901234567890", ("12345678901234567890",)),
        ('["Paris", "paris, France", "Paris"]', ("Paris", "paris, France")),
        ('{"city": "Zürich", "n": null}', ('{"city": "Zürich", "n": null}',)),
        ('[{"n": 1}]', ('[{"n": 1}]',)),
        ('{"text": ["one", "two"], "answer_start": [0, 4]}', ("one", "two")),
    ],
)
def test_answers_keep_their_spelling(load, written, answers):
    assert load(f'[{{"text": "a", "label": {written}}}]').examples[0].answers == answers


def test_a_list_can_be_one_answer(load):
    rows = [{"text": "a", "labels": ["x", "y"]}, {"text": "b", "labels": []}]
    assert pairs(load(rows, whole_lists=True)) == [("a", '["x", "y"]'), ("b", "[]")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "a"}\n\n{"text": "b",}\n', "line 3, column 14 is not valid JSON"),
        ('{"text": "a"}\n{"text": "b"\n{"text": "c"}', "starts on line 2"),
        ('{"text": "a"}\n[1]', "line 2 is a list"),
        ('{"text": "a", "text": "b"}', "line 1 has two values for 'text'"),
        ('{"text": "\\ud83d", "label": "x"}', "line 1: .*not a character"),
        ("[" * 100_000, "limit of 64 levels"),
        ('{"label": "x", "text": ' + "[" * 70 + "]" * 70 + "}", "line 1: .*limit of 64 levels"),
        ({"train": ROWS, "test": ROWS}, "several lists of rows: 'train', 'test'"),
        ([chat(("user", [{"type": "image_url"}]))], "item 1: .*image"),
        ([chat(("usr", "a"))], "item 1: .*role 'usr'"),
    ],
    ids=range(10),
)
def test_broken_json_is_refused_with_its_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_chat_rows_share_their_system_message(load):
    dataset = load(
        [
            chat(("system", "Route."), ("user", "a"), ("assistant", "x")) | {"category": "old"},
            chat(("developer", "Route."), ("user", [{"text": "b"}]), ("assistant", "y")),
        ]
    )
    assert (pairs(dataset), dataset.system) == ([("a", "x"), ("b", "y")], "Route.")


def test_differing_system_messages_are_reported_and_earlier_turns_are_kept(load):
    rows = [
        chat(("system", "One."), ("user", "a"), ("assistant", "x")),
        chat(("user", "b"), ("assistant", "Which?"), ("user", "c"), ("assistant", "y")),
    ]
    dataset = load(rows)
    assert dataset.system is None
    assert pairs(dataset)[1] == ("User: b\nAssistant: Which?\nUser: c", "y")
    assert "different system messages" in dataset.warnings[0]
    assert list(dataset.examples[1].turns) == rows[1]["messages"][:-1]
    assert pairs(load(rows, inputs=["system", "input"]))[0] == ("One.", "a", "x")


def test_promptfoo_assertions_give_answers_only_where_they_name_one(load):
    checks = [
        [{"type": "is-json"}, {"type": "equals", "value": {"n": 1}}],
        [{"type": "icontains-any", "value": ["x", "y"]}],
        [{"type": "not-equals", "value": "z"}],
    ]
    dataset = load([{"vars": {"lang": "fr", "phrase": "a"}, "assert": c} for c in checks])
    assert pairs(dataset) == [("fr", "a", '{"n": 1}'), ("fr", "a", "x", "y")]
    said = " ".join(dataset.warnings)
    assert all(part in said for part in ("'not-equals'", "--metric contains", "Skipped item 3"))

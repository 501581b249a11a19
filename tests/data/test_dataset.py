import gc
from pathlib import Path

import pytest

from presto_prompt._data.dataset import load_examples
from presto_prompt._data.example import Example
from presto_prompt._errors import InputError

EXAMPLES = Path(__file__).parents[2] / "examples"


def rows_with(columns):
    return [{name: f"cell {position}" for position, name in enumerate(columns.split(","))}]


@pytest.mark.parametrize(
    ("columns", "options", "inputs", "output"),
    [
        ("ID,Question,Expected Answer", {}, "Question", "Expected Answer"),
        ("Ticket #,Details,Label", {}, "Details", "Label"),
        ("text,team", {}, "text", "team"),
        ("text,label,comment", {}, "text", "label"),
        ("context,question,answer", {}, "context,question", "answer"),
        ("premise,hypothesis,label", {}, "premise,hypothesis", "label"),
        ("instruction,input,output", {}, "instruction,input", "output"),
        ("question,A,B,answer", {}, "question,A,B", "answer"),
        ("lang,phrase,__expected,__description", {}, "lang,phrase", "__expected"),
        ("en,fr,de", {"inputs": ["FR", "en"], "output": "De"}, "fr,en", "de"),
        ("text,policy,label", {"placeholders": ["policy", "other"]}, "policy", "label"),
        ("question,response,label", {"placeholders": ["response"]}, "response", "label"),
        ("text,team", {"labelled": False}, "text", None),
    ],
)
def test_columns_are_chosen(columns, options, inputs, output):
    dataset = load_examples(rows_with(columns), **options)
    assert (",".join(dataset.input_columns), dataset.output_column) == (inputs, output)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ("en,fr", {}, "'en', 'fr'.*--input.*--output"),
        ("text,label,category", {}, "'text', 'label', 'category'.*--output"),
        ("text,label,Label", {}, "--output"),
        ("text,question,label", {}, "--input"),
        ("text,team,owner", {}, "--output"),
        ("question,context", {}, "--output"),
        ("text,label", {"output": "lable"}, "no column 'lable'.*'text', 'label'.*--output"),
        ("text,label", {"inputs": ["label"], "output": "label"}, "'label' cannot be an input"),
        ("text,__expected", {"placeholders": ["__expected"]}, "cannot be an input"),
    ],
)
def test_doubt_lists_the_columns_and_the_flag(columns, options, message):
    with pytest.raises(InputError, match=message):
        load_examples(rows_with(columns), **options)
    assert gc.isenabled()


def test_an_unused_column_is_a_warning_unless_it_holds_sentences():
    dataset = load_examples(rows_with("id,text,plan,label"))
    assert "sees 'text' but not 'plan'." in dataset.warnings[0]
    assert dataset.notes == ["Ignored columns: 'id', 'plan'."]
    with pytest.raises(InputError, match="should see 'policy' as well as 'request'"):
        load_examples(EXAMPLES / "policy/requests.csv")


@pytest.mark.parametrize(
    ("cells", "answers"),
    [
        ({"answer": "x", "answer_2": "y", "answer3": ""}, ("x", "y")),
        ({"answers": '["x", "y"]'}, ("x", "y")),
        ({"answer": '["x", "y"]'}, ('["x", "y"]',)),
        ({"answer": "x|y; z"}, ("x|y; z",)),
        ({"__expected": "equals: x"}, ("x",)),
        ({"__expected": "Note: x"}, ("Note: x",)),
        ({"__expected": "python"}, ("python",)),
        ({"__expected1": "contains-any: x, y", "__expected2": "latency: 100"}, ("x", "y")),
        ({"answers": "x<OR>y <OR> z"}, ("x", "y", "z")),
        ({"answer": ["x", "y"]}, ("x", "y")),
        ({"ideal": ["x", "y"]}, ("x", "y")),
        ({"label": ["x", "y"]}, ('["x", "y"]',)),
        ({"target": ["x", "y"]}, ('["x", "y"]',)),
        ({"towns": ["x", "y"]}, ('["x", "y"]',)),
        ({"output": []}, ("[]",)),
    ],
)
def test_accepted_answers(cells, answers):
    assert load_examples([{"text": "a", **cells}]).examples == [Example({"text": "a"}, answers)]


def test_incomplete_rows_are_reported_and_a_judge_keeps_unlabelled_ones():
    rows = [{"text": "a", "label": "x"}, {"text": "b"}, {"text": " ", "label": "y"}]
    dataset = load_examples(rows)
    assert dataset.examples == [Example({"text": "a"}, ("x",))]
    assert dataset.warnings == [
        "Skipped row 3: nothing in 'text'.",
        "Skipped row 2: nothing in 'label'.",
    ]
    assert [row.answers for row in load_examples(rows, labelled=False).examples] == [("x",), ()]


def test_conflicting_labels_are_reported_and_every_row_is_kept():
    rows = [("a", "x"), ("b", "y"), ("A", "z"), ("b", "Y.")]
    dataset = load_examples([{"text": text, "label": label} for text, label in rows])
    assert len(dataset.examples) == 4
    assert dataset.warnings == ["Conflicting labels on rows 1, 3: 'a' is labelled 'x', 'z'."]


def test_code_keeps_its_indentation():
    code = "    if x:\n        y()"
    assert load_examples([{"text": code + "\n", "label": "x"}]).examples[0].inputs == {"text": code}


@pytest.mark.parametrize(
    ("file", "placeholders", "rows"),
    [
        ("tickets/tickets.csv", [], 150),
        ("orders/orders.jsonl", [], 80),
        ("policy/requests.csv", ["policy", "request"], 101),
    ],
)
def test_the_shipped_examples_load_cleanly(file, placeholders, rows):
    dataset = load_examples(EXAMPLES / file, placeholders=placeholders)
    assert (len({row.key for row in dataset.examples}), dataset.warnings) == (rows, [])


def test_a_row_knows_its_line_note_and_group_and_is_still_the_same_row(tmp_path):
    (tmp_path / "d.csv").write_text("text,response,category,label\n\na,Too curt,acme,x\n")
    dataset = load_examples(tmp_path / "d.csv", notes="response", group="Category")
    (row,), bare = dataset.examples, Example({"text": "a"}, ("x",))
    assert (row.line, row.note, row.group, dataset.warnings) == (3, "Too curt", "acme", [])
    assert (row, row.key, row.family) == (bare, bare.key, bare.family)


def test_a_nested_note_or_group_leaves_the_cell_that_held_it():
    rows = [{"input": {"q": "a", "why": "secret"}, "label": "x", "metadata": {"users": [7]}}]
    (row,) = load_examples(rows, notes="input.why", group="metadata.users.0").examples
    assert (row.note, row.group) == ("secret", "7")
    assert "secret" not in str(row.inputs)
    assert rows[0]["input"] == {"q": "a", "why": "secret"}


def test_a_group_is_an_input_only_when_named_as_one():
    rows = rows_with("context,question,answer")
    with pytest.raises(InputError, match=r"should see 'context'.*--input"):
        load_examples(rows, group="context")
    assert load_examples(rows, group="context", inputs="question").input_columns == ("question",)
    named = load_examples(rows, group="context", inputs=["context", "question"])
    assert named.input_columns == ("context", "question")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"notes": "why"}, "no column 'why'.*--notes"),
        ({"group": "text.user"}, "no column 'text.user'.*--group"),
        ({"notes": "text", "placeholders": ["text"]}, "cannot both be an input and serve --notes"),
        ({"group": "label", "output": "label"}, "cannot both hold the answers and serve --group"),
    ],
)
def test_a_wrong_column_of_notes_or_groups_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        load_examples(rows_with("text,label"), **options)

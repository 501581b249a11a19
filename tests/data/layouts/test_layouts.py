import json

import pandas
import pytest

from presto_prompt._data.dataset import load_examples
from presto_prompt._errors import InputError


def said(role, content):
    return {"role": role, "content": content}


def parts(text):
    return [{"type": "text", "value": text}]


def chained(kind, content):
    return {"type": kind, "data": {"content": content}}


ASKED = [said("system", "Route."), said("user", "Q")]
SPOKEN = [{"from": "human", "value": "Q"}, {"from": "gpt", "value": "X"}]
FIELD = {"ticket": "Q"}
ROWS = [
    ("OpenAI evals", {"input": ASKED, "ideal": ["X"]}),
    ("OpenAI evals", {"input": [*ASKED, said("assistant", "It is X.")], "ideal": "X"}),
    ("OpenAI dataset", {"item": {**FIELD, "correct_label": "X"}, "sample": {"output_text": "Y"}}),
    ("Inspect", {"id": 1, "input": ASKED, "target": "X", "metadata": {"k": "X"}}),
    ("LangSmith", {"inputs": FIELD, "outputs": {"team": "X"}, "metadata": {"split": "base"}}),
    ("LangSmith", {"inputs": FIELD, "outputs": {"answer": "X", "why": "Y"}}),
    ("LangSmith", {"inputs": {"messages": ASKED}, "outputs": {"message": said("assistant", "X")}}),
    (
        "LangSmith",
        {"inputs": {"input": [chained("human", "Q")]}, "outputs": {"output": chained("ai", "X")}},
    ),
    ("LangSmith", {"input_ticket": "Q", "output_team": "X", "metadata_by": "me"}),
    ("LangSmith", {"inputs.ticket": "Q", "outputs.team": "Y", "reference.team": "X"}),
    ("Langfuse", {"status": "ACTIVE", "input": FIELD, "expectedOutput": {"team": "X"}}),
    ("Langfuse", {"input": FIELD, "expected_output": "X", "dataset_id": "d"}),
    ("Braintrust", {"input": FIELD, "output": "Y", "expected": "X", "tags": ["t"]}),
    (
        "MLflow",
        {
            "inputs": FIELD,
            "outputs": "Y",
            "expectations": {"expected_response": "X", "guidelines": ["G"]},
        },
    ),
    ("MLflow", {"request": {"messages": ASKED}, "response": "Y", "expected_response": "X"}),
    ("ShareGPT", {"id": 1, "conversations": SPOKEN}),
    ("chat messages", {"prompt": ASKED, "completion": [said("assistant", "X")]}),
    (
        "chat messages",
        {"messages": [said("user", parts("Q")), said("ai", parts("X"))]},
    ),
    ("nested rows", {"row_idx": 0, "row": {**FIELD, "label": "X"}}),
    ("nested rows", {"input": "Q", "output": {"answer": "X"}}),
    ("nested rows", {"fields": {"input": "Q"}, "answer": "X"}),
    ("nested rows", {"id": 1, "payload": {"question": "Q"}, "team": "X"}),
    ("nested rows", {"input": json.dumps({"messages": ASKED}), "output": "X"}),
    ("nested rows", {"payload": {"parcel": "Q"}, "answer": "X"}),
    ("nested rows", {"task": {"input": {"text": "Q"}}, "answer": "X"}),
    ("nested rows", {"body": {"model": "m", "messages": ASKED}, "expected": "X"}),
    ("fmeval", {"model_input": "Q", "target_output": "X", "category": "c"}),
    ("Bedrock", {"prompt": "Q", "referenceResponse": "X", "category": "c"}),
    (
        "request log",
        {
            "request": {"model": "m", "temperature": 0, "messages": ASKED},
            "response": {"id": "r", "choices": [{"message": said("assistant", "X")}]},
        },
    ),
    ("promptfoo", {"vars": FIELD, "assert": [{"type": "equals", "value": "X"}]}),
]


def only(dataset):
    (row,) = dataset.examples
    return (*row.inputs.values(), *row.answers)


@pytest.mark.parametrize(("layout", "row"), ROWS)
def test_each_layout_gives_its_input_and_its_answer(load, layout, row):
    dataset = load([row])
    assert only(dataset) == ("Q", "X")
    assert dataset.warnings == []
    assert dataset.layout == layout


@pytest.mark.parametrize("row", [row for _, row in ROWS])
def test_a_layout_reads_the_same_from_parquet(tmp_path, row):
    pandas.DataFrame([row]).to_parquet(tmp_path / "d.parquet")
    assert only(load_examples(tmp_path / "d.parquet")) == ("Q", "X")
    assert only(load_examples(pandas.read_parquet(tmp_path / "d.parquet"))) == ("Q", "X")


@pytest.mark.parametrize("spell", [json.dumps, repr])
@pytest.mark.parametrize(
    "row",
    [
        {"inputs": FIELD, "outputs": {"team": "X"}},
        {"inputs": FIELD, "expectations": {"expected_response": "X"}},
        {"input": FIELD, "expectedOutput": "X"},
        {"input": FIELD, "expected": "X", "dataset_id": "d"},
        {"INPUTS": FIELD, "Expectations": {"expected_response": "X"}},
        {"Input Ticket": "Q", "Output Team": "X"},
        {"input": ASKED, "ideal": "X"},
        {"id": "1", "conversations": SPOKEN},
        {"input": {"messages": ASKED}, "output": {"messages": [said("assistant", "X")]}},
        {"id": "1", "item": {**FIELD, "label": "X"}},
    ],
)
def test_a_layout_reads_the_same_from_a_spreadsheet(load, row, spell):
    cells = {name: cell if isinstance(cell, str) else spell(cell) for name, cell in row.items()}
    text = pandas.DataFrame([cells]).to_csv(index=False, sep=";", lineterminator="\r\n")
    assert only(load("\ufeff" + text)) == ("Q", "X")


def test_cells_that_are_json_strings_lose_their_quotes(load):
    assert only(load('input,expectedOutput\n"""Q""","""X"""')) == ("Q", "X")
    assert only(load('text,label\nQ,"""X"""')) == ("Q", "X")
    assert load('text,label\nQ,"""X"""\nR,Y').examples[0].answers == ('"X"',)


@pytest.mark.parametrize(
    ("row", "options", "read"),
    [
        ({"text": "Q", "output": {"qty": 2}}, {}, ("Q", '{"qty": 2}')),
        ({"text": "Q", "output": {"answer": 2}}, {"whole_lists": True}, ("Q", '{"answer": 2}')),
        ({"inputs": FIELD, "outputs": {"a": 1}}, {"output": "outputs"}, ("Q", '{"a": 1}')),
        ({"inputs": FIELD, "outputs": {"a": 1, "b": 2}}, {}, ("Q", '{"a": 1, "b": 2}')),
        ({"order": {"a": 1, "b": 2}, "label": "X"}, {}, ('{"a": 1, "b": 2}', "X")),
        ({"input": '{"a":1}', "expected": "X"}, {}, ('{"a":1}', "X")),
        ({"input": {"a": 1}, "label": "X"}, {"prompt": "{{input}}"}, ('{"a": 1}', "X")),
        ({"text": "Q", "input_tokens": 1, "output_tokens": 2, "label": "X"}, {}, ("Q", "X")),
    ],
)
def test_an_object_that_is_no_wrapper_stays_whole(load, row, options, read):
    assert only(load([row], **options)) == read


def test_an_object_beside_another_possible_input_is_not_taken_for_the_inputs(load):
    with pytest.raises(InputError, match="which columns the model should see"):
        load([{"complaint": "Late", "sender": {"email": "a@example.org"}, "label": "X"}])


def test_one_odd_row_does_not_keep_the_others_wrapped(load):
    rows = [{"inputs": cell, "outputs": {"team": "X"}} for cell in (FIELD, FIELD, "R")]
    assert [row.inputs for row in load(rows).examples] == [FIELD, FIELD, {"ticket": "R"}]
    rows[2]["inputs"] = '{"ticket": '
    with pytest.raises(InputError, match=r"item 3: 'inputs' is not a valid.*--input inputs"):
        load(rows)
    assert len(load(rows, inputs=["inputs"]).examples) == 3


NESTED = [{"case": {"mail": {"body": "Q"}, "by": "me", "gold": "X"}, "n": 1, "m": 2}]


@pytest.mark.parametrize(
    ("options", "inputs"),
    [
        ({"inputs": ["case.mail.body"]}, {"body": "Q"}),
        ({"inputs": ["case.mail.body"], "prompt": "{{body}}"}, {"body": "Q"}),
        ({"inputs": ["case.mail.body"], "prompt": "{{case.mail.body}}"}, {"case.mail.body": "Q"}),
        ({"prompt": "{{ case.mail.body }} {{by}}"}, {"case.mail.body": "Q", "by": "me"}),
        ({"inputs": ["case"]}, {"case": '{"mail": {"body": "Q"}, "by": "me"}'}),
    ],
)
def test_a_path_names_a_field_and_the_label_leaves_its_holder(load, options, inputs):
    (row,) = load(NESTED, output="case.gold", **options).examples
    assert (row.inputs, row.answers) == (inputs, ("X",))


def test_a_wrong_path_lists_the_right_ones(load):
    with pytest.raises(InputError, match=r"no column 'case.glod'.*'case.gold'.*--output"):
        load(NESTED, output="case.glod")


@pytest.mark.parametrize(
    "options",
    [{"prompt": "{{team}}"}, {"prompt": "{{outputs.team}}"}, {"inputs": ["outputs.team"]}],
)
def test_a_nested_label_cannot_be_an_input(load, options):
    with pytest.raises(InputError, match="cannot be an input"):
        load([{"inputs": FIELD, "outputs": {"team": "X"}}], **options)


@pytest.mark.parametrize("field", [{"answer": "X"}, {"expected_team": "x"}])
def test_a_copy_of_the_label_among_the_inputs_is_held_back(load, field):
    dataset = load([{"inputs": FIELD | field, "outputs": {"answer": "X"}}])
    assert only(dataset) == ("Q", "X")


def test_an_input_that_is_only_named_like_a_label_needs_a_decision(load):
    rows = [{"inputs": FIELD | {"expected_form": "a word"}, "outputs": {"answer": "X"}}]
    with pytest.raises(InputError, match=r"'expected_form'.*looks like a label.*--input"):
        load(rows)
    assert only(load(rows, inputs=["ticket", "expected_form"])) == ("Q", "a word", "X")


def test_facts_that_describe_a_reply_need_a_judge(load):
    rows = [{"inputs": FIELD, "expectations": {"expected_facts": ["It names X."]}}]
    with pytest.raises(InputError, match=r"'expected_facts' describes a reply.*--judge"):
        load(rows)
    assert only(load(rows, labelled=False)) == ("Q", '["It names X."]')


@pytest.mark.parametrize(
    ("header", "prompt", "inputs", "output"),
    [
        ("text,team", "Sort {text}. Reply {team}", ("text",), "team"),
        ("text,plan,label", "{plan} {text} {label}", ("plan", "text"), "label"),
        ("text,plan,label", "The {plan} is unknown.", ("text",), "label"),
        ("title,text,label", "See {title}", ("title", "text"), "label"),
        ("en,fr", "Translate {en}", ("en",), "fr"),
    ],
)
def test_single_braces_choose_inputs_but_never_the_label(load, header, prompt, inputs, output):
    dataset = load([{name: name.upper() for name in header.split(",")}], prompt=prompt)
    assert (dataset.input_columns, dataset.output_column) == (inputs, output)


def test_squad_gives_a_row_for_each_question(load):
    spans = [{"text": text, "answer_start": 0} for text in ("X", "Y", "X")]
    questions = [
        {"question": "Q", "answers": spans},
        {"question": "R", "answers": [], "plausible_answers": spans, "is_impossible": True},
    ]
    article = {"title": "T", "paragraphs": [{"context": "C", "qas": questions}]}
    dataset = load({"version": "v2.0", "data": [article]}, group="title")
    assert (dataset.layout, dataset.examples[0].group) == ("SQuAD", "T")
    assert only(dataset) == ("C", "Q", "X", "Y")
    assert "Skipped question 2" in dataset.warnings[-1]


def test_big_bench_shows_sorted_options_and_no_score(load):
    task = {"task_prefix": "Pick.", "examples": [{"input": "Q", "target_scores": {"y": 1, "x": 0}}]}
    dataset = load(task)
    assert (dataset.layout, dataset.system) == ("BIG-bench", "Pick.")
    assert only(dataset) == ("Q", '["x", "y"]', "y")
    assert only(load(task | {"append_choices_to_input": False})) == ("Q", "y")
    with pytest.raises(InputError, match=r"item 1: .*a number"):
        load([{"input": "Q", "target_scores": {"y": "high"}}])

import pytest

from presto_prompt._errors import InputError

WORDS = ["wood", "iron", "wool"]
LETTERED = "A) wood\nB) iron\nC) wool"


def numbered(prefix, marks):
    return {f"{prefix}{mark}": word for mark, word in zip(marks, WORDS, strict=True)}


def questions(options, column, labels):
    return [{"question": f"Q{n}", **options, column: label} for n, label in enumerate(labels)]


@pytest.mark.parametrize(
    ("options", "column", "labels"),
    [
        ({"choices": WORDS}, "target", "ABC"),
        ({"choices": WORDS}, "answer", [0, 1, 2]),
        ({"options": WORDS}, "answer_index", [1, 2, 3]),
        ({"options": '["wood", "iron", "wool"]'}, "label", "012"),
        ({"choices": {"text": WORDS, "label": ["A", "B", "C"]}}, "answerKey", "ABC"),
        (
            {"choices": [{"label": m, "text": w} for m, w in numbered("", "ABC").items()]},
            "answerKey",
            "ABC",
        ),
        (numbered("option", "123"), "answer", "ABC"),
        (dict(reversed(numbered("option", "123").items())), "answer", "ABC"),
        (numbered("option_", "123"), "label", [0, 1, 2]),
        (numbered("op", "abc"), "cop", [0, 1, 2]),
    ],
)
def test_options_get_the_letters_that_their_labels_mean(load, options, column, labels):
    dataset = load(questions(options, column, labels))
    read = [(*row.inputs.values(), *row.answers) for row in dataset.examples]
    assert read == [(f"Q{n}", LETTERED, letter) for n, letter in enumerate("ABC")]
    assert dataset.warnings == []


@pytest.mark.parametrize(
    ("options", "labels", "shown"),
    [
        ({"choices": WORDS}, WORDS, ['["wood", "iron", "wool"]']),
        ({"choices": ["2", "1"]}, "21", ['["2", "1"]']),
        ({"options": ["A)x", "B)y"]}, "AB", ['["A)x", "B)y"]']),
        (numbered("", "ABC"), "ABC", WORDS),
        (numbered("option", "123"), "123", WORDS),
        (numbered("answer", "012"), "012", WORDS),
        (numbered("choice_", "012"), WORDS, WORDS),
        ({"a": "x", "b": "y"}, "01", ["x", "y"]),
    ],
)
def test_options_that_already_fit_their_labels_stay_as_they_are(load, options, labels, shown):
    rows = load(questions(options, "label", labels)).examples
    assert list(rows[0].inputs.values()) == ["Q0", *shown]
    assert [row.answers[0] for row in rows] == list(labels)


def test_an_unclear_count_is_refused_unless_the_numbers_are_wanted(load):
    rows = questions({"choices": WORDS}, "answer", [1, 2])
    with pytest.raises(InputError, match=r"count from 0 or 1.*letter.*--output answer"):
        load(rows)
    assert load(rows, output="answer").examples[0].answers == ("1",)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("Lost,card\nLate,post\nStolen,card", ({"input": "Lost"}, "card")),
        ("How so?,question\nWhy?,question", ({"input": "How so?"}, "question")),
        ("ham\tHi\nspam\tWin\nham\tOk\nham\tBye", ({"input": "Hi"}, "ham")),
        ("What is one and one?,2\nAnd two more?,4", ({"input": "What is one and one?"}, "2")),
        ("Q,x,y,B,\nR,z,w,B,", ({"question": "Q", "A": "x", "B": "y"}, "B")),
    ],
)
def test_a_table_without_a_header_keeps_its_first_row(load, text, first):
    dataset = load(text)
    assert (dataset.examples[0].inputs, *dataset.examples[0].answers) == first
    assert (dataset.layout, len(dataset.examples)) == (
        "table without a header",
        len(text.split("\n")),
    )


@pytest.mark.parametrize("text", ["Haus,house\nHund,dog", "Haus,house,n\nHund,dog,n"])
def test_columns_can_be_named_by_their_place(load, text):
    with pytest.raises(InputError, match="'column 1'"):
        load(text)
    rows = load(text, inputs=["column 1"], output="column 2").examples
    assert [row.answers for row in rows] == [("house",), ("dog",)]


def test_a_header_that_is_a_sentence_is_still_a_header(load):
    with pytest.raises(InputError, match="columns are 'What went wrong this time"):
        load("What went wrong this time?,Team\n" + "".join(f"Case {n},post\n" for n in range(5)))

import pytest

from presto_prompt._data.example import Example
from presto_prompt._data.splits import split_examples
from presto_prompt._metrics import choose_metric
from presto_prompt._writers.composer import names_all


def rows(answers):
    return [Example({"input": f"row {n}"}, (answer,)) for n, answer in enumerate(answers)]


@pytest.mark.parametrize(
    ("answers", "metric", "field", "sentence"),
    [
        (["No", "yes", "No", "no", "yes", "No"], None, None, "Answer with only one of: No or yes."),
        (["a", "b", "c", "d"], None, None, ""),
        (["1", "2"], "number", None, "Answer with only the number."),
        (["No", "yes"] * 3, None, "verdict", ""),
        (["No", "yes"] * 3, "contains", None, ""),
        (
            ['{"z": 1, "a": 2, "rare": 3}', '{"a": 1, "z": 2}'],
            None,
            None,
            "Answer with only a JSON object with the keys z and a, and any others that apply.",
        ),
        (["[1]", "[2]"], "json", None, ""),
    ],
)
def test_the_format_sentence(answers, metric, field, sentence):
    examples = rows(answers)
    chosen = choose_metric(metric, examples, answer_field=field, rubric=None)
    assert chosen.format_sentence(examples) == sentence


def test_labels_are_named_by_whole_words():
    assert names_all('Say "yes" or No.', ["yes", "no"])
    assert not names_all("Say yes, or nothing.", ["yes", "no"])


@pytest.mark.parametrize(("count", "exemplars"), [(30, 5), (70, 10), (400, 15)])
def test_spare_exemplars_take_a_quarter_of_the_open_rows_at_most(count, exemplars):
    examples = rows(map(str, range(count)))
    splits = split_examples(examples, spare_sets=2)
    assert len(splits.exemplars) == exemplars
    assert splits.exemplars[:5] == split_examples(examples).exemplars
    assert splits.test == split_examples(examples).test

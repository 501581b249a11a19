"""Which metric the labels call for."""

import asyncio

import pytest

from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._metrics import choose_metric


def rows(*labels, text="some input"):
    return [
        Example({"text": text}, label if isinstance(label, tuple) else (label,), line=line)
        for line, label in enumerate(labels, 2)
    ]


def solutions(*endings):
    return rows(*(f"We add the parts and then we take away what was lost.\n{e}" for e in endings))


def sorting(*lists):
    return [Example({"text": f"Sort: {x}"}, (" ".join(sorted(x.split())),)) for x in lists]


TAGS = [("rain", "wind"), ("sun",), ("wind", "cold"), ("cold", "rain"), ("sun", "wind"), ("rain",)]
SKEWED = rows("ok") * 90 + rows("fraud") * 10
CASES = {
    "hashes": (solutions("#### 7", "#### 1,200", "#### -3"), "number"),
    "declared": (solutions("The answer is 7.", "The answer is 8 pens."), "number"),
    "boxed": (solutions(r"So $\boxed{7}$.", r"So $\boxed{2\sqrt{3}}$."), "math"),
    "boxed formula": (solutions(r"$\boxed{7}$", r"$\boxed{2x}$"), "math"),
    "worked letters": (solutions("The answer is (B).", "Answer: C"), "choice"),
    "worked words": (solutions("So the answer is yes.", "#### no"), "final"),
    "headings": (solutions("#### Part 1\nSome text", "#### Part 2\nMore"), "chrf"),
    "latex": (rows("7", r"\frac{1}{3}", "x^2"), "math"),
    "numbers": (rows("31", "2,000", "8.5"), "number"),
    "one number missing": (rows(*map(str, range(9)), "n/a"), "number"),
    "ratings": (rows("1", "2", "3") * 5, "exact"),
    "codes": (rows("02134", "10001", "94110"), "exact"),
    "versions": (rows("3.9", "3.10", "3.11"), "exact"),
    "label lists": (rows(*TAGS), "set"),
    "label lists in text": (rows(*map(", ".join, TAGS)), "set"),
    "label arrays": (rows(*(str(list(t)).replace("'", '"') for t in TAGS)), "set"),
    "entities": (rows('["Ada", "Bo"]', '["Cy"]', "[]"), "set"),
    "sorted array": (rows("[1, 2, 3]", text="Sort these numbers: 3, 1 and 2"), "ordered"),
    "decimal commas": (rows("3,5", "12,25", "8"), "number"),
    "spellings": (rows(("yes", "y"), ("no", "n")) * 5, "exact"),
    "places": (rows("Austin, Texas", "Dallas, Texas", "Reno, Nevada") * 5, "exact"),
    "rankings": (rows("tea, jam, egg", "jam, tea, egg") * 5, "exact"),
    "sorting": (
        sorting("walrus penguin albatross narwhal dolphin octopus herring"), "exact",
    ),
    "tight options": (rows("A", "B", text='["A)tin", "B)oak"]'), "choice"),
    "one stray letter": (rows(*"ABABAB", "oak", text="A) tin B) oak"), "choice"),
    "one broken object": (rows(*['{"a": 1}'] * 9, '{"a": 1'), "json"),
    "one slip": (SKEWED + rows("okk"), "balanced"),
    "one odd label": (SKEWED + rows("see above"), "balanced"),
    "curly quotes": (rows("it’s", text="it's"), "strict"),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_the_default(case):
    examples, name = CASES[case]
    assert choose_metric(None, examples).name == name


def test_a_list_of_labels_needs_them_all():
    examples = rows(*TAGS)
    for metric in (choose_metric(None, examples), choose_metric("set", examples)):
        grades = [asyncio.run(metric.grade(reply, examples[0])) for reply in ("wind, rain", "rain")]
        assert [grade.score for grade in grades] == pytest.approx([1, 2 / 3])


@pytest.mark.parametrize("stray", [["okk"], ["okk"] * 4, ["see above"]])
@pytest.mark.parametrize("seen", [True, False])
def test_a_stray_label_is_not_weighted_as_a_class(stray, seen):
    examples = SKEWED + rows(*stray)
    weights = choose_metric("balanced", examples if seen else SKEWED).weights(examples)
    assert sum(weights[90:100]) == pytest.approx(len(examples) / 2)
    assert weights[-1] == weights[0]


def test_a_label_that_is_an_options_text_stands_for_its_letter():
    examples = CASES["one stray letter"][0]
    metric = choose_metric(None, examples)
    assert [asyncio.run(metric.grade(r, examples[-1])).score for r in ("B", "oak", "A")] == [
        1,
        1,
        0,
    ]


def test_a_label_of_another_kind_is_compared_as_text_or_refused_with_its_line():
    examples = rows(*map(str, range(9)), "n/a")
    metric = choose_metric(None, examples)
    assert [asyncio.run(metric.grade(r, examples[-1])).score for r in ("N/A", "3")] == [1, 0]
    with pytest.raises(InputError, match=r"'n/a' is not \(line 11\)"):
        choose_metric("number", examples)

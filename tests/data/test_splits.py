import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from presto_prompt._data.example import Example
from presto_prompt._data.exemplars import TOKEN_BUDGET, tokens
from presto_prompt._data.splits import class_counts, split_examples
from presto_prompt._errors import InputError


def row(text, label="x", column="text"):
    return Example({column: text}, (label,))


def rows(count, labels=3, padding=""):
    return [row(f"ticket {n}{padding}", f"team {n % labels}") for n in range(count)]


def keys(examples):
    return {example.key for example in examples}


def everything(splits):
    return splits.exemplars + splits.search + splits.test


def test_the_key_ignores_column_order_and_nothing_else():
    def key(**inputs):
        return Example(inputs, ()).key

    assert key(a="x", b="y") == key(b="y", a="x") == hashlib.sha256(b'["x","y"]').hexdigest()[:32]
    assert len({key(a="x", b="y"), key(a="y", b="x"), key(a="X", b="y")}) == 3


def test_test_rows_survive_seeds_reordering_and_added_rows():
    first = split_examples(rows(1000))
    assert 320 < len(first.test) < 380
    assert first.warnings == []
    assert split_examples(rows(1000)[::-1]) == first
    reseeded = split_examples(rows(1000), seed=1)
    assert reseeded.test == first.test
    assert keys(reseeded.exemplars) != keys(first.exemplars)
    assert keys(split_examples(rows(1500)).test) & keys(rows(1000)) == keys(first.test)


@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from(["t ", "T ", "t  "]))), st.integers())
def test_no_input_or_near_copy_is_on_two_sides(extra, seed):
    examples = [row(f"t {n}") for n in range(6)] + [row(f"{start}{n}") for n, start in extra]
    splits = split_examples(examples, seed=seed)
    sides = [
        {example.inputs["text"].split()[1] for example in side}
        for side in (splits.exemplars, splits.search, splits.test)
    ]
    assert all(sides)
    assert sum(map(len, sides)) == len(set().union(*sides))
    assert len(everything(splits)) == len(keys(everything(splits)))


def test_a_repeated_input_counts_once_with_its_commonest_label():
    splits = split_examples([*rows(20), row("again", "x"), row("again", "y"), row("again", "y")])
    assert [e.answers for e in everything(splits) if e.key == row("again").key] == [("y",)]
    assert "2 of the 23 rows left out" in splits.warnings[0]


def test_exemplars_cover_the_labels():
    for seed in range(5):
        two = class_counts(split_examples(rows(200, labels=2), seed=seed))
        assert sorted(counts[0] for counts in two.values()) == [2, 3]
    splits = split_examples(rows(200, labels=8))
    counts = class_counts(splits)
    assert {label: (c[0], sum(c)) for label, c in counts.items()} == {
        f"team {n}": (1, 25) for n in range(8)
    }
    assert sum(c[2] for c in counts.values()) == len(splits.test)
    assert class_counts(split_examples(rows(200, labels=200))) == {}


def test_long_rows_mean_fewer_exemplars_and_never_shorter_ones():
    splits = split_examples(rows(100, padding=" word" * 320))
    assert len(splits.exemplars) == 2
    assert sum(map(tokens, splits.exemplars)) <= TOKEN_BUDGET
    assert "room for only 2" in splits.warnings[0]
    assert "No exemplar is labelled" in splits.warnings[1]
    huge = rows(100, padding=" word" * 1000)
    splits = split_examples(huge)
    assert len(splits.exemplars) == 1 and splits.exemplars[0] in huge
    assert "shown whole" in splits.warnings[0]


def test_without_a_white_box_the_search_gets_the_exemplars():
    usual, plain = split_examples(rows(100)), split_examples(rows(100), want_exemplars=False)
    assert (plain.exemplars, keys(plain.search)) == ([], keys(usual.search + usual.exemplars))


@pytest.mark.parametrize("test", [None, rows(100)[50:]], ids=["by hash", "test file"])
def test_a_pools_exemplars_are_neither_searched_nor_tested_on(test):
    before = split_examples(rows(100), test=test)
    saved = keys(before.test[:2] + before.search[:2])
    splits = split_examples(rows(100), test=test, exemplar_keys=saved)
    assert keys(splits.exemplars) == saved
    assert splits.test == before.test[2:]
    assert keys(splits.search) == keys(before.search + before.exemplars) - saved


def test_a_test_file_is_sealed_even_where_it_overlaps():
    splits = split_examples(
        rows(20), test=[row("TICKET 3", column="Text"), row("new", column="Text")]
    )
    assert sorted(example.inputs["text"] for example in splits.test) == ["TICKET 3", "new"]
    assert keys(splits.search + splits.exemplars) == keys(rows(20)) - {row("ticket 3").key}
    assert "only tested on: 1." in splits.warnings[0]
    with pytest.raises(InputError, match="leave out --test"):
        split_examples(rows(20), test=rows(20))
    with pytest.raises(InputError, match="same columns"):
        split_examples(rows(20), test=[Example({"a": "1", "b": "2"}, ("x",))])


def test_twenty_rows_work_with_a_warning_and_five_do_not():
    splits = split_examples(rows(20))
    assert len(everything(splits)) == 20
    assert any("only a very large gain" in warning for warning in splits.warnings)
    with pytest.raises(InputError, match="5 with different inputs, and at least 6"):
        split_examples(rows(5) * 2)


@pytest.mark.parametrize(("side", "test_rows"), [("search", 2), ("test", 3)])
def test_a_lopsided_tiny_file_is_topped_up_openly(side, test_rows):
    splits = split_examples(getattr(split_examples(rows(100)), side)[:6])
    assert len(splits.test) == test_rows
    assert "left one side too small" in splits.warnings[0]

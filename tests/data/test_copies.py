"""Near-copies and groups: finding them, and keeping them on one side of the split."""

import random
from dataclasses import replace
from itertools import product

import pytest

from presto_prompt._data.copies import cluster_numbers
from presto_prompt._data.example import Example
from presto_prompt._data.splits import split_examples
from presto_prompt._errors import InputError

SHORT = "The lid of my new kettle does not close."
LONG = (
    "I ordered 2 garden chairs last month, and one of them came with a cracked leg. "
    "Nobody has answered my calls since then, so I would like my money back."
)


def row(text, label="x", group=""):
    return Example({"text": text}, (label,), group=group)


def tickets(count, forms=("{}",)):
    return [
        row(form.format(f"My parcel number {n} is lost"), f"bay {n % 3}")
        for n in range(count)
        for form in forms
    ]


def number(example):
    return int("".join(filter(str.isdigit, example.inputs["text"])))


def sides(splits, name=number):
    return {name(r) for r in splits.exemplars + splits.search}, {name(r) for r in splits.test}


@pytest.mark.parametrize("text", [SHORT, LONG])
@pytest.mark.parametrize(
    "form",
    [
        "{}??",
        "Fwd: Re: {}",
        "Hi team, {} Thanks, Ann",
        "hello {} thank you",
        "Dear Mr Lee,\n\n{}\n\nKind regards,\nAnn Park",
        "---------- Forwarded message ---------\nFrom: Ann <ann@example.com>\n"
        "Date: Mon, 3 May 2021 at 10:02\nSubject: Broken\nTo: help@example.com\n\n{}",
        "On Monday, Ann wrote:\n> {}",
        "Goedemorgen, {} Met vriendelijke groet",
        "Ticket #4411: {}",
    ],
)
def test_a_wrapped_text_is_a_copy(text, form):
    assert cluster_numbers([row(text), row("Something else"), row(form.format(text))]) == [0, 1, 0]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (f"Goedemorgen, {SHORT}", f"Quick question: {SHORT} Any ideas?"),
        (f"Ticket 17: {SHORT}", f"Ticket 18: {SHORT}"),
        (f"[#17] {LONG}", f"[#18] {LONG}"),
        (LONG, LONG.replace("cracked", "broken")),
        (LONG, f"Could one of you have a look at this before Friday? {LONG}"),
        (LONG, "> " + LONG.replace("one of", "one\n> of")),
        (SHORT, SHORT.replace("close", "cloes")),
        ("我的包裹还没有到", "你好，我的包裹还没有到。谢谢！"),
    ],
)
def test_other_copies(one, other):
    assert cluster_numbers([row(one), row(other)]) == [0, 0]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What is 12 + 7?", "What is 12 - 7?"),
        ("(1+2)*3", "1+2*3"),
        ("Round 1.5", "Round 15"),
        ("( [ ] )", "( ) [ ]"),
        ("hello", "thanks"),
        ("?", "!"),
        ("Hi, cancel it", "Hi, renew it"),
        ("Thanks, it works", "Thanks, it broke"),
        ("It came. Thanks. But it broke", "It came."),
        ("I need a bus to Reno", "I need a bus to Reno on Sunday"),
        (SHORT, f"{SHORT} Which of your shops is open late?"),
        (LONG, LONG.replace("2", "3")),
        (f"Order 17: {LONG}", f"Order 18: {LONG}"),
        (f"{LONG} What did the customer order last month?", f"{LONG} Why is there no one to call?"),
    ],
)
def test_different_texts_are_not_copies(one, other):
    assert cluster_numbers([row(one), row(other)]) == [0, 1]


def test_one_word_that_changes_the_label_makes_no_copy():
    assert cluster_numbers([row(LONG, "a"), row(LONG.replace("like", "hate"), "b")]) == [0, 1]


def test_rows_that_fill_a_template_are_not_copies():
    fillings = product(
        ["Ann", "Bo", "Cy", "Di", "Ed", "Flo"], ["lamp", "desk", "rug", "bed", "cup"]
    )
    rows = [row(f"{name} here. {LONG} The {item} was fine, though.") for name, item in fillings]
    rows += [row(f"Please add up the two numbers {a} and {b}") for a in range(9) for b in range(9)]
    assert cluster_numbers(rows) == list(range(len(rows)))


def test_a_greeting_that_holds_the_answer_makes_no_copy():
    rows = [row(f"Hi {name}, {SHORT}", name) for name in ("Ann", "Bo", "Cy")]
    assert cluster_numbers(rows) == [0, 1, 2]


def test_groups_and_copies_chain():
    rows = [row("a b", group="1"), row("c"), row("d", group="1"), row("Hi, d"), row("e", group="2")]
    assert cluster_numbers(rows) == [0, 1, 0, 0, 2]
    assert cluster_numbers([]) == []


FORMS = ("{}", "{}!", "Fwd: {}", "Hello, {}. Thanks")


def test_copies_follow_their_original_whatever_the_order():
    rows = tickets(100, FORMS)
    splits = split_examples(rows, spare_sets=2)
    assert sides(splits) == sides(split_examples(tickets(100)))
    assert not {number(r) for r in splits.exemplars} & {number(r) for r in splits.search}
    assert len({number(r) for r in splits.exemplars}) == len(splits.exemplars)
    pairs = set(zip(map(number, splits.test), splits.test_clusters, strict=True))
    assert len(pairs) == len(set(splits.test_clusters)) == len(splits.test) / 4
    assert "Near-copies of other rows: 300" in splits.warnings[0]
    random.Random(0).shuffle(rows)
    assert split_examples(rows, spare_sets=2) == splits


def test_other_rows_keep_their_order_and_any_prefix_is_fair():
    plain, copied = tickets(2000), tickets(1000, FORMS[1:])
    test = split_examples(plain + copied).test
    assert [r for r in test if number(r) >= 1000] == [
        r for r in split_examples(plain).test if number(r) >= 1000
    ]
    for part in (test[:300], test[-300:]):
        assert sum(number(r) >= 1000 for r in part) / 300 == pytest.approx(0.2, abs=0.07)


def grouped(count):
    return [replace(r, group=f"customer {number(r) % 40}") for r in tickets(count)]


def test_a_group_keeps_its_side_as_it_grows():
    small, large = (split_examples(grouped(count), spare_sets=2) for count in (80, 400))
    learnt, tested = sides(large, lambda r: r.group)
    assert (learnt, tested) == sides(small, lambda r: r.group)
    assert not learnt & tested and len(set(large.test_clusters)) == len(tested)
    assert len(large.exemplars + large.search + large.test) == 400
    assert f"only {len(tested)} to test on" in large.warnings[1]


def test_too_few_groups_are_refused():
    with pytest.raises(InputError, match=r"3 with different inputs \(near-copies, and the rows"):
        split_examples([replace(r, group=r.answers[0]) for r in tickets(100)])


def test_a_test_file_keeps_its_copies_and_groups_from_the_search():
    test = [Example({"Text": "Fwd: My parcel number 3 is lost"}, ("x",), group="customer 5")]
    splits = split_examples(grouped(80), test=test)
    assert sides(splits) == (set(range(80)) - {3, 43, 5, 45}, {3})
    assert any("a row of their group: 4." in warning for warning in splits.warnings)


def test_a_pools_exemplar_keeps_its_group_from_the_test():
    tested = split_examples(grouped(200)).test[0]
    splits = split_examples(grouped(200), exemplar_keys=[tested.key])
    assert tested.group not in {r.group for r in splits.search + splits.test}


def test_test_rows_tied_to_a_learnt_row_are_dropped_and_never_moved():
    first = split_examples(tickets(200))
    learnt = {r.family for r in first.exemplars + first.search}
    assert split_examples(tickets(200), learnt=learnt) == first
    pairs = list(zip(first.test[:20], first.search, strict=False))
    groups = {r.key: f"pair {n}" for n, pair in enumerate(pairs) for r in pair}
    rows = [replace(r, group=groups.get(r.key, "")) for r in tickets(200)]
    second = split_examples(rows, learnt=learnt)
    assert second.test == first.test[20:]
    assert sides(second)[0] == sides(first)[0]
    assert any("learnt from before: 20." in warning for warning in second.warnings)


def test_a_learnt_row_is_never_tested_on():
    rows = tickets(100)
    learnt = {r.family for r in rows[:50]}
    assert min(sides(split_examples(rows, learnt=learnt))[1]) >= 50
    assert sides(split_examples(rows, test=rows[45:55], learnt=learnt))[1] == set(range(50, 55))
    for test in (None, rows[:9]):
        with pytest.raises(InputError, match="No row is left to test on"):
            split_examples(rows[:50], test=test, learnt=learnt)

"""Near-copies and groups: finding them, and keeping them on one side of the split."""

import json
import random
from dataclasses import replace
from itertools import product

import pytest

from presto_prompt._data.copies import cluster_numbers, learnt_from, quoted_in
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


def made_up_words(seed, count):
    chance = random.Random(seed)
    return ["".join(chance.choices("abcdefghiklmnoprstuvwz", k=7)) for _ in range(count)]


def are_copies(*rows):
    """Whether the rows share a cluster, in a file in which the small words are common."""
    form = "I would like one of the {} and {} that came with my {}, so it does not {}"
    others = [row(form.format(*made_up_words(n, 4))) for n in range(100)]
    numbers = cluster_numbers([*others, *rows])
    assert numbers[:101] == list(range(101))
    return set(numbers[100:]) == {100}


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
    assert are_copies(row(text), row(form.format(text)))
    assert are_copies(row(text, "Sorry to hear that."), row(form.format(text), "We will help."))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (f"Goedemorgen, {LONG}", f"Quick question: {LONG} Any ideas?"),
        (f"Ticket 17: {SHORT}", f"Ticket 18: {SHORT}"),
        (SHORT, "My new kettle: the lid does not close"),
        ("Kettle leaks", "Kettle leaks, thanks"),
        ("मेरा पार्सल नहीं आया", "नमस्ते, मेरा पार्सल नहीं आया।"),
        (f"[#17] {LONG}", f"[#18] {LONG}"),
        (LONG, LONG.replace("cracked", "broken")),
        (LONG, f"Could one of you have a look at this before Friday? {LONG}"),
        (LONG, "> " + LONG.replace("one of", "one\n> of")),
        (SHORT, SHORT.replace("close", "cloes")),
        ("我的包裹还没有到", "你好，我的包裹还没有到。谢谢！"),
    ],
)
def test_other_copies(one, other):
    assert are_copies(row(one), row(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What is 12 + 7?", "What is 12 - 7?"),
        ("Round 1.5", "Round 15"),
        ("hello", "thanks"),
        ("?", "!"),
        ("Hi, cancel it", "Hi, renew it"),
        ("Thanks, it works", "Thanks, it broke"),
        ("Where is P000123?", "Where is P000124?"),
        ("Refund", "Is a refund for the broken kettle possible after Friday?"),
    ],
)
def test_different_texts_are_not_copies(one, other):
    assert not are_copies(row(one), row(other))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (LONG, LONG.replace("like", "hate")),
        (LONG, LONG.replace("2", "3")),
        ("(1+2)*3", "1+2*3"),
        ("( [ ] )", "( ) [ ]"),
        ("I need a bus to Reno", "I need a bus to Reno on Sunday"),
    ],
)
def test_a_change_that_changes_the_answer_makes_no_copy(one, other):
    assert not are_copies(row(one, "a"), row(other, "b"))


@pytest.mark.parametrize(("questions", "rare_words"), [(10, 4), (60, 4), (60, 2), (2000, 3)])
def test_paraphrases_that_share_their_rare_words_are_copies(questions, rare_words):
    forms = [
        "How do I {} when my {} is gone?",
        "My {1} has vanished. Could you tell me the way to {0}?",
        "Without any {1}, what should be done to {0}",
        "need help: {} but no {}",
    ]
    rows = []
    for n in range(questions):
        first, *rest = made_up_words(n, rare_words)
        rows += [row(form.format(first, " ".join(rest)), f"bay {n % 3}") for form in forms]
    assert cluster_numbers(rows) == [n for n in range(questions) for _ in forms]


def test_questions_on_one_passage_are_not_copies():
    rows = [
        row(" ".join(made_up_words(passage, 150) + made_up_words(f"{passage} {n}", 3)))
        for passage, n in product(range(20), range(10))
    ]
    assert cluster_numbers(rows) == list(range(200))


@pytest.mark.parametrize("count", [100, 500, 3000])
def test_rows_of_a_few_choices_each_are_not_copies(count):
    choices = random.Random(0).sample(list(product(range(4), repeat=6)), count)
    rows = [row("; ".join(f"k{k}: v{k}{v}" for k, v in enumerate(each))) for each in choices]
    assert cluster_numbers(rows) == list(range(count))


def test_rows_that_fill_a_template_are_not_copies():
    fillings = product(
        ["Ann", "Bo", "Cy", "Di", "Ed", "Flo"], ["lamp", "desk", "rug", "bed", "cup"]
    )
    rows = [row(f"{name} here. {LONG} The {item} was fine, though.") for name, item in fillings]
    rows += [row(f"Please add up {a} and {b}", str(a + b)) for a in range(9) for b in range(a)]
    rows += [row(f"item {n}") for n in range(50)]
    assert cluster_numbers(rows) == list(range(len(rows)))


def test_rows_that_are_made_of_punctuation_are_not_copies():
    rows = [row(f"Decode: {''.join(marks)}") for marks in product(".-", repeat=5)]
    assert cluster_numbers(rows) == list(range(32))


def test_a_greeting_that_holds_the_answer_makes_no_copy():
    rows = [row(f"Hi {name}, {SHORT}", name) for name in ("Ann", "Bo", "Cy")]
    assert cluster_numbers(rows) == [0, 1, 2]


def test_groups_and_copies_chain():
    rows = [row("a b", group="1"), row("c"), row("d", group="1"), row("d!"), row("e", group="2")]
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
    test = [Example({"Text": "Fwd: My parcel number 3 is lost"}, ("bay 0",), group="customer 5")]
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


def with_inputs(rows, change):
    return [replace(r, inputs=change(r.inputs["text"])) for r in rows]


CHANGES = {
    "none": lambda text: {"text": text},
    "full stop": lambda text: {"text": f"{text}."},
    "renamed": lambda text: {"body": text},
    "one more column": lambda text: {"text": text, "channel": "web"},
    "a long column": lambda text: {"text": text, "log": " ".join(made_up_words(text, 40))},
    "all at once": lambda text: {"text": "web", "body": f"{text.upper()}!", "a": text[-1]},
}


@pytest.mark.parametrize("form", ["{}", "item {}", "My parcel number {} is lost"])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_learnt_row_is_known_after_a_change(form, change):
    rows = [row(form.format(n)) for n in range(100)]
    expected = [n < 40 for n in range(20, 100)]
    assert learnt_from(with_inputs(rows[20:], change), rows[:40]) == expected
    assert learnt_from(rows[20:], with_inputs(rows[:40], change)) == expected


def test_rows_of_earlier_runs_may_differ_in_their_columns():
    rows = tickets(30)
    known = with_inputs(rows[:5], CHANGES["a long column"]) + tickets(10, ["Hi, {}"])[5:]
    assert learnt_from(rows, known) == [n < 10 for n in range(30)]
    assert learnt_from(rows[:1], rows[:1]) == [True]
    assert learnt_from(rows[:1], rows[1:2]) == learnt_from(rows[:1], []) == [False]
    assert learnt_from([], rows) == []


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_learnt_rows_and_their_groups_are_never_tested_on(change):
    rows = with_inputs(grouped(200), change)
    splits = split_examples(rows[5:], learnt_rows=tickets(20))
    assert splits.test and not {r.group for r in splits.test} & {r.group for r in rows[5:20]}
    assert split_examples(rows, test=rows[15:25], learnt_rows=tickets(20)).test == [
        r for r in split_examples(rows, test=rows[15:25]).test if r in rows[20:]
    ]


@pytest.mark.parametrize(
    "text", ["5", "hi", 'Say "é" twice', "包裹丢了", SHORT, f"{SHORT}\n{LONG}"]
)
@pytest.mark.parametrize(
    "show",
    [
        "Input: {}\nOutput: {}".format,
        "Q: {} A: {}".format,
        "- {} -> {}".format,
        "2. “{}” is **{}**".format,
        "| {} | {} |".format,
        "<example><in>{}</in><out>{}</out></example>".format,
        lambda text, answer: json.dumps([{"content": text}, {"role": "ai", "content": answer}]),
    ],
)
def test_a_worked_example_is_found_in_a_prompt(text, show):
    rows = [row(text, "returns"), row(text, "billing"), row("Another text", "returns")]
    prompt = f"Choose billing or returns.\n{show(text, 'returns')}\nBe brief."
    assert quoted_in(rows, prompt) == [True, False, False]


def test_words_that_merely_occur_in_a_prompt_are_no_example():
    prompt = "Rate it from 1 to 5: 5 is good.\n1. Say hi, and be good.\nScale: 2, 3 or 4, all good"
    rows = [row(text, "good") for text in ("1", "2", "3", "4", "5", "hi", "rate it", "?")]
    assert not any(quoted_in(rows, prompt))
    assert not any(quoted_in(rows, ""))


def test_an_example_may_have_columns_reasoning_and_json_in_another_order():
    def case(question, *answers):
        return Example({"passage": LONG, "question": question}, answers)

    prompt = f"Question: How many?\nPassage: {LONG}\n{'Let me think. ' * 20}\n{{'b': 2, 'c': 7}}"
    answer = '{"c":7,"b":2}'
    rows = [case("How many?", "none", answer), case("How many?"), case("Which leg?", answer)]
    assert quoted_in(rows, prompt) == [True, True, False]

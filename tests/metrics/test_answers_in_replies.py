"""Replies in their usual dress are graded as a person would grade them."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from presto_prompt._data.example import Example
from presto_prompt._metrics import choose_metric, content_score, maths

QUESTION = "Which is a planet?\nA) Sirius\nB) Mars\nC) Io\nD) Vega"


def graded(spec, reply, label, others=(), question=QUESTION):
    rows = [Example({"text": question}, (answer,)) for answer in (label, *others)]
    return asyncio.run(choose_metric(spec, rows).grade(reply, rows[0]))


def grade(*args, **options):
    return graded(*args, **options).score


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        (r"\boxed{12{,}500}", "12500"),
        (r"$\boxed{\$12,\!500}$", "12500"),
        (r"12\,500", "12500"),
        ("12 500 metres", "12500"),
        ("12\u202f500", "12500"),
        ("CHF 12'500", "12500"),
        ("₹1,25,000", "125000"),
        ("In 2020 150 came", "150"),
        (r"\boxed{\dfrac{3}{8}}", "0.375"),
        (r"$-\frac12$", "-0.5"),
        (r"\boxed{2\frac{1}{2}}", "2.5"),
        ("2½ cups", "2.5"),
        ("-½", "-0.5"),
        (r"1.5 \times 10^{3}", "1500"),
        ("It covers 48 cm^2.", "48"),
        ("48 m2", "48"),
        (r"\boxed{48 \text{ cm}^2}", "48"),
        (r"\boxed{30^\circ}", "30"),
        (r"\boxed{x = 9}, which took 3 steps", "9"),
        (r"First \boxed{8}. Wait, no: \boxed{9}", "9"),
        ("<answer>9</answer> after 3 steps", "9"),
        ("4 + 5 = 9\n#### 9", "9"),
        ("#### Step 1\nAdd them to get 9", "9"),
        ("**Answer:** 9\n\nThis took 3 steps.", "9"),
        ("The answer is 9, since 18 / 2 leaves 0.", "9"),
        ("The final answer is: $9 for 3 pens", "9"),
        ("The answer is 8. No, the answer is 9.", "9"),
        ("The answer is not 8 but 9", "9"),
        ("Answer: 4 + 5 = 9", "9"),
        ("Answer: 4 pens and 5 pens make 9 pens.", "9"),
        ("Answer: Ann has 4. Then she gets 5, so 9.", "9"),
        ("Answer:\n1. Take 4\n2. Add 5 to get 9", "9"),
        ("答案是９。共2步", "9"),
        ("She pays **$9** for 3 pens.", "9"),
        ("**Step 2** gives 9", "9"),
        ("She has 9.\n\nCheck: 9 - 5 = 4.", "9"),
        ("She has 9 pens (4 + 5).", "9"),
        ("2 hours or 120 minutes", "120"),
        ("3/4 or 0.75", "0.75"),
        ("20.0", "20"),
        (".75", "0.75"),
        ("About 12k", "12000"),
        ("GPT-4 says 9", "9"),
        ("<9>", "9"),
        (r"\boxed{9}, or to be exact \boxed{8", "9"),
        ("4 + 5 = 9", "9"),
        ("12 pens - 3 pens = 9 pens", "9"),
        ("9 = 4 + 5", "9"),
        ("4 pens remain. She buys more and has 9.", "9"),
        ("The answer is 8. On reflection, the answer is 9.", "9"),
        ("The answer is 9. If you round down, the answer is 8.", "9"),
        ("She has 4 left. If she buys more, she would have 9.", "9"),
        ("Es bleiben 3,25 Liter.", "3.25"),
        ("0,250", "0.25"),
        ("1.234.567", "1234567"),
        ("1.234,5 €", "1234.5"),
        ("1 234,5", "1234.5"),
        ("Das sind 12.750 Euro.", "12750"),
        ("Das sind 2,125 Liter.", "2.125"),
        ("It is 3.5", "3,5"),
        ("It is 2.5 million.", "2500000"),
        ("The war ended in 1945, after 6 years.", "1945"),
        ("It is done in 2000 seconds.", "2000"),
        ("#### 9\n\nThat took 2 steps.", "9"),
        ("**9**\n\nAdd 4 and 5.", "9"),
        ("9 pens.\n\nExplanation: add 4 and 5.", "9"),
        ("She has 4. Let's check the rest, which makes 9.", "9"),
    ],
)
def test_the_number_that_is_meant(reply, number):
    assert grade("number", reply, number) == 1


@pytest.mark.parametrize(
    "reply",
    [
        "8 or 9",
        "It is either $8 or $9.",
        "8 pens or 9 pens",
        "8 or 9 pens",
        "The answer is 8 or 9.",
        "The answer is 8, or maybe 9",
        "The answer is 8 (or possibly 9).",
        "The answer is 7, 8, 9",
        "It is 7, 8, or 9",
        "between 8 and 9",
        "The answer is 8. Or maybe 9.",
        "**8** or **9**",
        r"$\boxed{8}$ or $\boxed{9}$",
        r"\boxed{8, 9}",
        r"\boxed{8 \text{ or } 9}",
        r"\boxed{\sqrt{9}}",
        r"The answer is $9\pi$.",
        "sqrt(9)",
        "It is fewer than 9.",
        "x < 9",
        "x ≠ 9",
    ],
)
def test_a_hedge_or_a_formula_is_no_number(reply):
    assert graded("number", reply, "9").is_unreadable


@pytest.mark.parametrize(
    "reply",
    [
        r"So $\boxed{\text{(C)}}$",
        r"\boxed{\textbf{C) Io}}",
        "Final answer: **C**",
        "**Answer**: c",
        "ANSWER: $C$",
        "The right choice is option C.",
        "The best answer would be (C), not A or B.",
        "The answer is C, I think.",
        "The answer is C and A is a star.",
        "Answer: A\nWait. Answer: C",
        "Option C",
        "C\n\nIo is a moon.",
        "C - Io",
        "C、木卫一",
        "Answer - C",
        "The answer to this question is C.",
        "The answer is C (Io), as A or D would shine.",
        "A) Sirius is wrong.\nC) Io is correct.",
        "I would choose C.",
        "I think it is **C**.",
        "C is correct because A is a star.",
        "Option A is wrong. Option C is the correct one.",
        "答案：Ｃ",
        "正确答案为（C）。",
        "故选C",
        "正解はCです",
        "La respuesta correcta es C.",
        "Die richtige Antwort ist C",
        "<answer> C </answer>",
        '{"answer": "C"}',
        "C. Io\n\nWhy not the rest:\nA) a star\nB) a planet",
        "A) no\nB) no\nC) yes\n\nThe answer is:\n\n**C) Io**\n\nAnswer A is tempting.",
        "The moon is C) Io.",
    ],
)
def test_the_option_that_is_meant(reply):
    assert grade("choice", reply, "C") == 1


@pytest.mark.parametrize(
    "reply",
    [
        "A or C",
        "Answer: A C",
        "A\nB\nC",
        "The answer is A. Or maybe C.",
        "A, B, C, D",
        "(A) or (C)",
        "Answer: A, C",
        "Answer: A/C",
        "The answer is **A** or **C**.",
        "The answer is A and C",
        "The answer is A, or maybe C",
        "The answer is A, but it could also be C.",
        "A) Sirius or C) Io",
        "Either A or C is correct.",
        "Both A and C are correct.",
        "A is correct. C is correct.",
        r"\boxed{A} or \boxed{C}",
        r"\boxed{A, C}",
        "答案是A或C",
        "答案：A、C",
        "A) Sirius\nB) Mars\nC) Io",
        "The answer is not C.",
        "Answer: I do not know",
        "Answer: A planet orbits a star",
    ],
)
def test_a_hedge_picks_no_option(reply):
    assert graded("choice", reply, "C").is_unreadable


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("Sie zahlt 12,50 €.", "50"),
        ("0,25", "25"),
        (".25", "25"),
        ("12k", "12"),
        ("The answer is 3.125", "3125"),
        ("The answer is 3,125", "3.125"),
        ("It is 2 million.", "2"),
        ("It ends at 10:30.", "30"),
        ("It takes 2 hours and 30 minutes.", "30"),
        ("It was 3,100 on June 30, 2021.", "30"),
        ("It gives off CO2", "2"),
        ("So we need 4 + 5.", "5"),
    ],
)
def test_a_part_of_a_number_or_of_a_date_earns_nothing(reply, label):
    assert grade("number", reply, label) == 0


def test_a_denied_formula_is_no_answer():
    assert graded("math", "So $x$ is not $3$.", "3").score == 0
    assert grade("math", "It is $4$, not $3$.", "4") == 1


def test_a_question_may_ask_for_millions():
    assert grade("number", "It was $31 million in 2021.", "31", question="In millions?") == 1


def test_a_label_that_does_not_recur_counts_wherever_it_stands_undenied():
    assert grade("contains", "If you want a refund, call us. We are open.", "refund") == 1
    assert grade("contains", "That is not a refund.", "refund") == 0
    assert grade("contains", "It doesn't look like a refund.", "refund") == 0
    assert grade("contains", "Do not hesitate to contact us.", "contact us") == 1
    assert graded("contains", "It is Quito or Lima.", "Lima").is_unreadable
    assert grade("contains", "It is New York.", "York", ["New York"]) == 0
    assert grade("contains", "Lima is near.\nThe answer is Quito.", "Lima") == 0


@pytest.mark.parametrize("form", ["{}", "**{}**", "The correct answer is: {}."])
@pytest.mark.parametrize("said", ["It sinks because it is dense", "step 2", "not wrong", "Note"])
def test_an_answer_may_hold_any_words(form, said):
    question = f"A) It sinks because it is wet\nB) {said}"
    assert grade("choice", form.format(said), "B", question=question) == 1
    assert grade("contains", form.format(said), said, [said, "other"] * 3) == 1


def test_a_rare_class_hides_the_label_within_it():
    others = ["good", "bad"] * 20 + ["very good"]
    assert grade("contains", "It is very good.", "good", others) == 0


def test_an_options_own_text_picks_it():
    assert grade("choice", "mars.", "B") == 1
    assert grade("choice", "Io", "B") == 0


@pytest.mark.parametrize(
    ("spec", "reply", "label", "score"),
    [
        ("exact", "20", "20.0", 1),
        ("exact", "-3.00", "-3", 1),
        ("exact", "200", "20.0", 0),
        ("exact", "don’t say “no”", 'don\'t say "no"', 1),
        ("exact", "New\u00a0York\u200b", "New York", 1),
        ("exact", "1914–1918", "1914-1918", 1),
        ("strict", "don’t", "don't", 0),
        ("contains", "It’s O’Hare, gate 20", "O'Hare, gate 20.0", 1),
        ("json", '{"a": "it’s"}', '{"a": "it\'s"}', 1),
        ("set", "tea, milk, and jam", "jam; milk; tea", 1),
        ("set", "salt and pepper, tea", "tea, salt and pepper", 1),
        ("set", "['tea', 'jam']", '["jam", "tea"]', 1),
        ("set", "- **tea**\n- **jam**", "jam, tea", 1),
        ("set", "tea or jam", "tea", 0),
        ("number", "It is 1,200.", "40 * 30 = <<40*30=1200>>1200\n#### 1,200", 1),
        ("number", "40 * 30 = 1200\n#### 120", "40 * 30 = 1200\n#### 1200", 0),
        ("final", "Hm. Answer: **Yes**", "Fish swim. So the answer is yes.", 1),
        ("final", "Fish swim. So the answer is no.", "Fish swim. So the answer is yes.", 0),
        ("final", "The answer is St. Louis.", "St. Louis", 1),
        ("final", "The answer is yes or no", "yes", 0),
    ],
)
def test_scores(spec, reply, label, score):
    assert grade(spec, reply, label) == score


@pytest.mark.parametrize(
    ("reply", "score"),
    [("It is spam, since no friend wrote it", 1), ("spam or friend", 0), ("friend, spam, bill", 0)],
)
def test_contains_gives_nothing_for_a_list_of_classes(reply, score):
    assert grade("contains", reply, "spam", ["spam", "friend", "bill"] * 3) == score


def test_maths_is_compared_by_value_on_any_thread():
    cases = [
        (r"So $\boxed{\frac{\sqrt2}{2}}$.", r"We halve it: $\boxed{\frac{1}{\sqrt{2}}}$", 1),
        (r"It expands to $1 + 2x + x^2$.", "(x+1)^2", 1),
        ("The answer is π/2", r"\frac{\pi}{2}", 1),
        ("It comes to 0.5", r"\frac12", 1),
        ("2√3", r"\sqrt{12}", 1),
        (r"\boxed{(2, 1)}", "(1, 2)", 0),
        (r"\boxed{\sqrt{3}}", r"\sqrt{2}", 0),
        (r"$\boxed{\sqrt{3}}$ or $\boxed{\sqrt{2}}$", r"\sqrt{2}", 0),
        (r"It is $\sqrt{3}$ or $\sqrt{2}$", r"\sqrt{2}", 0),
        ("I cannot tell", r"\sqrt{2}", 0),
    ]
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(lambda c: grade("math", *c[:2]), cases)) == [c[2] for c in cases]


def test_an_answer_that_cannot_be_computed_is_wrong_and_the_next_is_graded(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(maths, "SECONDS", 0.3)
        assert grade("math", "9^{9^{9^{9}}}", "7") == 0
    assert grade("math", r"\frac{14}{2}", "7") == 1


PIECES = [*"{}[]()$*/.,:=^\n -01A", r"\boxed{", r"\frac", "Answer:", " or ", "####", "<answer>"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_reply_gets_a_score(reply):
    for spec, label in [("number", "1"), ("choice", "A"), ("final", "x"), ("set", "a, b")]:
        assert 0 <= grade(spec, reply, label) <= 1
    row = Example({"text": "x"}, ("1",))
    assert content_score(choose_metric("exact", [row]), reply, row) >= grade("exact", reply, "1")

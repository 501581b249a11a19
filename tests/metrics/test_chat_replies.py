"""Replies in the manner of chat models. Each gives the answer X, and only mentions Y."""

import asyncio
import random

import pytest

from presto_prompt._data.example import Example
from presto_prompt._metrics import choose_metric

OPTIONS = dict(zip("ABCD", ["copper", "granite", "weeping willow", "linen"], strict=True))
CLASSES = ["billing", "bug", "not a bug", "shipping", "shipping delay", "out_of_scope"]
NAMES = ["H. G. Wells", "St. Louis", "Ursula K. Le Guin", "Lima", "Acme Inc.", "World War I"]

ANY_KIND = [
    "{X}",
    "**{X}**",
    "Answer: {X}",
    "**Answer:** {X}\n\nAt first I thought of {Y}.",
    "### Final Answer\n{X}",
    "The answer is {X}. Had it been lighter, the answer would be {Y}.",
    "The answer is {X}. Many people think the answer is {Y}.",
    "The answer is {X}, not {Y}.",
    "The answer is {X} (not {Y}).",
    "The answer seems to be {X}, because {Y} does not fit.",
    "A common wrong answer is {Y}. The correct answer is **{X}**.",
    "You might think the answer is {Y}, but the answer is {X}.",
    "The answer is {Y}. Wait, I misread the question.\n\nFinal answer: {X}",
    "The answer is {Y}. Actually, it's {X}.",
    "{X}\n\nIt is tempting to choose {Y}, but that ignores the second line.",
    "**{X}**\n\nOne could argue for {Y}.",
    "I'd go with {X} — it fits best.",
    "{X}\n\nIf the date were earlier, the answer is {Y}.",
    "**{X}**\n\nThe next in line was {Y}.",
    "The answer is {X}. The answer would be {Y} for the earlier case.",
    "The answer is {X}. Another possible answer is {Y}, but it is weaker.",
    "<answer>{X}</answer>\nI also considered {Y}.",
    "Let me think about this. Is it {Y}? No. So it is {X}.",
    "Let me look at the details before I decide.\n\nTherefore, it is **{X}**.",
    "The answer is {Y}. Actually, wait. It's {X}.",
    "I doubt that the answer is {Y}. It is {X}.",
    "I don't think it's {Y}. It is {X}.",
    "There is no doubt that the answer is {X}.",
    "I'm not sure, but the answer is {X}.",
    "Answer: {X}\n\nLet me know if you would like me to explain why it isn't {Y}!",
]
FORMS = {
    "number": [
        "Sure! Let's work it out.\n\n1. Boxes: 3 × 4 = {Y}\n2. Add the rest: {Y} + 7 = {X}\n\n"
        "So she has **{X} pens** after 5 days.",
        "First, 3 * 4 = {Y}. Then we add the rest. She ends up with {X} pens.",
        "She has {X} pens left.\n\nShe began with 3 boxes of 4.",
        "There are {X} pens. This is because each box holds {Y}.",
        "The total for the 3 boxes is ${X}.",
        "She pays ${X} for {Y} pens.",
        "After {Y} days, she will have {X} pens.",
        "That gives {X}, which is {Y} more than before.",
        "Revenue was {X} as of March 31, 2021, up {Y}% from 2020.",
        "It came to {X} in Q3 2021.",
        "In 2021, the firm had {X} staff.",
        "She has {X} pens (out of {Y}).",
        "She has {X} pens. If she had bought more, she would have {Y}.",
        "The number of pupils who do not swim is {X}.",
        "\\[\n\\text{{Total}} = {Y} + 7 = {X}\n\\]\n\nThus, the total is \\(\\boxed{{{X}}}\\).",
        "So the 3 friends share {X} pens.\n\nNote: this assumes {Y} boxes.",
        "Step 1: take {Y}.\nStep 2: the result is {X}.\n\nI hope this helps!",
        "Sie zahlt {X} € für 3 Stifte.",
        "Total: {X}",
    ],
    "choice": [
        "{X}) {x}\n\nWhy not the others?\n{Y}) {y}: too heavy",
        "{X}. {x}",
        "The correct answer is **{X}) {x}**. Option {Y} is a common distractor.",
        "The best answer is {x}, since {y} wears out.",
        "**{Y}) {y}** – wears out.\n**{X}) {x}** – lasts.\n\nSo the best option is {X}.",
        "- {Y}: incorrect, it wears out.\n- {X}: correct.",
        "Option {X} is correct. Option {Y} describes something else.",
        "{Y} is tempting, but {X} is the best fit.",
        "We can rule out {Y}. That leaves {X}.",
        "It must be {x}. Note that {y} is softer.",
        "A builder would want {x}.",
        "Based on the passage, I believe ({X}) fits.",
        "Answer: {X}\nExplanation: {y} ({Y}) is softer.",
    ],
    "contains": [
        "This ticket is about {X}.",
        "This is a {X} issue, not {Y}.",
        "This is a {X} issue. The {Y} team could not help with it.",
        "Category: **{X}**\n\nThe customer also mentions {Y}.",
        "I would classify this as {X} rather than {Y}.",
        "Although the customer mentions {Y}, the main topic is {X}.",
        "Not {Y}. {X}.",
        "There is no hint of {Y}, so this is {X}.",
        "This should not be filed under {Y}. It reads like {X}.",
        "The user cannot sign in due to a {X}.",
        "At first it is like {Y}. Overall, it is {X}.",
        "{X}. The word {Y} appears only in passing.",
        "I don't think this is {Y}. It looks like {X} to me.",
    ],
    "final": [
        "The notes agree on this point.\nAnswer: {X}. It is well known.",
        "The author is {X}.",
    ],
}
HEDGES = [
    "{X} or {Y}",
    "It is either {X} or {Y}.",
    "The answer is {X}, or possibly {Y}.",
    "The answer is {X}. Or maybe {Y}.",
    "It could be {X}. It could also be {Y}.",
    "Answer: {X} / {Y}",
    "It is not {X}.",
    "The answer is not {X}.",
    "I cannot tell, because {X} is missing from the text.",
    "Could it be {X}? I do not know.",
    "Some people say the answer is {X}, but I cannot tell.",
    "I doubt it's {X}.",
    "I don't think the answer is {X}.",
    "It is hard to say whether this one is {X}.",
    "It is unlikely to be {X}.",
    "It is anything but {X}.",
    "{X} can be ruled out.",
    "{X} is not the answer.",
    "{X}? No.",
    '{{"{X}": false}}',
]
VALUES = {
    "number": ["18", "72", "250", "1,300", "12.5"],
    "choice": list(OPTIONS),
    "contains": CLASSES,
    "final": NAMES,
}


def grades(spec, form, seed):
    """The reply, and its grade against each label."""
    question = "Ann has 3 boxes of 4 pens, for 5 days."
    if spec == "choice":
        question = "Which lasts?\n" + "\n".join(map(") ".join, OPTIONS.items()))
    rows = [Example({"text": question}, (label,)) for label in VALUES[spec]]
    metric = choose_metric(spec, rows * (1 if spec == "final" else 3))
    x, y = random.Random(seed).sample(VALUES[spec], 2)
    reply = form.format(X=x, Y=y, x=OPTIONS.get(x), y=OPTIONS.get(y))
    return x, reply, {row.answers[0]: asyncio.run(metric.grade(reply, row)) for row in rows}


@pytest.mark.parametrize(("spec", "form"), [(s, f) for s in FORMS for f in ANY_KIND + FORMS[s]])
def test_the_stated_answer_scores_and_no_other(spec, form):
    for seed in range(10):
        stated, reply, by_label = grades(spec, form, seed)
        assert [label for label, grade in by_label.items() if grade.score] == [stated], reply


@pytest.mark.parametrize("spec", FORMS)
@pytest.mark.parametrize("form", HEDGES)
def test_a_hedge_or_a_denial_scores_for_no_label(spec, form):
    for seed in range(10):
        _, reply, by_label = grades(spec, form, seed)
        assert not any(grade.score for grade in by_label.values()), reply
        if spec != "final":  # Any text might be its answer.
            assert all(g.is_unreadable and "form" in g.feedback for g in by_label.values()), reply

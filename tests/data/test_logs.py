"""Reading a production log: votes, corrections and comments."""

import json

import openpyxl
import pytest
from support.tasks import write_csv

from presto_prompt import InputError
from presto_prompt._data.dataset import load_examples


def log_of(votes, name="vote", **others):
    return [
        {"question": f"item {n}", "response": f"reply {n}", name: vote, **others}
        for n, vote in enumerate(votes)
    ]


def answers(dataset):
    return [answer for row in dataset.examples for answer in row.answers]


def mistakes(dataset):
    return {e.reply: e.row.note for e in dataset.log.replies if not e.is_approved}


@pytest.mark.parametrize(
    ("up", "down"),
    [
        *(("up", "Down"), ("thumbs_up", "thumbs down"), ("thumbsUp", "thumbs-down")),
        *(("👍🏽", "👎🏿"), ("👍️", "👎"), (1, 0), ("+1", -1), (1.0, 0.0), ("1,0", "\u22121")),
        *((True, False), ("TRUE", "FALSE"), ("yes", "No"), ("good", "bad")),
        *(("positive", "negative"), ("like", "dislike")),
    ],
)
@pytest.mark.parametrize("kind", ["csv", "jsonl", "xlsx"])
def test_votes_as_people_save_them(up, down, kind, tmp_path):
    rows, path = log_of([up, down, None, up], "feedback"), tmp_path / f"log.{kind}"
    if kind == "csv":
        write_csv(path, rows)
    elif kind == "jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    else:
        book = openpyxl.Workbook()
        for cells in [list(rows[0]), *(list(row.values()) for row in rows)]:
            book.active.append(cells)
        book.save(path)
    dataset = load_examples(path, feedback="Feedback")
    assert (answers(dataset), list(mistakes(dataset))) == (["reply 0", "reply 3"], ["reply 1"])
    assert dataset.input_columns == ("question",)
    assert "2 approved, 1 rejected, 1 without a vote" in dataset.warnings[0]
    with pytest.raises(InputError, match="Pass --feedback feedback"):
        load_examples(path)


def test_between_one_and_minus_one_zero_is_no_vote():
    assert list(mistakes(load_examples(log_of([1, 0, -1]), feedback="vote"))) == ["reply 2"]


@pytest.mark.parametrize(
    ("votes", "message"),
    [
        ([1, 4, 5], "from 1 to 5"),
        (["up", "meh"], "'meh' in 'vote' is not a vote"),
        ([{"value": 1}], "one of 'vote.value'"),
        (["down", ""], "1 rejected, 1 without a vote. Add votes"),
    ],
)
def test_votes_that_cannot_be_used(votes, message):
    with pytest.raises(InputError, match=message):
        load_examples(log_of(votes), feedback="vote")


@pytest.mark.parametrize(
    ("reply", "vote", "better", "expected", "is_mistake"),
    [
        ("old", "down", "new", ["new"], True),
        ("old", "", "new", ["new"], True),
        ("old", "up", "new", ["new"], False),
        ("old", "", "old", ["old"], False),
        ("old", "down", "old", [], False),
        ("Old.", "down", "old", ["old"], True),
        ("", "down", "new", ["new"], False),
    ],
)
def test_a_correction(reply, vote, better, expected, is_mistake):
    rows = [*log_of(["up"]), {"question": "q", "response": reply, "vote": vote, "answer": better}]
    dataset = load_examples(rows, feedback="vote", correction="answer")
    assert answers(dataset)[1:] == expected
    assert bool(mistakes(dataset)) == is_mistake


def test_one_input_voted_both_ways():
    said = [("a", "x", "up"), ("A", "x", "down"), ("b", "y", "down"), ("b", "z", "up")]
    rows = [dict(zip(("question", "response", "vote"), row, strict=True)) for row in said]
    dataset = load_examples(rows, feedback="vote")
    assert (answers(dataset), list(mistakes(dataset))) == (["z"], ["y"])
    assert "2 voted both ways" in dataset.warnings[0]


def test_a_rubric_keeps_every_row_but_no_rejected_reply():
    dataset = load_examples(log_of(["up", "down", ""]), feedback="vote", labelled=False)
    assert [row.answers for row in dataset.examples] == [("reply 0",), (), ()]


@pytest.mark.parametrize("name", ["comment", "Feedback", "user_comment", "feedback_text", "reason"])
def test_a_comment_is_no_input(name):
    text = "This was much too long, and it did not answer what I had asked."
    dataset = load_examples(log_of(["up", "down"], **{name: text}), feedback="vote")
    assert (dataset.input_columns, mistakes(dataset)) == (("question",), {"reply 1": text})


def test_a_comment_may_be_the_only_input():
    rows = [{"comment": "Buy pills", "label": "spam", "vote": "up"}]
    assert load_examples(rows, feedback="vote").input_columns == ("comment",)


@pytest.mark.parametrize("holder", ["feedback", "review", "metadata"])
def test_a_chat_log_with_nested_feedback(holder):
    def chat(n, **said):
        turns = [{"role": "user", "content": f"item {n}"}, {"role": "assistant", "content": "old"}]
        return {"messages": turns, holder: {"user": "u", **said}}

    better = {"role": "assistant", "content": "new"}
    rows = [chat(0, rating=1), chat(1, rating=0, comment="Rude", fix=better), chat(2)]
    dataset = load_examples(rows, feedback=f"{holder}.rating", correction=f"{holder}.fix")
    assert [row.inputs for row in dataset.examples] == [{"input": "item 0"}, {"input": "item 1"}]
    assert (answers(dataset), mistakes(dataset)) == (["old", "new"], {"old": "Rude"})
    with pytest.raises(InputError, match=f"--feedback {holder}.rating"):
        load_examples(rows)


def test_a_vote_on_the_last_message():
    user = {"role": "user", "content": "Hi"}
    rows = [
        {"messages": [user, {"role": "assistant", "content": text, "feedback": vote}]}
        for text, vote in (("good", "up"), ("bad", "down"))
    ]
    with pytest.raises(InputError, match=r"--feedback messages\.-1\.feedback"):
        load_examples(rows)
    assert answers(load_examples(rows, feedback="messages.-1.feedback")) == ["good"]


@pytest.mark.parametrize("named", [{"inputs": ["question", "vote"]}, {"placeholders": ["vote"]}])
def test_votes_are_never_an_input(named):
    with pytest.raises(InputError, match="cannot also be an input"):
        load_examples(log_of(["up"]), feedback="vote", **named)


@pytest.mark.parametrize(
    ("name", "votes"), [("helpful", ["yes", "no"]), ("x", ["👍", "👎"]), ("liked", [1, None])]
)
def test_unused_votes_stop_until_they_are_named(name, votes):
    with pytest.raises(InputError, match=f"--feedback {name}.*--feedback none"):
        load_examples(log_of(votes, name), inputs=["question"], output="response")
    assert len(load_examples(log_of(votes, name), feedback="none").examples) == 2


def test_unused_ratings_of_replies_get_a_message():
    with pytest.raises(InputError, match=r"from 1 to 5.*--feedback none"):
        load_examples(log_of([1, 5], "rating"))


def test_corrections_alone_do_not_hide_the_votes():
    with pytest.raises(InputError, match="Pass --feedback feedback"):
        load_examples(log_of(["up", "down"], "feedback", better="new"), correction="better")


def test_right_answers_are_not_taken_for_the_logged_replies():
    rows = [{"input": "a", "output": "old", "expected": "new", "vote": "down"}]
    with pytest.raises(InputError, match="'expected' seems to hold right answers"):
        load_examples(rows, feedback="vote")
    assert answers(load_examples(rows, feedback="vote", correction="expected")) == ["new"]


def test_votes_are_named_where_the_columns_are_in_doubt():
    rows = [{"question": "a", "reply": f"b {vote}", "thumbs": vote} for vote in ("up", "down")]
    with pytest.raises(InputError, match="--feedback thumbs"):
        load_examples(rows)
    assert load_examples(rows, feedback="thumbs").output_column == "reply"


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        ([{"text": "a", "helpful": "yes"}, {"text": "b", "helpful": "no"}], {}),
        (
            [
                {"text": "a", "label": "good", "guess": "bad"},
                {"text": "b", "label": "bad", "guess": "good"},
            ],
            {},
        ),
        (log_of(["yes", "no"], "is_urgent"), {}),
        (
            [
                {"review": "a", "label": "x", "rating": 1},
                {"review": "b", "label": "y", "rating": 5},
            ],
            {},
        ),
        (log_of(["up", "up"]), {}),
        (log_of(["up", "down"]), {"inputs": ["question", "vote"]}),
        (log_of(["up", "down"]), {"inputs": ["question", "response"], "output": "vote"}),
    ],
)
def test_a_label_or_an_input_is_not_taken_for_votes(rows, named):
    assert len(load_examples(rows, **named).examples) == 2

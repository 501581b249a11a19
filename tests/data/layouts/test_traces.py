"""An agent's conversations, read as one row for each step."""

import json

import pytest
from support.traces import FORMS, TOOLS, calling, result, said, trace

from presto_prompt._data.copies import cluster_numbers, learnt_from
from presto_prompt._data.splits import split_examples
from presto_prompt._errors import InputError

FIND = '[{"name": "find", "arguments": {"order": 0}}]'
BOTH = '[{"name": "refund", "arguments": {"sum": 10}}, {"name": "mail", "arguments": {"to": 0}}]'


def lines(*conversations, **cells):
    return [{"messages": turns, "tools": TOOLS, **cells} for turns in conversations]


def labels(dataset):
    return [row.answers[0] for row in dataset.examples]


def sides(splits):
    opened = splits.exemplars + splits.search
    return {row.line for row in opened}, {row.line for row in splits.test}


@pytest.mark.parametrize("form", FORMS)
def test_each_turn_is_a_row_in_any_form(load, form):
    dataset = load([FORMS[form](trace(0))] * 2)
    assert labels(dataset) == [FIND, BOTH, "Order 0 is refunded."]
    plain = load(lines(trace(0))).examples
    assert [row.key for row in dataset.examples] == [row.key for row in plain]
    last = dataset.examples[-1].turns
    assert [turn["role"] for turn in last] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "tool",
        "tool",
    ]
    assert [t["tool_call_id"] for t in last[-2:]] == [c["id"] for c in last[-3]["tool_calls"]]
    assert not dataset.warnings and dataset.metric == "tool_calls"
    counted = "Steps: 3 rows from 1 conversation: 2 that call a tool, and 1 that call none."
    assert counted in dataset.notes


def test_a_reply_of_several_items_is_one_label(load):
    items = FORMS["Responses"](trace(0))["input"]
    ends = [n for n, item in enumerate(items) if item.get("type") == "function_call_output"]
    row = {"input": items[: ends[0] + 1], "output": items[ends[0] + 1 : ends[1]], "tools": TOOLS}
    assert labels(load([row])) == [BOTH]


@pytest.mark.parametrize("ends", [(2, 4, 7), (7, 2), (1, 3, 6, 7), (4, 7, 7)])
def test_growing_lines_give_each_step_once(load, ends):
    rows = [
        {"messages": [said("system", f"It is {n}:{end}."), *trace(n)[:end]], "session_id": n}
        for n in range(12)
        for end in ends
    ]
    dataset = load(rows)
    assert len(dataset.examples) == 36 and len(set(cluster_numbers(dataset.examples))) == 12
    assert not dataset.warnings and dataset.likely_group is None


def test_a_turn_without_weight_is_only_input(load):
    turns = trace(0)
    turns[1]["weight"] = 0
    dataset = load(lines(turns))
    assert labels(dataset) == [BOTH, "Order 0 is refunded."]
    assert "weight" not in json.dumps(dataset.examples[0].turns)
    turns[-1]["weight"] = 0
    assert labels(load(lines(turns))) == [BOTH]
    turns[3]["weight"] = 0
    dataset = load(lines(trace(1), turns))
    assert len(dataset.examples) == 3 and dataset.warnings[0].startswith("Skipped item 2")


def test_a_trace_may_end_with_a_result(load):
    assert labels(load(lines(trace(0)[:3]))) == [FIND]


def test_chats_among_traces_are_rows_that_call_nothing(load):
    chat = [said("assistant", "Hello."), *[said(r, r) for r in ("user", "assistant") * 2]]
    assert labels(load(lines(trace(0), chat)))[3:] == ["assistant"] * 2
    assert len(load(lines(chat)).examples) == 1


def test_a_stray_call_leaves_a_file_of_chats_as_it_is(load):
    rows = lines(trace(0), *([said("user", f"Q{n}"), said("assistant", "A")] for n in range(11)))
    dataset = load(rows)
    assert len(dataset.examples) == 12 and "call a tool (item 1)" in dataset.warnings[0]
    assert len(load(rows, steps=True).examples) == 14


def test_history_beside_a_label_column_is_only_input(load):
    rows = [{"input": trace(0)[:end], "expected": trace(0)[end]} for end in (1, 3)]
    first, second = load(rows).examples
    assert (first.answers, second.answers) == ((FIND,), (BOTH,))
    assert first.conversation == second.conversation != ""
    assert labels(load(rows[1:])) == [BOTH]


def test_faults_name_the_conversations_line(load):
    unanswered = [turn for turn in trace(1) if turn.get("tool_call_id") != "mail"]
    dataset = load(lines(trace(0), unanswered))
    assert [row.line for row in dataset.examples] == [1, 1, 1, 2, 2]
    assert "A call has no result on item 2" in dataset.warnings[0]
    with pytest.raises(InputError, match="item 2: a tool's result follows no call"):
        load(lines(trace(0), [said("user", "Q"), result("find", "x")]))


@pytest.mark.parametrize(
    ("choice", "sent"),
    [
        ({"type": "auto"}, ["auto"] * 3),
        ({"type": "any"}, ["required", "required", None]),
        ("none", [None, None, "none"]),
        (
            {"type": "tool", "name": "find"},
            [{"type": "function", "function": {"name": "find"}}, None, None],
        ),
    ],
)
def test_no_step_is_forbidden_its_own_answer(load, choice, sent):
    rows = load(lines(trace(0), tool_choice=choice)).examples
    assert [row.tools.get("tool_choice") for row in rows] == sent


@pytest.mark.parametrize(
    "opening",
    [
        [],
        [said("user", "Hi"), said("assistant", "Yes?")],
        [said("user", "Hi"), calling(("who", {})), result("who", "you")],
    ],
)
def test_a_conversation_is_one_cluster_whatever_opens_it(load, opening):
    rows = load(lines(*(opening + trace(n) for n in range(40)))).examples
    assert len(rows) == 120 + bool(opening) and len(set(cluster_numbers(rows))) == 40
    splits = split_examples(rows)
    assert not any("opies" in warning for warning in splits.warnings)
    assert len(splits.exemplars + splits.search + splits.test) == len(rows)
    opened, sealed = ({row.conversation for row in side} for side in (splits.search, splits.test))
    assert opened and not opened & sealed and len(set(splits.test_clusters)) == len(sealed)


def test_two_tries_at_one_request_are_one_conversation(load):
    retry = [*trace(0)[:2], result("find", "lost"), said("assistant", "Sorry.")]
    rows = load(lines(trace(0), trace(1), retry)).examples
    assert cluster_numbers(rows) == [0, 0, 1, 1, 1, 0, 0]


def test_groups_join_conversations(load):
    rows = [{"messages": trace(n), "customer": f"c{n // 2}"} for n in range(40)]
    assert load(rows).likely_group == "customer"
    examples = load(rows, group="customer").examples
    opened, sealed = sides(split_examples(examples))
    assert not {(n - 1) // 2 for n in opened} & {(n - 1) // 2 for n in sealed}
    assert len(set(cluster_numbers(examples))) == 20


def test_a_conversation_that_goes_on_in_another_file_is_not_new(load):
    begun = load(lines(*(trace(n)[:4] for n in range(10)))).examples
    went_on = [trace(n) for n in (0, 50)]
    for turn in went_on[0][1:4:2]:
        turn["weight"] = 0
    later = load(lines(*went_on)).examples
    assert learnt_from(later, begun) == [True, False, False, False]
    assert sides(split_examples(begun, test=later))[0] == set(range(2, 11))


def test_no_step_of_a_rejected_conversation_is_right(load):
    rows = lines(trace(0), vote="up") + lines(trace(1), vote="down") + lines(trace(2))
    rows += lines(trace(3), vote="down", better="It is not due.")
    dataset = load(rows, feedback="vote", correction="better")
    assert labels(dataset) == [FIND, BOTH, "Order 0 is refunded.", "It is not due."]
    rejected = [logged.reply for logged in dataset.log.replies if not logged.is_approved]
    assert sorted(rejected) == ["Order 1 is refunded.", "Order 3 is refunded."]


@pytest.mark.parametrize(
    ("votes", "right"),
    [((None, None, "up"), [0, 1, 2]), (("up", None, "down"), [0]), (("down", None, "up"), [1, 2])],
)
def test_a_step_takes_the_first_vote_after_it(load, votes, right):
    rows = [{"messages": trace(0)[:n], "vote": v} for n, v in zip((2, 4, 7), votes, strict=True)]
    answers = [FIND, BOTH, "Order 0 is refunded."]
    assert labels(load(rows, feedback="vote")) == [answers[n] for n in right]

import json

import pytest

from presto_prompt._errors import InputError
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._task.parsing import parse_prompt


def chat(*turns):
    return [{"role": role, "content": content} for role, content in turns]


def sent(dataset, row=0):
    template = parse_prompt(dataset.system, dataset.input_columns)
    example = dataset.examples[row]
    return Prompt.original(template).render(example.inputs, example.turns)


TALK = chat(("system", "Route."), ("user", "Hi"), ("assistant", "Yes?"), ("user", "Q"))
REPLY = chat(("assistant", "X"))
CALL = {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": '{"a": 1}'}}]}
SPEAKERS = {"system": "system", "user": "human", "assistant": "gpt"}
SHARED = [{"from": SPEAKERS[turn["role"]], "value": turn["content"]} for turn in TALK + REPLY]


@pytest.mark.parametrize(
    ("row", "options"),
    [
        ({"messages": TALK + REPLY}, {}),
        (TALK + REPLY, {}),
        ({"input": TALK, "ideal": "X"}, {}),
        ({"input": TALK, "team": "X"}, {"inputs": ["input"]}),
        ({"inputs": {"messages": TALK}, "outputs": {"messages": TALK + REPLY}}, {}),
        ({"conversations": SHARED, "category": "small talk"}, {}),
        ({"conversations": SHARED, "tools": "[]"}, {"inputs": ["conversations"]}),
    ],
)
def test_a_conversation_is_sent_as_turns_without_its_answer(load, row, options):
    dataset = load([row], "data.json", **options)
    assert (sent(dataset), dataset.examples[0].answers) == (TALK, ("X",))


def test_each_sample_keeps_a_system_message_of_its_own(load):
    chats = [chat(("system", "One."), ("user", "Q")), chat(("system", "Two?"))]
    dataset = load([{"input": turns, "ideal": "X"} for turns in chats])
    assert [sent(dataset, row) for row in (0, 1)] == [chats[0], chat(("user", "Two?"))]


def test_a_labelled_conversation_keeps_its_last_reply(load):
    row = {"conversation": chat(("user", "Hi"), ("assistant", "I know.")), "label": "no"}
    assert sent(load([row])) == chat(("user", "User: Hi\nAssistant: I know."))


def test_a_mistyped_role_is_named(load):
    with pytest.raises(InputError, match=r"item 1: .*role 'usr'"):
        load([{"input": chat(("system", "Route."), ("usr", "Q")), "ideal": "X"}])


SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}}
TOOL = {"type": "function", "function": {"name": "f", "parameters": SCHEMA}}
FUNCTION = CALL["tool_calls"][0]["function"]
USE = {"type": "tool_use", "name": "f", "input": {"a": 1}}
FORMS = {
    "OpenAI": ({"tools": [TOOL]}, CALL, {"role": "tool", "content": "ok"}),
    "functions": (
        {"functions": [TOOL["function"]]},
        {"role": "assistant", "content": None, "function_call": FUNCTION},
        {"role": "function", "name": "f", "content": "ok"},
    ),
    "Anthropic": (
        {"tools": [{"name": "f", "input_schema": SCHEMA}]},
        {"role": "assistant", "content": [USE]},
        {"role": "user", "content": [{"type": "tool_result", "content": "ok"}]},
    ),
    "LangChain": (
        {"tools": [TOOL]},
        {"type": "ai", "content": "", "tool_calls": [{"name": "f", "args": {"a": 1}}]},
        {"type": "tool", "content": "ok"},
    ),
    "ShareGPT": (
        {"tools": json.dumps([TOOL["function"]])},
        {"from": "function_call", "value": json.dumps(FUNCTION)},
        {"from": "observation", "value": "ok"},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_tools_calls_and_results_are_read_in_any_form(load, form):
    offered, call, result = FORMS[form]
    dataset = load([offered | {"messages": [*TALK, call, result, call]}], steps=False)
    (row,) = dataset.examples
    linked = {"id": "call00001", "type": "function", "function": FUNCTION}
    assert sent(dataset) == [
        *TALK,
        {"role": "assistant", "content": "", "tool_calls": [linked]},
        {"role": "tool", "content": "ok", "tool_call_id": "call00001"},
    ]
    assert row.tools == {"tools": [TOOL]}
    assert row.answers == ('[{"name": "f", "arguments": {"a": 1}}]',)
    assert not dataset.warnings


def test_results_keep_their_ids_in_any_order(load):
    calls = [{"id": name, "function": FUNCTION} for name in "xy"]
    results = [{"role": "tool", "tool_call_id": name, "content": name} for name in "yx"]
    turns = [*TALK, {"role": "assistant", "tool_calls": calls}, *results, *REPLY]
    assert sent(load([{"messages": turns, "tools": [TOOL]}]), -1)[-2:] == results


def test_a_column_may_hold_the_calls(load):
    labels = [CALL["tool_calls"], [], CALL]
    rows = [{"input": TALK, "tools": [TOOL], "expected": label} for label in labels]
    call = '[{"name": "f", "arguments": {"a": 1}}]'
    assert [row.answers for row in load(rows).examples] == [(call,), ("(no call)",), (call,)]


def test_one_question_with_other_tools_is_another_row(load):
    other = {"name": "g"}
    rows = [([TOOL], [CALL]), ([other], REPLY)]
    dataset = load([{"messages": TALK + end, "tools": tools} for tools, end in rows])
    assert len({row.key for row in dataset.examples}) == 2 and not dataset.warnings


@pytest.mark.parametrize(
    ("turns", "tools", "fault"),
    [
        ([CALL], [{"description": "x"}], "a tool has no name"),
        (
            [{"role": "assistant", "tool_calls": [{"id": "x"}]}],
            [TOOL],
            "a tool call lacks its name",
        ),
        ([*chat(("tool", "ok")), *REPLY], [TOOL], "a tool's result follows no call"),
    ],
)
def test_broken_tool_use_is_named(load, turns, tools, fault):
    with pytest.raises(InputError, match=f"item 1: {fault}"):
        load([{"messages": TALK + turns, "tools": tools}])


def gemini(role, *parts):
    return {"role": role, "parts": [p if isinstance(p, dict) else {"text": p} for p in parts]}


THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
GEMINI_TALK = [gemini("user", "Hi"), gemini("model", "Yes?"), gemini("user", "Q")]
TOLD = {"systemInstruction": gemini("system", "Route.")}


@pytest.mark.parametrize(
    "row",
    [
        {**TOLD, "contents": [*GEMINI_TALK, gemini("model", "X")]},
        {
            "system_instruction": {"parts": [{"text": "Route."}]},
            "contents": [*GEMINI_TALK, gemini("model", {"text": "Hm.", "thought": True}, "X")],
            "generationConfig": {"temperature": 0},
        },
        {**TOLD, "contents": [{"parts": [{"text": "Hi"}]}, *GEMINI_TALK[1:], gemini("model", "X")]},
        {"instructions": "Route.", "input": TALK[1:], "output": [{"type": "reasoning"}, *REPLY]},
        {"request": {**TOLD, "contents": GEMINI_TALK}, "reference": "X"},
        {
            "system": [{"type": "text", "text": "Route."}],
            "messages": TALK[1:] + chat(("assistant", [THOUGHT, {"type": "text", "text": "X"}])),
        },
        {"messages": [*TALK, *REPLY, *chat(("user", "No")), {**REPLY[0], "weight": 0}]},
    ],
)
def test_other_providers_rows_give_the_same_conversation(load, row):
    dataset = load([row])
    assert (sent(dataset), dataset.examples[0].answers, dataset.warnings) == (TALK, ("X",), [])


def test_a_reply_without_weight_is_no_label(load):
    rows = [{"messages": [TALK[1], {**REPLY[0], "weight": weight}]} for weight in (0, 1)]
    assert [row.line for row in load(rows).examples] == [2]


def test_gemini_calls_and_results_are_read(load):
    declared = {
        "name": "f",
        "parameters": {"type": "OBJECT", "properties": {"a": {"type": "INTEGER"}}},
    }
    call = gemini("model", {"functionCall": {"name": "f", "args": {"a": 1}}})
    result = gemini("user", {"functionResponse": {"name": "f", "response": {"ok": True}}})
    contents = [gemini("user", "Q"), call, result, call]
    _, row = load(
        [{"contents": contents, "tools": [{"functionDeclarations": [declared]}]}]
    ).examples
    assert row.tools == {"tools": [TOOL]}
    assert row.turns[-1] == {"role": "tool", "content": '{"ok": true}', "tool_call_id": "call00001"}
    assert row.answers == ('[{"name": "f", "arguments": {"a": 1}}]',)


@pytest.mark.parametrize("column", ["system", "system_prompt"])
def test_a_column_of_system_messages_is_used(load, column):
    rows = [{column: f"Be a {job}.", "question": "Q", "response": "X"} for job in ("cook", "spy")]
    assert load(rows).examples[1].inputs == {column: "Be a spy.", "question": "Q"}
    shared = load(rows[:1] * 2)
    assert (shared.system, shared.input_columns) == ("Be a cook.", ("question",))

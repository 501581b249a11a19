import pytest

from presto_prompt._models.base import Reply
from presto_prompt._models.replies import final_text, make_reply


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        ("  cats\n", "cats"),
        ("one\n\ntwo", "one\n\ntwo"),
        ("<b>cats</b>", "<b>cats</b>"),
        ("<think>a\nb</think>\n\ncats", "cats"),
        ("<think>a</think>black <think>b</think>cats", "black cats"),
        ("<think>let me", ""),
        ("cats<think>or is it", "cats"),
        ("opened by the template</think>cats", "cats"),
        ("<thinking>a</thinking>cats", "cats"),
        ("<thought>a</thought>cats", "cats"),
        ("[THINK]a[/THINK]cats", "cats"),
        ("<|channel>thought\na<channel|>cats", "cats"),
        ("<|channel|>analysis<|message|>a<|end|><|channel|>final<|message|>cats", "cats"),
        ("<seed:think>a</seed:think>cats", "cats"),
        ("◁think▷a◁/think▷cats", "cats"),
        ("<|START_THINKING|>a<|END_THINKING|><|START_RESPONSE|>cats<|END_RESPONSE|>", "cats"),
        ("<|begin_of_thought|>a<|end_of_thought|><|begin_of_solution|>b<|end_of_solution|>", "b"),
        ("Here is my thought process:\na\nHere is my response:\ncats", "cats"),
        ("Steps: a\n[BEGIN FINAL RESPONSE]\ncats\n[END FINAL RESPONSE]<|end|>", "cats"),
        ("<reasoning>a</reasoning>cats", "cats"),
        ("<reasoning>a</reasoning> <b>cats</b>", "<reasoning>a</reasoning> <b>cats</b>"),
        ("Here is my response: cats", "Here is my response: cats"),
        ("<think>a</think>end it with </think> then", "end it with </think> then"),
        ("a</think>end it with </think> then", "end it with </think> then"),
        ("<think>a</think><think>b</think>cats", "cats"),
        ('<think>say "a"</think>"a"', '"a"'),
        ("text.split('</think>')", "text.split('</think>')"),
        ("Use `<think>a</think>` tags", "Use `<think>a</think>` tags"),
        ("<Thinking>a</Thinking>cats", "cats"),
        ("<new_model_think>a</new_model_think>cats", "cats"),
        ("<thought_process>a</thought_process>cats", "cats"),
        ("<|think|>a<|/think|>cats", "cats"),
        ("<scratchpad>a</scratchpad>cats", "cats"),
        ("<thinker>Kant</thinker>", "<thinker>Kant</thinker>"),
        ("[thought] it over", "[thought] it over"),
        ("<|channel|>analysis<|message|>a<|channel|>final <|constrain|>json<|message|>{}", "{}"),
        ("<|channel|>analysis<|message|>cut off", ""),
        ("<|channel|>final<|message|>cats<|return|>", "cats"),
        ("analysisWe need a word.assistantfinalcats", "cats"),
        ("analysisWe need JSON.assistantfinal json{}", "{}"),
        ("analysisWe need to", ""),
        ("analysis of cats", "analysis of cats"),
        ("analysisResult", "analysisResult"),
        pytest.param(" " * 10**6, "", id="blanks"),
        ("cats \ud83d", "cats ?"),
    ],
)
def test_final_text(raw, text):
    assert final_text(raw) == text


@pytest.mark.parametrize(
    ("raw", "truncated", "text", "outcome"),
    [
        ("cats", False, "cats", "ok"),
        (None, False, "", "empty"),
        (" \n", False, "", "empty"),
        ("<think>a</think>", False, "", "empty"),
        ("<think>a", True, "", "truncated"),
        ("The plural is", True, "The plural is", "truncated"),
    ],
)
def test_outcome(raw, truncated, text, outcome):
    reply = make_reply(raw, truncated=truncated)
    assert (reply.text, reply.outcome) == (text, outcome)


def test_reported_usage_is_kept():
    usage = {"input_tokens": 5, "output_tokens": 9, "reasoning_tokens": 2, "cost": 0.5}
    reply = make_reply("<think>long thoughts</think>cats", truncated=False, **usage)
    assert reply == Reply("cats", "ok", **usage)


@pytest.mark.parametrize(
    ("raw", "thoughts", "truncated", "output_tokens", "reasoning_tokens"),
    [
        (" cats\n", "", False, 20, 0),
        ("<think>" + "x" * 21 + "</think>cats", "", False, 20, 18),  # 36 of 40 characters
        ("cats", "x" * 36, False, 20, 18),
        ("cats", "x" * 36, False, 0, 9),
        (None, "", True, 20, 20),  # hidden thoughts used up the limit
        (None, "", False, 1, 0),
    ],
)
def test_reasoning_is_estimated(raw, thoughts, truncated, output_tokens, reasoning_tokens):
    reply = make_reply(raw, truncated=truncated, thoughts=thoughts, output_tokens=output_tokens)
    assert reply.reasoning_tokens == reasoning_tokens

"""A finished run's result is not returned for functions that have changed since."""

import random

import pytest
from support import scenarios, tasks
from support.runs import BASE

from presto_prompt import InputError, optimize

RULES = {"reply": str, "input": str, "score": float}


def target(messages):
    return RULES["reply"](tasks.answer(messages))


def program(prompts, inputs, llm):
    return llm(f"{prompts['task']} {RULES['input'](inputs['input'])}")


def metric(output, expected):
    return RULES["score"](output == expected)


KINDS = {
    "reply": ({"target": target}, str.upper),
    "input": (
        {"program": program, "prompts": {"task": tasks.PROMPT}, "prompt": None},
        lambda text: f"the {text}",
    ),
    "score": ({"metric": metric}, lambda is_right: 0.9 * is_right),
}


def run(folder, **changes):
    settings = BASE | {"target": "ollama:m", "max_calls": 200, "out": folder}
    return optimize(tasks.rows(), **settings | changes)


@pytest.mark.parametrize("kind", KINDS)
def test_a_change_outside_the_functions_own_source(kind, tmp_path, monkeypatch):
    sent, (settings, change) = scenarios.script_models(monkeypatch), KINDS[kind]
    first = run(tmp_path, **settings)
    sent.clear()
    assert run(tmp_path, **settings) == first
    assert not sent
    monkeypatch.setitem(RULES, kind, change)
    with pytest.raises(InputError, match="has changed"):
        run(tmp_path, **settings)


@pytest.mark.parametrize("kind", ["reply", "score"])
def test_a_noisy_function_keeps_its_result(kind, tmp_path, monkeypatch):
    scenarios.script_models(monkeypatch)
    rng = random.Random(0)
    noises = {
        "reply": lambda text: rng.choice([text, "grey"]),
        "score": lambda is_right: is_right * rng.uniform(0.9, 1),
    }
    monkeypatch.setitem(RULES, kind, noises[kind])
    assert run(tmp_path, **KINDS[kind][0]) == run(tmp_path, **KINDS[kind][0])


def test_a_function_that_the_cap_leaves_unchecked_gives_no_result(tmp_path):
    with pytest.raises(InputError, match="--max-calls 60"):
        for _ in range(9):
            run(tmp_path, target=target, max_calls=60)

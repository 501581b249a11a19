"""Seeded runs send the requests, and reach the results, that `expected.json` holds.

A change that means to alter them records them again, with PRESTO_RECORD_PINS=1.
"""

import json
import os
from pathlib import Path

import pytest
from support import scenarios, tasks
from support.runs import record_of
from support.server import ScriptedServer

from presto_prompt._calls.progress import Observer
from presto_prompt._hashing import digest
from presto_prompt._settings.settings import Optimize
from presto_prompt._study.landscape import Landscape
from presto_prompt._study.paper import runner, store
from presto_prompt._study.paper.study import Study
from presto_prompt._study.replay import replay_seeds

EXPECTED = Path(__file__).with_name("expected.json")
LANDSCAPE = Path(__file__).parents[2] / "benchmarks" / "landscapes" / "sum.npz"


def assert_pinned(name, requests, found):
    actual = {"requests": len(requests), "digest": digest(sorted(map(digest, requests)))} | found
    expected = json.loads(EXPECTED.read_text())
    if os.environ.get("PRESTO_RECORD_PINS"):
        expected[name] = json.loads(json.dumps(actual))
        EXPECTED.write_text(json.dumps(expected, indent=1, sort_keys=True) + "\n")
    assert actual == expected[name]


def found_by(result):
    details = record_of(result)["details"]
    candidates = [[c["instruction"], c["origin"], c["rows"]] for c in details["candidates"]]
    return {
        "winner": result.winner,
        "verdict": result.verdict,
        "test": [round(result.test.baseline, 6), round(result.test.score, 6), result.test.rows],
        "calls": result.calls,
        "stop_reason": result.stop_reason,
        "search": digest([candidates, [[p["calls"], p["candidate"]] for p in details["curve"]]]),
    }


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_a_run(name, monkeypatch):
    sent = scenarios.script_models(monkeypatch)
    result = scenarios.run(name)
    assert_pinned(name, sent, found_by(result))


@pytest.mark.parametrize("name", ["whitebox", "proposer", "ape"])
def test_a_resumed_run(name, monkeypatch, tmp_path):
    monkeypatch.delenv("PRESTO_RECORD_PINS", raising=False)
    sent = scenarios.script_models(monkeypatch)
    for calls in (20, 75, 78, 100, 120, 140):  # In the test, a resume would number a new sample.
        with pytest.raises(KeyboardInterrupt):
            scenarios.run(name, out=tmp_path, callback=scenarios.stop_at(calls))
    result = scenarios.run(name, out=tmp_path)
    distinct = list({digest(request): request for request in sent}.values())
    assert len(sent) - len(distinct) <= 6 * 3  # Each resume asks a few stored requests again.
    assert_pinned(name, distinct, found_by(result))


def test_a_dspy_compile():
    dspy = pytest.importorskip("dspy")
    from presto_prompt.dspy import Presto

    def script(body, index):
        messages = [body["messages"][0], {"content": body["messages"][-1]["content"][:40]}]
        return f"<output>\n{tasks.answer(messages)}\n</output>"

    examples = [dspy.Example(**row).with_inputs("input") for row in tasks.rows(40)]
    optimizer = Presto(
        lambda example, prediction: example.output == prediction.output,
        whitebox="none",
        candidates=tasks.CANDIDATES,
        max_calls=90,
        quiet=True,
    )
    with ScriptedServer(script) as server:
        lm = dspy.LM("openai/m", api_base=server.url, api_key="x", model_type="chat", cache=False)
        with dspy.context(lm=lm):
            student = dspy.Predict(dspy.Signature("input -> output", tasks.PROMPT))
            compiled = optimizer.compile(student, trainset=examples)
    requests = [request.body["messages"] for request in server.requests]
    assert_pinned("dspy", requests, found_by(compiled.presto_results["self"]))


def test_a_study(monkeypatch, tmp_path):
    sent = scenarios.script_models(monkeypatch)
    for part, rows in (("induce", tasks.rows(20)), ("execute", tasks.rows(6, 100))):
        path = tmp_path / "induction" / part / "sum.json"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps({"examples": dict(enumerate(rows, 1))}))
    study = Study(
        out=tmp_path / "study",
        targets=["ollama:m"],
        whiteboxes=["unused"],
        scoring=Optimize(None, target="", max_calls=1000),
        data_dir=tmp_path,
        experiments=["main"],
        methods=["ape", "opro"],
        tasks=["sum"],
        seeds=2,
        queries=8,
        rows=4,
    )
    runner.run(study, runner.prepare(study), Observer())
    runs = {run.name: run for run in store.load_all(study.out, store.Run)}
    found = {name: [r.winner, r.test, digest([r.trials, r.bills])] for name, r in runs.items()}
    assert_pinned("study", sent, found)


@pytest.mark.parametrize("method", ["auto", "halving"])
def test_a_replay(method):
    outcomes = replay_seeds(Landscape.load(LANDSCAPE), method, {}, 150, 2)
    trials = [[trial.candidate, trial.rows] for outcome in outcomes for trial in outcome.trials]
    assert_pinned(f"replay of {method}", trials, {"winners": [o.winner for o in outcomes]})

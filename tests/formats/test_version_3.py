"""Version 3 of the ledger and the result, with version 1 of `task.json` and `prompt.json`.

The samples are never regenerated.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import scenarios
from support.runs import record_of

from presto_prompt import Result, load, optimize

PROMPT = 'It is {today}. <optimize>Answer at level 1.</optimize> Never {{"a": 1}}.\n{input}'
ROW = {"input": "item 900 {x}", "today": "2 May"}


def run(folder, **changes):
    """What the samples were started with. `stopped` was interrupted after 90 calls."""
    settings = {"target": "ollama:m", "proposer": "ollama:p", "params": {"seed": 7, "top_k": 3}}
    settings |= {"prompt": PROMPT, "var": {"today": "1 May"}, "turns": True, "max_calls": 200}
    settings |= {"concurrency": 1, "quiet": True}
    return optimize(folder.parent / "rows.csv", out=folder, **settings | changes)


@pytest.fixture
def v3(tmp_path):
    return Path(shutil.copytree(Path(__file__).parent / "v3", tmp_path / "v3"))


def test_a_prompt_file_alone_gives_the_request_that_it_gave_then(v3):
    prompt = load(v3 / "prompt.json")
    assert prompt.request(ROW) == json.loads((v3 / "request.json").read_bytes())
    assert prompt.guide and prompt.examples
    assert prompt.evidence["verdict"] == "improved"


def test_a_finished_run_is_read_reported_and_not_paid_for_again(v3, monkeypatch, presto):
    sent, stored = scenarios.script_models(monkeypatch), Result.load(v3 / "finished")
    request = load(v3 / "finished").request(ROW)
    assert (stored.verdict, stored.calls, stored.test.rows) == ("unclear", 200, 33)
    assert presto("report", stored.folder)[0] == 0
    assert stored.winner.splitlines()[0] in (stored.folder / "report.html").read_text("utf-8")
    assert run(v3 / "finished") == stored and not sent
    assert load(v3 / "finished").request(ROW) == request


def test_a_stopped_run_keeps_its_sealed_rows_and_pays_for_no_reply_twice(v3, monkeypatch):
    sent, stored = scenarios.script_models(monkeypatch), Result.load(v3 / "stopped")
    sealed = [row["inputs"] for row in json.loads((v3 / "stopped/task.json").read_bytes())["test"]]
    result = run(v3 / "stopped")
    assert stored.verdict is None and result.verdict is not None
    assert stored.calls + len(sent) - 3 <= result.calls <= 200
    assert [row["inputs"] for row in record_of(result)["details"]["rows"]] == sealed
    with closing(sqlite3.connect(v3 / "stopped" / "ledger.sqlite")) as ledger:
        keys = ledger.execute("SELECT key FROM calls WHERE billed AND key != ''").fetchall()
    assert len(keys) == len(set(keys))

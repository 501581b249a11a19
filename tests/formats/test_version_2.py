"""Runs in version 2 of the ledger and the result still open. The samples are never regenerated."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import scenarios, tasks

from presto_prompt import Result, optimize

PROMPT = (
    '<optimize name="tone">Be brief.</optimize> <keep>Use English.</keep> '
    '<optimize name="task">Answer at level 3.</optimize>'
)


def run(folder, **changes):
    """What the samples were started with. `stopped` was interrupted after 120 calls."""
    settings = {"target": "ollama:m", "proposer": "ollama:p", "max_calls": 200, "concurrency": 1}
    return optimize(
        tasks.rows(90), prompt=PROMPT, turns=True, out=folder, quiet=True, **settings | changes
    )


@pytest.fixture
def v2(tmp_path):
    return Path(shutil.copytree(Path(__file__).parent / "v2", tmp_path / "v2"))


def test_a_finished_run_is_read_reported_and_not_paid_for_again(v2, monkeypatch, presto):
    sent, stored = scenarios.script_models(monkeypatch), Result.load(v2 / "finished")
    assert (stored.verdict, stored.calls, stored.test.rows) == ("unclear", 200, 33)
    assert stored.prompts == {"tone": "Be brief.", "task": "Answer at level 3."}
    assert presto("report", stored.folder)[0] == 0
    assert "<h3>task</h3>" in (stored.folder / "report.html").read_text("utf-8")
    assert stored.winner.splitlines()[0] in stored.export("messages", winner=True)
    assert run(v2 / "finished") == stored and not sent


def test_a_stopped_run_resumes_and_pays_for_no_reply_twice(v2, monkeypatch):
    sent, stored = scenarios.script_models(monkeypatch), Result.load(v2 / "stopped")
    result = run(v2 / "stopped")
    assert stored.verdict is None and result.verdict is not None
    assert result.calls == stored.calls + len(sent) - 3 <= 200
    with closing(sqlite3.connect(v2 / "stopped" / "ledger.sqlite")) as ledger:
        keys = ledger.execute("SELECT key FROM calls WHERE billed AND key != ''").fetchall()
    assert len(keys) == len(set(keys))

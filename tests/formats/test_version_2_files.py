"""Runs of version 2 on files, some of which today's release reads otherwise than theirs did.

That release ignored the column `target_language`, and read `cp1250.csv` as Windows-1252.
"""

import csv
import os
import shutil
from pathlib import Path

import pytest
from support import scenarios, tasks
from support.runs import record_of

from presto_prompt import InputError, Result, optimize

# The items that each run tested on, when that release took it to its end.
SEALED = {
    "plain": {3, 4, 6, 11, 14, 15, 16, 19, 21, 25, 27, 28, 29, 32, 33, 37, 39, 40, 42, 46, 49, 56},
    "cp1250": {5, 9, 10, 14, 16, 18, 21, 22, 23, 26, 29, 39, 41, 44, 46, 48, 49, 50, 55, 57, 59},
}
SEALED["language"] = SEALED["plain"]


@pytest.fixture
def sent(monkeypatch):
    return scenarios.script_models(monkeypatch)


@pytest.fixture
def v2(tmp_path):
    copy = Path(shutil.copytree(Path(__file__).parent / "v2", tmp_path / "v2"))
    for path in (copy / "examples").iterdir():  # They were saved before their runs.
        os.utime(path, (0, 0))
    return copy


def run(folder, examples=None):
    """What the samples were started with."""
    file = folder.parent / "examples" / f"{folder.name.split('-')[0]}.csv"
    settings = {"prompt": tasks.PROMPT, "candidates": tasks.CANDIDATES, "whitebox": "none"}
    settings |= {"target": "ollama:m", "max_calls": 200, "concurrency": 1, "quiet": True}
    return optimize(examples or file, out=folder, **settings)


def items_tested(result):
    return {int(r["inputs"]["input"].split()[-1]) for r in record_of(result)["details"]["rows"]}


@pytest.mark.parametrize(
    ("name", "read_today"),
    [
        ("plain-stopped-in-test", "item"),
        ("cp1250-stopped-in-test", "Zażółć"),
        ("language-stopped", "German"),
    ],
)
def test_a_stopped_run_keeps_its_spend_and_sealed_rows_and_gets_a_verdict(
    name, read_today, v2, sent
):
    stored, sealed = Result.load(v2 / name), SEALED[name.split("-")[0]]
    result = run(v2 / name)
    assert stored.verdict is None and result.verdict == "improved"
    assert stored.calls + len(sent) - 3 <= result.calls <= 200
    assert read_today in str(sent)
    asked = [tasks.item_in(request["messages"]) for _, request in sent]
    first_of_the_test = next(place for place, item in enumerate(asked) if item in sealed)
    assert items_tested(result) <= sealed and len(items_tested(result)) >= 0.9 * len(sealed)
    assert set(asked[first_of_the_test:]) <= sealed
    if name.endswith("in-test"):
        assert result.winner == stored.winner and first_of_the_test <= 6
    sent.clear()
    assert run(v2 / name) == result and not sent


def test_rows_from_python_that_gain_a_column_keep_their_split(v2, sent):
    with (v2 / "examples" / "language.csv").open() as file:
        result = run(v2 / "language-stopped", list(csv.DictReader(file)))
    assert items_tested(result) == SEALED["language"]


def test_a_finished_run_stands_and_costs_nothing(v2, sent):
    stored = Result.load(v2 / "language-finished")
    assert run(v2 / "language-finished") == stored and not sent
    assert (stored.verdict, items_tested(stored)) == ("improved", SEALED["language"])


def test_a_file_with_other_rows_is_refused_and_the_run_is_kept(v2, sent):
    stored = Result.load(v2 / "plain-stopped-in-test")
    tasks.write_csv(v2 / "examples" / "plain.csv", tasks.rows(60, 500))
    with pytest.raises(InputError, match="differ: the examples"):
        run(v2 / "plain-stopped-in-test")
    assert Result.load(v2 / "plain-stopped-in-test") == stored and not sent

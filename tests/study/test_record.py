"""`presto bench record`, and the file that it writes."""

import re

import numpy as np
import pytest
from support import tasks
from support.whitebox import Model, script_whitebox

from presto_prompt import InputError, StoppedError
from presto_prompt._calls.progress import Observer
from presto_prompt._study.landscape import Landscape
from presto_prompt._study.record import Recording, record


@pytest.fixture
def recipes(monkeypatch):
    monkeypatch.setattr("presto_prompt._study.record.open_whitebox", lambda *_: Model())
    return script_whitebox(
        monkeypatch,
        lambda _, chance: f"Way {'x' * chance.integers(9)} at level {chance.integers(10)}.",
    )


def run(out, target=tasks.answer, **changes):
    settings = {"target": target, "rows": 20, "views": 3, "pool_size": 13} | changes
    return record(Recording(tasks.rows(40), **settings), out, Observer())


def test_every_instruction_meets_every_row_and_no_exemplar(recipes, tmp_path):
    replies = {}

    def target(messages):
        cell = messages[0]["content"], tasks.item_in(messages)
        return replies.setdefault(cell, tasks.answer(messages))

    run(tmp_path / "l.npz", target, concurrency=1)
    stored = Landscape.load(tmp_path / "l.npz")
    items = list(dict.fromkeys(item for _, item in replies))
    assert len(replies) == stored.scores.size == 20 * len(stored.instructions)
    assert stored.scores.tolist() == [
        [replies[text, item] == ("red", "green", "blue")[item % 3] for item in items]
        for text in stored.instructions
    ]
    assert stored.likelihood.tolist() == [-1] * len(stored.instructions)
    assert stored.view.tolist() == [0] * 5 + [1] * 4 + [2] * 4
    shown = {int(n) for r in recipes for n in re.findall(r"item (\d+)", str(r.view.messages))}
    assert len(shown) > 5
    assert not shown & {item for _, item in replies}
    assert [path.name for path in tmp_path.glob("l.*")] == ["l.npz"]


def test_a_stopped_recording_goes_on_and_pays_nothing_twice(recipes, tmp_path):
    whole, sent = run(tmp_path / "whole.npz"), []

    def target(messages):
        sent.append(messages)
        return tasks.answer(messages)

    with pytest.raises(StoppedError, match="--max-calls 100"):
        run(tmp_path / "l.npz", target, max_calls=100)
    assert len(sent) == 100
    with pytest.raises(InputError, match="other settings"):
        run(tmp_path / "l.npz", lambda messages: "red")
    assert run(tmp_path / "l.npz", target).scores.tolist() == whole.scores.tolist()
    assert len(sent) == whole.scores.size + 3  # These show that the target is the same.


def test_too_few_rows_are_refused(tmp_path):
    with pytest.raises(InputError, match="Lower --rows"):
        run(tmp_path / "l.npz", rows=38)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "Upgrade"),
        ({"group": [0, 5]}, "row of scores"),
        ({"scores": [[0, 80], [1, 1]]}, "between 0 and 1"),
        ({"instructions": ["one"]}, "differ in length"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, changes, message):
    arrays = {"features": np.ones((2, 3)), "group": [0, 1], "scores": np.ones((2, 2))}
    np.savez(tmp_path / "l.npz", **arrays | changes)
    with pytest.raises(InputError, match=message):
        Landscape.load(tmp_path / "l.npz")

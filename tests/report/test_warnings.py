"""A warning is printed once, and stdout alone holds those that bear on the verdict."""

import sys

import pytest
from support import tasks

from presto_prompt import evaluate, optimize

ASIDE = "Repeated inputs count once"
ON_THE_VERDICT = ["Few rows", "Conflicting labels", "may be a slip"]


@pytest.fixture
def run(tmp_path):
    rows = [{"text": f"item {n}", "label": ("billing", "shipping")[n % 2]} for n in range(60)]
    rows += [{"text": "item 0", "label": "shipping"}, {"text": "other", "label": "biling"}]
    settings = {"whitebox": "none", "candidates": tasks.CANDIDATES[:2], "out": tmp_path / "run"}
    return lambda **more: optimize(
        rows, target=lambda messages: "billing", prompt="Route it.", **settings, **more
    )


def test_one_screen_shows_each_warning_once(run, tmp_path, monkeypatch):
    with (tmp_path / "log").open("w", encoding="utf-8") as log, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", log)
        patch.setattr(sys, "stderr", log)
        print(result := run())
    screen, warnings = (tmp_path / "log").read_text("utf-8"), result.to_dict()["warnings"]
    assert all(words in " ".join(warnings) for words in [ASIDE, *ON_THE_VERDICT])
    reasons = [text.removeprefix("The winner is not recommended, because ") for text in warnings]
    assert [screen.count(reason) for reason in reasons] == [1] * len(warnings)


def test_a_separate_stdout_keeps_those_on_the_verdict(run, capsys):
    screen = str(run())
    assert [screen.count(words) for words in ON_THE_VERDICT] == [1, 1, 1]
    assert ASIDE not in screen and "printed earlier" in screen
    assert ASIDE in capsys.readouterr().err


def test_a_quiet_run_ends_with_them_all(run):
    result = run(quiet=True)
    assert ASIDE in str(result) and "printed earlier" not in str(result)


def test_an_evaluation_does_not_repeat_its_plan(capsys):
    rows = [{"text": "a", "label": "x"}, {"text": "b", "label": "y"}, {"text": "", "label": "y"}]
    evaluation = evaluate(rows, target=lambda messages: "x", prompt="Say.")
    assert evaluation.warnings[0] in capsys.readouterr().err
    assert evaluation.warnings[0] not in str(evaluation)

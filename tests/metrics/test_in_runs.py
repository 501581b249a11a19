"""What a run makes of its metric: unreadable replies, odd labels and the judge's format."""

import re

import pytest
from support.server import HttpError, ScriptedServer

from presto_prompt import evaluate, optimize

ROWS = [{"input": f"Double {n}.", "output": str(2 * n)} for n in range(1, 81)]


def doubler(text: str):
    """Hedges on every fourth row."""
    n = int(re.findall(r"Double (\d+)", text)[-1])
    return f"It is {2 * n}." if n % 4 else f"{2 * n} or {n}"


def test_an_evaluation_counts_unreadable_replies():
    result = evaluate(ROWS, target=doubler, prompt="Do it.", quiet=True)
    assert (result.score, result.scores[0].outcomes) == (0.75, {"ok": 60, "unreadable": 20})
    assert "20 unreadable" in str(result)


def test_a_search_counts_them_tells_the_writer_and_keeps_a_metric_with_an_odd_label(tmp_path):
    asked = []

    def writer(text: str):
        asked.append(text)
        return "Give one number."

    rows = [{**row, "output": "n/a"} if n in (5, 30) else row for n, row in enumerate(ROWS)]
    settings = {"prompt": "Do it.", "whitebox": "none", "max_calls": 400, "quiet": True}
    result = optimize(rows, target=doubler, proposer=writer, out=tmp_path, **settings)
    assert re.search(r"\d+ unreadable", " ".join(result.warnings))
    assert any("form is the trouble" in text for text in asked)


@pytest.mark.parametrize(
    "refusal", [None, (400, "Bad request"), (500, "response_format: unknown type")]
)
def test_a_judge_is_asked_for_json_unless_its_server_refuses(refusal):
    def script(body, index):
        if "response_format" not in body:
            return "Fair.\nScore: 2"
        if refusal:
            return HttpError(*refusal)
        return '{"reason": "Good.", "score": 4}'

    with ScriptedServer(script) as server:
        judge = {"judge": "openai:j", "judge_base_url": server.url, "rubric": "Rate it 1 to 5."}
        result = evaluate(ROWS[:12], target=doubler, prompt="Do it.", quiet=True, **judge)
    assert (result.score, result.failed) == (0.25 if refusal else 0.75, 0)


def test_a_cached_grade_in_text_is_not_bought_again_as_json(tmp_path, monkeypatch):
    def script(body, index):
        return '{"score": 1}' if "response_format" in body else "Score: 1"

    def bought(out):
        result = optimize(ROWS, target=doubler, out=out, max_calls=200, quiet=True, **settings)
        spend = result.to_dict()["spend"]
        return sum(s["calls"] for s in spend if (s["phase"], s["role"]) == ("search", "judge"))

    with ScriptedServer(script) as server:
        settings = {"prompt": "Do it.", "candidates": ["Double it."], "whitebox": "none"}
        settings |= {"judge": "openai:j", "judge_base_url": server.url}
        with monkeypatch.context() as earlier:
            earlier.setattr("presto_prompt._metrics.judge.JudgeMetric.judge_format", None)
            assert bought(tmp_path / "first") > 10
        assert bought(tmp_path / "second") <= 3  # to see that the judge is the same

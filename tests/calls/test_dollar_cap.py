"""`--max-cost` against servers that bill more than the plain rate."""

import pytest
from support import tasks
from support.runs import BASE, outcome
from support.server import HttpError, Raw, ScriptedServer

from presto_prompt import StoppedError, optimize


class Biller:
    """Counts a token for every byte, and bills each input token `factor` times its rate."""

    def __init__(self, rates, factor, details=lambda read: {}, **fields):
        self.rates, self.factor, self.details, self.fields = rates, factor, details, fields
        self.dollars = []

    def __call__(self, body, index):
        read = sum(len(message["content"]) for message in body["messages"])
        self.dollars.append((read * self.rates[0] * self.factor + self.rates[1]) / 1e6)
        usage = {"prompt_tokens": read, "completion_tokens": 1}
        usage["prompt_tokens_details"] = self.details(read)
        choice = {"message": {"content": tasks.script(body, index)}, "finish_reason": "stop"}
        return Raw({"choices": [choice], "usage": usage, **self.fields})


def run(server, **changes):
    return optimize(tasks.rows(300), base_url=server.url, **BASE | changes)


def test_cache_writes_under_a_given_price_count_in_full():
    biller = Biller((2, 0), 1.25, lambda read: {"cache_write_tokens": read})
    with ScriptedServer(biller) as server:
        result = run(server, price=(2, 0), max_cost=0.015)
    assert result.stop_reason == "max_cost"
    assert result.cost == pytest.approx(sum(biller.dollars))
    assert result.cost <= 0.015


def test_a_dearer_tier_counts_and_a_resumed_run_remembers_it(tmp_path, monkeypatch):
    biller = Biller((0.1, 1.0), 2, service_tier="priority")
    settings = {"target": "openai:gpt-6-luna", "max_cost": 0.002}
    with ScriptedServer(biller) as server:
        whole = run(server, **settings)
        assert whole.stop_reason == "max_cost"
        assert whole.cost == pytest.approx(sum(biller.dollars))
        assert whole.cost <= 0.002
        assert "priority tier" in " ".join(whole.warnings)

        monkeypatch.setenv("PRESTO_CACHE_DIR", str(tmp_path / "cold"))
        last = len(server.requests) + 40
        server.script = lambda b, i: HttpError(401) if i > last else biller(b, i)
        with pytest.raises(StoppedError):
            run(server, **settings, out=tmp_path / "run")
        server.script = biller
        assert outcome(run(server, **settings, out=tmp_path / "run")) == outcome(whole)

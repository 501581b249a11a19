"""A damaged ledger is refused or read rightly, and a damaged cache never gives a wrong reply."""

import random
import shutil
from contextlib import closing

import pytest
from support import scenarios, tasks
from support.runs import outcome
from support.server import HttpError, ScriptedServer

from presto_prompt import InputError, StoppedError, evaluate
from presto_prompt._calls.cache import Cache
from presto_prompt._calls.ledger import Call, Ledger
from presto_prompt._models.base import Reply

PAGE = 4096


def damaged(whole, count):
    """Copies that are cut short, have a page zeroed, or have one byte changed."""
    rng = random.Random(0)
    for length in [0, 1, 99, *range(PAGE, len(whole), PAGE), *rng.sample(range(len(whole)), 20)]:
        yield whole[:length]
    for start in range(0, len(whole), PAGE):
        yield whole[:start] + bytes(PAGE) + whole[start + PAGE :]
    used = [place for place, byte in enumerate(whole) if byte]
    for place in [*range(108), *rng.sample(used, count)]:
        changed = whole[place] ^ rng.choice([1, 2, rng.randrange(1, 256)])
        yield whole[:place] + bytes([changed]) + whole[place + 1 :]


def put(folder, name, content):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / name).write_bytes(content)
    return folder / name


def contents(ledger):
    return list(ledger.calls), ledger.events("tell")


def test_a_ledger_is_refused_or_whole(tmp_path):
    with closing(Ledger(path := tmp_path / "ledger.sqlite")) as ledger:
        for n in range(60):
            ledger.write(call := Call(f"key {n}", "search", "target", "reserved", True, 1))
            call.state, call.cost, call.reply = "answered", n / 7, Reply(f"réponse {n}")
            ledger.write(call)
            ledger.append("tell", {"scores": [n, 0.5]})
        expected = contents(ledger)
    refused = 0
    for content in damaged(path.read_bytes(), 400):
        try:
            ledger = Ledger(put(tmp_path / "copy", path.name, content))
        except InputError as error:
            assert "ledger.sqlite" in str(error)
            refused += 1
            continue
        with closing(ledger):
            assert contents(ledger) == expected
            ledger.write(Call("new", "test", "target", "reserved", True, None))
    assert refused > 400


def test_a_cache_gives_the_right_reply_or_none(tmp_path):
    replies = {f"key {n}": Reply(f"réponse {n}") for n in range(40)}
    with closing(Cache(print)) as cache:
        for key, reply in replies.items():
            cache.put("model", key, reply)
    for content in damaged((tmp_path / "cache" / "replies.sqlite").read_bytes(), 200):
        put(tmp_path / "cache", "replies.sqlite", content)
        with closing(Cache(lambda note: None)) as cache:
            assert all(cache.get("model", key) in (reply, None) for key, reply in replies.items())
            cache.put("model", "new", Reply("new"))


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:PAGE], lambda b: b.replace(b'"red"', b'"rod"', 1)]
)
def test_a_run_with_a_damaged_ledger_spends_nothing(damage, tmp_path, monkeypatch):
    sent = scenarios.script_models(monkeypatch)
    scenarios.run("judge", out=tmp_path / "run")
    ledger, result = tmp_path / "run" / "ledger.sqlite", tmp_path / "run" / "result.json"
    ledger.write_bytes(damage(ledger.read_bytes()))
    before = len(sent), result.read_bytes()
    for _ in range(2):
        with pytest.raises(InputError, match=r"ledger\.sqlite is damaged"):
            scenarios.run("judge", out=tmp_path / "run")
    assert (len(sent), result.read_bytes()) == before


def test_a_damaged_cache_is_set_aside_and_a_new_one_works(tmp_path, monkeypatch):
    scenarios.script_models(monkeypatch)
    first = scenarios.run("judge")
    (tmp_path / "cache" / "replies.sqlite").write_bytes(b"x" * 9000)
    second, third = scenarios.run("judge"), scenarios.run("judge")
    assert outcome(first) == outcome(second) == outcome(third)
    assert first.calls == second.calls > third.calls
    assert (tmp_path / "cache" / "replies.sqlite.damaged").read_bytes() == b"x" * 9000


def test_a_stopped_evaluation_with_a_damaged_ledger_starts_again(tmp_path):
    with ScriptedServer(lambda b, i: HttpError(401) if i == 12 else tasks.script(b, i)) as server:
        settings = {"target": "openai:m", "base_url": server.url, "quiet": True}
        with pytest.raises(StoppedError):
            evaluate(tasks.rows(40), **settings)
        [ledger] = (tmp_path / "cache").rglob("ledger.sqlite")
        ledger.write_bytes(b"x" * 9000)
        assert evaluate(tasks.rows(40), **settings).rows == 40

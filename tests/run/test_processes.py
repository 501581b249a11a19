"""Runs as processes: killed, interrupted, doubled, short of disk, and repeated."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from collections import Counter

import pytest
from support import tasks
from support.runs import COMMAND, optimize_arguments, presto
from support.server import Delay, Hang, HttpError, ScriptedServer

FOUND = ("instruction", "verdict", "test", "stop_reason")
CAP = ("--max-calls", "200", "--concurrency", "4")  # The cap binds, so lost calls could show.


def found(process):
    assert process.returncode == 0, process.stderr
    result = json.loads(process.stdout)
    result["test"].pop("seen_before")
    return {key: result[key] for key in FOUND}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    with ScriptedServer(tasks.script) as server:
        arguments = optimize_arguments(folder, server.url)
        process = presto(*arguments, *CAP, PRESTO_CACHE_DIR=str(folder / "cache"))
    assert found(process)["stop_reason"] == "max_calls"
    return found(process), server.billed


def start_and_wait_for(server, arguments, count, then=tasks.script):
    """A running command whose request number `count` has just reached the server."""
    reached = threading.Event()

    def script(body, index):
        if index < count:
            return tasks.script(body, index)
        reached.set()
        return then(body, index)

    server.script = script
    process = subprocess.Popen(
        [*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    assert reached.wait(120)
    return process


def test_killed_in_the_check_the_search_and_the_test(tmp_path, unbroken):
    expected, calls = unbroken
    with ScriptedServer(tasks.script) as server:
        arguments = [*optimize_arguments(tmp_path, server.url), *CAP]
        for count in (1, 40, calls - 15):
            process = start_and_wait_for(server, arguments, count, lambda b, i: Hang())
            process.kill()
            process.communicate()
        server.script = tasks.script
        resumed = presto(*arguments[:-1], "9")  # At another concurrency.
    assert found(resumed) == expected
    assert server.billed <= json.loads(resumed.stdout)["calls"] <= 200
    repeats = Counter(json.dumps(request.body) for request in server.requests)
    in_flight, other_sides, asked_again = 1 + 4 + 4, 4, 1 + 3 + 3
    assert 3 <= server.billed - len(repeats) <= in_flight + other_sides + asked_again


@pytest.mark.parametrize(("limit", "is_told"), [("16", False), ("1000", True)])
def test_kills_under_a_dollar_cap_change_nothing_or_say_why(tmp_path, limit, is_told):
    """A lost request counts at its whole reply limit, which may be more than the reserve."""
    flags = ("--max-cost", "0.02", "--price", "1,4", "--max-tokens", limit, "--concurrency", "1")
    with ScriptedServer(tasks.script) as server:
        arguments = [*optimize_arguments(tmp_path, server.url), *flags]
        for count in (10, 21):
            process = start_and_wait_for(server, arguments, count, lambda b, i: Hang())
            process.kill()
            process.communicate()
        server.script = tasks.script
        resumed = json.loads(presto(*arguments).stdout)
        shutil.rmtree(tmp_path / "run")
        unbroken = json.loads(presto(*arguments).stdout)
    assert any("lost in flight" in text for text in resumed["warnings"]) == is_told
    assert (resumed["frontier"] != unbroken["frontier"]) == is_told
    assert resumed["verdict"] and resumed["cost"] <= 0.02


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_keeps_what_is_in_flight_and_a_second_process_is_refused(tmp_path, unbroken, stop):
    release = threading.Event()

    def held(body, index):
        release.wait(120)
        return Delay(0.2, tasks.script(body, index))

    with ScriptedServer(tasks.script) as server:
        arguments = [*optimize_arguments(tmp_path, server.url), *CAP]
        process = start_and_wait_for(server, arguments, 40, held)
        second = presto(*arguments)
        process.send_signal(stop)
        release.set()
        _, errors = process.communicate()
        assert (second.returncode, process.returncode) == (2, 130)
        assert "Another process" in second.stderr
        assert "same command" in errors
        assert "Traceback" not in errors
        stored = json.loads((tmp_path / "run" / "result.json").read_text())
        assert (stored["stop_reason"], stored["verdict"]) == ("interrupted", None)

        server.script = tasks.script
        assert (found(presto(*arguments)), server.billed - 3) == unbroken


def test_a_full_disk_corrupts_nothing(tmp_path, unbroken):
    limited = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000));"
        "from presto_prompt._cli.main import main; main()"
    )
    with ScriptedServer(tasks.script) as server:
        arguments = [*optimize_arguments(tmp_path, server.url), *CAP]
        command = [sys.executable, "-B", "-c", limited, *arguments]
        stopped = subprocess.run(command, capture_output=True, text=True, check=False)
        assert stopped.returncode == 3, stopped.stderr
        assert "disk space" in stopped.stderr
        assert 10 < server.billed < unbroken[1]
        with sqlite3.connect(tmp_path / "run" / "ledger.sqlite") as ledger:
            assert ledger.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        assert found(presto(*arguments)) == unbroken[0]
    assert server.billed <= unbroken[1] + 4 + 3


def test_a_bad_key_exits_with_3_and_the_key_is_nowhere(tmp_path):
    key = "sk-test-0123456789abcdefghij"

    def script(body, index):
        return tasks.script(body, index) if index < 60 else HttpError(401, f"Wrong key {key}")

    with ScriptedServer(script) as server:
        arguments = optimize_arguments(tmp_path, server.url)
        process = presto(*arguments, "--api-key-env", "MY_KEY", MY_KEY=key, OPENAI_API_KEY="other")
    assert process.returncode == 3
    assert json.loads(process.stdout)["winner"] in tasks.CANDIDATES
    assert "same command" in process.stderr
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {key}"}
    assert key not in process.stdout + process.stderr
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert {"ledger.sqlite", "replies.sqlite", "report.html"} <= {file.name for file in files}
    assert not [file for file in files if key.encode() in file.read_bytes()]


@pytest.mark.model
def test_the_same_seed_gives_the_same_run_in_two_processes_on_a_real_model(tmp_path):
    words = ["cat", "dog", "box", "city", "tree", "book", "car", "star", "bird", "lamp", "door"]
    words += ["shoe", "cup", "hat", "bus", "key", "map", "pen"]
    plurals = {"box": "boxes", "city": "cities", "bus": "buses"}
    rows = [{"input": word, "output": plurals.get(word, word + "s")} for word in words]
    data = tasks.write_csv(tmp_path / "plurals.csv", rows)
    records = []
    for name in ("1", "2"):
        process = presto(
            *("optimize", data, "--target", "hf:HuggingFaceTB/SmolLM2-135M-Instruct"),
            *("--method", "presto", "--pool-size", 8, "--max-calls", 40, "--out", tmp_path / name),
            *("--option", "rows=4", "--option", "steps=50"),
            PYTHONHASHSEED=name,
            PRESTO_CACHE_DIR=str(tmp_path / f"cache{name}"),
        )
        assert process.returncode == 0, process.stderr
        records.append(json.loads((tmp_path / name / "result.json").read_text()))
    assert records[0] == records[1]
    assert len(records[0]["details"]["curve"]) > 1
    assert records[0]["test"]["rows"] > 0

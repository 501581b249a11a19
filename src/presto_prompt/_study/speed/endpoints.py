"""Whole commands against a loopback endpoint, beside a pipe that is always full."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from presto_prompt._study.speed import loopback
from presto_prompt._study.speed.measure import Check, Figure

_IN_FLIGHT = 64
_EVEN = (0.2, 0.0, 0.0)  # a reply's median seconds, σ of their logarithm, a straggler's seconds
_UNEVEN = (0.8, 0.8, 20.0)
_ROWS_OF_A_RUN = 600


def scoring(rows: int) -> Figure:
    return _against_a_full_pipe(f"Scoring {rows:,} rows at an endpoint", _EVEN, rows, "evaluate")


def stragglers(calls: int) -> Figure:
    work = f"A run of at most {calls:,} calls, with stragglers"
    flags = ("--proposer", "openai:writer", "--proposer-base-url", "{url}", "--out", "run")
    command = ("optimize", *flags, "--max-calls", str(calls))
    return _against_a_full_pipe(work, _UNEVEN, _ROWS_OF_A_RUN, *command)


def _against_a_full_pipe(work: str, delays: tuple[float, ...], rows: int, *command: str) -> Figure:
    """The server times it, from the first request to the last reply."""
    serve = [sys.executable, "-I", loopback.__file__, *map(str, delays)]
    with subprocess.Popen(
        serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        assert server.stdout is not None
        url = f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
        calls = _calls_of([word.format(url=url) for word in command], rows, url)
        seen = json.loads(server.communicate()[0])
    check = Check(
        "calls that presto and the server count differently", abs(calls - seen["calls"]), 0
    )
    details = {"calls": calls, "mean_in_flight": seen["busy"] / seen["span"]}
    plain = f"{_IN_FLIGHT} requests always in flight"
    return Figure(work, seen["span"], plain, seen["busy"] / _IN_FLIGHT, [check], details)


def _calls_of(command: list[str], rows: int, url: str) -> int:
    """Runs presto with an empty cache, and with none of the user's keys or settings."""
    with tempfile.TemporaryDirectory() as folder:
        lines = (f"P{n:06},bay{n % loopback.BAYS}" for n in range(rows))
        Path(folder, "rows.csv").write_text("\n".join(["input,output", *lines]))
        flags = ["rows.csv", "--target", "openai:target", "--base-url", url, "--json", "--quiet"]
        flags += ["--prompt", "Send the parcel to its bay.", "--concurrency", str(_IN_FLIGHT)]
        environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENAI_")}
        done = subprocess.run(
            [sys.executable, "-m", "presto_prompt", *command, *flags],
            cwd=folder,
            env=environment | {"PRESTO_CACHE_DIR": folder},
            stdout=subprocess.PIPE,
            check=True,
        )
    return int(json.loads(done.stdout)["calls"])

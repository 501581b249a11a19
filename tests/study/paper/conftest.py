import json
import re
import sys
import zlib

import pytest
from support.server import ScriptedServer

from presto_prompt._cli.main import main


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"examples": dict(enumerate(rows, 1))}))


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Made-up rows in the benchmark's layout. Only test inputs reach 100."""
    folder = tmp_path_factory.mktemp("data")
    for part, split, numbers in (
        ("induce", "train", range(20)),
        ("execute", "test", range(100, 106)),
    ):
        rows = [{"input": f"{n} 1", "output": str(n + 1)} for n in numbers]
        for task in ("sum", "diff", "rhymes"):
            write_rows(folder / "induction" / part / f"{task}.json", rows)
        write_rows(folder / "reasoning" / "gsm8k" / f"gsm8k_{split}.json", rows)
    return folder


def answer(body, index):
    """Each instruction is right on its own share of the rows: "sure" on all, "never" on none."""
    text = body["messages"][-1]["content"]
    if found := re.fullmatch(r"Instruction: (.*)\n\nInput: (\d+) 1\n Output: ", text, re.S):
        is_right = zlib.crc32(text.encode()) % 10 < zlib.crc32(found[1].encode()) % 7
        is_right = {"sure": True, "never": False}.get(found[1], is_right)
        return str(int(found[2]) + 1) if is_right else "no"
    if found := re.match(r"Q: (\d+) 1\nA: ", text):
        return f"{int(found[1]) + 1}, not 7." if "Therefore" in text else "I add 7."
    return f"add them, way {index}"


@pytest.fixture(scope="session")
def script():
    return answer


@pytest.fixture
def server():
    with ScriptedServer(answer) as server:
        yield server


@pytest.fixture(scope="session")
def arguments(data):
    def arguments(out, url, flags):
        return [
            *("bench", "paper", "--out", str(out), "--data-dir", str(data), "--quiet", "--json"),
            *("--target", "openai:m", "--base-url", url, "--queries", "4"),
            *(() if "--rows" in flags else ("--rows", "3")),
            *flags.split(),
        ]

    return arguments


@pytest.fixture
def study(arguments, server, tmp_path, monkeypatch, capsys):
    """Runs the command -> its exit code, and its JSON or else its error."""

    def study(flags, out="study"):
        monkeypatch.setattr(sys, "argv", ["presto", *arguments(tmp_path / out, server.url, flags)])
        with pytest.raises(SystemExit) as ending:
            main()
        printed, error = capsys.readouterr()
        return ending.value.code, error if ending.value.code else json.loads(printed)

    return study

"""The slim install: the command, with every package that it leaves out blocked."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import tasks
from support.server import ScriptedServer

from presto_prompt._settings.extras import REMEDIES

ROOT = Path(__file__).parents[1]
SLIM = tomllib.loads((ROOT / "slim" / "pyproject.toml").read_text())
EXTRAS = SLIM["tool"]["hatch"]["metadata"]["hooks"]["custom"]["extras"]
LEFT_OUT = [name.replace("-", "_") for names in EXTRAS.values() for name in names]
BLOCK = f"import sys; sys.modules.update(dict.fromkeys({LEFT_OUT}))\n"


@pytest.fixture
def slim(tmp_path):
    tasks.write_csv(tmp_path / "rows.csv", tasks.rows())

    def run(line, code="from presto_prompt._cli.main import main; main()"):
        command = [sys.executable, "-c", BLOCK + code, *line.split()]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    return run


def learner(body, index):
    """Right only when it is shown examples or a guide, which both name the colours."""
    messages = body["messages"]
    items = re.findall(r"item (\d+)", messages[-1]["content"])
    if len(items) != 1:
        return "Answer red, green or blue, by the remainder of the number divided by three."
    is_taught = "green" in " ".join(message["content"] for message in messages)
    return ("red", "green", "blue")[int(items[0]) % 3 if is_taught else 0]


def test_the_whole_job_runs_against_an_endpoint(slim, tmp_path):
    (tmp_path / "prompt.txt").write_text("Name the colour.")
    with ScriptedServer(learner) as server:
        flags = f"--target openai:m --base-url {server.url} --prompt-file prompt.txt --turns"
        assert slim(f"init rows.csv {flags}").returncode == 0
        done = slim("optimize --max-calls 400 --json")
        assert done.returncode == 0, done.stderr
        result = json.loads(done.stdout)
        assert (result["verdict"], result["proposer"]) == ("improved", "openai:m")
        assert "pip install matplotlib" in (tmp_path / result["report"]).read_text()

        (tmp_path / "new.json").write_text(slim("export --format messages").stdout)
        gate = slim(
            "evaluate --prompt-file new.json --prompt-file prompt.txt --fail-if-worse --out gate"
        )
        assert (gate.returncode, "worse than the first" in gate.stderr) == (1, True)
        assert (tmp_path / "gate" / "report.html").exists()


@pytest.mark.parametrize(
    ("line", "package"),
    [
        ("demo", "torch"),
        ("optimize rows.csv --target hf:some/model", "torch"),
        ("optimize rows.csv --target ollama:m --method presto --dry-run", "torch"),
        ("optimize rows.csv --target python:json:dumps", "torch"),
        ("pool rows.csv --out pool", "torch"),
        ("inspect rows.parquet", "pyarrow"),
    ],
)
def test_what_is_left_out_names_its_install_command(slim, tmp_path, line, package):
    (tmp_path / "rows.parquet").write_bytes(b"PAR1" + bytes(20) + b"PAR1")
    done = slim(line)
    assert (done.returncode, f'pip install "{package}' in done.stderr) == (2, True), done.stderr


def test_python_gets_the_same_message(slim):
    done = slim("", "import presto_prompt; presto_prompt.evaluate('rows.csv', target='hf:a/b')")
    assert "InputError: This needs torch" in done.stderr


def test_the_messages_name_the_versions_that_the_project_requires():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    named = set(re.findall(r'"(.+?)"', " ".join(REMEDIES.values())))
    assert named and named <= set(required)
    assert set(LEFT_OUT) - set(REMEDIES) == {"math_verify"}  # The metric has its own message.

"""Whole runs of the made-up task, in this process or through the command."""

import json
import os
import subprocess
import sys

from support import tasks

BASE = {
    "target": "openai:m",
    "prompt": tasks.PROMPT,
    "candidates": tasks.CANDIDATES,
    "whitebox": "none",
    "quiet": True,
}
COMMAND = [sys.executable, "-m", "presto_prompt"]


def record_of(result):
    """The run's result.json as it was then. A later run in the same folder replaces the file."""
    return json.loads(json.dumps(result._record.model_dump()))


def outcome(result):
    """All that a run found, apart from what it cost."""
    details = record_of(result)["details"]
    return result.prompt, result.verdict, result.test, details["candidates"]


def presto(*arguments, cwd=None, **environment):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | environment,
        check=False,
    )


def imported_by(code):
    """The packages from outside the standard library that the code imports."""
    probe = (
        f"import sys; before = set(sys.modules)\n{code}\n"
        "new = {name.partition('.')[0] for name in set(sys.modules) - before}\n"
        "print(*new - sys.stdlib_module_names, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", probe], text=True, capture_output=True, check=True)
    return set(done.stderr.split())


def optimize_arguments(folder, url):
    """The command line of `BASE`, with its files written into the folder."""
    data = tasks.write_csv(folder / "rows.csv", tasks.rows())
    (folder / "candidates.txt").write_text("\n".join(tasks.CANDIDATES))
    return [
        *("optimize", str(data), "--target", "openai:m", "--base-url", url),
        *("--prompt", tasks.PROMPT, "--candidates", str(folder / "candidates.txt")),
        *("--whitebox", "none", "--out", str(folder / "run"), "--json"),
    ]

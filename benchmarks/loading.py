"""Time what an app waits for: python benchmarks/loading.py TASK [TASK ...]

Each TASK is a JSON Lines file with the keys `input` and `output`. A bank that needs more rows than
they have is filled with rows that join the halves of two. No model is called.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median, quantiles

from presto_prompt import load
from presto_prompt._prompt import file
from presto_prompt._prompt.bank import Nearest
from presto_prompt._prompt.demos import Demo
from presto_prompt._prompt.model import Model
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._task.banks import fit_bank

_FRESH_PROCESS = """import sys, time
start = time.perf_counter()
import presto_prompt
presto_prompt.load(sys.argv[1]).request({"input": "Where is my transfer?"})
print(time.perf_counter() - start)"""


def demos_of(rows: list[dict[str, str]], count: int, chance: random.Random) -> tuple[Demo, ...]:
    found = {row["input"]: row["output"] for row in rows[:count]}
    while len(found) < count:
        first, second = (row["input"].split() for row in chance.sample(rows, 2))
        found[" ".join(first[: len(first) // 2] + second[len(second) // 2 :])] = "a label"
    return tuple(Demo.of({"input": text}, label) for text, label in found.items())


def measure(prompt: Prompt, inputs: list[str], path: Path) -> str:
    path.write_text(file.dumps(replace(prompt, model=Model("openai:m")), {}))
    command = [sys.executable, "-c", _FRESH_PROCESS, str(path)]
    loading = median(float(subprocess.check_output(command)) for _ in range(7))
    loaded, times = load(path), []
    for text in inputs:
        start = time.perf_counter()
        loaded.messages({"input": text})
        times.append(1000 * (time.perf_counter() - start))
    return f"{loading:.3f} s | {median(times):.2f} ms | {quantiles(times, n=100)[-1]:.2f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, nargs="+")
    lines = (line for path in parser.parse_args().tasks for line in path.read_text().splitlines())
    rows, chance = list(map(json.loads, lines)), random.Random(0)
    chance.shuffle(rows)
    inputs, rows = [row["input"] for row in rows[:200]], rows[200:]
    own = Prompt.plain("Label it.")
    prompts = {"32 fixed": replace(own, examples=demos_of(rows, 32, chance), as_turns=True)}
    for count in (300, 20_000):
        bank = fit_bank(demos_of(rows, count, chance))
        prompts[f"16 of {count:,}"] = replace(own, nearest=Nearest(bank, 16, 10_000))
    print("| Examples | Import, load and first request | A further request | Its 99th percentile |")
    print("|---" * 4 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name, prompt in prompts.items():
            print(f"| {name} | {measure(prompt, inputs, Path(folder, 'prompt.json'))} |")


if __name__ == "__main__":
    main()

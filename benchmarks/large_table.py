"""presto's own CPU time on a large table: python benchmarks/large_table.py

The table has 50,000 rows of 500 classes, and the run 5,000 calls. Both models answer at once, and
the target is right on five rows of ten, or seven with a guide.
"""

import csv
import os
import random
import re
import tempfile
import time
import zlib
from pathlib import Path

from presto_prompt import optimize

ROWS, CLASSES, CALLS = 50_000, 500, 5000


def table() -> dict[str, str]:
    """Each input has four of its class's twelve words, and eight common ones."""
    chance = random.Random(0)
    words = ["".join(chance.choices("aeioubdgklmnprst", k=6)) for _ in range(20_000)]
    weights, rows = [1 / (rank + 1) for rank in range(2000)], {}
    for number in range(ROWS):
        own = words[2000 + 12 * (number % CLASSES) :][:12]
        text = chance.sample(own, 4) + chance.choices(words[:2000], weights, k=8)
        rows[" ".join(chance.sample(text, 12))] = f"team_{words[-1 - number % CLASSES]}"
    return rows


def main() -> None:
    rows = table()
    labels = sorted(set(rows.values()))

    def target(messages: list[dict[str, str]]) -> str:
        text = messages[-1]["content"]
        luck = zlib.crc32(f"{len(messages)} {text}".encode())
        known = 7 if f"- {rows[text]}:" in messages[0]["content"] else 5
        return rows[text] if luck % 10 < known else labels[luck % CLASSES]

    def writer(messages: list[dict[str, str]]) -> str:
        shown = re.findall(r'"(\w+) (\w+) (\w+) [^"]*" -> "(\w+)"', messages[-1]["content"])
        lines = {label: f"- {label}: {', '.join(words)}." for *words, label in shown}
        return "\n".join(lines.values())

    with tempfile.TemporaryDirectory() as folder:
        os.environ["PRESTO_CACHE_DIR"], path = folder, Path(folder, "rows.csv")
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([("input", "output"), *rows.items()])
        start = time.process_time()
        result = optimize(
            path,
            target=target,
            proposer=writer,
            prompt="Route the ticket to its team.",
            turns=True,
            max_calls=CALLS,
            out=Path(folder, "run"),
            quiet=True,
        )
        print(f"{result.calls:,} calls took {time.process_time() - start:.1f} s of CPU.")


if __name__ == "__main__":
    main()

"""A made-up task whose right answers depend on the instruction, for whole-run tests."""

import csv
import re
import zlib

import numpy as np

from presto_prompt._whitebox.pool.pool import Pool

PROMPT = "Answer at level 3."
CANDIDATES = [f"Answer at level {level}." for level in (1, 2, 5, 9, 4, 0, 6)]
BEST = "Answer at level 9."


def rows(count=120, start=0):
    numbers = range(start, start + count)
    return [{"input": f"item {n}", "output": ("red", "green", "blue")[n % 3]} for n in numbers]


def write_csv(path, records):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, records[0])
        writer.writeheader()
        writer.writerows(records)
    return path


def item_in(messages):
    return int(re.findall(r"item (\d+)", messages[-1]["content"])[-1])


def answer(messages):
    """Right on about level / 10 of the rows."""
    text = " ".join(message["content"] for message in messages)
    level = re.search(r"level (\d)", text)
    right = level and zlib.crc32(text.encode()) % 10 < int(level[1])
    return ("red", "green", "blue")[(item_in(messages) + (not right)) % 3]


def script(body, index):
    return answer(body["messages"])


def make_pool(exemplar_keys=()):
    """Forty preimages, whose first feature tells their level."""
    rng = np.random.default_rng(0)
    group = rng.permutation(np.repeat(np.arange(40), rng.integers(1, 7, 40)))
    texts = [f"Way {index}: answer at level {index % 10}." for index in group]
    features = np.column_stack([group % 10 / 3, 0.3 * rng.normal(size=(len(group), 3))])
    return Pool.from_texts(texts, features.astype(np.float32), exemplar_keys, {"whitebox": "toy"})

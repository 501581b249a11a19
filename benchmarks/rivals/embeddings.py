"""Nearest rows by words or by meaning: python benchmarks/rivals/embeddings.py TASKS OUT --target M

The starting prompt gets each row's 8 nearest other rows as turns: those that `--runtime` finds, or
those of a sentence encoder. Since that could change a setting, only open rows are scored.
"""

import random

import numpy as np
import torch
from run import parser_of_flags
from task import Task, open_task
from transformers import AutoModel, AutoTokenizer

from presto_prompt._task.banks import fit_bank
from presto_prompt._writers.nearest import USUAL


@torch.inference_mode()
def encoded(texts: list[str], name: str) -> np.ndarray:
    """(texts, width) the mean of each one's tokens, at length 1."""
    tokens = AutoTokenizer.from_pretrained(name)(texts, padding=True, return_tensors="pt")
    states = AutoModel.from_pretrained(name)(**tokens).last_hidden_state
    sums = (states * tokens["attention_mask"][..., None]).sum(dim=1)
    return torch.nn.functional.normalize(sums).numpy()


def measure(task: Task, encoder: str, count: int) -> np.ndarray:
    """(2, rows) the scores by words, and by the encoder."""
    prepared, rows = task.job.task, task.job.task.open_rows
    demos = prepared.demos(range(len(rows)))
    bank, vectors = fit_bank(demos), encoded([demo.question for demo in demos], encoder)
    assert bank is not None
    pairs = []
    for place in random.Random(0).sample(range(len(rows)), count):
        question = demos[place].question
        by_words = [demos.index(demo) for demo in bank.nearest(question, {question})]
        by_meaning = [n for n in (-vectors @ vectors[place]).argsort() if n != place]
        for nearest in (by_words, by_meaning):
            pairs.append((task.with_turns(rows[n] for n in nearest[:USUAL][::-1]), rows[place]))
    return 100 * np.reshape([r.counted.score for r in task.evaluator.score(pairs)], (-1, 2)).T


def report(name: str, scores: np.ndarray) -> None:
    gains = scores[1] - scores[0]
    lead = f"{gains.mean():+.1f} ± {gains.std(ddof=1) / len(gains) ** 0.5:.1f}"
    print(f"| {name} | {len(gains)} | {scores[0].mean():.1f} | {scores[1].mean():.1f} | {lead} |")


if __name__ == "__main__":
    parser = parser_of_flags(__doc__)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--rows", type=int, default=100)
    flags, every = parser.parse_args(), []
    print("| Task | Rows | Words | Encoder | Its lead |\n" + "|---" * 5 + "|")
    for name in flags.task:
        with open_task(name, flags) as task:
            every.append(measure(task, flags.encoder, flags.rows))
        report(f"`{name}`", every[-1])
    report("All", np.hstack(every))

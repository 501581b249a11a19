"""What float8's rounding does to a real model, emulated on a CPU.

    python benchmarks/float8_rounding.py [MODEL]

The layers' weights and inputs are rounded as on a GPU, then multiplied in float32. The same with
bfloat16 gives the scale. Each is compared with float32.
"""

import csv
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, permutations
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from presto_prompt._messages import show_pairs
from presto_prompt._study.speed.workloads import EXEMPLARS
from presto_prompt._whitebox.engine.gpu.float8 import Scaled
from presto_prompt._whitebox.engine.llama import Linear
from presto_prompt._whitebox.engine.model import LocalModel
from presto_prompt._whitebox.engine.prompts import Prompts
from presto_prompt._whitebox.pool.soft import SoftPrompts
from presto_prompt._whitebox.pool.views import default_view
from presto_prompt._whitebox.pool.whitebox import WhiteBox

Rows = list[tuple[str, str]]

TICKETS = Path(__file__).parents[1] / "examples" / "tickets"
SOFT_PROMPTS, SHOWN = 64, 10
ROUNDINGS = {
    "float32": None,
    "bfloat16": lambda x: x.bfloat16().float(),
    "float8": lambda x: Scaled.rounded(x.bfloat16()).restored(),
}


@dataclass(frozen=True)
class Rounded:
    linear: Linear
    rounding: Callable[[Tensor], Tensor]

    def __call__(self, x: Tensor) -> Tensor:
        return self.linear(self.rounding(x)).bfloat16().float()

    def add_to(self, residual: Tensor, x: Tensor) -> Tensor:
        return (residual + self(x)).bfloat16().float()


def load(name: str, rounding: Callable[[Tensor], Tensor] | None) -> LocalModel:
    model = LocalModel(name)
    if rounding is not None:
        for layer in model.engine._fast_path[0].layers:
            for part in ("qkv", "out", "gate_up", "down"):
                linear = getattr(layer, part)
                linear.weight.copy_(rounding(linear.weight))
                setattr(layer, part, Rounded(linear, rounding))
    return model


def pool(model: LocalModel) -> tuple[list[str], Tensor]:
    soft = SoftPrompts(50, 5, model.width, seed=0)
    whitebox = WhiteBox(model, default_view(EXEMPLARS), 5)
    return whitebox(soft.project(soft.points(0, SOFT_PROMPTS)))


def reply(model: LocalModel, instruction: str, rows: Rows, tokens: int) -> list[str]:
    """The first line of the reply to each row, after the first rows as examples."""
    prompt = f"{instruction}\n{show_pairs(rows[:SHOWN])}"
    chats = [
        model.chat(
            [
                {"role": "user", "content": f"{prompt}\n\nInput: {text}"},
                {"role": "assistant", "content": "Output:"},
            ]
        )
        for text, _ in rows[SHOWN:]
    ]
    replies = model.generate(Prompts(list(map(model.encode, chats))), tokens).tokens
    return [model.text(reply).strip().lower().partition("\n")[0] for reply in replies]


def tasks() -> dict[str, tuple[str, Rows, int]]:
    """One that a small model can do, and one at which it mostly guesses."""
    people = ["pilot", "nurse", "senator", "baker", "coach", "sailor", "farmer", "poet"]
    verbs = cycle(["praised", "followed", "warned", "recognised", "interviewed"])
    sentences = [
        (f"The {a} {verb} the {b}.", f"The {b} was {verb} by the {a}.")
        for (a, b), verb in zip(permutations(people, 2), verbs, strict=False)
    ]
    with (TICKETS / "tickets.csv").open() as file:
        tickets = [(row["ticket"], row["label"]) for row in csv.DictReader(file)]
    return {
        "passive voice": ("Rewrite the sentence in the passive voice.\n", sentences, 12),
        "tickets": ((TICKETS / "prompt.txt").read_text(), tickets, 1),
    }


def equal(first: list[str], second: list[str]) -> str:
    return f"{sum(a == b for a, b in zip(first, second, strict=True))} of {len(first)}"


def main(name: str = "HuggingFaceTB/SmolLM2-360M-Instruct") -> None:
    os.environ.update(PRESTO_DEVICE="cpu", PRESTO_DTYPE="float32")
    exact: dict[str, Any] = {}  # What float32, the first, wrote.
    for kind, rounding in ROUNDINGS.items():
        model = load(name, rounding)
        texts, features = pool(model)
        true_texts, true_features = exact.setdefault("pool", (texts, features))
        error = ((features - true_features).norm(dim=1) / true_features.norm(dim=1)).mean()
        print(f"{kind}, pool: feature error {error:.3f}, {len(set(texts))} distinct")
        print(f"{kind}, pool: {equal(texts, true_texts)} as in float32", *texts[:8], sep="\n  ")
        for task, (instruction, rows, tokens) in tasks().items():
            replies = reply(model, instruction, rows, tokens)
            same = equal(replies, exact.setdefault(task, replies))
            right = equal(replies, [label.lower() for _, label in rows[SHOWN:]])
            print(f"{kind}, {task}: {same} as in float32, {right} right", flush=True)


if __name__ == "__main__":
    with torch.inference_mode():
        main(*sys.argv[1:])

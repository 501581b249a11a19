"""The paper's 33 tasks: each one's rows for a seed, its messages and its metric."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal, cast

import numpy as np

from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._messages import Message
from presto_prompt._metrics import Metric, choose_metric
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._prompt.template import Layout
from presto_prompt._study.paper.data import read_rows
from presto_prompt._study.paper.induction import TASKS, metric_of, read_task
from presto_prompt._study.paper.metrics import PaperMetric
from presto_prompt._task.parsing import parse_prompt
from presto_prompt._task.reasoning import NUMBER_CUE, letter_cue

REASONING = {"gsm8k": "gsm8k/gsm8k", "aqua": "AQuA/aqua", "svamp": "SVAMP/svamp"}
ALL_TASKS = (*TASKS, *REASONING)

_EXEMPLARS, _MOST_DEMONSTRATIONS = 5, 100


@dataclass(frozen=True)
class Task:
    name: str
    demonstrations: list[Example]
    validation: list[Example]
    test: list[Example]

    @property
    def exemplars(self) -> list[Example]:
        """What the white box reads. For chain-of-thought it reads no rows."""
        return [] if self.name in REASONING else self.demonstrations[:_EXEMPLARS]

    @property
    def answer_cue(self) -> str | None:
        if self.name not in REASONING:
            return None
        return letter_cue() if self.name == "aqua" else NUMBER_CUE

    def metric(self) -> Metric:
        if self.name in REASONING:
            return choose_metric("choice" if self.name == "aqua" else "number", self.validation)
        return PaperMetric(metric_of(self.name))

    def messages(self, instruction: str, row: Example, layout: str) -> list[Message]:
        if self.name in REASONING:
            instruction += "" if instruction.endswith((".", "?", "!")) else "."
            layout = "reasoning-begun" if layout == "cued" else "reasoning"
        if layout != "paper":
            template = parse_prompt(None, ["input"], layout=cast(Layout, layout))
            return Prompt(template, instruction).render(row.inputs)
        question = f"Instruction: {instruction}\n\nInput: {row.inputs['input']}\n Output: "
        return [
            Message(role="system", content="You are a helpful assistant."),
            Message(role="user", content=question),
        ]


def split(name: str, seed: int, rows: int, test_rows: int | None, data_dir: Path | None) -> Task:
    """Half of the training rows, 100 at most, are demonstrations, and `rows` of the rest validate.

    The test rows are the same for every seed.
    """
    training = _shuffled(_read(name, "induce", data_dir), [seed, 3])
    if len(training) < 2:
        raise InputError(f"{name} needs two training rows or more. Check --data-dir.")
    cut = min(len(training) // 2, _MOST_DEMONSTRATIONS)
    test = _shuffled(_read(name, "execute", data_dir), [0, 4])
    return Task(name, training[:cut], training[cut : cut + rows], test[:test_rows])


def _shuffled(rows: list[Example], seed: list[int]) -> list[Example]:
    return [rows[index] for index in np.random.default_rng(seed).permutation(len(rows))]


@lru_cache(maxsize=4)
def _read(name: str, part: Literal["induce", "execute"], data_dir: Path | None) -> list[Example]:
    try:
        if name not in REASONING:
            return read_task(name, part, data_dir)
        file = f"reasoning/{REASONING[name]}_{'train' if part == 'induce' else 'test'}.json"
        rows = read_rows(file, data_dir)
        return [Example({"input": row["input"]}, (str(row["output"]),)) for row in rows]
    except KeyError as error:
        raise InputError(f"A row of {name} has no {error}. Check --data-dir.") from error

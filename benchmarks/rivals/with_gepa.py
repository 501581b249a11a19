"""gepa with its defaults, on the product's own scoring."""

import random

import gepa
import numpy as np
from task import Task

from presto_prompt._data.example import Example
from presto_prompt._messages import Message
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._prompt.template import format_inputs

_REFLECTION_TOKENS = 4000  # Far more than a reflection takes, so that none is cut off.
_CALLS_PER_VALIDATION_ROW = 10


class Adapter:
    propose_new_texts = None

    def __init__(self, task: Task) -> None:
        self._task, self.calls, self.reflections = task, 0, 0

    def evaluate(
        self, batch: list[Example], candidate: dict[str, str], capture_traces: bool = False
    ) -> gepa.EvaluationBatch:
        self.calls += len(batch)
        prompt = self._task.with_text(candidate["instruction"])
        rollouts = self._task.evaluator.score([(prompt, row) for row in batch])
        scores = np.nan_to_num([rollout.score for rollout in rollouts]).tolist()
        outputs = [rollout.output for rollout in rollouts]
        return gepa.EvaluationBatch(outputs, scores, list(zip(batch, rollouts, strict=True)))

    def make_reflective_dataset(
        self, candidate: dict[str, str], batch: gepa.EvaluationBatch, components: list[str]
    ) -> dict[str, list[dict[str, str]]]:
        records = [
            {
                "Inputs": format_inputs(row.inputs),
                "Generated Outputs": rollout.output,
                "Feedback": "Correct."
                if rollout.score == 1
                else f"The right answer is: {row.answers[0]}\n{rollout.feedback}".strip(),
            }
            for row, rollout in batch.trajectories or []
        ]
        return {"instruction": records}

    def reflect(self, text: str) -> str:
        self.reflections += 1
        chat = [Message(role="user", content=text)]
        return self._task.writer.sample([chat], 0.7, 0.95, _REFLECTION_TOKENS)[0]


def optimise(task: Task, calls: int) -> tuple[Prompt, int, int]:
    """Returns the best prompt, the calls to the target, and the calls to the writer."""
    job, adapter = task.job, Adapter(task)
    rows = sorted(job.task.open_rows, key=lambda row: row.key)
    random.Random(job.settings.seed).shuffle(rows)
    validation = calls // _CALLS_PER_VALIDATION_ROW
    result = gepa.optimize(
        {"instruction": job.task.baseline.text},
        rows[validation:],
        rows[:validation],
        adapter=adapter,
        reflection_lm=adapter.reflect,
        max_metric_calls=calls,
        seed=job.settings.seed,
    )
    best = task.with_text(result.best_candidate["instruction"])
    return best, adapter.calls, adapter.reflections

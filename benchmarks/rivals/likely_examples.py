"""Examples by likelihood: python benchmarks/rivals/likely_examples.py TASKS OUT --target MODEL

`auto`'s first examples are replaced, label for label, by the rows whose label a small local model
finds most likely under the starting prompt, or least. Since that could change a setting, the
prompts are compared on the open rows that none of them holds, and never on the test.
"""

from collections.abc import Sequence

import numpy as np
from run import parser_of_flags
from task import Task, open_task

from presto_prompt._messages import Message
from presto_prompt._whitebox.engine.model import LocalModel, open_model
from presto_prompt._whitebox.engine.prompts import Prompts
from presto_prompt._whitebox.pooling import as_pairs


def likelihoods(task: Task, model: LocalModel) -> np.ndarray:
    """(open rows,) the log-likelihood of each row's own label."""
    pairs, prompt = as_pairs(task.job.task.open_rows), task.job.task.baseline.text
    begun = Message(role="assistant", content="Output:")
    chats = ([Message(role="user", content=f"{prompt}\n\nInput: {x}"), begun] for x, _ in pairs)
    prompts = Prompts([model.encode(model.chat(chat)) for chat in chats])
    answers = [model.encode(f" {answer}") for _, answer in pairs]
    return np.array(model.log_likelihoods(prompts, answers, lambda rows: None))


def first_by(order: Sequence[int], task: Task) -> tuple[int, ...]:
    topics, left = task.job.task.rows.topics, list(order)
    chosen = []
    for place in task.job.task.roles.examples:
        chosen.append(next(other for other in left if topics[other] == topics[place]))
        left.remove(chosen[-1])
    return tuple(chosen)


def measure(task: Task, model: LocalModel) -> np.ndarray:
    """(3, rows) the scores with our examples, the likeliest and the least likely."""
    job, order = task.job, likelihoods(task, model).argsort().tolist()
    choices = [job.task.roles.examples, first_by(order[::-1], task), first_by(order, task)]
    rows = [
        row for place, row in enumerate(job.task.open_rows) if not any(place in c for c in choices)
    ]
    scores = []
    for examples in choices:
        prompt = task.with_turns(job.task.open_rows[place] for place in examples)
        scores.append([r.score for r in task.evaluator.score([(prompt, row) for row in rows])])
    return 100 * np.nan_to_num(scores)


def report(name: str, scores: np.ndarray) -> None:
    gains = scores[1:] - scores[0]
    errors = gains.std(axis=1, ddof=1) / gains.shape[1] ** 0.5
    cells = " | ".join(f"{g:+.1f} ± {e:.1f}" for g, e in zip(gains.mean(1), errors, strict=True))
    print(f"| {name} | {gains.shape[1]} | {scores[0].mean():.1f} | {cells} |", flush=True)


if __name__ == "__main__":
    parser = parser_of_flags(__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    flags, every = parser.parse_args(), []
    model = open_model(flags.model)
    print("| Task | Rows | Ours | The likeliest | The least likely |\n" + "|---" * 5 + "|")
    for name in flags.task:
        with open_task(name, flags) as task:
            every.append(measure(task, model))
        report(f"`{name}`", every[-1])
    report("All", np.hstack(every))

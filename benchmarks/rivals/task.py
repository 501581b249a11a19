"""One task's rows, and the product's own scoring of any prompt on them."""

import argparse
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from presto_prompt._calls.budget import Amount
from presto_prompt._calls.ledger import Ledger
from presto_prompt._calls.progress import Observer
from presto_prompt._calls.session import Session
from presto_prompt._data.example import Example
from presto_prompt._eval.evaluator import Evaluator
from presto_prompt._messages import estimate_tokens
from presto_prompt._metrics.default import LETTER, QUANTITY
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._run.job import Job, open_job
from presto_prompt._settings.models import make_proposer
from presto_prompt._settings.settings import Optimize
from presto_prompt._task.rows import fields_of
from presto_prompt._task.task import demo_of
from presto_prompt._writers.proposer import Proposer

_TOKENS_TO_REASON_IN = 400


@dataclass(frozen=True)
class Task:
    arguments: dict[str, Any]  # for `optimize`
    job: Job
    evaluator: Evaluator
    writer: Proposer
    folder: Path

    def with_text(self, text: str) -> Prompt:
        """The starting prompt, with this text in place of its instruction."""
        return Prompt(self.job.task.template, text)

    def with_turns(self, rows: Iterable[Example]) -> Prompt:
        """The starting prompt, with these rows as chat turns."""
        task = self.job.task
        examples = tuple(demo_of(row, task.privacy) for row in rows)
        return replace(task.baseline, examples=examples, as_turns=True)


@contextmanager
def open_task(name: str, flags: argparse.Namespace) -> Iterator[Task]:
    """Replies go into a ledger in the task's folder, so that a stopped arm pays for none twice."""
    source, folder = flags.tasks / name, flags.out / name
    train, test = (_rows(source / f"{part}.jsonl") for part in ("train", "test"))
    arguments = {
        "examples": train,
        "test": test[: flags.test_rows],
        "prompt": (source / "prompt.txt").read_text().strip(),
        "max_tokens": _reply_limit([row["output"] for row in train]),
        "metric": flags.metric,
        "target": flags.target,
        "base_url": flags.base_url,
        "proposer": flags.writer or flags.target,
        "proposer_base_url": flags.writer_base_url,
        "concurrency": flags.concurrency,
        "timeout": flags.timeout,
        "seed": flags.seed,
    }
    if flags.rubric:
        judge = {"judge": arguments["proposer"], "judge_base_url": flags.writer_base_url}
        arguments |= judge | {"rubric": flags.rubric}
    job = open_job(Optimize(**arguments))
    folder.mkdir(parents=True, exist_ok=True)
    with (
        closing(Ledger(folder / "ledger.sqlite")) as ledger,
        Session(ledger, Amount(10**6), Observer()) as session,
    ):
        program = replace(job.program, max_tokens=arguments["max_tokens"])
        evaluator = Evaluator.open(session, program, job.models, job.metric)
        writer = session.caller(make_proposer(job.settings), "proposer")
        yield Task(arguments, job, evaluator, Proposer(session, writer, flags.seed), folder)


def _reply_limit(answers: Sequence[str]) -> int:
    """Room for any reply that could score. JSON may be indented, and list keys that are absent."""
    if all(QUANTITY.fullmatch(answer) or LETTER.fullmatch(answer) for answer in answers):
        return _TOKENS_TO_REASON_IN
    longest = max(map(estimate_tokens, answers))
    return 6 * longest if any(map(fields_of, answers)) else longest * 3 // 2 + 4


def _rows(path: Path) -> Sequence[dict[str, str]]:
    return [json.loads(line) for line in path.read_text().splitlines()]

"""Rough sizes of the work ahead: tokens, dollars, downloads and time. Nothing is sent."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from presto_prompt._data.example import Example
from presto_prompt._eval.program import Program
from presto_prompt._eval.usage import Usage
from presto_prompt._messages import Message, Tools, estimate_tokens
from presto_prompt._metrics import Metric
from presto_prompt._models.base import Request, Target
from presto_prompt._models.bodies import fixed_part, tokens_in
from presto_prompt._models.vision import extra_tokens
from presto_prompt._prompt.prompt import Prompt

_SAMPLE = 200
_UNLABELLED_REPLY_TOKENS = 150
_JUDGE_REPLY_TOKENS = 50


@dataclass(frozen=True)
class Estimator:
    """The two sizes of a reply are None until real replies have shown them."""

    program: Program
    target: Target
    metric: Metric
    judge: Target | None = None
    reply_tokens: int | None = None
    judge_reply_tokens: int | None = None

    def rollout(self, prompt: Prompt, rows: Sequence[Example], scores: float = math.inf) -> Usage:
        """What scoring this prompt on one such row is expected to take, the judge included.

        The prompt's `scores` share the price of writing it to the provider's cache.
        """
        rows = rows[:_SAMPLE]
        unlabelled = "word" * (self.reply_tokens or _UNLABELLED_REPLY_TOKENS)
        replies = [next(iter(row.answers), unlabelled) for row in rows]
        program = self.program.for_rows(rows)
        requests = [program.first_request(prompt, row) for row in rows]
        read = _mean(_read_by(self.target, each.messages, each.tools) for each in requests)
        fixed = _mean(_fixed_tokens(self.target, each) for each in requests)
        label = _mean(map(estimate_tokens, replies))
        sizes = self.program.expected_tokens(read, label, self.reply_tokens)
        usage = Usage()
        for size in sizes:
            cost = self.target.expected_price(*size, fixed, scores * len(sizes))
            usage += replace(one_call(self.target, *size, prompt.tokens), cost=cost)
        if self.judge is not None:
            cases = map(self.metric.judge_messages, replies, rows)
            read = _mean(_read_by(self.judge, case) for case in cases)
            usage += one_call(self.judge, read, self.judge_reply_tokens or _JUDGE_REPLY_TOKENS)
        return usage


def one_call(model: Target, read: int, written: int, shared: int = 0) -> Usage:
    """`shared` of the tokens read are the same on every row."""
    seconds = model.seconds(read, written, shared)
    return Usage(1, read, written, model.price(read, written), seconds)


def _mean(counts: Iterable[int]) -> int:
    return round(statistics.fmean(counts))


def _read_by(model: Target, messages: Sequence[Message], tools: Tools | None = None) -> int:
    return tokens_in(messages, tools) + extra_tokens(model.name, messages)


def _fixed_tokens(model: Target, request: Request) -> int:
    fixed = fixed_part(request.messages, request.blank)
    return _read_by(model, fixed, request.tools) if fixed else 0

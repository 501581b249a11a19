"""Rough sizes of the work ahead: tokens, dollars, downloads and time. Nothing is sent."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from presto_prompt._data.example import Example
from presto_prompt._eval.program import Program
from presto_prompt._eval.usage import Usage
from presto_prompt._messages import Message, estimate_tokens, tokens_of_tools
from presto_prompt._metrics import Metric
from presto_prompt._models.base import Target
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

    def rollout(self, prompt: Prompt, rows: Sequence[Example]) -> Usage:
        """What scoring this prompt on one such row is expected to take, the judge included."""
        rows = rows[:_SAMPLE]
        unlabelled = "word" * (self.reply_tokens or _UNLABELLED_REPLY_TOKENS)
        replies = [next(iter(row.answers), unlabelled) for row in rows]
        read = _mean(_tokens(self.program.render(prompt, row)) for row in rows)
        read += _mean(tokens_of_tools(row.tools) for row in rows)
        label = _mean(map(estimate_tokens, replies))
        sizes = self.program.expected_tokens(read, label, self.reply_tokens)
        usage = sum((one_call(self.target, *size, prompt.tokens) for size in sizes), Usage())
        if self.judge is not None:
            read = _mean(map(_tokens, map(self.metric.judge_messages, replies, rows)))
            usage += one_call(self.judge, read, self.judge_reply_tokens or _JUDGE_REPLY_TOKENS)
        return usage


def one_call(model: Target, read: int, written: int, shared: int = 0) -> Usage:
    """`shared` of the tokens read are the same on every row."""
    seconds = model.seconds(read, written, shared)
    return Usage(1, read, written, model.price(read, written), seconds)


def _mean(counts: Iterable[int]) -> int:
    return round(statistics.fmean(counts))


def _tokens(messages: list[Message]) -> int:
    return sum(estimate_tokens(message["content"]) + 4 for message in messages)

"""Run a program on rows and grade its answers, many rows at a time."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from presto_prompt._calls.caller import Caller, LostError
from presto_prompt._calls.progress import Phase
from presto_prompt._calls.session import Session
from presto_prompt._data.example import Example, fold
from presto_prompt._errors import InputError, StoppedError
from presto_prompt._eval.program import Program, Step, Trace
from presto_prompt._eval.room import Answered, ask_with_lasting_room, most_tokens
from presto_prompt._eval.usage import Usage
from presto_prompt._messages import Message
from presto_prompt._metrics import Grade, Metric
from presto_prompt._metrics.structured import keys_of
from presto_prompt._models.base import Reply, Request
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._settings.models import Models
from presto_prompt._settings.requirement import Requirement

Gap = Literal["outage", "rejected", "truncated", "ungraded"]

GAPS: dict[Gap, str] = {
    "outage": "the request kept failing; check the provider's status",
    "rejected": "the input is too long for the model, or the server refuses it",
    "truncated": "the reply ran out of tokens while reasoning; raise --max-tokens",
    "ungraded": "the judge gave no readable grade; choose a stronger --judge",
}


@dataclass(frozen=True)
class Rollout:
    """One prompt on one row: its grade, or the reason why it has none. An outage is never a 0."""

    grade: Grade | Gap
    output: str = ""
    reply: Reply | None = None
    steps: tuple[Step, ...] = ()
    keys: tuple[str, ...] = ()  # of every reply that it drew on, the judge's included

    @property
    def score(self) -> float:
        """From 0 to 1, or NaN where there is no grade."""
        return self.grade.score if isinstance(self.grade, Grade) else math.nan

    @property
    def feedback(self) -> str:
        return self.grade.feedback if isinstance(self.grade, Grade) else ""

    @property
    def named(self) -> Mapping[str, float | None]:
        return self.grade.named if isinstance(self.grade, Grade) else {}

    @property
    def is_unreadable(self) -> bool:
        return isinstance(self.grade, Grade) and self.grade.is_unreadable

    @property
    def outcome(self) -> str | None:
        """The reply's own, or `unreadable` for a whole reply in which no answer was found."""
        outcome = self.reply.outcome if self.reply else None
        return "unreadable" if outcome == "ok" and self.is_unreadable else outcome

    @property
    def gap(self) -> Gap | None:
        return None if isinstance(self.grade, Grade) else self.grade

    @property
    def counted(self) -> "Rollout":
        """As it counts against other prompts: a request that the server refuses scores 0."""
        if self.gap != "rejected":
            return self
        return replace(self, grade=Grade(0.0, f"There is no reply: {GAPS['rejected']}."))

    @property
    def seconds(self) -> float | None:
        """The time of the program's own calls, one after another. None if any is unknown."""
        replies = [step.reply for step in self.steps] or [self.reply or Reply("")]
        times = [reply.seconds for reply in replies if reply.seconds is not None]
        return sum(times) if len(times) == len(replies) else None

    @property
    def usage(self) -> Usage:
        """What the program's own calls took. Grading is no part of it."""
        return sum((Usage.of(step.reply) for step in self.steps), Usage())


@dataclass(frozen=True)
class Evaluator:
    session: Session
    program: Program
    target: Caller
    metric: Metric
    judge: Caller | None = None
    judge_max_tokens: int = 256
    json_keys: frozenset[str] = frozenset()
    """The keys of the baseline's replies. Another prompt's reply that lacks one scores 0."""
    is_of_the_baseline: bool = True
    """On any other target, the baseline's own prompt must keep to those keys too."""
    gives_room: bool = False
    """Whether the reply limit is our own choice, to be raised for a reply that it cuts off."""
    sample: int = 0
    """Requests with another number are bought again."""
    limits_used: set[int] = field(default_factory=set)
    requirements: tuple[Requirement, ...] = ()
    unreadable: set[str] = field(default_factory=set)
    """The keys of the replies in which the metric found no answer."""

    @classmethod
    def open(
        cls, session: Session, program: Program, models: Models, metric: Metric
    ) -> "Evaluator":
        target = session.caller(models.target, "target")
        judge = session.caller(models.judge, "judge") if models.judge else None
        return cls(session, program, target, metric, judge)

    def score(self, pairs: Sequence[tuple[Prompt, Example]]) -> list[Rollout]:
        """A rollout for each pair, in the order given. Replies may come from the cache."""
        return self.begin(pairs)()

    def begin(self, pairs: Sequence[tuple[Prompt, Example]]) -> Callable[[], list[Rollout]]:
        """Like `score`, but returns at once, with a function that waits for the rollouts."""
        return begin_together([(self, prompt, row) for prompt, row in pairs], "search")

    def stored(self, pairs: Sequence[tuple[Prompt, Example]]) -> list[Rollout]:
        """From the ledger alone. A rollout that it does not hold in full is an outage."""

        async def roll_out_all() -> list[Rollout]:
            return [await self.roll_out(prompt, row, None) for prompt, row in pairs]

        return self.session.wait_for(roll_out_all())

    def takes_labels(self, rows: Sequence[Example]) -> bool:
        """Whether these rows' labels would score well as replies. A list of criteria would not."""

        async def score_all() -> float:
            scores = [await self.score_text(row.answers[0], row, "search") for row in rows]
            return sum(score for score in scores if not math.isnan(score))

        try:
            return bool(rows) and 2 * self.session.wait_for(score_all()) >= len(rows)
        except InputError:  # A user's function may take only replies of another form.
            return False
        except LostError as error:
            raise StoppedError(str(error)) from error

    async def score_text(self, text: str, row: Example, phase: Phase) -> float:
        """The score that this reply would get, or NaN without a readable grade."""
        grade = await self._grade(Trace.of(text, ()), self.program.baseline, row, phase, [])
        return grade.score if isinstance(grade, Grade) else math.nan

    def worst_cost(self, prompt: Prompt, row: Example) -> float:
        """The most dollars that one of this rollout's requests reserves, far above its price."""
        costs = list(map(self.target.worst_cost, self.program.largest_requests(prompt, row)))
        if self.judge is not None:
            request = self.judge_request(self.metric.judge_messages("", row))
            costs.append(self.judge.worst_cost(request))
        return max(cost or 0 for cost in costs)

    def judge_request(self, question: list[Message], phase: Phase | None = None) -> Request:
        """It asks for a structured reply, unless one in text has been paid for already."""
        assert self.judge is not None
        plain = Request(question, self.judge_max_tokens, self.sample)
        if not self.judge.target.takes_format or self.judge.has_reply(plain, phase):
            return plain
        return replace(plain, response_format=self.metric.judge_format)

    async def roll_out(self, prompt: Prompt, row: Example, phase: Phase | None) -> Rollout:
        """Without a phase, nothing is bought."""
        keys: list[str] = []

        async def ask_target(request: Request) -> Reply:
            most = partial(self._most_tokens, row)
            answered = await self._answer(self.target, request, most, phase, keys)
            self.limits_used.add(answered.limit)
            return answered.reply

        try:
            trace = await self.program.answer(prompt, row, ask_target)
            grade = await self._grade(trace, prompt, row, phase, keys)
            if grade == "ungraded":  # No attempt at a test has a sample number below 0.
                again = replace(self, sample=-1 - self.sample)
                grade = await again._grade(trace, prompt, row, phase, keys)
        except LostError:
            return Rollout("outage", keys=tuple(keys))
        rollout = Rollout(grade, trace.output, trace.reply, trace.steps, tuple(keys))
        self.unreadable.update(keys[-1:] if rollout.outcome == "unreadable" else ())
        return rollout

    async def _answer(
        self,
        caller: Caller,
        request: Request,
        most: Callable[[Reply], int],
        phase: Phase | None,
        keys: list[str],
    ) -> Answered:
        async def ask(request: Request) -> Reply:
            keys.append(key := caller.key(request))
            return caller.stored(key) if phase is None else await caller.reply(request, phase, key)

        request = replace(request, sample=self.sample)
        return await ask_with_lasting_room(caller, phase, ask, request, most)

    def _most_tokens(self, row: Example, cut: Reply) -> int:
        """More room is no use to a reply that must equal its label, and has already strayed."""
        # Only in a plain program is the reply the answer.
        must_equal = self.metric.must_equal_label and type(self.program) is Program
        has_strayed = not any(fold(answer).startswith(fold(cut.text)) for answer in row.answers)
        if not self.gives_room or (must_equal and has_strayed):
            return 0
        return most_tokens(cut, is_local=self.target.target.is_local)

    async def _grade(
        self, trace: Trace, prompt: Prompt, row: Example, phase: Phase | None, keys: list[str]
    ) -> Grade | Gap:
        async def ask_judge(question: list[Message]) -> str:
            assert self.judge is not None
            request = self.judge_request(question, phase)
            most = partial(most_tokens, is_local=self.judge.target.is_local)
            return (await self._answer(self.judge, request, most, phase, keys)).reply.text

        if trace.error is not None:
            return Grade(0.0, trace.error)
        last = trace.steps[-1].reply if trace.steps else trace.reply
        if last.outcome == "rejected":
            return "rejected"
        if last.outcome == "truncated" and not last.text:
            return "truncated"
        if not trace.output:  # A refusal or an empty answer is the model's own.
            return Grade(0.0, "The reply was empty.")
        keeps_to_keys = self.json_keys and not (
            self.is_of_the_baseline and prompt == self.program.baseline
        )
        if keeps_to_keys and (missing := self.json_keys - keys_of(trace.output)):
            return Grade.unreadable(f"be JSON with the keys {', '.join(sorted(missing))}")
        grade = await self.metric.grade(trace.output, row, ask_judge)
        return "ungraded" if math.isnan(grade.score) else grade


def begin_together(
    work: Sequence[tuple[Evaluator, Prompt, Example]],
    phase: Phase,
    ended: Callable[[int, Rollout], None] = lambda index, rollout: None,
) -> Callable[[], list[Rollout]]:
    """Begin rollouts of several evaluators in the order given. The result waits for them.

    `ended` hears of each as it ends, with its index in `work`.
    """
    if not work:
        return list
    session = work[0][0].session
    targets = {evaluator.target for evaluator, _, _ in work}
    judges = {evaluator.judge for evaluator, _, _ in work if evaluator.judge}

    async def roll_out(index: int) -> Rollout:
        evaluator, prompt, row = work[index]
        ended(index, rollout := await evaluator.roll_out(prompt, row, phase))
        session.advance(1)
        return rollout

    workers = sum(caller.target.concurrency for caller in targets)
    gates = [caller.gate for caller in targets | judges]
    return session.batches.begin(roll_out, range(len(work)), workers, gates)


def explain_gaps(rollouts: Sequence[Rollout]) -> str:
    """Why some of these have no score, with the remedies."""
    reasons = []
    for gap, reason in GAPS.items():
        if same := [rollout for rollout in rollouts if rollout.gap == gap]:
            said = next((r.reply.detail for r in same if r.reply and r.reply.detail), None)
            reasons.append(f"{len(same)} where {reason}" + (f" ({said})" if said else ""))
    return "; ".join(reasons)

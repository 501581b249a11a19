"""What a run will do and cost, shown before anything is spent."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from presto_prompt._calls.budget import Amount
from presto_prompt._calls.pace import Stage
from presto_prompt._data import exemplars
from presto_prompt._data.splits import class_counts
from presto_prompt._eval import estimate
from presto_prompt._eval.functions import FunctionProgram, OwnClientProgram
from presto_prompt._eval.usage import Usage
from presto_prompt._eval.verdict import detectable_gain, rows_for_margin
from presto_prompt._history.candidates import Candidate
from presto_prompt._messages import estimate_tokens
from presto_prompt._run.allocation import Allocation, allocate
from presto_prompt._run.job import Job
from presto_prompt._search.race import usual_batch
from presto_prompt._task import reasoning
from presto_prompt._task.sources import GROWTH, WRITTEN
from presto_prompt._whitebox.pooling import make_recipe, weights_of
from presto_prompt._whitebox.writers.likelihood import (
    is_worth_ranking,
    rows_to_rank_by,
    tokens_to_rank,
)
from presto_prompt._writers.learning.draft import MOST_PASSES, TOKENS_OF_A_PART

if TYPE_CHECKING:
    from presto_prompt._whitebox.engine.model import LocalModel

_TOKENS_PER_SOFT_PROMPT = 35
_TOKENS_PER_PAPER_SOFT_PROMPT = 175
_SOFT_PROMPTS_PER_INSTRUCTION = 2
_PROPOSAL_TOKENS = (300, 100)  # read besides the exemplars, and written
_SCORES_PER_PROPOSAL = 10
_SCORES_PER_RULE = 80
_SCORES_PER_DECODING = 20
_SECONDS_TO_LOAD = 15
_PAPER_QUERY = 20
_PAPER_SCORES = 165 * _PAPER_QUERY
_BATCHES_IN_A_WAIT = 1.3
_MOST_IN_A_WAIT, _FEWEST_WAITS = 36, 10
_QUESTIONS_IN_A_WAIT = 3
_SCORES_PER_WRITING = 120


@dataclass(frozen=True)
class Plan:
    """Estimates for a search that uses its whole share."""

    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    seconds: float
    downloads: dict[str, int | None]
    max_calls: int
    max_cost: float | None
    facts: dict[str, str]  # a heading and a sentence for each choice that was made
    splits: dict[str, int]
    warnings: list[str]
    classes: dict[str, tuple[int, int, int]] = field(default_factory=dict)
    detectable_gain: float | None = None

    @classmethod
    def of(cls, usage: Usage, cap: Amount, **others: Any) -> "Plan":
        return cls(
            calls=round(usage.calls),
            input_tokens=round(usage.input_tokens),
            output_tokens=round(usage.output_tokens),
            cost=None if usage.cost is None else min(usage.cost, cap.cost),
            seconds=usage.seconds,
            max_calls=cap.calls,
            max_cost=None if math.isinf(cap.cost) else cap.cost,
            **others,
        )


def make_plan(job: Job) -> Plan:
    models, splits = job.models, job.splits
    estimator = estimate.Estimator(job.program, models.target, job.metric, models.judge)
    row = estimator.rollout(job.typical_prompt, splits.search)
    allocation = allocate(job.demand, row.cost or 0)
    proposals = _proposals(job, allocation)
    other_calls = job.demand.check_calls - proposals.calls
    usage = row * (allocation.search + 2 * allocation.test_rows + other_calls / row.calls)
    usage += proposals
    if models.baseline is not None:  # It takes the place of the target on one side of the test.
        other = replace(estimator, target=models.baseline).rollout(
            job.program.baseline, splits.search
        )
        usage += (other + row * -1) * allocation.test_rows

    local = [job.whitebox, *map(weights_of, models.all)]
    seconds = max(usage.seconds, sum(stage.seconds() for stage in stages(job, allocation)))
    seconds += _SECONDS_TO_LOAD * len(set(filter(None, local)))
    if job.whitebox is not None:
        seconds += _whitebox_seconds(job, job.whitebox, allocation)
    return Plan.of(
        replace(usage, seconds=seconds),
        job.demand.cap,
        downloads={n: size for m in local if m for n, size in m.downloads().items()},
        facts=_facts(job, allocation),
        splits={
            "exemplars": len(splits.exemplars),
            "search": len(splits.search),
            "test": allocation.test_rows,
        },
        warnings=[*job.warnings, *_shortfalls(job, allocation)],
        classes=class_counts(splits),
        detectable_gain=detectable_gain(len(set(splits.test_clusters[: allocation.test_rows]))),
    )


def stages(job: Job, allocation: Allocation) -> list[Stage]:
    """What the run will wait for. Nothing, for a local target, whose time goes by its tokens."""
    target, proposer, scores = job.models.target, job.models.proposer, allocation.search
    if target.is_local:
        return []
    width, calls = target.concurrency, allocation.demand.calls_per_row
    together = _PAPER_QUERY
    if job.method == "auto" and not job.trims:
        together = round(usual_batch(scores) * (_BATCHES_IN_A_WAIT if job.overlaps else 1))
    if job.grow:  # Few candidates race at once, and the rows of a lesson go in short steps.
        together = min(together, _MOST_IN_A_WAIT, scores // _FEWEST_WAITS)
    found = [Stage("search", scores, together, width, calls)]
    if proposer is not None:
        every = _SCORES_PER_PROPOSAL if job.writes_with else max(_SCORES_PER_WRITING, scores / 5)
        questions = scores / every * (1 if job.writes_with else _QUESTIONS_IN_A_WAIT)
        found.append(
            Stage("search", questions, _QUESTIONS_IN_A_WAIT, proposer.concurrency, role="proposer")
        )
    tested = 2 * allocation.test_rows
    return [*found, Stage("test", tested, tested, width, calls)]


def _proposals(job: Job, allocation: Allocation) -> Usage:
    if job.models.proposer is None:
        return Usage()
    (read, written), most = _PROPOSAL_TOKENS, allocation.for_proposals
    read += sum(map(exemplars.tokens, job.splits.exemplars))
    count = min(most.calls, allocation.search / _SCORES_PER_PROPOSAL)
    if job.learning.drafts:  # Every question holds the prompt, and the draft's hold all the rows.
        rows = sum(map(exemplars.tokens, job.open_rows))
        parts = max(len(job.learning.rows.by_topic), rows / TOKENS_OF_A_PART)
        parts = min(parts, allocation.for_draft, MOST_PASSES * len(job.learning.rows.by_topic))
        count = min(most.calls, parts + 1 + allocation.search / _SCORES_PER_RULE)
        prompt = sum(estimate_tokens(text) for _, text in job.template.turns)
        read += (
            prompt
            + job.program.baseline.tokens
            + round(min(rows, parts * TOKENS_OF_A_PART) / max(1, count))
        )
    each = estimate.one_call(job.models.proposer, read, written)
    return each * (min(count, most.cost / each.cost) if each.cost else count)


def _soft_prompts(job: Job, whitebox: "LocalModel", allocation: Allocation) -> int:
    if job.writes_with is not None:
        return max(1, allocation.search // _SCORES_PER_DECODING)
    return make_recipe(job.settings, whitebox, job.splits.exemplars).size


def _whitebox_seconds(job: Job, whitebox: "LocalModel", allocation: Allocation) -> float:
    is_paper = job.settings.view_name == "paper"
    tokens = _TOKENS_PER_PAPER_SOFT_PROMPT if is_paper else _TOKENS_PER_SOFT_PROMPT
    draws = 1.5 if job.grow & WRITTEN else 1
    count = _soft_prompts(job, whitebox, allocation)
    total, instructions = count * tokens * draws, count // _SOFT_PROMPTS_PER_INSTRUCTION
    if job.method == "auto" and is_worth_ranking(instructions, allocation.search):
        total += tokens_to_rank(rows_to_rank_by(job.splits.search)) * instructions
    return whitebox.seconds_for(total)


def _facts(job: Job, allocation: Allocation) -> dict[str, str]:
    models = job.models
    facts = {"Target": models.target.name}
    if isinstance(job.program, OwnClientProgram):
        facts["Program"] = (
            "It has its own client, so the cap counts its rollouts, and not its calls."
        )
    elif isinstance(job.program, FunctionProgram) and job.host is None:
        facts["Program"] = (
            f"Priced at one call for each prompt. A row that takes over {job.program.most_calls} "
            "calls is ended, and scores 0."
        )
    if models.judge is not None:
        facts["Judge"] = models.judge.name
    if models.proposer is not None:
        most = allocation.for_proposals.calls
        facts["Proposer"] = f"{models.proposer.name}, in at most {most:,} of the search's calls"
    if models.baseline is not None:
        facts["Baseline"] = f"your prompt on {models.baseline.name}"
    if job.margin is not None:
        facts["Goal"] = f"a lower cost, at a loss of at most {100 * job.margin:g} points"
    facts["Prompt"] = job.template.explanation
    if job.answer_cue is not None:
        facts["Reasoning"] = reasoning.explain(job.answer_cue)
    facts["Metric"] = job.metric.explanation
    sources = ", ".join(_sources(job, allocation))
    facts["Candidates"] = f"{sources}; searched by the method {job.method}"
    if job.grow:
        facts["Growth"] = "; ".join(GROWTH[kind] for kind in GROWTH if kind in job.grow)
    if job.learning.roles.examples:
        examples = job.composer.compose(
            Candidate(
                "", "addition", "", examples=job.learning.roles.examples, as_turns=job.sends_turns
            )
        )
        count, form = (
            len(examples.examples),
            "as chat turns or inline" if job.sends_turns else "inline",
        )
        facts["Examples"] = (
            f"{count:,} of your rows at first, {form}, which would add about "
            f"{examples.prompt.tokens:,} tokens to each call"
        )
    if job.grow:
        facts["Length"] = f"at most {job.max_length:,} characters; --max-length sets the limit"
    return facts


def _sources(job: Job, allocation: Allocation) -> list[str]:
    sources = [] if job.template.rule == "none" else ["your prompt"]
    if others := len(job.given) - len(sources):
        sources.append(f"{others:,} of your own")
    if job.pool is not None:
        sources.append(f"{len(job.pool.instructions):,} from the pool {job.settings.pool}")
    if job.whitebox is not None:
        count = _soft_prompts(job, job.whitebox, allocation)
        sources.append(f"those that {count:,} soft prompts draw from {job.whitebox.name}")
    if job.host is not None:
        sources.append("any that you give or a white box writes")
    if job.trims:
        sources.append("your prompt with sections deleted")
    if job.models.proposer is not None:
        sources.append("those that the proposer writes")
    return sources


def _shortfalls(job: Job, allocation: Allocation) -> list[str]:
    warnings, sealed = [], len(job.splits.test)
    if allocation.test_rows < sealed:
        warnings.append(f"The cap pays for {allocation.test_rows:,} of the {sealed:,} test rows.")
    if len(job.given) > allocation.candidates_heard:
        warnings.append(
            f"The cap lets the search score about {allocation.candidates_heard:,} of your "
            f"{len(job.given):,} candidates. They are sampled at random from the whole file."
        )
    if job.margin is not None and allocation.test_rows < (needed := rows_for_margin(job.margin)):
        warnings.append(
            f"{allocation.test_rows:,} test rows are too few to show a loss of less than "
            f"{100 * job.margin:g} points, unless nearly no answer changes. That takes about "
            f"{needed:,}. Add rows and calls, or widen --margin."
        )
    has_pool = job.pool or job.whitebox
    if job.settings.method == "presto" and has_pool and allocation.search < _PAPER_SCORES:
        warnings.append(
            f"The paper's search scores {_PAPER_SCORES:,} rows and the cap leaves "
            f"{allocation.search:,}, so its queries and its initial set shrink in proportion."
        )
    return warnings

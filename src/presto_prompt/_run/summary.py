"""Make the record of a run from whatever it has reached."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse.linalg import svds

from presto_prompt._calls.ledger import Call
from presto_prompt._calls.session import Session
from presto_prompt._data.splits import class_counts
from presto_prompt._eval.evaluator import Evaluator
from presto_prompt._eval.judgement import Judgement, judge
from presto_prompt._eval.looks import Looks
from presto_prompt._eval.paired import Paired
from presto_prompt._history.candidates import Candidate, Candidates
from presto_prompt._history.history import History
from presto_prompt._metrics import Metric
from presto_prompt._metrics.custom import FunctionMetric
from presto_prompt._run import record as schema
from presto_prompt._run import warnings
from presto_prompt._run.costs import frontier
from presto_prompt._run.earlier import parts_of
from presto_prompt._run.evaluation_record import side_of
from presto_prompt._run.job import Job
from presto_prompt._run.live import LiveSearch
from presto_prompt._run.suspects import suspect_labels
from presto_prompt._settings.models import model_of, params_of
from presto_prompt._whitebox.pool.pool import Pool
from presto_prompt._writers.trimming.deletions import sections

_MAP_POINTS = 2000


@dataclass
class Reached:
    """Filled in phase by phase, so that a run that stops early still has a record."""

    evaluator: Evaluator | None = None
    search: LiveSearch | None = None
    stop_reason: schema.StopReason = "stopped"
    looks: Looks = field(default_factory=Looks)
    test: Paired | None = None  # the baseline, then the winner unless it is the same

    @property
    def winner(self) -> Candidate | None:
        if self.search is None or (leader := self.search.history.leader) is None:
            return None
        return self.search.history.candidates[leader]


def summarise(job: Job, session: Session, reached: Reached) -> schema.Record:
    winner, judgement, summary = reached.winner, None, None
    if reached.test is not None and reached.evaluator is not None:
        metric = reached.evaluator.metric
        judgement = judge(
            reached.test,
            metric,
            job.open_rows,
            reached.looks.number,
            job.margin,
            job.models.baseline is not None,
        )
        summary = _test_summary(judgement, reached.test, reached.looks)
    billed = session.budget.billed()
    record: schema.Record = {
        "version": schema.FORMAT_VERSION,
        "instruction": "",
        "prompt": "",
        "winner": winner.text if winner else None,
        "verdict": judgement.verdict if judgement else None,
        "test": summary,
        "calls": billed.calls,
        "cost": billed.cost if session.is_priced else None,
        "stop_reason": reached.stop_reason,
        "warnings": job.warnings + session.notes + _warnings(job, session, reached, judgement),
        "frontier": frontier(reached.search.history) if reached.search and winner else [],
        "saving": _saving(reached.test) if reached.test else None,
        "cut": _cut(job, winner) if winner and job.trims else [],
        "suspect_labels": _suspects(job, reached),
        "details": _details(job, session, reached),
    }
    chosen = schema.recommended(record)
    record["instruction"], record["prompt"] = chosen.text, chosen.as_given(job.template)
    record["prompts"] = chosen.by_name(job.template)
    taken = winner if winner and chosen == winner.prompt else job.baseline
    record["details"]["parts"] = parts_of(taken, job.open_rows)
    return record


def _saving(test: Paired) -> schema.Saving:
    old, new = test.usage(0), test.usage(-1)
    return {
        "tokens": 1000 * (old.tokens - new.tokens),
        "share": 1 - new.tokens / old.tokens if old.tokens else 0.0,
        "cost": None if old.cost is None or new.cost is None else 1000 * (old.cost - new.cost),
    }


def _cut(job: Job, winner: Candidate) -> list[str]:
    parts = (part.strip() for part in sections(job.baseline.text, job.template.kept))
    return [part for part in parts if part not in winner.text]


def _suspects(job: Job, reached: Reached) -> list[schema.Suspect]:
    if reached.search is None or reached.evaluator is None or reached.test is None:
        return []
    history = reached.search.history
    return suspect_labels(job.learning.rows, history, reached.evaluator, reached.test)


def _test_summary(judgement: Judgement, test: Paired, looks: Looks) -> schema.TestSummary:
    comparison, content, commonest = judgement.comparison, judgement.content, judgement.commonest
    return {
        "score": comparison.score,
        "baseline": comparison.baseline,
        "gain": comparison.gain,
        "interval": list(comparison.interval),
        "rows": comparison.rows,
        "rows_needed": comparison.rows_needed,
        "dropped": test.dropped,
        "seen_before": looks.seen_before,
        "looks": looks.number,
        "content": {"score": content.score, "baseline": content.baseline} if content else None,
        "commonest": {"label": commonest[0], "score": commonest[1]} if commonest else None,
        "objection": judgement.objection,
    }


def _warnings(
    job: Job, session: Session, reached: Reached, judgement: Judgement | None
) -> list[str]:
    found, search = list(warnings.of_looks(reached.looks)), reached.search
    if winner := reached.winner:
        found += warnings.of_winner(winner, job.template.baseline, job.open_rows)
        if job.trims and winner.prompt != job.baseline.prompt:
            found.append(warnings.UNTESTED_RULES)
        found += warnings.of_losses(job.lost_obligations(winner.instruction))
    if judgement and reached.test and reached.evaluator and search:
        found += warnings.of_judgement(judgement, reached.evaluator.metric)
        found += warnings.of_low_scores(reached.test, reached.evaluator.metric, "the baseline")
        found += warnings.of_unheard(search.history)
        found += filter(None, [search.why_nothing_was_written()])
    if search is not None:
        found += warnings.of_curve(search.history.curve)
        found += warnings.of_turns(search.history)
    return [*found, *warnings.of_replies(_outcomes(session.ledger.calls))]


def _outcomes(calls: list[Call]) -> dict[str, int]:
    replies = (c.reply for c in calls if c.role == "target" and c.phase != "check" and c.reply)
    return dict(sorted(Counter(reply.outcome for reply in replies).items()))


def _details(job: Job, session: Session, reached: Reached) -> schema.Details:
    settings, target, evaluator = job.settings, job.models.target, reached.evaluator
    metric = evaluator.metric if evaluator else job.metric
    max_tokens = settings.max_tokens or 256
    entry = model_of(settings, "target")
    if evaluator is not None:
        max_tokens = max([evaluator.program.max_tokens, *evaluator.limits_used])
    history = reached.search.history if reached.search else None
    pool = reached.search.pool if reached.search else None
    rounds = history.candidates.rounds if history else []
    looked_at = max((look["rows"] for look in session.ledger.events("look")), default=0)
    return {
        "target": target.name,
        "base_url": (target.identity() or {}).get("base_url") if entry and entry.base_url else None,
        "api_key_env": entry.api_key_env if entry else None,
        "params": params_of(settings),
        "parameters": target.parameters(max_tokens),
        "max_tokens": max_tokens,
        "template": replace(job.template, baseline=job.baseline.text).to_json(),
        "metric": {
            "name": metric.name,
            "explanation": metric.explanation,
            "answer_field": metric.answer_field,
            "rubric": settings.rubric,
            "is_function": isinstance(metric, FunctionMetric),
            "judge": job.models.judge and job.models.judge.name,
        },
        "method": job.method,
        "seed": settings.seed,
        "max_calls": job.max_calls,
        "max_cost": settings.max_cost,
        "splits": {
            "exemplars": len(job.splits.exemplars),
            "search": len(job.splits.search),
            "test": len(job.splits.test),
        },
        "classes": [metric.label(label) for label in class_counts(job.splits)],
        "seen_rows": [row.family for row in job.open_rows + job.splits.test[:looked_at]],
        "candidates": _candidates(history) if history and rounds else [],
        "curve": history.curve if history else [],
        "rows": _test_rows(reached.test, metric) if reached.test else [],
        "spend": _spend(session.ledger.calls, session.is_priced),
        "outcomes": _outcomes(session.ledger.calls),
        "cleaned": dict(sum((round.cleaned for round in rounds), Counter[str]())),
        "pool": _pool(pool, history.candidates) if pool and history else None,
        "proposer": job.models.proposer.name if job.models.proposer else None,
        "answer_cue": job.answer_cue,
        "turns": list(reached.winner.turns) if reached.winner else [],
        "others": dict(reached.winner.others) if reached.winner else {},
        "rounds": [round.notes for round in rounds],
        "margin": job.margin,
        "baseline_target": job.models.baseline.name if job.models.baseline else None,
        "baseline_turns": list(job.baseline.turns),
        "lineage": job.earlier.lineage if job.earlier else None,
        "format_sentence": job.format_sentence,
        "adaptations": target.adaptations(),
    }


def _candidates(history: History) -> list[schema.CandidateRecord]:
    group, scored = history.candidates.group, {trial.candidate for trial, _ in history.trials}
    sizes = Counter([] if group is None else group.tolist())
    means = {number: history.search.mean(number) for number in scored}
    return [
        {
            "instruction": candidate.text,
            "origin": candidate.origin,
            "parent": candidate.parent,
            "preimage": sizes[number],
            "rows": len(history.search.scores[number]) if number in scored else 0,
            "score": None if math.isnan(means.get(number, math.nan)) else means[number],
            "has_format": candidate.has_format,
            "examples": len(candidate.examples),
            "turns": list(candidate.turns),
            "tokens": usage.tokens if (usage := history.usage_of(number)) else None,
            "cost": usage.cost if usage else None,
            "others": dict(candidate.others),
            "has_guide": bool(candidate.guide),
            "rules": len(candidate.rules),
        }
        for number, candidate in enumerate(history.candidates)
    ]


def _test_rows(test: Paired, metric: Metric) -> list[schema.TestRow]:
    rows = zip(test.rows, test.rollouts[0], test.rollouts[-1], strict=True)
    return [
        {
            "inputs": row.inputs,
            "answers": list(row.answers),
            "label": metric.label(row.answers[0]) if row.answers else None,
            "baseline": side_of(baseline, metric),
            "winner": side_of(winner, metric),
        }
        for row, baseline, winner in rows
    ]


def _spend(calls: list[Call], is_priced: bool) -> list[schema.Spend]:
    groups: dict[tuple[str, str], list[Call]] = {}
    for call in calls:
        groups.setdefault((call.phase, call.role), []).append(call)
    return [
        {
            "phase": phase,
            "role": role,
            "calls": sum(call.billed for call in group),
            "cached": sum(call.state == "cached" for call in group),
            "failed": sum(call.reply is None for call in group),
            "input_tokens": sum(c.reply.input_tokens for c in group if c.reply and c.billed),
            "output_tokens": sum(c.reply.output_tokens for c in group if c.reply and c.billed),
            "cost": math.fsum(c.cost or 0 for c in group if c.billed) if is_priced else None,
        }
        for (phase, role), group in groups.items()
    ]


def _pool(pool: Pool, candidates: Candidates) -> schema.PoolRecord:
    points: list[list[float]] = []
    if candidates.features is not None and candidates.group is not None:
        sample = np.sort(np.random.default_rng(0).permutation(len(candidates.group))[:_MAP_POINTS])
        x = candidates.features[sample] - candidates.features[sample].mean(axis=0)
        if min(x.shape) > 2 and x.any():
            x = x @ svds(x, 2, random_state=0)[2][::-1].T  # (sample, 2) principal components
            points = np.column_stack([x, candidates.group[sample]]).round(3).tolist()
    return {
        "whitebox": pool.origin.get("whitebox", ""),
        "soft_prompts": len(pool.group),
        "sizes": pool.sizes.tolist(),
        "map": points,
    }

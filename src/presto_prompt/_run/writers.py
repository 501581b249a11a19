"""Choose a job's writers, and fit them out with its models."""

import random
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from statistics import fmean

from presto_prompt._calls.budget import Amount
from presto_prompt._calls.session import Session
from presto_prompt._eval.evaluator import Evaluator
from presto_prompt._eval.preflight import check_proposer
from presto_prompt._history.history import History, Score
from presto_prompt._messages import estimate_tokens
from presto_prompt._models.base import Target
from presto_prompt._run.allocation import Allocation
from presto_prompt._run.folder import POOL
from presto_prompt._run.job import Job
from presto_prompt._settings.models import params_of
from presto_prompt._whitebox.pool.pool import Pool
from presto_prompt._whitebox.pooling import as_pairs, make_pool, make_recipe, make_views
from presto_prompt._whitebox.writers.drawing import Draws, ProposerDraws, SoftPromptDraws
from presto_prompt._whitebox.writers.likelihood import PoolRanking, rows_to_rank_by
from presto_prompt._whitebox.writers.revisions import Repairs, Rewrites
from presto_prompt._whitebox.writers.views import FirstPool, FirstProposals, PayingViews
from presto_prompt._whitebox.writers.workshop import Decoding, MethodWorkshop
from presto_prompt._writers.base import Material, Writer
from presto_prompt._writers.given import Alternatives, Given
from presto_prompt._writers.learning.author import Author, brief
from presto_prompt._writers.learning.draft import Draft
from presto_prompt._writers.learning.lessons import Lessons
from presto_prompt._writers.learning.parts import PartWriter
from presto_prompt._writers.learning.rewrite import Rewrite
from presto_prompt._writers.learning.rules import RuleWriter
from presto_prompt._writers.learning.turns import TurnsSample
from presto_prompt._writers.proposer import Proposer
from presto_prompt._writers.trimming.deletions import Deletions
from presto_prompt._writers.trimming.shortening import Brevity, Condensing
from presto_prompt._writers.variants import Opening, Recombination

_SETS_OF_EXEMPLARS = 3
_ROWS_FOR_A_REWRITE = 10
_DRAFT_PART = 0.7  # of the proposer's share


def open_proposer(session: Session, model: Target, seed: int, share: Amount) -> Proposer:
    """Tries it with one call, so that a wrong name or key shows before the search."""
    caller = session.caller(model, "proposer")
    if thinking_tokens := check_proposer(session, caller):
        session.note(
            f"The proposer reasons first: its replies may take {thinking_tokens:,} more tokens."
        )
    return Proposer(session, caller, seed, share, thinking_tokens)


def open_pool(job: Job, session: Session, folder: Path, material: Material) -> Pool | None:
    """A built pool is kept in the run's folder, so that the run outlives the cache."""
    if job.whitebox is None or job.writes_with is not None:
        return job.pool
    if not (path := folder / POOL).exists():
        recipe = make_recipe(job.settings, job.whitebox, material.exemplars, job.labels)
        session.begin("pool", recipe.size)
        make_pool(recipe, job.whitebox, session.advance).save(path)
    return Pool.load(path)


def make_writers(
    job: Job,
    evaluator: Evaluator,
    folder: Path,
    material: Material,
    pool: Pool | None,
    proposer: Proposer | None,
    allocation: Allocation,
    score: Score,
) -> list[Writer]:
    """In the order in which they write each round."""
    writers: list[Writer] = [_given(job, allocation)]
    if job.writes_with is not None:
        return writers
    session, learning, author = evaluator.session, job.learning, None
    if job.host is not None:
        texts = partial(job.host.alternatives, job, evaluator)
        writers.append(Alternatives(cache(texts), allocation.candidates_heard))
    proposals = ProposerDraws(session, proposer, allocation.search) if proposer else None
    if proposer is not None:
        author = _author(job, evaluator, proposer)
    if job.trims:
        return [*writers, *_trimming(job, author, material)]
    writers += _from_views(job, session, folder, material, pool, proposals, score)
    if job.whitebox is not None and job.method == "auto":
        ranked_by = rows_to_rank_by(material.race_rows)
        writers.append(PoolRanking(session, job.whitebox, ranked_by, allocation.search))
    if author is not None and learning.drafts:
        writers += _drafting(job, author, material, allocation)
    if job.grow:
        writers.append(Opening(learning.roles.examples, material.with_format, job.sends_turns))
    if job.grow and (pool is not None or not learning.drafts):
        writers.append(Recombination(material.with_format))
    if job.samples_turns:
        writers.append(TurnsSample(list(material.race_rows), evaluator, job.overlaps))
    if learning.practises:
        rules = RuleWriter(learning.rows, author) if author and learning.writes_rules else None
        rows, roles = learning.rows, learning.roles
        parts = None
        if rules is not None and job.template.parts:
            parts = PartWriter(rows, rules.author, job.max_length)
        may_show, turns = learning.may_show, job.sends_turns
        writers.append(Lessons(rows, roles, evaluator, rules, parts, may_show, turns, job.overlaps))
    return writers


def _given(job: Job, allocation: Allocation) -> Given:
    """A search meets candidates in order, so more than it can score are shuffled."""
    others = job.others
    if len(job.given) > allocation.candidates_heard:
        others = random.Random(job.settings.seed).sample(others, len(others))
    return Given(None if job.template.rule == "none" else job.baseline, others)


def _from_views(
    job: Job,
    session: Session,
    folder: Path,
    material: Material,
    pool: Pool | None,
    proposals: ProposerDraws | None,
    score: Score,
) -> Iterator[Writer]:
    """Short instructions from a few exemplars. A proposer that drafts writes them only if asked."""
    recipe, soft_prompts = None, None
    if job.whitebox is not None:
        recipe = make_recipe(job.settings, job.whitebox, material.exemplars, job.labels)
        soft_prompts = SoftPromptDraws(session, folder, job.whitebox, recipe)
        views = recipe.phrased_views()
    else:
        unphrased = make_views(job.settings, material.exemplars, job.labels, _SETS_OF_EXEMPLARS)
        views = [phrased for view in unphrased for phrased in view.each_phrasing()]
    if pool is not None:
        yield FirstPool(material, pool, recipe)
    if proposals is not None and ("views" in job.grow or not job.learning.drafts):
        yield FirstProposals(material, views, proposals)
    if "views" in job.grow:
        yield PayingViews(material, views, Draws(soft_prompts, proposals, material.seed))
    if soft_prompts is not None:
        draws = Draws(soft_prompts, None, material.seed)
        if "rewrites" in job.grow and job.template.baseline and material.exemplars:
            yield Rewrites(material, draws)
        if "repairs" in job.grow:
            yield Repairs(material, draws, score)


def _trimming(job: Job, author: Author | None, material: Material) -> Iterator[Writer]:
    rows = job.open_rows
    if author is not None:
        yield Condensing(material.exemplars[:_ROWS_FOR_A_REWRITE], author)
    yield Deletions(job.template, rows)
    yield Brevity(fmean(estimate_tokens(next(iter(row.answers), "")) for row in rows))


def _author(job: Job, evaluator: Evaluator, proposer: Proposer) -> Author:
    settings, template = job.settings, job.template
    params = params_of(settings)
    offered = (tool for row in job.open_rows for tool in (row.tools or {}).get("tools", ()))
    if tools := {tool["function"]["name"]: tool["function"] for tool in offered}:
        params["tools"] = list(tools.values())
    briefing = brief(template, evaluator.metric, params, settings.guidance, job.max_length)
    inputs = [text for row in job.open_rows for text in row.inputs.values()]
    return Author(evaluator.session, proposer, briefing, template, inputs)


def _drafting(
    job: Job, author: Author, material: Material, allocation: Allocation
) -> Iterator[Writer]:
    """The draft leaves part of the proposer's share for rules, and of the length for examples."""
    learning, template = job.learning, job.template
    room = job.max_length - len(template.baseline) - len(job.format_sentence) - 4
    room = min(learning.guide_length, room * 2 // 3 if learning.roles.examples else room)
    calls = allocation.for_draft
    yield Draft(
        learning.rows, author.with_share(_DRAFT_PART), calls, max(0, room), material.with_format
    )
    if template.baseline:
        yield Rewrite(material.exemplars[:_ROWS_FOR_A_REWRITE], author, material.with_format)


def make_workshop(
    job: Job, session: Session, history: History, material: Material, proposer: Proposer | None
) -> MethodWorkshop:
    """For a method that writes its own candidates."""
    decoding = None
    if job.whitebox is not None:
        recipe = make_recipe(job.settings, job.whitebox, material.exemplars, job.labels)
        decoding = Decoding(job.whitebox, recipe.view, recipe.dimension, recipe.soft_tokens)
    objection = partial(job.template.objection, max_length=job.max_length)
    shown = as_pairs(material.exemplars)
    return MethodWorkshop(
        history, session.ledger, shown, material.seed, proposer, decoding, objection
    )

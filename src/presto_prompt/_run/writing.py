"""Fit out the workshop of a job whose method writes its own candidates."""

from collections.abc import Sequence
from functools import partial

from presto_prompt._run.budget import Amount
from presto_prompt._run.check import check_proposer
from presto_prompt._run.job import Job
from presto_prompt._run.pooling import as_pairs, make_recipe
from presto_prompt._run.session import Session
from presto_prompt._run.workshop import Decoding, RunWorkshop
from presto_prompt._task.example import Example


def open_workshop(
    job: Job, session: Session, exemplars: Sequence[Example], share: Amount
) -> RunWorkshop:
    """Tries the proposer with one call, so that a wrong name or key shows before the search."""
    proposer, thinking_tokens, decoding = None, 0, None
    if job.models.proposer is not None:
        proposer = session.proposer(job.models.proposer)
        thinking_tokens = session.wait_for(check_proposer(proposer))
        if thinking_tokens:
            session.note(
                f"The proposer reasons first: its replies may take {thinking_tokens:,} more tokens."
            )
    if job.whitebox is not None:
        recipe = make_recipe(job.settings, job.whitebox, exemplars)
        decoding = Decoding(job.whitebox, recipe.view, recipe.dimension, recipe.soft_tokens)
    return RunWorkshop(
        session,
        proposer,
        job.given,
        as_pairs(exemplars),
        partial(job.template.objection, max_length=job.max_length),
        job.settings.seed,
        decoding,
        share=share,
        thinking_tokens=thinking_tokens,
    )

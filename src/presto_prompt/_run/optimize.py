"""A whole optimisation: check the models, search, and test the winner on the sealed rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from presto_prompt._calls.progress import Observer
from presto_prompt._calls.session import Session, full_disk_stops
from presto_prompt._errors import PrestoError
from presto_prompt._eval.evaluator import Evaluator
from presto_prompt._eval.looks import begin_look, look_name, number_look
from presto_prompt._eval.paired import MOST_LOST_FOR_A_VERDICT, Arm, score_paired
from presto_prompt._eval.preflight import Checked, preflight
from presto_prompt._eval.program import Prompt
from presto_prompt._run.allocation import FEWEST_TEST_ROWS, Allocation, SearchLimits, allocate
from presto_prompt._run.folder import open_run
from presto_prompt._run.job import Job
from presto_prompt._run.live import LiveSearch
from presto_prompt._run.plan import stages
from presto_prompt._run.record import Record, write_record
from presto_prompt._run.summary import Reached, summarise
from presto_prompt._settings.models import open_session


def run(job: Job, folder: Path, observer: Observer, publish: Callable[[Record], None]) -> None:
    """Start or resume the job. `publish` gets the record, also of a run that stops early."""

    def save(record: Record) -> None:
        write_record(folder, record)
        publish(record)

    with full_disk_stops(), open_run(folder, job.fingerprint(), job.command_from(folder)) as ledger:
        finished = ledger.latest("finished")
        is_latest = finished and finished["caps"] == ledger.latest("caps")
        if is_latest and not _is_raised(job.caps, finished["caps"]):
            observer.note("This run has finished. Raise --max-calls or --max-cost to search on.")
            save(finished["record"])
            return
        job.models.require_keys()
        ledger.append("caps", job.caps)
        with open_session(job.settings, ledger, job.demand.cap, observer) as session:
            reached = Reached()
            try:
                _optimize(job, session, folder, reached)
            except (PrestoError, KeyboardInterrupt) as stop:
                reached.stop_reason = "stopped" if isinstance(stop, PrestoError) else "interrupted"
                save(summarise(job, session, reached))
                raise
            record = summarise(job, session, reached)
        ledger.append("finished", {"caps": job.caps, "record": record})
        save(record)


def _optimize(job: Job, session: Session, folder: Path, reached: Reached) -> None:
    checked = _check(job, Evaluator.open(session, job.program, job.models, job.metric))
    reached.evaluator = evaluator = checked.evaluator
    other = _check_baseline_target(job, evaluator)
    allocation = _allocate(job, checked)
    session.pace.stages = stages(job, allocation)

    search = LiveSearch(job, checked, allocation, folder, other.row_cost if other else None)
    reached.search = search
    reached.stop_reason = search.run()

    assert reached.winner is not None
    arms = [
        ((other or checked).evaluator, job.program.baseline),
        (evaluator, reached.winner.prompt),
    ]
    _test(job, arms[:1] if arms[0] == arms[1] else arms, search.limits, reached)


def _test(job: Job, arms: list[Arm], limits: SearchLimits, reached: Reached) -> None:
    """The arms are the baseline, then the winner unless it is the same."""
    (evaluator, winner), planned = arms[-1], limits.allocation.test_rows
    session, size = evaluator.session, _test_size(job, limits, winner)
    rows = job.splits.test[: size if len(arms) > 1 else min(size, planned)]
    reached.looks = begin_look(session, rows, winner, job.caps)
    clusters = job.splits.test_clusters
    reached.test = test = score_paired(
        arms, rows, clusters, "test", MOST_LOST_FOR_A_VERDICT, FEWEST_TEST_ROWS
    )
    if len(arms) > 1:
        reached.looks = replace(reached.looks, number=number_look(session, test, job.question))
    if len(rows) < planned:
        session.note(
            f"The caps paid for {len(rows):,} test rows of this winner, and not the "
            f"{planned:,} that were planned."
        )


def _is_raised(caps: Sequence[float | None], earlier: Sequence[float | None]) -> bool:
    pairs = zip(caps, earlier, strict=True)
    return any((new or math.inf) > (old or math.inf) for new, old in pairs)


def _check(job: Job, evaluator: Evaluator, *, infer: bool = True) -> Checked:
    evaluator.session.begin("check", 0)
    rows, has_prompt = job.check_rows, job.template.rule != "none"
    return preflight(
        evaluator, job.settings, rows, job.open_rows, has_prompt=has_prompt, infer=infer
    )


def _check_baseline_target(job: Job, evaluator: Evaluator) -> Checked | None:
    """It is graded as the target is."""
    if job.models.baseline is None:
        return None
    caller = evaluator.session.caller(job.models.baseline, "baseline")
    other = replace(evaluator, target=caller, program=job.program, limits_used=set())
    return _check(job, other, infer=False)


def _allocate(job: Job, checked: Checked) -> Allocation:
    """As the plan did, but with the sizes of real replies."""
    rows, evaluator = job.splits.search, checked.evaluator
    expected = checked.estimator.rollout(job.typical_prompt, rows).cost or 0
    headroom = evaluator.worst_cost(evaluator.program.baseline, rows[0])
    calls = evaluator.program.calls_per_row + (evaluator.judge is not None)
    return allocate(
        replace(job.demand, calls_per_row=calls), max(expected, checked.row_cost), headroom
    )


def _test_size(job: Job, limits: SearchLimits, winner: Prompt) -> int:
    """The rows that this winner was given before and, under other caps, all that those now pay."""
    session = limits.session
    looks = session.ledger.events("look")
    own = [look for look in looks if look["look"] == look_name(session, winner, look["rows"])]
    given = own[-1]["rows"] if own else 0
    was_finished = bool(session.ledger.events("finished"))  # Version 1 did not record the caps.
    if own and own[-1].get("caps", None if was_finished else job.caps) == job.caps:
        return int(given)
    return min(len(job.splits.test), max(FEWEST_TEST_ROWS, given + limits.test_rows_left()))

"""Score prompts or targets on every row of a file, and compare each with the first."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

from presto_prompt import _images
from presto_prompt._calls.budget import Amount
from presto_prompt._calls.progress import Observer
from presto_prompt._calls.session import Session, full_disk_stops
from presto_prompt._data.copies import cluster_numbers, learnt_from
from presto_prompt._data.example import Example
from presto_prompt._data.layouts.traces import count_steps
from presto_prompt._data.logs import LoggedReply
from presto_prompt._errors import InputError
from presto_prompt._eval import estimate
from presto_prompt._eval.agreement import measure, to_grade
from presto_prompt._eval.evaluator import Evaluator
from presto_prompt._eval.paired import MOST_LOST_FOR_A_VERDICT, Arm, Paired, score_paired
from presto_prompt._eval.preflight import first_rows, preflight
from presto_prompt._eval.program import program_of
from presto_prompt._eval.requirements import Measured, check_labels, measure_arm, named_scores
from presto_prompt._eval.usage import Usage
from presto_prompt._eval.verdict import Comparison, compare, mean_with_interval
from presto_prompt._hashing import digest
from presto_prompt._messages import Message
from presto_prompt._metrics import Metric, doubtful_labels
from presto_prompt._models.base import Target
from presto_prompt._models.parameters import LENGTH_FIELDS
from presto_prompt._prompt.file import to_json
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._run import evaluation_record as stored
from presto_prompt._run.confirm import as_in_run, fresh_rows
from presto_prompt._run.earlier import shown_in
from presto_prompt._run.folder import open_evaluation
from presto_prompt._run.plan import Destination, Plan
from presto_prompt._run.record import Record, prices_of
from presto_prompt._run.warnings import of_low_scores
from presto_prompt._settings.models import (
    Models,
    cap_of,
    make_models,
    make_target_of,
    open_session,
    provider_of,
)
from presto_prompt._settings.settings import DEFAULT_MAX_CALLS, Evaluate
from presto_prompt._task import reasoning, resolve
from presto_prompt._task.task import Task
from presto_prompt._task.tools import check_tools


@dataclass(frozen=True)
class Score:
    """One prompt on one target. `comparison` is against the first, and None for the first."""

    target: str
    prompt: str | list[Message]
    score: float
    interval: tuple[float, float]
    outcomes: dict[str, int]
    comparison: Comparison | None
    price: float | None  # dollars for 1,000 rows
    median_seconds: float | None  # of a row
    named_scores: dict[str, float | None]
    requirements: list[Measured]
    answered_locally: float  # the share of rows that its classifier answered


@dataclass(frozen=True)
class Gated:
    """What must pass a gate: the last prompt on one model.

    `comparison` is with the first prompt on that model or, of one prompt, with the first model.
    """

    name: str
    score: float
    score_with_refused: float  # with a 0 for each row that was left out as refused
    comparison: Comparison | None


@dataclass(frozen=True)
class Evaluated:
    scores: list[Score]
    rows: int
    failed: int
    left_out: int
    calls: int
    cost: float | None
    warnings: list[str]
    folder: Path | None = None
    gated: list[Gated] = field(default_factory=list, repr=False)
    unmet: list[str] = field(default_factory=list)
    judge_agreement: float | None = None


@dataclass(frozen=True)
class EvaluationJob:
    """An evaluation, checked and ready. Each entry has the prompts that one model scores."""

    settings: Evaluate
    rows: list[Example]
    left_out: int  # rows that a prompt holds as examples
    metric: Metric
    entries: list[tuple[Models, list[Prompt]]]
    names: list[str]  # of the arms
    warnings: list[str]
    folder: Path | None
    votes: list[LoggedReply] | None = None  # that a judge grades first, if the rows are a log

    @property
    def prompts(self) -> list[Prompt]:
        return [prompt for _, prompts in self.entries for prompt in prompts]

    @property
    def calls(self) -> int:
        stages = (1 + bool(prompt.template.answer_cue) for prompt in self.prompts)
        per_row = sum(calls + self.metric.needs_judge for calls in stages)
        return len(self.rows) * per_row + len(self.votes or ())

    @property
    def cap(self) -> Amount:
        """By default, what the file needs, and room to repeat calls that are lost or cut off."""
        calls = self.settings.max_calls or self.calls * 5 // 2 + 20
        return cap_of(calls, self.settings.max_cost)

    def key(self) -> str | None:
        """Equal for equal evaluations. None if a model is a function, which may have changed."""
        identities = [model.identity() for models, _ in self.entries for model in models.all]
        if None in identities:
            return None
        prompts = [
            to_json(prompt) if prompt.nearest else prompt.open_messages()
            for prompt in dict.fromkeys(self.prompts)
        ]
        return digest([identities, prompts, [row.key for row in self.rows]])


def prepare(settings: Evaluate) -> EvaluationJob:
    folder = None if settings.out is None else Path(settings.out).expanduser()
    if folder is not None:
        stored.check_folder(folder, settings.examples)
    run = None if settings.run is None else Path(settings.run).expanduser()
    record = run and Record.read(run)
    settings = as_in_run(settings, record) if record else _with_a_target(settings)
    given = [record.details.baseline, record.winning] if record else _listed(settings.prompt)
    dataset = resolve.read_examples(settings, settings.examples, given)
    rows, warnings = dataset.examples, list(dataset.warnings)
    if run and record:
        rows = fresh_rows(rows, record, Task.read(run), warnings)
    metric = resolve.make_metric(settings, rows, implied=dataset.metric)
    check_labels(settings.requirements, metric, dataset.examples)
    warnings += doubtful_labels(metric, rows)
    cue = resolve.answer_cue(settings, metric, rows)

    entries: list[tuple[Models, list[Prompt]]] = []
    for spec in (specs := _listed(settings.target)):
        shared = make_models(settings, spec, metric)
        for each in given:
            own = None if record else _own_settings(settings, each, shared.target)
            models = replace(shared, target=make_target_of(own, spec)) if own else shared
            if not entries or entries[-1][0] is not models:
                entries.append((models, []))
            entries[-1][1].append(
                resolve.make_prompt(each, dataset, models.target, settings.var, answer_cue=cue)
            )
        warnings += check_tools(rows, shared.target, settings)
        warnings += [text for text in shared.warnings() if text not in warnings]
    prompts = [prompt for _, prompts in entries for prompt in prompts]
    resolve.require_used(settings.var, prompts)
    unseen = _without_examples(rows, prompts, warnings)
    names = _arm_names(len(specs), len(given), is_a_run=record is not None)
    log = dataset.log if metric.needs_judge else None
    votes = to_grade(log.replies, metric, settings.max_calls or DEFAULT_MAX_CALLS) if log else None
    return EvaluationJob(
        settings, unseen, len(rows) - len(unseen), metric, entries, names, warnings, folder, votes
    )


def _with_a_target(settings: Evaluate) -> Evaluate:
    """Without one, that of a `prompt.json`. The file never chooses code to run or where keys go."""
    if settings.target is not None:
        return settings
    prompt = next((p for p in _listed(settings.prompt)[::-1] if isinstance(p, Prompt)), None)
    if prompt is None or prompt.model is None:
        raise InputError("Name the model with --target, or a finished run with --run.")
    name, address = prompt.model.name, prompt.model.base_url
    if not (provider_of(name) or name.startswith("hf:")):
        raise InputError(f"The prompt was scored on your function. Repeat its --target {name}.")
    named = settings.base_url or getattr(prompt, "base_url", None)
    if address and not named and settings.api_key_env:
        raise InputError(
            f"Only the prompt's file names the address {address}, so your key is not sent there. "
            "If you trust it, give it as --base-url."
        )
    return settings.model_copy(update={"target": name, "base_url": named or address})


def _own_settings(settings: Evaluate, prompt: object, target: Target) -> Evaluate | None:
    """On its own model, a `prompt.json` is scored with its parameters, under any that are given."""
    model = prompt.model if isinstance(prompt, Prompt) else None
    if model is None or model.name != target.name or not model.parameters:
        return None
    own = {"temperature": None} if provider_of(model.name) else {}
    skipped = {
        "model",
        *(LENGTH_FIELDS if target.is_local or target.max_tokens or settings.max_tokens else ()),
    }
    own |= {name: value for name, value in model.parameters.items() if name not in skipped}
    return settings.model_copy(update={"params": own | dict(settings.params or {})})


def _without_examples(
    rows: list[Example], prompts: Sequence[Prompt], warnings: list[str]
) -> list[Example]:
    """The rows that stand in no prompt as an example, and are no near-copy of one that does."""
    are_shown = learnt_from(rows, shown_in(prompts, rows))
    unseen = [row for row, is_shown in zip(rows, are_shown, strict=True) if not is_shown]
    if not unseen:
        raise InputError("Every row stands in the prompt as an example. Give other rows.")
    if left_out := len(rows) - len(unseen):
        warnings.append(f"Left out {left_out:,} rows that stand in the prompt as examples.")
    return unseen


def make_plan(job: EvaluationJob) -> Plan:
    usage, cap = Usage(), job.cap
    for models, prompts in job.entries:
        for prompt in prompts:
            program = program_of(prompt, job.settings.var)
            estimator = estimate.Estimator(program, models.target, job.metric, models.judge)
            usage += estimator.rollout(prompt, job.rows, len(job.rows)) * len(job.rows)
    if job.votes:
        usage += usage * (len(job.votes) / usage.calls)
    if job.calls > cap.calls:
        raise InputError(
            f"Scoring every row takes {job.calls:,} calls, and --max-calls is "
            f"{cap.calls:,}. Raise it, or give fewer rows."
        )
    if usage.cost and usage.cost > cap.cost:
        raise InputError(
            f"Scoring every row costs about ${usage.cost:.2g}, and --max-cost is {cap.cost:g}. "
            "Raise it, or give fewer rows."
        )
    targets = [models.target for models, _ in job.entries]
    facts = {"Target": ", ".join(target.name for target in targets)}
    if steps := count_steps(job.rows):
        facts["Steps"] = steps
    facts["Metric"] = job.metric.explanation
    if (cue := job.prompts[-1].template.answer_cue) is not None:
        facts["Reasoning"] = reasoning.explain(cue)
    rows = f"{len(job.rows):,} rows"
    destinations = [Destination.of("target", target, rows) for target in targets]
    if (judge := job.entries[0][0].judge) is not None:
        destinations.append(
            Destination.of("judge", judge, f"{rows}, with their answers and replies")
        )
    return Plan.of(
        usage,
        cap,
        downloads={n: size for target in targets for n, size in target.downloads().items()},
        facts=facts,
        splits={"test": len(job.rows)},
        destinations=list(dict.fromkeys(destinations)),
        warnings=job.warnings,
    )


def run(
    job: EvaluationJob,
    observer: Observer,
    publish: Callable[[stored.EvaluationRecord, Path], object],
) -> Evaluated:
    """`publish` gets the record if the job has a folder, while a failure can still be resumed."""
    for models, _ in job.entries:
        models.require_keys()
    if job.folder is not None:
        stored.make_folder(job.folder)
    with (
        full_disk_stops(),
        open_evaluation(job.key()) as ledger,
        open_session(job.settings, ledger, job.cap, observer) as session,
    ):
        arms = _checked_arms(job, session)
        agreement = None if job.votes is None else measure(arms[0][0], job.votes)
        if agreement is not None:
            agreement.require_better_than_chance()
            session.note(f"Judge: {agreement}.")
        most_lost = MOST_LOST_FOR_A_VERDICT if len(arms) > 1 else 0.5
        paired = score_paired(arms, job.rows, cluster_numbers(job.rows), "evaluate", most_lost)
        billed = session.budget.billed()
        metric = arms[0][0].metric
        scores = [_score(arms[n], n, paired) for n in range(len(arms))]
        gated = _gated(job, scores, paired, metric)
        evaluated = Evaluated(
            scores=scores,
            rows=len(paired.rows),
            failed=paired.dropped,
            left_out=job.left_out,
            calls=billed.calls,
            cost=billed.cost if session.is_priced else None,
            warnings=job.warnings + session.notes + list(of_low_scores(paired, metric)),
            folder=job.folder,
            judge_agreement=agreement.share if agreement else None,
            gated=list(gated.values()),
            unmet=_unmet({each.name: scores[n] for n, each in gated.items()}, paired),
        )
        if job.folder is not None:
            record = _record(job, evaluated, paired, metric)
            _images.save((text for row in job.rows for text in row.inputs.values()), job.folder)
            record.save(job.folder / stored.FILE_NAME, indent=1)
            publish(record, job.folder)
        return evaluated


def _record(
    job: EvaluationJob, evaluated: Evaluated, paired: Paired, metric: Metric
) -> stored.EvaluationRecord:
    pairs = zip(job.names, evaluated.scores, strict=True)
    arms = [stored.ArmRecord(name=name, **asdict(score)) for name, score in pairs]
    return stored.EvaluationRecord(
        metric={"name": metric.name, "explanation": metric.explanation},
        arms=arms,
        unmet=evaluated.unmet,
        calls=evaluated.calls,
        cost=evaluated.cost,
        warnings=list(dict.fromkeys(evaluated.warnings)),
        rows=stored.rows_of(job.rows, paired, metric),
    )


def _arm_names(targets: int, prompts: int, *, is_a_run: bool) -> list[str]:
    """Short names that tell the arms apart, and hold none of the user's text."""
    models = [f"Model {number + 1}" for number in range(targets)]
    names = [f"Prompt {number + 1}" for number in range(prompts)]
    if is_a_run:
        names = ["The baseline", "The winner"]
    if targets == 1 or prompts == 1:
        return names if targets == 1 else models
    return [f"{name} on {model.lower()}" for model in models for name in names]


def _checked_arms(job: EvaluationJob, session: Session) -> list[Arm]:
    """The first arm's metric grades all, so that none wins by leaving that one's format."""
    session.begin("check", 0)
    arms: list[Arm] = []
    for models, prompts in job.entries:
        opened = Evaluator.open(session, program_of(prompts[0]), models, job.metric)
        for prompt in prompts:
            first, has_prompt = arms[0][0] if arms else opened, prompt.template.rule != "none"
            evaluator = preflight(
                replace(opened, program=program_of(prompt, job.settings.var), metric=first.metric),
                job.settings,
                first_rows(job.rows, has_prompt),
                job.rows,
                has_prompt=has_prompt,
                infer=not arms,
            ).evaluator
            if arms:
                program = replace(
                    evaluator.program,
                    baseline=first.program.baseline if job.settings.run else prompt,
                )
                evaluator = replace(evaluator, program=program, json_keys=first.json_keys)
            arms.append((evaluator, prompt))
    return arms


def _score(arm: Arm, index: int, paired: Paired) -> Score:
    (evaluator, prompt), scores = arm, paired.scores(index)
    outcomes = Counter(r.outcome for r in paired.rollouts[index] if r.outcome)
    times = [r.seconds for r in paired.rollouts[index] if r.seconds is not None]
    measuring = (evaluator.requirements, evaluator.metric, paired, index)
    return Score(
        evaluator.target.target.name,
        prompt.as_given(),
        *mean_with_interval(scores, paired.weights, paired.clusters),
        dict(outcomes),
        paired.compare(index) if index else None,
        prices_of([stored.side_of(r, evaluator.metric) for r in paired.rollouts[index]])[0],
        median(times) if times else None,
        named_scores(*measuring),
        measure_arm(*measuring),
        paired.answered_locally(index, prompt),
    )


def _gated(
    job: EvaluationJob, scores: list[Score], paired: Paired, metric: Metric
) -> dict[int, Gated]:
    """By the arm's number. The arms of one model stand together."""
    prompts, gated = len(scores) // len(_listed(job.settings.target)), {}
    weights = metric.weights(paired.rows + paired.refused)
    for arm in range(prompts - 1, len(scores), prompts):
        own, rival = paired.scores(arm), arm + 1 - prompts if prompts > 1 else 0
        gated[arm] = Gated(
            job.names[arm] + f" ({scores[arm].target})" * (len(scores) > prompts),
            scores[arm].score,
            mean_with_interval(own + [0.0] * len(paired.refused), weights)[0],
            compare(own, paired.scores(rival), paired.weights, paired.clusters) if arm else None,
        )
    return gated


def _unmet(scores: Mapping[str, Score], paired: Paired) -> list[str]:
    """A sentence for each requirement that one of these is not shown to meet."""
    measured = [(name, each) for name, score in scores.items() for each in score.requirements]
    unmet = [f"{each.in_words(name)}." for name, each in measured if not each.met]
    if measured and paired.dropped > MOST_LOST_FOR_A_VERDICT * (len(paired.rows) + paired.dropped):
        unmet.append("Over 5% of the rows have no score, so --require is not met.")
    return list(dict.fromkeys(unmet))


def _listed(given: Any) -> list[Any]:
    """One target or prompt, which may be a list of messages, or several."""
    is_several = isinstance(given, list | tuple) and given and not isinstance(given[0], Mapping)
    return list(given) if is_several else [given]

"""Score prompts or targets on every row of a file, and compare each with the first."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from presto_prompt._calls.budget import Amount
from presto_prompt._calls.progress import Observer
from presto_prompt._calls.session import Session, full_disk_stops
from presto_prompt._data.copies import cluster_numbers
from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._eval import estimate
from presto_prompt._eval.evaluator import Evaluator
from presto_prompt._eval.paired import MOST_LOST_FOR_A_VERDICT, Arm, Paired, score_paired
from presto_prompt._eval.preflight import first_rows, preflight
from presto_prompt._eval.program import Prompt, program_of
from presto_prompt._eval.usage import Usage
from presto_prompt._eval.verdict import Comparison, mean_with_interval
from presto_prompt._hashing import digest
from presto_prompt._messages import Message
from presto_prompt._metrics import Metric, doubtful_labels
from presto_prompt._run import evaluation_record as stored
from presto_prompt._run.confirm import as_in_run, fresh_rows
from presto_prompt._run.folder import open_evaluation
from presto_prompt._run.plan import Plan
from presto_prompt._run.record import baseline_of, read_record, winner_of
from presto_prompt._run.warnings import of_low_scores
from presto_prompt._settings.models import Models, cap_of, make_models, open_session
from presto_prompt._settings.settings import Evaluate, GivenPrompt
from presto_prompt._task import reasoning, resolve
from presto_prompt._task.template import Template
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


@dataclass(frozen=True)
class Evaluated:
    scores: list[Score]
    rows: int
    failed: int
    calls: int
    cost: float | None
    warnings: list[str]
    folder: Path | None = None


@dataclass(frozen=True)
class EvaluationJob:
    """An evaluation, checked and ready. Each entry is a target's (template, prompt) pairs."""

    settings: Evaluate
    rows: list[Example]
    metric: Metric
    entries: list[tuple[Models, list[tuple[Template, Prompt]]]]
    warnings: list[str]
    answer_cue: str | None
    folder: Path | None

    @property
    def calls(self) -> int:
        prompts = sum(len(prompts) for _, prompts in self.entries)
        return prompts * len(self.rows) * (1 + self.metric.needs_judge + bool(self.answer_cue))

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
        prompts = [prompt.messages(template) for template, prompt in self.entries[0][1]]
        return digest([identities, prompts, [row.key for row in self.rows]])


def prepare(settings: Evaluate) -> EvaluationJob:
    folder = None if settings.out is None else Path(settings.out).expanduser()
    if folder is not None:
        stored.check_folder(folder, settings.examples)
    record = None if settings.run is None else read_record(Path(settings.run).expanduser())
    settings = settings if record is None else as_in_run(settings, record)
    if settings.target is None:
        raise InputError("Name the model with --target, or a finished run with --run.")
    prompts = _prompts(settings.prompt)
    dataset = resolve.read_examples(settings, settings.examples, prompts)
    rows, warnings = dataset.examples, list(dataset.warnings)
    if record is not None:
        rows = fresh_rows(rows, record, warnings)
    metric = resolve.make_metric(settings, rows, implied=dataset.metric)
    warnings += doubtful_labels(metric, rows)
    cue = resolve.answer_cue(settings, metric, rows)
    if record is not None and metric.name == record["details"]["metric"]["name"]:
        cue = record["details"].get("answer_cue")

    entries = []
    given: Any = settings.target
    for spec in given if isinstance(given, list | tuple) else [given]:
        models = make_models(settings, spec, metric)
        if record is None:
            templates = [
                resolve.make_template(prompt, dataset, models.target, two_stages=settings.reasoning)
                for prompt in prompts
            ]
            pairs = [(template, Prompt(template.baseline)) for template in templates]
        else:
            template = Template.from_json(record["details"]["template"])
            pairs = [
                (template, baseline_of(record)),
                (template, winner_of(record)),
            ]
        entries.append((models, pairs))
        warnings += check_tools(rows, models.target, settings)
        warnings += [text for text in models.warnings() if text not in warnings]
    return EvaluationJob(settings, rows, metric, entries, warnings, cue, folder)


def make_plan(job: EvaluationJob) -> Plan:
    usage, cap = Usage(), job.cap
    for models, pairs in job.entries:
        for template, prompt in pairs:
            program = program_of(template, job.answer_cue)
            estimator = estimate.Estimator(program, models.target, job.metric, models.judge)
            usage += estimator.rollout(prompt, job.rows) * len(job.rows)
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
    facts["Metric"] = job.metric.explanation
    if job.answer_cue is not None:
        facts["Reasoning"] = reasoning.explain(job.answer_cue)
    return Plan.of(
        usage,
        cap,
        downloads={n: size for target in targets for n, size in target.downloads().items()},
        facts=facts,
        splits={"test": len(job.rows)},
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
        most_lost = MOST_LOST_FOR_A_VERDICT if len(arms) > 1 else 0.5
        paired = score_paired(arms, job.rows, cluster_numbers(job.rows), "evaluate", most_lost)
        templates = [template for _, pairs in job.entries for template, _ in pairs]
        billed = session.budget.billed()
        metric = arms[0][0].metric
        evaluated = Evaluated(
            scores=[_score(arms[n], templates[n], n, paired) for n in range(len(arms))],
            rows=len(paired.rows),
            failed=paired.dropped,
            calls=billed.calls,
            cost=billed.cost if session.is_priced else None,
            warnings=job.warnings + session.notes + list(of_low_scores(paired, metric)),
            folder=job.folder,
        )
        if job.folder is not None:
            record = _record(job, evaluated, paired, metric)
            stored.write_evaluation(job.folder, record)
            publish(record, job.folder)
        return evaluated


def _record(
    job: EvaluationJob, evaluated: Evaluated, paired: Paired, metric: Metric
) -> stored.EvaluationRecord:
    arms = [
        stored.ArmRecord(
            name=name,
            target=score.target,
            prompt=score.prompt,
            score=score.score,
            interval=list(score.interval),
            outcomes=score.outcomes,
            comparison=asdict(score.comparison) if score.comparison else None,
        )
        for name, score in zip(_arm_names(job), evaluated.scores, strict=True)
    ]
    return {
        "format": stored.FORMAT,
        "version": stored.FORMAT_VERSION,
        "metric": {"name": metric.name, "explanation": metric.explanation},
        "arms": arms,
        "calls": evaluated.calls,
        "cost": evaluated.cost,
        "warnings": list(dict.fromkeys(evaluated.warnings)),
        "rows": stored.rows_of(job.rows, paired, metric),
    }


def _arm_names(job: EvaluationJob) -> list[str]:
    """Short names that tell the arms apart, and hold none of the user's text."""
    targets = [f"Model {number + 1}" for number in range(len(job.entries))]
    prompts = [f"Prompt {number + 1}" for number in range(len(job.entries[0][1]))]
    if job.settings.run is not None:
        prompts = ["The baseline", "The winner"]
    if len(targets) == 1:
        return prompts
    if len(prompts) == 1:
        return targets
    return [f"{prompt} on {target.lower()}" for target in targets for prompt in prompts]


def _checked_arms(job: EvaluationJob, session: Session) -> list[Arm]:
    """The first arm's metric grades all, so that none wins by leaving that one's format."""
    session.begin("check", 0)
    arms: list[Arm] = []
    for models, pairs in job.entries:
        opened = Evaluator.open(session, program_of(pairs[0][0]), models, job.metric)
        for template, prompt in pairs:
            program, has_prompt = program_of(template, job.answer_cue), template.rule != "none"
            metric = arms[0][0].metric if arms else job.metric
            evaluator = preflight(
                replace(opened, program=replace(program, baseline=prompt), metric=metric),
                job.settings,
                first_rows(job.rows, has_prompt),
                job.rows,
                has_prompt=has_prompt,
                infer=not arms,
            ).evaluator
            program = replace(evaluator.program, baseline=program.baseline)
            json_keys = (arms[0][0] if arms else evaluator).json_keys
            arms.append((replace(evaluator, program=program, json_keys=json_keys), prompt))
    return arms


def _score(arm: Arm, template: Template, index: int, paired: Paired) -> Score:
    (evaluator, prompt), scores = arm, paired.scores(index)
    outcomes = Counter(str(r.reply.outcome) for r in paired.rollouts[index] if r.reply)
    return Score(
        evaluator.target.target.name,
        prompt.as_given(template),
        *mean_with_interval(scores, paired.weights, paired.clusters),
        dict(outcomes),
        paired.compare(index) if index else None,
    )


def _prompts(prompt: Any) -> Sequence[GivenPrompt | None]:
    """One prompt, as text or messages, or a list of prompts."""
    is_several = isinstance(prompt, list | tuple) and prompt and not isinstance(prompt[0], Mapping)
    return prompt if is_several else [prompt]

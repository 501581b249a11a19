"""Record a landscape: build a pool, then score every instruction on every row."""

import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from presto_prompt._calls.progress import Observer
from presto_prompt._calls.session import full_disk_stops
from presto_prompt._data.example import Example
from presto_prompt._data.exemplars import USUAL_COUNT
from presto_prompt._errors import InputError, StoppedError
from presto_prompt._eval.evaluator import Evaluator, explain_gaps
from presto_prompt._eval.program import program_of
from presto_prompt._hashing import digest
from presto_prompt._metrics import Metric
from presto_prompt._models.resolve import ModelSpec
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._run.folder import open_run, require_same_job
from presto_prompt._settings.models import cap_of, make_models, open_session
from presto_prompt._settings.settings import Pooling, Scoring
from presto_prompt._study.landscape import Landscape
from presto_prompt._study.paper import induction
from presto_prompt._study.paper.metrics import PaperMetric
from presto_prompt._task import resolve
from presto_prompt._task.parsing import parse_prompt
from presto_prompt._whitebox.pool.pool import Pool
from presto_prompt._whitebox.pooling import make_pool, make_recipe, open_whitebox, weights_of
from presto_prompt._whitebox.writers.likelihood import likelihoods, rows_to_rank_by

DEFAULT_MAX_CALLS = 25_000
DEFAULT_MAX_TOKENS = 64


class Recording(Scoring, Pooling):
    """`examples` is a file, or the name of one of the paper's induction tasks."""

    target: ModelSpec
    rows: int = 80
    views: int = 8
    data_dir: Path | None = None


def record(settings: Recording, out: Path, observer: Observer) -> Landscape:
    """Replies wait in a ledger beside `out`, so the same call again goes on where it stopped."""
    examples, metric = _read(settings)
    rows, others, exemplar_sets = _divide(examples, settings)
    models = make_models(settings, settings.target, metric)
    models.require_keys()
    template = parse_prompt(None, list(rows[0].inputs), layout=resolve.layout_for(models.target))
    whitebox = open_whitebox(settings, weights_of(models.target))
    recipes = [
        make_recipe(settings.model_copy(update={"seed": settings.seed + view}), whitebox, exemplars)
        for view, exemplars in enumerate(exemplar_sets)
    ]
    sizes = np.array_split(range(recipes[0].size), len(recipes))
    recipes = [replace(r, size=len(s)) for r, s in zip(recipes, sizes, strict=True) if len(s)]

    source, folder = settings.examples, out.with_name(f"{out.name}.partial")
    fingerprint = {"--target, its address or --params": digest(models.target.fingerprint())}
    with full_disk_stops(), open_run(folder) as ledger:
        require_same_job(ledger, folder, fingerprint)
        cap = cap_of(settings.max_calls or DEFAULT_MAX_CALLS, settings.max_cost)
        with open_session(settings, ledger, cap, observer) as session:
            session.begin("pool", sum(recipe.size for recipe in recipes))
            parts = [make_pool(recipe, whitebox, session.advance) for recipe in recipes]
            texts = [text for part in parts for text in part.texts]
            pool = Pool.from_texts(texts, np.concatenate([p.features for p in parts]), [], {})
            ledger.append("recording", len(pool.instructions))
            max_tokens = settings.max_tokens or DEFAULT_MAX_TOKENS
            program = replace(program_of(Prompt.original(template)), max_tokens=max_tokens)
            evaluator = Evaluator.open(session, program, models, metric)
            evaluator = replace(evaluator, judge_max_tokens=DEFAULT_MAX_TOKENS)
            scores = _score(evaluator, pool.instructions, rows)
            likelihood = None
            if ranked_by := rows_to_rank_by(others):
                session.begin("pool", len(scores) * len(ranked_by))
                likelihood = likelihoods(whitebox, pool.instructions, ranked_by, session.advance)
        about = {
            "task": Path(source).name if isinstance(source, str | Path) else None,
            "metric": metric.name,
            "rows": digest([row.key for row in rows]),
            "whitebox": whitebox.name,
            "target": models.target.name,
            "params": dict(settings.params or {}),
            "max_tokens": max_tokens,
            "layout": template.layout,
            "view": settings.view,
            "dimension": recipes[0].dimension,
            "soft_tokens": recipes[0].soft_tokens,
            "seed": settings.seed,
        }
        view = np.repeat(range(len(parts)), [len(part.group) for part in parts])
        landscape = Landscape(
            pool.features, pool.group, scores, pool.instructions, view, about, likelihood
        )
        landscape.save(out)
    shutil.rmtree(folder)
    return landscape


def _read(settings: Recording) -> tuple[list[Example], Metric]:
    name = settings.examples
    if isinstance(name, str) and name in induction.TASKS and not Path(name).is_file():
        examples = induction.read_task(name, "induce", settings.data_dir)
        if settings.metric is None and settings.rubric is None:
            return examples, PaperMetric(induction.metric_of(name))
    else:
        examples = resolve.read_examples(settings, settings.examples).examples
    return examples, resolve.make_metric(settings, examples)


def _divide(
    examples: list[Example], settings: Recording
) -> tuple[list[Example], list[Example], list[list[Example]]]:
    """The rows to score, the others, and each view's exemplars, drawn from the others."""
    distinct = list({row.family: row for row in examples}.values())
    if len(distinct) < settings.rows + USUAL_COUNT:
        raise InputError(
            f"--rows {settings.rows} and {USUAL_COUNT} exemplars need more than the "
            f"{len(distinct)} distinct rows that there are. Lower --rows, or add rows."
        )
    chance = random.Random(settings.seed)
    chance.shuffle(distinct)
    rows, others = distinct[: settings.rows], distinct[settings.rows :]
    return rows, others, [chance.sample(others, USUAL_COUNT) for _ in range(settings.views)]


def _score(evaluator: Evaluator, texts: list[str], rows: list[Example]) -> np.ndarray:
    """(M, rows). An outage is never stored as a zero: the recording stops, and can go on."""
    evaluator.session.begin("search", len(texts) * len(rows))
    template = evaluator.program.baseline.template
    order = np.argsort([len(text) for text in texts], kind="stable")  # Less padding in a batch.
    rollouts = evaluator.score(
        [(Prompt(template, texts[index]), row) for index in order for row in rows]
    )
    if any(rollout.gap for rollout in rollouts):
        raise StoppedError(f"Some rows have no score: {explain_gaps(rollouts)}.")
    scores = np.reshape([rollout.score for rollout in rollouts], (len(texts), len(rows)))
    return scores[order.argsort()]

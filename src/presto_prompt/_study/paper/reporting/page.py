"""report.md, its figures and results.json, from whatever the study's folder holds."""

import io
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import matplotlib

from presto_prompt._errors import InputError
from presto_prompt._files import write_whole
from presto_prompt._report.text import dollars
from presto_prompt._study.paper import store
from presto_prompt._study.paper.budget import total_spent
from presto_prompt._study.paper.reporting import figures, published
from presto_prompt._study.paper.reporting.markdown import Table, escape, render
from presto_prompt._study.paper.reporting.score_tables import (
    instructions_table,
    main_pairs,
    models_table,
    score_tables,
)
from presto_prompt._study.paper.reporting.standings import by_arm_and_task, scores_of
from presto_prompt._study.paper.reporting.time_tables import method_times, pool_times
from presto_prompt._study.paper.store import Measure, Run
from presto_prompt._study.paper.tasks import REASONING


def write_report(folder: Path) -> tuple[Path, dict[str, Any]]:
    """Returns the page's path, and what results.json holds."""
    runs, measures = store.load_all(folder, Run), store.load_all(folder, Measure)
    if not (runs or measures or (folder / "accounts").is_dir()):
        raise InputError(f"{folder} holds no study. Give the --out of `presto bench paper`.")
    spent = total_spent(folder)
    is_priced = all(bill["cost"] is not None for run in runs for bill in run.bills.values())
    cost = spent.cost if is_priced else None

    tables, pairs = [_setup(runs, spent.calls, cost)], main_pairs(runs)
    for own in pairs:
        suffix = f": {own[0].whitebox} for {own[0].target}" if len(pairs) > 1 else ""
        for table in (*score_tables(own), method_times(own, measures), instructions_table(own)):
            tables.append(replace(table, title=table.title + suffix))
    tables += [models_table(runs), pool_times(measures)]
    with matplotlib.rc_context({"text.parse_math": False}):
        sections, drawn = _figures(folder, pairs[0], measures)

    page = folder / "report.md"
    text = "\n\n".join(["# PRESTO's study, rerun", *map(render, tables), *sections])
    write_whole(page, f"{text}\n".encode())
    results = {
        "version": store.FORMAT_VERSION,
        "report": str(page),
        "searches": sum(run.uses is not None for run in runs),
        "calls": spent.calls,
        "cost": cost,
        "scores": _scores(runs),
        "tables": [asdict(table) for table in tables],
        "figures": drawn,
    }
    write_whole(folder / "results.json", json.dumps(results, indent=1).encode())
    return page, results


def _setup(runs: Sequence[Run], calls: int, cost: float | None) -> Table:
    rows = []
    for name, reasons in (("Induction", False), ("Chain of thought", True)):
        own = [run for run in runs if (run.task in REASONING) == reasons]
        rows += [[name, text] for text in dict.fromkeys(_flags(run.settings) for run in own)]
    options = {(run.method, _flags(run.options, "")) for run in runs if run.options}
    rows += [[f"Options of {method}", text] for method, text in sorted(options)]
    models = {item for run in runs for item in run.models.items()}
    for name, size in sorted(models):
        roles = {
            "target": any(run.target == name for run in runs),
            "white box": any(run.whitebox == name for run in runs),
            "proposer": any(
                (r.settings["proposer"] or r.target) == name for r in runs if r.uses == "proposer"
            ),
        }
        label = " and ".join(role for role, holds in roles.items() if holds) or "model"
        rows.append([label.capitalize(), f"{name}: {size}"])
    rows += [["Paid for", f"{calls:,} calls, {dollars(cost)}"], ["The paper", published.SETUP]]
    notes = [
        "The paper's figures come from its own models and sizes, so with others, compare the "
        "columns' order, not their levels. A tiny task has fewer rows than asked for. ± is the "
        "standard error over seeds; the paper's divides the variance by n where ours divides by "
        "n - 1, which makes it 18% smaller at 3 seeds."
    ]
    if lost := sum(score is None for run in runs for score in run.test_scores):
        notes.append(f"{lost:,} test rows could not be scored, and are left out of the means.")
    if empty := [f"{r.arm} on {r.task}, seed {r.seed}" for r in runs if r.winner is None]:
        notes.append(f"These searches found no instruction: {'; '.join(dict.fromkeys(empty))}.")
    return Table("Models and sizes", ["What", "Setting"], rows, notes)


def _flags(settings: dict[str, Any], dashes: str = "--") -> str:
    given = {key: value for key, value in settings.items() if value not in (None, {})}
    return ", ".join(f"{dashes}{key} {value}" for key, value in given.items())


def _scores(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """From 0 to 1, as in the other commands."""
    entries = []
    for (arm, task), tested in by_arm_and_task(runs).items():
        for pair in sorted({(run.whitebox, run.target) for run in tested}):
            own = [run for run in tested if (run.whitebox, run.target) == pair]
            mean, error = scores_of(own)[arm, task]
            keys = ("seed", "dimension", "soft_tokens", "winner", "validation", "test")
            entries.append(
                {"task": task, "arm": arm, "whitebox": pair[0], "target": pair[1]}
                | {"test_score": mean / 100, "stderr": error and error / 100}
                | {"seeds": [{key: getattr(run, key) for key in keys} for run in own]}
            )
    return entries


def _figures(
    folder: Path, runs: Sequence[Run], measures: Sequence[Measure]
) -> tuple[list[str], list[str]]:
    """Returns each one's section of the page, and the files that were drawn."""
    sections, files = [], []
    for draw, source, experiment, title in (
        (figures.preimage_sizes, measures, "structure", "Preimage sizes (figure 1)"),
        (figures.distinct_instructions, measures, "structure", "Diversity (figures 7 and 8)"),
        (figures.scored_soft_prompts, runs, "main", "Scored soft prompts (figure 4)"),
        (figures.initialisations, measures, "coverage", "Four initialisations (figure 6)"),
        (figures.predictor_error, measures, "predictor", "The predictor's error (figure 5)"),
        (figures.toy_consistency, measures, "toy", "Consistency on a toy example (figure 3)"),
    ):
        if (drawn := draw(source)) is None:  # type: ignore[arg-type]
            sections.append(render(Table(title, missing=f"run --experiment {experiment}.")))
            continue
        files.append(f"figures/{draw.__name__}.png")
        drawn.figure.savefig(image := io.BytesIO(), format="png")
        write_whole(folder / files[-1], image.getvalue())
        sections.append(f"## {title}\n\n![{title}]({files[-1]})\n\n{escape(drawn.caption)}")
    return sections, files

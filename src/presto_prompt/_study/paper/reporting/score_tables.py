"""The paper's tables of scores, with its figures in brackets beside ours."""

import statistics
from collections import Counter
from collections.abc import Collection, Sequence

from presto_prompt._study.paper.experiments import ARMS, HAND_WRITTEN, HARD_TASKS, VARIANTS
from presto_prompt._study.paper.induction import TASKS
from presto_prompt._study.paper.reporting import published
from presto_prompt._study.paper.reporting.markdown import Best, Table
from presto_prompt._study.paper.reporting.standings import (
    Scores,
    by_arm_and_task,
    scores_of,
    standings,
)
from presto_prompt._study.paper.store import Run
from presto_prompt._study.paper.study import METHODS
from presto_prompt._study.paper.tasks import ALL_TASKS, REASONING

RHYMES = (
    "On rhymes, repeating the input scores 100%: every test row lists its input among the rhymes. "
    "That is kept for comparison with the paper."
)
_TITLES = {
    "ablation": "Components of PRESTO (tables 3 and 5)",
    "gamma": "γ and its schedule; presto has γ = 0.1, with the schedule (table 14)",
    "preimage": "Share of each preimage kept; vanilla keeps none, and presto all (table 8)",
}


def main_pairs(runs: Sequence[Run]) -> list[list[Run]]:
    """The runs of each white box and target, but for those that only fill the table of models."""
    counts = Counter((run.whitebox, run.target) for run in runs)
    full = {(r.whitebox, r.target) for r in runs if r.seed or r.arm not in ARMS["models"]}
    pairs = sorted(full) or [pair for pair, _ in counts.most_common(1)]
    return [[run for run in runs if (run.whitebox, run.target) == pair] for pair in pairs] or [[]]


def methods_in(runs: Sequence[Run]) -> list[str]:
    found = {run.arm for run in runs} - set(VARIANTS)
    known = [arm for arm in (HAND_WRITTEN, *METHODS) if arm in found]
    return known + sorted(found - set(known))


def score_tables(runs: Sequence[Run]) -> list[Table]:
    """Of one white box and one target."""
    induction = [run for run in runs if run.task not in REASONING]
    reasoning = [run for run in runs if run.task in REASONING]
    methods = methods_in(induction)
    tables = [_compare("Instruction induction (table 4)", "main", induction, methods, TASKS)]
    if {run.task for run in induction} > set(HARD_TASKS):
        title = "Instruction induction, the 20 harder tasks (table 1)"
        tables.append(_compare(title, "harder", induction, methods, HARD_TASKS))
    arms = methods_in(reasoning)
    tables.append(
        _compare("Chain of thought (table 2)", "reasoning", reasoning, arms, [*REASONING])
    )
    for experiment, title in _TITLES.items():
        own = set(ARMS[experiment]) - set(ARMS["models"])
        found = {run.task for run in induction if run.arm in own}
        tasks = [task for task in TASKS if task in found]
        tables.append(_compare(title, experiment, induction, ARMS[experiment], tasks))
    return tables


def models_table(runs: Sequence[Run]) -> Table:
    title, rows = "White box × target, on the first seed (tables 12 and 13)", []
    tasks: set[str] = set()
    for pair in sorted({(run.whitebox, run.target) for run in runs}):
        scores = scores_of(r for r in runs if (r.whitebox, r.target) == pair and not r.seed)
        both = _complete(scores, ARMS["models"], TASKS)
        rows += [_pair_row(pair, scores, both, "ours")] if both else []
        tasks |= set(both)
    if not rows:
        return Table(title, missing="run --experiment models.")
    missing = "other pairs. Repeat --whitebox or --target." if len(rows) == 1 else None
    for pair, scores in published.scores().items():
        both = _complete(scores, ARMS["models"], sorted(tasks))
        rows += [_pair_row(pair, scores, both, "paper")] if both else []
    header = ["From", "White box", "Target", "Tasks", "vanilla", "presto", "Gain"]
    return Table(title, header, rows, _notes_on(tasks), missing)


def instructions_table(runs: Sequence[Run]) -> Table:
    tested, rows = by_arm_and_task(runs), []
    for task in ALL_TASKS:
        for arm in methods_in(runs):
            if seeds := tested.get((arm, task)):
                run = max(seeds, key=lambda run: run.validation or 0)
                point = (
                    f"{run.dimension}, {run.soft_tokens}"
                    if run.uses in ("pool", "whitebox")
                    else ""
                )
                shares = (_number(s and 100 * s) for s in (run.validation, run.test))
                rows.append([task, arm, point, *shares, run.winner or "(empty)"])
    return Table(
        "Best instructions (tables 15 and 16)",
        ["Task", "Method", "d, T", "Validation", "Test", "Instruction"],
        rows,
        [
            "Of the seeds' winners, the one with the highest validation score.",
            *_notes_on([row[0] for row in rows]),
        ],
        None if rows else "run --experiment main.",
    )


def _compare(
    title: str, experiment: str, runs: Sequence[Run], arms: Sequence[str], tasks: Sequence[str]
) -> Table:
    ours, tested = scores_of(runs), by_arm_and_task(runs)
    paper = published.scores()[published.WHITEBOX, published.TARGET]
    shown = [arm for arm in arms if any((arm, task) in ours for task in tasks)]
    tasks = [task for task in tasks if any((arm, task) in ours for arm in shown)]
    if not tasks:
        return Table(title, missing=f"run --experiment {experiment.replace('harder', 'main')}.")
    seeds = max(len(tested.get((arm, task), ())) for arm in shown for task in tasks)

    def cell(arm: str, task: str) -> str:
        theirs = f" ({_score(paper[arm, task])})" if (arm, task) in paper else ""
        if (arm, task) not in ours:
            return f"–{theirs}"
        count = len(tested[arm, task])
        few = f", {count} of {seeds} seeds" if count < seeds and arm != HAND_WRITTEN else ""
        best = max(ours[other, task].mean for other in shown if (other, task) in ours)
        text = f"{_score(ours[arm, task])}{few}{theirs}"
        return Best(text) if ours[arm, task].mean >= best - 1e-9 else text

    complete = _complete(ours, shown, tasks)
    rows = [[task, *(cell(arm, task) for arm in shown)] for task in tasks]
    rows += _summary(ours, paper, shown, complete)
    rows.append(
        ["The paper's mean over all its tasks", *(_paper_mean(a, experiment) for a in shown)]
    )
    notes = [
        f"Test score out of 100 over {seeds} {'seed' if seeds == 1 else 'seeds'}; "
        "in brackets, the paper's. "
        f"Means, wins and ranks, the paper's too, are over the {len(complete)} of these tasks "
        "that every column has."
    ]
    lacking = [f"{arm} on every task" for arm in arms if arm not in shown]
    lacking += [f"{arm} on {task}" for arm in shown for task in tasks if (arm, task) not in ours]
    more = f", and {len(lacking) - 10} more" if len(lacking) > 10 else ""
    missing = f"{', '.join(lacking[:10])}{more}." if lacking else None
    return Table(title, ["Task", *shown], rows, notes + _notes_on(tasks), missing)


def _summary(ours: Scores, paper: Scores, arms: list[str], tasks: list[str]) -> list[list[str]]:
    """The paper's wins and ranks only where it has the same arms to rank."""
    if not tasks:
        return []
    known = [arm for arm in arms if all((arm, task) in paper for task in tasks)]
    mine, theirs = standings(ours, arms, tasks), standings(paper, known, tasks)
    rows = []
    for index, (label, form) in enumerate(
        (("Mean", ".1f"), ("Wins", "d"), ("Average rank", ".2f"))
    ):
        beside = known if index == 0 or known == arms else []
        cells = (
            f"{mine[arm][index]:{form}}"
            + (f" ({theirs[arm][index]:{form}})" if arm in beside else "")
            for arm in arms
        )
        rows.append([Best(label), *cells])
    return rows


def _paper_mean(arm: str, experiment: str) -> str:
    paper = published.scores()[published.WHITEBOX, published.TARGET]
    tasks = {"main": TASKS, "reasoning": tuple(REASONING)}.get(experiment, HARD_TASKS)
    known = [paper[arm, task].mean for task in tasks if (arm, task) in paper]
    mean = statistics.fmean(known) if known else published.KEPT.get(arm)
    return "" if mean is None else f"({mean:.2f})"


def _pair_row(pair: tuple[str, str], scores: Scores, tasks: list[str], source: str) -> list[str]:
    vanilla, presto = (s.mean for s in standings(scores, ARMS["models"], tasks).values())
    figures = _number(vanilla), _number(presto), f"{presto - vanilla:+.1f}"
    return [source, *pair, str(len(tasks)), *figures]


def _complete(scores: Scores, arms: Sequence[str], tasks: Sequence[str]) -> list[str]:
    return [task for task in tasks if all((arm, task) in scores for arm in arms)]


def _score(score: published.Score) -> str:
    return _number(score.mean) + ("" if score.error is None else f" ± {score.error:.1f}")


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.1f}"


def _notes_on(tasks: Collection[str]) -> list[str]:
    return [RHYMES] if "rhymes" in tasks else []

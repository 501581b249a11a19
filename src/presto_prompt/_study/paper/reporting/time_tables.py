"""The paper's tables of times, with its figures in brackets beside ours."""

from collections.abc import Sequence
from typing import Any

from presto_prompt._study.paper.reporting import published
from presto_prompt._study.paper.reporting.markdown import Table
from presto_prompt._study.paper.reporting.score_tables import methods_in
from presto_prompt._study.paper.reporting.standings import mean_and_error
from presto_prompt._study.paper.store import Measure, Run
from presto_prompt._study.paper.tasks import REASONING

_POOL_KEYS = ("task", "whitebox", "seed", "dimension", "soft_tokens")


def method_times(runs: Sequence[Run], measures: Sequence[Measure]) -> Table:
    """Of one white box and one target."""
    runs = [run for run in runs if run.task not in REASONING]
    built = {
        (*(m.of[key] for key in _POOL_KEYS), m.of["size"], m.of["view"]): m.values["seconds"]
        for m in measures
        if m.kind == "pool"
    }
    rows = []
    for arm in methods_in(runs):
        own = [run for run in runs if run.arm == arm]
        pools = [
            built.get(
                (*(getattr(r, k) for k in _POOL_KEYS), r.settings["pool-size"], r.settings["view"])
            )
            for r in own
            if r.uses == "pool"
        ]
        method, scoring = (
            [r.seconds.get(stage, 0) for r in own] for stage in ("method", "scoring")
        )
        before, during = (m and 60 * m for m in published.METHOD_MINUTES.get(arm, (None, None)))
        whole = [a + b for a, b in zip(method, scoring, strict=True)]
        times = _cell(pools, before), _cell(method), _cell(scoring), _cell(whole, during)
        bills = [run.bills["search"] for run in own]
        counts = (f"{sum(b[key] for b in bills) / len(own):,.0f}" for key in ("replies", "calls"))
        rows.append([arm, str(len(own)), *times, *counts])
    return Table(
        "Seconds for one search, by method (table 11)",
        ["Method", "Searches", "Pool", "Method", "Scoring", "Both", "Replies", "Of them paid for"],
        rows,
        [
            "The method's time includes its proposer's or white box's writing. Replies from the "
            "cache, or from before a stop, take no time, so a method that ran later looks faster. "
            "Methods share each pool; one that was cached already has no time."
        ],
        None if rows else "run --experiment main.",
    )


def pool_times(measures: Sequence[Measure]) -> Table:
    timed = [m for m in measures if m.kind == "time"]
    keys = sorted({(m.of["whitebox"], m.of["soft_tokens"], m.of["size"]) for m in timed})
    rows = []
    for key in keys:
        whitebox, tokens, size = key
        own = [
            m.values for m in timed if (m.of["whitebox"], m.of["soft_tokens"], m.of["size"]) == key
        ]
        paper: dict[str, Any] = {}
        if tokens == 5:
            paper["initialisation"] = published.INITIALISATION_SECONDS.get(size)
            paper["pool"] = 60 * published.POOL_MINUTES_BY_SIZE.get(size, 0)
        if size == 10_000:
            paper["pool"] = 60 * published.POOL_MINUTES_BY_TOKENS.get(tokens, 0)
            paper |= published.STAGE_SECONDS if tokens == 5 else {}
        stages = ("pool", *published.STAGE_SECONDS)
        times = (_cell([values[stage] for values in own], paper.get(stage)) for stage in stages)
        model, memory = f"{whitebox} ({own[0]['model']})", f"{own[0]['megabytes']:.3g}"
        rows.append([model, f"{size:,}", str(tokens), str(len(own)), *times, memory])
    header = ["White box", "Soft prompts", "T", "Tasks", "Pool", "Initialisation", "One fit"]
    by_size, by_tokens = (
        ", ".join(f"{60 * minutes:,.0f} s for {count:,}" for count, minutes in table.items())
        for table in (published.POOL_MINUTES_BY_SIZE, published.POOL_MINUTES_BY_TOKENS)
    )
    stage = published.STAGE_SECONDS
    return Table(
        "Seconds by pool size and soft tokens (tables 6, 7, 9 and 10)",
        [*header, "With consistency", "Features, MB"],
        rows,
        [
            f"The paper's pools took {by_size} soft prompts, and {by_tokens} tokens. With 10,000, "
            f"its initialisation took {stage['initialisation']} s, and a fit {stage['fit']} s, or "
            f"{stage['consistent_fit']} s with consistency. Ours is a search's first fit."
        ],
        None if rows else "run --experiment time.",
    )


def _cell(seconds: Sequence[float | None], paper: float | None = None) -> str:
    known, text = [value for value in seconds if value is not None], "–"
    if known:
        mean, error = mean_and_error(known)
        digits = 0 if mean >= 100 else 1 if mean >= 1 else 3
        text = f"{mean:,.{digits}f}" + ("" if error is None else f" ± {error:,.{digits}f}")
    return text + (f" ({paper:,.{int(paper < 100)}f})" if paper else "")

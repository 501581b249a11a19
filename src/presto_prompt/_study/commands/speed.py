"""`presto bench speed`."""

import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import click

from presto_prompt._cli.command import JSON, command
from presto_prompt._settings.declaration import Flag, Settings
from presto_prompt._settings.overlay import Arguments
from presto_prompt._settings.settings import POOL
from presto_prompt._settings.values import POSITIVE, WHOLE, Count, Positive, Text, Whole

if TYPE_CHECKING:
    from presto_prompt._study.speed.measure import Figure

_PARTS = (
    "pool, prefix, target, int8, initialisation, fit, selection, search, race, scale, scoring or "
    "stragglers."
)
_MODELS = (
    "A hub id, a folder, random-8b or random-tiny. "
    "Default: random-8b on CUDA, else SmolLM2-360M-Instruct."
)


class _Speed(Settings):
    part: Annotated[list[str], Flag(POOL, _PARTS, "NAME", repeats=True)] = []
    size: Annotated[
        list[Whole], WHOLE, Flag(POOL, "Soft prompts, chats or calls in a part.", "N", repeats=True)
    ] = []
    model: Annotated[Text, Flag(POOL, _MODELS, "ID")] = None
    steps: Annotated[Whole, WHOLE, Flag(POOL, "Adam steps in a fit.", "N")] = 1000
    batch: Annotated[Count, Flag(POOL, "Rows in the batch that generate is timed on.", "N")] = None
    memory_cap: Annotated[
        Positive | None, POSITIVE, Flag(POOL, "Use no more GPU memory than this.", "GB")
    ] = None


@command(_Speed.declared(), JSON)
def speed(arguments: Arguments, as_json: bool) -> None:
    """Time presto beside plain PyTorch on the same work. Exits with 1 if their results differ."""
    from presto_prompt._study.speed.suite import Suite

    own, figures = _Speed(**arguments), []
    with tempfile.TemporaryDirectory() as folder:
        suite = Suite(own.model, own.steps, own.batch, Path(folder))
        if own.memory_cap is not None:
            suite.cap_memory(own.memory_cap)
        setting = suite.setting()
        click.echo(", ".join(f"{key}: {value}" for key, value in setting.items()), err=as_json)
        for figure in suite.run(own.part, own.size):
            click.echo(_describe(figure), err=as_json)
            figures.append(figure)

    agree = all(check.passed for figure in figures for check in figure.checks)
    if as_json:
        rows = [asdict(figure) | {"ratio": figure.ratio} for figure in figures]
        click.echo(json.dumps(setting | {"agree": agree, "figures": rows}))
    if not agree:
        click.echo("The two paths gave different results, so these times do not count.", err=True)
        sys.exit(1)


def _describe(figure: "Figure") -> str:
    lines = [f"\n{figure.work}: {_number(figure.seconds)} s"]
    if figure.plain_seconds is not None and figure.ratio is not None:
        seconds, ratio = _number(figure.plain_seconds), _number(figure.ratio)
        lines.append(f"{ratio} times as fast as {figure.plain}: {seconds} s")
    for check in figure.checks:
        verdict = "agrees" if check.passed else "DIFFERS"
        lines.append(f"{verdict}: {check.what} {check.error:.2g}, at most {check.limit:g}")
    lines += [f"{key.replace('_', ' ')}: {_number(value)}" for key, value in figure.details.items()]
    return "\n  ".join(lines)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

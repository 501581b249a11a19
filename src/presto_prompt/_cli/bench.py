"""`presto bench`: measure the product on this machine."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from presto_prompt._errors import InputError

if TYPE_CHECKING:
    from presto_prompt._study.speed.measure import Figure

app = typer.Typer(no_args_is_help=True, add_completion=False)


@app.callback()
def bench() -> None:
    """Measure presto on this machine."""


@app.command()
def speed(
    part: Annotated[
        list[str] | None,
        typer.Option(
            help="pool, prefix, target, int8, initialisation, fit, selection, search, race, scale, "
            "scoring or stragglers. Repeatable."
        ),
    ] = None,
    size: Annotated[
        list[int] | None,
        typer.Option(min=1, help="Soft prompts, chats or calls, for each part. Repeatable."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="A hub id, a folder, random-8b or random-tiny. "
            "Default: random-8b on CUDA, else SmolLM2-360M-Instruct."
        ),
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="Adam steps in a fit.")] = 1000,
    batch: Annotated[
        int | None, typer.Option(min=1, help="Rows in the one batch that generate is timed on.")
    ] = None,
    memory_cap: Annotated[
        float | None, typer.Option(min=0.1, help="Use no more GPU memory than this, in GB.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Time presto beside plain PyTorch on the same work. Exits with 1 if their results differ."""
    from presto_prompt._study.speed.suite import Suite

    figures = []
    with tempfile.TemporaryDirectory() as folder:
        suite = Suite(model, steps, batch, Path(folder))
        if memory_cap is not None:
            suite.cap_memory(memory_cap)
        setting = suite.setting()
        typer.echo(", ".join(f"{key}: {value}" for key, value in setting.items()), err=as_json)
        for figure in suite.run(part or [], size or []):
            typer.echo(_describe(figure), err=as_json)
            figures.append(figure)

    agree = all(check.passed for figure in figures for check in figure.checks)
    if as_json:
        rows = [asdict(figure) | {"ratio": figure.ratio} for figure in figures]
        typer.echo(json.dumps(setting | {"agree": agree, "figures": rows}))
    if not agree:
        typer.echo("The two paths gave different results, so these times do not count.", err=True)
        raise typer.Exit(1)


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


if __name__ == "__main__":
    try:
        app()
    except InputError as error:
        typer.echo(error, err=True)
        raise SystemExit(2) from None

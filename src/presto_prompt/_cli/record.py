"""`presto bench record`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from presto_prompt._cli.options import Arguments, Json, flags_of, option, with_flags
from presto_prompt._errors import InputError
from presto_prompt._settings.settings import TARGETS


@with_flags(
    flags_of("whitebox", "pool_size", "view", "dimension", "soft_tokens", "seed", "input", "output")
    | flags_of("metric", "base_url", "api_key_env", "price", "params", "max_cost", "concurrency")
    | flags_of("quiet")
)
def record(
    arguments: Arguments,
    examples: Annotated[
        str, typer.Argument(metavar="DATA", help="A file of examples, or a task of the paper.")
    ],
    target: Annotated[str, option(TARGETS, "MODEL")],
    out: Annotated[Path, option("Where to save the landscape, as .npz.", "FILE")],
    data_dir: Annotated[Path | None, option("Read the paper's tasks from here.", "DIR")] = None,
    rows: Annotated[int, option("Rows to score. Default: 80.", "N", min=2)] = 80,
    views: Annotated[int, option("Sets of exemplars. Default: 8.", "N", min=1)] = 8,
    max_tokens: Annotated[int | None, option("The longest reply. Default: 64.", "N")] = None,
    max_calls: Annotated[int | None, option("A hard cap on calls. Default: 25,000.", "N")] = None,
    as_json: Json = False,
) -> None:
    """Store a pool with every instruction's score on every row. The same command resumes."""
    from presto_prompt._report.terminal import watch
    from presto_prompt._study import record as bench

    settings = bench.Recording(
        examples,
        target=target,
        data_dir=data_dir,
        rows=rows,
        views=views,
        max_tokens=max_tokens,
        max_calls=max_calls,
        view=arguments.pop("view", "default"),
        **arguments,
    )
    if out.exists():
        raise InputError(f"{out} exists. Replay it, or choose another --out.")
    with watch(quiet=settings.quiet) as observer:
        landscape = bench.record(settings, out, observer)

    means = landscape.scores.mean(axis=1)
    if as_json:
        sizes = {"soft_prompts": len(landscape.group), "instructions": len(means), "rows": rows}
        print(json.dumps({"path": str(out), **sizes, "best": means.max(), "mean": means.mean()}))
    else:
        print(
            f"Saved {len(means):,} instructions on {rows:,} rows. The best scores "
            f"{means.max():.3f} and the average {means.mean():.3f}.\n"
            f"Search it with: presto bench replay {out}"
        )

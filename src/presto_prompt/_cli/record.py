"""`presto bench record`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from presto_prompt._cli import options as flag
from presto_prompt._cli.options import option
from presto_prompt._errors import InputError


def record(
    examples: Annotated[
        str, typer.Argument(metavar="DATA", help="A file of examples, or a task of the paper.")
    ],
    target: Annotated[str, option(flag.TARGET, "MODEL")],
    out: Annotated[Path, option("Where to save the landscape, as .npz.", "FILE")],
    data_dir: Annotated[Path | None, option("Read the paper's tasks from here.", "DIR")] = None,
    rows: Annotated[int, option("Rows to score. Default: 80.", "N", min=2)] = 80,
    views: Annotated[int, option("Sets of exemplars. Default: 8.", "N", min=1)] = 8,
    whitebox: flag.Whitebox = "auto",
    pool_size: flag.PoolSize = None,
    view: flag.View = "default",
    dimension: flag.Dimension = 50,
    soft_tokens: flag.SoftTokens = 5,
    seed: flag.Seed = 0,
    input: flag.Input = None,
    output: flag.Output = None,
    metric: flag.Metric = None,
    base_url: flag.BaseUrl = None,
    api_key_env: flag.ApiKeyEnv = None,
    price: flag.Price = None,
    params: flag.Params = None,
    max_tokens: Annotated[int | None, option("The longest reply. Default: 64.", "N")] = None,
    max_calls: Annotated[int | None, option("A hard cap on calls. Default: 25,000.", "N")] = None,
    max_cost: flag.MaxCost = None,
    concurrency: flag.Concurrency = None,
    as_json: flag.Json = False,
    quiet: flag.Quiet = False,
) -> None:
    """Store a pool with every instruction's score on every row. The same command resumes."""
    arguments = flag.scoring_arguments(dict(locals()))
    from presto_prompt._bench import record as bench
    from presto_prompt._report.terminal import watch

    del arguments["out"], arguments["as_json"]
    if out.exists():
        raise InputError(f"{out} exists. Replay it, or choose another --out.")
    with watch(quiet=quiet) as observer:
        landscape = bench.record(bench.Recording(**arguments), out, observer)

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

"""`presto bench record`."""

import json
from typing import Annotated

from pydantic import Field

from presto_prompt._cli.command import JSON, command
from presto_prompt._errors import InputError
from presto_prompt._settings.declaration import Flag, Settings
from presto_prompt._settings.overlay import Arguments
from presto_prompt._settings.settings import CAPS, OUTPUT, POOL, ROWS, TARGET, TARGETS, Optimize
from presto_prompt._settings.values import WHOLE, Code, Count, File, Text, Whole, at_least

_SHARED = Optimize.declared(
    *("whitebox", "pool_size", "view", "dimension", "soft_tokens", "seed", "input"),
    *("output", "metric", "base_url", "api_key_env", "price", "params", "max_cost", "concurrency"),
    "quiet",
)


class _Record(Settings):
    examples: Annotated[
        Text, Flag(ROWS, "A file of examples, or a task of the paper.", name="DATA")
    ]
    out: Annotated[File, Flag(OUTPUT, "Where to save the landscape, as .npz.", "FILE")]
    target: Annotated[Code, Flag(TARGET, TARGETS, "MODEL")]
    data_dir: Annotated[File, Flag(ROWS, "Read the paper's tasks from here.", "DIR")] = None
    rows: Annotated[int, Field(ge=2), at_least(2), Flag(ROWS, "Rows to score.", "N")] = 80
    views: Annotated[Whole, WHOLE, Flag(POOL, "Sets of exemplars.", "N")] = 8
    max_tokens: Annotated[Count, Flag(TARGET, "The longest reply. Default: 64.", "N")] = None
    max_calls: Annotated[Count, Flag(CAPS, "A hard cap on calls. Default: 25,000.", "N")] = None


@command(_Record.declared() | _SHARED, JSON, needs=["examples", "target", "out"])
def record(arguments: Arguments, as_json: bool) -> None:
    """Store a pool with every instruction's score on every row. The same command resumes."""
    from presto_prompt._report.terminal import watch
    from presto_prompt._study import record as bench

    out = arguments.pop("out")
    arguments.setdefault("view", "default")
    settings = bench.Recording(**arguments)
    rows = settings.rows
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

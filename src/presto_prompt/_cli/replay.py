"""`presto bench replay`."""

import json
import statistics
from pathlib import Path
from typing import Annotated

import typer

from presto_prompt._cli import options as flag
from presto_prompt._cli.options import option


def replay(
    landscape: Annotated[Path, typer.Argument(metavar="LANDSCAPE", help="A recorded .npz file.")],
    method: Annotated[str, option(flag.METHOD, "NAME")] = "auto",
    options: flag.Options = None,
    max_calls: Annotated[int, option("Scores that it may read. Default: 1000.", "N", min=1)] = 1000,
    seeds: Annotated[int, option("Repeats. Default: 20.", "K", min=1)] = 20,
    as_json: flag.Json = False,
) -> None:
    """Run a search on recorded scores, over many seeds, at no cost."""
    from presto_prompt._bench.landscape import Landscape
    from presto_prompt._bench.replay import replay_seeds

    settings = flag.method_options(options)
    outcomes = replay_seeds(Landscape.load(landscape), method, settings, max_calls, seeds)
    scores = [outcome.score for outcome in outcomes]
    mean, used = statistics.fmean(scores), statistics.fmean(o.calls for o in outcomes)
    stderr = statistics.stdev(scores) / seeds**0.5 if seeds > 1 else None
    if as_json:
        summary = {"test_score": mean, "stderr": stderr, "seeds": seeds, "calls": used}
        print(json.dumps(summary | {"scores": scores}))
    else:
        spread = "" if stderr is None else f" ± {stderr:.3f}"
        print(f"Test score {mean:.3f}{spread} over {seeds} seeds, for {used:,.0f} calls each.")

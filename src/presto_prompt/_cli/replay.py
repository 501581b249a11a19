"""`presto bench replay`."""

import json
import statistics
import sys
from pathlib import Path
from typing import Annotated

import typer

from presto_prompt._cli.options import Arguments, Json, flags_of, option, with_flags
from presto_prompt._settings.settings import Optimize


@with_flags(flags_of("method", "options"))
def replay(
    arguments: Arguments,
    landscape: Annotated[Path, typer.Argument(metavar="LANDSCAPE", help="A recorded .npz file.")],
    max_calls: Annotated[int, option("Scores that it may read. Default: 1000.", "N", min=1)] = 1000,
    seeds: Annotated[int, option("Repeats. Default: 20.", "K", min=1)] = 20,
    as_json: Json = False,
) -> None:
    """Run a search on recorded scores, over many seeds, at no cost."""
    from presto_prompt._study.landscape import Landscape
    from presto_prompt._study.replay import ENOUGH_ROOM, replay_seeds, room_of

    method, options = arguments.get("method", Optimize.method), arguments.get("options", {})
    recorded = Landscape.load(landscape)
    outcomes, room = replay_seeds(recorded, method, options, max_calls, seeds), room_of(recorded)
    scores = [outcome.score for outcome in outcomes]
    mean, used = statistics.fmean(scores), statistics.fmean(o.calls for o in outcomes)
    stderr = statistics.stdev(scores) / seeds**0.5 if seeds > 1 else None
    if as_json:
        summary = {"test_score": mean, "stderr": stderr, "seeds": seeds, "calls": used}
        print(json.dumps(summary | {"scores": scores, "room": room}))
    else:
        spread = "" if stderr is None else f" ± {stderr:.3f}"
        print(f"Test score {mean:.3f}{spread} over {seeds} seeds, for {used:,.0f} calls each.")
        print(f"Room {room:.3f}: what scoring everything gains over 165 random queries.")
    if room < ENOUGH_ROOM:
        print(
            f"Warning: with room of under {ENOUGH_ROOM}, this landscape cannot tell methods apart "
            "at 3,300 calls. Record a larger pool, or another task.",
            file=sys.stderr,
        )

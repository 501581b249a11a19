"""`presto bench replay`."""

import json
import statistics
import sys
from pathlib import Path
from typing import Annotated

from presto_prompt._cli.command import JSON, command
from presto_prompt._settings.declaration import Flag, Settings
from presto_prompt._settings.overlay import Arguments
from presto_prompt._settings.settings import CAPS, ROWS, SEARCH, Optimize
from presto_prompt._settings.values import PATH, WHOLE, Whole


class _Replay(Settings):
    landscape: Annotated[Path, PATH, Flag(ROWS, "A recorded .npz file.", name="LANDSCAPE")]
    max_calls: Annotated[Whole, WHOLE, Flag(CAPS, "Scores that it may read.", "N")] = 1000
    seeds: Annotated[Whole, WHOLE, Flag(SEARCH, "Repeats.", "K")] = 20


@command(_Replay.declared() | Optimize.declared("method", "options"), JSON, needs=["landscape"])
def replay(arguments: Arguments, as_json: bool) -> None:
    """Run a search on recorded scores, over many seeds, at no cost."""
    from presto_prompt._study.landscape import Landscape
    from presto_prompt._study.replay import ENOUGH_ROOM, replay_seeds, room_of

    method, options = arguments.get("method", "auto"), arguments.get("options", {})
    own = _Replay.taken_from(arguments)
    recorded, max_calls, seeds = Landscape.load(own.landscape), own.max_calls, own.seeds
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

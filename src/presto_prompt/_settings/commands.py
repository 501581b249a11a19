"""The settings of each command: those of its Python call, and a few that only the command has."""

from typing import Annotated, Literal

from presto_prompt._settings.declaration import Flag, Settings
from presto_prompt._settings.settings import (
    METRIC,
    OUTPUT,
    POOL,
    PROMPT,
    Evaluate,
    Optimize,
    Pooling,
    Reading,
)
from presto_prompt._settings.values import PATH, File, FilePath, Score, Switch, Text

_RUN = "A run's folder. By default, the one that presto.toml gives optimize."


class _Optimize(Settings):
    prompt_file: Annotated[File, Flag(PROMPT, "Your prompt, as text or messages.", "FILE")] = None


class _Evaluate(Settings):
    prompt_file: Annotated[
        list[FilePath], PATH, Flag(PROMPT, "A prompt's file.", "FILE", repeats=True)
    ] = []
    min_score: Annotated[
        Score, Flag(METRIC, "Exit with 1 if the last prompt scores less on any model.", "0..1")
    ] = None
    fail_if_worse: Annotated[
        Switch,
        Flag(METRIC, "Exit with 1 if the last prompt or any model is worse than the first."),
    ] = False


class _Pool(Settings):
    out: Annotated[File, Flag(OUTPUT, "Where to save the pool.", "FILE")] = None
    ray: Annotated[Switch, Flag(POOL, "Spread the work over a Ray cluster.")] = False
    shard: Annotated[Text, Flag(POOL, "Build part I of N; the last joins them.", "I/N")] = None


class _Export(Settings):
    run: Annotated[File, Flag(OUTPUT, _RUN, name="RUN")] = None
    format: Annotated[
        Literal["text", "messages", "prompt", "promptfoo"], Flag(OUTPUT, "What export prints.")
    ] = "text"
    winner: Annotated[Switch, Flag(OUTPUT, "Export the winner, even if not recommended.")] = False
    low_cost: Annotated[Switch, Flag(OUTPUT, "Export a costly winner's untested rival.")] = False


class _Demo(Settings):
    out: Annotated[File, Flag(OUTPUT, "The run's folder. Default: runs/demo-SEED.", "RUN")] = None


COMMANDS = {
    "optimize": Optimize.declared() | _Optimize.declared(),
    "evaluate": Evaluate.declared() | _Evaluate.declared(),
    "inspect": Reading.declared(),
    "pool": Pooling.declared() | _Pool.declared() | Optimize.declared("quiet"),
    "report": _Export.declared("run"),
    "export": _Export.declared(),
    "demo": _Demo.declared() | Optimize.declared("seed"),
}

"""The settings of each command: those of its Python call, and a few that only the command has."""

from presto_prompt._settings.kinds import Choice, File, Number, Switch, Text, kinds_of, named
from presto_prompt._settings.settings import Evaluate, Optimize, Pooling, Reading

_OPTIMIZE = kinds_of(Optimize)
_RUN = File("A run's folder. By default, the one that presto.toml gives optimize.", flag="RUN")

COMMANDS = {
    "optimize": _OPTIMIZE | named(prompt_file=File("Your prompt, as text or messages.", "FILE")),
    "evaluate": kinds_of(Evaluate)
    | named(
        prompt_file=File("A prompt, from a file.", "FILE", repeats=True),
        min_score=Number("Exit with 1 if the last prompt scores below this.", "0..1"),
        fail_if_worse=Switch("Exit with 1 if the last prompt or target is worse than the first."),
    ),
    "inspect": kinds_of(Reading),
    "pool": kinds_of(Pooling)
    | named(
        out=File("Where to save the pool.", "FILE"),
        ray=Switch("Spread the work over a Ray cluster."),
        shard=Text("Build part I of N; the last joins them.", "I/N"),
        quiet=_OPTIMIZE["quiet"],
    ),
    "report": named(run=_RUN),
    "export": named(
        run=_RUN,
        format=Choice("Default: text.", "text|messages|promptfoo"),
        winner=Switch("The winner, even if not recommended."),
    ),
    "demo": named(
        out=File("The run's folder. Default: runs/demo-SEED.", "RUN"), seed=_OPTIMIZE["seed"]
    ),
}

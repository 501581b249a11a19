"""`presto bench`."""

from presto_prompt._cli.command import Group

bench = Group(
    "bench",
    {name: f"_study.commands.{name}:{name}" for name in ("speed", "paper", "record", "replay")},
    help="Measure presto on this machine.",
)

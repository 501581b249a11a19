"""The layouts in which other tools keep their examples, and how each becomes a plain table."""

from presto_prompt._data.layouts import benchmarks, chat, options, paths, promptfoo
from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.readers.table import Table


def adapt(table: Table, asked: Asked) -> None:
    """Each step sees what the last one opened. The first that fits returns the layout's name."""
    steps = (
        *(promptfoo.adapt, benchmarks.squad, benchmarks.big_bench),
        *(paths.open_row, paths.match, paths.open_answer, paths.open_inputs),
        *(chat.adapt, options.adapt),
    )
    for step in steps:
        name = step(table, asked)
        table.layout = table.layout or name

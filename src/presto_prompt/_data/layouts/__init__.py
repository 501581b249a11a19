"""The layouts in which other tools keep their examples, and how each becomes a plain table."""

from collections.abc import Callable

from presto_prompt._data.layouts import benchmarks, chat, options, promptfoo, wrappers
from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.layouts.exports import Export, prefixed_columns
from presto_prompt._data.readers.table import Table

Adapter = Callable[[Table, Asked], bool]
"""Changes a table that is in its layout, and returns whether it was."""

# Each is tried in turn, so a later one sees what an earlier one opened. The first names the layout.
LAYOUTS: tuple[tuple[str, Adapter], ...] = (
    ("promptfoo", promptfoo.adapt),
    ("GitHub prompt", lambda table, _: "testData" in table.document),
    ("SQuAD", benchmarks.squad),
    ("BIG-bench", benchmarks.big_bench),
    ("OpenAI dataset", wrappers.open_item),
    ("nested rows", wrappers.open_row),
    ("OpenAI evals", Export("input", "ideal")),
    ("Inspect", Export("input", "target", others="sandbox files setup")),
    ("Langfuse", Export("input", "expectedOutput", others="status", json_cells=True)),
    ("Langfuse", Export("input", "expected_output", others="status")),
    ("Braintrust", Export("input", "expected", others="output scores tags created origin")),
    ("MLflow", Export("inputs", "expectations", others="outputs source tags", json_cells=True)),
    ("MLflow", Export("request", "expected_response", others="response trace guidelines")),
    ("LangSmith", Export("inputs", "outputs", others="name attachments", json_cells=True)),
    ("LangSmith", prefixed_columns),
    ("nested rows", wrappers.open_answer),
    ("nested rows", wrappers.open_inputs),
    ("ShareGPT", chat.share_gpt),
    ("chat messages", chat.adapt),
    ("options in a list", options.in_a_list),
    ("options in columns", options.in_columns),
)


def adapt(table: Table, asked: Asked) -> None:
    for name, adapter in LAYOUTS:
        if adapter(table, asked):
            table.layout = table.layout or name

"""Whether a target and a run's settings can take rows that have tools."""

from collections.abc import Sequence

from presto_prompt._data.example import Example
from presto_prompt._data.readers.table import places
from presto_prompt._errors import InputError
from presto_prompt._models.base import Target
from presto_prompt._settings.models import params_of
from presto_prompt._settings.settings import Scoring
from presto_prompt._tool_calls import read_calls


def uses_tools(rows: Sequence[Example]) -> bool:
    """Whether any row calls a tool, or has a tool's result among its turns."""
    return any(
        any(map(read_calls, row.answers)) or any(turn["role"] == "tool" for turn in row.turns)
        for row in rows
        if row.tools is not None
    )


def check_tools(rows: Sequence[Example], target: Target, settings: Scoring) -> list[str]:
    """Returns warnings. Rows that offer tools, and never use one, can do without them."""
    rows = [row for row in rows if row.tools is not None]
    if not rows:
        return []
    is_used = uses_tools(rows)
    if settings.reasoning and is_used:
        raise InputError("--reasoning asks for an answer in text, not a tool call. Leave it out.")
    if target.takes_tools:
        if "tools" in params_of(settings) or target.identity() is None:  # It may have its own.
            return []
        bare = [row for row in rows if not row.tools]
        remedy = (
            "Give each a `tools` list, "
            """or give all the same with --params '{"tools": [...]}'."""
        )
        if calling := [row for row in bare if any(map(read_calls, row.answers))] or (
            bare if len(bare) == len(rows) else []
        ):
            raise InputError(
                f"Rows have tool calls, but no tools to call ({_lines(calling)}). {remedy}"
            )
        return [f"Rows without tools cannot make a wrong call ({_lines(bare)}). {remedy}"] * bool(
            bare and is_used
        )
    remedy = (
        "Serve it with vLLM, llama-server or Ollama, and name that endpoint as the --target."
        if target.is_local
        else "Define it as f(messages, tools), and return its calls as a list of {name, arguments}."
    )
    if is_used:
        raise InputError(f"The rows use tools, which {target.name} cannot be sent. {remedy}")
    return [f"The rows' tools are not sent to {target.name}. {remedy}"]


def _lines(rows: Sequence[Example]) -> str:
    return places("line", sorted({row.line or 0 for row in rows}))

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
        has_own = "tools" in params_of(settings) or target.identity() is None  # as a function may
        return [] if has_own else _check_offered(rows)
    remedy = (
        "Serve it with vLLM, llama-server or Ollama, and name that endpoint as the --target."
        if target.is_local
        else "Define it as f(messages, tools), and return its calls as a list of {name, arguments}."
    )
    if is_used:
        raise InputError(f"The rows use tools, which {target.name} cannot be sent. {remedy}")
    return [f"The rows' tools are not sent to {target.name}. {remedy}"]


def _check_offered(rows: Sequence[Example]) -> list[str]:
    """A row that is offered no tool can neither make a right call nor a wrong one."""
    bare = [row for row in rows if not row.tools]
    calling = [row for row in bare if uses_tools([row])]
    lines = places("line", sorted({row.line or 0 for row in calling or bare}))
    remedy = """Give each a `tools` list, or give all the same with --params '{"tools": [...]}'."""
    if calling:
        raise InputError(f"Rows have tool calls, but no tools to call ({lines}). {remedy}")
    if bare and uses_tools(rows):
        return [f"Rows without tools cannot make a wrong call ({lines}). {remedy}"]
    return []

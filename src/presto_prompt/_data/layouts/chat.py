"""Rows that hold a conversation. Its last reply is the answer, unless a column has one."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from presto_prompt._data.example import Conversation, fold
from presto_prompt._data.layouts import tools, traces
from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.layouts.messages import (
    answer_of,
    is_message,
    label_in,
    read_turns,
    reply_in,
    system_text,
    weighted_turns,
)
from presto_prompt._data.layouts.tools import TOOLS
from presto_prompt._data.readers import names, nested
from presto_prompt._data.readers.cells import cell_text
from presto_prompt._data.readers.table import Cells, Table
from presto_prompt._errors import InputError
from presto_prompt._messages import Message, WithImages
from presto_prompt._tool_calls import NO_CALL, calls_text, read_calls

_UNWEIGHTED = "__unweighted"  # the places of a row's turns that have no weight
_REPLIES = "__replies of "  # the messages of a column's answer, if it has several
_PROSE = re.compile(r" \S+ |[.!?]$|[^\x00-\x7f]")
_SETTINGS = re.compile(
    r"model|temperature|top_[pk]|max_\w*tokens|stream|seed|stop|n|\w+_penalty|generation_?[cC]onfig"
)


def adapt(table: Table, asked: Asked) -> str | None:
    """Make the columns `input` and `output`, and take a shared system message as the prompt."""
    column = _chat_column(table, asked)
    system = next(filter(names.is_system, table.columns), None)
    if column is None:
        _use_system_column(table, asked, system)
        return None
    layout = "ShareGPT" if "from" in _first_chat(table, column)[0] else "chat messages"
    is_tuning = column in ("messages", "contents") and column not in table.inputs
    # Collections of chats are often sorted by `category`, which is not their answer.
    answer = None if is_tuning else asked.answer_in(table, ["category"])
    name = column if names.is_input(column) or asked.shows(column) else "input"
    name = column if name in table.columns and not is_tuning else name
    # Tools that the prompt shows as text are not sent, and calls are then read from the text.
    sends_tools = not any(map(asked.shows, tools.COLUMNS[:2]))

    def read(cells: Cells) -> list[Message]:
        weighted = weighted_turns(cells.get(column), column)
        turns = [turn for turn, _ in weighted]
        weights = (has_weight for turn, has_weight in weighted if turn["role"] != "system")
        cells[_UNWEIGHTED] = {n for n, has_weight in enumerate(weights) if not has_weight}
        told = [turn["content"] for turn in turns if turn["role"] == "system"]
        cells["system"] = "\n\n".join(told) or system_text(cells.get(system or ""))
        offered = tools.read_tools(cells) if sends_tools else None
        if offered or (sends_tools and any("tool_calls" in turn for turn in turns)):
            cells[TOOLS] = offered or {}
            _read_calls(cells, answer or asked.output or "output")
        return [turn for turn in turns if turn["role"] != "system"]

    chats = table.map(read)
    ends_with_label = answer is None or _repeats_answers(table, chats, answer)
    systems = {cells["system"] for _, cells in table.rows}
    is_shared = len(systems) == 1
    table.system = (systems.pop() or None) if is_shared else None
    for (_, cells), turns in zip(table.rows, chats, strict=True):
        last = turns[-1] if turns else Message(role="", content="")
        if (ends_with_label and last["role"] == "assistant") or "tool_calls" in last:
            reply = answer_of(turns.pop())
            if answer is None:
                cells["output"] = reply or (NO_CALL if TOOLS in cells else "")
                table.answer = "output"
    if sends_tools and any(
        TOOLS in cells or f"{_REPLIES}{answer}" in cells for _, cells in table.rows
    ):
        chats = _steps(table, asked, column, chats, answer) or chats
    has_tools = any(TOOLS in cells for _, cells in table.rows)
    for (_, cells), turns in zip(table.rows, chats, strict=True):
        has_own = cells["system"] and not is_shared and not asked.shows("system")
        if has_own and (turns or not is_tuning):
            turns.insert(0, Message(role="system", content=cells["system"]))
        alone = WithImages(turns[0]["content"] if turns else "")
        cells[name] = Conversation(turns) if turns[1:] else alone
        if has_tools:  # A row without tools of its own may be offered some by --params.
            cells.setdefault(TOOLS, {})
    first = [name, *(["output"] if answer is None and table.answer == "output" else [])]
    gone = {column, system, *first, *(tools.COLUMNS if has_tools else ())}
    table.columns = first + [other for other in table.columns if other not in gone]
    table.columns += ["system"] * asked.shows("system")
    if table.inputs or not names.is_input(name):
        table.inputs.add(name)
    table.withheld.update(tools.COLUMNS, filter(_SETTINGS.fullmatch, table.columns))
    if not is_shared:
        table.notes.append("The system messages differ, so each row is sent with its own.")
    return layout


def _steps(
    table: Table, asked: Asked, column: str, chats: list[list[Message]], answer: str | None
) -> list[list[Message]] | None:
    """Beside an answer column the turns are only input, unless they were logged with it."""
    shown = [n for n in table.columns if asked.shows(n) or names.is_companion(n)]
    is_logged = answer is None or table.layout == "request log"
    found = []
    for (line, cells), turns in zip(table.rows, chats, strict=True):
        given = cells[_UNWEIGHTED] if is_logged else set(range(len(turns)))
        replies = cells.get(f"{_REPLIES}{answer}", [])
        later = [turn for turn in replies[:-1] if turn["role"] != "system"]
        turns = later if later and later[0]["role"] == "user" else turns + later
        label = cell_text(cells.get(answer or "output"))
        context = repr([cells.get(n) for n in shown if n != column and not names.is_system(n)])
        found.append(traces.Trace(line, cells, turns, given, label, context))
    steps = traces.split(table, found, answer or "output", asked.steps)
    if steps and answer is None:
        table.answer = "output"
    return steps


def _use_system_column(table: Table, asked: Asked, column: str | None) -> None:
    """Beside plain text, system messages are the prompt if all are the same, or else an input."""
    if column is None or column in (asked.output, asked.notes, asked.group) or asked.shows(column):
        return
    texts = set(table.map(lambda cells: cell_text(cells.get(column))))
    if not any(map(_PROSE.search, texts)):
        return  # It names a system, such as the one that a ticket is about.
    if len(texts) > 1:
        table.companions.add(column)
    else:
        table.system = texts.pop()
        table.withheld.add(column)


def open_replies(table: Table, column: str) -> None:
    """Replace answers that are written as messages with the text of the reply."""

    def open_reply(cells: Cells) -> None:
        if reply_in(cell := cells.get(column)):
            cells[column] = label_in(cell)
            if isinstance(cell, list) and cell[1:]:
                with suppress(InputError):  # The last reply is a label, whatever precedes it.
                    cells[_REPLIES + column] = read_turns(cell, column)

    if all(not isinstance(cell, str) and reply_in(cell) for cell in table.sample(column)):
        table.map(open_reply)


def is_inside(table: Table, column: str) -> bool:
    """Whether the column's objects hold a conversation, as a saved request does."""
    first = nested.parsed(next(iter(table.sample(column)), None))
    fields = first.items() if isinstance(first, Mapping) else ()
    return any(names.is_chat(str(name)) and _as_chat(value, "") for name, value in fields)


def _chat_column(table: Table, asked: Asked) -> str | None:
    """None also if the user picks single messages out of it with dotted paths."""
    inputs = [name for name in table.columns if names.is_input(name)]
    usual = [n for n in table.columns if names.is_chat(n) and (asked.shows(n) or not inputs)]
    picked = {asked.output, *map(table.holders.get, asked.shown)}
    found = [name for name in ["messages", *usual, *inputs, *asked.inputs] if name not in picked]
    return next((name for name in found if _first_chat(table, name)), None)


def _first_chat(table: Table, column: str) -> list[Mapping[str, Any]]:
    """The first conversation in the column, if there is any."""
    return next(filter(None, (_as_chat(cell, column) for cell in table.sample(column))), [])


def _as_chat(cell: Any, column: str) -> list[Mapping[str, Any]]:
    items = nested.parsed(cell)
    if not isinstance(items, list | tuple):
        return []
    objects = [item for item in items if isinstance(item, Mapping)]
    # One message is enough, so that a mistyped role in another is reported.
    has_speaker = any(
        (column == "messages" and "role" in item) or (is_message(item) and "type" not in item)
        for item in objects
    )
    return objects if has_speaker or all(map(is_message, items)) else []


def _repeats_answers(table: Table, chats: list[list[Message]], answer: str) -> bool:
    """Whether the chats end with their labels, which must then be cut off."""
    ends = []
    for (_, cells), turns in zip(table.rows, chats, strict=True):
        if turns and turns[-1]["role"] == "assistant":
            cell = cells.get(answer)
            labels = map(_words, map(cell_text, cell if isinstance(cell, list) else [cell]))
            ends.append(any(label in _words(answer_of(turns[-1])) for label in labels))
    return 2 * sum(ends) >= len(ends)


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"[a-z0-9]+|\w", fold(text))) + " "


def _read_calls(cells: Cells, column: str) -> None:
    """Write a label that is a reply or a list of calls in the form that is graded."""
    label = nested.parsed(cells.get(column))
    if reply_in(label):
        cells[column] = label_in(label)
    elif calls := read_calls(label):
        cells[column] = calls_text(calls)
    elif label in ("", []):
        cells[column] = NO_CALL

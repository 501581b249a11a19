"""Rows that hold a conversation. Its last reply is the answer, unless a column has one."""

import re
from collections.abc import Mapping
from typing import Any

from presto_prompt._data.example import Conversation, fold
from presto_prompt._data.layouts import tools
from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.layouts.messages import (
    answer_of,
    is_message,
    read_message,
    read_turns,
    reply_in,
)
from presto_prompt._data.readers import names, nested
from presto_prompt._data.readers.cells import cell_text
from presto_prompt._data.readers.table import Table, at_row, places
from presto_prompt._errors import InputError
from presto_prompt._messages import Message
from presto_prompt._tool_calls import NO_CALL, calls_text, read_calls

_COLUMNS = ("messages", "conversations", "conversation", "chat", "dialog", "dialogue", "turns")


def share_gpt(table: Table, asked: Asked) -> bool:
    column = _chat_column(table, asked)
    if column is None or "from" not in _messages_in(table, column)[0]:
        return False
    return _read(table, asked, column)


def adapt(table: Table, asked: Asked) -> bool:
    column = _chat_column(table, asked)
    return column is not None and _read(table, asked, column)


def open_replies(table: Table, column: str) -> None:
    """Replace answers that are written as messages with the text of the reply."""
    sample = table.sample(column)
    is_text = column not in table.json_columns and any(isinstance(cell, str) for cell in sample)
    if is_text or not sample or not all(map(reply_in, sample)):
        return
    for number, cells in table.rows:
        with at_row(table.unit, number):
            if reply := reply_in(cells.get(column)):
                cells[column] = answer_of(read_message(reply)[-1])


def _chat_column(table: Table, asked: Asked) -> str | None:
    """None also if the user picks single messages out of it with dotted paths."""
    inputs = [name for name in table.columns if names.is_input(name)]
    usual = [name for name in table.columns if names.plain(name) in _COLUMNS]
    usual = [name for name in usual if asked.shows(name) or not inputs]
    picked = {table.holders.get(name) for name in asked.shown}
    for name in ["messages", *usual, *inputs, *asked.inputs]:
        if name not in picked and name != asked.output and _messages_in(table, name):
            return name
    return None


def _messages_in(table: Table, column: str) -> list[Mapping[str, Any]]:
    """The messages of the first row that has anything in the column."""
    if column not in table.columns:
        return []
    first = nested.parsed(next(iter(table.sample(column)), None))
    if not isinstance(first, list | tuple):
        return []
    objects = [item for item in first if isinstance(item, Mapping)]
    # One message is enough, so that a mistyped role in another is reported.
    has_speaker = any(
        (column == "messages" and "role" in item) or (is_message(item) and "type" not in item)
        for item in objects
    )
    return objects if has_speaker or all(map(is_message, first)) else []


def _read(table: Table, asked: Asked, column: str) -> bool:
    """Make the columns `input` and `output`, and take a shared system message as the prompt."""
    is_tuning = column == "messages" and column not in table.input_columns
    # Collections of chats are often sorted by `category`, which is not their answer.
    answer = None if is_tuning else asked.answer_in(table, ["category"])
    chats = []
    for number, cells in table.rows:
        with at_row(table.unit, number):
            chats.append(read_turns(cells.get(column), column))
    uses = [any("tool_calls" in turn for turn in turns) for turns in chats]
    has_replies = answer is None or _repeats_answers(table, chats, answer)
    name = column if names.is_input(column) or asked.shows(column) else "input"
    if not is_tuning and name != column and name in table.columns:
        name = column
    systems = []
    for (number, cells), turns in zip(table.rows, chats, strict=True):
        last = turns[-1] if turns else Message(role="", content="")
        if (has_replies and last["role"] == "assistant") or "tool_calls" in last:
            turns.pop()
            if answer is None:
                cells["output"] = answer_of(last)
        with at_row(table.unit, number):
            instructions = [turn["content"] for turn in turns if turn["role"] == "system"]
            systems.append("\n\n".join(instructions) or cell_text(cells.get("system")))
    is_shared = len(set(systems)) == 1
    for (_, cells), turns, system in zip(table.rows, chats, systems, strict=True):
        spoken = [turn for turn in turns if turn["role"] != "system"]
        if system and not is_shared and not is_tuning:
            spoken.insert(0, Message(role="system", content=system))
        text = "".join(turn["content"] for turn in spoken)
        cells[name] = Conversation(spoken) if len(spoken) > 1 else text
        cells["system"] = system
    _read_tools(table, asked, uses, answer or asked.output or "output")
    _set_columns(table, column, name, has_output=answer is None)
    if is_shared:
        table.system = systems[0] or None
    elif is_tuning:
        table.columns.append("system")
        table.warnings.append(
            "The rows have different system messages, so none is taken as your prompt. "
            "To show each row its own, pass --input system --input input."
        )
    else:
        table.notes.append("The system messages differ, so each row is sent with its own.")
    return True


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


def _set_columns(table: Table, column: str, name: str, has_output: bool) -> None:
    first = [name]
    if has_output and any(cells.get("output") is not None for _, cells in table.rows):
        first.append("output")
        table.answer_column = "output"
        table.notes.append("Each row is a chat; its last reply is the answer.")
    replaced = (column, "system", *first)
    table.columns = first + [other for other in table.columns if other not in replaced]
    if table.input_columns or not names.is_input(name):
        table.input_columns = [name, *(other for other in table.input_columns if other != column)]
    table.withheld.update(tools.COLUMNS)


def _read_tools(table: Table, asked: Asked, uses: list[bool], answer: str) -> None:
    """Tools that the prompt shows as text are not sent, and calls are then read from the text."""
    if any(map(asked.shows, tools.COLUMNS[:2])):
        return
    unreadable = []
    for (number, cells), is_used in zip(table.rows, uses, strict=True):
        label = nested.parsed(cells.get(answer))
        try:
            with at_row(table.unit, number):
                offered = tools.read_tools(cells)
        except InputError:
            if any(uses):
                raise
            unreadable.append(number)
            continue
        if offered or is_used:
            table.tools[number] = offered or {}
            if reply := reply_in(label):
                cells[answer] = answer_of(read_message(reply)[-1])
            elif calls := read_calls(label):
                cells[answer] = calls_text(calls)
            elif label in ("", []):
                cells[answer] = NO_CALL
    if unreadable:
        table.warnings.append(
            f"The tools on {places(table.unit, unreadable)} cannot be read or sent."
        )
    if table.tools:  # A row without tools of its own may be offered some by --params.
        table.tools = {number: table.tools.get(number, {}) for number, _ in table.rows}
        table.columns = [name for name in table.columns if name not in tools.COLUMNS]

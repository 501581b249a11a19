"""Messages in the order of roles that a model takes."""

from collections.abc import Sequence

from presto_prompt._messages import Message

SYSTEM_ROLES = ("system", "developer")

_OPENING = "(The conversation begins.)"


def alternating(messages: Sequence[Message]) -> list[Message]:
    """Without empty turns, bar the last question, and with one speaker's turns in a row joined."""
    asked = max((n for n, turn in enumerate(messages) if turn["role"] == "user"), default=-1)
    turns: list[Message] = []
    for number, turn in enumerate(messages):
        is_of_a_tool = turn["role"] == "tool" or "tool_calls" in turn
        if not (turn["content"].strip() or is_of_a_tool or number == asked):
            continue
        follows_itself = turns and turns[-1]["role"] == turn["role"] in ("user", "assistant")
        if follows_itself and "tool_calls" not in turns[-1]:
            turn = _joined(turns.pop(), turn)
        turns.append(turn)
    return turns


def opened_by_user(turns: Sequence[Message]) -> list[Message]:
    """With a turn of the user's before a greeting of the assistant's."""
    first = next((n for n, turn in enumerate(turns) if turn["role"] not in SYSTEM_ROLES), None)
    if first is None or turns[first]["role"] != "assistant":
        return list(turns)
    return [*turns[:first], Message(role="user", content=_OPENING), *turns[first:]]


def user_at_both_ends(messages: Sequence[Message]) -> list[Message]:
    """The user speaks first and last, so the words that begin a reply end the user's message."""
    turns = opened_by_user(messages)
    if turns and turns[-1]["role"] == "assistant":
        turns[-1] = Message(role="user", content=turns[-1]["content"])
    return alternating(turns)


def fold_system(messages: Sequence[Message]) -> list[Message]:
    """Make each system message part of the user's turn beside it, or else a turn of the user."""
    return alternating(
        [turn | {"role": "user"} if turn["role"] in SYSTEM_ROLES else turn for turn in messages]
    )


def one_system(messages: Sequence[Message]) -> list[Message]:
    """The system messages at the start as one, and any later one folded into the user's turn."""
    count = next((n for n, turn in enumerate(messages) if turn["role"] not in SYSTEM_ROLES), 0)
    text = "\n\n".join(turn["content"] for turn in messages[:count])
    system = [Message(role="system", content=text)] if text.strip() else []
    return system + fold_system(messages[count:])


def _joined(first: Message, second: Message) -> Message:
    return second | {"content": "\n\n".join(filter(None, (first["content"], second["content"])))}

"""An input that is a conversation: as one text, or as turns around the prompt's last question."""

from collections.abc import Sequence

from presto_prompt._messages import Message, shortened
from presto_prompt._prompt.roles import SYSTEM_ROLES
from presto_prompt._tool_calls import read_calls

_TOKENS_OF_A_NEW_RESULT, _TOKENS_OF_AN_OLD_RESULT = 400, 100


def transcript(turns: Sequence[Message]) -> str:
    lines = []
    for turn in turns:
        calls = read_calls(turn.get("tool_calls"))
        if turn["content"] or not calls:
            lines.append(f"{turn['role'].capitalize()}: {turn['content']}")
        lines += [f"Assistant calls {call.in_words}." for call in calls]
    return "\n".join(lines)


def with_short_results(turns: Sequence[Message]) -> list[Message]:
    """Each tool's result by its start and its end. Those of the last calls keep more."""
    last = max((n for n, turn in enumerate(turns) if "tool_calls" in turn), default=0)
    short = [turn.copy() for turn in turns]
    for n, turn in enumerate(short):
        if turn["role"] == "tool":
            room = _TOKENS_OF_A_NEW_RESULT if n > last else _TOKENS_OF_AN_OLD_RESULT
            turn["content"] = shortened(turn["content"], room)
    return short


def last_question(roles: Sequence[str]) -> int:
    return max(index for index, role in enumerate(roles) if role == "user")


def with_history(
    messages: list[Message], earlier: Sequence[Message], later: Sequence[Message]
) -> list[Message]:
    """The messages with a row's turns around the last user message, and its system text first.

    Those that come `later` are tool calls and their results.
    """
    last = last_question([message["role"] for message in messages])
    history = [turn.copy() for turn in earlier if turn["role"] != "system"]
    messages[last : last + 1] = [*history, messages[last], *later]
    if earlier and earlier[0]["role"] == "system":
        if messages[0]["role"] in SYSTEM_ROLES:
            messages[0]["content"] += f"\n\n{earlier[0]['content']}"
        else:
            messages.insert(0, earlier[0].copy())
    return messages

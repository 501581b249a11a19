"""Messages for a model that has no system role."""

from collections.abc import Sequence

from presto_prompt._messages import Message

SYSTEM_ROLES = ("system", "developer")


def fold_system(messages: Sequence[Message]) -> list[Message]:
    """Make each system message part of the user's turn beside it, or else a turn of the user."""
    folded: list[Message] = []
    after_system = False
    for message in messages:
        is_system = message["role"] in SYSTEM_ROLES
        turn = message.copy()
        if is_system:
            turn["role"] = "user"
        if (is_system or after_system) and folded and folded[-1]["role"] == turn["role"] == "user":
            folded[-1]["content"] += f"\n\n{turn['content']}"
        else:
            folded.append(turn)
        after_system = is_system
    return folded

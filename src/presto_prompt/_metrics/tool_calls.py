"""Grade tool calls by their names and arguments."""

from presto_prompt._metrics.structured import differences, shown
from presto_prompt._tool_calls import NO_CALL, ToolCall, read_calls

NAME = "tool_calls"


def score(reply: str, label: str) -> float:
    return float(not faults(reply, label))


def named_scores(reply: str, label: str) -> dict[str, float | None]:
    """Whether the right tools were chosen and, only where they were called, filled in rightly."""
    is_chosen = names(reply) == names(label)
    is_called = is_chosen and read_calls(label)
    return {"tool": float(is_chosen), "arguments": score(reply, label) if is_called else None}


def names(answer: str) -> str:
    return ", ".join(sorted(call.name for call in read_calls(answer))) or NO_CALL


def faults(reply: str, label: str) -> str:
    """A sentence for each call that the reply lacks, gets wrong or adds."""
    extra, unmatched, sentences = read_calls(reply), [], []
    for right in read_calls(label):
        if equal := [c for c in extra if c.name == right.name and not _wrong_arguments(c, right)]:
            extra = [other for other in extra if other is not equal[0]]
        else:
            unmatched.append(right)
    for right in unmatched:
        if right.name in (left := [call.name for call in extra]):
            sentences += _wrong_arguments(extra.pop(left.index(right.name)), right)
        else:
            sentences.append(f"A call to {right.name} is missing.")
    return " ".join([*sentences, *(f"A call to {call.name} is not wanted." for call in extra)])


def _wrong_arguments(given: ToolCall, right: ToolCall) -> list[str]:
    found, wanted = given.arguments, right.arguments
    if isinstance(found, dict) and isinstance(wanted, dict):
        wrong = differences(found, wanted, _essence)
        return [f"In {right.name}, {key} {fault}." for key, fault in wrong]
    return [f"The arguments of {right.name} should be {shown(wanted)}."] * (found != wanted)


def _essence(value: object) -> object:
    """The value as a function gets it: lists keep their order, true is not 1, null is absent."""
    if isinstance(value, dict):
        return {key: _essence(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return list(map(_essence, value))
    return isinstance(value, bool), value

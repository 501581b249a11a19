"""Grade tool calls by their names and arguments."""

from presto_prompt._metrics.structured import shown
from presto_prompt._tool_calls import NO_CALL, ToolCall, read_calls

NAME = "tool_calls"


def score(reply: str, label: str) -> float:
    return float(not faults(reply, label))


def names(answer: str) -> str:
    return ", ".join(sorted(call.name for call in read_calls(answer))) or NO_CALL


def faults(reply: str, label: str) -> str:
    """A sentence for each call that the reply lacks, gets wrong or adds."""
    extra, unmatched, sentences = read_calls(reply), [], []
    for right in read_calls(label):
        equal = (c for c in extra if c.name == right.name and _same(c.arguments, right.arguments))
        if call := next(equal, None):
            extra = [other for other in extra if other is not call]
        else:
            unmatched.append(right)
    for right in unmatched:
        if right.name in (left := [call.name for call in extra]):
            sentences += _faults_in_arguments(extra.pop(left.index(right.name)), right)
        else:
            sentences.append(f"A call to {right.name} is missing.")
    return " ".join([*sentences, *(f"A call to {call.name} is not wanted." for call in extra)])


def _faults_in_arguments(given: ToolCall, right: ToolCall) -> list[str]:
    found, wanted = given.arguments, right.arguments
    if not isinstance(found, dict) or not isinstance(wanted, dict):
        return [f"The arguments of {right.name} should be {shown(wanted)}."]
    sentences = []
    for key in wanted | found:
        if _same(found.get(key), wanted.get(key)):
            continue
        if key not in wanted:
            sentences.append(f"In {right.name}, {key} is extra.")
        else:
            value = shown(found[key]) if key in found else "missing"
            sentences.append(
                f"In {right.name}, {key} is {value} and should be {shown(wanted[key])}."
            )
    return sentences


def _same(found: object, wanted: object) -> bool:
    """Equality in JSON: 1.0 is 1 and true is not, and a key that holds null is absent."""
    if isinstance(found, list) and isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(_same, found, wanted))
    if isinstance(found, dict) and isinstance(wanted, dict):
        return all(_same(found.get(key), wanted.get(key)) for key in found | wanted)
    return found == wanted and isinstance(found, bool) == isinstance(wanted, bool)

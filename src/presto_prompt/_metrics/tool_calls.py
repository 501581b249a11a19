"""Grade tool calls by their names and arguments."""

import json

from presto_prompt._metrics.structured import same_value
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
        named = (place for place, call in enumerate(extra) if call.name == right.name)
        if equal := [
            place for place in named if same_value(extra[place].arguments, right.arguments)
        ]:
            del extra[equal[0]]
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
        return [f"The arguments of {right.name} should be {_shown(wanted)}."]
    sentences = []
    for key in wanted | found:
        if key not in wanted:
            sentences.append(f"In {right.name}, {key} is extra.")
        elif key not in found or not same_value(found[key], wanted[key]):
            value = _shown(found[key]) if key in found else "missing"
            sentences.append(
                f"In {right.name}, {key} is {value} and should be {_shown(wanted[key])}."
            )
    return sentences


def _shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)

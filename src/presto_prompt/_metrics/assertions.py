"""promptfoo's assertions on a reply's text, which must all hold."""

import json

from presto_prompt._data.example import Check, Example
from presto_prompt._metrics.base import Grade, Judge, Metric


class AssertionMetric(Metric):
    needs_labels = False
    has_patterns = True

    def __init__(self) -> None:
        explanation = "A reply scores 1 if all of its row's assertions hold, as in promptfoo."
        super().__init__("assertions", explanation, None)

    async def _grade(self, answer: str, example: Example, judge: Judge | None) -> Grade:
        checks = example.checks or (Check(type="equals", values=list(example.answers)),)
        failed = [check for check in checks if not _holds(check, answer.strip())]
        said = "; ".join(" ".join([check["type"], *map(repr, check["values"])]) for check in failed)
        return Grade(0.0, f"These assertions fail: {said}") if failed else Grade(1.0)


def _holds(check: Check, reply: str) -> bool:
    kind, values = check["type"].removeprefix("not-"), check["values"]
    if kind == "is-json":
        found = [_json(reply) is not None]
    elif kind == "equals":
        found = [(_json(reply) or reply) == (_json(value) or value) for value in values]
    elif kind == "starts-with":
        found = [reply.startswith(value) for value in values]
    elif kind.startswith("icontains"):
        found = [value.lower() in reply.lower() for value in values]
    else:
        found = [value in reply for value in values]
    holds = all(found) if kind.endswith("-all") else any(found)
    return holds != check["type"].startswith("not-")


def _json(text: str) -> str | None:
    """One spelling for equal JSON values, or None for text that is none."""
    try:
        return json.dumps(json.loads(text), sort_keys=True)
    except (ValueError, RecursionError):
        return None

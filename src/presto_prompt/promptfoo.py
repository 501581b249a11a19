"""The assertion that an exported promptfoo config calls, to score a reply as the run did."""

import asyncio
import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from presto_prompt._data.example import Example
from presto_prompt._metrics import Grade, choose_metric
from presto_prompt._models.replies import final_text

__all__ = ["grade"]


def grade(
    output: object,
    context: Mapping[str, Any],
    *,
    metric: str,
    answer_field: str | None,
    columns: list[str],
    labels: Mapping[str, int],
) -> dict[str, Any]:
    """The metric's score for a test whose `metadata` has its `answers`. Only a score of 1 passes.

    `labels` counts those of the run's open rows, for a metric that reads a reply by them.
    """
    known = [Example({}, tuple(Counter(labels).elements()))] if labels else []
    grader = choose_metric(metric, known, answer_field=answer_field, checks_labels=False)
    test = context["test"].get("metadata", {})
    inputs = {name: str(context["vars"][name]) for name in columns}
    row = Example(inputs, tuple(test.get("answers", ())), checks=tuple(test.get("checks", ())))
    # promptfoo parses a reply that follows a JSON schema.
    reply = final_text(
        output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    )
    found = asyncio.run(grader.grade(reply, row)) if reply else Grade(0.0, "The reply was empty.")
    reason = found.feedback or f"Accepted answers: {list(row.answers)}"
    return {"pass": found.score == 1, "score": found.score, "reason": reason}

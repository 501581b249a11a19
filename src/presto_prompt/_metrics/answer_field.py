"""Find which field of a JSON reply the labels describe."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._metrics.structured import as_text, fields, parse_json
from presto_prompt._metrics.text import normalise


def infer_answer_field(
    replies: Sequence[str], examples: Sequence[Example], labels: Sequence[Example]
) -> str | None:
    """The field's path if the replies to `examples` are JSON and the labels are bare."""
    known = {normalise(answer) for row in (*labels, *examples) for answer in row.answers}
    rows = [
        (value, example)
        for reply, example in zip(replies, examples, strict=True)
        if (value := _object_in(reply))
    ]
    if not known or not rows or 4 * len(rows) < sum(bool(reply.strip()) for reply in replies):
        return None
    if 2 * sum(_object_in(label) is not None for label in known) >= len(known):
        return None
    seen: Counter[str] = Counter()
    is_label: Counter[str] = Counter()
    is_right: Counter[str] = Counter()
    for value, example in rows:
        accepted = {normalise(answer) for answer in example.answers}
        for keys, leaf in fields(value):
            path, text = ".".join(keys), normalise(as_text(leaf))
            seen[path] += 1
            is_label[path] += text in known
            is_right[path] += text in accepted
    likely = (
        [path for path in seen if 2 * is_label[path] >= len(rows)]
        or [path for path in seen if is_right[path] >= 2]
        or list(seen)
    )
    best, *others = sorted(likely, key=lambda path: -is_right[path])
    if all(is_right[best] >= 2 * is_right[other] + 3 for other in others):
        return best
    raise InputError(
        "Your prompt answers in JSON and the labels are bare, but it is unclear which field to "
        f"grade. Pass --answer-field with one of: {', '.join(likely[:20])}."
    )


def _object_in(reply: str) -> dict[str, Any] | None:
    """A JSON object, even amid prose: it shows which format the prompt asks for."""
    value = parse_json(reply[max(0, reply.find("{")) : reply.rfind("}") + 1])
    return value if isinstance(value, dict) else None

"""The sentence that asks for the answer's form."""

import json
from collections import Counter
from collections.abc import Sequence

from presto_prompt._data.example import Example, fold
from presto_prompt._data.exemplars import all_labels, class_of
from presto_prompt._metrics import Metric
from presto_prompt._metrics.structured import keys_of

LABEL_METRICS = ("exact", "strict", "balanced")
_BARE_ANSWERS = {
    "number": "Answer with only the number.",
    "choice": "Answer with only the letter.",
    "math": "End with the answer in \\boxed{}.",
    "final": "End with the line Answer: and your answer.",
}


def format_sentence(metric: Metric, rows: Sequence[Example]) -> str:
    """The label set or the output's form. Empty where a reply need not look like its label."""
    rows = [row for row in rows if row.answers]
    if metric.answer_field is not None or not rows:
        return ""
    if metric.name == "json":
        return _about_keys([row.answers[0] for row in rows])
    if metric.name in LABEL_METRICS and len(labels := label_set(rows)) > 1:
        return f"Answer with only one of: {_listed(labels, 'or')}."
    return _BARE_ANSWERS.get(metric.name, "")


def label_set(rows: Sequence[Example]) -> list[str]:
    """Each label in its commonest spelling. Empty unless the answers are a set of labels."""
    spellings = Counter((class_of(row), row.answers[0]) for row in rows if row.answers)
    usual = {label: spelling for (label, spelling), _ in reversed(spellings.most_common())}
    return [usual[label] for label in all_labels(rows)]


def names_all(instruction: str, labels: Sequence[str]) -> bool:
    """Whether the instruction gives the label set already."""
    words = _words(instruction)
    return bool(labels) and all(_words(label) in words for label in labels)


def _about_keys(answers: Sequence[str]) -> str:
    """Empty unless some key is in every answer. Such keys must not pass for the only ones."""
    counts = Counter(key for answer in answers for key in set(keys_of(answer)))
    always = sorted(key for key, count in counts.items() if count == len(answers))
    if not always:
        return ""
    always.sort(key=lambda key: answers[0].find(json.dumps(key)))
    others = ", and any others that apply" if len(counts) > len(always) else ""
    return f"Answer with only a JSON object with the keys {_listed(always, 'and')}{others}."


def _words(text: str) -> str:
    return f" {fold(''.join(c if c.isalnum() else ' ' for c in text))} "


def _listed(words: Sequence[str], joint: str) -> str:
    return f" {joint} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))

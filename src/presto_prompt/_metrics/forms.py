"""Sentences that tell a model the form of its answer, where the labels decide it."""

import json
from collections import Counter
from collections.abc import Sequence

from presto_prompt._data.example import Example
from presto_prompt._data.exemplars import all_labels, class_of
from presto_prompt._metrics.structured import keys_of


def label_set(rows: Sequence[Example]) -> list[str]:
    """Each label in its commonest spelling. Empty unless the answers are a set of labels."""
    spellings = Counter((class_of(row), row.answers[0]) for row in rows if row.answers)
    usual = {label: spelling for (label, spelling), _ in reversed(spellings.most_common())}
    return [usual[label] for label in all_labels(rows)]


def one_of(rows: Sequence[Example]) -> str:
    labels = label_set(rows)
    return f"Answer with only one of: {_listed(labels, 'or')}." if len(labels) > 1 else ""


def with_keys(rows: Sequence[Example]) -> str:
    """Empty unless some key is in every answer. Such keys must not pass for the only ones."""
    counts = Counter(key for row in rows for key in keys_of(row.answers[0]))
    always = sorted(key for key, count in counts.items() if count == len(rows))
    always.sort(key=lambda key: rows[0].answers[0].find(json.dumps(key)))
    others = ", and any others that apply" if len(counts) > len(always) else ""
    keys = _listed(always, "and")
    return f"Answer with only a JSON object with the keys {keys}{others}." if always else ""


def _listed(words: Sequence[str], joint: str) -> str:
    return f" {joint} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))

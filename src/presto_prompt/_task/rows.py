"""The open rows as a writer sees them: what each is about, and which are alike."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

from presto_prompt._data.example import Example
from presto_prompt._data.exemplars import all_labels, class_of, tokens
from presto_prompt._messages import count_images, without_images
from presto_prompt._metrics import label_set
from presto_prompt._metrics.structured import parse_json
from presto_prompt._prompt.template import format_inputs
from presto_prompt._task.doubts import doubts
from presto_prompt._words import tf_idf

WHOLE_TASK = ""
"""The topic of a row that has neither a label nor JSON keys."""

MOST_IMAGES = 20
"""In one question to a writer."""

_MOST_KEYS = 60


class OpenRows:
    """Rows are named by their index. A topic is a label or a JSON key, as answers spell it."""

    def __init__(self, rows: Sequence[Example]) -> None:
        self.rows = rows
        self.kind: Literal["label", "key", "text"] = "text"
        self.topics: list[list[str]] = [[WHOLE_TASK] for _ in rows]
        """Each row's, the rarest first."""
        keys = [list(fields_of(row.answers[0])) if row.answers else [] for row in rows]
        counts = Counter(key for own in keys for key in own)
        if 0 < len(counts) <= _MOST_KEYS and 2 * sum(map(bool, keys)) > len(rows):
            self.kind = "key"
            self.topics = [sorted(own, key=counts.__getitem__) or [WHOLE_TASK] for own in keys]
        elif len(labels := all_labels(rows)) > 1:
            spelling = dict(zip(labels, label_set(rows), strict=True))
            self.kind = "label"
            self.topics = [[spelling.get(class_of(row), WHOLE_TASK)] for row in rows]

    @cached_property
    def by_topic(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, topics in enumerate(self.topics):
            for topic in topics:
                indices.setdefault(topic, []).append(index)
        return dict(sorted(indices.items()))

    def within(self, places: Sequence[int], room: int, images: int = MOST_IMAGES) -> Sequence[int]:
        """The first of these rows that fit so many tokens and images, and at least one."""
        for count, place in enumerate(places):
            images -= count_images(self.rows[place].inputs.values())
            if (room := room - tokens(self.rows[place].abridged)) < 0 or images < 0:
                return places[: max(1, count)]
        return places

    @cached_property
    def _words(self) -> sparse.csr_array:
        return tf_idf([without_images(format_inputs(row.inputs), "") for row in self.rows])

    def likeness(self, these: Sequence[int], those: Sequence[int]) -> np.ndarray:
        """(these, those) the cosine between two rows' TF-IDF vectors."""
        return (self._words[list(these)] @ self._words[list(those)].T).toarray()

    def nearest(self, these: Sequence[int], among: Sequence[int], count: int) -> list[int]:
        """The rows of `among` that are most like one of `these`, the nearest first."""
        if not these or not among:
            return []
        closeness = self.likeness(these, among).max(axis=0)
        return [among[index] for index in np.argsort(-closeness, kind="stable")[:count]]

    @cached_property
    def doubts(self) -> dict[int, list[str]]:
        """For rows whose words belong with other labels, those labels. The most doubted first."""
        if self.kind != "label" or any(row.has_images for row in self.rows):
            return {}
        return doubts(self._words, [topics[0] for topics in self.topics])


def fields_of(answer: str) -> dict[str, str]:
    """A JSON object's values, each as JSON. Empty for any other text."""
    value = parse_json(answer) if "{" in answer else None
    if not isinstance(value, dict):
        return {}
    return {
        key: json.dumps(field, ensure_ascii=False, default=float) for key, field in value.items()
    }

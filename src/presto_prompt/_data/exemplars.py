"""Choose the few rows that the white box reads."""

import random
from collections import Counter
from collections.abc import Sequence

from presto_prompt._data.example import Example, fold_answer
from presto_prompt._messages import estimate_tokens, without_images
from presto_prompt._tool_calls import read_calls

USUAL_COUNT = 5
TOKEN_BUDGET = 1000
_MOST_CLASSES = 30
_MOST_LABELS = 1000
_MOST_UNSEEN = 0.25  # The share of rows with a label of their own is that of labels yet to come.
_TOKENS_AROUND_CELL = 3


def class_of(example: Example) -> str:
    return fold_answer(example.answers[0]) if example.answers else ""


def classes(examples: Sequence[Example], most: int = _MOST_CLASSES) -> list[str]:
    """The labels, commonest first. Empty when the answers are not a small set of labels."""
    if examples and examples[0].tools is not None and any(map(_calls_a_tool, examples)):
        return []
    counts: Counter[str] = Counter()
    for answer, count in Counter(row.answers[0] for row in examples if row.answers).items():
        counts[fold_answer(answer)] += count
    if len(counts) > min(most, counts.total() / 2):
        return []
    return sorted(counts, key=lambda label: (-counts[label], label))


def all_labels(examples: Sequence[Example]) -> list[str]:
    """As `classes`, for a set of any size. A large one must be of names that rows share."""
    labels = classes(examples, _MOST_LABELS)
    if len(labels) <= _MOST_CLASSES:
        return labels
    met_once = sum(count == 1 for count in Counter(map(class_of, examples)).values())
    are_names = all(any(map(str.isalpha, label)) and len(label) < 200 for label in labels)
    return labels if are_names and met_once <= _MOST_UNSEEN * len(examples) else []


def class_numbers(rows: Sequence[Example], labels: Sequence[str]) -> list[int]:
    """Each row's place in `labels`, or -1."""
    places = {label: place for place, label in enumerate(labels)}
    return [places.get(class_of(row), -1) for row in rows]


def tokens(example: Example) -> int:
    texts = [*example.inputs.values(), *example.answers[:1]]
    return sum(estimate_tokens(text) + _TOKENS_AROUND_CELL for text in texts)


def text_tokens(example: Example) -> int:
    """Images do not count towards the exemplars' budget, which is a white box's."""
    inputs = {name: without_images(text) for name, text in example.inputs.items()}
    return tokens(Example(inputs, example.answers))


def choose_exemplars(rows: list[Example], labels: list[str], most: int) -> list[Example]:
    """Whole rows of each label in turn, in the order given, within the token budget."""
    count = min(most, max(USUAL_COUNT, len(labels)))
    by_label: dict[str, list[Example]] = {label: [] for label in labels}
    for example in rows:
        by_label.get(class_of(example), []).append(example)
    present = [group for group in by_label.values() if group]
    chosen: dict[str, Example] = {}
    room = TOKEN_BUDGET
    for group in present * count + [rows] * count:
        if len(chosen) == count:
            break
        share = room / (count - len(chosen))
        row = next((r for r in group if r.family not in chosen and text_tokens(r) <= share), None)
        if row is None:
            row = min((r for r in group if r.family not in chosen), key=text_tokens, default=None)
        if row is not None and text_tokens(row) <= room:
            chosen[row.family] = row
            room -= text_tokens(row)
    return list(chosen.values())


def exemplar_sets(
    exemplars: Sequence[Example], labels: list[str], count: int, seed: int
) -> list[list[Example]]:
    """Sets that share no row while the rows last, and then random ones."""
    chance, left, sets = random.Random(seed), list(exemplars), list[list[Example]]()
    for _ in range(count):
        if sets and len(left) < len(sets[0]):
            left = []
        rows = left or chance.sample(exemplars, len(exemplars))
        sets.append(choose_exemplars(rows, labels, len(rows)) or rows[:1])
        left = [row for row in left if row not in sets[-1]]
    return sets


def _calls_a_tool(row: Example) -> bool:
    return any(map(read_calls, row.answers))

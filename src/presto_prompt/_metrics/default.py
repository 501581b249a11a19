"""Infer the kind of answer from the labels."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import median
from typing import TypeVar

from presto_prompt._data.example import Example
from presto_prompt._messages import estimate_tokens
from presto_prompt._metrics import choices, numbers, tool_calls
from presto_prompt._metrics.classes import Classes
from presto_prompt._metrics.marks import worked_answer
from presto_prompt._metrics.structured import items, parse_json
from presto_prompt._metrics.text import exact, strict, tokens
from presto_prompt._tool_calls import NO_CALL, read_calls

LETTER = re.compile(r"\(?[A-Ja-j][).]?")
QUANTITY = re.compile(r"[-−]?[$€£¥]?(?!0\d)\d+(?:,\d{3})*(?:[.,]\d+|/\d{1,2})?%?")
_LATEX = re.compile(r"\\(?:[dt]?frac|sqrt|pi|infty|cdot|times|circ|begin|left)(?![a-z])")
_ALGEBRA = re.compile(r"[=^]|\d[a-z]\b|\b[a-z] ?[-+] ?\d")
_MOST_CLASSES = 30
_MOST_ODD = 0.05  # of the labels

T = TypeVar("T")


def default_metric(examples: Sequence[Example], labels: Sequence[str]) -> tuple[str, str]:
    """The metric's name, and the reason for it. A few odd labels change nothing."""
    if not labels:
        return "exact", "there are no labels to choose by"
    rows, some = examples[:: len(examples) // 200 or 1], labels[:: len(labels) // 2000 or 1]
    calls = sum(label == NO_CALL or bool(read_calls(label)) for label in some)
    if examples[0].tools is not None and 10 * calls >= len(some):
        return tool_calls.NAME, "the rows end in tool calls"
    are_arrays = _nearly_all(some, _is_array_of_names)
    if 2 * sum(map(_only_reordered, rows)) > len(rows):
        is_json = _nearly_all(some, parse_json)
        return "ordered" if is_json else "exact", "the labels only reorder the inputs"
    if are_arrays or _mix_labels(examples[:2000]):
        return "set", "each row lists the items that apply to it"
    if _nearly_all(some, lambda label: parse_json(label) is not None):
        return "json", "the labels are JSON"
    if _nearly_all(some, LETTER.fullmatch) and _nearly_all(rows, choices.options):
        return "choice", "the labels are option letters"
    if _nearly_all(some, worked_answer):
        return _for_results(
            list(filter(None, map(worked_answer, some)))
        ), "the labels are worked solutions"
    are_short = _nearly_all(some, lambda label: len(re.findall(r" [A-Za-z]{3,} ", label)) < 2)
    if are_short and 10 * sum(bool(_LATEX.search(label)) for label in some) >= len(some):
        return "math", "the labels are LaTeX"
    if 2 * sum(map(_only_recased, rows)) > len(rows):
        return "strict", "the labels differ from the inputs only in case or punctuation"
    classes = Classes(labels).real
    if not 0 < len(classes) <= _MOST_CLASSES and _are_quantities(some):
        return "number", "the labels are numbers"
    # An address or a hash is long too, but is ASCII without a space.
    lengths = [estimate_tokens(x) if " " in x or not x.isascii() else 0 for x in some]
    if 2 * len(set(labels)) > len(labels) and median(lengths) >= 12:
        return "chrf", "the labels are free text"
    is_sample = len(classes) > 1 and len(labels) >= 20 and min(classes.values()) >= 3
    if is_sample and (largest := max(classes.values()) / classes.total()) >= 0.8:
        return "balanced", f"one label covers {largest:.0%} of the rows"
    return "exact", "the labels are short answers or classes"


def _nearly_all(things: Sequence[T], fits: Callable[[T], object]) -> bool:
    odd = sum(not fits(thing) for thing in things)
    return odd <= _MOST_ODD * len(things) or (odd == 1 and len(things) >= 6)


def _for_results(results: Sequence[str]) -> str:
    if _nearly_all(results, LETTER.fullmatch):
        return "choice"
    if any(_LATEX.search(result) or _ALGEBRA.search(result) for result in results):
        return "math"
    return "number" if _nearly_all(results, lambda x: numbers.of_label(x) is not None) else "final"


def _are_quantities(labels: Sequence[str]) -> bool:
    """Numbers, and not codes (007, or all of five digits or more) or versions (3.9, 3.10)."""
    if len(distinct := set(labels)) < 3 or not _nearly_all(labels, QUANTITY.fullmatch):
        return False
    widths = {len(label) for label in distinct}
    are_codes = all(map(str.isdigit, distinct)) and len(widths) == 1 and min(widths) >= 5
    decimals = {label.partition(".")[2] for label in distinct}
    are_versions = any(re.fullmatch("[1-9]0", d) for d in decimals) and 1 in map(len, decimals)
    return not (are_codes or are_versions)


def _is_array_of_names(label: str) -> bool:
    value = parse_json(label)
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _mix_labels(examples: Sequence[Example]) -> bool:
    """Whether rows mix a few labels freely. Other spellings of one answer always come together."""
    if any(parse_json(answer) for row in examples for answer in row.answers):
        return False
    lists = [row.answers if len(row.answers) > 1 else items(row.answers[0]) for row in examples]
    several = [frozenset(listed) for listed in lists if len(listed) > 1]
    company = Counter(item for mix in set(several) for item in mix)
    are_names = all(len(item) <= 60 and re.match(r"[^\W\d]", item) for item in company)
    are_few = 10 * len(several) >= len(lists) and 2 * len(company) <= sum(map(len, lists))
    return are_names and are_few and 4 * sum(n > 1 for n in company.values()) >= 3 * len(company)


def _only_recased(example: Example) -> bool:
    """Whether repeating an input would be wrong, and yet pass a forgiving comparison."""
    label = example.answers[0]
    return any(exact(text, label) > strict(text, label) for text in example.inputs.values())


def _only_reordered(example: Example) -> bool:
    """Whether the label is a stretch of an input in another order, which overlap would pass."""
    wanted = tokens(example.answers[0])
    for text in example.inputs.values():
        words = set(wanted)
        given = [word for word in tokens(text) if word in words or word not in ("and", "or")]
        if 2 < len(wanted) <= len(given) <= 3 * len(wanted) + 20:
            stretches = [given[i : i + len(wanted)] for i in range(len(given) - len(wanted) + 1)]
            if wanted not in stretches and sorted(wanted) in map(sorted, stretches):
                return True
    return False

"""Choose a metric from the labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import median
from typing import TypeVar

from presto_prompt._data.example import Example
from presto_prompt._messages import estimate_tokens
from presto_prompt._metrics import choices, extract, final, tool_calls
from presto_prompt._metrics.classes import Classes
from presto_prompt._metrics.structured import items, parse_json
from presto_prompt._metrics.text import exact, normalise, strict, tokens
from presto_prompt._tool_calls import NO_CALL, read_calls

_LETTER = re.compile(r"\(?[A-Ja-j][).]?")
_OPTIONS = re.compile(r"(?<!\w)[Aa][).:]\s.{1,2000}?(?<!\w)[Bb][).:]\s", re.DOTALL)
_QUANTITY = re.compile(r"[-−]?[$€£¥]?(?!0\d)(?:\d+|\d{1,3}(?:,\d{3})+)(?:\.\d+|/\d{1,2})?%?")
_LATEX = re.compile(r"\\(?:[dt]?frac|sqrt|pi|infty|cdot|times|circ|begin|left)(?![a-z])")
_ALGEBRA = re.compile(r"[=^]|\d[a-z]\b|\b[a-z] ?[-+] ?\d")
_SAMPLE = 200
_LABELS_READ = 2000
_MOST_CLASSES = 30
_MOST_ODD = 0.05  # of the labels

Choice = tuple[str, str]
T = TypeVar("T")


def default_metric(examples: Sequence[Example], labels: Sequence[str]) -> Choice:
    """The metric's name, and the reason for it. `labels` holds every accepted answer.

    A few odd labels change nothing.
    """
    if not labels:
        return "exact", "there are no labels to choose by"
    rows = examples[:: max(1, len(examples) // _SAMPLE)]
    some = labels[:: max(1, len(labels) // _LABELS_READ)]
    calls = sum(label == NO_CALL or bool(read_calls(label)) for label in some)
    if examples[0].tools is not None and 10 * calls >= len(some):
        return tool_calls.NAME, "the rows end in tool calls"
    classes = Classes(labels)
    is_reordering = 2 * sum(map(_only_reordered, rows)) > len(rows)
    if not is_reordering and _are_label_lists(examples[:_LABELS_READ]):
        return "set", "each row lists the labels that apply to it"
    if _nearly_all(some, lambda label: parse_json(label) is not None):
        return "json", "the labels are JSON"
    if _nearly_all(some, _LETTER.fullmatch) and _nearly_all(rows, _offers_options):
        return "choice", "the labels are option letters"
    if _nearly_all(some, final.worked_answer):
        return _for_results(some), "the labels are worked solutions"
    if _are_maths(some):
        return "math", "the labels are LaTeX"
    if 2 * sum(map(_only_recased, rows)) > len(rows):
        return "strict", "the labels differ from the inputs only in case or punctuation"
    if is_reordering:
        return "exact", "the labels only reorder the inputs"
    if not 0 < len(classes.real) <= _MOST_CLASSES and _are_quantities(some):
        return "number", "the labels are numbers"
    return _for_text(Counter(map(normalise, labels)), classes.real, labels)


def _for_text(sizes: Counter[str], classes: Counter[str], labels: Sequence[str]) -> Choice:
    if 2 * len(sizes) > len(labels) and _are_prose(labels):
        return "chrf", "the labels are free text"
    if len(classes) > 1 and len(labels) >= 20 and min(classes.values()) >= 3:
        largest = max(classes.values()) / classes.total()
        if largest >= 0.8:
            return "balanced", f"one label covers {largest:.0%} of the rows"
    return "exact", "the labels are short answers or classes"


def _nearly_all(things: Sequence[T], fits: Callable[[T], object]) -> bool:
    odd = sum(not fits(thing) for thing in things)
    return odd <= _MOST_ODD * len(things) or (odd == 1 and len(things) >= 6)


def _for_results(solutions: Sequence[str]) -> str:
    results = [result for solution in solutions if (result := final.worked_answer(solution))]
    if _nearly_all(results, _LETTER.fullmatch):
        return "choice"
    if all(map(_QUANTITY.fullmatch, results)):
        return "number"
    if any(_LATEX.search(result) or _ALGEBRA.search(result) for result in results):
        return "math"
    is_numeric = _nearly_all(results, lambda result: extract.label_number(result) is not None)
    return "number" if is_numeric else "final"


def _are_maths(labels: Sequence[str]) -> bool:
    """Short formulas, of which a good share use LaTeX. Sentences with formulas are free text."""
    if 10 * sum(bool(_LATEX.search(label)) for label in labels) < len(labels):
        return False
    return _nearly_all(labels, lambda label: len(re.findall(r" [A-Za-z]{3,} ", label)) < 2)


def _are_quantities(labels: Sequence[str]) -> bool:
    """Numbers, and not codes (007, or all of five digits or more) or versions (3.9, 3.10)."""
    distinct = set(labels)
    if len(distinct) < 3 or not _nearly_all(labels, _QUANTITY.fullmatch):
        return False
    widths = {len(label) for label in distinct}
    are_codes = all(map(str.isdigit, distinct)) and len(widths) == 1 and min(widths) >= 5
    decimals = {label.partition(".")[2] for label in distinct}
    are_versions = any(re.fullmatch("[1-9]0", d) for d in decimals) and 1 in map(len, decimals)
    return not (are_codes or are_versions)


def _are_label_lists(examples: Sequence[Example]) -> bool:
    """Whether rows mix a few labels freely. Other spellings of one answer always come together."""
    lists = [row.answers if len(row.answers) > 1 else items(row.answers[0]) for row in examples]
    mixes = [frozenset(listed) for listed in lists]
    several = [mix for mix in mixes if len(mix) > 1]
    if 10 * len(several) < len(lists) or sum(map(len, mixes)) < sum(map(len, lists)):
        return False
    if any(isinstance(parse_json(item), dict) for row in examples for item in row.answers):
        return False
    company = defaultdict(set)
    for mix in several:
        for item in mix:
            company[item].add(mix)
    are_names = all(len(item) <= 60 and re.match(r"[^\W\d]", item) for item in company)
    mixed = sum(len(company[item]) > 1 for item in company)
    return are_names and 2 * len(company) <= sum(map(len, mixes)) and 4 * mixed >= 3 * len(company)


def _offers_options(example: Example) -> bool:
    return _has_spaced_options(example) or bool(choices.options(example))


def _has_spaced_options(example: Example) -> bool:
    in_columns = {"a", "b"} <= {name[-1:].lower() for name in example.inputs}
    return in_columns or any(_OPTIONS.search(text) for text in example.inputs.values())


def _only_recased(example: Example) -> bool:
    """Whether repeating an input would be wrong, and yet pass a forgiving comparison."""
    label = example.answers[0]
    return any(exact(text, label) > strict(text, label) for text in example.inputs.values())


def _only_reordered(example: Example) -> bool:
    """Whether the label is much of an input in another order, which overlap would not notice."""
    wanted = tokens(example.answers[0])
    for text in example.inputs.values():
        given = tokens(text)
        if len(wanted) > 2 and 3 * len(wanted) >= len(given) and Counter(wanted) <= Counter(given):
            rest = iter(given)
            return not all(word in rest for word in wanted)
    return False


def _are_prose(labels: Sequence[str]) -> bool:
    """Long, and not identifiers such as addresses or hashes, which are ASCII without a space."""
    lengths = [
        estimate_tokens(label) if " " in label or not label.isascii() else 0 for label in labels
    ]
    return median(lengths) >= 12

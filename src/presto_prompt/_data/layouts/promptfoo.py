"""promptfoo's tests: `vars` with `assert`, or a table with `__expected` columns."""

import csv
import math
import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.readers import limits, names
from presto_prompt._data.readers.cells import cell_text, simplify
from presto_prompt._data.readers.records import reshape
from presto_prompt._data.readers.table import Table, at_row, quoted
from presto_prompt._errors import InputError
from presto_prompt._prompt.marks import fill, find_placeholders

_ANSWER_TYPES = ("equals", "contains", "icontains", "contains-any", "icontains-any")
_TEST_SETTINGS = ("description", "metadata", "options", "threshold", "provider")
_ASSERTION = re.compile(
    r"(?P<type>(?:not-)?(?:equals|i?contains(?:-[a-z]+)?|starts-with|regex|is-[a-z-]+|similar"
    r"|llm-rubric|grade|g-eval|factuality|model-graded-[a-z]+|(?:answer|context)-[a-z]+"
    r"|javascript|fn|eval|python|file|webhook|levenshtein|rouge-n|bleu|classifier|moderation"
    r"|ruby|word-count|finish-reason|meteor|gleu|select-best|search-rubric|tool-call-f1"
    r"|latency|cost|perplexity(?:-score)?))(?:\([\d.]+\))?(?::(?P<value>.*))?",
    re.DOTALL,
)

Assertion = tuple[str, Any]


def adapt(table: Table, asked: Asked) -> bool:
    if _has_vars(table):
        default = _mapping(table.document.get("defaultTest"))
        reshape(
            table, lambda test: (_flatten(t, table) for t in _expand(_with_defaults(test, default)))
        )
    elif not any(map(names.is_promptfoo_expected, table.columns)):
        return False
    expected = [name for name in table.columns if names.is_promptfoo_expected(name)]
    variables = [name for name in table.columns if not names.is_private(name)]
    if not expected:
        return True
    sent = [name for name in variables if asked.may_show(name)]
    labels: set[str] = set()
    for number, cells in table.rows:
        with at_row(table.unit, number):
            _refuse_links(cells, sent)
            for column in expected:
                labels.update(_fill_assertions(cells, column, variables))
    if labels and labels < set(variables):
        table.withheld.update(labels)
        table.notes.append(f"The assertions take their answers from {quoted(sorted(labels))}.")
    return True


def _has_vars(table: Table) -> bool:
    if "vars" not in table.columns:
        return "assert" in table.columns and "vars" in table.holders.values()
    return any(isinstance(cells.get("vars"), Mapping) for _, cells in table.rows)


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _with_defaults(test: dict[str, Any], default: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(test.get("vars") or {}, Mapping):
        raise InputError(
            f"'vars' is {quoted([cell_text(test['vars'])])}, not names with values. "
            "Write each as name: value, with a plain space after the colon."
        )
    for key in ("vars", "options"):
        if shared := _mapping(default.get(key)):
            test[key] = {**shared, **_mapping(test.get(key))}
    uses_defaults = not _mapping(test.get("options")).get("disableDefaultAsserts")
    if uses_defaults and default.get("assert"):
        test["assert"] = _listed(default["assert"]) + _listed(test.get("assert"))
    return test


def _expand(test: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A variable that lists texts gives one test for each of them."""
    variables = _mapping(test.get("vars"))
    lists = {
        name: value
        for name, value in variables.items()
        if isinstance(value, list) and value and all(isinstance(item, str) for item in value)
    }
    if "assert" not in test or _mapping(test.get("options")).get("disableVarExpansion"):
        lists = {}
    limits.check_size(math.prod(map(len, lists.values())), limits.MAX_ROWS, "rows")
    for values in product(*lists.values()):
        yield test | {"vars": {**variables, **dict(zip(lists, values, strict=True))}}


def _refuse_links(cells: Mapping[str, Any], variables: list[str]) -> None:
    for name in variables:
        if isinstance(value := cells.get(name), str) and value.startswith("file://"):
            raise InputError(
                f"{quoted([name])} points to {quoted([value])}, and links are not followed. "
                "Put the text in its place, or name the other variables with --input."
            )


def _fill_assertions(cells: dict[str, Any], column: str, variables: list[str]) -> set[str]:
    """Put the row's variables into its assertions, and return those that give an answer."""
    if "{{" not in str(cells.get(column)):
        return set()
    values = {name: cell_text(cells.get(name)) for name in variables}
    filled, used = [], set[str]()
    for kind, value in assertions(cells[column]):
        if answers := accepted_answers((kind, value)):
            used.update(name for text in answers for name in find_placeholders(text, variables))
            answers = [fill(text, values) for text in answers]
            value = answers if kind.endswith("-any") else answers[0]
        filled.append({"type": kind, "value": value})
    cells[column] = filled
    return used & set(variables)


def _flatten(test: Mapping[str, Any], table: Table) -> dict[str, Any]:
    """A test with `vars`, as the row that promptfoo's CSV form would have."""
    row = dict(_mapping(test.get("vars")))
    for name, value in test.items():
        if name == "assert":
            row["__expected"] = value
        elif name in table.holders:
            row[name] = value
        elif name != "vars":
            is_setting = "assert" in test or name in _TEST_SETTINGS
            row.setdefault(f"__{name}" if is_setting else name, value)
    return row


def assertions(cell: object) -> list[Assertion]:
    """The (type, value) pairs in an `__expected` cell or an `assert` list."""
    found: list[Assertion] = []
    for item in _listed(cell):
        if isinstance(item, dict) and item.get("type") == "assert-set":
            found += assertions(item.get("assert"))
        elif isinstance(item, dict) and "$ref" in item:
            found.append(("$ref", None))
        elif isinstance(item, dict) and "type" in item:
            found.append((cell_text(item["type"]).lower(), item.get("value")))
        elif text := cell_text(item):
            match = _ASSERTION.fullmatch(text)
            if match and (match["value"] is not None or "-" in match["type"]):
                found.append((match["type"], match["value"]))
            else:
                found.append(("equals", text))
    return found


def _listed(cell: object) -> list[Any]:
    value = simplify(cell)
    return value if isinstance(value, list) else [value]


def accepted_answers(assertion: Assertion) -> list[str]:
    """Empty for an assertion that names no answer, such as a rubric or a script."""
    kind, value = assertion
    if kind not in _ANSWER_TYPES or cell_text(value).startswith("file://"):
        return []
    if kind.endswith("-any"):
        options = value if isinstance(value, list) else _split(cell_text(value))
        return [cell_text(option) for option in options]
    return [cell_text(value)]


def _split(text: str) -> list[str]:
    """Values between commas. Double quotes keep a comma inside one."""
    try:
        return next(csv.reader([text], skipinitialspace=True), [])
    except csv.Error:
        return text.split(",")

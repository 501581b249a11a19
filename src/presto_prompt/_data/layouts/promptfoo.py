"""promptfoo's tests: `vars` with `assert`, or a table with `__expected` columns."""

import csv
import math
import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from presto_prompt._data.example import Check
from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.readers import limits, names
from presto_prompt._data.readers.cells import cell_text, simplify
from presto_prompt._data.readers.records import reshape
from presto_prompt._data.readers.table import Cells, Table, quoted
from presto_prompt._errors import InputError
from presto_prompt._prompt.marks import fill, find_placeholders

CHECKS = "__checks"
"""The cell that holds a row's assertions."""

_TEST_SETTINGS = ("description", "metadata", "options", "threshold", "provider")
_CHANGES = ("threshold", "transform")  # They change what passes, so they count as assertions.
_EXPECTED = re.compile(r"__expected\d*", re.IGNORECASE)
_MENTIONS = {"contains", "icontains", "contains-any", "icontains-any"}
_ON_TEXT = re.compile(r"(not-)?(equals|i?contains(-any|-all)?|starts-with)")
_ASSERTION = re.compile(
    r"(?P<type>(?:not-)?(?:equals|i?contains(?:-[a-z]+)?|starts-with|regex|is-[a-z-]+|similar"
    r"|llm-rubric|grade|g-eval|factuality|model-graded-[a-z]+|(?:answer|context)-[a-z]+"
    r"|javascript|fn|eval|python|file|webhook|levenshtein|rouge-n|bleu|classifier|moderation"
    r"|ruby|word-count|finish-reason|meteor|gleu|select-best|search-rubric|tool-call-f1"
    r"|latency|cost|perplexity(?:-score)?))(?:\([\d.]+\))?(?::(?P<value>.*))?",
    re.DOTALL,
)


def adapt(table: Table, asked: Asked) -> str | None:
    has_vars = any(isinstance(cells.get("vars"), Mapping) for _, cells in table.rows)
    if has_vars or ("assert" in table.columns and "vars" in table.holders.values()):
        default = _mapping(table.document.get("defaultTest"))
        reshape(table, lambda test: _rows(_with_defaults(test, default), table))
    expected = list(filter(_EXPECTED.fullmatch, table.columns))
    if not expected or (asked.output and not _EXPECTED.fullmatch(asked.output)):
        return "promptfoo" if has_vars or expected else None
    variables = [name for name in table.columns if not names.is_private(name)]
    labels: set[str] = set()

    def read(cells: Cells) -> list[Check]:
        values = {name: cell for name, cell in cells.items() if not names.is_private(name)}
        for name, value in values.items():
            if isinstance(value, str) and value.startswith("file://") and asked.may_show(name):
                raise InputError(
                    f"{quoted([name])} points to {quoted([value])}, and links are not followed. "
                    "Put the text in its place, or name the other variables with --input."
                )
        checks = [check for column in expected for check in _checks(cells.pop(column, None))]
        for check in checks:
            if any("{{" in text for text in check["values"]):
                labels.update(find_placeholders(" ".join(_answers([check])), variables))
                texts = {name: cell_text(values.get(name)) for name in variables}
                check["values"] = [fill(text, texts) for text in check["values"]]
        cells[expected[0]], cells[CHECKS] = _answers(checks), tuple(checks)
        return checks

    rows = table.map(read)
    kinds = {check["type"] if can_grade(check) else "" for checks in rows for check in checks}
    if max(map(len, rows)) > 1 or not (kinds <= {"equals"} or kinds <= _MENTIONS):
        table.metric = "assertions"
    elif kinds & _MENTIONS:
        table.metric = "contains"
    table.answer, table.inputs = expected[0], set(variables)
    if (labels := labels & set(variables)) and labels < set(variables):
        table.withheld.update(labels)
        table.notes.append(f"The assertions take their answers from {quoted(sorted(labels))}.")
    return "promptfoo"


def _answers(checks: list[Check]) -> list[str]:
    """The replies that a row's assertions ask for: none if they only forbid, or need a judge."""
    wanted = [check for check in checks if can_grade(check) and "not-" not in check["type"]]
    wanted = [check for check in wanted if check["type"] == "equals"] or wanted
    if len(wanted) == 1 and not wanted[0]["type"].endswith("-all"):
        return wanted[0]["values"]
    parts = [v for c in wanted for v in c["values"][: 1 if c["type"].endswith("-any") else None]]
    return [", ".join(dict.fromkeys(parts))] if parts else []


def can_grade(check: Check) -> bool:
    if check["type"] == "is-json":
        return not check["values"]
    is_link = any(value.startswith("file://") for value in check["values"])
    return bool(_ON_TEXT.fullmatch(check["type"]) and check["values"]) and not is_link


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _with_defaults(test: Cells, default: Mapping[str, Any]) -> Cells:
    if not isinstance(test.get("vars") or {}, Mapping):
        raise InputError(
            f"'vars' is {quoted([cell_text(test['vars'])])}, not names with values. "
            "Write each as name: value, with a plain space after the colon."
        )
    for key in ("vars", "options"):
        test[key] = {**_mapping(default.get(key)), **_mapping(test.get(key))}
    if default.get("assert") and not test["options"].get("disableDefaultAsserts"):
        test["assert"] = _listed(default["assert"]) + _listed(test.get("assert"))
    if "assert" in test:
        changes = {key: {**default, **test, **test["options"]}.get(key) for key in _CHANGES}
        test["assert"] = {"type": "assert-set", "assert": test["assert"], **changes}
    return test


def _rows(test: Cells, table: Table) -> Iterator[Cells]:
    """The rows of promptfoo's CSV form. A variable that lists texts gives one for each of them."""
    variables, options = test.pop("vars"), test.pop("options")
    expands = "assert" in test and not options.get("disableVarExpansion")
    lists = {
        name: value
        for name, value in variables.items()
        if expands and isinstance(value, list) and value and all(isinstance(v, str) for v in value)
    }
    limits.check_size(math.prod(map(len, lists.values())), limits.MAX_ROWS, "rows")
    for name, value in test.items():
        is_setting = name not in table.holders and ("assert" in test or name in _TEST_SETTINGS)
        variables.setdefault({"assert": "__expected"}.get(name, "__" * is_setting + name), value)
    return (variables | dict(zip(lists, row, strict=True)) for row in product(*lists.values()))


def _checks(cell: object) -> Iterator[Check]:
    """The assertions in an `__expected` cell or an `assert` list, but those on time and money."""
    for item in _listed(cell):
        if not isinstance(item, dict) or not item.keys() & {"type", "$ref"}:
            found = _ASSERTION.fullmatch(text := cell_text(item))
            is_typed = found and (found["value"] is not None or "-" in found["type"])
            item = found.groupdict() if found and is_typed else {"type": "equals", "value": text}
        kind, value = cell_text(item.get("type", "$ref")).lower(), item.get("value")
        if kind == "assert-set" or _ON_TEXT.fullmatch(kind):
            yield from (Check(type=key, values=[]) for key in _CHANGES if item.get(key))
        if kind == "assert-set":
            yield from _checks(item.get("assert"))
        elif kind not in ("latency", "cost") and (kind != "equals" or cell_text(value)):
            values = _split(value) if kind.endswith(("-any", "-all")) else [value]
            yield Check(type=kind, values=list(filter(None, map(cell_text, values))))


def _listed(cell: object) -> list[Any]:
    value = simplify(cell)
    return value if isinstance(value, list) else [value]


def _split(value: Any) -> list[Any]:
    """A list, or the values between commas. Double quotes keep a comma inside one."""
    try:
        rows = csv.reader([cell_text(value)], skipinitialspace=True)
        return value if isinstance(value, list) else next(rows, [])
    except csv.Error:
        return cell_text(value).split(",")

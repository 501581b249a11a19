"""A run's metric in a promptfoo config: promptfoo's own assertion, or else a call of the metric."""

import json
import re
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

from presto_prompt._data.example import Example
from presto_prompt._metrics.structured import bare_label
from presto_prompt._prompt.template import format_inputs
from presto_prompt._report.nunjucks import literal, variable_names
from presto_prompt._run.record import Details

_UNTHINK = (
    r"text = text.replace(/^[^]*?(?:[<[◁]\/[\w:]*(?:think|thought|reasoning)\w*[>\]▷]"
    r"|<channel\|>|final<\|message\|>|assistantfinal)\s*/i, '');"
)
_UNFENCE = r"text = text.replace(/^```\w*\s*|\s*```$/g, '');"
_FOLD = r"text = text.trim().toLowerCase().replace(/\s*[.。]$/, '');"
_NEEDING_LABELS = ("contains", "number")


class Grading:
    def __init__(self, details: Details, open_rows: Sequence[Example]) -> None:
        self._metric = metric = details.metric
        self._columns, self._open_rows = details.baseline.template.columns, open_rows
        self._is_lost = metric.is_function and ":" not in metric.name  # It has no name to import.
        self._name = "" if metric.is_function else metric.name.partition(":")[0]
        is_a_class = self._name in ("exact", "balanced", "strict") and details.classes
        self._equals = self._is_lost or bool(is_a_class and not metric.answer_field)
        self._is_python = not self._equals and self._name != "judge"

    def for_all(self) -> dict[str, Any]:
        """The part of the config that holds for every row."""
        if not self._is_python:
            return {"defaultTest": {"options": {"transform": self._transform()}}}
        rows = self._open_rows if self._name in _NEEDING_LABELS else ()
        field = self._metric.answer_field
        labels = Counter(bare_label(answer, field) for row in rows for answer in row.answers)
        call = (
            "from presto_prompt.promptfoo import grade\n"
            f"return grade(output, context, metric={self._metric.name!r}, answer_field={field!r}, "
            f"columns={list(self._columns)!r}, labels={dict(labels)!r})"
        )
        python = json.dumps(sys.executable, ensure_ascii=False)
        assertion = {"type": "python", "value": literal(call), "metric": self._name or "function"}
        return {
            "env": {"PROMPTFOO_PYTHON": f"{{{{ env.PROMPTFOO_PYTHON | default({python}) }}}}"},
            "defaultTest": {"options": {}, "assert": [assertion]},
        }

    def of(self, row: Example) -> dict[str, Any]:
        """The row's own part of its test, which any one of its accepted answers satisfies."""
        if self._is_python:
            checks = {"checks": list(row.checks)} if row.checks else {}
            return {"metadata": {"answers": list(row.answers), **checks}}
        labels = [bare_label(answer, self._metric.answer_field) for answer in row.answers]
        if not self._equals:
            rubric = self._metric.rubric or "The reply gives the same answer as a reference answer."
            names = variable_names(self._columns)
            inputs = format_inputs({name: f"{{{{ {name} }}}}" for name in row.inputs})
            if any(names.get(name) != name for name in row.inputs):
                inputs = literal(format_inputs(row.inputs))
            lines = [literal(rubric), f"Input: {inputs}"]
            lines += [literal(f"Reference answer: {label}") for label in labels]
            return {"assert": [{"type": "llm-rubric", "value": "\n".join(lines)}]}
        if self._name != "strict":
            labels = [re.sub(r"\s*[.。]$", "", label.lower()) for label in labels]
        equals: list[Any] = [{"type": "equals", "value": literal(label)} for label in labels]
        if len(equals) > 1:
            equals = [{"type": "assert-set", "threshold": 0.5 / len(equals), "assert": equals}]
        return {"assert": equals}

    def notes(self) -> list[str]:
        notes = {
            "Grading needs presto-prompt. On another machine, set PROMPTFOO_PYTHON to a Python "
            "that has it.": self._is_python,
            "Your metric is a Python function. These assertions compare with the label.": (
                self._is_lost
            ),
            "promptfoo words the judge's request in its own way, so scores can differ.": (
                self._name == "judge"
            ),
            "promptfoo's pass rate does not weight the classes.": self._name == "balanced",
        }
        return list(filter(notes.get, notes))

    def _transform(self) -> str:
        """JavaScript that reduces a reply to what is compared."""
        lines = [
            "let text = (typeof output === 'string' ? output : JSON.stringify(output)).trim();",
            _UNTHINK,
        ]
        if field := self._metric.answer_field:
            path = "".join(f"[{json.dumps(key)}]" for key in re.findall(r"[^.\[\]]+", field))
            lines.append(_UNFENCE)
            lines.append(f"try {{ text = JSON.parse(text){path} ?? ''; }} catch {{ text = ''; }}")
            lines.append("if (typeof text !== 'string') text = JSON.stringify(text);")
        if self._equals and self._name != "strict":
            lines.append(_FOLD)
        return "\n".join([*lines, "return text;"])

"""A run's metric as promptfoo assertions: a transform of the reply, then a check for each row."""

import json
import re
from typing import Any

from presto_prompt._metrics import choices, numbers
from presto_prompt._metrics.marks import worked_answer
from presto_prompt._metrics.structured import bare_label, parse_json
from presto_prompt._report.nunjucks import literal
from presto_prompt._run.record import Details

_UNFENCE = r"text = text.replace(/^```\w*\s*|\s*```$/g, '');"
_UNTHINK = r"text = text.replace(/^[^]*?<\/[\w:]*(?:think|thought)\w*>\s*/i, '');"
_FOLD = r"text = text.trim().toLowerCase().replace(/\s*[.。]$/, '');"
_LETTER = (
    r"text = text.match(/(?:^\W*|\(|answer(?: is)?\W+)([a-z])(?![\w ])/i)?.[1].toLowerCase() ?? '';"
)
_LAST_NUMBER = r"text = text.replaceAll(',', '').match(/-?\d*\.?\d+(?:e[-+]?\d+)?/gi)?.pop() ?? '';"
_BY_WORDS = ("f1", "chrf", "set", "ordered")


class Grading:
    def __init__(self, details: Details) -> None:
        metric = details.metric
        self._name, _, self._argument = str(metric.name).partition(":")
        if metric.is_function:
            self._name, self._argument = "function", ""
        self._field: str | None = metric.answer_field
        self._rubric: str | None = metric.rubric
        self._folds = self._name in ("exact", "balanced", "function") or (
            self._name == "regex" and bool(self._argument)
        )

    def transform(self) -> str:
        """JavaScript that reduces a reply to what is compared."""
        lines = [
            "let text = (typeof output === 'string' ? output : JSON.stringify(output)).trim();",
            _UNTHINK,
        ]
        if self._field or self._name == "json":
            lines.append(_UNFENCE)
        if self._field:
            path = "".join(f"[{json.dumps(key)}]" for key in re.findall(r"[^.\[\]]+", self._field))
            lines.append(f"try {{ text = JSON.parse(text){path} ?? ''; }} catch {{ text = ''; }}")
            lines.append("if (typeof text !== 'string') text = JSON.stringify(text);")
        if self._name == "regex" and self._argument:
            pattern = json.dumps(self._argument.replace("(?P<", "(?<").removeprefix("(?i)"))
            flags = "i" if self._argument.startswith("(?i)") else ""
            lines.append(f"const found = text.match(new RegExp({pattern}, '{flags}')) ?? [''];")
            lines.append("text = found.slice(1).find((group) => group !== undefined) ?? found[0];")
        last = _FOLD if self._folds else {"choice": _LETTER, "number": _LAST_NUMBER}.get(self._name)
        return "\n".join([*lines, *filter(None, [last]), "return text;"])

    def of(self, answers: list[str]) -> list[dict[str, Any]]:
        """The assertions for a row, which any one of its accepted answers satisfies."""
        labels = [bare_label(answer, self._field) for answer in answers]
        if self._name == "judge":
            rubric = self._rubric or "The reply gives the same answer as a reference answer."
            references = "".join(f"\nReference answer: {label}" for label in labels)
            return [{"type": "llm-rubric", "value": literal(rubric + references)}]
        checks = [self._check(label) for label in labels]
        if len(checks) <= 1:
            return checks
        return [{"type": "assert-set", "threshold": 0.5 / len(checks), "assert": checks}]

    def notes(self) -> list[str]:
        if self._name == "function":
            return ["Your metric is a Python function. These assertions compare with the label."]
        if self._name == "assertions":
            return ["These assertions compare with the label. Keep those of your own tests."]
        if self._name in ("final", "math"):
            return [f"promptfoo has no {self._name}. These assertions look for the label instead."]
        if self._name in ("number", "choice", "json"):
            return [f"These assertions read replies more simply than {self._name} does."]
        if self._name in _BY_WORDS:
            return [f"promptfoo has no {self._name}. These assertions use ROUGE-1 instead."]
        return []

    def _check(self, label: str) -> dict[str, Any]:
        if self._folds:
            return {"type": "equals", "value": literal(re.sub(r"\s*[.。]$", "", label.lower()))}
        if self._name in _BY_WORDS:
            return {"type": "rouge-n", "value": literal(label), "threshold": 0.5}
        match self._name:
            case "json":
                return {"type": "equals", "value": _json_value(label)}
            case "choice":
                return {"type": "equals", "value": choices.of_label(label)}
            case "number":
                return {"type": "javascript", "value": self._near(label)}
            case "final" | "math":
                return {"type": "icontains", "value": literal(worked_answer(label) or label)}
        kind = {"contains": "icontains", "regex": "regex"}.get(self._name, "equals")
        return {"type": kind, "value": literal(label)}

    def _near(self, label: str) -> str:
        if (number := numbers.of_label(label)) is None:
            return "false"
        wanted, tolerance = float(number), float(self._argument.rstrip("%") or 0)
        if self._argument.endswith("%"):
            tolerance *= abs(wanted) / 100
        return f"Math.abs(parseFloat(output) - ({wanted!r})) <= {tolerance!r}"


def _json_value(label: str) -> object:
    """An object is compared field by field. promptfoo would load files named in an array."""
    value = parse_json(label)
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=float)
    return json.loads(text) if isinstance(value, dict) and "file://" not in text else literal(text)

"""DSPy examples as presto's rows, and each predictor's own view of them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import dspy
from pydantic_core import to_jsonable_python

from presto_prompt._data.example import Example
from presto_prompt._data.readers.cells import cell_text
from presto_prompt._errors import InputError
from presto_prompt._prompt.template import format_inputs

INPUT, OUTPUT = "input", "output"
_LONGEST_FIELD = 600  # Retrieved passages would crowd out the white box's other exemplars.


class Rows:
    """A row holds its example's inputs as one text, by which the example is found again."""

    def __init__(
        self, trainset: Sequence[dspy.Example], valset: Sequence[dspy.Example] | None
    ) -> None:
        self.examples: dict[str, dspy.Example] = {}
        self.test = None if valset is None else self._add(valset, "valset")
        self.train = self._add(trainset, "trainset")

    def _add(self, examples: Sequence[dspy.Example], name: str) -> list[dict[str, str]]:
        if not examples:
            raise InputError(f"{name} is empty. Give it a list of dspy.Example.")
        rows = []
        for number, example in enumerate(examples):
            try:
                inputs, labels = example.inputs(), example.labels()
            except (AttributeError, ValueError) as error:
                raise InputError(
                    f"{name}[{number}] has no input fields. "
                    'Write it as dspy.Example(question=..., answer=...).with_inputs("question").'
                ) from error
            row = {INPUT: cell_text(as_text(inputs.toDict())), OUTPUT: as_text(labels.toDict())}
            self.examples.setdefault(row[INPUT], example)
            rows.append(row)
        return rows


def as_text(fields: Mapping[str, Any], longest: int | None = None) -> str:
    return format_inputs({name: _spelt(value)[:longest] for name, value in fields.items()})


def seen_by(
    predictor: dspy.Predict, example: dspy.Example, call: tuple[Any, Any] | None
) -> Example | None:
    """The predictor's inputs and outputs on this example, with labels in place of its answers."""
    signature, known = predictor.signature, example.toDict()
    inputs, outputs = call or (known, {})
    names = [name for name in signature.output_fields if name != "reasoning"] or ["reasoning"]
    outputs = outputs | example.labels().toDict()
    inputs = {name: inputs[name] for name in signature.input_fields if name in inputs}
    outputs = {name: outputs[name] for name in names if name in outputs}
    if not inputs or not outputs:
        return None
    return Example({INPUT: as_text(inputs, _LONGEST_FIELD)}, (as_text(outputs, _LONGEST_FIELD),))


def _spelt(value: object) -> str:
    plain = to_jsonable_python(value, serialize_unknown=True, bytes_mode="base64")
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)

"""The data sets of evaluation tools, which differ mostly in what they call two columns."""

import re
from dataclasses import dataclass

from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.readers import names, nested
from presto_prompt._data.readers.table import Table

_PREFIXED = re.compile(r"(input|output|reference|expectation|metadata)s?[._ ](.+)", re.IGNORECASE)


@dataclass(frozen=True)
class Export:
    """`others` lists the tool's further columns, which are neither inputs nor labels.

    With `json_cells`, its CSV files hold each value as JSON. Where other people use the same
    names, that is believed only of a file with a `dataset_id` or with every label in quotes.
    """

    input: str
    answer: str
    others: str = ""
    json_cells: bool = False

    def __call__(self, table: Table, asked: Asked) -> bool:
        found = {names.plain(name): name for name in (*table.holders.values(), *table.columns)}
        question, answer = found.get(self.input), found.get(names.plain(self.answer))
        if question is None or answer is None:
            return False
        table.withheld.update(found[name] for name in self.others.split() if name in found)
        if not names.is_output(answer):
            table.answer_column = answer
        is_quoted = _holds_json(table, question, '{["') and _holds_json(table, answer, '"')
        has_json_cells = self.json_cells or is_quoted or "dataset_id" in found
        for column in (question, answer):
            if has_json_cells and _holds_json(table, column, '{["'):
                _decode(table, column)
        return True


def _holds_json(table: Table, column: str, openings: str) -> bool:
    sample = table.sample(column)
    texts = [cell for cell in sample if isinstance(cell, str)]
    return 2 * sum(nested.parsed(text, openings) != text for text in texts) > len(sample)


def _decode(table: Table, column: str) -> None:
    """Objects stay text unless they turn out to be wrappers, so that their spelling is kept."""
    table.json_columns.add(column)
    for _, cells in table.rows:
        cells[column] = nested.parsed(cells.get(column), '"')


def prefixed_columns(table: Table, asked: Asked) -> bool:
    """Wrappers that a spreadsheet flattened, as in `inputs.question` and `output_answer`."""
    if any(names.is_input(name) or names.is_companion(name) for name in table.columns):
        return False
    sides: dict[str, dict[str, str]] = {}
    for match in filter(None, map(_PREFIXED.fullmatch, table.columns)):
        if match[0] not in table.holders:
            sides.setdefault(match[1].lower(), {})[match[0]] = match[2]
    answers = sides.get("expectation") or sides.get("reference") or sides.get("output")
    if "input" not in sides or not answers:
        return False
    for column, field in sides.pop("input").items():
        if not asked.shows(column) and field not in table.columns:
            table.rename(column, field)
            column = field
        table.input_columns.append(column)
    table.withheld.update(name for side in sides.values() if side is not answers for name in side)
    if len(answers) == 1:
        table.answer_column = next(iter(answers))
    return True

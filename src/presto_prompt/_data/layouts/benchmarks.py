"""The layouts of SQuAD and BIG-bench."""

from collections.abc import Iterator, Mapping
from functools import partial

from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.readers import nested
from presto_prompt._data.readers.cells import cell_text
from presto_prompt._data.readers.records import reshape
from presto_prompt._data.readers.table import Cells, Table
from presto_prompt._errors import InputError


def squad(table: Table, asked: Asked) -> str | None:
    """Articles hold paragraphs, which hold questions. Each question becomes a row."""
    for column, sign in (("paragraphs", "qas"), ("qas", "question")):
        first = nested.parsed(next(iter(table.sample(column)), None))
        if isinstance(first, list) and any(isinstance(i, Mapping) and sign in i for i in first):
            reshape(table, partial(_one_for_each, column))
            table.rows = list(enumerate((cells for _, cells in table.rows), 1))
            table.unit = "question"
            table.withheld.update(("title", "is_impossible", "plausible_answers"))
    return "SQuAD" if {"context", "question", "answers"} <= set(table.columns) else None


def _one_for_each(column: str, cells: Cells) -> Iterator[Cells]:
    items = nested.parsed(cells.pop(column, None)) or []
    return (cells | dict(item) for item in items if isinstance(item, Mapping))


def big_bench(table: Table, asked: Asked) -> str | None:
    """`target_scores` scores each option, and the best are the answers."""
    if "target_scores" not in table.columns:
        return "BIG-bench" if table.document.keys() >= {"metrics", "keywords"} else None
    table.withheld.update(("target_scores", "comment"))
    if "target" in table.columns and all(cells.get("target") for _, cells in table.rows):
        return "BIG-bench"
    reshape(table, lambda cells: [_scored(cells)])
    table.answer = "target"
    table.system = cell_text(table.document.get("task_prefix")) or None
    if table.document.get("append_choices_to_input") is False:
        table.withheld.add("choices")
    if asked.output == "target_scores":
        table.rename({"target": "target_scores"})
    return "BIG-bench"


def _scored(cells: Cells) -> Cells:
    scores = nested.parsed(cells.pop("target_scores", None)) or {}
    # Parquet gives every row every key, with nothing under those of other rows.
    if isinstance(scores, Mapping):
        scores = {option: score for option, score in scores.items() if score is not None}
    if not isinstance(scores, dict) or not all(isinstance(s, int | float) for s in scores.values()):
        raise InputError(
            '"target_scores" must give each option a number, as in {"yes": 1, "no": 0}.'
        )
    best = max(scores.values(), default=0)
    answers = [option for option, score in scores.items() if score == best and best > 0]
    # Files often list the right option first, so their order must not reach the model.
    return cells | {"choices": sorted(scores) or None, "target": cells.get("target") or answers}

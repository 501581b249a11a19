"""The layouts of SQuAD and BIG-bench."""

from collections.abc import Iterator, Mapping
from typing import Any

from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.readers import nested
from presto_prompt._data.readers.cells import cell_text
from presto_prompt._data.readers.records import reshape
from presto_prompt._data.readers.table import Table
from presto_prompt._errors import InputError


def squad(table: Table, asked: Asked) -> str | None:
    """Articles hold paragraphs, which hold questions. Each question becomes a row."""
    paragraphs = [item for cell in table.sample("paragraphs")[:1] for item in _objects(cell)]
    if not any("qas" in item for item in paragraphs) and not {"context", "qas"} <= {*table.columns}:
        return "SQuAD" if {"context", "question", "answers"} <= set(table.columns) else None
    reshape(table, _questions)
    table.unit = "question"
    table.rows = list(enumerate((cells for _, cells in table.rows), 1))
    table.withheld.add("title")
    return "SQuAD"


def _questions(article: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for paragraph in _objects(article.get("paragraphs")) or [article]:
        for asked in _objects(paragraph.get("qas")):
            yield {
                "id": asked.get("id"),
                "title": article.get("title"),
                "context": paragraph.get("context"),
                "question": asked.get("question"),
                "answers": asked.get("answers"),
            }


def _objects(cell: Any) -> list[Mapping[str, Any]]:
    items = nested.parsed(cell)
    return [item for item in items if isinstance(item, Mapping)] if isinstance(items, list) else []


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


def _scored(cells: dict[str, Any]) -> dict[str, Any]:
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

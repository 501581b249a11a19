"""`task.json`: all that is decided before the first call. A run resumes from it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from presto_prompt import _images
from presto_prompt._data.copies import cluster_numbers
from presto_prompt._data.example import Example
from presto_prompt._data.exemplars import all_labels
from presto_prompt._data.logs import LoggedReply, apart_from
from presto_prompt._data.personal import Privacy
from presto_prompt._data.splits import Splits
from presto_prompt._prompt.bank import Bank
from presto_prompt._prompt.demos import Demo
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._prompt.template import Template, format_inputs
from presto_prompt._stored import Stored, StoredPrompt, reading, stored_as
from presto_prompt._task.banks import fit_bank
from presto_prompt._task.roles import Roles
from presto_prompt._task.rows import OpenRows
from presto_prompt._task.sources import Sources

FILE_NAME = "task.json"
FORMAT_VERSION = 1


def _row_from_json(value: Mapping[str, Any]) -> Example:
    values: dict[str, Any] = {n: tuple(v) if isinstance(v, list) else v for n, v in value.items()}
    return Example(**values)


def _row_to_json(row: Example) -> dict[str, Any]:
    values = ((field, getattr(row, field.name)) for field in fields(row))
    return {field.name: value for field, value in values if value != field.default}


Row = Annotated[Example, stored_as(Example, _row_from_json, _row_to_json)]
Logged = Annotated[
    LoggedReply,
    stored_as(
        LoggedReply,
        lambda value: LoggedReply(**value | {"row": _row_from_json(value["row"])}),
        lambda logged: vars(logged) | {"row": _row_to_json(logged.row)},
    ),
]


class Origin(Stored):
    """What a task was prepared from. A command that resumes the run must give the same."""

    settings: dict[str, Any]  # by the name that the user knows
    files: str | None  # a hash of the examples' bytes; None for rows from Python or with images
    rows: str  # a hash of the rows, which a file that was only saved again still has


class Learnt(Stored):
    """The rows that the baseline has learnt from, which are never tested on."""

    rows: list[Row] = []
    families: list[str] = []  # of those that only their hash is known of


class Task(Stored):
    version: int = FORMAT_VERSION
    origin: Origin
    exemplars: list[Row]
    search: list[Row]
    test: list[Row]
    test_clusters: list[int]
    log: list[Logged] = []  # on any row, so only `open_log` may be shown to a model
    roles: Roles
    learnt: Learnt
    metric: str
    metric_explanation: str
    baseline: StoredPrompt
    variables: dict[str, str]
    candidates: list[str]  # the user's, without their prompt
    sources: Sources
    rewrites: bool  # whether written text may replace the user's words, and not only join them
    runtime: bool = False  # whether the app loads the prompt, which may then choose examples
    public: str | None  # the user's own words, whose values may ship; None if all may
    format_sentence: str  # asks for the answer's form, where one can be told
    guide_length: int  # the most characters that a guide may need
    max_length: int
    warnings: list[str]
    folds: list["Task"] = []  # of a small table, which has no `test`: each seals some of its rows
    fold: int | None = None  # its number from 1, if this task is a fold

    @classmethod
    def read(cls, folder: Path) -> "Task | None":
        if not (path := folder / FILE_NAME).is_file():
            return None
        _images.restore(folder)
        with reading(
            path, FORMAT_VERSION, "Restore it, or start again with another --out."
        ) as value:
            return cls.model_validate(value)

    def save(self, path: Path, indent: int | None = None) -> None:
        """With the rows' images beside it."""
        rows = (text for row in self.all_rows for text in row.inputs.values())
        _images.save([*rows, *self.baseline.turn_texts], path.parent)
        super().save(path, indent)

    @property
    def template(self) -> Template:
        return self.baseline.template

    @property
    def has_prompt(self) -> bool:
        return self.template.rule != "none"

    @property
    def own(self) -> Prompt:
        """The baseline without any guide or examples that an earlier run gave it."""
        return Prompt(self.template, self.baseline.instruction, self.baseline.others)

    @property
    def splits(self) -> Splits:
        """Its `test` has every row that the run tests, be it in a fold."""
        pairs = [p for f in self.folds for p in zip(f.test, f.test_clusters, strict=True)]
        pairs.sort(key=lambda pair: pair[0].family)
        test, clusters = [row for row, _ in pairs], [number for _, number in pairs]
        return Splits(
            self.exemplars, self.search, self.test or test, [], self.test_clusters or clusters
        )

    @property
    def all_rows(self) -> list[Example]:
        return list({row.key: row for row in self.open_rows + self.splits.test}.values())

    @cached_property
    def open_rows(self) -> list[Example]:
        """Every row but the sealed ones. Only these may steer a setting."""
        return self.exemplars + self.search

    @cached_property
    def open_log(self) -> list[LoggedReply]:
        """The logged replies that tell nothing of a sealed row."""
        return apart_from(self.test, self.log, self.open_rows)

    @property
    def rejected(self) -> list[LoggedReply]:
        return [logged for logged in self.open_log if not logged.is_approved]

    @property
    def read_rows(self) -> list[Example]:
        """All that a writer may read: the open rows, and rejected ones with their replies."""
        rejected = [replace(each.row, answers=(each.reply,)) for each in self.rejected]
        return self.open_rows + rejected

    @cached_property
    def rows(self) -> OpenRows:
        return OpenRows(self.open_rows)

    @cached_property
    def labels(self) -> list[str]:
        return all_labels(self.open_rows)

    @property
    def race_rows(self) -> list[Example]:
        return [self.open_rows[index] for index in self.roles.race]

    @cached_property
    def raced(self) -> frozenset[int]:
        return frozenset(self.roles.race)

    def may_show(self, index: int) -> bool:
        """Whether this open row may become a fixed example."""
        return index not in self.raced and self.privacy.can_show(self.open_rows[index])

    @cached_property
    def privacy(self) -> Privacy:
        return Privacy(self.read_rows, self.public or "", masks=self.public is not None)

    def demos(self, indices: Iterable[int]) -> tuple[Demo, ...]:
        """These open rows, as a prompt shows them."""
        return tuple(dict.fromkeys(demo_of(self.open_rows[i], self.privacy) for i in indices))

    @cached_property
    def bank(self) -> Bank | None:
        """Every open row that can be an example, if prompts may choose theirs for each input."""
        if not (self.runtime and self.roles.examples):
            return None
        showable = (i for i, row in enumerate(self.open_rows) if self.privacy.can_show(row))
        return fit_bank(self.demos(showable))

    @property
    def banks(self) -> list[Bank]:
        """This task's, and any that the baseline has from an earlier run."""
        earlier = self.baseline.nearest
        return [bank for bank in (self.bank, earlier.bank if earlier else None) if bank]

    def copies_of(self, row: Example) -> Collection[str]:
        """The questions of an open row, its near-copies and its group, which would give it away."""
        return self._copies.get(row.key, ())

    @cached_property
    def _copies(self) -> dict[str, set[str]]:
        rows = self.all_rows if self.folds else self.open_rows
        clusters, questions = cluster_numbers(rows), defaultdict(set)
        for row, number in zip(rows, clusters, strict=True):
            questions[number].add(format_inputs(self.privacy.masked(row).inputs))
        return {row.key: questions[n] for row, n in zip(rows, clusters, strict=True)}

    def shown_in(self, prompt: Prompt) -> set[int]:
        """The open rows that stand in the prompt as examples."""
        return {i for demo in prompt.examples for i in self._by_question.get(demo.question, ())}

    @cached_property
    def _by_question(self) -> dict[str, list[int]]:
        """Rows that differ only in personal data share one."""
        indices: dict[str, list[int]] = {}
        for index, row in enumerate(self.open_rows):
            indices.setdefault(format_inputs(self.privacy.masked(row).inputs), []).append(index)
        return indices


def demo_of(row: Example, privacy: Privacy) -> Demo:
    row = privacy.masked(row)
    return Demo.of(row.inputs, row.answers[0])

"""What the user said about the columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from presto_prompt._data.readers import names, nested
from presto_prompt._data.readers.table import Table
from presto_prompt._prompt.marks import SingleBraced


@dataclass(frozen=True)
class Asked:
    """The names given to --input, --output, --notes and --group, and the prompt's placeholders."""

    inputs: Sequence[str]
    output: str | None
    notes: str | None
    group: str | None
    placeholders: Sequence[str]
    whole_answers: bool
    steps: bool | None = None  # whether each turn of an agent is a row; None leaves it to the file

    @property
    def shown(self) -> Sequence[str]:
        """The names of what the model must see. Those in single braces may be only text."""
        return self.inputs or [n for n in self.placeholders if not isinstance(n, SingleBraced)]

    def shows(self, column: str) -> bool:
        named = self.inputs or self.placeholders
        return column.casefold() in (name.strip().casefold() for name in named)

    def may_show(self, column: str) -> bool:
        return not self.shown or self.shows(column)

    def answer_in(self, table: Table, besides: Sequence[str] = ()) -> str | None:
        """The answer column, if the user or the layout names it, or only one has a usual name."""
        if self.output:
            alike = (name for name in table.columns if name.casefold() == self.output.casefold())
            return self.output if self.output in table.columns else next(alike, None)
        taken = (*besides, *self.shown, *table.withheld, self.notes, self.group)
        usual = [name for name in table.columns if name not in taken and names.is_output(name)]
        return table.answer or (usual[0] if len(usual) == 1 else None)

    def with_paths_lifted(self, table: Table) -> "Asked":
        """Give each dotted path a column. An input's is named by its last step, if that is free."""
        for path in filter(None, (self.output, self.notes, self.group, *self.placeholders)):
            if path not in table.columns:
                nested.lift(table, path, path)
        inputs = []
        for path in self.inputs:
            last = path.rpartition(".")[2]
            name = last if last not in table.columns and last[:1].isalpha() else path
            is_lifted = path not in table.columns and nested.lift(table, path, name)
            inputs.append(name if is_lifted else path)
        return replace(self, inputs=inputs)

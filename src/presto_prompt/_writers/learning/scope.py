"""What a job's writers may learn from, and how long its prompts may grow."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from presto_prompt._data.splits import Splits
from presto_prompt._eval.program import Prompt
from presto_prompt._task.additions import example_block
from presto_prompt._task.template import Template, format_inputs
from presto_prompt._writers.learning.roles import Roles, assign_roles
from presto_prompt._writers.learning.rows import OpenRows

_GUIDE = 1500  # characters, and more for each topic
_GUIDE_PER_TOPIC = 250
_MOST_GUIDE = 24_000
_RULES = 2500
_GROWTH_OF_EXAMPLES = 2


@dataclass(frozen=True)
class Learning:
    splits: Splits
    template: Template
    grow: Collection[str]
    has_proposer: bool
    seed: int
    held: tuple[int, ...] = ()  # rows that the baseline holds as examples

    @cached_property
    def rows(self) -> OpenRows:
        return OpenRows(self.splits.exemplars + self.splits.search)

    @property
    def drafts(self) -> bool:
        return self.has_proposer and "rewrites" in self.grow

    @property
    def writes_rules(self) -> bool:
        return self.has_proposer and "repairs" in self.grow

    @property
    def practises(self) -> bool:
        """Whether the leader is run on further rows, to learn from its mistakes."""
        return self.writes_rules or "examples" in self.grow

    @cached_property
    def roles(self) -> Roles:
        exemplars, searched = len(self.splits.exemplars), len(self.splits.search)
        if not self.practises:
            race = [p for p in range(exemplars, exemplars + searched) if p not in self.held]
            return Roles((), race, [])
        return assign_roles(
            self.rows,
            exemplars,
            self.may_show,
            self.seed,
            held=self.held,
        )

    def may_show(self, place: int) -> bool:
        """Whether the row can be an example. Its text must not pass for the prompt's markup."""
        row, baseline = self.rows.rows[place], self.template.baseline
        if "examples" not in self.grow or not row.answers:
            return False
        text = f"{baseline}\n{format_inputs(row.inputs)}\n{row.answers[0]}"
        return self.template.objection(text, len(text)) is None

    @property
    def examples(self) -> Prompt:
        """The first examples, inline."""
        rows = [self.rows.rows[place] for place in self.roles.examples]
        return Prompt(example_block(rows, self.template))

    @property
    def guide_length(self) -> int:
        """The most characters that a guide may need."""
        if not self.drafts:
            return 0
        return min(_MOST_GUIDE, _GUIDE + _GUIDE_PER_TOPIC * len(self.rows.by_topic))

    @property
    def added_length(self) -> int:
        """The characters by which the default length limit grows."""
        rules = _RULES if self.writes_rules else 0
        return self.guide_length + rules + _GROWTH_OF_EXAMPLES * self.examples.length

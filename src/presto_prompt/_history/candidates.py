"""The one store of a search's candidates. They join in rounds, and keep their numbers for good."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from presto_prompt._eval.program import Prompt
from presto_prompt._whitebox.pool.pool import Pool

Origin = Literal[
    "prompt", "given", "addition", "pool", "draft", "rewrite", "repair", "proposer", "whitebox"
]
"""An addition is the user's prompt or candidate, with the format or examples added."""

FIRST_POOL = ""
"""In place of a file's name: the pool that the run starts from."""


@dataclass(frozen=True)
class Candidate:
    """The target reads `text` and `turns`, which a `Composer` makes from the other fields."""

    text: str
    origin: Origin
    instruction: str
    guide: str = ""  # what each label or key means, and the answers' conventions
    rules: tuple[str, ...] = ()  # learnt from mistakes
    has_format: bool = False
    examples: tuple[int, ...] = ()  # by their place among the open rows
    as_turns: bool = False  # whether the examples are chat turns, and not part of `text`
    turns: tuple[str, ...] = ()
    others: tuple[tuple[str, str], ...] = ()  # new texts of the other named parts
    view: int | None = None  # the one that it was written from, if more can be drawn there
    parent: int | None = None  # the candidate that it was made from
    is_edit: bool = False  # whether it only adds to its parent, and should score much the same

    @classmethod
    def plain(cls, text: str, origin: Origin) -> "Candidate":
        return cls(text, origin, text)

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "Candidate":
        tuples = {name: tuple(part) for name, part in value.items() if isinstance(part, list)}
        others = tuple(map(tuple, value.get("others", ())))
        return cls(**{**value, **tuples, "others": others})

    @property
    def parts(self) -> str:
        """What it is made of, in a few words."""
        is_users = self.origin in ("prompt", "given", "addition", "draft")
        parts = ["the prompt" if is_users else "a written instruction"]
        if self.guide:
            parts.append("a guide")
        if self.rules:
            parts.append(f"{len(self.rules)} rules" if len(self.rules) > 1 else "a rule")
        if self.examples:
            parts.append(f"{len(self.examples)} examples {'as turns' if self.turns else 'inline'}")
        if self.has_format:
            parts.append("the format")
        return " + ".join([*parts, *(f"a new {name}" for name, _ in self.others)])

    @property
    def prompt(self) -> Prompt:
        return Prompt(self.text, self.turns, self.others)


@dataclass
class Round:
    """Candidates that were written together."""

    candidates: list[Candidate] = field(default_factory=list)
    pools: dict[str, list[int]] = field(default_factory=dict)
    """By a pool's file, the candidate that each of its instructions became, or -1 for none."""
    cleaned: Counter[str] = field(default_factory=Counter)
    """How many written texts were mended, merged or left out, by the reason."""
    likelihoods: dict[str, float] = field(default_factory=dict)
    """By instruction, the white box's mean log-likelihood of a few right answers."""
    rows_read: int = 0
    """How many rows the leader was run on, to find its mistakes."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the report, on what was read and learnt."""
    turns_sample: dict[str, float] | None = None
    """The `score` of examples as turns, and the `leader`'s, on so many `rows`."""

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"candidates": list(map(asdict, self.candidates))}

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "Round":
        fields = {name: value[name] for name in vars(cls()) if name in value}
        fields["candidates"] = list(map(Candidate.from_json, value["candidates"]))
        fields["cleaned"] = Counter(value["cleaned"])
        return cls(**fields)


class Candidates(list[Candidate]):
    """By number, with the soft prompts that gave them. `open_pool` finds a round's pools."""

    def __init__(self, open_pool: Callable[[str], Pool] | None = None) -> None:
        super().__init__()
        self._open_pool = open_pool
        self.texts: list[str] = []
        self.rounds: list[Round] = []
        self.group: np.ndarray | None = None  # (N,) over the soft prompts of every round
        self.features: np.ndarray | None = None  # (N, width)

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> "Candidates":
        """Exactly as they were written, for a study or a replay."""
        candidates = cls()
        candidates.add_round(Round([Candidate.plain(text, "pool") for text in texts]))
        return candidates

    def hints(self) -> np.ndarray | None:
        """(M,) the likelihood of each one's instruction, or NaN. None where none has one."""
        known = self.rounds[0].likelihoods if self.rounds else {}
        return np.array([known.get(c.instruction, np.nan) for c in self]) if known else None

    def add(self, candidate: Candidate) -> int:
        self.append(candidate)
        self.texts.append(candidate.text)
        return len(self) - 1

    def add_round(self, round: Round) -> None:
        self.rounds.append(round)
        for candidate in round.candidates:
            self.add(candidate)
        for file, numbers in round.pools.items():
            assert self._open_pool is not None
            self._add_soft_prompts(self._open_pool(file), np.array(numbers))

    def _add_soft_prompts(self, pool: Pool, numbers: np.ndarray) -> None:
        group = numbers[pool.group]
        if not (kept := group >= 0).any():
            return
        features = pool.features if kept.all() else pool.features[kept]
        if self.group is None or self.features is None:
            self.group, self.features = group[kept], features
        else:
            self.group = np.concatenate([self.group, group[kept]])
            self.features = np.concatenate([self.features, features])

"""The instructions in the running: the user's prompt, their list, and the pool's."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np

from presto_prompt._errors import InputError
from presto_prompt._pool.pool import Pool
from presto_prompt._task.example import Example, fold
from presto_prompt._task.prompt_file import read_text
from presto_prompt._task.template import Template

_SHORTEST_QUOTE = 20


@dataclass(frozen=True)
class Candidates:
    """The `given` first ones are the user's. `group` and `features` cover the pool's.

    `written` has the origin of each that the search added. It grows, and `instructions` with it.
    """

    instructions: list[str]
    given: int
    group: np.ndarray | None = None
    features: np.ndarray | None = None
    written: Mapping[int, str] = field(default_factory=dict)


def given_instructions(
    source: str | PathLike[str] | Sequence[str] | None, template: Template, max_length: int
) -> list[str]:
    """The user's prompt, if there is one, then their other candidates."""
    lines: Sequence[str] = []
    if isinstance(source, str | PathLike):
        text = read_text(Path(source).expanduser(), "candidates", "--candidates")
        lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    elif source is not None:
        lines = list(source)
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise InputError(f"Candidate {number} is a {type(line).__name__}. Give each as a str.")
        if objection := template.objection(line.strip(), max_length):
            raise InputError(f"Candidate {number} cannot be used: {objection}. Mend or remove it.")
    own = [] if template.rule == "none" else [template.baseline]
    return list(dict.fromkeys(own + [line.strip() for line in lines if line.strip()]))


def with_pool(
    given: list[str], pool: Pool, template: Template, max_length: int
) -> tuple[Candidates, Counter[str]]:
    """-> all candidates, and how many of the pool's instructions were left out, by reason."""
    instructions = list(given)
    number = np.full(len(pool.instructions), -1)
    left_out: Counter[str] = Counter()
    for index, text in enumerate(pool.instructions):
        if not any(map(str.isalnum, text)):
            left_out["empty"] += 1
        elif text in given:
            left_out["already given"] += 1
        elif template.objection(text, max_length):
            left_out["over --max-length" if len(text) > max_length else "unfit for the prompt"] += 1
        else:
            number[index] = len(instructions)
            instructions.append(text)
    group = number[pool.group]
    if len(instructions) == len(given):
        return Candidates(instructions, len(given)), left_out
    features = pool.features if (group >= 0).all() else pool.features[group >= 0]
    return Candidates(instructions, len(given), group[group >= 0], features), left_out


def pool_health(pool: Pool, left_out: Mapping[str, int]) -> str:
    sizes = pool.sizes
    health = (
        f"{len(pool.group):,} soft prompts gave {len(sizes):,} distinct "
        f"instruction{'s' * (len(sizes) != 1)}; the largest preimage holds {sizes.max():,}."
    )
    if left_out:
        health += f" Left out: {', '.join(f'{n:,} {why}' for why, n in left_out.items())}."
    if len(sizes) < min(5, len(pool.group)):
        health += " That leaves little choice: try another --seed, --view or --whitebox."
    return health


def quotes_a_row(instruction: str, rows: Sequence[Example]) -> bool:
    texts = (fold(text) for row in rows for text in row.inputs.values())
    folded = fold(instruction)
    return any(len(text) >= _SHORTEST_QUOTE and text in folded for text in texts)

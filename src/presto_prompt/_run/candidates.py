"""The user's own candidates, and a sentence on the health of the others."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from presto_prompt._errors import InputError
from presto_prompt._pool.pool import Pool
from presto_prompt._task.prompt_file import read_text
from presto_prompt._task.template import Template

_KEPT = ("mended", "merged")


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


def pool_health(pool: Pool) -> str:
    sizes = pool.sizes
    health = (
        f"{len(pool.group):,} soft prompts gave {len(sizes):,} distinct "
        f"instruction{'s' * (len(sizes) != 1)}; the largest preimage holds {sizes.max():,}."
    )
    if len(sizes) < min(5, len(pool.group)):
        health += " That leaves little choice: try another --seed, --view or --whitebox."
    return health


def cleaning_summary(cleaned: Mapping[str, int]) -> str:
    """What became of the written texts. Empty if all were taken as they came."""
    kept = [f"{what.capitalize()}: {cleaned[what]:,}." for what in _KEPT if cleaned.get(what)]
    left_out = ", ".join(f"{n:,} {why}" for why, n in cleaned.items() if why not in _KEPT)
    return " ".join(kept + [f"Left out: {left_out}."] * bool(left_out))

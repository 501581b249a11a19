"""Read the user's own candidates."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from presto_prompt._errors import InputError
from presto_prompt._task.prompt_file import read_text
from presto_prompt._task.template import Template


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

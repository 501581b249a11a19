"""`presto init`: write a commented presto.toml for a file of examples."""

import json
import os
import shlex
from pathlib import Path
from typing import Annotated, Any

from presto_prompt._cli.options import Arguments, flags_of, option, run_folder, with_flags
from presto_prompt._errors import InputError
from presto_prompt._files import write_whole
from presto_prompt._report.text import printable
from presto_prompt._settings.file import USUAL_FILE, looks_like_a_key, with_prompts_read
from presto_prompt._settings.kinds import kinds_of
from presto_prompt._settings.settings import DEFAULT_MAX_CALLS, Reading, Scoring

_HEADING = """\
# Settings for presto. Each key is a flag's name with underscores, and a flag wins over its key.
# Paths start from this file's folder. An API key belongs in the environment, never here.
"""
# In the file's order: a key, its comment, and the value that it shows while it is not set.
_KEYS: dict[str, tuple[str, Any]] = {
    "examples": ("Your rows. `presto inspect` shows how they are read.", None),
    "input": ("The columns that the model reads.", None),
    "output": ("The column of right answers.", None),
    "target": ("The model that the prompt is for, as PROVIDER:NAME.", "openai:gpt-4.1-mini"),
    "base_url": ("For a server of your own or a gateway.", "http://localhost:8000/v1"),
    "api_key_env": ("The variable that holds that server's key.", "MY_SERVER_KEY"),
    "price": ("Dollars per million tokens in and out, if presto does not know them.", [0.4, 1.6]),
    "prompt_file": ("The prompt that you use today.", "prompt.txt"),
    "turns": ("Let examples be chat turns. It often pays, if your code can send them.", True),
    "metric": ("By default, chosen from the labels.", "exact"),
    "max_calls": ("A hard cap on calls.", DEFAULT_MAX_CALLS),
    "max_cost": ("A hard cap on dollars.", 0.5),
    "out": ("The folder of `presto optimize`, which `export` and `report` read.", None),
}
_ENDING = """
# A table holds one command's settings. Keep tables below all the keys above.
# [evaluate]
# min_score = 0.8
"""


@with_flags(kinds_of(Reading) | flags_of(*_KEYS, "prompt", "rubric", "judge"))
def init(
    given: Arguments,
    config: Annotated[
        Path, option(f"The file to write. Default: {USUAL_FILE}.", "FILE")
    ] = USUAL_FILE,
) -> None:
    """Write a commented presto.toml for a file of examples, with any flags that you give."""
    if "examples" not in given:
        raise InputError("Name your file of examples: presto init DATA.")
    if config.exists():
        raise InputError(f"{config} exists. Edit it, or name another file with --config.")
    if looks_like_a_key(given.get("api_key_env")):
        raise InputError("--api-key-env takes the name of a variable, never the key itself.")
    values = _columns(given) | {"out": run_folder(given)} | given
    write_whole(config, _text(values, config.parent).encode())

    command = "presto optimize"
    if config != USUAL_FILE:
        command += f" --config {shlex.quote(str(config))}"
    step = "See" if "target" in given else "Set target and prompt_file in it, then see"
    print(printable(f"Wrote {config}. {step} the plan and its price with: {command} --dry-run"))


def _columns(given: Arguments) -> Arguments:
    """The columns that were found, where naming them reads the same rows."""
    from presto_prompt._task.resolve import read_examples

    prompts = [with_prompts_read(given).get("prompt")]
    reading = {name: given[name] for name in given.keys() & kinds_of(Scoring)}
    found = read_examples(Scoring(**reading), given["examples"], prompts)
    if found.layout != "table" or found.output_column is None:
        return {}
    columns: Arguments = {"input": list(found.input_columns), "output": found.output_column}
    named = read_examples(Scoring(**reading | columns), given["examples"], prompts)
    return columns if named.examples == found.examples else {}


def _text(values: Arguments, folder: Path) -> str:
    blocks = [_HEADING]
    for key in dict.fromkeys([*_KEYS, *values]):
        comment, sample = _KEYS.get(key) or (flags_of(key)[key].help, None)
        if key in values:
            blocks.append(f"# {comment}\n{key} = {_toml(values[key], folder)}\n")
        elif sample is not None:
            blocks.append(f"# {comment}\n# {key} = {_toml(sample, folder)}\n")
    return "\n".join(blocks) + _ENDING


def _toml(value: Any, folder: Path) -> str:
    """JSON writes texts, numbers and lists as TOML does, but for the character DEL."""
    if isinstance(value, Path):
        path = value.expanduser()
        is_outside = path.is_absolute() and not path.is_relative_to(folder.absolute())
        value = (path if is_outside else Path(os.path.relpath(path, folder))).as_posix()
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")

"""`presto init`: write a commented presto.toml for a file of examples."""

import json
import os
import shlex
from pathlib import Path
from typing import Any

import click

from presto_prompt._cli.command import command, run_folder
from presto_prompt._errors import InputError
from presto_prompt._files import write_whole
from presto_prompt._report.text import printable
from presto_prompt._settings.commands import COMMANDS
from presto_prompt._settings.file import USUAL_FILE, SettingsFile
from presto_prompt._settings.overlay import Arguments, with_prompts_read
from presto_prompt._settings.settings import DEFAULT_MAX_CALLS, Scoring

# Each setting, with the first command that takes it.
_OWNERS = {key: name for name in reversed(COMMANDS) for key in COMMANDS[name]}
_SETTINGS = {key: COMMANDS[_OWNERS[key]][key] for known in COMMANDS.values() for key in known}
_CONFIG = click.Option(
    ["--config"],
    type=Path,
    default=USUAL_FILE,
    metavar="FILE",
    help=f"The file to write. Default: {USUAL_FILE}.",
)
_HEADING = """\
# Settings for presto. Each key is a flag's name with underscores, and a flag wins over its key.
# Paths start from this file's folder. An API key belongs in the environment, never here.
"""
# In the file's order: a key, its comment, and the value that it shows while it is not set.
_KEYS: dict[str, tuple[str, Any]] = {
    "examples": ("Your rows. `presto inspect` shows how they are read.", None),
    "input": ("The columns that the model reads.", None),
    "output": ("The column of right answers.", None),
    "target": ("The model that the prompt is for, as PROVIDER:NAME.", "openai:gpt-6-luna"),
    "base_url": ("For a server of your own or a gateway.", "http://localhost:8000/v1"),
    "api_key_env": ("The variable that holds that server's key.", "MY_SERVER_KEY"),
    "price": ("Dollars per million tokens in and out, if presto does not know them.", [0.4, 1.6]),
    "prompt_file": ("The prompt that you use today.", "prompt.txt"),
    "turns": ("Examples may be chat turns. Set it to false if your app takes only a text.", None),
    "metric": ("By default, chosen from the labels.", "exact"),
    "max_calls": ("A hard cap on calls.", DEFAULT_MAX_CALLS),
    "max_cost": ("A hard cap on dollars.", 0.5),
    "out": ("The folder of `presto optimize`, which `export` and `report` read.", None),
}
_ENDING = """\
# A table holds one command's settings, or one model's. Keep tables below all the keys above.
# [models.strong]
# model = "openai:my-model"
# base_url = "https://gateway.example.com/v1"
"""
_GATE = "# [evaluate]\n# min_score = 0.8\n"


@command(_SETTINGS, _CONFIG, needs=["examples"])
def init(given: Arguments, config: Path) -> None:
    """Write a commented presto.toml for a file of examples, with any flags that you give."""
    if config.exists():
        raise InputError(f"{config} exists. Edit it, or name another file with --config.")
    values = _columns(given) | {"out": run_folder(given), "turns": True} | given
    text = _text(values, config.parent)
    SettingsFile(config, text)  # Refuses what the file may not hold, such as a key.
    write_whole(config, text.encode())

    line = "presto optimize"
    if config != USUAL_FILE:
        line += f" --config {shlex.quote(str(config))}"
    step = "See" if "target" in given else "Set target and prompt_file in it, then see"
    print(printable(f"Wrote {config}. {step} the plan and its price with: {line} --dry-run"))


def _columns(given: Arguments) -> Arguments:
    """The columns that were found, where naming them reads the same rows."""
    from presto_prompt._task.resolve import read_examples

    prompts = [with_prompts_read(given).get("prompt")]
    reading = {name: given[name] for name in given.keys() & Scoring.model_fields}
    found = read_examples(Scoring(**reading), given["examples"], prompts, only_looks=True)
    if found.layout != "table" or found.output_column is None:
        return {}
    columns: Arguments = {"input": list(found.input_columns), "output": found.output_column}
    named = read_examples(Scoring(**reading | columns), given["examples"], prompts, only_looks=True)
    return columns if named.examples == found.examples else {}


def _text(values: Arguments, folder: Path) -> str:
    """What `optimize` takes stands at the top, and any other setting in its command's table."""
    blocks: dict[str, list[str]] = {"optimize": []}
    for key in dict.fromkeys([*_KEYS, *values]):
        setting = _SETTINGS[key]
        comment, sample = _KEYS.get(key) or (setting.help, None)
        if key in values:
            value = values[key]
            if isinstance(value, str) and folder != Path():  # It may name a file of code.
                value = setting.form.read(value, Path.cwd())
            line = f"{key} = {_toml(value, folder)}"
        elif sample is not None:
            line = f"# {key} = {_toml(sample, folder)}"
        else:
            continue
        blocks.setdefault(_OWNERS[key], []).append(f"# {comment}\n{line}\n")
    top = [_HEADING, *blocks.pop("optimize"), _ENDING]
    tables = [f"[{name}]\n{''.join(lines)}" for name, lines in blocks.items()]
    return "\n".join([*top, *tables, *([] if "evaluate" in blocks else [_GATE])])


def _toml(value: Any, folder: Path) -> str:
    """JSON writes texts and numbers as TOML does, but for the character DEL."""
    if value is None:
        raise InputError("TOML has no null. Leave that value out, and give its flag to each run.")
    if isinstance(value, list | tuple):
        return f"[{', '.join(_toml(item, folder) for item in value)}]"
    if isinstance(value, dict):
        inner = {
            k: {"file": _relative(v, folder)} if isinstance(v, Path) else v
            for k, v in value.items()
        }
        pairs = (f"{_toml(key, folder)} = {_toml(item, folder)}" for key, item in inner.items())
        return f"{{ {', '.join(pairs)} }}"
    plain = _relative(value, folder) if isinstance(value, Path) else value
    return json.dumps(plain, ensure_ascii=False).replace("\x7f", "\\u007f")


def _relative(path: Path, folder: Path) -> str:
    path = path.expanduser()
    is_outside = path.is_absolute() and not path.is_relative_to(folder.absolute())
    return (path if is_outside else Path(os.path.relpath(path, folder))).as_posix()

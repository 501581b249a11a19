"""Read presto.toml, and lay a command's own arguments over it."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from presto_prompt._errors import InputError
from presto_prompt._settings.commands import COMMANDS
from presto_prompt._settings.kinds import Kind, WrongKindError
from presto_prompt._settings.settings import FilePath

USUAL_FILE = Path("presto.toml")

_EVERY_KEY = {key: kind for kinds in COMMANDS.values() for key, kind in kinds.items()}
_OTHER_NAMES = {"data": "examples", "dataset": "examples", "model": "target"}
_ALSO_SENT_TO_MODELS = {
    *("max_tokens", "max_length", "seed", "reasoning", "timeout", "options", "format"),
    *("prompt", "input", "output", "guidance"),
}
_SOURCES_OF_THE_PROMPT = {"prompt", "prompt_file", "from_run", "run"}
_API_KEY = re.compile(r"(api[-_]?key|authorization)$", re.IGNORECASE)
_SECRET = re.compile(r"(^|[-_])(key|token|secret|password)$", re.IGNORECASE)
_NO_KEYS = (
    "would put an API key in a file that others read. Keep the key in an environment variable, "
    'and give that variable\'s name, as in api_key_env = "MY_KEY".'
)


class SettingsFile:
    """A file whose every key has been checked, whichever command it is for."""

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path).expanduser()
        is_here = self.path.parent.resolve() == Path.cwd()
        self._folder = Path() if is_here else self.path.parent.resolve()
        self._text = _text_of(self.path)
        try:
            self._top = tomllib.loads(self._text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(
                f"{self.path} is not valid TOML: {error}. Write each setting once, as "
                "name = \"text\", with straight quotes; a path with \\ goes in 'single quotes'."
            ) from None
        self._refuse_api_keys()
        names = [name for name in COMMANDS if isinstance(self._top.get(name), dict)]
        self._tables = {name: self._top.pop(name) for name in names}
        self._read(self._top, None, _EVERY_KEY)
        for name, table in self._tables.items():
            self._read(table, name, COMMANDS[name])

    def arguments(self, command: str) -> dict[str, Any]:
        """The top-level keys that the command takes, under those of its own table."""
        kinds, own = COMMANDS[command], self._tables.get(command, {})
        shared = {key: value for key, value in self._top.items() if key in kinds and key not in own}
        if command != "optimize":
            shared.pop("out", None)
        return overlay(self._read(shared, None, kinds), self._read(own, command, kinds))

    def _read(
        self, values: dict[str, Any], table: str | None, kinds: Mapping[str, Kind]
    ) -> dict[str, Any]:
        arguments = {}
        for key, value in values.items():
            if key not in kinds:
                self._refuse(table, key, _why_unknown(key, table, kinds))
            try:
                arguments[key] = kinds[key].from_file(value, self._folder)
            except WrongKindError as error:
                self._refuse(table, key, f"must be {str(error) or kinds[key].wanted}.")
        # A line that is added at the end of a file falls into its last table.
        for key in arguments.get("params", ()):
            if key in _EVERY_KEY and key not in _ALSO_SENT_TO_MODELS:
                place = f"{table}.params" if table else "params"
                self._refuse(place, key, "would be sent to the model. Move it above this table.")
        return arguments

    def _refuse_api_keys(self) -> None:
        for table, key, value in _entries(self._top):
            if _API_KEY.search(key) or (key.endswith("api_key_env") and looks_like_a_key(value)):
                self._refuse(table, key, _NO_KEYS)

    def _refuse(self, table: str | None, key: str, problem: str) -> NoReturn:
        """The message never repeats the value, which may be a secret."""
        line = _line_of(self._text, table, key)
        place = f"{self.path}, line {line}" if line else str(self.path)
        subject = f"{key} in [{table}]" if table else key
        raise InputError(f"{place}: {subject} {problem}") from None


def overlay(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """Both sets of arguments, less those from below that the ones above replace or outdate."""
    outdated = set(above)
    if outdated & _SOURCES_OF_THE_PROMPT:
        outdated |= _SOURCES_OF_THE_PROMPT
    for role, prefix in (("target", ""), ("judge", "judge_"), ("proposer", "proposer_")):
        # One provider's key must not go to another.
        if role in below and role in above and _providers(above[role]) - _providers(below[role]):
            outdated |= {prefix + name for name in ("base_url", "api_key_env", "price")}
    return {name: value for name, value in below.items() if name not in outdated} | above


def with_prompts_read(arguments: dict[str, Any]) -> dict[str, Any]:
    """The same arguments, with what `prompt_file` holds as `prompt`. Lists keep their order."""
    from presto_prompt._task.prompt_file import read_prompt_file

    if "prompt_file" not in arguments:
        return arguments
    files = arguments["prompt_file"]
    if isinstance(files, list):
        lists = {"prompt": arguments.get("prompt", []), "prompt_file": map(read_prompt_file, files)}
        prompt: Any = [each for name in arguments for each in lists.get(name, [])]
    elif "prompt" in arguments:
        raise InputError("Give --prompt or --prompt-file, not both.")
    else:
        prompt = read_prompt_file(files)
    others = {name: value for name, value in arguments.items() if name != "prompt_file"}
    return others | {"prompt": prompt}


def looks_like_a_key(value: object) -> bool:
    """Whether this is no likely name for a variable. Long names are written in capitals."""
    if not isinstance(value, str):
        return False
    return not value.isidentifier() or (len(value) > 24 and not value.isupper())


def _providers(models: Any) -> set[str]:
    several = models if isinstance(models, list | tuple) else [models]
    return {str(model).partition(":")[0] for model in several}


def _text_of(path: Path) -> str:
    from presto_prompt._data.readers.decoding import decode

    try:
        return decode(path.read_bytes(), None, "Save it as UTF-8.")[0]
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check --config, or write the file with "
            "`presto init DATA`."
        ) from None
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def _why_unknown(key: str, table: str | None, known: Iterable[str]) -> str:
    if _SECRET.search(key):
        return _NO_KEYS
    if key in _EVERY_KEY:
        takers = " or ".join(f"[{name}]" for name, kinds in COMMANDS.items() if key in kinds)
        return f"is no setting of that command. Move it above the first table, or to {takers}."
    if key in COMMANDS and table is None:
        return f"is a command. Write its settings under a line [{key}]."
    names = [*known, *_OTHER_NAMES] if table else [*known, *_OTHER_NAMES, *COMMANDS]
    for nearest in difflib.get_close_matches(key.lower().replace("-", "_"), names, n=1):
        return f"is not a setting. Did you mean {_OTHER_NAMES.get(nearest, nearest)}?"
    return f"is not a setting. `presto {table or 'optimize'} --help` lists them, as flags."


def _entries(
    values: dict[str, Any], table: str | None = None
) -> Iterator[tuple[str | None, str, Any]]:
    """Every key at any depth, with its table's name before it and its value after it."""
    for key, value in values.items():
        yield table, key, value
        if isinstance(value, dict):
            yield from _entries(value, f"{table}.{key}" if table else key)


def _line_of(text: str, table: str | None, key: str) -> int | None:
    """The line that sets the key, if it starts with the key. tomllib keeps no positions."""
    current = None
    for number, line in enumerate(text.split("\n"), start=1):
        if header := re.match(r"\s*\[+\s*([\w.-]+)\s*\]", line):
            current = header[1]
            if current == (f"{table}.{key}" if table else key):
                return number
        elif current == table and re.match(rf"""\s*["']?{re.escape(key)}["']?\s*[=.]""", line):
            return number
    return None

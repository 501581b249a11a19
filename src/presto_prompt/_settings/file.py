"""Read presto.toml."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from presto_prompt._errors import InputError
from presto_prompt._settings.commands import COMMANDS
from presto_prompt._settings.declaration import Setting, WrongValueError, did_you_mean
from presto_prompt._settings.overlay import Arguments, overlay
from presto_prompt._settings.settings import ModelSettings
from presto_prompt._settings.values import DEEPEST, FilePath, are_messages, is_too_deep

USUAL_FILE = Path("presto.toml")

_EVERY_KEY = {key: setting for known in COMMANDS.values() for key, setting in known.items()}
_CALLS_MODELS = ("optimize", "evaluate")
_ALSO_SENT_TO_MODELS = {
    *("max_tokens", "max_length", "seed", "reasoning", "timeout", "options", "format"),
    *("prompt", "input", "output", "guidance"),
}
_API_KEY = re.compile(r"(api[-_]?key|authorization)$", re.IGNORECASE)
_SECRET = re.compile(r"(^|[-_])(key|token|secret|password)$", re.IGNORECASE)
_NO_KEYS = (
    "would put an API key in a file that others read. Keep the key in an environment variable, "
    'and give that variable\'s name, as in api_key_env = "MY_KEY", or in a header as "${MY_KEY}".'
)


class SettingsFile:
    """A file whose every key has been checked, whichever command it is for."""

    def __init__(self, path: FilePath, text: str | None = None) -> None:
        """`text` stands in for a file that is yet to be written."""
        self.path = Path(path).expanduser()
        is_here = self.path.parent.resolve() == Path.cwd()
        self.folder = Path() if is_here else self.path.parent.resolve()
        self._text = _text_of(self.path) if text is None else text
        try:
            self._top = tomllib.loads(self._text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(
                f"{self.path} is not valid TOML: {error}. Write each setting once, as "
                "name = \"text\", with straight quotes; a path with \\ goes in 'single quotes'."
            ) from None
        self._refuse_unsafe_entries()
        self._models = self._read_models(self._top.pop("models", {}))
        names = [name for name in COMMANDS if isinstance(self._top.get(name), dict)]
        tables = {name: self._top.pop(name) for name in names}
        self._read(self._top, None, _EVERY_KEY)
        self._tables = {name: self._read(tables[name], name, COMMANDS[name]) for name in names}

    def arguments(self, command: str) -> Arguments:
        """The top-level keys that the command takes, under those of its own table."""
        known, own = COMMANDS[command], self._tables.get(command, {})
        shared = {key: value for key, value in self._top.items() if key in known}
        if command != "optimize":
            shared.pop("out", None)
        # What the table replaces may suit another command only, as a list of targets does.
        shared |= self._read({k: v for k, v in shared.items() if k not in own}, None, known)
        models = {"models": self._models} if self._models and command in _CALLS_MODELS else {}
        return overlay(shared, own) | models

    def _read_models(self, models: Any) -> dict[str, Arguments]:
        if not (isinstance(models, dict) and all(type(each) is dict for each in models.values())):
            self._refuse(None, "models", "must hold a table for each model, as in [models.fast].")
        known = ModelSettings.declared()
        entries = {name: self._read(models[name], f"models.{name}", known) for name in models}
        for name, entry in entries.items():
            if "model" not in entry:
                self._refuse("models", name, 'needs a model, as in model = "openai:NAME".')
        return entries

    def _read(
        self, values: Arguments, table: str | None, known: Mapping[str, Setting]
    ) -> Arguments:
        arguments = {}
        for key, value in values.items():
            if key not in known:
                self._refuse(table, key, _why_unknown(key, value, table, known))
            try:
                arguments[key] = self._value(known[key], value)
            except (ValueError, TypeError) as error:
                is_quoted = isinstance(value, str) and known[key].form.parse in (bool, int, float)
                hint = ", without quotes" if is_quoted else ""
                self._refuse(table, key, f"must be {known[key].wanted(error)}{hint}.")
        # A line that is added at the end of a file falls into its last table.
        for name in ("params", "headers"):
            for key in arguments.get(name, ()):
                if key in _EVERY_KEY and key not in _ALSO_SENT_TO_MODELS:
                    place = f"{table}.{name}" if table else name
                    self._refuse(
                        place, key, "would be sent to the model. Move it above this table."
                    )
        return arguments

    def _value(self, setting: Setting, value: Any) -> Any:
        """A setting that repeats may be written as one item or as a list."""
        if not setting.repeats:
            return setting.checked(setting.form.read(value, self.folder))
        if value == []:
            raise WrongValueError("left out, or have at least one item")
        items = value if isinstance(value, list) and not are_messages(value) else [value]
        return setting.checked([setting.form.read(item, self.folder) for item in items])

    def _refuse_unsafe_entries(self) -> None:
        for key, value in self._top.items():
            if is_too_deep(value):
                self._refuse(None, key, f"must be nested at most {DEEPEST} deep.")
        for table, key, value in _entries(self._top):
            names_a_variable = str(table).endswith(".headers") and "${" in str(value)
            is_key = key.endswith("api_key_env") and _looks_like_a_key(value)
            if is_key or (_API_KEY.search(key) and not names_a_variable):
                self._refuse(table, key, _NO_KEYS)

    def _refuse(self, table: str | None, key: str, problem: str) -> NoReturn:
        """The message never repeats the value, which may be a secret."""
        line = _line_of(self._text, table, key)
        place = f"{self.path}, line {line}" if line else str(self.path)
        subject = f"{key} in [{table}]" if table else key
        raise InputError(f"{place}: {subject} {problem}") from None


def _looks_like_a_key(value: object) -> bool:
    """Whether this is no likely name for a variable. Long names are written in capitals."""
    if not isinstance(value, str):
        return False
    return not value.isidentifier() or (len(value) > 24 and not value.isupper())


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


def _why_unknown(key: str, value: Any, table: str | None, known: Mapping[str, Setting]) -> str:
    if _SECRET.search(key):
        return _NO_KEYS
    if key == "models":
        return "serves every command. Write each model under a line [models.NAME]."
    if key in _EVERY_KEY:
        takers = " or ".join(f"[{name}]" for name, keys in COMMANDS.items() if key in keys)
        return f"is no setting of that table. Move it above the first table, or to {takers}."
    if key in COMMANDS and table is None:
        return f"is a command. Write its settings under a line [{key}]."
    if key == "model" and table is None and isinstance(value, dict):
        return "is not a setting. Did you mean models?"
    if question := did_you_mean(key, known if table else [*known, *COMMANDS, "models"]):
        return f"is not a setting. {question}"
    if table and table not in COMMANDS:
        return f"is not one of {', '.join(known)}. A model's name that has a dot goes in quotes."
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

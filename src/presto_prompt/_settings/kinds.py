"""The kinds of setting. Each knows how it is typed as a flag and written in presto.toml."""

import json
import re
from dataclasses import KW_ONLY, dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar, get_args

from presto_prompt._errors import InputError


class WrongKindError(Exception):
    """A value in the file does not fit its key. Any argument says what would fit."""


@dataclass(frozen=True)
class Kind:
    """What is declared about a setting, beside its name and its Python type.

    `flag` is its name on the command line, where that is not the setting's own name with dashes.
    A name without dashes, such as DATA, makes it a positional argument.
    """

    help: str
    metavar: str | None = None
    _: KW_ONLY
    flag: str | None = None
    repeats: bool = False  # Whether it holds a list, for which the flag is repeated.

    typed_as: ClassVar[Any] = str
    written_as: ClassVar[tuple[type, ...]] = (str,)
    wanted: ClassVar[str] = "text in quotes"

    def from_flag(self, value: Any) -> Any:
        return [self._parse(item) for item in value] if self.repeats else self._parse(value)

    def from_file(self, value: Any, folder: Path) -> Any:
        """`folder` holds the file. A setting that repeats may be written as one item or a list."""
        if not self.repeats:
            return self._read(value, folder)
        return [self._read(item, folder) for item in self._items(value)]

    def _items(self, value: Any) -> list[Any]:
        if value == []:
            raise WrongKindError("left out, or have at least one item")
        return value if isinstance(value, list) else [value]

    def _parse(self, value: Any) -> Any:
        return value

    def _read(self, value: Any, folder: Path) -> Any:
        if type(value) not in self.written_as:
            raise WrongKindError
        return value


class Text(Kind):
    pass


class Whole(Kind):
    typed_as, written_as, wanted = int, (int,), "a whole number, without quotes"


class Number(Kind):
    typed_as, written_as, wanted = float, (int, float), "a number, without quotes"

    def _read(self, value: Any, folder: Path) -> float:
        return float(super()._read(value, folder))


class Switch(Kind):
    typed_as, written_as, wanted = bool, (bool,), "true or false, without quotes"


class Choice(Kind):
    """One of the words that its metavar lists, with bars between them."""

    def _parse(self, value: str) -> str:
        if value not in str(self.metavar).split("|"):
            raise InputError(f"{self.flag} is one of {self.metavar}; not {value}.")
        return value

    def _read(self, value: Any, folder: Path) -> Any:
        if value not in str(self.metavar).split("|"):
            raise WrongKindError(f"one of {self.metavar}, in quotes")
        return value


class Words(Kind):
    """Words with commas between them, or in the file a list."""

    written_as, wanted = (str, list), "a list of words, each in quotes"


class File(Kind):
    typed_as, wanted = Path, "a path in quotes"

    def _read(self, value: Any, folder: Path) -> Any:
        if not super()._read(value, folder):
            raise WrongKindError("a path that is not empty")
        if re.search(r"[\x00-\x1f]", value):
            raise WrongKindError("in single quotes, since in double quotes \\ starts an escape")
        return folder / Path(value).expanduser()


class Lines(File):
    """A file of lines, or in presto.toml the lines themselves."""

    wanted = "a path in quotes, or a list of texts"

    def _read(self, value: Any, folder: Path) -> Any:
        return value if isinstance(value, list) else super()._read(value, folder)


class Code(Kind):
    """The name of a model, metric or method, which may point to the user's own code."""

    def _read(self, value: Any, folder: Path) -> str:
        name: str = super()._read(value, folder)
        if folder == Path():
            return name
        if name.startswith("hf:"):
            return "hf:" + _model_beside(name.removeprefix("hf:"), folder)
        if match := re.fullmatch(r"(python:)?([^:]+):([\w.]+)", name):
            scheme, source, member = match.groups("")
            if source.endswith(".py"):
                return f"{scheme}{folder / Path(source).expanduser()}:{member}"
        return name


class LocalModel(Kind):
    """A hub id or a folder."""

    def _read(self, value: Any, folder: Path) -> str:
        return _model_beside(super()._read(value, folder), folder)


def _model_beside(name: str, folder: Path) -> str:
    is_beside = folder != Path() and name not in ("", "auto", "none") and (folder / name).is_dir()
    return str(folder / name) if is_beside else name


class Prompt(Kind):
    wanted = "text in quotes, or a list of messages that each have a role and a content"

    def _items(self, value: Any) -> list[Any]:
        return [value] if _are_messages(value) else super()._items(value)

    def _parse(self, value: str) -> str:
        if _names_a_file(value, Path()):
            raise InputError(
                f"--prompt takes the text itself. For a file, use --prompt-file {value}."
            )
        return value

    def _read(self, value: Any, folder: Path) -> Any:
        if not _are_messages(value) and _names_a_file(super()._read(value, folder), folder):
            raise WrongKindError("the text itself. For a file, use the key prompt_file")
        return value


def _are_messages(value: Any) -> bool:
    return isinstance(value, list) and {type(item) for item in value} == {dict}


def _names_a_file(text: str, folder: Path) -> bool:
    return bool(re.fullmatch(r"\S{1,200}\.(txt|md|json)", text)) and (folder / text).is_file()


class Price(Kind):
    wanted = "two numbers, as in [0.4, 1.6]"

    def _parse(self, value: str) -> tuple[float, ...]:
        try:
            return tuple(float(part) for part in value.split(","))
        except ValueError:
            raise InputError(f"A price is written IN,OUT, as in 0.4,1.6; not {value}.") from None

    def _read(self, value: Any, folder: Path) -> tuple[float, float]:
        try:
            read, written = map(float, value.split(",") if isinstance(value, str) else value)
        except (TypeError, ValueError):
            raise WrongKindError from None
        return read, written


class Table(Kind):
    """A JSON object as a flag, and a table in the file."""

    written_as, wanted = (dict,), "a table, as in { temperature = 0.2 }"

    def _parse(self, value: str) -> Any:
        try:
            return json.loads(value)
        except ValueError as error:
            raise InputError(
                f"""{self.flag} is not JSON ({error}). Write it like '{{"temperature": 0.2}}'."""
            ) from None

    def _read(self, value: Any, folder: Path) -> Any:
        try:
            json.dumps(super()._read(value, folder))
        except TypeError:
            raise WrongKindError("a table with its dates and times in quotes") from None
        return value


class Pairs(Table):
    """A repeated KEY=VALUE as a flag, and a table in the file."""

    typed_as, wanted = list[str], "a table, as in { sharing = false }"

    def _parse(self, value: Any) -> dict[str, Any]:
        pairs: dict[str, Any] = {}
        for text in value:
            name, equals, rest = text.partition("=")
            if not equals:
                raise InputError(f"{self.flag} takes KEY=VALUE, as in sharing=false; not {text}.")
            try:
                pairs[name.replace("-", "_")] = json.loads(rest)
            except ValueError:
                pairs[name.replace("-", "_")] = rest
        return pairs


class NamedTexts(Kind):
    """A repeated NAME=FILE as a flag. In the file, a table of texts or of `{ file = PATH }`."""

    typed_as, written_as = list[str], (dict,)
    wanted = 'a table, as in { answer = "Be brief.", search = { file = "search.txt" } }'

    def _parse(self, value: Any) -> dict[str, Path]:
        if not all("=" in text for text in value):
            raise InputError(f"{self.flag} takes NAME=FILE, as in answer=answer.txt.")
        return {name: Path(file) for name, _, file in (text.partition("=") for text in value)}

    def _read(self, value: Any, folder: Path) -> dict[str, str | Path]:
        texts: dict[str, str | Path] = {}
        for name, given in super()._read(value, folder).items():
            match given:
                case {"file": str(file)}:
                    texts[name] = folder / Path(file).expanduser()
                case str():
                    texts[name] = folder / given if _names_a_file(given, folder) else given
                case _:
                    raise WrongKindError
        return texts


def named(**kinds: Kind) -> dict[str, Kind]:
    """The kinds by their settings' names, each with its flag filled in."""
    return {
        name: replace(kind, flag=kind.flag or f"--{name.replace('_', '-')}")
        for name, kind in kinds.items()
    }


def kinds_of(settings: type) -> dict[str, Kind]:
    """The fields of a dataclass that are annotated with a kind. Their help gains their default."""
    kinds = {}
    for field in fields(settings):
        for kind in get_args(field.type):
            if isinstance(kind, Kind):
                is_shown = type(field.default) in (int, float, str)
                text = f"{kind.help} Default: {field.default}." if is_shown else kind.help
                kinds[field.name] = replace(kind, help=text)
    return named(**kinds)

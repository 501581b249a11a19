"""What makes one field of a pydantic model a Python argument, a flag and a key of presto.toml.

pydantic decides whether a value fits. The message for one that does not is always our own.
"""

import difflib
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo

from presto_prompt._errors import InputError

_OTHER_NAMES = {"data": "examples", "dataset": "examples", "model": "target"}


class WrongValueError(ValueError):
    """A value does not fit its setting. Any argument says what would, after "must be"."""


class UnknownArgumentError(InputError, TypeError):
    """A Python call has an argument that is no setting."""


@dataclass(frozen=True)
class Form:
    """How a type of value is written.

    `wanted` describes it in errors. `parse` makes it from a flag's text, or with `pairs` from the
    dict of all its KEY=VALUE flags. `read` makes it from what a file in a given folder holds.
    """

    wanted: str
    parse: Callable[[Any], Any] = str
    read: Callable[[Any, Path], Any] = lambda value, folder: value
    pairs: bool = False


@dataclass(frozen=True)
class Flag:
    """Marks a field as a flag and a key, and gives its place and its text in `--help`.

    `name` is needed where the flag is not the field's name with dashes. One without dashes, such
    as DATA, is a positional argument. A flag that `repeats` gives a list, and of one that
    `overrides`, the last holds.
    """

    heading: str
    help: str
    metavar: str | None = None
    _: KW_ONLY
    name: str | None = None
    repeats: bool = False
    overrides: bool = False


class Setting:
    """A field that is marked with a `Flag`."""

    def __init__(self, name: str, field: FieldInfo) -> None:
        marks = {type(mark): mark for mark in field.metadata}
        flag: Flag = marks[Flag]
        self._field = field
        self.flag = flag.name or f"--{name.replace('_', '-')}"
        self.heading, self.metavar, self.repeats = flag.heading, flag.metavar, flag.repeats
        self.overrides = flag.overrides
        is_shown = type(field.default) in (int, float, str)
        self.help = f"{flag.help} Default: {field.default}." if is_shown else flag.help
        self.form: Form = marks.get(Form) or Form("text")
        if get_origin(field.annotation) is Literal:
            *others, last = get_args(field.annotation)
            self.metavar = "|".join([*others, last])
            self.form = Form(f"{', '.join(others)} or {last}")

    def checked(self, value: Any) -> Any:
        """The value as the field would hold it. Raises `WrongValueError` if it does not fit."""
        from pydantic import TypeAdapter

        whole: Any = Annotated[self._field.annotation, *self._field.metadata]
        try:
            return TypeAdapter(whole).validate_python(value)
        except ValidationError as error:
            raise WrongValueError(self.wanted(_cause(error))) from None

    def wanted(self, error: Exception | None) -> str:
        """What would have fitted."""
        return str(error) if isinstance(error, WrongValueError) and error.args else self.form.wanted

    def refusal(self, value: Any, error: Exception | None) -> InputError:
        """The error for a flag or an argument. It repeats only a number, which is no secret."""
        given = f", not {value!r}" if isinstance(value, int | float) else ""
        return InputError(f"{self.flag} must be {self.wanted(error)}{given}.")


class Settings(BaseModel):
    """Checked, unchanging values. `model_copy(update=...)` gives a copy with others."""

    # Built on first use, so that `presto --help` answers at once.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def __init__(self, *examples: object, **given: Any) -> None:
        if len(examples) + ("examples" in given) > 1:
            raise UnknownArgumentError('Give the examples once, and name the rest: target="...".')
        if examples:
            given["examples"] = examples[0]
        fields = type(self).model_fields
        for name in given.keys() - fields.keys():
            remedy = did_you_mean(name, fields) or "help() on the function lists them."
            raise UnknownArgumentError(f"{name} is not an argument. {remedy}")
        try:
            super().__init__(**given)
            return
        except ValidationError as error:
            cause, place = _cause(error), error.errors()[0]["loc"]
        if isinstance(cause, InputError):
            raise cause from None
        name = str(place[0])
        if setting := self.declared().get(name):
            raise setting.refusal(given.get(name), cause)
        raise InputError(f"{name} must be {fields[name].description}.")

    def __repr_args__(self) -> list[Any]:
        """Nothing, since an address or a header may hold a secret."""
        return []

    @classmethod
    def declared(cls, *names: str) -> dict[str, Setting]:
        """The fields that are marked with a `Flag`: those named, or else all."""
        fields = {name: cls.model_fields[name] for name in names or cls.model_fields}
        return {
            name: Setting(name, field)
            for name, field in fields.items()
            if any(isinstance(mark, Flag) for mark in field.metadata)
        }

    @classmethod
    def taken_from(cls, arguments: dict[str, Any]) -> Self:
        """Made from those of the arguments that are its fields, which are removed."""
        return cls(**{name: arguments.pop(name) for name in cls.model_fields if name in arguments})


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """A question that offers the nearest known name, if any is near."""
    meanings = {each: each for each in known}
    meanings |= {other: meant for other, meant in _OTHER_NAMES.items() if meant in meanings}
    nearest = difflib.get_close_matches(name.lower().replace("-", "_"), meanings, n=1)
    return f"Did you mean {meanings[nearest[0]]}?" if nearest else None


def _cause(error: ValidationError) -> Exception | None:
    """What one of our own validators raised, if one did."""
    return error.errors()[0].get("ctx", {}).get("error")

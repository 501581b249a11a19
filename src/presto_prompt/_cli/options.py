"""Flags, made from the declared settings and laid over presto.toml."""

import inspect
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any

import typer

from presto_prompt._errors import CapReachedError, InputError
from presto_prompt._report.text import printable
from presto_prompt._settings.commands import COMMANDS
from presto_prompt._settings.file import USUAL_FILE, SettingsFile, overlay
from presto_prompt._settings.kinds import Kind, Switch

Arguments = dict[str, Any]
Command = Callable[..., None]

_LISTED_FIRST = (
    *("examples", "target", "out", "prompt", "prompt_file", "from_run", "run", "turns"),
    *("min_score", "fail_if_worse", "max_calls", "max_cost", "dry_run", "as_json", "quiet"),
    *("config", "no_config"),
)


def option(text: str, metavar: str | None = None, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False, **more)


Json = Annotated[bool, option("Print one JSON object on stdout.", None, "--json")]
DryRun = Annotated[bool, option("Show the plan and its price; spend nothing.", None, "--dry-run")]
_Config = Annotated[Path | None, option(f"A file of settings. Default: {USUAL_FILE}.", "FILE")]
_NoConfig = Annotated[bool, option(f"Do not read {USUAL_FILE}.", None, "--no-config")]


def flags_of(*names: str) -> dict[str, Kind]:
    """Some of the settings of `optimize`, for another command to take."""
    return {name: COMMANDS["optimize"][name] for name in names}


def with_flags(kinds: Mapping[str, Kind]) -> Callable[[Command], Command]:
    """Give a command a flag for each setting. Its first parameter gets those that were typed.

    No flag has a default of its own, so a typed value is never taken for an absent one.
    """

    def decorate(function: Command) -> Command:
        def command(context: typer.Context, **values: Any) -> None:
            # The context lists the flags in the order in which each was first typed.
            typed = [name for name in context.params if name in kinds and values[name] is not None]
            given = {name: kinds[name].from_flag(values[name]) for name in typed}
            function(given, **{name: values[name] for name in values if name not in kinds})

        flags = [_parameter(name, _annotation(kind)) for name, kind in kinds.items()]
        flags += _parameters(function)[1:]
        order = [*_LISTED_FIRST, *(flag.name for flag in flags)]
        flags.sort(key=lambda flag: order.index(flag.name))
        return _disguise(command, function, [_parameters(command)[0], *flags])

    return decorate


def with_settings(function: Command) -> Command:
    """Give one of `COMMANDS` its flags. Its first parameter gets them, laid over the file."""
    name = function.__name__

    def command(
        given: Arguments, config: _Config = None, no_config: _NoConfig = False, **own: Any
    ) -> None:
        if config is not None and no_config:
            raise InputError("Give --config or --no-config, not both.")
        if config is None and (no_config or not USUAL_FILE.is_file()):
            function(given, **own)
            return
        file = SettingsFile(config or USUAL_FILE)
        print(printable(f"Read the settings in {file.path}."), file=sys.stderr)
        arguments = overlay(_from_file(file, name), given)
        from_file = {key: COMMANDS[name][key].flag for key in arguments if key not in given}
        try:
            function(arguments, **own)
        except (InputError, CapReachedError) as error:
            # Messages speak of flags, and the user did not type these.
            named = re.findall(r"--[a-z-]+", str(error))
            if keys := [key for key, flag in from_file.items() if flag in named]:
                error.args = (f"{error} ({file.path} sets {', '.join(keys)}.)",)
            raise

    parameters = _parameters(command)[:-1] + _parameters(function)[1:]
    return with_flags(COMMANDS[name])(_disguise(command, function, parameters))


def _from_file(file: SettingsFile, command: str) -> Arguments:
    arguments = file.arguments(command)
    if command in ("report", "export") and "run" not in arguments:
        optimized = file.arguments("optimize")
        if optimized.keys() & {"out", "examples"}:
            arguments["run"] = run_folder(optimized)
    return arguments


def run_folder(arguments: Arguments) -> Path:
    return arguments.get("out") or Path("runs", arguments["examples"].stem)


def require(arguments: Arguments, command: str, *names: str) -> None:
    for name in names:
        if name not in arguments:
            kind = COMMANDS[command][name]
            key = f"{name} under [{command}]" if name in ("out", "run") else name
            raise InputError(f"Give {kind.flag}, or set {key} in {USUAL_FILE}. {kind.help}")


def _annotation(kind: Kind) -> Any:
    flag = kind.flag or ""
    holds = GenericAlias(list, kind.typed_as) if kind.repeats else kind.typed_as
    if not flag.startswith("--"):
        declared = typer.Argument(metavar=flag, help=kind.help, show_default=False)
    elif isinstance(kind, Switch):
        declared = option(kind.help, None, f"{flag}/--no-{flag.removeprefix('--')}")
    else:
        declared = option(
            f"{kind.help} Repeatable." if kind.repeats else kind.help, kind.metavar, flag
        )
    return Annotated[holds | None, declared]


def _parameter(name: str, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _parameters(function: Command) -> list[inspect.Parameter]:
    parameters = inspect.signature(function).parameters.values()
    return [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]


def _disguise(wrapper: Command, function: Command, parameters: list[inspect.Parameter]) -> Command:
    """Give the wrapper the function's name and help, and the parameters that typer should see."""
    wrapper.__name__, wrapper.__doc__ = function.__name__, function.__doc__
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    return wrapper

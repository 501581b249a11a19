"""The commands, and the exit code for each kind of ending. Heavy imports wait inside commands."""

import io
import sys
from typing import Annotated

import typer

from presto_prompt._cli import bench
from presto_prompt._cli.evaluate import evaluate
from presto_prompt._cli.init import init
from presto_prompt._cli.optimize import demo, optimize
from presto_prompt._cli.options import Arguments, Json, option, require, with_settings
from presto_prompt._cli.paper import paper
from presto_prompt._cli.pool import pool
from presto_prompt._cli.record import record
from presto_prompt._cli.replay import replay
from presto_prompt._errors import CapReachedError, InputError, StoppedError
from presto_prompt._report.text import printable
from presto_prompt._settings.extras import explaining_missing_packages
from presto_prompt._settings.settings import Reading

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("presto-prompt"))
        raise typer.Exit


@app.callback()
def presto(
    version: Annotated[
        bool, option("Show the version.", None, "--version", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Find a better instruction for an LLM, for few paid calls, and learn if the gain is real."""


for command in (demo, init, optimize, evaluate):
    app.command()(command)


@app.command()
@with_settings
def inspect(arguments: Arguments, as_json: Json = False) -> None:
    """Show how a file is read and split. No model, no cost."""
    require(arguments, "inspect", "examples")
    from presto_prompt._cli.inspect import show
    from presto_prompt._task.resolve import read_examples

    show(read_examples(Reading(**arguments), arguments["examples"]), as_json)


app.command()(pool)


@app.command()
@with_settings
def report(arguments: Arguments) -> None:
    """Write a run's or an evaluation's HTML page again, and print its path."""
    require(arguments, "report", "run")
    from presto_prompt._report.gate import write_again

    print(write_again(arguments["run"]))


@app.command()
@with_settings
def export(arguments: Arguments) -> None:
    """Print a run's recommended prompt, exactly as it was scored."""
    require(arguments, "export", "run")
    from presto_prompt._report import exports
    from presto_prompt._run.record import read_record

    form, winner = arguments.get("format", "text"), arguments.get("winner", False)
    text = exports.export(read_record(arguments["run"]), form, winner=winner)
    if sys.stdout.isatty():
        print(printable(text))
    else:
        sys.stdout.buffer.write(text.encode())


bench.app.command()(paper)
bench.app.command()(record)
bench.app.command()(replay)
app.add_typer(bench.app, name="bench")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with explaining_missing_packages():
            app()
    except InputError as error:
        _fail(2, f"Error: {error}")
    except CapReachedError as error:
        _fail(3, f"Stopped: {error}")
    except StoppedError as error:
        _fail(3, f"Stopped: {error} Then run the same command again to go on.")
    except OSError as error:
        _fail(2, f"Error: {error}. Check the path and its permissions.")
    except SystemExit as ending:
        if ending.code == 130:
            _fail(130, "Interrupted. Run the same command again to go on.")
        raise


def _fail(code: int, message: str) -> None:
    print(printable(message), file=sys.stderr)
    sys.exit(code)

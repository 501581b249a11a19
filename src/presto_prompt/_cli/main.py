"""The commands, and the exit code for each kind of ending. Heavy imports wait inside commands."""

import io
import sys
from typing import NoReturn

import click

from presto_prompt._cli.command import Group
from presto_prompt._errors import CapReachedError, InputError, PoorJudgeError, StoppedError
from presto_prompt._report.text import printable
from presto_prompt._settings.extras import explaining_missing_packages
from presto_prompt._signals import sigterm_as_ctrl_c

app = Group(
    "presto",
    {
        "demo": "_cli.optimize:demo",
        "init": "_cli.init:init",
        "optimize": "_cli.optimize:optimize",
        "evaluate": "_cli.evaluate:evaluate",
        "inspect": "_cli.inspect:inspect",
        "report": "_cli.export:report",
        "export": "_cli.export:export",
        "pool": "_whitebox.command:pool",
        "bench": "_study.commands:bench",
    },
    help="Find a better instruction for an LLM, for few paid calls, and learn if the gain is real.",
)
click.version_option(package_name="presto-prompt", message="%(version)s")(app)


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with explaining_missing_packages(), sigterm_as_ctrl_c():
            sys.exit(app.main(standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except InputError as error:
        _fail(2, f"Error: {error}")
    except (CapReachedError, PoorJudgeError) as error:
        _fail(3, f"Stopped: {error}")
    except StoppedError as error:
        _fail(3, f"Stopped: {error} Then run the same command again to go on.")
    except OSError as error:
        _fail(2, f"Error: {error}. Check the path and its permissions.")
    except click.Abort:
        _fail(130, "Interrupted. Run the same command again to go on.")


def _fail(code: int, message: str) -> NoReturn:
    print(printable(message), file=sys.stderr)
    sys.exit(code)

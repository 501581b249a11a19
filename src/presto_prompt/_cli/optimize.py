"""`presto optimize` and `presto demo`."""

from importlib import resources
from pathlib import Path

from presto_prompt._cli.command import DRY_RUN, JSON, command, run_folder
from presto_prompt._cli.output import show_plan, show_result
from presto_prompt._errors import StoppedError
from presto_prompt._settings.commands import COMMANDS
from presto_prompt._settings.overlay import Arguments, with_prompts_read
from presto_prompt._settings.settings import Optimize

_DEMO_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_DEMO_PROMPT = "Is this review positive or negative? Answer with one word."


@command(COMMANDS["optimize"], DRY_RUN, JSON, needs=["examples"])
def optimize(arguments: Arguments, dry_run: bool, as_json: bool) -> None:
    """Find a better instruction and test it. The same command again resumes."""
    arguments["out"] = run_folder(arguments)
    _run(with_prompts_read(arguments), dry_run, as_json)


@command(COMMANDS["demo"], DRY_RUN, JSON)
def demo(arguments: Arguments, dry_run: bool, as_json: bool) -> None:
    """Run the main job on a bundled task and a small local model. No key, no GPU."""
    out = arguments.get("out", Path("runs", f"demo-{arguments.get('seed', 0)}"))
    with resources.as_file(resources.files("presto_prompt") / "_cli" / "demo.csv") as examples:
        bundled = {
            "examples": examples,
            "target": f"hf:{_DEMO_MODEL}",
            "pool_size": 96,
            "max_calls": 280,
            "prompt": _DEMO_PROMPT,
            "rewrite": True,
            "out": out,
        }
        _run(bundled | arguments, dry_run, as_json)


def _run(arguments: Arguments, dry_run: bool, as_json: bool) -> None:
    from presto_prompt import _api
    from presto_prompt._run.plan import make_plan, open_within_caps

    if dry_run:
        show_plan(
            make_plan(open_within_caps(Optimize(**arguments), Path(arguments["out"]))), as_json
        )
        return
    try:
        show_result(_api.optimize(**arguments), as_json)
    except StoppedError as error:
        if error.result is not None:
            show_result(error.result, as_json)
        raise

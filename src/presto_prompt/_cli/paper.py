"""`presto bench paper`."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from presto_prompt._cli.options import Arguments, DryRun, Json, flags_of, option, with_flags
from presto_prompt._errors import InputError, StoppedError
from presto_prompt._settings.kinds import Pairs
from presto_prompt._settings.settings import TARGETS, Optimize

if TYPE_CHECKING:
    from presto_prompt._study.paper.study import Study

_EXPERIMENTS = (
    "main, reasoning, ablation, gamma, preimage, models, structure, time, coverage, predictor or "
    "toy. Default: all."
)
_FLAGS = flags_of(
    *("base_url", "api_key_env", "price", "params", "max_cost", "concurrency", "timeout"),
    *("patience", "proposer_base_url", "proposer_api_key_env", "proposer_price", "quiet"),
) | {"options": Pairs("A setting, as presto.steps=200.", "[METHOD.]KEY=VALUE", flag="--option")}


def _several(text: str, metavar: str, **more: Any) -> Any:
    return option(f"{text} Repeatable.", metavar, **more)


@with_flags(_FLAGS)
def paper(
    arguments: Arguments,
    out: Annotated[Path, option("The study's folder.", "DIR")],
    target: Annotated[list[str] | None, _several(TARGETS, "MODEL")] = None,
    whitebox: Annotated[list[str] | None, _several("A hub id or a folder.", "ID")] = None,
    proposer: Annotated[
        str | None, option("Writes for APE, EvoPrompt and OPRO. Default: the target.", "MODEL")
    ] = None,
    experiment: Annotated[list[str] | None, _several(_EXPERIMENTS, "NAME")] = None,
    task: Annotated[list[str] | None, _several("Default: the paper's.", "NAME")] = None,
    method: Annotated[
        list[str] | None, _several("A name or module:Class. Default: the paper's.", "NAME")
    ] = None,
    seeds: Annotated[int, option("Repeats. Default: 3.", "K", min=1)] = 3,
    queries: Annotated[int, option("In each search. Default: 165.", "N", min=2)] = 165,
    rows: Annotated[
        int | None, option("In each query. Default: 20; 100 for reasoning.", "N", min=1)
    ] = None,
    test_rows: Annotated[int | None, option("Default: 100; all for reasoning.", "N", min=1)] = None,
    max_tokens: Annotated[int | None, option("Default: 64; 256 for reasoning.", "N")] = None,
    pool_size: Annotated[int, option("Soft prompts. Default: 10000.", "N", min=4)] = 10_000,
    dimension: Annotated[
        list[int] | None, _several("The grid's. Default: 10, 50, 100.", "D", min=1)
    ] = None,
    soft_tokens: Annotated[
        list[int] | None, _several("The grid's. Default: 3, 5, 10.", "T", min=1)
    ] = None,
    view: Annotated[str, option("What the white box reads: paper, or default.", "NAME")] = "paper",
    layout: Annotated[
        str, option("What the target reads: paper, or cued, plain or chat.", "NAME")
    ] = "paper",
    data_dir: Annotated[Path | None, option("The data, in place of downloads.", "DIR")] = None,
    max_calls: Annotated[int | None, option("A hard cap on the whole study's calls.", "N")] = None,
    shard: Annotated[str, option("Do part i of n, with 1/n of the caps.", "I/N")] = "1/1",
    report_only: Annotated[
        bool, option("Write the tables and figures from DIR; run nothing.", None, "--report-only")
    ] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Rerun the paper's study, or part of it. The same command again resumes."""
    flags = dict(locals())
    if report_only:
        _report(out, as_json)
        return
    from presto_prompt._report.terminal import watch
    from presto_prompt._study.paper import runner

    study = _study(flags, arguments)
    work = runner.prepare(study)
    if dry_run:
        print(
            json.dumps({"dry_run": True, **work.estimate.to_json()}) if as_json else work.estimate
        )
        return
    try:
        with watch(quiet=study.scoring.quiet) as observer:
            observer.note(str(work.estimate))
            runner.run(study, work, observer)
    except StoppedError:
        if any(out.glob("runs/*.json")):
            _report(out, as_json)
        raise
    _report(out, as_json)


def _study(flags: dict[str, Any], arguments: Arguments) -> "Study":
    from presto_prompt._study.paper.models import default_whitebox
    from presto_prompt._study.paper.study import Study

    shard = re.fullmatch(r"(\d+)/(\d+)", flags["shard"])
    if shard is None:
        raise InputError(f"--shard is written i/n, as in 2/8; not {flags['shard']}.")
    several = {
        name: list(dict.fromkeys(flags[name] or []))
        for name in ("target", "whitebox", "experiment", "task", "method")
    }
    whiteboxes = [name.removeprefix("hf:") for name in several["whitebox"]]
    same_names = ("out", "seeds", "queries", "rows", "test_rows", "pool_size")
    scoring = {name: flags[name] for name in ("proposer", "max_tokens", "max_calls")}
    return Study(
        targets=several["target"],
        whiteboxes=whiteboxes or [default_whitebox(name) for name in several["target"][:1]],
        experiments=several["experiment"],
        tasks=several["task"],
        methods=several["method"],
        dimensions=flags["dimension"] or [],
        soft_tokens=flags["soft_tokens"] or [],
        options=arguments.pop("options", {}),
        shard=(int(shard[1]), int(shard[2])),
        scoring=Optimize(None, target="", **arguments, **scoring),
        **{name: flags[name] for name in (*same_names, "view", "layout", "data_dir")},
    )


def _report(out: Path, as_json: bool) -> None:
    from presto_prompt._study.paper.reporting.page import write_report

    page, results = write_report(out)
    print(json.dumps(results) if as_json else page)

"""`optimize` and `evaluate`."""

import functools
import inspect
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ParamSpec, Protocol, TypeVar, cast, get_origin, overload

from presto_prompt._errors import StoppedError
from presto_prompt._files import cache_dir
from presto_prompt._report.gate import write_gate
from presto_prompt._report.html import write_report
from presto_prompt._report.terminal import watch
from presto_prompt._results import Evaluation, Result
from presto_prompt._run import evaluate as evaluation
from presto_prompt._run import optimize as optimization
from presto_prompt._run.job import Host, prepare
from presto_prompt._run.plan import make_plan
from presto_prompt._run.record import Record
from presto_prompt._settings.extras import explaining_missing_packages
from presto_prompt._settings.file import SettingsFile, overlay, with_prompts_read
from presto_prompt._settings.settings import Evaluate, FilePath, Optimize

P = ParamSpec("P")
S = TypeVar("S")
R = TypeVar("R", covariant=True)


class _Call(Protocol[P, R]):
    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def __call__(self, examples: object = ..., *, config: FilePath, **arguments: Any) -> R: ...


def _with_arguments_of(settings: Callable[P, S]) -> Callable[[Callable[[S], R]], _Call[P, R]]:
    """Give a function of one settings object that object's own arguments, and `config`."""
    signature = inspect.signature(settings)
    parameters = [
        each.replace(annotation=each.annotation.__origin__)  # The type, without the flag's help.
        if get_origin(each.annotation) is Annotated
        else each
        for each in signature.parameters.values()
    ]
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters.append(
        inspect.Parameter("config", keyword, default=None, annotation=FilePath | None)
    )

    def decorate(function: Callable[[S], R]) -> _Call[P, R]:
        @functools.wraps(function)
        def call(*args: Any, config: FilePath | None = None, **kwargs: Any) -> R:
            if config is not None:
                given = signature.bind_partial(*args, **kwargs).arguments
                args, kwargs = (), _over_file(config, function.__name__, given, signature)
            with explaining_missing_packages():
                return function(settings(*args, **kwargs))

        returns = inspect.signature(function).return_annotation
        vars(call)["__signature__"] = inspect.Signature(parameters, return_annotation=returns)
        return cast(_Call[P, R], call)

    return decorate


def _over_file(
    config: FilePath, command: str, given: dict[str, Any], signature: inspect.Signature
) -> dict[str, Any]:
    """The call's arguments over the file's, without the keys that set a command's exit code."""
    arguments = with_prompts_read(overlay(SettingsFile(config).arguments(command), given))
    return {name: value for name, value in arguments.items() if name in signature.parameters}


@_with_arguments_of(Optimize)
def optimize(settings: Optimize) -> Result:
    """Find a better instruction for `target`, and test it on rows that the search never saw.

    `examples` is a path, a list of dicts, a data frame or a Hugging Face data set. `target` is a
    name such as "openai:gpt-4.1-mini" or "hf:ID", or a callable, sync or async, from a list of
    chat messages to the reply. `prompt` is your current prompt, as text or chat messages.

    The other arguments are the flags of `presto optimize`, with underscores. The same call with
    the same `out` resumes; without `out`, the run gets a new folder in the cache.
    `config` names a presto.toml to take the other arguments from; without it no file is read.

    Raises:
        InputError: A file, setting or model cannot be used as given.
        StoppedError: The run stopped early. Its `result` holds the best so far.
    """
    folder = Path(settings.out or cache_dir() / "runs" / uuid.uuid4().hex[:12]).expanduser()
    return optimize_in(folder, settings)


def optimize_in(folder: Path, settings: Optimize, host: Host | None = None) -> Result:
    published: list[Result] = []

    def publish(record: Record) -> None:
        write_report(record, folder)
        published.append(Result._from_record(record, folder, observer.shown))

    with watch(quiet=settings.quiet) as observer:
        job = prepare(settings, host=host)
        observer.plan(make_plan(job))
        try:
            optimization.run(job, folder, observer, publish)
        except StoppedError as error:
            error.result = published[0] if published else None
            raise
    return published[0]


@_with_arguments_of(Evaluate)
def evaluate(settings: Evaluate) -> Evaluation:
    """Score a prompt on every row. Lists of prompts or targets are compared with the first.

    The arguments are those of `optimize` that concern reading, scoring and spending. With `run`,
    a finished run's baseline and winner are compared on the rows that it has not seen.
    Replies are always asked afresh.
    """
    with watch(quiet=settings.quiet) as observer:
        job = evaluation.prepare(settings)
        observer.plan(evaluation.make_plan(job))
        evaluated = evaluation.run(job, observer, write_gate)
    return Evaluation(**vars(evaluated), _shown=observer.shown)

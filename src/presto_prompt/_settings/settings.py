"""The arguments of `optimize` and `evaluate`.

A field that is annotated with a kind is also a flag and a key of presto.toml, of the same name.
`presto --help` reads this file, so it imports nothing heavy.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any

from presto_prompt._calls.progress import Progress
from presto_prompt._errors import InputError
from presto_prompt._messages import Message
from presto_prompt._settings.kinds import (
    Choice,
    Code,
    File,
    Lines,
    LocalModel,
    NamedTexts,
    Number,
    Pairs,
    Price,
    Prompt,
    Switch,
    Table,
    Text,
    Whole,
    Words,
)

if TYPE_CHECKING:
    from presto_prompt._models.resolve import ModelSpec
    from presto_prompt._search.base import Search

FilePath = str | PathLike[str]
GivenPrompt = str | Sequence[Message]
Dollars = tuple[float, float]

DEFAULT_MAX_CALLS = 1000
_DIMENSION, _SOFT_TOKENS = 50, 5
TARGETS = (
    "openai:NAME, azure:, anthropic:, gemini:, openrouter:, groq:, together:, deepseek:, mistral:, "
    "bedrock:, ollama:, hf:ID, python:module:fn."
)
_METRICS = (
    "exact, strict, balanced, contains, f1, chrf, set, choice, json, number, final, math, "
    "tool_calls, regex, judge or module:function. By default, chosen from the labels."
)
_METHODS = (
    "auto, presto, ape, instructzero, instinct, zopo, evoprompt, opro, random, halving or "
    "module:Class."
)
_GROWTH = (
    "What auto may add: none, all, or any of views,rewrites,repairs,format,examples. "
    "Default: all but views, or format,examples where only a white box writes."
)


@dataclass(frozen=True, repr=False)
class Reading:
    """How the examples are read."""

    examples: Annotated[
        object, File("Examples: CSV, TSV, JSON, JSON Lines, xlsx, Parquet.", flag="DATA")
    ]
    _: KW_ONLY
    input: Annotated[str | Sequence[str] | None, Text("An input column.", "COL", repeats=True)] = (
        None
    )
    output: Annotated[str | None, Text("The column of right answers.", "COL")] = None
    encoding: Annotated[str | None, Text("The file's encoding, if misjudged.", "NAME")] = None
    sheet: Annotated[str | None, Text("The workbook's sheet.", "NAME")] = None
    group: Annotated[
        str | None, Text("Rows with one value here stay together and count once.", "COL")
    ] = None


@dataclass(frozen=True, repr=False, kw_only=True)
class Scoring(Reading):
    """How replies are bought and graded."""

    metric: Annotated[str | Callable[..., Any] | None, Code(_METRICS, "NAME")] = None
    answer_field: Annotated[str | None, Text("The part of a JSON reply to grade.", "PATH")] = None
    reasoning: Annotated[bool, Switch("Two calls a row: the reasoning, then the answer.")] = False
    rubric: Annotated[str | None, Text("Grade with a judge model, by this rubric.", "TEXT")] = None
    judge: Annotated["ModelSpec | None", Code("The judge. By default, the target.", "MODEL")] = None
    judge_base_url: Annotated[str | None, Text("--base-url for the judge.", "URL")] = None
    judge_api_key_env: Annotated[str | None, Text("--api-key-env for the judge.", "NAME")] = None
    judge_price: Annotated[Dollars | None, Price("--price for the judge.", "IN,OUT")] = None

    base_url: Annotated[str | None, Text("A compatible server's address.", "URL")] = None
    api_key_env: Annotated[str | None, Text("The variable that holds its key.", "NAME")] = None
    price: Annotated[Dollars | None, Price("Dollars per million tokens.", "IN,OUT")] = None
    params: Annotated[
        Mapping[str, Any] | None, Table("Request parameters, such as temperature.", "JSON")
    ] = None
    max_tokens: Annotated[int | None, Whole("The longest reply. By default, measured.", "N")] = None

    max_calls: Annotated[int | None, Whole("A hard cap on calls.", "N")] = None
    max_cost: Annotated[float | None, Number("A hard cap on dollars.", "USD")] = None
    concurrency: Annotated[int | None, Whole("Requests in flight.", "N")] = None
    timeout: Annotated[float, Number("Seconds to wait for one reply.", "S")] = 120
    patience: Annotated[float, Number("Seconds of outage before stopping.", "S")] = 30

    callback: Callable[[Progress], None] | None = None
    quiet: Annotated[bool, Switch("Show no plan and no progress.")] = False

    def __post_init__(self) -> None:
        _require_positive(self, int, "max_tokens", "max_calls", "concurrency")
        _require_positive(self, float, "max_cost", "timeout", "patience")
        _require_prices(self.price, self.judge_price)
        if not isinstance(self.params, Mapping | None):
            raise InputError('--params must be a JSON object, such as {"temperature": 0.2}.')


@dataclass(frozen=True, repr=False, kw_only=True)
class Pooling(Reading):
    """How the pool is made."""

    test: Annotated[object, File("Test on these rows, not on a share of DATA.", "FILE")] = None
    whitebox: Annotated[
        str | None, LocalModel("The local model that writes: a hub id, a folder, or none.", "ID")
    ] = "auto"
    pool_size: Annotated[
        int | None, Whole("Soft prompts. By default, fitted to the hardware.", "N")
    ] = None
    view: Annotated[
        str | None, Text("What the white box reads: default, paper or reasoning.", "NAME")
    ] = None
    dimension: Annotated[
        int | None, Whole(f"The soft prompts' intrinsic dimension. Default: {_DIMENSION}.", "D")
    ] = None
    soft_tokens: Annotated[
        int | None, Whole(f"Tokens in a soft prompt. Default: {_SOFT_TOKENS}.", "T")
    ] = None
    seed: Annotated[int, Whole("Changes exemplars, pool and search; never the test rows.", "N")] = 0

    def __post_init__(self) -> None:
        _require_positive(self, int, "pool_size", "dimension", "soft_tokens")
        if not isinstance(self.seed, int) or not 0 <= self.seed < 2**32:
            raise InputError(f"--seed must be a whole number from 0 to {2**32 - 1}.")

    @property
    def view_name(self) -> str:
        return self.view or "default"

    @property
    def soft_prompt_shape(self) -> tuple[int, int]:
        """The intrinsic dimension, and the number of soft tokens."""
        return self.dimension or _DIMENSION, self.soft_tokens or _SOFT_TOKENS


@dataclass(frozen=True, repr=False, kw_only=True)
class Optimize(Pooling, Scoring):
    target: Annotated["ModelSpec | None", Code(TARGETS, "MODEL")] = None
    out: Annotated[FilePath | None, File("The run's folder. Default: runs/DATA.", "RUN")] = None
    max_calls: Annotated[
        int | None, Whole(f"A hard cap on calls. Default: {DEFAULT_MAX_CALLS}.", "N")
    ] = None

    prompt: Annotated[GivenPrompt | None, Prompt("Your prompt: the baseline.", "TEXT")] = None
    program: Annotated[
        str | Callable[..., Any] | None, Code("Your function of named prompts.", "FILE.py:NAME")
    ] = None
    prompts: Annotated[
        Mapping[str, FilePath] | None, NamedTexts("A prompt of the --program.", "NAME=FILE")
    ] = None
    from_run: Annotated[FilePath | None, File("Start from this run's prompt.", "RUN")] = None
    rewrite: Annotated[bool, Switch("Let a long prompt change whole.")] = False
    max_length: Annotated[int | None, Whole("Most characters in an instruction.", "N")] = None
    candidates: Annotated[
        FilePath | Sequence[str] | None, Lines("More instructions, one a line.", "FILE")
    ] = None
    pool: Annotated[FilePath | None, File("Search a pool from `presto pool`.", "FILE")] = None
    grow: Annotated[str | Sequence[str] | None, Words(_GROWTH, "LIST")] = None
    turns: Annotated[
        bool | None,
        Switch("Let examples be chat turns, which often pays. By default they are only sampled."),
    ] = None
    guidance: Annotated[str | None, Text("Your wishes, for the writer only.", "TEXT")] = None
    notes: Annotated[str | None, Text("A column of remarks, for the writer only.", "COL")] = None

    goal: Annotated[str, Choice("A better prompt, or a cheaper one.", "better|cheaper")] = "better"
    margin: Annotated[float, Number("The loss of score that a cheaper prompt may have.", "X")] = (
        0.03
    )
    baseline_target: Annotated[
        "ModelSpec | None", Code("Test your prompt on this model, against --target.", "MODEL")
    ] = None
    baseline_target_base_url: Annotated[str | None, Text("--base-url for it.", "URL")] = None
    baseline_target_api_key_env: Annotated[str | None, Text("--api-key-env for it.", "NAME")] = None
    baseline_target_price: Annotated[Dollars | None, Price("--price for it.", "IN,OUT")] = None

    method: Annotated["str | type[Search]", Code(_METHODS, "NAME")] = "auto"
    options: Annotated[
        Mapping[str, Any],
        Pairs("A method's setting, as sharing=false.", "KEY=VALUE", flag="--option"),
    ] = field(default_factory=dict)
    proposer: Annotated[
        "ModelSpec | None",
        Code("Writes for auto, ape, evoprompt and opro. By default, the target.", "MODEL"),
    ] = None
    proposer_base_url: Annotated[str | None, Text("--base-url for the proposer.", "URL")] = None
    proposer_api_key_env: Annotated[str | None, Text("--api-key-env for the proposer.", "NAME")] = (
        None
    )
    proposer_price: Annotated[Dollars | None, Price("--price for the proposer.", "IN,OUT")] = None

    def __post_init__(self) -> None:
        Scoring.__post_init__(self)
        Pooling.__post_init__(self)
        _require_positive(self, int, "max_length")
        _require_prices(self.proposer_price, self.baseline_target_price)
        if self.target is None and self.program is None:
            raise InputError(f"Name the model with --target. {TARGETS}")
        if self.goal not in ("better", "cheaper"):
            raise InputError(f"--goal is better or cheaper, not {self.goal!r}.")
        if not (isinstance(self.margin, int | float) and 0 < self.margin < 1):
            raise InputError(f"--margin lies between 0 and 1, as in 0.03; not {self.margin!r}.")

    @property
    def view_name(self) -> str:
        return self.view or ("reasoning" if self.reasoning else "default")


@dataclass(frozen=True, repr=False, kw_only=True)
class Evaluate(Scoring):
    target: Annotated[
        "ModelSpec | Sequence[ModelSpec] | None", Code(TARGETS, "MODEL", repeats=True)
    ] = None
    prompt: Annotated[
        GivenPrompt | Sequence[GivenPrompt] | None,
        Prompt("A prompt. Several are compared with the first.", "TEXT", repeats=True),
    ] = None
    run: Annotated[FilePath | None, File("Confirm this run on rows new to it.", "FOLDER")] = None
    out: Annotated[FilePath | None, File("Write a page and every row's result here.", "DIR")] = None


def _require_prices(*prices: Dollars | None) -> None:
    for price in prices:
        if price is not None and not (len(price) == 2 and all(0 <= p < math.inf for p in price)):
            raise InputError("A price is two numbers: dollars per million tokens in, and out.")


def _require_positive(settings: object, kind: type, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        is_number = isinstance(value, (int, kind))
        if value is not None and not (is_number and 0 < value < math.inf):
            what = "a whole number" if kind is int else "a number"
            raise InputError(f"--{name.replace('_', '-')} must be {what} above 0, not {value!r}.")

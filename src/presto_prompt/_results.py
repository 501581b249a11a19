"""What `optimize` and `evaluate` return."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from presto_prompt._errors import InputError
from presto_prompt._eval.verdict import Comparison, Verdict
from presto_prompt._messages import Message
from presto_prompt._report import exports, html, summary
from presto_prompt._run.evaluate import Evaluated
from presto_prompt._run.folder import REPORT
from presto_prompt._run.record import Record, StopReason


@dataclass(frozen=True)
class Result:
    """A run's outcome.

    Attributes:
        winner: The best instruction on the search rows, whatever the verdict.
        verdict, test: The winner against the baseline on the sealed rows. None if stopped early.
        calls, cost: What was billed. `cost` is in dollars, and None if the price is unknown.
    """

    winner: str | None
    verdict: Verdict | None
    test: Comparison | None
    calls: int
    cost: float | None
    stop_reason: StopReason
    warnings: list[str]
    folder: Path
    _prompt: str | list[Message] | None = field(repr=False)
    _instruction: str | None = field(repr=False)
    _record: Record = field(repr=False, compare=False)
    _shown: Collection[str] = field(default=(), repr=False, compare=False)

    @property
    def prompt(self) -> str | list[Message]:
        """The winner if it is `improved` or `cheaper`, else your own, in the form that you gave.

        With `turns=True` it may be chat messages that hold examples. Raises `InputError` if it
        chooses them for each input, if they have images, or if it has a classifier in front.
        """
        if self._prompt is None:
            raise InputError(
                f"This prompt {self._record.recommended.beyond_text or 'shows images'}, so it is "
                "no fixed text. Use `presto_prompt.load(result.folder)`."
            )
        return self._prompt

    @property
    def instruction(self) -> str:
        """The part of `prompt` that could change. Raises `InputError` if it has chat turns too."""
        if self._instruction is None:
            _ = self.prompt  # raises if only prompt.json can hold it
            raise InputError(
                "This prompt was tested with examples as chat turns, so its text alone is not what "
                "was tested. Use `result.prompt`, or `presto_prompt.load(result.folder)`."
            )
        return self._instruction

    @property
    def target(self) -> str:
        """The model that `prompt` is for."""
        return self._record.target

    @property
    def prompts(self) -> dict[str, str]:
        """The recommended text of each named prompt of a program, or part of a template."""
        return self._record.prompts

    @property
    def judge_agreement(self) -> float | None:
        """How often the judge agreed with a log's votes, if measured. Chance is 0.5."""
        return self._record.judge_agreement

    @property
    def answered_locally(self) -> float | None:
        """The share of test rows that the winner answered with no model. None without a test."""
        return self._record.answered_locally

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> "Result":
        """The result stored in a run's folder."""
        path = Path(folder).expanduser()
        return cls._from_record(Record.read(path), path)

    def export(
        self,
        format: Literal["text", "messages", "promptfoo", "prompt"] = "text",
        *,
        winner: bool = False,
        low_cost: bool = False,
    ) -> str:
        """What `presto export` prints, with `--winner` or `--low-cost` if that is true."""
        return exports.export(self._record, self.folder, format, winner=winner, low_cost=low_cost)

    def to_dict(self) -> dict[str, Any]:
        """What `presto optimize --json` prints."""
        record, details = self._record, self._record.details
        model = record.winning.model
        return record.model_dump(exclude={"version", "details"}) | {
            "parameters": dict(model.parameters) if model else {},
            "proposer": details.proposer,
            "answer_cue": record.template.answer_cue,
            "added_tokens": record.added_tokens,
            "spend": [entry.model_dump() for entry in details.spend],
            "date": details.date,
            "folder": str(self.folder),
            "report": str(self.folder / REPORT),
        }

    def __str__(self) -> str:
        return summary.of_run(self._record, self.folder, self._shown)

    def _repr_html_(self) -> str:
        return html.notebook_card(self._record)

    @classmethod
    def _from_record(cls, record: Record, folder: Path, shown: Collection[str] = ()) -> "Result":
        comparison = None
        if (test := record.test) is not None:
            interval = test.interval[0], test.interval[1]
            comparison = Comparison(
                test.score,
                test.baseline,
                test.gain,
                interval,
                test.rows,
                test.rows_needed,
                test.folds,
            )
        return cls(
            record.winner,
            record.verdict,
            comparison,
            record.calls,
            record.cost,
            record.stop_reason,
            record.warnings,
            folder,
            record.prompt,
            record.instruction,
            record,
            shown,
        )


@dataclass(frozen=True)
class Evaluation(Evaluated):
    """Scores on one file.

    Attributes:
        scores: One for each target and prompt: `target`, `prompt`, `score`, its 95% `interval`,
            the `comparison` with the first, the `price` of 1,000 rows, `median_seconds`,
            `named_scores` and `requirements`.
        unmet: A sentence for each requirement that the last prompt fails on any target.
        rows, failed: Rows that were scored, and rows left out for want of a score.
        score_with_refused: `score`, with a 0 for each failed row that the server refused.
        left_out: Rows that were not scored, since a prompt holds them as examples.
        calls, cost: What was billed. `cost` is in dollars, and None if the price is unknown.
        folder: The `out` folder with the page and every row's result, if there is one.
    """

    _shown: Collection[str] = field(default=(), repr=False, compare=False)

    @property
    def score(self) -> float:
        """Of the last prompt on the last target."""
        return self.scores[-1].score

    @property
    def score_with_refused(self) -> float:
        return self.gated[-1].score_with_refused

    @property
    def interval(self) -> tuple[float, float]:
        return self.scores[-1].interval

    def to_dict(self) -> dict[str, Any]:
        """What `presto evaluate --json` prints."""
        fields = asdict(self)
        del fields["_shown"], fields["folder"], fields["gated"]
        if self.folder is not None:
            fields |= {"folder": str(self.folder), "report": str(self.folder / REPORT)}
        for entry, score in zip(fields["scores"], self.scores, strict=True):
            if score.comparison is not None:
                entry["comparison"]["verdict"] = score.comparison.verdict
        return {"score": self.score, "interval": self.interval, **fields}

    def __str__(self) -> str:
        return summary.of_evaluation(self, self._shown)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(summary.of_evaluation(self))}</pre>"

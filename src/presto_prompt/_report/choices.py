"""What a reader chooses among: the baseline, the winner, and each other model's best prompt."""

import math
from typing import Literal, NamedTuple

from presto_prompt._report.text import dollars, one_line
from presto_prompt._run.record import RECOMMENDING, Bill, CandidateRecord, Record

Kind = Literal["baseline", "winner", "low-cost", "model"]


class Choice(NamedTuple):
    kind: Kind
    name: str
    model: str
    score: float
    price: float  # of 1,000 rows, in the bill's unit
    rows: int

    @property
    def is_tested(self) -> bool:
        """Whether its figures are from the sealed rows, and not from the search."""
        return self.kind in ("baseline", "winner")


def choices_of(record: Record) -> list[Choice]:
    """Empty before the final test."""
    test, bill, details = record.test, record.bill, record.details
    if test is None or bill is None:
        return []
    model = details.target.title
    own = "Your prompt" if record.template.rule != "none" else "No instruction"
    first = details.baseline_target or model
    found = [Choice("baseline", own, first, test.baseline, bill.before, test.rows)]
    if record.has_new_winner:
        name = "Recommended" if record.verdict in RECOMMENDING else "Best candidate"
        found.append(Choice("winner", name, model, test.score, bill.after, test.rows))

    def untested(kind: Kind, name: str, entry: CandidateRecord) -> Choice:
        price = price_of(entry, bill)
        return Choice(kind, name, entry.target or model, entry.score or 0, price, entry.rows)

    modest = details.candidates[record.low_cost.candidate] if record.low_cost else None
    if modest:
        found.append(untested("low-cost", "Low-cost", modest))
    for title in (each.title for each in details.targets if each.title != model):
        best = max((e for e in searched(record) if e.target == title), key=_surely, default=None)
        if best and best.origin != "prompt" and best is not modest:
            found.append(untested("model", "Its best prompt", best))
    return found


def searched(record: Record) -> list[CandidateRecord]:
    """The candidates that have a score and a price."""
    return [e for e in record.details.candidates if e.score is not None and e.tokens]


def price_of(entry: CandidateRecord, bill: Bill) -> float:
    return 1000 * ((entry.cost if bill.unit == "dollars" else entry.tokens) or 0)


def in_units(amount: float, bill: Bill) -> str:
    if bill.unit == "tokens":
        return f"{amount:,.0f} tokens"
    return dollars(amount if amount >= 0.1 else float(f"{amount:.2g}"))


def times(ratio: float) -> str:
    """A ratio with about two significant digits."""
    digits = 0 if ratio >= 10 else 1 if ratio >= 2 else 2 if ratio >= 0.1 else 3
    return f"{ratio:,.{digits}f}"


def label_of(choice: Choice, has_several: bool) -> str:
    """Its name on the chart."""
    model = one_line(choice.model.partition(":")[2] or choice.model, 24)
    if not has_several:
        return choice.name
    return model if choice.kind == "model" else f"{choice.name}: {model}"


def _surely(entry: CandidateRecord) -> float:
    """Its score less the largest standard error, so that luck on a few rows does not lead."""
    return (entry.score or 0) - 0.5 / math.sqrt(entry.rows)

"""The report's table of candidates, each shown by what it adds to the one that it came from."""

from typing import NamedTuple

from presto_prompt._messages import estimate_tokens
from presto_prompt._report.text import counted, one_line
from presto_prompt._run.record import CandidateRecord, Record

_MOST_CANDIDATES = 1000


class Listed(NamedTuple):
    number: int  # from 1
    entry: CandidateRecord
    base: int | None  # the number of the candidate that it builds on
    text: str  # what it has that its base lacks, or else all of it
    tokens: int


def listed(record: Record) -> list[Listed]:
    """The winner and the user's prompt, then those with the most evidence."""
    entries = record.details.candidates
    users = next((n for n, entry in enumerate(entries) if entry.origin == "prompt"), None)

    def rank(index: int) -> tuple[float, ...]:
        entry = entries[index]
        evidence = entry.rows, entry.score or 0, entry.preimage
        return record.is_winner(entry), index == users, *evidence

    def describe(index: int) -> Listed:
        entry = entries[index]
        text = entry.instruction
        tokens = estimate_tokens(text) + sum(estimate_tokens(turn) + 4 for turn in entry.turns)
        others = [f"{name}: {other}" for name, other in entry.others.items()]
        for base in (entry.parent, users):
            if base is None or base == index:
                continue
            if (new := _added(entries[base].instruction, text)) is not None:
                return Listed(index + 1, entry, base + 1, "\n".join([*others, new]).strip(), tokens)
        return Listed(index + 1, entry, None, "\n".join([*others, text]), tokens)

    order = sorted(range(len(entries)), key=rank, reverse=True)
    return [describe(index) for index in order[:_MOST_CANDIDATES]]


def parts_of(entry: CandidateRecord) -> list[str]:
    """A few words for each part that was added to the candidate's instruction."""
    parts = []
    if entry.has_guide:
        parts.append("a guide")
    if examples := entry.examples:
        parts.append(counted(examples, "example") + (" as turns" if entry.turns else ""))
    if entry.nearest:
        parts.append(f"{entry.nearest} examples for each input")
    if entry.has_format:
        parts.append("the format")
    return [*parts, *(f"a new {one_line(name, 40)}" for name in entry.others)]


def _added(old: str, new: str) -> str | None:
    """The lines of `new` that `old` lacks. None if they do not begin alike."""
    if not old or not new.startswith(opening := old.partition("\n")[0]):
        return None
    known = set(old.splitlines())
    lines = new.removeprefix(opening).splitlines()
    return "\n".join(line for line in lines if line.strip() and line not in known).strip()

"""Count the looks at a run's test rows, since each is another chance of a lucky gain."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from presto_prompt._calls.ledger import Ledger
from presto_prompt._calls.session import Session
from presto_prompt._data.example import Example
from presto_prompt._eval.paired import Paired
from presto_prompt._hashing import digest
from presto_prompt._prompt.prompt import Prompt

_FOLDER_OF_RUNS = "runs"
_FILE_NAME = ".looks.jsonl"


@dataclass(frozen=True)
class Looks:
    seen_before: int = 0  # rows that any earlier test has looked at
    number: int = 1  # of this look, among those that asked the same question of these rows


def look_name(ledger: Ledger, winners: Sequence[Prompt], rows: int) -> str:
    """There is one winner, or one for each fold."""
    parts = [ledger.latest("id")]
    for winner in winners:
        chosen = [winner.nearest.count, winner.nearest.bank.name] if winner.nearest else []
        chosen += [winner.classifier.name] if winner.classifier else []
        chosen += [winner.model.name] if winner.model else []
        parts += [winner.text, rows, *winner.turn_texts, *winner.others, *chosen]
    return digest(parts)


def begin_look(
    session: Session, rows: Sequence[Example], winners: Sequence[Prompt], caps: object
) -> Looks:
    look = look_name(session.ledger, winners, len(rows))
    earlier = [e["rows"] for e in session.ledger.events("look") if e["look"] != look]
    session.ledger.append("look", {"look": look, "rows": len(rows), "caps": caps})
    elsewhere = session.cache.look_at([row.family for row in rows], look)
    return Looks(max([elsewhere, *(min(count, len(rows)) for count in earlier)]))


def number_look(session: Session, test: Paired, question: str, folder: Path) -> int:
    """A test that only repeats an earlier one's scores is no new look, and gets its number.

    `question` stands for the models, the baseline and the metric. Other runs with the same one
    count too, if they tested half of these rows. The cache knows those of every folder. A folder
    of runs also keeps its own, which outlast the cache and go wherever it is copied.
    """
    result = digest([test.scores(0), test.scores(-1), [row.key for row in test.rows]])
    numbers: dict[str, int] = dict(session.ledger.events("look result"))
    families, parent = [row.family for row in test.rows], folder.resolve().parent
    beside = parent / _FILE_NAME if parent.name == _FOLDER_OF_RUNS else None
    known = Counter(session.cache.looks_at(families, f"{question}:"))
    known |= _looks_in(beside, families, question) if beside else Counter()
    for name, count in known.items():
        if 2 * count >= len(families):
            _, number, earlier = name.split(":")
            numbers.setdefault(earlier, int(number))
    look = numbers.get(result) or max(numbers.values(), default=0) + 1
    session.ledger.append("look result", [result, look])
    session.cache.record_look(families, f"{question}:{look}:{result}")
    if beside:
        with suppress(OSError), beside.open("a") as file:
            print(json.dumps([question, look, result, families]), file=file)
    return look


def _looks_in(path: Path, families: Sequence[str], question: str) -> Counter[str]:
    """How many of these rows each look has seen. A damaged line is passed over."""
    counts = Counter[str]()
    with suppress(OSError):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError, TypeError, RecursionError):
                asked, number, result, rows = json.loads(line)
                if asked == question and ":" not in result:
                    shared = sum(map(set(rows).__contains__, families))
                    counts[f"{question}:{int(number)}:{result}"] = shared
    return counts

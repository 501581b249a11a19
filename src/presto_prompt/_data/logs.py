"""A production log: which of its replies are references, and which are mistakes."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from presto_prompt._data.answers import answer_reader
from presto_prompt._data.columns import find_column
from presto_prompt._data.copies import cluster_numbers
from presto_prompt._data.example import Example
from presto_prompt._data.layouts.asked import Asked
from presto_prompt._data.layouts.chat import open_replies
from presto_prompt._data.readers import names, nested
from presto_prompt._data.readers.cells import cell_text
from presto_prompt._data.readers.table import Table, quoted
from presto_prompt._data.votes import CORRECTION, FEEDBACK, NO_RATINGS, holds_votes, read_vote
from presto_prompt._errors import InputError

_COMMENT = "--notes"
_COMMENT_NAME = re.compile(
    r"((user|reviewer|feedback|vote|rating)_)?(comments?|notes?|remarks?|reason|feedback(_text)?)"
)
_RIGHT_ANSWERS = re.compile(r"expect|correct|gold|ideal|reference|ground_?truth")


@dataclass(frozen=True)
class LoggedReply:
    """A reply that a person approved or rejected. The row's answers are other, better replies."""

    row: Example
    reply: str
    is_approved: bool


@dataclass(frozen=True)
class Log:
    """`kinds` counts the rows by what people said of their replies."""

    replies: list[LoggedReply]
    kinds: Counter[str]

    @property
    def summary(self) -> str:
        return ", ".join(f"{count:,} {kind}" for kind, count in sorted(self.kinds.items()))

    def warning(self, labelled: bool) -> str:
        if not labelled:
            return (
                f"The log's rows: {self.summary}. The judge grades new replies to all, and only "
                "an approved or corrected reply is a reference."
            )
        left_out = self.kinds.total() - self.kinds["approved"] - self.kinds["corrected"]
        about = "Corrected rows are weighted to stand for all rejected ones."
        if not self.kinds["corrected"]:
            about = "Without a --correction, no gain over the log's own prompt can show."
        elif not self.kinds["approved"]:
            about = "No row is approved, so a loss where the log's own prompt is right cannot show."
        return (
            f"The log's rows: {self.summary}. The {left_out:,} without an approved or corrected "
            f"reply are not scored. {about} With --rubric, a judge can grade every row."
        )

    def shortage(self) -> str:
        return (
            "Too few rows have an approved or corrected reply, and only those are right answers. "
            f"The log's rows: {self.summary}. Add votes, name a column of better replies with "
            "--correction COL, or let a judge grade every row with --rubric TEXT."
        )


def set_aside(
    table: Table, asked: Asked, feedback: str | None, correction: str | None, is_optional: bool
) -> bool:
    """Take the votes, corrections and comments out of the columns. Returns whether it is a log."""
    found: dict[str, str] = {}
    for flag, name in ((FEEDBACK, feedback), (CORRECTION, correction)):
        try:
            found |= {flag: find_column(name, table, flag)} if name else {}
        except InputError:
            if not is_optional:
                raise
    if not found:
        return False
    others = [*asked.shown, asked.output, asked.notes, asked.group]
    taken = Counter(name.casefold() for name in [*others, *found.values()] if name)
    for flag, column in found.items():
        if taken[column.casefold()] > 1:
            raise InputError(
                f"{column!r} serves {flag}, so it cannot also be an input or serve another flag. "
                "--output names the column of logged replies."
            )
    holders = [table.holders[column] for column in found.values() if column in table.holders]
    if comment := _comment_column(table, asked, list(found.values())):
        found[_COMMENT] = comment
        table.notes.append(f"{comment!r} holds comments, which only the writer reads.")
    for holder in holders:  # The rest of an object such as `feedback` is no input either.
        fields = nested.fields_of(table, holder)
        is_row = any(names.is_usual(name) or names.is_chat(name) for name in fields)
        if fields and not is_row and not asked.shows(holder):
            table.withheld.add(holder)
            table.columns = [name for name in table.columns if name != holder]
    table.rename({column: flag for flag, column in found.items()})
    table.columns = [name for name in table.columns if name not in found]
    _check_votes(table, feedback or "")
    open_replies(table, CORRECTION)
    return True


def _comment_column(table: Table, asked: Asked, taken: list[str]) -> str | None:
    """A field beside the vote, or a column, with a comment's name, unless it must be the input."""
    for column in filter(table.holders.get, taken):
        parent = column.rpartition(".")[0] or table.holders[column]
        for path in (f"{parent}.{name}" for name in ("comment", "reason", "text", "note")):
            is_text_of_row = path.endswith(".text") and not _COMMENT_NAME.fullmatch(parent)
            if not is_text_of_row and not asked.shows(path) and nested.lift(table, path, path):
                return path
    named = {name.casefold() for name in (asked.output, asked.notes, asked.group, *taken) if name}
    free = [name for name in table.columns if name.casefold() not in named]
    comments = [n for n in free if _COMMENT_NAME.fullmatch(names.plain(n)) and not asked.shows(n)]
    comments = [name for name in comments if not holds_votes(table, name)]
    rest = [name for name in free if name not in comments and not names.is_bookkeeping(name)]
    has_input = asked.shown or any(map(names.is_shown, rest)) or any(map(names.is_chat, rest))
    return comments[0] if comments and (has_input or len(rest) > (not asked.output)) else None


def _check_votes(table: Table, column: str) -> None:
    numbers = set()
    for line, cells in table.rows:
        cell = cells.get(FEEDBACK)
        try:
            read_vote(cell)
        except ValueError as error:
            remedy = "Write up or down, 1 or 0, or true or false, or leave the cell empty."
            if paths := [f"{column}.{name}" for name in nested.fields_of(table, FEEDBACK)]:
                remedy = f"Pass the field that holds it to --feedback: one of {quoted(paths)}."
            elif re.fullmatch(r"[\d.,/]+( stars?)?", str(error)):
                remedy = NO_RATINGS
            where = f"{table.unit} {line}: {quoted([str(error)])} in {column!r}"
            raise InputError(f"{where} is not a vote. {remedy}") from None
        numbers.add(re.sub(r"[.,]0+$", "", cell_text(cell)))
    if {"-1", "0"} <= numbers:  # Between 1 and -1, a 0 is no vote.
        for _, cells in table.rows:
            if re.fullmatch(r"0([.,]0+)?", cell_text(cells.get(FEEDBACK))):
                del cells[FEEDBACK]


def require_replies(column: str) -> None:
    """Refuse a guess that takes a column of right answers for the logged replies."""
    if _RIGHT_ANSWERS.match(names.plain(column)):
        raise InputError(
            f"{column!r} seems to hold right answers, and not the replies that were logged. Name "
            "those with --output COL, and pass this column to --correction."
        )


def read_log(
    table: Table, rows: list[Example], labelled: bool, whole_lists: bool
) -> tuple[list[Example], Log]:
    """The rows with their references in place of their logged replies, and the log.

    With `labelled`, a row without a reference leaves the table.
    """
    corrections = answer_reader(table, [CORRECTION], whole_lists)
    said, votes = [], defaultdict(set)
    for row, (_, cells) in zip(rows, table.rows, strict=True):
        reply = "".join(row.answers[:1])
        vote = read_vote(cells.get(FEEDBACK)) if reply else None
        better = corrections(cells)
        if reply in better:  # A correction that changes nothing only approves.
            vote = vote is not False
        elif better:  # Any other says more than an up vote.
            vote = False if reply and not vote else None
        if better:
            votes[_input_of(row), better[0]].add(True)
        if vote is not None:
            votes[_input_of(row), reply].add(vote)
        noted = replace(row, note=row.note or cell_text(cells.get(_COMMENT)))
        said.append((noted, reply, vote, better or (row.answers if vote else ())))

    kinds, examples, references = Counter[str](), [], dict[tuple[str, str], tuple[str, ...]]()
    for row, reply, vote, offered in said:
        answers = tuple(a for a in offered if False not in votes[_input_of(row), a])
        if answers:
            kinds["approved" if vote else "corrected"] += 1
            references.setdefault(_input_of(row), answers)
        elif offered or len(votes[_input_of(row), reply]) > 1:
            kinds["voted both ways"] += 1
        else:
            kinds["without a vote" if vote is None else "rejected"] += 1
        # A complaint is about the logged reply, and would mislead beside the corrected one.
        examples.append(replace(row, answers=answers, note=row.note * (vote is not False)))
    replies: dict[tuple[str, str], LoggedReply] = {}
    for row, reply, vote, _ in sorted(said, key=lambda each: (each[0].key, not each[0].note)):
        if votes[_input_of(row), reply] == {vote}:
            others = tuple(a for a in references.get(_input_of(row), ()) if a != reply)
            logged = LoggedReply(replace(row, answers=others), reply, bool(vote))
            replies.setdefault((row.key, reply), logged)
    if labelled:
        table.rows = [cells for cells, row in zip(table.rows, examples, strict=True) if row.answers]
        # Corrected rows stand for all that were rejected, or the log's own prompt would look best.
        weight = 1 + kinds["rejected"] / max(1, kinds["corrected"])
        examples = [
            row if vote else replace(row, weight=weight)
            for row, (_, _, vote, _) in zip(examples, said, strict=True)
            if row.answers
        ]
    log = Log(list(replies.values()), kinds)
    if not examples:
        raise InputError(log.shortage())
    return examples, log


def _input_of(row: Example) -> tuple[str, str]:
    return row.family, str(row.tools)


def apart_from(
    sealed: Sequence[Example], replies: Sequence[LoggedReply], opened: Sequence[Example]
) -> list[LoggedReply]:
    """The replies whose rows are not sealed, nor a near-copy or a group-mate of a sealed row.

    A rejected row has no answer to tell a copy by, so here every two rows count as agreeing.
    """
    if not replies:
        return []
    rows = [*(logged.row for logged in replies), *opened, *sealed]
    clusters = cluster_numbers([replace(row, answers=()) for row in rows])
    tied = set(clusters[len(rows) - len(sealed) :])
    return [each for each, cluster in zip(replies, clusters, strict=False) if cluster not in tied]

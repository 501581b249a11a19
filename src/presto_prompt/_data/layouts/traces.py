"""An agent's conversations, in which each turn of the assistant is a step, and so a row."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from presto_prompt._data.example import Example
from presto_prompt._data.layouts.messages import answer_of
from presto_prompt._data.layouts.tools import TOOLS, call_message, offered_for
from presto_prompt._data.readers import limits
from presto_prompt._data.readers.cells import cell_text
from presto_prompt._data.readers.table import Cells, Table, places
from presto_prompt._data.votes import CORRECTION, FEEDBACK, read_vote
from presto_prompt._hashing import digest, digest_texts
from presto_prompt._messages import Message
from presto_prompt._tool_calls import NO_CALL, read_calls

CONVERSATION = "__conversation"
"""The cell that holds a hash which the steps of one conversation share."""

_FEWEST_WITH_CALLS = 0.1  # of the lines
_COMMON_OPENING = 0.25  # of the conversations


@dataclass
class Trace:
    """One line of a file. `turns` precede its answer, and those `given` are not to be learnt."""

    line: int
    cells: Cells
    turns: list[Message]
    given: set[int]
    answer: str
    context: str  # the line's other inputs

    @cached_property
    def whole(self) -> list[Message]:
        calls = read_calls(self.answer)
        reply = call_message("", calls) if calls else Message(role="assistant", content=self.answer)
        return [*self.turns, reply] if self.answer else self.turns

    @cached_property
    def prefixes(self) -> list[str]:
        """A hash of the first n turns, for each n. A system message may hold the time of day."""
        return list(accumulate(self.whole, _extended, initial=self.context))

    @cached_property
    def calls(self) -> list[int]:
        return [n for n, turn in enumerate(self.whole) if "tool_calls" in turn]

    @cached_property
    def sendable(self) -> int:
        """How many of the first turns can be steps. None can follow a call without its result."""
        for n in self.calls:
            results = self.whole[n + 1 :][: len(self.whole[n]["tool_calls"])]
            if any(turn["role"] != "tool" for turn in results):
                return n + 1
        return len(self.whole)

    @property
    def is_reviewed(self) -> bool:
        has_vote = read_vote(self.cells.get(FEEDBACK)) is not None
        return has_vote or bool(cell_text(self.cells.get(CORRECTION)))

    def cells_of(self, n: int, column: str) -> Cells:
        """A step's row. An up vote is for every step; a down vote or a correction, for the last."""
        turn, cells = self.whole[n], self.cells.copy()
        if n < len(self.turns):
            cells |= {CORRECTION: None, FEEDBACK: read_vote(cells.get(FEEDBACK)) or None}
        offered = offered_for(turn, cells.get(TOOLS, {}))
        return cells | {column: answer_of(turn) or NO_CALL, TOOLS: offered}

    def is_step(self, n: int) -> bool:
        is_reply = n > 0 and self.whole[n]["role"] == "assistant" != self.whole[n - 1]["role"]
        return is_reply and n not in self.given


def split(
    table: Table, traces: list[Trace], answer: str, steps: bool | None
) -> list[list[Message]] | None:
    """Make each step a row of the table, and return each row's input. None if the rows stay.

    They stay unless a call precedes some line's answer. Without a wish for or against `steps`, a
    tenth of the lines must call a tool.
    """
    if not any("tool_calls" in turn for trace in traces for turn in trace.turns):
        return None
    calling = [trace.line for trace in traces if trace.calls]
    _name_conversations(traces)
    if steps is False or not any(any(map(t.is_step, range(len(t.turns)))) for t in traces):
        return None
    if steps is None and len(calling) < _FEWEST_WITH_CALLS * len(traces):
        table.warnings.append(
            f"Few conversations call a tool ({places(table.unit, calling)}), so only last turns "
            "are graded. To grade the calls of every turn instead, pass --metric tool_calls."
        )
        return None
    if cut := [trace.line for trace in traces if trace.sendable < len(trace.whole)]:
        table.warnings.append(
            f"A call has no result on {places(table.unit, cut)}, so the turns after it are no rows."
        )
    rows = _steps(traces, answer)
    table.rows, table.metric = [(line, cells) for line, cells, _ in rows], "tool_calls"
    return [turns for _, _, turns in rows]


def count_steps(rows: Sequence[Example]) -> str:
    """How many rows came from how many conversations. Empty for other rows."""
    count = len({row.conversation for row in rows} - {""})
    if not count:
        return ""
    calls = sum(any(map(read_calls, row.answers)) for row in rows)
    return (
        f"{len(rows):,} rows from {count:,} conversation{'s' * (count > 1)}: "
        f"{calls:,} that call a tool, and {len(rows) - calls:,} that call none"
    )


def _steps(traces: list[Trace], answer: str) -> list[tuple[int, Cells, list[Message]]]:
    """Each step once, on the shortest line that has it, in the order of the file."""
    continued = _continued(traces)
    if any(trace.is_reviewed for trace in traces):  # The vote may be on a later line.
        traces = [t for t in traces if t.is_reviewed or t.prefixes[-1] not in continued]
    ends = {trace.prefixes[-1] for trace in traces}
    rows, seen, size = list[tuple[int, Cells, list[Message]]](), set[str](), 0
    for trace in sorted(traces, key=lambda trace: len(trace.whole)):
        steps = list(filter(trace.is_step, range(trace.sendable)))
        if not steps and (not trace.whole or trace.prefixes[-1] not in continued):
            rows.append((trace.line, trace.cells | {answer: None}, trace.turns))  # to be reported
        start = max((n for n, p in enumerate(trace.prefixes[:-1]) if p in ends), default=0)
        request = digest([trace.cells["system"], trace.cells.get(TOOLS, {}).get("tools")])
        for n in steps:
            cells, turns = trace.cells_of(n, answer), trace.whole[:n]
            step = trace.prefixes[n + (n in trace.calls)]  # One text is as good as another.
            key = f"{request} {step} {read_vote(cells.get(FEEDBACK))} {cells.get(CORRECTION) or ''}"
            if n >= start and key not in seen:
                seen.add(key)
                limits.check_unpacked(size := size + sum(len(t["content"]) for t in turns))
                rows.append((trace.line, cells, turns))
    return sorted(rows, key=lambda row: row[0])


def _name_conversations(traces: list[Trace]) -> None:
    """Lines are one conversation if they agree up to a call, since each shows the other's answer.

    An opening that very many share, such as a worked example, ties none together.
    """
    continued = _continued(traces)
    longest = {t.prefixes[-1]: t for t in traces if t.prefixes[-1] not in continued}
    sharing = Counter(prefix for trace in longest.values() for prefix in trace.prefixes)
    most, names = max(3, _COMMON_OPENING * len(longest)), dict[str, str]()
    for end, trace in sorted(longest.items()):
        before_calls = (trace.prefixes[n] for n in trace.calls)
        name = next((prefix for prefix in before_calls if sharing[prefix] <= most), end)
        names |= dict.fromkeys(trace.prefixes, name)
    for trace in traces:
        trace.cells[CONVERSATION] = names[trace.prefixes[-1]]


def _continued(traces: list[Trace]) -> set[str]:
    """The prefixes that some line goes on from."""
    return {prefix for trace in traces for prefix in trace.prefixes[:-1]}


def _extended(prefix: str, turn: Message) -> str:
    return digest_texts([prefix, turn["role"], answer_of(turn)])

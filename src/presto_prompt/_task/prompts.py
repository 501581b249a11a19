"""Decide which part of the user's prompt may change."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from presto_prompt._data.readers.table import quoted
from presto_prompt._errors import InputError
from presto_prompt._messages import Message
from presto_prompt._prompt.marks import (
    KEEP,
    MARK,
    find_logic,
    find_placeholders,
    find_single_braced,
    placeholder,
    with_double_braces,
)
from presto_prompt._task.prompt_file import check_messages, read_prompt_file
from presto_prompt._task.template import Layout, Part, Rule, Slot, Template

__all__ = ["parse_prompt", "placeholders", "read_prompt_file"]

SHORT_PROMPT = 300  # characters

_EXPLANATIONS: dict[Rule, str] = {
    "none": "You gave no prompt, so the baseline is the input with no instruction",
    "instruction": "Your prompt is short and has no placeholder, so all of it may be replaced",
    "marked": "Only the text inside <optimize>…</optimize> may change",
    "section": (
        "Your prompt stays as it is and gains a section "
        "(to change its own words, mark them with <optimize>…</optimize> or pass --rewrite)"
    ),
    "rewrite": "All of your prompt may be rewritten, keeping its placeholders",
}


class _Cut(NamedTuple):
    """One message, divided into its frozen text and the baseline."""

    rule: Rule
    frozen: str
    baseline: str
    slot: Slot
    parts: tuple[Part, ...] = ()  # those that are marked, of which the last is the slot


def placeholders(prompt: str | Sequence[Message] | None) -> list[str]:
    """The names in the prompt's `{{name}}` placeholders, or else in `{name}`, each once."""
    turns = _turns(prompt)
    single = find_single_braced(_unmarked(turns))
    return _names(turns, ()) or list(dict.fromkeys(single))


def parse_prompt(
    prompt: str | Sequence[Message] | None,
    columns: Sequence[str],
    *,
    rewrite: bool = False,
    layout: Layout = "chat",
) -> Template:
    """The template for this prompt and these input columns."""
    turns = _turns(prompt)
    is_chat = not (prompt is None or isinstance(prompt, str))
    kept = _take_keep_marks(turns)
    _refuse_logic(turns, columns)
    found = find_single_braced(_unmarked(turns))
    single = [column for column in columns if column in found]
    used = _names(turns, columns) or single
    _check_placeholders(used, columns)
    if used and not is_chat:
        turns[0]["role"] = "user"
    filled = [
        index
        for index, turn in enumerate(turns)
        if find_placeholders(with_double_braces(turn["content"], single), columns)
    ]
    cut = _cut(turns, filled, rewrite)
    explanation = _explain(cut, turns, used, single, columns)
    turns[cut.slot.turn]["content"] = cut.frozen

    def kept_in(text: str) -> tuple[str, ...]:
        return tuple(
            span if span in text else span.strip() for span in kept if span.strip() in text
        )

    parts = (
        replace(p, kept=kept_in(turns[p.turn]["content"][p.start : p.end])) for p in cut.parts[:-1]
    )
    return Template(
        rule=cut.rule,
        baseline=cut.baseline,
        explanation=explanation,
        columns=tuple(columns),
        turns=tuple((turn["role"], turn["content"]) for turn in turns),
        slot=cut.slot,
        is_chat=is_chat,
        layout=None if used else "chat" if is_chat else layout,
        single_braces=bool(single),
        kept=kept_in(cut.baseline),
        name=cut.parts[-1].name if cut.parts else "instruction",
        parts=tuple(parts),
    )


def _turns(prompt: str | Sequence[Message] | None) -> list[Message]:
    if prompt is None or isinstance(prompt, str):
        return [Message(role="system", content=prompt or "")]
    return check_messages(prompt, "the prompt")


def _take_keep_marks(turns: list[Message]) -> list[str]:
    """Removes the marks from the messages, and returns the texts that they held."""
    kept = [span for turn in turns for span in KEEP.findall(turn["content"]) if span.strip()]
    for turn in turns:
        turn["content"] = KEEP.sub(r"\1", turn["content"])
    is_unpaired = any(re.search("</?keep>", turn["content"], re.IGNORECASE) for turn in turns)
    if is_unpaired or any(map(MARK.search, kept)):
        raise InputError(
            "The prompt's <keep> marks do not pair up. Put <keep> before a part and </keep> after "
            "it in the same message, with no other mark between them."
        )
    return kept


def _unmarked(turns: Sequence[Message]) -> list[str]:
    return [MARK.sub("", turn["content"]) for turn in turns]


def _names(turns: Sequence[Message], columns: Sequence[str]) -> list[str]:
    found = (name for text in _unmarked(turns) for name in find_placeholders(text, columns))
    return list(dict.fromkeys(found))


def _refuse_logic(turns: Sequence[Message], columns: Sequence[str]) -> None:
    for number, text in enumerate(_unmarked(turns), 1):
        if found := find_logic(text, columns):
            line = text.count("\n", 0, found.start()) + 1
            where = f"message {number} of the prompt" if len(turns) > 1 else "the prompt"
            raise InputError(
                f"Line {line} of {where} has {quoted([found[0]])}, but Jinja's and Handlebars' "
                "tags, comments and filters are not run. Remove it, or put the finished text in a "
                "column and write {{column}} in its place."
            )


def _check_placeholders(used: list[str], columns: Sequence[str]) -> None:
    by_folded_name = {column.casefold(): column for column in columns}
    for name in used:
        if name not in columns:
            close = difflib.get_close_matches(name.casefold(), by_folded_name, n=1)
            hint = f" Did you mean {placeholder(by_folded_name[close[0]])}?" if close else ""
            raise InputError(
                f"The prompt has {placeholder(name)}, but the input columns are: "
                f"{', '.join(columns)}.{hint} Correct the name, or name its column with --input. "
                f"To send it as written, add a column {name} that holds {placeholder(name)}."
            )


def _cut(turns: list[Message], filled: list[int], rewrite: bool) -> _Cut:
    """`filled` lists the messages that have a placeholder."""
    if any(MARK.search(turn["content"]) for turn in turns):
        if rewrite:
            raise InputError(
                "--rewrite changes the whole prompt, but <optimize> marks one part. "
                "Remove the flag or the marks."
            )
        return _cut_at_marks(turns)
    index = _main_turn(turns, filled)
    text = turns[index]["content"]
    if len(turns) == 1 and not text.strip():
        if rewrite:
            raise InputError("--rewrite needs a prompt. Give --prompt or --prompt-file.")
        return _Cut("none", "", "", Slot(index, 0))
    if rewrite:
        return _Cut("rewrite", "", text, Slot(index, 0))
    gap = "\r\n\r\n" if "\r\n" in text else "\n\n"
    if index in filled:
        # A template often ends with a cue such as "Answer:", which must stay last.
        return _Cut("section", text, "", Slot(index, 0, suffix=gap))
    if len(turns) == 1 and len(text.strip()) <= SHORT_PROMPT:
        return _Cut("instruction", "", text, Slot(index, 0))
    return _Cut("section", text, "", Slot(index, len(text), prefix=gap if text else ""))


def _main_turn(turns: list[Message], filled: list[int]) -> int:
    """The first system message, else the first with a placeholder, else the first."""
    system = [i for i, turn in enumerate(turns) if turn["role"] in ("system", "developer")]
    return (system or filled or [0])[0]


def _cut_at_marks(turns: list[Message]) -> _Cut:
    """The last marked part is the slot. The marks of the others are taken out of `turns`."""
    marks = [(i, mark) for i, turn in enumerate(turns) for mark in MARK.finditer(turn["content"])]
    names = [mark[2] for _, mark in marks[::2]]
    is_paired = [(i, mark[1]) for i, mark in marks] == [
        (i, s) for i, _ in marks[::2] for s in ("", "/")
    ]
    if not is_paired or (len(names) > 1 and (None in names or len(set(names)) < len(names))):
        found = " ".join(mark[0] for _, mark in marks[:6])
        raise InputError(
            f"The prompt's marks are: {found}. Mark exactly one part, with <optimize> before it "
            "and </optimize> after it in the same message. To mark several, give each a name of "
            'its own: <optimize name="rules">.'
        )
    parts = []
    for index, mark in marks[::2]:
        text = turns[index]["content"]
        opening, closing, *_ = MARK.finditer(text)
        inside = text[opening.end() : closing.start()]
        # Space just inside the marks is layout, which every candidate needs too.
        baseline = inside.strip()
        start = inside.index(baseline) if baseline else len("".join(inside.splitlines(True)[:1]))
        before = text[: opening.start()] + inside[:start]
        after = inside[start + len(baseline) :] + text[closing.end() :]
        turns[index]["content"] = before + baseline + after
        parts.append(Part(mark[2] or "instruction", index, len(before), len(before + baseline)))
    return _Cut("marked", before + after, baseline, Slot(index, len(before)), tuple(parts))


def _explain(
    cut: _Cut, turns: list[Message], used: list[str], single: list[str], columns: Sequence[str]
) -> str:
    clauses = [_EXPLANATIONS[cut.rule]]
    if len(turns) > 1 and cut.rule == "rewrite":
        clauses = [f"Message {cut.slot.turn + 1} may be rewritten, keeping its placeholders"]
    if single:
        braced = ", ".join(f"{{{column}}}" for column in single)
        clauses.append(f"each row's value is filled in for {braced}")
    unused = [column for column in columns if column not in used]
    if used and unused:
        clauses.append(f"it has no placeholder for {', '.join(unused)}, which is not sent")
    for column in unused:
        if any("{" + column + "}" in turn["content"] for turn in turns):
            clauses.append(f"{{{column}}} is sent as written, so write {placeholder(column)}")
    return "; ".join(clauses) + "."

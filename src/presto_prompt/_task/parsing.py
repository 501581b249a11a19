"""Turn the user's prompt into a template: decide its syntax, and which parts may change."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace

from presto_prompt._data.prompt_file import check_messages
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
)
from presto_prompt._prompt.roles import SYSTEM_ROLES
from presto_prompt._prompt.syntax import fields_in, syntax_of
from presto_prompt._prompt.template import Layout, Rule, Slot, Source, Template

SHORT_PROMPT = 300  # characters

_EXPLANATIONS: dict[Rule, str] = {
    "none": "You gave no prompt, so the baseline is the input with no instruction",
    "instruction": "Your prompt is short and has no placeholder, so all of it is the instruction",
    "marked": "Only the text inside <optimize>…</optimize> may change",
    "section": (
        "Your prompt stays as it is and gains a section "
        "(to change its own words, mark them with <optimize>…</optimize> or pass --rewrite)"
    ),
    "rewrite": "All of your prompt may be rewritten, keeping its placeholders",
}


def placeholders(prompt: str | Sequence[Message] | None) -> list[str]:
    """The names in the prompt's `{{name}}` placeholders, or else in `{name}`, each once."""
    text = "\n".join(_unmarked(_messages(prompt)))
    names: Sequence[str] = find_placeholders(text) or find_single_braced(text)
    return list(dict.fromkeys(names))


def parse_prompt(
    prompt: str | Sequence[Message] | None,
    columns: Sequence[str],
    variables: Sequence[str] = (),
    *,
    rewrite: bool = False,
    layout: Layout = "chat",
) -> Template:
    """The template for this prompt. Its fields are the input columns and the variables."""
    messages, known = _messages(prompt), (*columns, *variables)
    is_chat = not (prompt is None or isinstance(prompt, str))
    kept = _take_keep_marks(messages)
    texts = _unmarked(messages)
    syntax = syntax_of(texts, known)
    if syntax != "format":  # There, double braces are escapes.
        _refuse_logic(texts, known)
        _refuse_unknown_fields(texts, columns, known)
    placed = [set(fields_in(text, syntax, known)) for text in texts]
    with_a_column = [index for index, names in enumerate(placed) if names & set(columns)]
    if with_a_column and not is_chat:
        messages[0]["role"] = "user"
    rule, sources = _cut(messages, with_a_column, rewrite)
    template = Template(
        messages=tuple(
            (role, tuple(_keeping(kept, i) for i in items if i)) for role, items in sources
        ),
        columns=tuple(columns),
        variables=tuple(name for name in variables if any(name in names for names in placed)),
        syntax=syntax,
        layout=None if with_a_column else "chat" if is_chat else layout,
        rule=rule,
        is_chat=is_chat,
    )
    return replace(template, explanation=_explain(template, texts, set().union(*placed)))


def plain_template(text: str, columns: Sequence[str], *, rewrite: bool, layout: Layout) -> Template:
    """The template for a text that holds no markup, such as the rows' own system message."""
    rule, content = _cut_main(text, True, False, rewrite)
    explanation = f"{_EXPLANATIONS[rule]}."
    return Template(
        (("system", content),), tuple(columns), layout=layout, rule=rule, explanation=explanation
    )


def _messages(prompt: str | Sequence[Message] | None) -> list[Message]:
    if prompt is None or isinstance(prompt, str):
        return [Message(role="system", content=prompt or "")]
    return check_messages(prompt, "the prompt")


def _take_keep_marks(messages: list[Message]) -> list[str]:
    """Removes the marks from the messages, and returns the texts that they held."""
    kept = [span for turn in messages for span in KEEP.findall(turn["content"]) if span.strip()]
    for turn in messages:
        turn["content"] = KEEP.sub(r"\1", turn["content"])
    is_unpaired = any(re.search("</?keep>", turn["content"], re.IGNORECASE) for turn in messages)
    if is_unpaired or any(map(MARK.search, kept)):
        raise InputError(
            "The prompt's <keep> marks do not pair up. Put <keep> before a part and </keep> after "
            "it in the same message, with no other mark between them."
        )
    return kept


def _keeping(kept: Sequence[str], item: str | Slot) -> str | Slot:
    if isinstance(item, str):
        return item
    text = item.original
    spans = (span if span in text else span.strip() for span in kept if span.strip() in text)
    return replace(item, kept=tuple(spans))


def _unmarked(messages: Sequence[Message]) -> list[str]:
    return [MARK.sub("", turn["content"]) for turn in messages]


def _refuse_logic(texts: Sequence[str], known: Sequence[str]) -> None:
    for number, text in enumerate(texts, 1):
        if found := find_logic(text, known):
            line = found.string.count("\n", 0, found.start()) + 1
            where = f"message {number} of the prompt" if len(texts) > 1 else "the prompt"
            raise InputError(
                f"Line {line} of {where} has {quoted([found[0]])}, but a template's tags, comments "
                "and filters are not run. Remove it, or put the finished text in a column and "
                "write that column's placeholder instead."
            )


def _refuse_unknown_fields(
    texts: Sequence[str], columns: Sequence[str], known: Sequence[str]
) -> None:
    by_folded_name = {name.casefold(): name for name in known}
    for name in (name for text in texts for name in find_placeholders(text, known)):
        if name not in known:
            close = difflib.get_close_matches(name.casefold(), by_folded_name, n=1)
            hint = f" Did you mean {placeholder(by_folded_name[close[0]])}?" if close else ""
            raise InputError(
                f"The prompt has {placeholder(name)}, but the input columns are: "
                f"{', '.join(columns)}.{hint} Correct the name, name its column with --input, or "
                f"give it a value for this run with --var {name}=VALUE."
            )


def _cut(
    messages: list[Message], with_a_column: list[int], rewrite: bool
) -> tuple[Rule, list[Source]]:
    """The messages, divided into fixed texts and slots."""
    if any(MARK.search(turn["content"]) for turn in messages):
        if rewrite:
            raise InputError(
                "--rewrite changes the whole prompt, but <optimize> marks one part. "
                "Remove the flag or the marks."
            )
        return "marked", _cut_at_marks(messages)
    system = [index for index, turn in enumerate(messages) if turn["role"] in SYSTEM_ROLES]
    main = (system or with_a_column or [0])[0]
    rule, content = _cut_main(
        messages[main]["content"], len(messages) == 1, main in with_a_column, rewrite
    )
    sources: list[Source] = [(turn["role"], (turn["content"],)) for turn in messages]
    sources[main] = messages[main]["role"], content
    return rule, sources


def _cut_main(
    text: str, is_alone: bool, has_a_column: bool, rewrite: bool
) -> tuple[Rule, tuple[str | Slot, ...]]:
    if is_alone and not text.strip():
        if rewrite:
            raise InputError("--rewrite needs a prompt. Give --prompt or --prompt-file.")
        return "none", (Slot("instruction"),)
    if rewrite:
        return "rewrite", (Slot("instruction", text),)
    gap = "\r\n\r\n" if "\r\n" in text else "\n\n"
    if has_a_column:  # A template often ends with a cue such as "Answer:", which must stay last.
        return "section", (Slot("instruction", suffix=gap), text)
    if is_alone and len(text.strip()) <= SHORT_PROMPT:
        return "instruction", (Slot("instruction", text),)
    return "section", (text, Slot("instruction", prefix=gap if text else ""))


def _cut_at_marks(messages: list[Message]) -> list[Source]:
    marks = [(i, m) for i, turn in enumerate(messages) for m in MARK.finditer(turn["content"])]
    names = [mark[2] for _, mark in marks[::2]]
    pairs = [(i, slash) for i, _ in marks[::2] for slash in ("", "/")]
    is_paired = [(i, mark[1]) for i, mark in marks] == pairs
    if not is_paired or (len(names) > 1 and (None in names or len(set(names)) < len(names))):
        found = " ".join(mark[0] for _, mark in marks[:6])
        raise InputError(
            f"The prompt's marks are: {found}. Mark exactly one part, with <optimize> before it "
            "and </optimize> after it in the same message. To mark several, give each a name of "
            'its own: <optimize name="rules">.'
        )
    return [(turn["role"], _with_slots(turn["content"])) for turn in messages]


def _with_slots(text: str) -> tuple[str | Slot, ...]:
    if not (opening := MARK.search(text)) or not (closing := MARK.search(text, opening.end())):
        return (text,)
    inside = text[opening.end() : closing.start()]
    # Space just inside the marks is layout, which every candidate needs too.
    own = inside.strip()
    start = inside.index(own) if own else len("".join(inside.splitlines(True)[:1]))
    rest = inside[start + len(own) :] + text[closing.end() :]
    slot = Slot(opening[2] or "instruction", own)
    return text[: opening.start()] + inside[:start], slot, *_with_slots(rest)


def _explain(template: Template, texts: Sequence[str], placed: set[str]) -> str:
    clauses = [_EXPLANATIONS[template.rule]]
    if len(texts) > 1 and template.rule == "rewrite":
        number = 1 + [template.main in content for _, content in template.messages].index(True)
        clauses = [f"Message {number} may be rewritten, keeping its placeholders"]
    single = list(dict.fromkeys(find_single_braced("\n".join(texts))))
    if template.syntax != "jinja" and placed:
        braced = ", ".join(f"{{{name}}}" for name in template.fields if name in placed)
        clauses.append(f"a value is filled in for {braced}")
    if template.layout is None and (unused := [c for c in template.columns if c not in placed]):
        clauses.append(f"it has no placeholder for {', '.join(unused)}, which is not sent")
    for name in (name for name in single if name not in placed):
        if name in template.columns:
            clauses.append(f"{{{name}}} is sent as written, so write {placeholder(name)}")
        elif template.syntax == "format":
            clauses.append(f"{{{name}}} is sent as written, unless --var gives it a value")
    if template.layout and (found := re.search(r"\{\d?\}", "\n".join(texts))):
        clauses.append(
            f"{found[0]} is sent as written, so to put the input there, write "
            f"{{{template.columns[0]}}}"
        )
    return "; ".join(clauses) + "."

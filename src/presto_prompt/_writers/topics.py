"""The questions of a draft, and the lines that their answers give: one for each topic."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from presto_prompt._data.example import fold
from presto_prompt._prompt.template import format_inputs
from presto_prompt._task.rows import WHOLE_TASK, OpenRows, fields_of
from presto_prompt._writers.author import one_line, quoted, show_input, show_row

_RIVAL_ROWS = 5
_ROWS_TO_COMPARE = 2000
_COMMON_VALUES = 8
_LONGEST_VALUE = 100  # characters
MOST_CONVENTIONS = 6
# Asked which inputs get a label, a small writer lists them. A line to complete keeps it general.
_WISHES = {
    "label": (
        "Which different topics or cases does the label cover? Name every one once, in your own "
        "words, above all those that its name does not suggest. If a similar label is easily "
        "mistaken for it, add a sentence on the difference.",
        "Covers <topic>, <topic>, and so on.",
    ),
    "key": (
        "What kind of value goes under the key? Say in your own words what it holds, which words "
        "belong to it, and how it is written. Then name a few typical values.",
        "Holds <kind of value>, such as <value>, <value>.",
    ),
}
_HEADINGS = {"label": "What each label covers:", "key": "What each key holds:"}


def question(
    rows: OpenRows,
    parts: Mapping[str, Sequence[int]],
    known: Mapping[str, str],
    words: int,
    row_tokens: int,
) -> str:
    """`parts` holds some rows of each topic, and `known` what its earlier rows gave."""
    if WHOLE_TASK in parts:
        return _about_conventions(rows, parts[WHOLE_TASK], known.get(WHOLE_TASK), row_tokens)
    about = _about_label if rows.kind == "label" else _about_key
    paragraphs = []
    for topic, places in parts.items():
        paragraphs.append(about(rows, topic, places, row_tokens))
        if topic in known:
            paragraphs.append(f"Other rows gave this line, to correct and extend: {known[topic]}")
    wish, line = _WISHES[rows.kind]
    form = "\n".join(f"{topic}: {line}" for topic in parts)
    wish += f" Use at most {words} words a line, and quote no input. Reply in exactly this form:"
    return "\n\n".join([*paragraphs, f"{wish}\n{form}"])


def lines_in(reply: str, topics: Sequence[str]) -> dict[str, str]:
    """The text after each topic's name, up to the next name or the end of its paragraph."""
    names = "|".join(map(re.escape, sorted(topics, key=len, reverse=True)))
    dress = """[*`"'「」【】]*"""
    start = rf"^[-*•#> \t]*(?:\d+[.)、] *)??{dress}({names}){dress}(?: *[:：]| +[-–—] )[* ]*"
    _, *found = re.split(start, reply, flags=re.MULTILINE | re.IGNORECASE)
    spelling = {fold(topic): topic for topic in topics}
    lines: dict[str, str] = {}
    for name, text in zip(found[::2], found[1::2], strict=True):
        if fold(name) in spelling and (text := text.strip().partition("\n\n")[0]):
            lines.setdefault(spelling[fold(name)], one_line(text))
    return lines


def as_guide(kind: str, lines: Mapping[str, str]) -> str:
    """The conventions are a list already, under the topic of the whole task."""
    defined = [f"- {topic}: {lines[topic]}" for topic in sorted(lines) if topic != WHOLE_TASK]
    sections = ["\n".join([_HEADINGS[kind], *defined])] if defined else []
    if WHOLE_TASK in lines:
        sections.append(f"Conventions:\n{lines[WHOLE_TASK]}")
    return "\n\n".join(sections)


def commonest_values(rows: OpenRows, key: str) -> str:
    """A sentence with the values that recur under this key. Empty if none does."""
    values = (fields_of(rows.rows[place].answers[0])[key] for place in rows.by_topic[key])
    counts = Counter(value for value in values if len(value) <= _LONGEST_VALUE)
    common = [value for value, count in counts.most_common(_COMMON_VALUES) if count > 1]
    return f"Its commonest values are {', '.join(common)}." if common else ""


def _about_label(rows: OpenRows, label: str, places: Sequence[int], row_tokens: int) -> str:
    others = [p for p, topics in enumerate(rows.topics[:_ROWS_TO_COMPARE]) if label not in topics]
    rivals = rows.nearest(places, others, min(_RIVAL_ROWS, len(places)))
    return "\n".join(
        [
            "Inputs that look similar but have other labels:",
            *(show_row(rows.rows[place], row_tokens // 4) for place in rivals),
            "",
            f"Inputs that have the label {label}:",
            *(show_input(rows.rows[place], row_tokens) for place in places),
        ]
    )


def _about_key(rows: OpenRows, key: str, places: Sequence[int], row_tokens: int) -> str:
    """What can be counted over all the rows is counted, so that no model has to."""
    having = [rows.rows[place] for place in rows.by_topic[key]]
    values = [fields_of(row.answers[0])[key] for row in having]
    copied = sum(
        str(json.loads(value)) in format_inputs(row.inputs)
        for row, value in zip(having, values, strict=True)
    )
    facts = (
        f"The key {key} is in {len(having):,} of {len(rows.rows):,} answers. Its value is copied "
        f"letter for letter from the input in {copied:,} of them. {commonest_values(rows, key)}"
    ).strip()
    lines = (show_row(rows.rows[place], row_tokens) for place in places)
    return "\n".join([f"Inputs whose answer has the key {quoted(key)}:", *lines, "", facts])


def _about_conventions(
    rows: OpenRows, places: Sequence[int], known: str | None, row_tokens: int
) -> str:
    is_labelled = any(rows.rows[place].answers for place in places)
    heading = "Inputs, each with its right answer:" if is_labelled else "Inputs:"
    wish = (
        "Which conventions do the right answers follow that the prompt does not state? Look at "
        "what they include and leave out, and at their wording, length and form."
        if is_labelled
        else "What must a reply to such inputs do to get full marks?"
    )
    paragraphs = ["\n".join([heading, *(show_row(rows.rows[p], row_tokens) for p in places)])]
    if known:
        paragraphs.append(f"Other rows gave this list, to correct and extend:\n{known}")
    form = f'Reply with at most {MOST_CONVENTIONS} short instructions, each on a line after "- ".'
    return "\n\n".join([*paragraphs, f"{wish} Copy no row. {form}"])

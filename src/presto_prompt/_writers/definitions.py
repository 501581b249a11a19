"""A guide from a writer that cannot hold a table: one narrow question for each label."""

import re

from presto_prompt._task.rows import WHOLE_TASK, OpenRows
from presto_prompt._writers.author import Author, show_input, show_row

MOST_LABELS = 40
_TOKENS_OF_ROWS = 2000
_TOKENS_OF_A_REPLY = 200
_RIVAL_ROWS = 5
_ROWS_TO_COMPARE = 2000


def definitions(rows: OpenRows, author: Author) -> str:
    """A line for each label that the writer says something about."""
    labels = [label for label in rows.by_topic if label != WHOLE_TASK]
    questions = [_question(rows, label) for label in labels]
    answers = author.write(questions, _TOKENS_OF_A_REPLY, most_useful=_TOKENS_OF_A_REPLY // 2)
    lines = []
    for label, answer in zip(labels, answers, strict=True):
        _, *named = re.split(rf"(?im)^\W*{re.escape(label)}\W*?[:：][* ]*", answer.text)
        line = " ".join((named or [answer.text])[0].strip().partition("\n\n")[0].split())
        items = [item.strip() for item in re.split("[,.]", line) if item.strip()]
        if 2 * sum(item in rows.by_topic for item in items) < len(items):  # not a list of labels
            lines.append(f"- {label}: {line}")
    return "\n".join(lines)


def _question(rows: OpenRows, label: str) -> str:
    """Asked which inputs get a label, a small writer lists them. A line to complete does better."""
    places = rows.within(rows.by_topic[label], _TOKENS_OF_ROWS)
    others = [p for p, topics in enumerate(rows.topics[:_ROWS_TO_COMPARE]) if label not in topics]
    rivals = rows.nearest(places, others, min(_RIVAL_ROWS, len(places)))
    return "\n".join(
        [
            "Inputs that look similar but have other labels:",
            *(show_row(rows.rows[place], _TOKENS_OF_ROWS // 8) for place in rivals),
            f"\nInputs that have the label {label}:",
            *(show_input(rows.rows[place], _TOKENS_OF_ROWS) for place in places),
            "\nWhich different topics or cases does the label cover? Name every one once, in your "
            "own words, above all those that its name does not suggest. If a similar label is "
            "easily mistaken for it, add a sentence on the difference. Use at most 40 words, and "
            "quote no input. Reply in exactly this form:",
            f"{label}: Covers <topic>, <topic>, and so on.",
        ]
    )

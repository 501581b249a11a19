"""What an instruction may carry: the form of the answer, and worked examples."""

import json
from collections import Counter
from collections.abc import Sequence

from presto_prompt._data.example import Example, fold
from presto_prompt._data.exemplars import all_labels, class_of
from presto_prompt._messages import show_pairs
from presto_prompt._metrics import Metric
from presto_prompt._metrics.structured import keys_of
from presto_prompt._task.template import Template, format_inputs
from presto_prompt._tool_calls import NO_CALL, read_calls

LABEL_METRICS = ("exact", "strict", "balanced")
_MOST_AROUND_AN_INPUT = 100  # characters
_AFTER_EXAMPLES = "The user's message is the next input. Reply with its output alone, as above."
_AFTER_CALLS = "Where a tool is needed, call it. Never write the call out as text."
_BARE_ANSWERS = {
    "number": "Answer with only the number.",
    "choice": "Answer with only the letter.",
    "math": "End with the answer in \\boxed{}.",
    "final": "End with the line Answer: and your answer.",
}


def format_sentence(metric: Metric, rows: Sequence[Example]) -> str:
    """The label set or the output's form. Empty where a reply need not look like its label."""
    rows = [row for row in rows if row.answers]
    if metric.answer_field is not None or not rows:
        return ""
    if metric.name == "json":
        return _about_keys([row.answers[0] for row in rows])
    if metric.name in LABEL_METRICS and len(labels := label_set(rows)) > 1:
        return f"Answer with only one of: {_listed(labels, 'or')}."
    return _BARE_ANSWERS.get(metric.name, "")


def label_set(rows: Sequence[Example]) -> list[str]:
    """Each label in its commonest spelling. Empty unless the answers are a set of labels."""
    spellings = Counter((class_of(row), row.answers[0]) for row in rows if row.answers)
    usual = {label: spelling for (label, spelling), _ in reversed(spellings.most_common())}
    return [usual[label] for label in all_labels(rows)]


def names_all(instruction: str, labels: Sequence[str]) -> bool:
    """Whether the instruction gives the label set already."""
    words = _words(instruction)
    return bool(labels) and all(_words(label) in words for label in labels)


def example_block(rows: Sequence[Example], template: Template) -> str:
    """Laid out as the row to answer will be, where that is ours to lay out."""
    if rows and rows[0].tools is not None:
        shown = "\n\n".join(f"Input: {format_inputs(r.inputs)}\n{_action(r)}" for r in rows)
        return f"Examples:\n\n{shown}\n\n{_AFTER_CALLS}"
    shown = show_pairs((format_inputs(row.inputs), row.answers[0]) for row in rows)
    if not rows or template.layout in ("cued", "plain"):
        return shown
    block = f"Examples:\n\n{shown}"
    return f"{block}\n\n{_AFTER_EXAMPLES}" if template.layout == "chat" else block


def example_turn(row: Example, template: Template) -> tuple[str, str]:
    """A user's turn and its reply, worded as the row to answer will be, less any long text."""
    last = template.render(template.baseline, row)[-1]
    inputs, answer = format_inputs(row.inputs), row.answers[0]
    if template.layout == "cued":
        return f"Input: {inputs}", f"Output: {answer}"
    if last["role"] == "assistant":  # The prompt begins the reply.
        return inputs, last["content"] + answer
    is_short = len(last["content"]) <= len(inputs) + _MOST_AROUND_AN_INPUT
    # A conversation's last message would not explain its answer.
    return last["content"] if is_short and not row.turns else inputs, answer


def _about_keys(answers: Sequence[str]) -> str:
    """Empty unless some key is in every answer. Such keys must not pass for the only ones."""
    counts = Counter(key for answer in answers for key in set(keys_of(answer)))
    always = sorted(key for key, count in counts.items() if count == len(answers))
    if not always:
        return ""
    always.sort(key=lambda key: answers[0].find(json.dumps(key)))
    others = ", and any others that apply" if len(counts) > len(always) else ""
    return f"Answer with only a JSON object with the keys {_listed(always, 'and')}{others}."


def _action(row: Example) -> str:
    lines = [f"You call {call.in_words}." for call in read_calls(row.answers[0])]
    if row.answers[0] == NO_CALL:
        return "You call no tool."
    return "\n".join(lines) or f"You call no tool, and reply: {row.answers[0]}"


def _words(text: str) -> str:
    return f" {fold(''.join(c if c.isalnum() else ' ' for c in text))} "


def _listed(words: Sequence[str], joint: str) -> str:
    return f" {joint} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))

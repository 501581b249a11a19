"""A run's prompt in the forms that other tools read."""

import sys
from pathlib import Path

from presto_prompt._errors import InputError
from presto_prompt._images import with_parts
from presto_prompt._prompt.file import readable_json
from presto_prompt._prompt.marks import fill
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._report.text import printable
from presto_prompt._run.record import Record
from presto_prompt._task import reasoning
from presto_prompt._task.task import Task

_FORMATS = ("text", "messages", "promptfoo", "prompt")


def export(
    record: Record, folder: Path, format: str, *, winner: bool = False, low_cost: bool = False
) -> str:
    """The recommended prompt, unless the search's `winner` or its `low_cost` rival is asked for."""
    if format not in _FORMATS:
        raise InputError(f"There is no format {format!r}. Choose one of: {', '.join(_FORMATS)}.")
    if winner and record.winner is None:
        raise InputError(
            "This run stopped before it had a winner. Repeat its command to go on, then export."
        )
    prompt, template = record.winning if winner else record.recommended, record.template
    if low_cost:
        prompt = _low_cost(record, winner)
    if format == "prompt":
        return record.as_file(prompt)
    if prompt.beyond_text:
        raise InputError(
            f"This prompt {prompt.beyond_text}, which --format {format} cannot hold. "
            "Use --format prompt, and load that file with presto_prompt.load."
        )
    if format == "promptfoo":
        return _for_promptfoo(record, prompt, folder)
    if template.is_program:
        return readable_json(prompt.texts)
    if template.answer_cue:
        print(printable(reasoning.explain(template.answer_cue)), file=sys.stderr)
    if format == "messages":
        _require_no_stray_placeholder(prompt)
        for name in template.images:
            print(printable(f"Send each image in {name} as a content part."), file=sys.stderr)
        return readable_json(with_parts(prompt.open_messages()))
    if prompt.has_images:
        raise InputError(
            "This prompt's examples have images, which text cannot hold. Use --format prompt, or "
            "--format messages."
        )
    if prompt.example_turns and not template.is_chat:
        raise InputError(
            "This prompt was tested with examples as chat turns, and plain text cannot hold "
            "them. Use --format prompt, or --format messages."
        )
    given = prompt.as_given()
    return given if isinstance(given, str) else readable_json(given)


def _low_cost(record: Record, winner: bool) -> Prompt:
    if winner:
        raise InputError("Give --winner or --low-cost, not both.")
    if record.details.low_cost is None:
        raise InputError(
            "This run has no low-cost rival: its winner does not multiply the bill, or nothing "
            "cheaper beat your prompt. Leave out --low-cost."
        )
    print("This prompt is not yet tested. Score it with `presto evaluate`.", file=sys.stderr)
    return record.details.low_cost


def _for_promptfoo(record: Record, prompt: Prompt, folder: Path) -> str:
    from presto_prompt._report.promptfoo import config

    if record.template.is_program:
        raise InputError("promptfoo cannot run your program. Use --format text for its prompts.")
    if record.template.images:
        raise InputError("A promptfoo config would lack the rows' images. Use --format prompt.")
    if record.template.has_tools or record.details.metric.name == "tool_calls":
        raise InputError("A promptfoo config would lack the rows' tools. Use --format messages.")
    if record.template.answer_cue:
        raise InputError(
            "This prompt is the first of two stages, and promptfoo would grade the reasoning "
            "instead of the answer. Use --format messages, or `presto evaluate --reasoning`."
        )
    _require_no_stray_placeholder(prompt)
    return config(record.details, prompt, Task.read(folder))


def _require_no_stray_placeholder(prompt: Prompt) -> None:
    """In these forms, an example that holds `{{column}}` could not be told from the real one."""
    blanks = dict.fromkeys(prompt.template.inputs, "")
    if any(fill(turn["content"], blanks) != turn["content"] for turn in prompt.render(blanks)):
        raise InputError(
            "The prompt's own text spells one of its placeholders, which your code would fill in "
            "by mistake. Use --format prompt."
        )

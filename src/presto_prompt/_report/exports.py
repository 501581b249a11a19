"""A run's prompt in the forms that other tools read."""

import json
import re
import sys

from presto_prompt._errors import InputError
from presto_prompt._messages import Message
from presto_prompt._report.text import printable
from presto_prompt._run.record import Record
from presto_prompt._task import reasoning
from presto_prompt._task.template import Template

_UNSEEN = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def export(record: Record, format: str, *, winner: bool = False) -> str:
    """With `winner`, the search's best instruction stands in for the recommended one."""
    template = Template.from_json(record["details"]["template"])
    instruction = record["winner"] if winner else record["instruction"]
    if instruction is None:
        raise InputError(
            "This run stopped before it had a winner. Repeat its command to go on, then export."
        )
    if cue := record["details"].get("answer_cue"):
        if format == "promptfoo":
            raise InputError(
                "This prompt is the first of two stages, and promptfoo would grade the reasoning "
                "instead of the answer. Use --format messages, or `presto evaluate --reasoning`."
            )
        print(printable(reasoning.explain(cue)), file=sys.stderr)
    if format == "text":
        prompt = template.prompt_text(instruction)
        return prompt if isinstance(prompt, str) else _as_json(prompt)
    if format == "messages":
        return _as_json(template.messages(instruction))
    if format == "promptfoo":
        from presto_prompt._report.promptfoo import config

        return config(record["details"], template, instruction)
    raise InputError(f"There is no format {format!r}. Choose text, messages or promptfoo.")


def _as_json(messages: list[Message]) -> str:
    """Readable in any script, with escapes for the characters that could drive a terminal."""
    text = json.dumps(messages, indent=2, ensure_ascii=False)
    return _UNSEEN.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"

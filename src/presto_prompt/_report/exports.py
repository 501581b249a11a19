"""A run's prompt in the forms that other tools read."""

import json
import re
import sys

from presto_prompt._errors import InputError
from presto_prompt._metrics import tool_calls
from presto_prompt._models.parameters import SYSTEM_ROLE
from presto_prompt._prompt.roles import fold_system
from presto_prompt._report.text import printable
from presto_prompt._run.record import Record, recommended, winner_of
from presto_prompt._task import reasoning
from presto_prompt._task.template import Template

_UNSEEN = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def export(record: Record, format: str, *, winner: bool = False) -> str:
    """With `winner`, the search's best instruction stands in for the recommended one."""
    template = Template.from_json(record["details"]["template"])
    prompt = winner_of(record) if winner else recommended(record)
    if winner and record["winner"] is None:
        raise InputError(
            "This run stopped before it had a winner. Repeat its command to go on, then export."
        )
    if template.is_program and format == "promptfoo":
        raise InputError("promptfoo cannot run your program. Use --format text for its prompts.")
    if template.is_program:
        return _as_json(prompt.by_name(template))
    if record["details"]["metric"]["name"] == tool_calls.NAME and format == "promptfoo":
        raise InputError("A promptfoo config would lack the rows' tools. Use --format messages.")
    if cue := record["details"].get("answer_cue"):
        if format == "promptfoo":
            raise InputError(
                "This prompt is the first of two stages, and promptfoo would grade the reasoning "
                "instead of the answer. Use --format messages, or `presto evaluate --reasoning`."
            )
        print(printable(reasoning.explain(cue)), file=sys.stderr)
    if format == "text":
        if prompt.turns and not template.is_chat:
            raise InputError(
                "This prompt was tested with examples as chat turns, and plain text cannot hold "
                "them. Use --format messages."
            )
        given = prompt.as_given(template)
        return given if isinstance(given, str) else _as_json(given)
    messages = prompt.messages(template)
    if SYSTEM_ROLE in record["details"].get("adaptations", {}):
        messages = fold_system(messages)
    if format == "messages":
        return _as_json(messages)
    if format == "promptfoo":
        from presto_prompt._report.promptfoo import config

        return config(record["details"], template.columns, messages)
    raise InputError(f"There is no format {format!r}. Choose text, messages or promptfoo.")


def _as_json(messages: object) -> str:
    """Readable in any script, with escapes for the characters that could drive a terminal."""
    text = json.dumps(messages, indent=2, ensure_ascii=False)
    return _UNSEEN.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"

"""Worked examples, and how a prompt shows them: inside its instruction, or as chat turns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from presto_prompt._messages import show_pairs
from presto_prompt._prompt.syntax import Field
from presto_prompt._prompt.template import Template, format_inputs
from presto_prompt._tool_calls import NO_CALL, read_calls

_MOST_AROUND_AN_INPUT = 100  # characters
_AFTER_EXAMPLES = "The user's message is the next input. Reply with its output alone, as above."
_AFTER_CALLS = "Where a tool is needed, call it. Never write the call out as text."


@dataclass(frozen=True)
class Demo:
    """A row as a prompt shows it: each input after its column's name, and the reply to give."""

    inputs: tuple[tuple[str, str], ...]
    reply: str

    @classmethod
    def of(cls, inputs: Mapping[str, str], reply: str) -> "Demo":
        return cls(tuple(inputs.items()), reply)

    @property
    def question(self) -> str:
        return format_inputs(dict(self.inputs))

    @property
    def length(self) -> int:
        return len(self.question) + len(self.reply)


def as_text(demos: Sequence[Demo], template: Template) -> str:
    """The examples, laid out as the row to answer will be, where that is ours to lay out."""
    if demos and template.has_tools:
        shown = "\n\n".join(f"Input: {demo.question}\n{_action(demo.reply)}" for demo in demos)
        return f"Examples:\n\n{shown}\n\n{_AFTER_CALLS}"
    shown = show_pairs((demo.question, demo.reply) for demo in demos)
    if not demos or template.layout in ("cued", "plain"):
        return shown
    block = f"Examples:\n\n{shown}"
    return f"{block}\n\n{_AFTER_EXAMPLES}" if template.layout == "chat" else block


def as_turns(demos: Sequence[Demo], template: Template) -> list[tuple[str, str]]:
    """A user's turn and a reply for each, worded as the row to answer will be, less long text.

    An example with other columns than the template's is sent as it stands, and one with an empty
    side is left out.
    """
    role, content = template.turns({})[-1]

    def turn(demo: Demo) -> tuple[str, str]:
        values, bare = dict(demo.inputs), (demo.question, demo.reply)
        if values.keys() != set(template.columns):
            return bare
        if template.layout == "cued":
            return f"Input: {demo.question}", f"Output: {demo.reply}"
        if any(isinstance(part, Field) and part.name not in values for part in content):
            return bare
        last = "".join(values[part.name] if isinstance(part, Field) else part for part in content)
        if role == "assistant":  # The prompt begins the reply.
            return demo.question, last + demo.reply
        is_short = len(last) <= len(demo.question) + _MOST_AROUND_AN_INPUT
        return (last, demo.reply) if is_short else bare

    return [pair for pair in map(turn, demos) if all(map(str.strip, pair))]


def _action(answer: str) -> str:
    if answer == NO_CALL:
        return "You call no tool."
    lines = [f"You call {call.in_words}." for call in read_calls(answer)]
    return "\n".join(lines) or f"You call no tool, and reply: {answer}"

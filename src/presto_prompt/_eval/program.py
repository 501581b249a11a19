"""A program turns a prompt and a row into an answer, through one or more calls to the target."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from itertools import cycle

from presto_prompt._data.example import Example
from presto_prompt._messages import Message, estimate_tokens
from presto_prompt._models.base import Reply, Request
from presto_prompt._task.reasoning import read_answer, second_stage
from presto_prompt._task.template import Template

_BYTES_PER_TOKEN = 4
_REASONING_TOKENS = 150
_TOKENS_AROUND_AN_ANSWER = 10


@dataclass(frozen=True)
class Prompt:
    """The part of a program that a search may change.

    `turns` are examples to send as chat turns: a user's text, its reply, the next text, and so on.
    `others` are new texts for the template's other named parts, each after its name.
    """

    text: str
    turns: tuple[str, ...] = ()
    others: tuple[tuple[str, str], ...] = ()

    @property
    def length(self) -> int:
        return len(self.text) + sum(map(len, self.turns))

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.text) + sum(estimate_tokens(turn) + 4 for turn in self.turns)

    def by_name(self, template: Template) -> dict[str, str]:
        """The text of every part."""
        texts = {part.name: template.text_of(part) for part in template.parts}
        return texts | dict(self.others) | {template.name: self.text}

    def messages(self, template: Template, row: Example | None = None) -> list[Message]:
        """The request for a row. Without one, it has `{{column}}` where a row's values go."""
        template = template.with_parts(dict(self.others)) if self.others else template
        messages = template.render(self.text, row) if row else template.messages(self.text)
        if not self.turns:
            return messages
        # They precede the row's own turns, of which a conversation has several.
        bare = template.messages(self.text)
        place = max(index for index, turn in enumerate(bare) if turn["role"] == "user")
        place = max(place, int(messages[0]["role"] in ("system", "developer")))
        turns = zip(cycle(("user", "assistant")), self.turns)
        return [
            *messages[:place],
            *(Message(role=r, content=c) for r, c in turns),
            *messages[place:],
        ]

    def as_given(self, template: Template) -> str | list[Message]:
        """The user's prompt with this one in place: in their form, or as messages for turns."""
        if not self.turns:
            return template.with_parts(dict(self.others)).prompt_text(self.text)
        messages = self.messages(template)
        is_added = template.layout == "chat" and template.turns[-1][0] != "user"
        return messages[:-1] if is_added else messages


@dataclass(frozen=True)
class Step:
    """One call that a program made."""

    messages: list[Message]
    reply: Reply
    prompts: tuple[str, ...] = ()  # the names of those that it held, in a user's function


@dataclass(frozen=True)
class Trace:
    """A program's run on one row. `output` is the part of `reply` that is graded."""

    output: str
    reply: Reply
    steps: tuple[Step, ...]
    error: str | None = None  # what a user's function raised

    @classmethod
    def of(cls, output: str, steps: tuple[Step, ...], error: str | None = None) -> "Trace":
        """Where the answer is what a function returned, and no model's reply."""
        return cls(output, Reply(output, "ok" if output else "empty"), steps, error)


Render = Callable[[Prompt, Example], list[Message]]
Ask = Callable[[Request], Awaitable[Reply]]


@dataclass(frozen=True)
class Program:
    """One request a row, whose reply is the answer. Other programs are subclasses."""

    render: Render
    baseline: Prompt
    max_tokens: int = 256

    async def run(self, prompt: Prompt, row: Example, ask: Ask) -> Trace:
        request = self.first_request(prompt, row)
        reply = await ask(request)
        return Trace(reply.text, reply, (Step(request.messages, reply),))

    def first_request(self, prompt: Prompt, row: Example) -> Request:
        return Request(self.render(prompt, row), self.max_tokens, tools=row.tools)

    @property
    def calls_per_row(self) -> int:
        return len(self.expected_tokens(0, 0, None))

    def largest_requests(self, prompt: Prompt, row: Example) -> list[Request]:
        """One for each call of a run, at the most that it could hold."""
        return [self.first_request(prompt, row)]

    def expected_tokens(self, read: int, label: int, written: int | None) -> list[tuple[int, int]]:
        """The tokens in and out of each call, given the sizes of a first request and a label.

        `written` is the size of a first reply, once real replies have shown it.
        """
        return [(read, label + 2 if written is None else written)]


@dataclass(frozen=True, kw_only=True)
class TwoStages(Program):
    """The first reply is reasoning. A second request repeats it, and `cue` asks for the answer."""

    cue: str
    answer_max_tokens: int | None = None

    async def run(self, prompt: Prompt, row: Example, ask: Ask) -> Trace:
        first = await super().run(prompt, row, ask)
        if not first.output and first.reply.outcome != "empty":
            return first
        request = self._second_request(first.steps[0].messages, first.output)
        second = await ask(request)
        whole = replace(second, text=f"{first.output}\n{self.cue} {second.text}".strip())
        steps = (*first.steps, Step(request.messages, second))
        return Trace(read_answer(second.text, self.cue), whole, steps)

    def largest_requests(self, prompt: Prompt, row: Example) -> list[Request]:
        (first,) = super().largest_requests(prompt, row)
        reasoning = "x" * _BYTES_PER_TOKEN * self.max_tokens
        return [first, self._second_request(first.messages, reasoning)]

    def expected_tokens(self, read: int, label: int, written: int | None) -> list[tuple[int, int]]:
        reasoning = _REASONING_TOKENS if written is None else written
        read_again = read + reasoning + estimate_tokens(self.cue)
        return [(read, reasoning), (read_again, label + _TOKENS_AROUND_AN_ANSWER)]

    def _second_request(self, messages: list[Message], reasoning: str) -> Request:
        limit = self.answer_max_tokens or self.max_tokens
        return Request(second_stage(messages, reasoning, self.cue), limit)


def program_of(template: Template, answer_cue: str | None = None) -> Program:
    """The program that sends the user's template, in two stages if there is a cue."""

    def render(prompt: Prompt, row: Example) -> list[Message]:
        return prompt.messages(template, row)

    if answer_cue is None:
        return Program(render, Prompt(template.baseline))
    return TwoStages(render, Prompt(template.baseline), cue=answer_cue)

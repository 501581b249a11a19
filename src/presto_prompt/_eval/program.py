"""A program turns a prompt and a row into an answer, through one or more calls to the target."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from presto_prompt._data.example import Example
from presto_prompt._messages import Message, estimate_tokens
from presto_prompt._models.base import Reply, Request
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._task.reasoning import read_answer, second_stage

_BYTES_PER_TOKEN = 4
_ROWS_OF_A_SET = 10  # of tools, for a cache to be worth its writes
_REASONING_TOKENS = 150
_TOKENS_AROUND_AN_ANSWER = 10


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
        reply = Reply(output, "ok", seconds=0.0) if output else Reply("", "empty")
        return cls(output, reply, steps, error)


Render = Callable[[Prompt, Example], list[Message]]
Ask = Callable[[Request], Awaitable[Reply]]


@dataclass(frozen=True)
class Program:
    """One request a row, whose reply is the answer. Other programs are subclasses."""

    render: Render
    baseline: Prompt
    max_tokens: int = 256
    blank: Callable[[Prompt], list[Message]] | None = None
    """Renders a blank row. Without it, no request is marked for the provider's cache."""

    async def answer(self, prompt: Prompt, row: Example, ask: Ask) -> Trace:
        """A run, unless the prompt's classifier answers. That takes no step."""
        if (label := prompt.classify(row.inputs, row.turns)) is None:
            return await self.run(prompt, row, ask)
        return Trace(label, Reply(label, seconds=0.0), ())

    async def run(self, prompt: Prompt, row: Example, ask: Ask) -> Trace:
        request = self.first_request(prompt, row)
        reply = await ask(request)
        return Trace(reply.text, reply, (Step(request.messages, reply),))

    def first_request(self, prompt: Prompt, row: Example) -> Request:
        blank = self.blank(prompt) if self.blank else ()
        return Request(self.render(prompt, row), self.max_tokens, tools=row.tools, blank=blank)

    def for_rows(self, rows: Sequence[Example]) -> "Program":
        """Tools come first in a provider's cache, so rows with their own would only write to it."""
        sets = {repr(row.tools) for row in rows}
        return replace(self, blank=None) if len(sets) > 1 + len(rows) / _ROWS_OF_A_SET else self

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
        request = self._second_request(self.first_request(prompt, row), first.output)
        second = await ask(request)
        whole = replace(second, text=f"{first.output}\n{self.cue} {second.text}".strip())
        steps = (*first.steps, Step(request.messages, second))
        return Trace(read_answer(second.text, self.cue), whole, steps)

    def largest_requests(self, prompt: Prompt, row: Example) -> list[Request]:
        (first,) = super().largest_requests(prompt, row)
        reasoning = "x" * _BYTES_PER_TOKEN * self.max_tokens
        return [first, self._second_request(first, reasoning)]

    def expected_tokens(self, read: int, label: int, written: int | None) -> list[tuple[int, int]]:
        reasoning = _REASONING_TOKENS if written is None else written
        read_again = read + reasoning + estimate_tokens(self.cue)
        return [(read, reasoning), (read_again, label + _TOKENS_AROUND_AN_ANSWER)]

    def _second_request(self, first: Request, reasoning: str) -> Request:
        limit = self.answer_max_tokens or self.max_tokens
        return Request(second_stage(first.messages, reasoning, self.cue), limit, blank=first.blank)


def program_of(
    baseline: Prompt,
    variables: Mapping[str, str] | None = None,
    copies_of: Callable[[Example], Collection[str]] = lambda row: (),
) -> Program:
    """The program that sends a prompt as it renders, in two stages if its template has a cue.

    `copies_of` gives the questions that a prompt may not choose as examples for a row.
    """

    def render(prompt: Prompt, row: Example) -> list[Message]:
        hidden = copies_of(row) if prompt.nearest else ()
        return prompt.render({**row.inputs, **(variables or {})}, row.turns, hidden)

    def blank(prompt: Prompt) -> list[Message]:
        return prompt.blank_messages(variables or {})

    if (cue := baseline.template.answer_cue) is None:
        return Program(render, baseline, blank=blank)
    return TwoStages(render, baseline, blank=blank, cue=cue)

"""What every target takes, returns and raises."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from presto_prompt._messages import Message, Tools
from presto_prompt._prompt.model import Model

Outcome = Literal["ok", "empty", "refusal", "filtered", "truncated", "rejected"]

LONGEST_REPLY = 1_000_000
"""In characters: about twice what a model writes in 128,000 tokens."""


@dataclass(frozen=True)
class Request:
    """One call. `sample` tells apart deliberate repeats of the same messages.

    Without `temperature` and `top_p`, the target's own settings hold. With `tools`, even empty
    ones, a reply that calls a tool has those calls for its text.
    """

    messages: list[Message]
    max_tokens: int
    sample: int = 0
    temperature: float | None = None
    top_p: float | None = None
    tools: Tools | None = None
    response_format: dict[str, Any] | None = None  # wished for; the reply may still be text
    blank: Sequence[Message] = field(default=(), compare=False)
    """The same prompt's messages for a blank row. What they share is marked for a cache."""

    def to_json(self) -> dict[str, Any]:
        """What stored keys are made of. A setting that is not given is no part of them."""
        fields = vars(self).items()
        return {name: value for name, value in fields if value is not None and name != "blank"}


@dataclass(frozen=True)
class Reply:
    """The model's own answer, reduced to its final text.

    `rejected` means that the server refuses this one request for good, read only a part of it, or
    sent too much. `detail` then says why. `answered_with_error` marks a reply made from an HTTP
    error, such as a filtered prompt: it is no call and costs nothing. `output_tokens` includes
    `reasoning_tokens`. `cost` is in dollars, and None when the price is unknown. Where the
    provider's cache had a part in it, `warm_cost` and `cold_cost` are those with and without a hit.
    """

    text: str
    outcome: Outcome = "ok"
    input_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    detail: str = ""
    answered_with_error: bool = False
    warm_cost: float | None = None
    cold_cost: float | None = None
    seconds: float | None = field(default=None, compare=False)
    """How long the attempt that gave it took. None for an error, and from an earlier release."""


def oversized(limit: str = f"{LONGEST_REPLY:,} characters", **usage: Any) -> Reply:
    """What stands for a reply that is too large to read. `usage` holds other fields of `Reply`."""
    return Reply("", "rejected", detail=f"the reply has over {limit}, which is the limit", **usage)


class CallError(Exception):
    """A request that gave no reply. It is never turned into a score.

    kind:
        `transient`  may succeed later (5xx, time-out, dropped connection);
        `throttled`  the server asks everyone to slow down (429);
        `adapted`    the target has changed a refused parameter: send the request again now;
        `unsent`     the run began to stop before the request went out;
        `denied`     a bad key or no quota: stop, resumably;
        `invalid`    a wrong model name or parameter: the user must change the command.
    `spent` is true when the request may have been billed, which is when it was sent and got no
    answer. The message is fit to show: it names the remedy and holds no key.
    """

    def __init__(
        self,
        message: str,
        kind: Literal["transient", "throttled", "adapted", "unsent", "denied", "invalid"],
        *,
        spent: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.spent = spent
        self.retry_after = retry_after


class Target(ABC):
    """A model that answers chat messages. Creating one loads nothing and sends nothing."""

    name: str
    """As the user would type it, free of secrets."""
    concurrency: int = 8
    """Requests in flight when the user sets no number."""
    billed: bool = True
    """Whether a request lost in flight may have cost something."""
    max_tokens: int | None = None
    """The reply-length limit, if the user's parameters set one."""
    thinking_budget: int = 0
    """The tokens that a reply may have beyond a request's limit."""
    is_local: bool = False
    """Whether it runs on this machine, where each token is slow and requests go in batches."""

    prefills: bool = False
    """Whether it continues a last message of the assistant's, instead of answering it."""
    takes_tools: bool = False
    """Whether it reads a request's `tools`."""
    takes_images: bool = False
    """Whether it can be sent images. Its server may still refuse them."""
    takes_format: bool = False
    """Whether it may keep to a request's `response_format`."""

    def require_key(self) -> None:  # noqa: B027
        """Raise `InputError` if a key is needed and there is none."""

    @abstractmethod
    def identity(self) -> dict[str, Any] | None:
        """All that affects a reply besides the request, as JSON; None forbids caching."""

    def fingerprint(self) -> object:
        """What must stay the same for a run to resume."""
        return self.identity()

    @abstractmethod
    async def complete(self, request: Request) -> Reply:
        """Send the request once, with no retry. Raises `CallError`."""

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        """Dollars for a call of this size at the dearest hour, or None when that is unknown."""
        return None

    def expected_price(self, read: int, written: int, fixed: int, calls: float) -> float | None:
        """Dollars for one of so many calls, which all begin with the same `fixed` tokens."""
        return self.price(read, written)

    def cache_entry(self, request: Request) -> Hashable | None:
        """A name for the request's fixed part, if a provider's cache makes it cheaper."""
        return None

    def seconds(self, read: int, written: int, shared: int = 0) -> float:
        """The expected share of a run's time for one call. `shared` tokens recur in every call."""
        return 1 / self.concurrency

    def downloads(self) -> dict[str, int | None]:
        """The bytes still to be fetched, by model; None where the size is unknown."""
        return {}

    def parameters(self, max_tokens: int) -> dict[str, Any]:
        """The request body without its messages, in the form of chat completions."""
        return {}

    def describe(self, max_tokens: int) -> Model:
        """All that an app needs to send what this target is sent."""
        return Model(self.name, None, self.parameters(max_tokens))

    def adaptations(self) -> dict[str, str]:
        """What was learnt of the server, such as a refused parameter, each with a sentence."""
        return {}

    def restore(self, adaptations: dict[str, str]) -> None:  # noqa: B027
        """Take over the `adaptations()` of an earlier process."""

    def trust_parameters(self) -> None:  # noqa: B027
        """Learn that a stored reply was bought with these settings, so that they work."""

    def warnings(self) -> list[str]:
        """What the user should know about these settings before any call is made."""
        return []

    async def close(self) -> None:  # noqa: B027
        """Release connections and threads."""

"""The model that a prompt was scored on, and the form in which it takes requests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from presto_prompt._messages import Message
from presto_prompt._prompt.roles import fold_system, one_system, user_at_both_ends

Api = Literal["chat", "responses", "messages", "gemini"]
"""OpenAI's chat completions and Responses, Anthropic's Messages, and Gemini's generateContent."""

CacheMark = Literal["cache_control", "prompt_cache_breakpoint", "prompt_cache_key"]
"""The field that asks a provider to cache a request's fixed part."""


@dataclass(frozen=True)
class Model:
    """It holds no key and no header."""

    name: str
    base_url: str | None = None  # unless it is the provider's own
    parameters: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The request's body without its messages, as chat completions would take it."""
    has_system_role: bool = True
    gives_room: bool = False
    """Whether a reply that the limit cuts off is asked again with a higher one."""
    api: Api = "chat"
    cache_mark: CacheMark | None = None
    has_strict_turns: bool = False
    """Whether the user must speak first and last."""

    @property
    def pays_for_writes(self) -> bool:
        """Whether the provider caches only what is marked, and charges for storing it."""
        return self.cache_mark in ("cache_control", "prompt_cache_breakpoint")

    def arrange(self, messages: Sequence[Message]) -> list[Message]:
        """The messages with roles that the model takes. A second time changes nothing."""
        if not self.has_system_role:
            messages = fold_system(messages)
        elif self.api != "chat":
            messages = one_system(messages)
        return user_at_both_ends(messages) if self.has_strict_turns else list(messages)

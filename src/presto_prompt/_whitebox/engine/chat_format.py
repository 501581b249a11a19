"""Messages as the text that a local model reads, through its own chat template."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from presto_prompt._errors import InputError
from presto_prompt._messages import Message
from presto_prompt._prompt.roles import fold_system

# Some templates tell the model today's date. A fixed one keeps a reply the same tomorrow.
_TODAY = datetime(2025, 7, 1)
_ASKS_THE_DATE = re.compile(r"""strftime_now\(\s*(["'])(?P<format>.*?)\1\s*\)""")
_OPEN_THOUGHT = re.compile(r"<(think|thinking|thought)>\s*\Z")
_FINAL_CHANNEL = "<|channel|>final<|message|>"
_ABOUT_THINKING = re.compile("think|thought|channel", re.IGNORECASE)
_GREETING = [Message(role="user", content="Hello.")]


class ChatFormat:
    def __init__(self, name: str, tokenizer: Any, *, is_causal: bool) -> None:
        self._name, self._tokenizer, self._is_causal = name, tokenizer, is_causal
        template = tokenizer.get_chat_template() if tokenizer.chat_template else ""
        self._template, self._dates = _ASKS_THE_DATE.subn(
            lambda call: repr(_TODAY.strftime(call["format"])), template
        )

    def render(self, messages: Sequence[Message], *, open_reply: bool = True) -> str:
        """A last assistant turn is left open to continue, outside any block of thoughts."""
        if not self._template:
            start = (self._tokenizer.bos_token or "") if self._is_causal else ""
            return start + "\n".join(message["content"] for message in messages)
        is_begun = messages[-1]["role"] == "assistant"
        text = self._apply(messages[:-1] if is_begun else messages, open_reply)
        if open_reply and self._has_channels:
            text += _FINAL_CHANNEL
        if not is_begun:
            return text
        if thought := _OPEN_THOUGHT.search(text):
            text += f"\n</{thought[1]}>\n\n"
        return text + messages[-1]["content"]

    def open_thought(self, prompt: str) -> str:
        """The mark with which the template has begun the model's thoughts in this prompt, or ""."""
        thought = _OPEN_THOUGHT.search(prompt) if self._template else None
        return thought[0] if thought else ""

    @cached_property
    def has_plain_header(self) -> bool:
        """Whether the model can be left to open its own turn.

        It cannot if the header switches thinking off, or if a chat without one ends the text.
        """
        closed, opened = self.render(_GREETING, open_reply=False), self.render(_GREETING)
        return opened.startswith(closed) and not _ABOUT_THINKING.search(opened[len(closed) :])

    @cached_property
    def _has_channels(self) -> bool:
        """gpt-oss starts its turn by naming a channel, and only the final one is its answer."""
        has_mark = _FINAL_CHANNEL in self._template
        return has_mark and self._apply(_GREETING, True).endswith("<|start|>assistant")

    def _apply(self, messages: Sequence[Message], open_reply: bool) -> str:
        try:
            return str(
                self._tokenizer.apply_chat_template(
                    list(messages),
                    chat_template=self._template,
                    tokenize=False,
                    add_generation_prompt=open_reply,
                    enable_thinking=False,
                )
            )
        except TemplateError as error:
            if (folded := fold_system(messages)) == list(messages):
                raise InputError(
                    f"The chat format of {self._name} refuses these messages ({error}). "
                    "Change the prompt's roles, or choose another model."
                ) from error
        return self._apply(folded, open_reply)  # Some formats have no system turn.

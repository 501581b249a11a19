"""The names that people usually give to their columns."""

import re
from functools import lru_cache

INPUTS = frozenset(
    """input inputs text question query prompt ticket message sentence review body content
    utterance email document article comment tweet problem request description feedback
    user_input user_message user_query input_text ticket_text review_text message_text
    question_text customer_message""".split()  # noqa: SIM905
)
_COMPANION = re.compile(
    r"context|passage|instruction|subject|title|premise|hypothesis|choices|options"
    r"|(sentence|question|text|input|option|choice)_?[1-9a-e]|[a-e]"
    r"|(chat_|conversation_)?history|target_lang(uage)?"
)
_OUTPUT = re.compile(
    r"(expected|correct|gold|true|ideal|reference|accepted|target)"
    r"(_?(output|answer|label|response|result|categor(y|ies)|class|intent|text)s?)?"
    r"|(output|answer|label|target|reference)s?|output_text|ground_?truth"
    r"|category|class|intent|sentiment|completion|response|solution|summary|translation"
)
_BOOKKEEPING = re.compile(
    r"(.*_)?(id|uuid|date|time|timestamp|at|by|url|no|nr|notes?)|idx|index|key|number|row|split"
    r"|metadata|truncated_cells|row_idx|annotator|remarks?|comments?|unnamed_\d+|column_1|"
)
_CHAT = re.compile(r"messages|contents|conversations?|chat|dialog(ue)?|turns")
_SYSTEM = re.compile(r"system_?(prompt|message|instruction)?|instructions")


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """A name without its letter case, its punctuation, or the mark of a repeated name."""
    words = re.sub(r" \(\d+\)$", "", name).casefold().replace(" #", " no")
    return re.sub(r"[\W_]+", "_", words).strip("_")


def is_input(name: str) -> bool:
    return plain(name) in INPUTS


def is_companion(name: str) -> bool:
    """An input that usually comes with another, such as a question's context."""
    return bool(_COMPANION.fullmatch(plain(name)))


def is_output(name: str) -> bool:
    """Also `answer2` and the like, which hold further accepted answers."""
    return bool(_OUTPUT.fullmatch(unnumbered(name)))


def is_shown(name: str) -> bool:
    return is_input(name) or is_companion(name)


def is_usual(name: str) -> bool:
    return is_input(name) or is_output(name)


def is_chat(name: str) -> bool:
    return bool(_CHAT.fullmatch(plain(name)))


def is_system(name: str) -> bool:
    return bool(_SYSTEM.fullmatch(plain(name)))


def unnumbered(name: str) -> str:
    return re.sub(r"_?\d{1,2}$", "", plain(name))


def is_bookkeeping(name: str) -> bool:
    return is_private(name) or bool(_BOOKKEEPING.fullmatch(plain(name)))


def is_private(name: str) -> bool:
    """promptfoo's `__` columns, which never reach a model."""
    return name.startswith("__")

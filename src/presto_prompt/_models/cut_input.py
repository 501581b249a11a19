"""Notice that a server dropped part of the input and answered all the same, as Ollama does."""

import re

from presto_prompt._messages import Message, estimate_tokens

# Tokenizers give each of these at least one token: a word, or a little of a script without spaces.
_PIECE = re.compile(r"[\u3040-\u9fff]{1,3}|[^\s\u3040-\u9fff]{1,24}")
_SMALLEST_CONTEXT = 256  # A lower count is a server's placeholder.


def was_cut(messages: list[Message], tokens_read: int, *, is_ollama: bool) -> bool:
    """Whether the server's count of input tokens shows that it read only a part.

    There are two signs: fewer tokens than the text can have, and a count that is exactly a
    context's length (or, in newer Ollama, half of it and 2). Either will do for Ollama. Other
    servers must show both, since some leave cached tokens out of their count.
    """
    if tokens_read < _SMALLEST_CONTEXT:
        return False
    text = " ".join(message["content"] for message in messages)
    at_a_limit = tokens_read % 1024 in (0, 2) and tokens_read < estimate_tokens(text)
    if not (is_ollama or at_a_limit):
        return False
    return (is_ollama and at_a_limit) or tokens_read < len(_PIECE.findall(text))

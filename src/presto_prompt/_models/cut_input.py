"""Notice that a server dropped part of the input and answered all the same, as Ollama does."""

import re

from presto_prompt._messages import Message, estimate_tokens, without_images

# Tokenizers give each of these at least one token: a word, or a little of a script without spaces.
_PIECE = re.compile(r"[\u3040-\u9fff]{1,3}|[^\s\u3040-\u9fff]{1,24}")
_SMALLEST_CONTEXT = 256  # A lower count is a server's placeholder.
_OLLAMAS_CONTEXT = 4096
_MOST_CHARACTERS_A_TOKEN = 5.25  # in prose; the usual figure is 4


class Counts:
    """One server's counts of input tokens, which show where its context ends."""

    def __init__(self) -> None:
        self._highest = 0
        self._first_length: dict[int, int] = {}

    def was_cut(self, messages: list[Message], tokens_read: int, *, is_ollama: bool) -> bool:
        """Whether the count shows that the server read only a part.

        A cut leaves a context's length or, in newer Ollama, half of it and 2. A whole input may
        have that count too, so it takes a second sign. Fewer tokens than words will do alone for
        Ollama, but other servers may leave cached tokens out of their count.
        """
        self._highest = max(self._highest, tokens_read)
        if tokens_read < _SMALLEST_CONTEXT:
            return False
        text = " ".join(without_images(message["content"], "") for message in messages)
        context = {0: tokens_read, 2: 2 * (tokens_read - 2)}.get(tokens_read % 1024)
        if (is_ollama or context) and tokens_read < len(_PIECE.findall(text)):
            return True
        if not (is_ollama and context) or self._highest > context:
            return False
        if estimate_tokens(text) <= (tokens_read + context) / 2:
            return False
        first = self._first_length.setdefault(tokens_read, len(text))
        return (
            len(text) > _MOST_CHARACTERS_A_TOKEN * tokens_read
            or tokens_read == _OLLAMAS_CONTEXT
            or abs(len(text) - first) > first / 20  # Inputs of other lengths have the same count.
        )

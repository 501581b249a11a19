"""Where a text marks its answer: in tags, in a box, after ####, or with "the answer is"."""

import re

import regex

from presto_prompt._data.example import as_typed
from presto_prompt._metrics.text import undressed

OR = r"(?i:\b(?:or|ou|oder|или)\b|或者?|还是|または)"
_DECLARATION = re.compile(
    r"""(?: (?: \banswer (?:\ to\ (?:the|this|your)\ \w+)? (?:\ \([a-z ]+\))?
              | \b(?:final|correct|right|best|my)\ (?:result|option|choice|pick|label|category)
              | ^[*\# ]*(?:label|category|class|classification|sentiment|verdict|intent)
              | \b(?:respuesta|resposta|risposta|réponse|antwort|ответ)(?:\ (?:corre\w+|finale?))? )
            (?: [*\ "]*(?:[:=]|-\ |$)
              | (?:\ here)?\ (?:is|(?:would|must|should|(?:seems|appears|has)\ to)\ be
                  |es|é|è|est|ist|lautet)\b[*\ ]*:? )
      | \bI(?:'d|'ll|\ would|\ will|'m)?\ (?:choose|pick|select|go(?:ing)?\ with)\b
      | \b(?:wait|actually|no|sorry|correction)[,:.!]\ (?:it\ is|it's|it\ should\ be|I\ meant?)\b
      | (?:答案|正确选项|正解|答え|정답|答)[*\ ]*(?:[是为為は은]:?|:) | 故选:? )
    (?:\*\*(?=\s))? \s*
    (?!\s|\Z|(?:correct|simple|clear|plain|below|as\ follows)[.:!,])""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_TAGGED = re.compile(r"<((?:final_)?answer)>((?:(?!<\1>).)*?)</\1>", re.DOTALL | re.IGNORECASE)
# A Markdown heading has words in it and text after it.
_AFTER_HASHES = re.compile(r"(?<!#)#### *([^\n#]+\Z|[-$]*[\d,.]*\d(?= *\n))")
_BOX = regex.compile(  # One that is cut off takes the rest of the text.
    r"(?s)\\(?:boxed|fbox) ?\{((?:\\.?|[^{}]|\{(?1)(?:\}|\Z))*+)(\}|\Z)"
)
_LATEX_TEXT = re.compile(r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm)|mbox) ?\{([^{}]*)\}")
_READ_AT_EACH_END = 10_000  # characters


def plain(text: str) -> str:
    """The text in a keyboard's characters, with single spaces. Of a huge one, its two ends."""
    if len(text := text.strip()) > 2 * _READ_AT_EACH_END:
        text = f"{text[:_READ_AT_EACH_END]}\n{text[-_READ_AT_EACH_END:]}"
    lines = _LATEX_TEXT.sub(r"\1", as_typed(text)).splitlines()
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


def marked(text: str) -> str | None:
    """What stands in the last answer tags or box, or after ####."""
    if tagged := _TAGGED.findall(text):
        return _boxed(tagged[-1][1]) or str(tagged[-1][1]).strip()
    after_hashes = _AFTER_HASHES.findall(text)
    return _boxed(text) or (after_hashes[-1].strip() if after_hashes else None)


def declarations(text: str) -> list[tuple[int, int]]:
    """Where each phrase such as "the answer is" begins and ends."""
    return [match.span() for match in _DECLARATION.finditer(text)]


def worked_answer(label: str) -> str | None:
    """The result of a worked solution: marked as the answer, or declared at its very end."""
    last_line = (label := plain(label)).rpartition("\n")[2]
    declared = [last_line[end:] for _, end in declarations(last_line)[-1:]]
    if declared and len(declared[0].split()) <= 4:
        return marked(label) or undressed(declared[0].removesuffix("."))
    return marked(label)


def _boxed(text: str) -> str | None:
    """The last box's content. Boxes that are offered as alternatives are joined by "or"."""
    options, end = list[str](), 0
    for box in (box for box in _BOX.finditer(text) if box[2]):
        if not re.fullmatch(rf"\W*{OR}\W*", text[end : box.start()]):
            options = []
        options.append(box[1].strip())
        end = box.end()
    return " or ".join(dict.fromkeys(options)) or None

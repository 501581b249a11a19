"""Find the final answer in a reply or a worked solution."""

import re

from presto_prompt._data.example import as_typed
from presto_prompt._metrics.text import undressed

OR = r"(?i:\b(?:or|ou|oder|или)\b|或者?|还是|または)(?:,? (?:maybe|perhaps|possibly|else)\b,?)?"
"""What stands between the options of a reply that hedges."""

_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{")
_BRACE = re.compile(r"(?<!\\)[{}]")
_BETWEEN_OPTIONS = re.compile(rf"[\s$\\()\[\]*,]*(?:text\{{ *)?{OR}[\s$\\()\[\]*}}]*", re.I)
_TAGGED = re.compile(r"<((?:final_)?answer)>((?:(?!<\1>).)*?)</\1>", re.DOTALL | re.IGNORECASE)
# A Markdown heading has words in it and text after it.
_AFTER_HASHES = re.compile(r"(?<!#)#### *([^\n#]+\Z|[-$]*[\d,.]*\d(?= *\n))")
_DECLARATION = re.compile(
    r"""(?: (?: (?<!\bwrong\ )(?<!\bincorrect\ )\banswer (?:\ to\ (?:the|this|your)\ \w+)?
              | \bfinal\ result
              | \b(?:correct|right|best)\ (?:option|choice)
              | \b(?:respuesta|resposta|risposta|réponse|antwort)(?:\ (?:corre\w+|finale?))?
              | \bответ )
            (?: [*\ "]*(?:[:=]|-\ )
            | \ (?:is|would\ be|must\ be|should\ be|es|é|è|est|ist|lautet)\b[*\ ]*:? )
      | (?:答案|正确选项|正解|答え|정답|答)[*\ ]*(?:[是为為は은]:?|:) | 故选:? )
    (?:\*\*(?=\s))? \s* (?!\s|not\b)""",
    re.IGNORECASE | re.VERBOSE,
)
_REASON = re.compile(
    r"(?<!\b(?:St|Mt|Mr|Ms|Dr))(?<!\.[A-Z])\.(?:\s|$)|。|,? (?:because|since)\b|, (?:as|which)\b"
    r"| \((?!or\b)[a-z]+ [a-z]{2}"
)
_LATEX_TEXT = re.compile(r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm)|mbox)\s*\{([^{}]*)\}")


def answer(text: str) -> str:
    """The marked answer, else the declared one, else the whole text. Its dress is removed."""
    text = as_typed(text).strip()
    found = marked(text)
    if found is None and (declared := declarations(text)):
        found = first_clause(declared[-1])
    return undressed(without_latex_text(found or text))


def worked_answer(label: str) -> str | None:
    """The result of a worked solution: marked as the answer, or declared at its very end."""
    label = as_typed(label).strip()
    if found := marked(label):
        return found
    declared = declarations(label.rpartition("\n")[2])
    if declared and len(declared[-1].split()) <= 4:
        return undressed(declared[-1].removesuffix("."))
    return None


def marked(text: str) -> str | None:
    """What stands in the last answer tags or box, or after ####."""
    if tagged := _TAGGED.findall(text):
        return _boxed(tagged[-1][1]) or str(tagged[-1][1]).strip()
    after_hashes = _AFTER_HASHES.findall(text.rstrip())
    return _boxed(text) or (after_hashes[-1].strip() if after_hashes else None)


def declarations(text: str) -> list[str]:
    """The rest of the line after each phrase such as "the answer is", in order."""
    after = _DECLARATION.split(text)[1:]
    return [line for rest in after if (line := rest.partition("\n")[0].strip())]


def first_clause(line: str) -> str:
    """The line up to its first full stop or a reason, unless an alternative follows."""
    line = re.sub(rf"\. (?={OR})", " ", line)
    return _REASON.split(line, maxsplit=1)[0]


def without_latex_text(text: str) -> str:
    return _LATEX_TEXT.sub(r"\1", text)


def _boxed(text: str) -> str | None:
    """The last box's content. Boxes that are offered as alternatives are joined by "or"."""
    options: list[str] = []
    end = 0
    while box := _BOX.search(text, end):
        depth = 1
        for brace in _BRACE.finditer(text, box.end()):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                break
        else:
            break
        if not _BETWEEN_OPTIONS.fullmatch(text, end, box.start()):
            options = []
        options.append(text[box.end() : brace.start()].strip())
        end = brace.end()
    return " or ".join(dict.fromkeys(options)) or None

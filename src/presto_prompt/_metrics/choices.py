"""Find the option that a reply to a multiple-choice question picks."""

import re

from presto_prompt._data.example import Example, as_typed
from presto_prompt._metrics import final
from presto_prompt._metrics.structured import as_text, parse_json
from presto_prompt._metrics.text import exact, undressed

_DRESS = r"""[\s()\[\]*_`$"'\\{}【】「」]"""
_OPENING = rf"(?:{_DRESS}|(?i:option|choice|letter|probably|(?:most )?likely|la|opción)\b|选项)*"
_CAPITAL = r"[A-Z](?![A-Za-z\d'+#-])"
_ALONE = re.compile(rf"{_OPENING}([A-Za-z])(?:{_DRESS}|[.:!。])*")
_WORD = r"[AI] (?!(?:is|and|or|as|because|since|but)\b)[a-z]"  # An article or a pronoun.
_PICK = re.compile(rf"{_OPENING}(?!{_WORD})({_CAPITAL}|[a-z](?=[)\]]))")
_MAYBE = r"(?:could|may|might) (?:also )?be"
_RIVAL = re.compile(
    rf"(?:{_DRESS}*(?:[,/&、和]|,? ?and\b)| (?=[A-Z](?: [A-Z])*$)"
    rf"|(?:(?!\bnot\b|\b[A-Z] or )[^\n]){{0,80}}?(?:{final.OR}|{_MAYBE}))"
    rf"{_OPENING}(?!I\b){_CAPITAL}(?!{_DRESS}*(?:is|are)\b)"
)
_PHRASE = re.compile(
    r"(?i:\b(?:choose|pick|select|go with|'d say|it is|it's|answer)\b|选择?)"
    rf"(?= *{_OPENING}{_CAPITAL}(?:{_DRESS}*(?:[.,:。\n]|$|because|or\b)|\)))"
)
_CALLED_RIGHT = re.compile(
    rf"(?<![A-Za-z\d])(?<! or )(?<! or \()([A-Z]){_DRESS}*"
    r"(?:(?<=\)) [^\n).]{1,60}?)? is (?:the )?(?:correct|right|best|answer)\b"
)
_LEADING = re.compile(
    r"^[ \t(\[*-]*(?:Option )?([A-Za-z])(?:[)\].:]\**(?:\s|$)| *$| - |[、。])", re.MULTILINE
)
_SET_OFF = re.compile(r"\(([A-Z])\)|(?:\*\*|\b[Oo]ption |(?<= )(?=[A-Z]\) ))([A-Z])(?=[*).:,]|$)")
_REMARKS = re.compile(r"\n[*# ]*(?:(?![A-Za-z][).:])[^\n]*:\**(?=\n)|Explanation|Reason)")
_OPTION = re.compile(r"(?<![\w.])\(?([A-J])[).:]")


def choice(text: str) -> str | None:
    """The one option that the text picks, in lower case. None if it picks none or several."""
    text = final.without_latex_text(as_typed(text)).strip()
    if alone := _ALONE.fullmatch(text):
        return alone[1].lower()
    phrases = [rest.partition("\n")[0] for rest in _PHRASE.split(text)[1:]]
    for said in reversed([*phrases, *final.declarations(text), final.marked(text) or ""]):
        if pick := _ALONE.fullmatch(said) or _PICK.match(said):
            return None if _RIVAL.match(said, pick.end(1)) else pick[1].lower()
    opening = _REMARKS.split(text, maxsplit=1)[0] if _LEADING.match(text) else text
    set_off = ["".join(groups) for groups in _SET_OFF.findall(opening)]
    named = _CALLED_RIGHT.findall(text) or _LEADING.findall(opening) + set_off
    letters = {letter.lower() for letter in named}
    if len(letters) != 1:
        return None
    mentions = re.finditer(rf"(?<![A-Za-z\d]){_CAPITAL}", opening.partition("\n")[0])
    return None if any(_RIVAL.match(opening, m.end()) for m in mentions) else letters.pop()


def as_letter(answer: str, example: Example) -> str:
    """The letter of the row's option whose text is the answer, or else the answer itself."""
    if choice(answer) is None:
        same = [name for name, text in options(example).items() if exact(undressed(answer), text)]
        if len(same) == 1:
            return same[0]
    return answer


def options(example: Example) -> dict[str, str]:
    """The text of each lettered option, from the row's columns or from within its inputs."""
    columns = {name[-1:].upper(): text for name, text in example.inputs.items()}
    if {"A", "B"} <= columns.keys():
        return {letter: text for letter, text in columns.items() if letter in "ABCDEFGHIJ"}
    found = {}
    for text in example.inputs.values():
        if isinstance(listed := parse_json(text), list):
            text = "\n".join(map(as_text, listed))
        elif listed:
            text = "\n".join(f"{key}) {as_text(value)}" for key, value in listed.items())
        parts = _OPTION.split(as_typed(text))
        for letter, rest in zip(parts[1::2], parts[2::2], strict=True):
            found[letter] = rest.strip().partition("\n")[0]
    return found if {"A", "B"} <= found.keys() else {}

"""Replace e-mail addresses and phone, card and bank numbers with stand-ins."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from zlib import crc32

from presto_prompt._data.example import Conversation, Example
from presto_prompt._data.identifiers import Found, Kind, find_identifiers

_TEST_CARDS = {"2": "222300", "3": "378282", "5": "555555", "6": "601111"}
_TEST_VISA = "400000"
_LOCAL_DIGITS = 7
# The JSON escapes of printable characters beyond ASCII, and of the backslash that may hide one.
_ESCAPE = re.compile(r"\\\\|\\u(?!00[0-9]|[dD][89a-fA-F])([0-9a-fA-F]{4})")


def without_personal_data(row: Example) -> Example:
    """The row with a stand-in for each value, the same wherever and however the row spells it."""
    turn_texts: list[str] = []
    _with_texts(row.turns, turn_texts.append)
    cells = [*row.inputs.items(), *(("", text) for text in (*row.answers, row.note, *turn_texts))]
    stand_ins = _StandIns(cells)
    if not stand_ins:
        return row
    inputs = {
        name: Conversation(_with_texts(text.turns, stand_ins.put_in))
        if isinstance(text, Conversation)
        else stand_ins.put_in(text, name)
        for name, text in row.inputs.items()
    }
    return replace(
        row,
        inputs=inputs,
        answers=tuple(map(stand_ins.put_in, row.answers)),
        note=stand_ins.put_in(row.note),
        turns=_with_texts(row.turns, stand_ins.put_in),
    )


def mask(text: str) -> str:
    """The text with a stand-in for each e-mail address and phone, card or bank number."""
    return _StandIns([("", text)]).put_in(text)


class _Value(NamedTuple):
    kind: Kind
    value: str
    spelling: str
    number: int


class _StandIns:
    """The values in some texts, each under its heading, and what takes their place."""

    def __init__(self, cells: Sequence[tuple[str, str]]) -> None:
        texts = [(heading, _unescaped(text)) for heading, text in cells]
        found = [(text, find_identifiers(text, heading)) for heading, text in texts]
        self._by_ending: dict[str, list[_Value]] = defaultdict(list)
        # Rows differ in their stand-ins, or a model would learn one by heart. The values play no
        # part in the choice, so a stand-in tells nothing about them.
        rest = "".join(_spliced(text, [(one, "") for one in each]) for text, each in found)
        number = crc32(rest.encode(errors="replace")) % 90
        for text, each in found:
            for start, end, kind, value in each:
                if kind and not self._find(value):
                    number += 1
                    new = _Value(kind, value, text[start:end], number)
                    self._by_ending[value if kind == "email" else value[-_LOCAL_DIGITS:]].append(
                        new
                    )
                    if kind == "card":
                        self._by_ending[value[-4:]].append(new)

    def __bool__(self) -> bool:
        return bool(self._by_ending)

    def put_in(self, text: str, heading: str = "") -> str:
        whole = _unescaped(text)
        found = find_identifiers(whole, heading, lambda value: bool(self._find(value)))
        changes = [
            (one, _stand_in(known, whole[one.start : one.end]))
            for one in found
            if (known := self._find(one.value))
        ]
        return _spliced(whole, changes) if changes else text

    def _find(self, value: str) -> _Value | None:
        """The known value that this is, give or take a dialling code, or a card's last digits."""
        for known in self._by_ending.get(value if "@" in value else value[-_LOCAL_DIGITS:], ()):
            short, long = sorted((value.lstrip("0"), known.value.lstrip("0")), key=len)
            may_be_longer = known.kind == "phone" and len(long) - len(short) <= 4
            if short == long or ((may_be_longer or len(value) == 4) and long.endswith(short)):
                return known
        return None


def _stand_in(known: _Value, spelling: str) -> str:
    """A stand-in, laid out like `spelling`."""
    from stdnum import iban, luhn

    number, size = str(known.number), len(known.value)
    if known.kind == "email":
        return f"person{number}@example.com"
    if known.kind == "phone":
        return _phone(known, spelling)
    if known.kind == "iban":  # No bank has a code of only zeros or X.
        account = re.sub(r"\d", "0", re.sub("[A-Z]", "X", known.value[4:]))
        account = re.sub(f"0{{{len(number)}}}(?=X*$)", number, account)
        country = known.value[:2]
        return _laid_out(
            country + iban.calc_check_digits(f"{country}00{account}") + account, spelling
        )
    if known.kind == "card":
        body = _TEST_CARDS.get(known.value[0], _TEST_VISA) + number.zfill(size - 7)
        digits = body + luhn.calc_check_digit(body)
        return digits[-4:] if len(spelling) == 4 else _laid_out(digits, spelling)
    return _laid_out("9" + number.zfill(size - 1), spelling)


def _phone(known: _Value, spelling: str) -> str:
    """One of the numbers that North America and Britain keep for fiction."""
    if re.match(r"\(?(?:0|\+[^1])", known.spelling):
        country, groups = "44", ["7700", str(900_000 + known.number)]
    else:
        country, groups = "1", [str(202 + known.number // 100), "555", f"01{known.number % 100:02}"]
    digits = re.sub(r"\D", "", spelling)
    if "+" in spelling or digits.startswith("00"):
        groups.insert(0, country if "+" in spelling else f"00{country}")
    elif digits.startswith("0"):
        groups[0] = f"0{groups[0]}"
    elif len(digits) == 11 and digits.startswith("1"):
        groups.insert(0, "1")
    elif len(digits) == _LOCAL_DIGITS and country == "1":
        del groups[0]
    if len(digits) == len("".join(groups)) and (country == "1" or spelling.isdigit()):
        return _laid_out("".join(groups), spelling)
    is_compact = spelling.lstrip("+").isdigit()
    return "+" * ("+" in spelling) + ("" if is_compact else " ").join(groups)


def _laid_out(characters: str, like: str) -> str:
    """The characters with the spaces and marks of `like`, if that has as many."""
    if len(characters) != sum(map(str.isalnum, like)):
        return characters
    left = iter(characters)
    return "".join(next(left) if mark.isalnum() else mark for mark in like)


def _spliced(text: str, changes: list[tuple[Found, str]]) -> str:
    parts, at = [], 0
    for found, new in changes:
        parts += [text[at : found.start], new]
        at = found.end
    return "".join(parts) + text[at:]


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else found[0], text)


def _with_texts(value: Any, change: Callable[[str], object]) -> Any:
    """Turns with every text changed, also within their tool calls."""
    if isinstance(value, dict):
        return {key: _with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_with_texts(item, change) for item in value)
    return change(value) if isinstance(value, str) else value

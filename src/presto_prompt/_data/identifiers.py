"""Find e-mail addresses and phone, card and bank numbers in a text.

Almost any digits are a phone number in some country. So a number counts if it has a right check
digit, if it is laid out as only such numbers are, or if the words before it say what it is.
"""

import re
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from presto_prompt._data.example import as_typed

Kind = Literal["email", "iban", "card", "account", "phone"]

_ALNUM = "0-9a-z\u00c0-\u052f"  # Scripts without spaces may touch an address or a number.
_AT = r"(?:@|%40|&#0?64;| ?[\[({]at[\])}] ?)"  # also as in a link, a page or a shy signature
_DOT = r"(?:\.| ?[\[({]dot[\])}] ?)"
_EMAIL = re.compile(
    rf"(?<![{_ALNUM}])[{_ALNUM}][{_ALNUM}_.+%'-]{{0,63}}{_AT}(?:[{_ALNUM}-]{{1,63}}{_DOT}){{1,8}}"
    rf"(?!(?:png|jpe?g|gif|svg|webp)\b)[a-z\u00c0-\u052f]{{2,24}}(?![{_ALNUM}])",
    re.IGNORECASE,
)
_IBAN = re.compile(rf"(?<![{_ALNUM}])(?=([a-z]{{2}}\d\d(?:[ -]?[a-z0-9]){{11,30}}))", re.IGNORECASE)
# Digits that no space divides, and that are no part of a code, a price, a time or a longer number.
_PIECE = re.compile(
    rf"""(?<![{_ALNUM}_$€£¥+]) (?<![0-9][-.:/]) (?<![{_ALNUM}]-)
    \(?\+?[0-9]++ (?: (?:[-./(]|\)[-.]?) [0-9]++ )*+ (?:\)(?=\ [0-9]))?
    (?! (?!x[0-9]|ext)[{_ALNUM}_%€] | :[0-9] | ,[0-9]{{1,3}}(?![-0-9]) | -[a-z] )""",
    re.IGNORECASE | re.VERBOSE,
)
_DATE_OR_DECIMAL = re.compile(
    r"""(?:^|\ ) (?: (?:19|20)\d\d ([-./]) \d\d?\1\d\d? | \d\d? ([-./]) \d\d?\2 (?:19|20)\d\d
    | \d\d?/\d\d?(?:/\d\d)? | (?:19|20)\d\d-(?:19|20)\d\d | \d{1,3}(?:\.\d{1,3}){3} ) (?:$|\ )
    | ^\d+\.\d+$""",
    re.VERBOSE,
)
_CARD = re.compile(r"\d{13,19}|\d{4}([ .-])(?:\d{4}\1\d{4}\1\d{4}(?:\1\d{3})?|\d{6}\1\d{4,5})")
_NORTH_AMERICAN = re.compile(r"(?:1[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|\d{3}([.-])\d{3}\1)\d{4}")
_REGIONS_WITHOUT_A_TRUNK_CODE = ("US", "IN", "CN", "IT", "MX", "CO")  # as mobiles are written
_MOST_DIGITS = 19
_CUE_WITHIN = 40  # characters

_NAMES = r"(?:[- \t:#=_*\"']|number|num|n[or°º]\.?|id|code|is|was|ist)*$"
_OTHER_CUE = re.compile(
    r"(?<![a-z])(?:order|invoice|tracking|ticket|parcel|ref\.?|reference|serial|isbn|ean|upc|sku"
    rf"|imei|version|booking|transaction|bestell\w*|commande|pedido|订单号?){_NAMES}"
)
_BANK_CUE = re.compile(
    r"(?:account|acct\.?|a/c|routing|\baba|sort.?code|\bbsb|\bblz|\biban|clabe|konto\w*|compte|cuenta"
    rf"|账号|口座番号){_NAMES}"
)
_CARD_CUE = re.compile(r"card|visa|amex|karte|carte|tarjeta|cartão|卡|カード")
_PHONE_CUE = re.compile(
    r"phone|(?<![a-z])(?:t[eé]l(?:[eé]f|\b|_)|call|ring\b|dial|cell|mob|m[oó]vil|fax|whatsapp|sms"
    r"|contact|text me|reach|my number|handy|ruf|appel|ll[aá]m|celular)|телефон|电话|電話|手机|전화"
)
# What touches a number and yet does not make it part of a code.
_NO_PART = re.compile(
    r"""(?<![a-z]) (?: t[eé]l(?:e(?:phone|fon))? | phone | mob(?:ile?)? | cell | fax | whatsapp
        | card | visa | amex | iban | account | acct ) [-_]? (?=[-+(]*[0-9]|(?<=iban)[a-z]{2}[0-9])
    | \b_{1,3} (?=[+(0-9]) | (?<=[0-9]) _{1,3}\b  # Markdown's emphasis
    | (?<=[0-9]{4}) [,/] (?=[01][0-9]/[0-9]{2}) (?<=[-. 0-9]{11}.)  # before a card's expiry date
    | (?<=[a-z]) - (?=[0-9]{3}-[0-9]{3}-[0-9]{4}\b) | (?<=[0-9]{3}-[0-9]{3}-[0-9]{4}) - (?=[a-z])
    | (?<=[-.][0-9]{4}) / (?=[0-9]{3}[-.])  # between two phone numbers""",
    re.IGNORECASE | re.VERBOSE,
)
_PHONE_LINK = re.compile(r"(?:%2B|wa\.me/)(?=[0-9])", re.IGNORECASE)
_NAMED_AFTER = re.compile(r" (?:is (?:my|our|the) |\()(?:phone|mobile|cell|number)", re.IGNORECASE)
_GAP = re.compile(" - |  ?")  # between the pieces of one number


class Found(NamedTuple):
    """`value` is the same however it is spelt. `kind` is None for a number of no known kind."""

    start: int
    end: int
    kind: Kind | None
    value: str


def find_identifiers(
    text: str, heading: str = "", is_known: Callable[[str], bool] = lambda value: False
) -> list[Found]:
    """In order, with other numbers if their value `is_known`. `heading` is a column's name."""
    text = re.sub(r"[^\0-\x7f]", lambda found: as_typed(found[0])[:1] or " ", text)
    text = re.sub(r"\\(?:[\\nrtbf]|u[0-9a-fA-F]{4})", lambda found: "\n" * len(found[0]), text)
    text = _PHONE_LINK.sub(lambda found: "tel".rjust(len(found[0])), text)
    # A column's name speaks of a cell that is only a value, so it is read as the words before it.
    heading = "" if re.search(r"[^\W\d]{5}", text) else f"{heading}: "
    text = heading + text
    everything: list[Found] = []
    for find in (_emails, _ibans, lambda text: _numbers(text, is_known)):
        rest, at = [], 0
        for found in find(text):
            if found.start >= at:
                everything.append(found)
                rest += [text[at : found.start], "\n" * (found.end - found.start)]
                at = found.end
        text = "".join(rest) + text[at:]
    shift = len(heading)
    return [
        Found(start - shift, end - shift, kind, value)
        for start, end, kind, value in sorted(everything)
        if start >= shift
    ]


def _emails(text: str) -> Iterator[Found]:
    for found in _EMAIL.finditer(text) if re.search(_AT, text, re.IGNORECASE) else ():
        yield Found(
            *found.span(), "email", re.sub(_DOT, ".", re.sub(_AT, "@", found[0].casefold()))
        )


def _ibans(text: str) -> Iterator[Found]:
    from stdnum import iban

    for found in _IBAN.finditer(_set_apart(text)):
        spellings = [found[1][: end.start()] for end in re.finditer(r"[ -]|$", found[1])]
        valid = [one for one in spellings if iban.is_valid(one, check_country=False)]
        if not valid and "iban" in _before(text, found.start()):  # It was mistyped.
            valid = re.findall(r"^\w{4}(?:[ -]?[A-Z]{4})?[\d -]{9,}\d", found[1])
        for one in valid[:1]:
            yield Found(found.start(), found.start() + len(one), "iban", iban.compact(one))


def _numbers(text: str, is_known: Callable[[str], bool]) -> Iterator[Found]:
    """From each piece on, the longest run of pieces that is an identifier."""
    pieces = [piece.span() for piece in _PIECE.finditer(_set_apart(text))]
    done = 0
    for first, (start, _) in enumerate(pieces):
        ends: list[int] = []
        for begin, end in pieces[first : first + _MOST_DIGITS] if start >= done else ():
            if (
                ends and not _GAP.fullmatch(text, ends[-1], begin)
            ) or end - start > 2 * _MOST_DIGITS:
                break
            if len(ends) > 1 and end - begin == 1:  # Only a dialling code has a lone digit.
                break
            ends.append(end)
        is_first = start == done + 1 or not re.search(r"(?:^|\s)\d+ \Z", _before(text, start))
        for end in reversed(ends):
            at = start if re.match(r"[^(]|\(\+?\d+\)", text[start:end]) else start + 1
            spelling = text[at:end].removesuffix(")")
            before = "phone " if _NAMED_AFTER.match(text, end) else _before(text, at)
            kind, value = _kind_and_value(_GAP.sub(" ", spelling), before, is_first)
            if kind or is_known(value):
                done = at + len(spelling)
                yield Found(at, done, kind, value)
                break


def _kind_and_value(spelling: str, before: str, is_first: bool) -> tuple[Kind | None, str]:
    """`is_first` unless the number stands amid others, with only spaces between."""
    from stdnum import luhn

    digits = re.sub(r"\D", "", spelling)
    if not 6 <= len(digits) <= _MOST_DIGITS or _DATE_OR_DECIMAL.search(spelling):
        return None, digits if spelling.isdigit() else ""
    if "+" in spelling:
        national = _national_number(f"+{digits}" if "(0)" not in spelling else spelling)
        return "phone" if national else None, national
    is_named_otherwise = _OTHER_CUE.search(before)
    if spelling.isdigit() and is_named_otherwise:
        return None, digits
    if _CARD.fullmatch(spelling):
        is_checked = len(digits) > 13 and digits[0] in "23456" and luhn.is_valid(digits)
        if is_checked or (len(digits) <= 16 and _CARD_CUE.search(before)):
            return "card", digits
    if is_named_otherwise or (spelling.isdigit() and spelling.endswith("0000")):  # an amount
        return None, digits
    if is_first and _BANK_CUE.search(before):
        return "account", digits
    if digits.startswith("00"):
        national = _national_number(f"+{digits[2:]}")
        is_phone = national and (not spelling.isdigit() or _PHONE_CUE.search(before))
        return "phone" if is_phone else None, national or digits
    if _NORTH_AMERICAN.fullmatch(spelling):
        return "phone", digits
    return "phone" if is_first and _is_national_phone(spelling, before) else None, digits


def _national_number(international: str) -> str:
    """The digits after the country's code. Empty if no phone number has so many."""
    import phonenumbers

    try:
        number = phonenumbers.parse(international)
    except phonenumbers.NumberParseException:
        return ""
    reason = phonenumbers.is_possible_number_with_reason(number)
    is_possible = reason == phonenumbers.ValidationResult.IS_POSSIBLE
    return str(number.national_number) if is_possible and len(international) > 8 else ""


def _is_national_phone(spelling: str, before: str) -> bool:
    """Whether it is called a phone number, has a trunk or area code, or is grouped like one."""
    import phonenumbers

    groups = re.findall(r"\d+", spelling)
    size = sum(map(len, groups))
    most = 15 if before.endswith("tel") else 12  # There, it may begin with its country's code.
    if size > most or (len(groups) > 2 and min(map(len, groups[1:])) == 1):
        return False
    if _PHONE_CUE.search(before):
        return size >= 8 or (size == 7 and len(groups) == 2)
    if size < 10 or before.endswith("#"):
        return False
    if spelling.startswith("0") or re.match(r"\d? ?\(\d{2,5}\)", spelling):
        return size <= 11 or len(groups) > 1
    if len(groups) == 1 or min(map(len, groups)) < 3:
        return False
    for region in _REGIONS_WITHOUT_A_TRUNK_CODE:
        number = phonenumbers.parse(spelling, region)
        usual = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.INTERNATIONAL)
        if phonenumbers.is_valid_number(number) and re.findall(r"\d+", usual)[1:] == groups:
            return True
    return False


def _set_apart(text: str) -> str:
    return _NO_PART.sub(lambda found: "\n" * len(found[0]), text)


def _before(text: str, start: int) -> str:
    return text[max(0, start - _CUE_WITHIN) : start].casefold()

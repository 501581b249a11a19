"""A spreadsheet number as its cell shows it: 00042, 15%, $1,200.50."""

import re
from decimal import ROUND_HALF_UP, Decimal, localcontext

_LITERAL = r'(?:"[^"]*"|\\.|[_*].|\[[^\]]*\]|[-+$€£¥%() ])*+'
_FORMAT = re.compile(
    rf"(?P<before>{_LITERAL})(?P<whole>[#0,]*[#0])(?:\.(?P<fraction>[0#]+))?(?P<after>{_LITERAL})"
)
_DECORATION = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].')


def format_number(value: float, code: str | None) -> str:
    """Formats beyond digits, separators, signs and units give the number itself."""
    general = format(Decimal(f"{value:.15g}"), "f")
    sections = (code or "").split(";")
    has_own_sign = value < 0 and len(sections) > 1
    parts = _FORMAT.fullmatch(sections[1] if has_own_sign else sections[0])
    if not parts:
        return general
    number = abs(Decimal(general))
    if "%" in _DECORATION.sub("", parts["before"] + parts["after"]):
        number *= 100
    pattern = parts["fraction"] or ""
    grouping = "," if "," in parts["whole"] else ""
    with localcontext(rounding=ROUND_HALF_UP):
        whole, _, fraction = f"{number:{grouping}.{len(pattern)}f}".partition(".")
    fraction = fraction.rstrip("0").ljust(pattern.count("0"), "0")
    digits = whole.zfill(parts["whole"].count("0")) + (f".{fraction}" if fraction else "")
    sign = "-" if value < 0 and not has_own_sign else ""
    return sign + _visible(parts["before"]) + digits + _visible(parts["after"])


def _visible(literal: str) -> str:
    return _DECORATION.sub(lambda part: part[1] or part[2] or part[3] or "", literal)

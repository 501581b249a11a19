"""A requirement, as `--require` writes it: a floor or a ceiling on the mean of a measure."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from presto_prompt._errors import InputError

SCORE, SECONDS, RECALL = "score", "seconds", "recall:"

# The last sign is the operator, since a label may hold one too.
_FORM = re.compile(r"(?s)(.*\S)\s*(>=|<=|≥|≤)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(%?)")
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Requirement:
    name: str
    bound: float
    is_floor: bool = True

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        if not (found := _FORM.fullmatch(text.strip())) or math.isinf(float(found[3])):
            raise InputError(
                f"--require {text!r} is no requirement. Write a name, >= or <=, and a number, and "
                'put quotes around it in a shell: "valid>=0.99", "recall:LABEL>=0.9" or '
                '"seconds<=2".'
            )
        name, sign, number, percent = found.groups()
        parsed = cls(name, float(number) / (100 if percent else 1), sign in (">=", "≥"))
        if (name == SCORE or parsed.label is not None) and not 0 <= parsed.bound <= 1:
            raise InputError(f"In --require {text!r}, the number must be from 0 to 1, as in 0.9.")
        return parsed

    def __str__(self) -> str:
        return f"{self.name}{'>=' if self.is_floor else '<='}{self.bound:.12g}"

    @property
    def label(self) -> str | None:
        """The label whose recall it bounds, if any."""
        return self.name.removeprefix(RECALL).strip() if self.name.startswith(RECALL) else None

    @property
    def is_named_score(self) -> bool:
        return self.label is None and self.name not in (SCORE, SECONDS)

    def excess(self, value: float) -> float:
        """How far the value is on the wrong side of the bound. At most 0 if it meets it."""
        excess = self.bound - value if self.is_floor else value - self.bound
        return 0.0 if abs(excess) < _ROUNDING else excess


def read_requirements(given: str | Sequence[str] | None) -> tuple[Requirement, ...]:
    texts = [given] if isinstance(given, str) else given or ()
    return tuple(dict.fromkeys(map(Requirement.parse, texts)))

"""What the user's instruction demands, and whether a rewrite of it still does.

A rule that no row exercises costs nothing to drop, so no score can protect it.
"""

import re

from presto_prompt._words import stems_of

_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\s*\n\s*")
_BULLET = re.compile(r"\A(?:[-*•#]+|\d+[.)])\s+")
_NEGATION = re.compile(
    r"\b(?:no|not|never|cannot|avoid|refuse|decline|forbidden|prohibited|without)\b|n['’]t\b",
    re.IGNORECASE,
)
_DEMAND = re.compile(
    r"\b(?:must|always|only|shall|should|required?|ensure|make sure|if|when|whenever|unless)\b",
    re.IGNORECASE,
)
_SHORTEST_WORD = 4  # letters, of those that carry a sentence's meaning
_KEPT = 0.7  # of those words


def obligations(instruction: str, or_any_sentence: bool) -> list[str]:
    """The sentences that forbid or demand something. If none does, perhaps all of them."""
    sentences = _sentences(instruction)
    found = [s for s in sentences if _NEGATION.search(s) or _DEMAND.search(s)]
    return sentences if or_any_sentence and not found else found


def lost_obligations(original: str, rewrite: str, *, or_any_sentence: bool = True) -> list[str]:
    """Those whose words no two neighbouring sentences of the rewrite hold, with any negation."""
    sentences = _sentences(rewrite)
    passages = [" ".join(sentences[start : start + 2]) for start in range(len(sentences))]
    said = [(set(stems_of(text)), bool(_NEGATION.search(text))) for text in passages]

    def is_kept(obligation: str) -> bool:
        forbids = bool(_NEGATION.search(obligation))
        stems = stems_of(_DEMAND.sub("", _NEGATION.sub("", obligation)))
        words = {stem for stem in stems if len(stem) >= _SHORTEST_WORD or not stem.isalpha()}
        words = words or set(stems)
        return any(len(words & has) >= _KEPT * len(words) and no >= forbids for has, no in said)

    return [
        o for o in obligations(original, or_any_sentence) if o not in rewrite and not is_kept(o)
    ]


def _sentences(text: str) -> list[str]:
    pieces = (_BULLET.sub("", piece) for piece in _SENTENCE_END.split(text.strip()))
    return [piece for piece in pieces if any(map(str.isalpha, piece))]

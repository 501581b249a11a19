"""Labels as a set of classes: which are real, which are slips, and which a reply names."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import regex

from presto_prompt._metrics import final
from presto_prompt._metrics.text import normalise

_MOST_CLASSES = 1000
_FEW_CLASSES = 50
_FEWEST_ROWS = 3
_MOST_STRAY = 0.05  # of the rows
_OPPOSITE = re.compile(r"(?:a|ab|un|in|im|ir|il|no|non|not|dis|de|re|fe)")
_EDGE = r"[^\W\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_JOINT = regex.compile(rf"""[\s*`"']*(?:[,/|、\n]|,? ?(?:{final.OR}|and\b))[\s*`"'-]*""")
_DENIAL = re.compile(r"""(?:\bnot|n't|\bnor|\bneither|rather than|不是)(?: an?)?[\s*`"']*$""")


class Classes:
    """`sizes` counts the rows of each normalised label. It is empty unless labels recur."""

    def __init__(self, labels: Sequence[str]) -> None:
        sizes: Counter[str] = Counter()
        for label, count in Counter(labels).items():
            sizes[normalise(label)] += count
        self.sizes = sizes if len(sizes) <= min(len(labels) / 2, _MOST_CLASSES) else Counter()

    @cached_property
    def mistyped(self) -> dict[str, str]:
        """Each rare label that is spelt almost as a far commoner one, with that one."""
        found: dict[str, str] = {}
        for usual, size in self.sizes.most_common():
            for label, count in self.sizes.items():
                is_rare = 10 * count <= size or (count == 1 and size >= 4)
                # Among many short words, some are alike by chance.
                is_telling = len(self.sizes) <= _FEW_CLASSES or len(usual) > 7
                if is_rare and is_telling and label not in found and _is_slip(label, usual):
                    found[label] = usual
        return found

    @cached_property
    def real(self) -> Counter[str]:
        """The classes' sizes, without mistyped labels or a few labels that hardly recur."""
        sizes = Counter({k: n for k, n in self.sizes.items() if k not in self.mistyped})
        common = Counter({label: n for label, n in sizes.items() if n >= _FEWEST_ROWS})
        are_few = sizes.total() - common.total() <= max(1, _MOST_STRAY * sizes.total())
        return common if len(common) > 1 and are_few else sizes

    def balancing_weights(self, names: Sequence[str]) -> list[float]:
        """Weights that give each class an equal share. A stray label gets no share of its own."""
        sizes = Counter(names)
        if len(self.real) > 1:
            real = self.real | Classes([*self.sizes.elements(), *names]).real
            commonest = sizes.most_common(1)[0][0] if sizes else ""
            names = [name if name in real else commonest for name in names]
            sizes = Counter(names)
        return [len(names) / (len(sizes) * sizes[name]) for name in names]

    def named_in(self, reply: str, accepted: Sequence[str]) -> set[str]:
        """The classes and accepted answers that the reply names and does not deny, `spelt`."""
        text = spelt(reply)
        return {
            mention[0]
            for mention in self._mentions(text, accepted)
            if not _DENIAL.search(text, max(0, mention.start() - 20), mention.start())
        }

    def is_hedged(self, label: str, reply: str) -> bool:
        """Whether the reply names the label only in a list with other classes."""
        text, wanted = spelt(reply), spelt(label)
        mentions = list(self._mentions(text, [label]))
        listed = set()
        for left, right in pairwise(mentions):
            if left[0] != right[0] and _JOINT.fullmatch(text, left.end(), right.start()):
                listed |= {left.start(), right.start()}
        own = {mention.start() for mention in mentions if mention[0] == wanted}
        return bool(own) and own <= listed

    def _mentions(self, text: str, accepted: Sequence[str]) -> Iterator["regex.Match[str]"]:
        """Where labels stand as whole words. The longest wins: "not spam" does not name "spam"."""
        labels = [label for label in self._spelt | set(map(spelt, accepted)) if label in text]
        if labels := sorted(filter(None, labels), key=len, reverse=True):
            names = "|".join(map(regex.escape, labels))
            apart = rf"(?:(?<!{_EDGE})|(?!{_EDGE}))"
            yield from regex.finditer(rf"{apart}(?<!\d\.)(?:{names}){apart}(?![+#]|\.\d)", text)

    @cached_property
    def _spelt(self) -> set[str]:
        return set(map(spelt, self.real))


def spelt(text: str) -> str:
    """The text as it would be written in a sentence: out_of_scope is "out of scope"."""
    return re.sub(r"(?<=\w)[-_](?=\w)", " ", normalise(text))


def _is_slip(label: str, usual: str) -> bool:
    """Whether one or two slips of the hand, and no other meaning, turn `usual` into `label`."""
    a, b = (regex.sub(r"""[\s_.,;:!?*`"']|(?<=\w)-(?=\w)""", "", text) for text in (label, usual))
    if abs(len(a) - len(b)) > 2 or re.findall(r"[\d+#.-]+", a) != re.findall(r"[\d+#.-]+", b):
        return False
    if a == b:
        return bool(a) and re.findall(r"\d+", label) == re.findall(r"\d+", usual)
    shorter, longer = sorted((a, b), key=len)
    differing = set(re.split(r"[\s_-]", label)) ^ set(re.split(r"[\s_-]", usual))
    is_opposite = longer.endswith(shorter) and _OPPOSITE.fullmatch(longer.removesuffix(shorter))
    if len(longer) < 3 or is_opposite or all(len(word) < 3 for word in differing):
        return False
    slips = 2 if len(b) >= 10 or sorted(a) == sorted(b) else 1
    return bool(regex.fullmatch(f"(?:{regex.escape(b)}){{e<={slips}}}", a))

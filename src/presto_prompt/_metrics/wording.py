"""The words by which a reply states, denies or merely discusses a value.

A function here tests the text just before a mention, just after it, or between two.
"""

import re
from collections.abc import Callable

from presto_prompt._metrics.marks import OR


def _test(pattern: str) -> Callable[[str], re.Match[str] | None]:
    return re.compile(pattern, re.IGNORECASE).search


def bare(text: str) -> str:
    """The text without brackets, quotes, bold marks, currency signs or the word "option"."""
    return _DRESS.sub("", text)


_DRESS = re.compile(r"""[*_`"$€£¥\\()\[\]{}【】「」]|(?<!\w)'|'(?!\w)|\b(?i:option|choice) |选项""")
_OPENING = r"(?:^|(?<=[.!?] ))"
_WITHIN = r"(?:[^.!?;\n]|\.\d)"  # one sentence
_NEGATION = (
    r"(?:\b(?:not|nor|neither|never|non|no|nothing|cannot|hardly|lacks|(?<!none other )than"
    r"|instead of|unlike|except|anything but|far from|free of|tempting|wrong to|rules? out"
    r"|eliminate|exclude|nicht|kein\w*|pas|no es)|n't|不是|≠|!=)"
)
_FLAGS = re.IGNORECASE | re.MULTILINE | re.VERBOSE

STOP = re.compile(r"""[.!?][*"')]* (?![a-z])|[。\n]""")
CLAUSE_END = re.compile(r"\.(?=\.? |\.?$)|[。!]|, (?=[a-z])| \(| [-—] ")
INITIAL = re.compile(r"(?:(?<=\b[A-Z])|(?<=\b(?:St|Mt|Mr|Ms|Dr|Jr|No|vs)))\. (?!It\b|Th[ei])")
LEAD_IN = re.compile(r"\A[*\w ]{0,20}answer(?: is)?[:*\s]+", re.IGNORECASE)
COPULA = re.compile(
    r"(?:'s|\b(?:is|are|was|were|by|(?:must|will) be|[Ss]o|Therefore,|Thus,)|[:=]) "
)
NO_STATEMENT = re.compile(
    rf"""(?<=[\w*)%]),?\ (?:because|since(?!\ \d)|although|whereas|unless)\b
      (?:(?!,\ so\b){_WITHIN})*
    | {_OPENING} (?:is|are|could|what|how|which)\ {_WITHIN}{{0,200}} \?
    | (?: \b(?: (?:some|many)(?:\ people|\ students)?(?:\ might|\ would)? | often | initially
              | at\ first\ I | (?:you|one)\ (?:might|may|could) )
          \ (?:think|thought|say|believe|assume|guess|argue)
        | \b(?:an?\ )?(?:common|tempting|naive|wrong|incorrect|another|other|second|next)
          [ -](?:\w+\ )?(?:answer|mistake)(?=:|\ (?:is|would)) )\b
      (?:(?!\bbut\b){_WITHIN})*
    | \bstep\ \d+ | (?<=\n)[*\#]*\d\d?[.)](?=\**\ ) | \A[*\#]*1[.)](?=.+\n)""",
    _FLAGS,
)
"""A reason, a question, what others think, or the number of a step."""
SUPPOSITION = re.compile(
    rf"""{_OPENING} (?!\W{{0,3}}(?:so|therefore|thus|hence|if\ s?he\ \w+s(?<!was))\b)
    (?={_WITHIN}{{0,200}}\b(?:if|had|otherwise|without)\b)
    (?={_WITHIN}{{0,200}}\b(?:would|could|might)\b) {_WITHIN}+ [.!]*""",
    _FLAGS,
)
ASIDE = re.compile(
    rf"""\((?!or\b)[^()\n ]*\ [^()\n]*\) | (?<=\w\ )[(\[][\d.]+%?[)\]]
    | {_OPENING} (?:since|because|although|while|if|given)\b [^,.\n]{{0,200}},
    | {_OPENING} \W{{0,3}} (?:note\b|this\ assumes|confidence|
      [a-z' -]{{0,15}}(?:check|verif)\w*\W{{0,2}}[:,]) .*
    | ,\ (?:up|down|compared|versus|though|assuming|according|despite)\b {_WITHIN}*
    | (?<=[.*]\n) \W{{0,4}} (?:explanation|here(?:'s|\ is)\ (?:how|why|the\ \w+:)) [\s\S]*""",
    _FLAGS,
)
"""Like a supposition, it counts only where the rest of the reply states nothing."""

# A clause
is_brief = _test(r"^(?:\S+ ){0,3}\S*[^\s:*]\**$")
is_title = _test(
    r"^(?!#|.* (?:is|are|was) |\W*(?:sure|ok|okay|let|hm+|well|certainly|great|good|it)\b)"
    r"(?:(?:[A-Z]\. )*(?:\S+ ){0,2}[^\s:]+|(?:\S+ ){0,6}\w+\**)$"
)
offers_more = _test(rf"^\W*{OR}| (?:{OR}|/) |\b(?:could|may|might) (?:also )?be\b")

# Before a mention, or a declaration
is_conditional = _test(
    r"(?:\b(?:if|when|unless|had|otherwise|without|(?<!ect answer )would)"
    r"|(?<!I)(?<!'d) (?:think|say|claim|suggest)s?)\b(?:(?!\b(?:but|so)\b)[^.\n])*\Z"
)
opens = _test(r"^\W*$")
only_leads_in = _test(r"^(?:\W|\b(?:an?|about|either|most|\w+ly|letter|la|opción)\b)*$")
doubts = _test(  # The clause that has begun is not believed.
    r"(?:\b(?:I|we)(?: \w+ly)? doubt|\b(?:doubtful|unlikely)(?= (?:to|that|it|this)\b)"
    r"|\bno (?:signs?|evidence|indication)(?= that\b)"
    r"|(?:not|n't|\b(?:unable|hard) to|\bun) ?(?:\w+ly |be )?"
    r"(?:think|believe|(?:say|tell|know|determine|sure|certain|clear)"
    r"(?= (?:if|whether|that|it|this|the answer)\b)))(?:(?!\b(?:but|so)\b| - )[^,;:.!?\n])*\Z"
)
denies = _test(
    rf"{_NEGATION}(?:[ -](?:an?|the|be|to|as|of|like|any|\w+ly|very|seem|appear|look|say|choose"
    r"|pick|call|considered|classified|about|related|signs?|it's|(?:it|this|that)(?: is)?))*[ -]?$"
)
negates = _test(  # A class or an option, unlike a quantity, is denied from a few words away.
    rf"{_NEGATION}(?: (?!(?:is|are|it's|but|so|and|or|just|only|doubt|due)\b)\w+){{1,4}} $"
)
is_result = _test(r"(?:=|\b(?:make|give|equal)s?) ?$")
is_stated = _test(
    r"(?:[=:≈是]|'s|\b(?:is|are|was|were|(?:must|will) be|(?<!such )(?<!, )as|under|so|therefore"
    r"|thus|say|(?:left|going) with|gives us"
    r"|total(?:s|ing| of)?|(?:come|came|goe|go|belong|amount)s? to|ha(?:s|ve|d)|ist|est|es"
    r"|(?:make|get|give|leave|equal|need|take|cost|pay|earn)s?|making|leaving|giving|to get)),? ?"
    r"(?:(?:an?|the|about|\w+ly|most|just|therefore|overall) )*$"
)
is_setting = _test(
    r"\b(?:for|in|after|per|at|over|from|than|with|by|on|out of|of the|the|all) $|^\w+ing $"
)
concludes = _test(r"^\W*(?:(?P<so>so|therefore|thus|hence|overall)|however|but|ultimately)\b")

# After a mention
stands_alone = _test(r"^%?(?: (?!is\b)[^\W\d]+)?(?: (?:per|an?) \w+)? ?(?:$|[^\w\s'])")
is_approved = _test(r"^\W*(?:(?:is|seems) (?:the )?(?:correct|right|best|answer)\b|correct\W*$)")
is_rejected = _test(
    r"^\W*(?:(?:which|but that) )?(?:(?:is|was|seems|would be|can(?:not|'t)? be) )?"
    r"(?:wrong|incorrect|tempting|unlikely|ruled out|too (?:low|high)|(?<=t be )right"
    r"|not (?:right|correct|the answer))\b|^ ?[?:=] ?(?:no|false)(?:$|[,.!])|^-free\b"
)
is_faulted = _test(r"^(?: \w+)? (?:\w+n't|cannot|(?:is|are|do|does|would) (?:not|too)|fails)\b")
compares = _test(r"^%?(?: \w+)? (?:more|fewer|less|\w+er) (?:\w+ )?than\b")
ends_item = _test(r"^(?:\W*$|,| or | and )")

# Between two mentions
repeats = _test(r"^[-)\]:.、*( ]+\Z")
continues = _test(rf"(?:{OR}|\bnor),? ?(?:(?:an?|even|else|maybe|perhaps|possibly),? )*$")
offers = _test(
    r"\b(?:maybe|perhaps|possibly|alternatively|(?:could|may|might) (?:also |well )?be),? "
    r"(?:(?:an?|it is|it's) )?$"
)
lists = _test(r"^%?(?: [^\W\d]+)?,? ?(?:[/&|、和]|\band) ?$|^%?(?: ?[-~] ?| to )$")

import json
import re

from hypothesis import assume, given
from hypothesis import strategies as st

from presto_prompt._prompt import file
from presto_prompt._prompt.prompt import Prompt
from presto_prompt._task.parsing import parse_prompt

COLUMNS = ["text", "Price ($)", "2024: 名前"]
HOLES = ["{{" + column + "}}" for column in COLUMNS]
# None of these join into a name between double braces.
LITERALS = [
    "{",
    "}",
    "{{",
    "}}",
    '"k": 1',
    "\r\n",
    "\n",
    " ",
    "\\1",
    "%s,",
    "é日本,",
    "<b>",
    "!" * 160,
]


def texts(pieces):
    return st.lists(st.sampled_from(pieces), max_size=8).map("".join)


TEXT = texts(LITERALS + HOLES)
VALUE = texts([*LITERALS, *HOLES, "{{other}}", "<optimize>"])
ROWS = st.fixed_dictionaries(dict.fromkeys(COLUMNS, VALUE))
MARKED = st.builds("{}<optimize>{}</optimize>{}".format, TEXT, TEXT, TEXT)
CHATS = st.builds(
    lambda system, user: [{"role": "system", "content": system}, {"role": "user", "content": user}],
    TEXT,
    TEXT | MARKED,
)
PROMPTS = TEXT.filter(str.strip) | MARKED | CHATS
TEMPLATES = st.builds(
    parse_prompt,
    st.none() | PROMPTS,
    st.just(COLUMNS),
    layout=st.sampled_from(["chat", "cued", "plain"]),
)


def substitute(text, row):
    """What a user's own code does with an export."""
    parts = re.split("(" + "|".join(map(re.escape, HOLES)) + ")", text)
    return "".join(row[part[2:-2]] if part in HOLES else part for part in parts)


@given(TEMPLATES, TEXT, ROWS)
def test_the_export_filled_in_is_what_was_scored(template, instruction, row):
    assume(template.objection(instruction, 10_000) is None)
    exported = Prompt(template, instruction).open_messages()
    filled = [turn | {"content": substitute(turn["content"], row)} for turn in exported]
    assert Prompt(template, instruction).render(row) == filled


@given(PROMPTS)
def test_the_baseline_reproduces_the_prompt(prompt):
    template = parse_prompt(prompt, COLUMNS)
    unmarked = json.loads(re.sub("</?optimize>", "", json.dumps(prompt)))
    assert Prompt.original(template).as_given() == unmarked


@given(TEXT, TEXT, TEXT, ROWS)
def test_text_outside_the_marks_survives(before, after, instruction, row):
    template = parse_prompt(f"{before}<optimize>old,</optimize>{after}{HOLES[0]}", COLUMNS)
    expected = before + instruction + after + HOLES[0]
    assert Prompt(template, instruction).as_given() == expected
    assert Prompt(template, instruction).render(row) == [
        {"role": "user", "content": substitute(expected, row)}
    ]


@given(TEXT.filter(str.strip), TEXT)
def test_a_rewrite_is_allowed_only_with_the_same_placeholders(prompt, instruction):
    same = all((hole in prompt) == (hole in instruction) for hole in HOLES)
    objection = parse_prompt(prompt, COLUMNS, rewrite=True).objection(instruction, 10_000)
    assert (objection is None) == same


@given(TEMPLATES, TEXT)
def test_the_result_pasted_back_sends_the_same_messages(template, instruction):
    assume(template.objection(instruction, 10_000) is None)
    pasted = Prompt(template, instruction).as_given()
    texts = [turn["content"] for turn in pasted] if template.is_chat else [pasted]
    assume(all(map(str.strip, texts)))
    again = parse_prompt(pasted, COLUMNS, layout=template.layout or "chat")
    assert Prompt.original(again).open_messages() == Prompt(template, instruction).open_messages()


@given(TEMPLATES, TEXT)
def test_json_round_trip(template, instruction):
    prompt = Prompt(template, instruction)
    assert file.from_json(json.loads(file.dumps(prompt, {}))) == prompt

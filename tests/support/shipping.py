"""A task that only examples can win, whose rows hold braces of every kind."""

import re

from presto_prompt import optimize

COLOURS = ("red", "green", "blue")
BRACES = (
    '{"a": {"b": 1}}',
    "{ticket}",
    "{{ticket}}",
    "{{ today }} {today}",
    "{% if %} {# c",
    "} {",
)


def rows(count=60, start=0):
    return [
        {"ticket": f"item {n} {BRACES[n % 7 % 6]} é", "colour": COLOURS[n % 3]}
        for n in range(start, start + count)
    ]


def items_in(messages):
    """Those of the examples, and last that of the row."""
    return [int(n) for turn in messages for n in re.findall(r"item (\d+)", turn["content"])]


def answer(messages, needs_turns=False):
    items = items_in(messages)
    knows = len(messages) > 4 if needs_turns else len(items) > 1
    return COLOURS[(items[-1] + (not knows)) % 3] if items else "OK"


def run(examples=None, **settings):
    settings = {"grow": "examples", "max_calls": 150, "quiet": True} | settings
    return optimize(rows() if examples is None else examples, **settings)

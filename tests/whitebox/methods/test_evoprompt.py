import re
from collections import Counter

import pytest
from support.workshop import ScriptedWorkshop, drive

from presto_prompt._whitebox.methods.evolution_prompts import read_child
from presto_prompt._whitebox.methods.evoprompt import EvoPrompt


def evolve(seeds, children, scores, **options):
    """The parents in each operator's chat. Texts beyond the script are worthless."""
    script = [*seeds, *(f"Steps. <prompt>{child}</prompt>" for child in children)]
    workshop = ScriptedWorkshop(lambda chat, n: script[n] if n < len(script) else "junk")
    search = EvoPrompt(workshop.problem(), initial=len(seeds), **options)
    drive(search, lambda text: scores.get(text, 0.0))
    return [
        re.findall(r"^(?:Prompt \d|Basic prompt): (.*)", chat[-1]["content"], re.M)
        for chat in workshop.chats[len(seeds) :]
    ]


def test_de_follows_the_best_at_once_and_replaces_only_the_strictly_worse():
    scores = {"A": 0.6, "B": 0.5, "C": 0.4, "D": 0.1, "tie": 0.6, "top": 0.9, "up": 0.45}
    steps = evolve("DCBA", ["tie", "top", "up"], scores, population=3, queries=19)
    assert [(best, member) for _, _, best, member in steps[:6]] == [
        ("A", "A"),
        ("A", "B"),
        ("top", "C"),
        ("top", "A"),
        ("top", "top"),
        ("top", "up"),
    ]
    donors = [{"B", "C"}, {"A", "C"}, {"A", "B"}, {"top", "up"}, {"A", "up"}, {"A", "top"}]
    assert [set(step[:2]) for step in steps[:6]] == donors


def test_ga_draws_parents_in_proportion_to_their_scores():
    scores = {"A": 0.75, "B": 0.25, "C": 0.0}
    steps = evolve("ABC", [], scores, variant="ga", queries=603, rows=1)
    parents = Counter(parent for step in steps for parent in step)
    assert set(parents) == {"A", "B"}
    assert parents["A"] / 1200 == pytest.approx(0.75, abs=0.06)


def test_ga_keeps_the_best_distinct_of_parents_and_children():
    scores = {"A": 0.6, "B": 0.5, "C": 0.4, "X": 0.9, "Y": 0.45}
    steps = evolve("ABC", "XXY", scores, variant="ga", population=3, queries=63)
    assert {parent for step in steps[:3] for parent in step} <= set("ABC")
    assert {parent for step in steps[3:] for parent in step} == set("XAB")


def test_ga_draws_evenly_when_every_score_is_zero():
    steps = evolve("ABC", [], {}, variant="ga", population=3, queries=63)
    assert {parent for step in steps for parent in step} == set("ABC")


@pytest.mark.parametrize("variant", ["ga", "de"])
def test_duplicate_and_unusable_children_cost_a_query_each(variant):
    children = ["A", "forbidden", "", "A"]
    assert len(evolve("ABC", children, {"A": 0.5}, variant=variant, queries=20)) == 17


@pytest.mark.parametrize(
    "reply",
    ["<prompt>old</prompt> 2. <prompt> new\n</prompt> Done.", "2. <prompt>new", " new\n"],
)
def test_the_child_is_in_the_last_tags(reply):
    assert read_child(reply) == "new"

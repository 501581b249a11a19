"""What every baseline that writes its own candidates must do."""

import math
import zlib

import numpy as np
import pytest
from support.workshop import ScriptedWorkshop, drive

from presto_prompt._errors import InputError, StoppedError
from presto_prompt._search.base import Problem
from presto_prompt._search.methods import find_method

METHODS = {
    "ape": ("ape", {}),
    "ga": ("evoprompt", {"variant": "ga"}),
    "de": ("evoprompt", {}),
    "opro": ("opro", {}),
    "instructzero": ("instructzero", {"population": 6, "generations": 1}),
}
every_method = pytest.mark.parametrize("name", METHODS)
text_methods = pytest.mark.parametrize("name", ["ape", "ga", "de", "opro"])


def make(name, workshop, budget=10_000, seed=0, **options):
    if name == "instructzero":
        pytest.importorskip("botorch")
        pytest.importorskip("cma")
    method, settings = METHODS[name]
    return find_method(method, settings | options)(workshop.problem(budget, seed=seed))


def inventive(given=()):
    """Every text is new, and depends on all that the search put into the request."""
    return ScriptedWorkshop(
        lambda chat, n: f"Text {n} {zlib.crc32(str(chat).encode())}",
        lambda point: f"Text {point.tolist()}",
        given,
    )


def constant(text, given=()):
    return ScriptedWorkshop(lambda chat, n: text, lambda point: text, given)


def score(text):
    return np.random.default_rng(zlib.crc32(text.encode())).random(20) * 0.9


@text_methods
def test_the_papers_budget_is_165_queries_on_the_same_20_rows(name):
    trials = drive(make(name, inventive()), score)
    assert len(trials) == len({trial.candidate for trial in trials}) == 165
    assert [len(rows) for rows in {trial.rows for trial in trials}] == [20]


@pytest.mark.parametrize(
    ("name", "batches"),
    [("ape", [20]), ("ga", [5] + [3] * 5), ("de", [5] + [1] * 15), ("opro", [5] + [3] * 5)],
)
@pytest.mark.parametrize("limit", [{"queries": 20}, {"budget": 200}])
def test_a_small_budget_still_runs_the_loop(name, batches, limit):
    workshop = inventive()
    assert len(drive(make(name, workshop, rows=10, **limit), score)) == 20
    assert [len(proposal.chats) for proposal in workshop.proposals] == batches


@every_method
def test_a_search_told_a_prefix_ends_like_an_unbroken_one(name):
    options = {"queries": 6, "initial": 5, "rows": 2} if name == "instructzero" else {"queries": 30}
    first = inventive(["Mine"])
    search = make(name, first, **options)
    whole = drive(search, score)
    for cut in [6] if name == "instructzero" else [1, 4, 20, len(whole)]:
        again = inventive(["Mine"])
        again.instructions = first.instructions[:cut]
        resumed = make(name, again, **options)
        assert drive(resumed, score, told=whole[:cut]) == whole
        assert (again.instructions, resumed.best()) == (first.instructions, search.best())


@text_methods
def test_the_seed_decides_the_search(name):
    workshops = [inventive(), inventive()]
    for seed, workshop in enumerate(workshops):
        drive(make(name, workshop, seed=seed, queries=10), score)
    assert workshops[0].instructions != workshops[1].instructions


@every_method
@pytest.mark.parametrize("text", ["Same", " \n", "Quite forbidden"])
def test_a_model_with_nothing_new_to_say_ends_the_search(name, text):
    workshop = constant(text, given=["Mine"])
    options = {"queries": 3, "initial": 2, "rows": 2} if name == "instructzero" else {"queries": 20}
    search = make(name, workshop, **options)
    trials = drive(search, lambda text: 0.9 if text == "Mine" else 0.0)
    assert [trial.candidate for trial in trials] == ([0, 1] if text == "Same" else [0])
    assert search.best() == 0
    assert len(workshop.chats) <= 100


@every_method
def test_an_outage_throughout_names_no_winner(name):
    search = make(name, inventive(), queries=12)
    assert drive(search, lambda text: math.nan)
    assert search.best() is None


@text_methods
def test_an_unscored_instruction_is_never_shown_to_the_proposer(name):
    workshop = inventive()
    search = make(name, workshop, queries=40, rows=5)
    trials = drive(search, lambda text: math.nan if int(text.split()[1]) % 2 else 0.0)
    assert (len(trials), search.best() % 2) == (40, 0)
    assert not [text for text in workshop.instructions[1::2] if text in str(workshop.chats)]


@text_methods
def test_the_proposers_refusal_passes_through(name):
    def reply(chat, n):
        if n == 7:
            raise StoppedError("spent")
        return f"Text {n}"

    with pytest.raises(StoppedError, match="spent"):
        drive(make(name, ScriptedWorkshop(reply), queries=20), score)


@text_methods
def test_max_tokens_bounds_every_request(name):
    workshop = inventive()
    drive(make(name, workshop, queries=10, max_tokens=30), score)
    assert {proposal.max_tokens for proposal in workshop.proposals} == {30}


@pytest.mark.parametrize("method", ["ape", "evoprompt", "opro", "instructzero"])
def test_a_fixed_pool_is_refused(method):
    with pytest.raises(InputError, match=r"recorded landscape.*presto optimize"):
        find_method(method, {})(Problem(candidates=3, rows=5, budget=50))


def test_data_without_demonstrations_is_refused():
    workshop = inventive()
    workshop.demonstrations = []
    with pytest.raises(InputError, match="expected outputs"):
        make("ape", workshop)


@pytest.mark.parametrize(
    ("method", "option", "value"),
    [
        ("ape", "queries", 0),
        ("ape", "samples", 0),
        ("ape", "top_p", 1.5),
        ("ape", "temperature", math.nan),
        ("evoprompt", "variant", "es"),
        ("evoprompt", "population", 2),
        ("opro", "max_tokens", 0),
        ("opro", "patience", 0),
        ("instructzero", "step_size", 0.0),
        ("zopo", "learning_rate", -1.0),
    ],
)
def test_a_bad_option_is_named(method, option, value):
    with pytest.raises(InputError, match=f"option {option} must be"):
        find_method(method, {option: value})(inventive().problem())

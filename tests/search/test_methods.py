"""What every method must do, then what each one does its own way."""

import math

import numpy as np
import pytest

from presto_prompt._errors import InputError
from presto_prompt._search.base import Problem, Trial
from presto_prompt._search.methods import find_method
from presto_prompt._search.race import Race
from presto_prompt._search.simple import Halving, Random
from presto_prompt._whitebox.methods.presto import Presto

QUICK = {"steps": 25, "learning_rate": 1e-2, "hidden": 16}
METHODS = {
    "race": Race,
    "random": Random,
    "halving": Halving,
    "presto": lambda problem: Presto(problem, **QUICK),
    "full V": lambda problem: Presto(problem, uncertainty="full", **QUICK),
    "vanilla": lambda problem: Presto(
        problem, sharing=False, coverage=False, consistency=False, **QUICK
    ),
}
every_method = pytest.mark.parametrize("make", METHODS.values(), ids=METHODS)


def landscape(count=60, budget=400, seed=0):
    """Candidates whose true score rises with their first feature."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(count, 4))
    group = rng.permutation(np.repeat(np.arange(count), rng.integers(1, 8, count)))
    features = centres[group] + 0.1 * rng.normal(size=(len(group), 4))
    truth = 0.85 / (1 + np.exp(2 - 2 * centres[:, 0]))
    table = (rng.random((count, 40)) < truth[:, None]).astype(float)
    problem = Problem(
        candidates=count, rows=40, budget=budget, features=features, group=group, seed=seed
    )
    return problem, table, truth


def run(search, table, told=()):
    trials = []

    def tell(batch):
        for trial in batch:
            search.tell(trial, table[trial.candidate, list(trial.rows)].tolist())
            trials.append(trial)

    batches = list(told)
    for batch in told:
        tell(batch)
    while batch := search.ask(search.problem.budget - sum(len(t.rows) for t in trials)):
        tell(batch)
        batches.append(batch)
    assert sum(len(trial.rows) for trial in trials) <= search.problem.budget
    return batches


def flat(batches):
    return [trial for batch in batches for trial in batch]


@pytest.mark.parametrize("name", ["race", "presto"])
def test_features_lead_to_better_candidates_than_chance(name):
    found, chance = [], []
    for seed in range(4):
        problem, table, truth = landscape(count=200, seed=seed)
        later = flat(run(METHODS[name](problem), table)[3:])
        found.append(truth[[trial.candidate for trial in later]].mean())
        chance.append(truth.mean())
    assert np.mean(found) > 2 * np.mean(chance)


@every_method
def test_a_search_told_its_history_goes_on_as_if_unbroken(make):
    problem, table, _ = landscape()
    whole = run(make(problem), table)
    for cut in {1, min(5, len(whole) - 1)}:
        assert run(make(problem), table, told=whole[:cut]) == whole


NOISE = np.random.default_rng(0).normal(size=(30, 4))
DEGENERATE = {
    "one instruction": (NOISE, np.zeros(30, dtype=int)),
    "one soft prompt": (NOISE[:1], np.zeros(1, dtype=int)),
    "all singletons": (NOISE, np.arange(30)),
    "fewer preimages than the initial set": (NOISE, np.arange(30) % 3),
    "constant features": (np.full((150, 4), 7.0), np.arange(150) % 25),
}


@every_method
@pytest.mark.parametrize("pool", DEGENERATE)
@pytest.mark.parametrize("score", [0.0, 0.5])
@pytest.mark.filterwarnings("error")
def test_degenerate_pools_finish(make, pool, score):
    features, group = DEGENERATE[pool]
    count = int(group.max()) + 1
    search = make(Problem(candidates=count, rows=25, budget=200, features=features, group=group))
    run(search, np.full((count, 25), score))
    assert search.mean(search.best()) == score


@every_method
def test_candidates_without_features_are_scored_first_and_can_win(make):
    problem, table, _ = landscape()
    problem = Problem(**(vars(problem) | {"candidates": 61}))
    search = make(problem)
    batches = run(search, np.vstack([0.3 * table, np.full(40, 0.9)]))
    assert batches[0][0].candidate == search.best() == 60


@every_method
def test_missing_scores_are_not_zeros(make):
    table = np.array([[0.6] * 20, [0.9] * 20, [math.nan] * 20])
    table[1, ::2] = math.nan
    search = make(Problem(candidates=3, rows=20, budget=100))
    run(search, table)
    assert (search.best(), search.mean(1)) == (1, pytest.approx(0.9))


@pytest.mark.parametrize("make", [Race, Presto, Random])
def test_weights_decide_the_winner(make):
    table = np.array([[1.0] * 16 + [0.0] * 4, [1.0, 0.0] * 8 + [1.0] * 4])
    weights = np.array([0.625] * 16 + [2.5] * 4)
    for given, winner in ((None, 0), (weights, 1)):
        search = make(Problem(candidates=2, rows=20, budget=100, weights=given))
        run(search, table)
        assert search.best() == winner


@pytest.mark.parametrize(("budget", "initial", "queries"), [(5000, 40, 165), (660, 8, 33)])
def test_presto_scales_its_initial_set_with_the_budget(budget, initial, queries):
    problem, table, _ = landscape(count=200, budget=budget)
    batches = run(Presto(problem, steps=1, hidden=2), 0.9 * table)
    trials = flat(batches)
    assert (len(batches[0]), len({trial.candidate for trial in trials})) == (initial, queries)
    assert len({trial.rows for trial in trials}) == 1
    assert len(trials[0].rows) == 20


def test_without_sharing_an_instruction_is_queried_again():
    problem, table, _ = landscape(count=5)
    shared = flat(run(Presto(problem, **QUICK), 0.9 * table))
    alone = flat(run(Presto(problem, sharing=False, **QUICK), 0.9 * table))
    assert sorted(trial.candidate for trial in shared) == [0, 1, 2, 3, 4]
    assert len({trial.soft_prompt for trial in alone}) == len(alone) == len(problem.group[:20])


@pytest.mark.parametrize("component", ["sharing", "coverage", "consistency"])
def test_each_component_changes_the_search(component):
    problem, table, _ = landscape(budget=600)
    options = QUICK | {"warmup": 5, "gamma": 5.0}
    whole = run(Presto(problem, **options), table)
    assert run(Presto(problem, **options, **{component: False}), table) != whole


def test_presto_stops_at_a_perfect_score_and_gives_ties_to_the_latest():
    problem, table, _ = landscape()
    search = Presto(problem, **QUICK)
    (batch,) = run(search, np.ones_like(table))
    assert search.best() == batch[-1].candidate


def test_the_race_drops_the_weak_early():
    table = np.zeros((10, 200))
    table[7, ::10], table[7, 1::10] = 1, 1
    table[7] = 1 - table[7]
    search = Race(Problem(candidates=10, rows=200, budget=2000))
    assert sum(len(trial.rows) for trial in flat(run(search, table))) < 200
    assert search.best() == 7


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("nope", {}, "no --method nope"),
        ("presto", {"sharring": False}, "no option sharring"),
        ("presto", {"sharing": "no"}, "like True"),
        ("json:JSONDecoder", {}, "subclass"),
    ],
)
def test_wrong_methods_and_options_are_refused(method, options, message):
    with pytest.raises(InputError, match=message):
        find_method(method, options)


def test_scores_outside_the_range_are_refused():
    with pytest.raises(InputError, match="0 to 1"):
        Race(Problem(candidates=2, rows=2, budget=4)).tell(Trial(0, (0,)), [80.0])


def test_halving_keeps_the_better_half_and_doubles_its_rows():
    table = np.tile(np.arange(16)[:, None] / 16, 40)
    batches = run(Halving(Problem(candidates=16, rows=40, budget=80)), table)
    assert [sorted(t.candidate for t in batch) for batch in batches] == [
        list(range(start, 16)) for start in (0, 8, 12, 14)
    ]
    assert [len(batch[0].rows) for batch in batches] == [2, 2, 4, 8]


def test_random_search_spreads_its_queries_by_seed():
    table = np.full((50, 40), 0.5)
    picks = [
        [t.candidate for t in flat(run(Random(landscape(50, 200, seed)[0]), table))]
        for seed in (0, 1)
    ]
    assert len(set(picks[0])) == len(set(picks[1])) == 10
    assert set(picks[0]) != set(picks[1])

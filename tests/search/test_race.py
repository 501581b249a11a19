"""The steps of the race: its evidence, its prior, its choice of rows, and its end."""

import numpy as np
import pytest

from presto_prompt._search.base import Problem, Trial
from presto_prompt._search.evidence import weigh
from presto_prompt._search.prior import VARIANCE, Prior
from presto_prompt._search.race import Race
from presto_prompt._search.surrogate import Posterior


def race_on(table, budget, **problem):
    race = Race(Problem(candidates=len(table), rows=table.shape[1], budget=budget, **problem))
    asked = []
    while trials := race.ask(budget - len(asked)):
        for trial in trials:
            race.tell(trial, table[trial.candidate, list(trial.rows)].tolist())
            asked += [(trial.candidate, row) for row in trial.rows]
    return race, asked


def test_on_all_rows_the_estimate_is_the_weighted_mean():
    rng = np.random.default_rng(0)
    table, weights = rng.random((6, 9)), rng.uniform(0.5, 2, 9)
    evidence = weigh({c: dict(enumerate(row)) for c, row in enumerate(table)}, weights, True)
    assert evidence.means == pytest.approx(np.average(table, axis=1, weights=weights))


def test_rows_that_everyone_fails_count_against_no_one():
    scores = {c: {0: 0.0, 1: 0.0, 2: 1.0, 3: 1.0, 4: c % 2} for c in range(30)}
    scores |= {30: {0: 0.0, 1: 0.0, 4: 1.0}, 31: {2: 1.0, 3: 1.0, 4: 0.0}}
    adapted, plain = (weigh(scores, np.ones(5), adapt).means for adapt in (True, False))
    assert plain[30:] == pytest.approx([1 / 3, 2 / 3])
    assert adapted[30:] == pytest.approx([0.6, 0.4], abs=0.05)


def test_calls_go_to_the_rows_that_set_candidates_apart():
    rng = np.random.default_rng(0)
    table = np.zeros((150, 40))
    table[:, :10] = rng.random((150, 10)) < rng.random((150, 1))
    _, asked = race_on(table, 400)
    assert np.mean([row < 10 for _, row in asked]) > 0.6


@pytest.mark.parametrize("weights", [None, np.repeat([1.0, 3.0], [30, 10])])
def test_every_candidate_meets_the_classes_in_proportion(weights):
    """Only the rare class sets these apart, and on it alone a constant answer is perfect."""
    table = np.zeros((40, 40))
    table[::2, 30:] = 1

    def worst_skew(classes):
        race, _ = race_on(table, 400, classes=classes, weights=weights)
        return max(abs(sum(r >= 30 for r in rows) - len(rows) / 4) for rows in race.scores.values())

    assert worst_skew(np.repeat([7, -1], [30, 10])) <= 0.5 < 2 < worst_skew(None)


def test_shared_words_carry_evidence_and_without_texts_close_features_do():
    texts = ["Give the opposite word.", "Write opposites.", "Count apples.", "Count pears."]
    features, group = np.array([[0.0], [9.0], [0.1]]), np.array([0, 2, 3])
    problem = {"candidates": 4, "rows": 1, "budget": 1, "features": features, "group": group}
    _, alike, *others = Prior(Problem(**problem, instructions=texts)).covariance(0)
    assert alike > 0 and others == [0, 0]
    _, unplaced, far, close = Prior(Problem(**problem)).covariance(0)
    assert close > 2 * far > unplaced == 0


def test_only_the_order_of_hints_counts_and_an_edit_shares_its_parents():
    def prior(*hints):
        return Prior(Problem(candidates=5, rows=1, budget=1, hints=np.array(hints), parents={4: 1}))

    one, other = prior(-3, -1, -3, np.nan, np.nan), prior(0, 900, 0, np.nan, np.nan)
    assert one.offset.tolist() == other.offset.tolist()
    assert one.offset[4] > one.offset[1] > one.offset[3] == one.offset[0] == one.offset[2] == 0
    assert [one.covariance(i)[i] for i in range(5)] == pytest.approx(one.variance)


def quality_found(budget, hints_of):
    """The true score of the winner among 600, of which few are good."""
    rng = np.random.default_rng(0)
    quality = rng.permutation(np.linspace(0, 1, 600) ** 4)
    table = 1.0 * (rng.random((600, 40)) < quality[:, None])
    pool = {"features": np.zeros((600, 1)), "group": np.arange(600), "instructions": [""] * 600}
    return quality[race_on(table, budget, hints=hints_of(quality, rng), **pool)[0].best()]


def test_the_race_starts_from_good_hints_and_gets_past_random_ones():
    assert quality_found(24, lambda quality, _: quality) > (579.5 / 599) ** 4  # The best 20.
    assert quality_found(330, lambda _, rng: rng.random(600)) > 0.85


def test_the_race_leaves_hints_that_mislead():
    assert quality_found(330, lambda quality, _: -quality) > 0.7


def test_the_posterior_of_one_score_by_hand():
    prior = Prior(Problem(candidates=3, rows=1, budget=1))
    posterior = Posterior(prior, [0, 1], np.array([1.0, 0.0]), np.array([VARIANCE, 3 * VARIANCE]))
    assert posterior.mean == pytest.approx([0.75, 0.375, 0.5])
    assert posterior.sigma**2 == pytest.approx(VARIANCE * np.array([0.5, 0.75, 1]))


def test_a_lucky_score_on_few_rows_does_not_win():
    race = Race(Problem(candidates=3, rows=40, budget=100))
    race.tell(Trial(0, (0, 1)), [1.0, 1.0])
    race.tell(Trial(1, tuple(range(40))), [1.0, 1.0, 1.0, 0.0] * 10)
    race.tell(Trial(2, tuple(range(40))), [0.0, 0.0, 0.0, 1.0] * 10)
    assert race.ranking() == [1, 0, 2]


def test_it_stops_once_the_rivals_are_too_close_to_matter():
    _, asked = race_on(np.full((2, 4000), 0.95), 8000)
    assert 1000 < len(asked) < 6000


def test_a_round_is_as_large_as_asked_and_spread_over_candidates():
    trials = Race(Problem(candidates=100, rows=40, budget=600), batch=32).ask(600)
    assert sum(len(trial.rows) for trial in trials) == 32
    assert len({trial.candidate for trial in trials}) == 16


def finished(table, **known):
    search, budget = Race(Problem(candidates=len(table), rows=40, budget=400, **known)), 400
    while trials := search.ask(budget):
        for trial in trials:
            search.tell(trial, table[trial.candidate, list(trial.rows)].tolist())
            budget -= len(trial.rows)
    return search


def test_of_candidates_that_tie_the_cheapest_wins():
    table = np.tile(1.0 * (np.arange(40) % 4 > 0), (4, 1))
    table[3, :12] = 0
    assert finished(table, costs=[9, 5, 7, 1]).best() == 1


@pytest.mark.parametrize(
    ("rows", "cost", "winner"), [(20, 80, 1), (20, 50, 0), (48, 80, 0), (48, 100, 1)]
)
def test_a_tie_on_few_rows_counts_only_for_half_the_cost(rows, cost, winner):
    search = Race(Problem(candidates=2, rows=100, budget=400, costs=[cost, 100]))
    search.tell(Trial(0, tuple(range(rows))), [1, 1, 1, 0] * (rows // 4))
    search.tell(Trial(1, tuple(range(rows + 8))), [1, 1, 1, 0] * (rows // 4) + [1] * 8)
    assert search.ranking()[0] == 1 and search.best() == winner


def test_a_tie_on_few_rows_does_not_count_if_wins_hide_losses():
    search = Race(Problem(candidates=2, rows=100, budget=400, costs=[10, 100]))
    search.tell(Trial(0, tuple(range(24))), [0, 1] * 12)
    search.tell(Trial(1, tuple(range(32))), [1, 0] * 12 + [1] * 8)
    assert search.best() == 1


@pytest.mark.parametrize(("missed", "winner"), [(0, 1), (1, 0)])
def test_an_edit_that_trails_its_plain_rival_on_common_rows_does_not_win(missed, winner):
    search = Race(Problem(candidates=2, rows=100, budget=400, costs=[100, 60], parents={1: 0}))
    search.tell(Trial(0, tuple(range(32))), [1] * 24 + [0] * 8)
    search.tell(Trial(1, tuple(range(44))), [0] * (8 + missed) + [1] * (36 - missed))
    assert search.ranking()[0] == 1 and search.best() == winner


def test_an_edit_starts_from_what_is_known_of_its_parent():
    prior = Prior(Problem(candidates=4, rows=1, budget=1, parents={2: 0, 3: 2}))
    assert prior.covariance(3) == pytest.approx([0.04, 0, 0.04 + 0.0064, 0.04 + 2 * 0.0064])
    assert prior.offset == pytest.approx([0, 0, 0.02, 0.04])

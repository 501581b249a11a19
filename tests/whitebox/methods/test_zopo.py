import math

import numpy as np
import pytest
import torch
from support.workshop import drive

from presto_prompt._search.base import Problem
from presto_prompt._whitebox.methods.tangent import TangentProcess
from presto_prompt._whitebox.methods.zopo import Zopo, _Adam


def pool(features, group=None, given=0, seed=0):
    group = np.arange(len(features)) if group is None else group
    count = int(group.max()) + 1 + given
    return Problem(
        candidates=count, rows=20, budget=10_000, features=features, group=group, seed=seed
    )


def queried(search, score):
    return [trial.candidate for trial in drive(search, score)]


def test_the_gradient_is_that_of_the_posterior_mean_under_the_tangent_kernel():
    random = np.random.default_rng(0)
    process = TangentProcess(5, 8, random)
    points, scores = random.normal(size=(6, 5)) * [1, 2, 3, 4, 0] + 0.5, random.random(6)
    weights = (process.w1, process.b1, process.w2, process.b2, process.w3, np.zeros(()))
    theta = w1, b1, w2, b2, w3, b3 = [torch.tensor(w, requires_grad=True) for w in weights]
    low = torch.tensor([*points.min(0)[:4], 0.0])
    span = torch.tensor([*np.ptp(points, axis=0)[:4], 1.0])

    def tangent(x):
        f = w3 @ (w2 @ (w1 @ ((x - low) / span) + b1).relu() + b2).relu() + b3
        return torch.cat([g.flatten() for g in torch.autograd.grad(f, theta, create_graph=True)])

    known = torch.stack([tangent(point) for point in torch.tensor(points)]).detach()
    x = torch.tensor(points[2], requires_grad=True)
    inverse = torch.linalg.inv(known @ known.T + 1e-4 * torch.eye(6, dtype=torch.float64))
    (known @ tangent(x) @ inverse @ torch.tensor(scores)).backward()
    assert process.gradient(points[2], points, scores) == pytest.approx(x.grad.numpy(), rel=1e-6)


def test_adams_moments_carry_over_between_steps():
    adam = _Adam(0.01)
    assert adam.step(np.array([2.0, -5.0])) == pytest.approx([0.01, -0.01])
    # m = (0.09·2 - 0.1·1) / 0.19 and v = (0.000999·4 + 0.001·1) / 0.001999
    assert adam.step(np.array([-1.0, -5.0])) == pytest.approx([0.0026634, -0.01], rel=1e-4)


LINE = np.arange(200.0)[:, None]


@pytest.fixture
def uphill(monkeypatch):
    """The surrogate always points right, so each step along LINE can be told in advance."""
    monkeypatch.setattr(TangentProcess, "gradient", lambda *arguments: np.ones(1))


def walk(scores, **options):
    """The queries' offsets from the first, which scores 0.5. Those not in `scores` score 0.1."""
    (start,) = queried(Zopo(pool(LINE), queries=1), lambda c: 0.5)
    assert 20 < start < 180
    search = Zopo(pool(LINE), initial=1, **options)
    scores = {0: 0.5} | scores
    return [c - start for c in queried(search, lambda c: scores.get(c - start, 0.1))]


def test_x_moves_even_downhill_and_restarts_after_three_rounds_without_a_record(uphill):
    assert walk({}, queries=8, explore_every=99) == [0, 1, 2, 3, -1, -2, -3, 4]
    assert walk({2: 0.6}, queries=7, explore_every=99) == [0, 1, 2, 3, 4, 5, -1]


def test_every_fifth_round_queries_the_neighbours(uphill):
    search, batches = Zopo(pool(LINE), initial=1, neighbours=7), []
    for rising in range(1, 8):
        trials = search.ask(10_000)
        batches.append([trial.candidate for trial in trials])
        for trial in trials:
            search.tell(trial, [rising / 10] * 20)
    # The seven nearest 4 are 1 to 7. The step from 4 then lands on the nearest unqueried one.
    offsets = [[candidate - batches[0][0] for candidate in batch] for batch in batches]
    assert offsets == [[0], [1], [2], [3], [4], [5, 6, 7], [8]]


def test_a_step_onto_a_perfect_score_ends_the_search(uphill):
    assert walk({2: 1.0}) == [0, 1, 2]


def test_a_zero_gradient_explores_at_once():
    search = Zopo(pool(LINE), initial=1)
    (first,) = search.ask(10_000)
    search.tell(first, [0.0] * 20)
    assert sorted(t.candidate - first.candidate for t in search.ask(10_000)) == [
        offset for offset in range(-5, 5) if offset
    ]


FEATURES = np.random.default_rng(0).normal(size=(600, 6))


def slope(candidate):
    return 0.9 / (1 + math.exp(-FEATURES[candidate, 0]))


@pytest.mark.parametrize(("options", "first", "count"), [({}, 40, 165), ({"queries": 20}, 5, 20)])
def test_every_query_is_spent_on_another_instruction(options, first, count):
    search = Zopo(pool(FEATURES, np.arange(600) % 300), **options)
    assert len(search.ask(10_000)) == first
    candidates = queried(search, slope)
    assert len(candidates) == len(set(candidates)) == count


@pytest.mark.parametrize("features", [FEATURES[:30], np.full((30, 4), 7.0), FEATURES[:1]])
@pytest.mark.parametrize("score", [0.0, 0.5])
@pytest.mark.filterwarnings("error")
def test_a_small_pool_is_exhausted_after_the_users_own(features, score):
    candidates = queried(Zopo(pool(features, given=1)), lambda c: score)
    assert (candidates[0], sorted(candidates[1:])) == (len(features), list(range(len(features))))


def test_an_outage_stays_out_of_the_surrogate(monkeypatch):
    read, real = [], TangentProcess.gradient

    def spy(self, x, points, scores):
        read.append(scores)
        return real(self, x, points, scores)

    monkeypatch.setattr(TangentProcess, "gradient", spy)
    assert len(queried(Zopo(pool(FEATURES)), lambda c: math.nan if c % 2 else slope(c))) == 165
    assert np.concatenate(read).min() > 0
    assert max(map(len, read)) == 20
    assert len(queried(Zopo(pool(FEATURES)), lambda c: math.nan)) == 40


def test_a_search_told_a_prefix_ends_like_an_unbroken_one():
    whole = drive(Zopo(pool(FEATURES), queries=80), slope)
    for cut in (7, 45, 70):
        assert drive(Zopo(pool(FEATURES), queries=80), slope, told=whole[:cut]) == whole

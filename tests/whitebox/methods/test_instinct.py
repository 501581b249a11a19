"""INSTINCT against a literal rendering with autograd, in float64."""

import math

import numpy as np
import pytest
import torch

from presto_prompt._errors import InputError
from presto_prompt._search.base import Problem
from presto_prompt._whitebox.methods import neural
from presto_prompt._whitebox.methods.instinct import Instinct
from presto_prompt._whitebox.methods.network.predictor import Predictor

RNG = np.random.default_rng(0)
FEATURES, GROUP = 3 * RNG.normal(size=(14, 3)) + 5, np.arange(14) % 7
TRUTH = RNG.random(7)


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("PRESTO_DEVICE", "cpu")


def make(candidates=7, budget=1000, **options):
    problem = Problem(candidates=candidates, rows=2, budget=budget, features=FEATURES, group=GROUP)
    return Instinct(problem, **{"queries": 10, "initial": 4, "steps": 3} | options)


def run(search, truth=TRUTH, told=()):
    trials, batch = [], list(told)
    while batch or (batch := search.ask(search.problem.budget - 2 * len(trials))):
        for trial in batch:
            search.tell(trial, [truth[trial.candidate]] * 2)
        trials, batch = trials + batch, []
    return trials


def literal_fit(seen, steps, ridge):
    """(N,) f and (N, parameters) g over the pool."""
    start = Predictor.normal(3, 100, 0, torch.device("cpu"))
    theta = [p[0].double().requires_grad_() for p in (start.hidden, start.output, start.bias)]
    x = torch.tensor((FEATURES - FEATURES[seen].mean(0)) / FEATURES[seen].std(0, ddof=1))

    def f(points):
        w, v, c = theta
        return ((points @ w[:, :-1].T + w[:, -1]).relu() @ v + c)[..., 0]

    adam = torch.optim.Adam(theta, lr=1e-3, weight_decay=ridge / len(seen))
    for _ in range(steps):
        adam.zero_grad()
        (f(x[seen]) - torch.tensor(TRUTH[GROUP[seen]])).square().mean().backward()
        adam.step()
    g = [torch.cat([part.flatten() for part in torch.autograd.grad(f(p), theta)]) for p in x]
    return f(x).detach(), torch.stack(g)


@pytest.mark.parametrize(("ridge", "nu"), [(0.1, 1.0), (200.0, 4.0)], ids=["default", "decayed"])
def test_each_query_maximises_the_literal_bound(ridge, nu, monkeypatch):
    search, bounds, argmax = make(steps=8, ridge=ridge, nu=nu), [], Instinct._argmax
    monkeypatch.setattr(Instinct, "_argmax", lambda s, b, e: bounds.append(b) or argmax(s, b, e))
    picks, u = [trial.soft_prompt for trial in run(search)], ridge
    assert len(set(picks[:4])) == 4
    assert len(set(picks)) < len(picks) == 10
    for count, ours in zip(range(4, 10), bounds, strict=True):
        mean, g = literal_fit(picks[:count], 8, ridge)
        bound = mean + (ridge * nu * g**2 / u).sum(1).sqrt()
        torch.testing.assert_close(ours.double(), bound, atol=2e-3, rtol=1e-4)
        assert picks[count] == bound.argmax()
        u = u + g[picks[count]] ** 2


def test_a_repeat_costs_a_query_and_adds_a_row(monkeypatch):
    rows, fit_together = [], neural.fit_together

    def counting(fits):
        rows.append(len(fits[0].objective.rows))
        return fit_together(fits)

    monkeypatch.setattr(neural, "fit_together", counting)
    assert len(run(make(queries=20))) == 20 > len(GROUP)
    assert rows == list(range(4, 20))


def test_the_sample_is_drawn_afresh():
    greedy, sampled = (run(make(nu=0.0, queries=14, sample=size))[4:] for size in (14, 1))
    assert len(set(sampled)) > len(set(greedy)) + 2


@pytest.mark.parametrize("cut", [2, 4, 8])
def test_it_resumes_from_what_it_is_told(cut):
    whole = run(make(sample=6, nu=25.0))
    assert run(make(sample=6, nu=25.0), told=whole[:cut]) == whole


def test_a_missing_score_is_no_training_row():
    search = make()
    first = search.ask(1000)
    truth = np.where(np.arange(7) == first[0].candidate, math.nan, TRUTH)
    trials = run(search, truth)
    scored = [trial.candidate for trial in trials if trial.candidate != first[0].candidate]
    assert search.best() == max(scored, key=TRUTH.__getitem__)
    seen = [trial.soft_prompt for trial in trials[:-1] if trial.candidate in scored]
    ours = search._fitted[1].mean[0, :14].double()
    torch.testing.assert_close(ours, literal_fit(seen, 3, 0.1)[0], atol=2e-3, rtol=1e-4)


def test_it_stops_when_nothing_could_be_scored():
    search = make()
    assert (len(run(search, np.full(7, math.nan))), search.best()) == (4, None)


def test_candidates_without_features_come_first_and_the_rest_shrinks_to_the_budget():
    search = make(candidates=8, budget=12)
    assert len(search.ask(12)) == 1 + 2
    trials = run(search, np.append(TRUTH, 1))
    assert (len(trials), trials[0].candidate, search.best()) == (6, 7, 7)


def test_wrong_options_are_refused():
    with pytest.raises(InputError, match="sample"):
        make(sample=0)

"""Each fast formula against a literal, slow rendering of the paper's equation."""

import itertools
import json
import math
import os
import statistics
from pathlib import Path

import numpy as np
import pytest
import torch

from presto_prompt._whitebox.engine.device import pick_device
from presto_prompt._whitebox.methods.network import coverage, uncertainty
from presto_prompt._whitebox.methods.network.coverage import Distances, KernelSums, pick_covering
from presto_prompt._whitebox.methods.network.fit import fit_float32
from presto_prompt._whitebox.methods.network.predictor import (
    Objective,
    Predictor,
    Training,
    standardise,
)
from presto_prompt._whitebox.methods.network.uncertainty import Diagonal, Gradients, full_sigma

SIZES = [7, 1, 5, 6, 2, 5, 8, 5, 3, 1, 6, 5]


@pytest.fixture
def pool():
    rng = np.random.default_rng(0)
    group = rng.permutation(np.repeat(np.arange(len(SIZES)), SIZES))
    features = 2 * rng.normal(size=(len(SIZES), 6))[group] + rng.normal(size=(len(group), 6)) + 9
    return torch.tensor(features, dtype=torch.float32), torch.tensor(group)


def literal_mmd(points, members):
    """Eq. 6 between the pool's `members` and the whole pool."""
    everyone = range(len(points))
    pairs = itertools.combinations(points, 2)
    bandwidth = statistics.median_low(math.dist(a, b) ** 2 for a, b in pairs)

    def mean_kernel(pairs):
        distances = (math.dist(points[i], points[j]) ** 2 for i, j in pairs)
        return statistics.fmean(math.exp(-d / (2 * bandwidth)) for d in distances)

    return max(
        0,
        mean_kernel(itertools.permutations(members, 2))
        + mean_kernel(itertools.permutations(everyone, 2))
        - 2 * mean_kernel(itertools.product(members, everyone)),
    )


def members_of(group, preimages):
    return [i for i, g in enumerate(group.tolist()) if g in preimages]


@pytest.mark.parametrize("tile", [2**25, 400])
def test_mmd(pool, tile, monkeypatch):
    monkeypatch.setattr(coverage, "_TILE", tile)
    features, group = pool
    ours = KernelSums(features, group, np.array([0, 2, 3, 6])).mmd_with_each([3])
    for place, preimage in ((0, 0), (2, 3)):
        expected = literal_mmd(features.tolist(), members_of(group, {preimage, 6}))
        assert expected > 0
        assert ours[place] == pytest.approx(expected, abs=1e-6)


def test_greedy_picks(pool):
    features, group = pool
    picked = []
    for _ in range(6):
        left = [g for g, size in enumerate(SIZES) if size >= 5 and g not in picked]
        mmd = {g: literal_mmd(features.tolist(), members_of(group, {g, *picked})) for g in left}
        largest, worst = max(SIZES[g] for g in left), max(mmd.values())
        score = {g: SIZES[g] / largest + (1 - mmd[g] / worst if worst else 0) for g in left}
        picked.append(max(score, key=score.get))
    assert picked != sorted(range(len(SIZES)), key=lambda g: -SIZES[g])[:6]
    assert pick_covering(features.to(pick_device()), group.to(pick_device()), 6) == picked


def test_too_few_large_preimages_gives_the_largest(pool):
    assert pick_covering(*pool, 9) == [6, 0, 3, 10, 2, 5, 7, 11, 8]


@pytest.mark.skipif("PRESTO_REFERENCE_DIR" not in os.environ, reason="needs recorded results")
@pytest.mark.parametrize("name", ["antonyms.npz", "translation_en-de.npz"])
def test_picks_equal_the_authors(name):
    folder = Path(os.environ["PRESTO_REFERENCE_DIR"])
    golden = json.loads((folder / "golden" / "initialisation.json").read_text())[name]
    landscape = np.load(folder / "landscapes" / name)
    features, group = torch.tensor(landscape["features"]).float(), torch.tensor(landscape["group"])
    median = Distances(features).median()
    assert median == pytest.approx(golden["median_squared_distance"], abs=0.01)
    assert pick_covering(features, group.long(), 15) == golden["first_15_groups"]


def label(group, by_preimage):
    return torch.tensor([by_preimage.get(g, math.nan) for g in group.tolist()])


def as_module(net, seed=0):
    width = net.hidden.shape[2] - 1
    hidden, output = torch.nn.Linear(width, 10), torch.nn.Linear(10, 1)
    hidden.weight.data, hidden.bias.data = net.hidden[seed, :, :-1], net.hidden[seed, :, -1]
    output.weight.data, output.bias.data = net.output[seed].T, net.bias[seed]
    return torch.nn.Sequential(hidden, torch.nn.ReLU(), output).cpu().double()


def literal_loss(predictions, scores, group, gamma):
    """Eq. 8 and 9, pair by pair."""
    scored = ~scores.isnan()
    terms = []
    for preimage in set(group.tolist()) - set(group[scored].tolist()):
        if pairs := list(itertools.combinations(members_of(group, {preimage}), 2)):
            first, second = torch.tensor(pairs).T
            terms.append((predictions[first] - predictions[second]).square().mean())
    return (predictions[scored] - scores[scored]).square().mean() + gamma * sum(terms) / len(terms)


def test_loss_gradient(pool):
    _, group = pool
    scores = label(group, {0: 0.2, 1: 0.9, 4: 0.5})
    predictions = torch.linspace(-1, 2, len(group), requires_grad=True)
    literal_loss(predictions, scores, group, 0.7).backward()
    objective = Objective(scores[None], group, consistency=True)
    ours = torch.zeros(len(group))
    ours[objective.rows] = objective.slope(predictions.detach()[None, objective.rows], 0.7)[0]
    torch.testing.assert_close(ours, predictions.grad)


@pytest.mark.parametrize("consistency", [True, False])
def test_each_seed_of_a_batch_trains_as_autograd_would_alone(pool, consistency):
    features, group = pool
    device = pick_device()
    scores = torch.stack([label(group, {0: 0.2, 1: 0.9, 4: 0.5}), label(group, {3: 1.0, 6: 0.1})])
    start = Predictor.initial(6, 10, [3, 4], device)
    x = standardise(features.to(device), ~scores.isnan().to(device))
    objective = Objective(scores.to(device), group.to(device), consistency)
    training = Training(30, 1e-2, gamma=2.0, warmup=15)
    ours = Gradients(fit_float32(start, x, objective, training), x).mean

    for seed in range(2):
        seen = features[~scores[seed].isnan()]
        inputs = ((features - seen.mean(0)) / seen.std(0)).double()
        module = as_module(start, seed)
        adam = torch.optim.Adam(module.parameters(), lr=1e-2)
        for step in range(30):
            adam.zero_grad()
            gamma = 2.0 * min(1, step / 15) * consistency
            literal_loss(module(inputs)[:, 0], scores[seed], group, gamma).backward()
            adam.step()
        expected = module(inputs)[:, 0].detach().float()
        torch.testing.assert_close(ours[seed].cpu(), expected, atol=2e-4, rtol=0)


@pytest.fixture
def gradients(pool):
    """The factored gradients, the scored points, and autograd's gradients (n, parameters)."""
    features, group = pool
    scored = (group < 3)[None]
    net, x = Predictor.initial(6, 10, [0], torch.device("cpu")), standardise(features, scored)
    module = as_module(net)
    literal = [
        torch.cat([g.flatten() for g in torch.autograd.grad(module(p), module.parameters())])
        for p in x[0, :, :-1].double()
    ]
    return net, Gradients(net, x), scored, torch.stack(literal)


def test_full_sigma(gradients, monkeypatch):
    monkeypatch.setattr(uncertainty, "_TILE", 16)
    _, factored, scored, g = gradients
    v = sum(torch.outer(row, row) for row in g[scored[0]]) + 0.1 * torch.eye(g.shape[1])
    expected = torch.stack([(row @ v.inverse() @ row).sqrt() for row in g]).float()
    torch.testing.assert_close(full_sigma(factored, scored, 0.1)[0], expected, rtol=1e-4, atol=0)


def test_diagonal_sigma(gradients):
    net, factored, scored, g = gradients
    diagonal = Diagonal(net, 0.1)
    diagonal.add(factored, scored)
    u = 0.1 + g[scored[0]].square().sum(0)
    expected = (0.1 * g.square() / u).sum(1).sqrt().float()
    torch.testing.assert_close(diagonal.sigma(factored)[0], expected)

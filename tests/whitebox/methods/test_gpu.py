"""The GPU's fit and initialisation against the float32 ones, and their repeatability."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from presto_prompt._study.speed.workloads import SyntheticPool
from presto_prompt._whitebox.methods.network.coverage import KernelSums
from presto_prompt._whitebox.methods.network.fit import fit, fit_float32, fit_together
from presto_prompt._whitebox.methods.network.predictor import (
    Fit,
    Objective,
    Predictor,
    Training,
    standardise,
)
from presto_prompt._whitebox.methods.network.uncertainty import Gradients

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
CUDA = torch.device("cuda")


def two_seeds(consistency=True):
    """The unscored preimage 0 spans many programs."""
    pool = SyntheticPool.draw(3000, 300, CUDA)
    group = torch.where(pool.group < 4, 0, pool.group)
    scored = torch.stack([(group >= 10) & (group < 50), group % 37 == 5])
    scores = torch.where(scored, pool.truth[group], torch.nan)
    start, x = Predictor.initial(300, 100, [3, 4], CUDA), standardise(pool.features, scored)
    return start, x, Objective(scores, group, consistency)


def distance(first, second, x):
    """(S,) the rms difference of two predictors."""
    return (Gradients(first, x).mean - Gradients(second, x).mean).square().mean(dim=1).sqrt()


@pytest.mark.parametrize("consistency", [True, False])
@pytest.mark.parametrize(("steps", "limit"), [(1, 1e-4), (20, 2e-4), (1000, 5e-3)])
def test_each_seed_predicts_as_in_float32(steps, limit, consistency):
    from presto_prompt._whitebox.methods.network.fused_fit import fit_fused

    start, x, objective = two_seeds(consistency)
    training = Training(steps, gamma=2.0, warmup=steps // 2)
    exact = fit_float32(start, x, objective, training)
    (ours,) = fit_fused([Fit(start, x, objective, training)])
    assert distance(ours, exact, x).max() < limit
    assert distance(start, exact, x).min() > 10 * limit


def many_fits(training, draw_start, decay=0.0, consistency=True):
    """Each has its own preimages, and its own number of rows."""
    pool, fits = SyntheticPool.draw(1500, 300, CUDA), []
    for seed in range(9):
        group = (pool.group // (1 + seed % 3)).cpu()
        scored = (group % (20 + 5 * seed) == 7)[None]
        scores = torch.where(scored, pool.truth.cpu()[group], torch.nan)
        objective = Objective(scores, group, consistency, decay * seed)
        fits.append(Fit(draw_start(seed), standardise(pool.features, scored), objective, training))
    return fits


def test_fits_with_their_own_rows_train_together_as_alone():
    from presto_prompt._whitebox.methods.network.fused_fit import fit_fused

    training = Training(20, gamma=2.0, warmup=10)
    fits = many_fits(training, lambda seed: Predictor.initial(300, 100, [seed], CUDA))
    fits[4].x[0, fits[4].objective.rows[0], 0] = 1e6
    assert [net is None for net in fit_fused(fits)] == [seed == 4 for seed in range(9)]
    for each, net in zip(fits, fit_together(fits), strict=True):
        exact = fit_float32(each.start, each.x, each.objective, training)
        assert distance(net, exact, each.x) < 5e-4 < distance(each.start, exact, each.x) / 10


@pytest.mark.parametrize("decay", [0.0, 1.0])
def test_normal_weights_and_decay_train_as_in_float32(decay):
    """The first errors are in the hundreds, which must not overflow float16."""
    from presto_prompt._whitebox.methods.network.fused_fit import fit_fused

    training = Training(100, 1e-3)
    fits = many_fits(training, lambda seed: Predictor.normal(300, 100, seed, CUDA), decay, False)
    for each, net in zip(fits, fit_fused(fits), strict=True):
        exact = fit_float32(each.start, each.x, each.objective, training)
        assert distance(net, exact, each.x) < 0.02 * distance(each.start, exact, each.x)


def test_a_feature_too_large_for_float16_is_fitted_in_float32():
    start, x, objective = two_seeds()
    x[0, objective.rows[0], 0] = 1e6
    exact = fit_float32(start, x, objective, Training(20))
    assert torch.equal(fit(start, x, objective, Training(20)).hidden, exact.hidden)


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e6])
def test_mmd_is_the_cpu_s_at_any_scale(scale):
    pool, preimages = SyntheticPool.draw(5000, 300, CUDA), np.arange(40)
    ours = KernelSums(scale * pool.features, pool.group, preimages).mmd_with_each([3, 7])
    exact = KernelSums(pool.features.cpu(), pool.group.cpu(), preimages).mmd_with_each([3, 7])
    np.testing.assert_allclose(ours, exact, rtol=1e-3)


REPEATED = """
import hashlib, numpy as np, torch
from support.models import tiny_network
from presto_prompt._study.speed.workloads import SyntheticPool
from presto_prompt._whitebox.engine.engine import Engine
from presto_prompt._whitebox.engine.prompts import Prompts
from presto_prompt._search.base import Problem
from presto_prompt._whitebox.methods.network.coverage import KernelSums
from presto_prompt._whitebox.methods.presto import Presto

pool = SyntheticPool.draw(6000, 512, torch.device("cuda"))
mmd = KernelSums(pool.features, pool.group, np.arange(200)).mmd_with_each([1])
arrays = {"features": pool.features.cpu().numpy(), "group": pool.group.cpu().numpy()}
search = Presto(Problem(candidates=len(pool.truth), rows=20, budget=600, **arrays))
while trials := search.ask(600):
    for trial in trials:
        search.tell(trial, [float(pool.truth[trial.candidate])] * 20)
rows = [[5] * 40 + [10 + row % 80, 10 + row // 80] for row in range(900)]
engine = Engine(tiny_network("llama", "cuda").bfloat16())
text = engine.generate(Prompts(rows), 20, lambda row: row[-1] < 6)
results = mmd, search._fitted[1].mean.cpu().numpy(), text.features.numpy()
print(list(search.scores), text.tokens, [hashlib.sha256(r.tobytes()).hexdigest() for r in results])
"""


def test_two_processes_agree_to_the_bit():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", REPEATED]
    runs = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (run.communicate()[0] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert first == second

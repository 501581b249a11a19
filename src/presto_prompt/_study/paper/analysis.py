"""The paper's looks inside the search, made with the search's own parts."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from presto_prompt._whitebox.engine.device import pick_device
from presto_prompt._whitebox.methods.network.coverage import KernelSums, pick_covering
from presto_prompt._whitebox.methods.network.fit import fit
from presto_prompt._whitebox.methods.network.predictor import (
    Objective,
    Predictor,
    Training,
    standardise,
)
from presto_prompt._whitebox.pool.pool import Pool

_SMALLEST_PREIMAGE = 5
_TSNE_INPUTS = 50


def predict(
    features: Tensor,
    group: Tensor,
    scores: np.ndarray,
    consistency: bool,
    seed: int,
    hidden: int,
    training: Training,
) -> np.ndarray:
    """(N,) μ after one fit on `scores` (N,), which is NaN where unscored."""
    labels = torch.as_tensor(scores, dtype=torch.float32, device=features.device)[None]
    start = Predictor.initial(features.shape[1], hidden, [seed], features.device)
    x = standardise(features, ~labels.isnan())
    net = fit(start, x, Objective(labels, group, consistency), training)
    return net.read_out(net.activations(x))[0].cpu().numpy()


def predictor_errors(
    pool: Pool, drawn: np.ndarray, means: np.ndarray, seed: int, hidden: int, training: Training
) -> dict[str, Any]:
    """Figure 5: train on the first half of the `drawn` soft prompts, and test on the second.

    Sharing gives away the scores of test points in a scored preimage. `unseen` leaves those out.
    """
    drawn, means = drawn[~np.isnan(means)], means[~np.isnan(means)]
    half = (len(drawn) + 1) // 2
    train, test = drawn[:half], drawn[half:]
    own, by_instruction = np.full(len(pool.group), np.nan), np.full(len(pool.sizes), np.nan)
    own[train] = by_instruction[pool.group[train]] = means[:half]
    shared = by_instruction[pool.group]
    unseen = np.isnan(shared[test])

    errors = {"constant": means[:half].mean() - means[half:]}
    for name, labels, consistency in (
        ("vanilla", own, False),
        ("sharing", shared, False),
        ("consistency", own, True),
        ("both", shared, True),
    ):
        predicted = predict(*_arrays(pool), labels, consistency, seed, hidden, training)
        errors[name] = predicted[test] - means[half:]
    return {
        "trained_on": half,
        "all": {name: _rms(error) for name, error in errors.items()},
        "unseen": {name: _rms(error[unseen]) for name, error in errors.items()},
    }


def initial_picks(pool: Pool, count: int) -> dict[str, Any]:
    """Figure 6: the pool by t-SNE, and the soft prompts that each initialisation scores."""
    features, group = _arrays(pool)
    drawn = np.random.default_rng([0, 1]).permutation(len(pool.group))[:count]
    preimages = {
        "sharing": pool.group[drawn].tolist(),
        "representative": _pick_representative(features, group, pool.sizes, count),
        "covering": pick_covering(features, group, count),
    }
    members = {name: np.flatnonzero(np.isin(pool.group, p)) for name, p in preimages.items()}
    return {
        "queries": count,
        "points": _embed(pool.features).astype(float).round(3).tolist(),
        "scored": {name: rows.tolist() for name, rows in ({"random": drawn} | members).items()},
    }


def stage_seconds(pool: Pool, count: int, hidden: int, training: Training) -> dict[str, float]:
    """The initialisation, and the first fit after it. A fit's time does not depend on scores."""
    features, group = _arrays(pool)
    picked = np.isin(pool.group, pick_covering(features, group, count))
    scores = np.where(picked, np.random.default_rng(0).random(len(pool.sizes))[pool.group], np.nan)
    stages: dict[str, Callable[[], object]] = {
        "initialisation": lambda: pick_covering(features, group, count),
        "fit": lambda: predict(features, group, scores, False, 0, hidden, training),
        "consistent_fit": lambda: predict(features, group, scores, True, 0, hidden, training),
    }
    seconds = {}
    for name, stage in stages.items():
        if features.is_cuda:
            stage()  # Compiles the kernels.
        began = time.perf_counter()
        stage()
        seconds[name] = time.perf_counter() - began
    return seconds


def toy_example() -> dict[str, Any]:
    """Figure 3. The paper does not give its data; ours is a hill, scored on one side only.

    Each of three unscored preimages holds points of one height, from both sides of the hill.
    """
    scored = np.linspace(-2.4, 0, 9)
    unscored = np.array([-1.95, 1.95, -1.35, 1.35, -0.75, 0.75])
    curve = np.linspace(-2.4, 2.4, 97)
    x = np.concatenate([scored, unscored, curve])
    group = np.arange(len(x))
    ties = slice(len(scored), len(scored) + len(unscored))
    group[ties] = len(scored) + np.arange(len(unscored)) // 2
    truth = 0.5 + 0.4 * np.cos(1.2 * x)
    labels = np.where(np.arange(len(x)) < len(scored), truth, np.nan)

    arrays = torch.tensor(x[:, None], dtype=torch.float32), torch.tensor(group)
    training = Training(learning_rate=1e-3)  # The paper's text; one input learns slowly at 1e-4.
    fits = {
        name: predict(*arrays, labels, consistency, 0, 100, training)
        for name, consistency in (("mse", False), ("consistent", True))
    }
    return {
        "scored": [scored.tolist(), truth[: len(scored)].tolist()],
        "unscored": [unscored.tolist(), truth[ties].tolist(), group[ties].tolist()],
        "curve": [curve.tolist(), truth[ties.stop :].tolist()],
        "predicted": {name: y[ties.stop :].tolist() for name, y in fits.items()},
        "rmse": {name: _rms(y[ties] - truth[ties]) for name, y in fits.items()},
    }


def _pick_representative(
    features: Tensor, group: Tensor, sizes: np.ndarray, count: int
) -> list[int]:
    """By S_rep alone: `pick_covering` without the term for size."""
    eligible = np.flatnonzero(sizes >= _SMALLEST_PREIMAGE)
    if len(eligible) <= count:
        return pick_covering(features, group, count)
    sums = KernelSums(features, group, eligible)
    picked: list[int] = []
    for _ in range(count):
        mmd = sums.mmd_with_each(picked)
        mmd[picked] = np.inf
        picked.append(int(mmd.argmin()))
    return [int(index) for index in eligible[picked]]


def _embed(features: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    reduced = PCA(min(_TSNE_INPUTS, *features.shape), random_state=0).fit_transform(features)
    perplexity = min(30, (len(features) - 1) / 3)
    return np.asarray(TSNE(perplexity=perplexity, random_state=0).fit_transform(reduced))


def _arrays(pool: Pool) -> tuple[Tensor, Tensor]:
    device = pick_device()
    device = torch.device("cpu") if device.type == "mps" else device  # MPS has no float64.
    return torch.tensor(pool.features, device=device), torch.tensor(pool.group, device=device)


def _rms(errors: np.ndarray) -> float | None:
    return float(np.sqrt(np.mean(errors**2))) if len(errors) else None

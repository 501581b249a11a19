"""From scores on different rows to estimates that can be compared."""

from dataclasses import dataclass
from math import isnan

import numpy as np

_LEAST_NOISE = 0.1  # A run of equal scores is never taken as certain.
_IMAGINED = 3  # ordinary scores added to each row's and each candidate's own


@dataclass(frozen=True)
class Evidence:
    means: np.ndarray  # (seen,) estimates of each candidate's mean over all rows
    noise: np.ndarray  # (seen,) their variances
    spread: np.ndarray  # (rows,) a_j: how far a row sets candidates apart, 1 on average
    row_noise: float  # the variance of one score on an average row


def weigh(scores: dict[int, dict[int, float]], weights: np.ndarray, adapt: bool) -> Evidence:
    """Fit score_ij = m + ease_j + a_j · (θ_i - m), where a_j follows the row's variance.

    A row that every candidate fails, or passes, then counts for none of them and against none.
    On all rows, θ_i is the plain weighted mean. Without `adapt`, every row counts alike.
    """
    cells = [
        (i, j, s) for i, row in enumerate(scores.values()) for j, s in row.items() if not isnan(s)
    ]
    if not cells:
        return Evidence(np.zeros(0), np.zeros(0), np.ones(len(weights)), 0.25)
    i, j, score = map(np.array, zip(*cells, strict=True))  # each (cells,)
    counts = np.bincount(j, minlength=len(weights))
    spread = _spread(j, score, counts, weights) if adapt else np.ones(len(weights))
    u, a = weights[j], spread[j]
    reach = np.bincount(i, u * a)
    worth = np.square(reach) / np.bincount(i, u * u * a)  # (seen,) in average rows

    level, shrunk = score.mean(), np.zeros(len(scores))
    for _ in range(4):
        residual = (score - level - a * shrunk[i]) * adapt
        ease = np.bincount(j, residual, len(weights)) / (counts + _IMAGINED + 1)
        ease -= np.average(ease, weights=weights)
        means = level + np.bincount(i, u * (score - level - ease[j])) / reach
        level = means.mean()
        shrunk = (means - level) * worth / (worth + _IMAGINED)

    def noise(p: np.ndarray) -> np.ndarray:
        return np.maximum(_LEAST_NOISE, p * (1 - p))

    return Evidence(means, noise(level + shrunk) / worth, spread, float(noise(score.mean())))


def _spread(
    j: np.ndarray, score: np.ndarray, counts: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    row_means = np.bincount(j, score, len(counts)) / counts.clip(min=1)
    squares = np.bincount(j, np.square(score - row_means[j]), len(counts))
    freedom = (counts - 1).clip(min=0)
    usual = (squares.sum() + 0.25) / (freedom.sum() + 1)
    variance = (squares + _IMAGINED * usual) / (freedom + _IMAGINED)
    return np.asarray(variance / np.average(variance, weights=weights))

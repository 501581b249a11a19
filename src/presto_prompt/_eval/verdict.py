"""Is the gain real? Paired intervals that stay honest on few rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np
from scipy.special import stdtrit

Verdict = Literal["improved", "cheaper", "unclear", "keep"]

_Z = 1.96
_Z_WITH_POWER = 1.96 + 0.84  # Found four times in five.


@dataclass(frozen=True)
class Comparison:
    """Two prompts on the same rows. Scores run from 0 to 1, and `interval` is the gain's, at 95%.

    `rows_needed` is about how many fresh rows would settle an unclear gain. With `folds`,
    each fold's rows met that fold's own winner, and the gain is that of the search itself.
    """

    score: float
    baseline: float
    gain: float
    interval: tuple[float, float]
    rows: int
    rows_needed: int | None = None
    folds: int | None = None

    @property
    def verdict(self) -> Verdict:
        if self.interval[0] > 0:
            return "improved"
        return "unclear" if self.gain > 0 else "keep"


def compare(
    scores: Sequence[float],
    baseline: Sequence[float],
    weights: Sequence[float],
    clusters: Sequence[int] | None = None,
    look: int = 1,
    folds: Sequence[int] = (),
) -> Comparison:
    """Rows with the same number in `clusters` count as one in the interval.

    `look` numbers the tests of the same rows. A later one gets a wider interval.
    `folds` has each row's fold, if they were cross-validated.
    """
    differences = np.subtract(scores, baseline, dtype=float)
    gain, variance, rows = _moments(differences, weights, clusters)
    gain = round(gain, 12)
    low, high = _gain_interval(gain, variance, rows, _z_of_look(look))
    if len(set(folds)) > 1:
        half = _half_width_by_folds(differences, weights, folds, look)
        low, high = max(-1.0, min(low, gain - half)), min(1.0, max(high, gain + half))
    needed = None
    if low <= 0 < gain:
        needed = len(differences)
        while _gain_interval(gain, variance, needed * rows / len(scores), _Z_WITH_POWER)[0] <= 0:
            needed = math.ceil(needed * 1.1)
        needed = int(float(f"{needed:.2g}"))
    score, base = (float(np.average(side, weights=weights)) for side in (scores, baseline))
    return Comparison(
        score, base, gain, (low, high), len(differences), needed, len(set(folds)) or None
    )


def mean_with_interval(
    scores: Sequence[float], weights: Sequence[float], clusters: Sequence[int] | None = None
) -> tuple[float, tuple[float, float]]:
    """Agresti and Coull's 95% interval: two imagined rows of 0 and two of 1 join the rest."""
    mean, variance, rows = _moments(np.asarray(scores), weights, clusters)
    centre = (rows * mean + 2) / (rows + 4)
    spread = (rows * (variance + mean**2) + 2) / (rows + 4) - centre**2
    half = _Z * math.sqrt(spread / (rows + 4))
    return mean, (max(0.0, min(mean, centre - half)), min(1.0, max(mean, centre + half)))


def detectable_gain(rows: int) -> float | None:
    """The least gain that these rows show four times in five, if the winner breaks 5% of rows."""
    for gain in np.arange(1, 101) / 100:
        changed = min(1.0, gain + 0.1)
        if _gain_interval(gain, changed - gain**2, rows, _Z_WITH_POWER)[0] > 0:
            return float(gain)
    return None


def rows_for_margin(margin: float) -> int:
    """The rows that show no loss beyond the margin four times in five, if 5% of them change."""
    rows = 10
    while _gain_interval(0, 0.05, rows, _Z_WITH_POWER)[0] <= -margin:
        rows = math.ceil(rows * 1.05)
    return int(float(f"{rows:.2g}"))


def _risk_of_look(look: int) -> float:
    """Look 1 risks 2.5% of a false gain, and look k 2.5% / (k(k - 1)). All together risk 5%."""
    return 0.025 / max(1, look * (look - 1))


def _z_of_look(look: int) -> float:
    return _Z if look == 1 else -NormalDist().inv_cdf(_risk_of_look(look))


def _half_width_by_folds(
    differences: np.ndarray, weights: Sequence[float], folds: Sequence[int], look: int
) -> float:
    """Student's, with each fold as one row, since all the rows of a fold share its winner's luck.

    It only ever widens the rows' own interval, and so takes twice the look's risk.
    """
    _, variance, count = _moments(differences, weights, folds)
    freedom = len(set(folds)) - 1
    error = math.sqrt(variance * (freedom + 1) / freedom / count)
    return -float(stdtrit(freedom, 2 * _risk_of_look(look))) * error


def _gain_interval(gain: float, variance: float, rows: float, z: float) -> tuple[float, float]:
    """Bonett and Price's interval: one imagined row fixed and one broken join the differences.

    They stand for the rare large loss that a small sample has not met, so a run of equal
    differences never looks certain. Half a row more on each side keeps the level on very few rows.
    """
    centre = rows * gain / (rows + 2)
    spread = (rows * (variance + gain**2) + 2) / (rows + 2) - centre**2
    half = z * math.sqrt(spread / (rows + 2)) + 0.5 / (rows + 2)
    return max(-1.0, min(gain, centre - half)), min(1.0, max(gain, centre + half))


def _moments(
    values: np.ndarray, weights: Sequence[float], clusters: Sequence[int] | None
) -> tuple[float, float, float]:
    """The weighted mean, one row's variance, and Kish's effective number of rows.

    A cluster becomes one row, with its rows' mean as its value and their sum as its weight.
    """
    w = np.asarray(weights)
    if clusters is not None and len(set(clusters)) < len(clusters):
        numbers = np.unique(clusters, return_inverse=True)[1]
        totals, w = np.bincount(numbers, w * values), np.bincount(numbers, w)
        values = totals / w
    mean = np.average(values, weights=w)
    variance = np.average(np.square(values - mean), weights=np.square(w))
    return float(mean), float(variance), float(w.sum() ** 2 / np.square(w).sum())

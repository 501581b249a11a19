"""Find the rows whose words belong with another label than their own."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

_NEAR_THE_BEST = 0.7
_FAR_ABOVE_ITS_OWN = 1.7
_LEAST_LIKENESS = 0.05
_FEWEST_ROWS_OF_A_LABEL = 4
_ROWS_AT_ONCE = 2000


def doubts(words: sparse.csr_array, labels: Sequence[str]) -> dict[int, list[str]]:
    """For each doubted row, the labels that fit it far better. The most doubted rows come first.

    `words` (rows, stems) holds TF-IDF vectors, which are squared to the unit vectors wᵢ so that
    rare words count more. Row i fits a label by cos(wᵢ, Σⱼ wⱼ), over its other rows j.
    """
    words = words.power(2)
    words = sparse.csr_array(words / np.sqrt((words * words).sum(axis=1)).clip(min=1e-9)[:, None])
    names, own = np.unique(labels, return_inverse=True)
    count = len(own)
    sums = sparse.csr_array((np.ones(count), (own, np.arange(count)))) @ words  # (labels, stems)
    squares, sizes = (sums * sums).sum(axis=1), np.bincount(own)
    found = []
    for start in range(0, count, _ROWS_AT_ONCE):
        part, label = words[start : start + _ROWS_AT_ONCE], own[start : start + _ROWS_AT_ONCE]
        dots, rows = (part @ sums.T).toarray(), np.arange(len(label))  # (part, labels)
        fit, itself = dots / np.sqrt(squares).clip(min=1e-9), (part * part).sum(axis=1)
        rest = squares[label] - 2 * dots[rows, label] + itself
        own_fit = (dots[rows, label] - itself) / np.sqrt(rest.clip(min=1e-9))
        fit[rows, label] = 0
        least = np.maximum(_NEAR_THE_BEST * fit.max(axis=1), _FAR_ABOVE_ITS_OWN * own_fit)
        better = fit >= least.clip(min=_LEAST_LIKENESS)[:, None]
        for row in np.flatnonzero(better.any(axis=1) & (sizes[label] >= _FEWEST_ROWS_OF_A_LABEL)):
            margin = fit[row].max() - own_fit[row]
            found.append((-margin, start + int(row), names[better[row]].tolist()))
    return {row: others for _, row, others in sorted(found)}

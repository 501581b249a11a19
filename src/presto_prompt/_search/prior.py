"""How alike two candidates' true scores are expected to be, before any is scored."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from presto_prompt._search.base import Problem

VARIANCE = 0.2**2
_BY_FEATURES = 0.4
_BY_WORDS = 0.4
_STEM = 6  # letters
_WIDEST = 1024


class Prior:
    """cov(i, j) = s² · (a · exp(-‖f_i - f_j‖² / ℓ²) + b · w_iᵀw_j) for i ≠ j, and s² for i = j.

    f is the mean feature of a preimage, and ℓ² the mean squared distance between two of them.
    w is the text's TF-IDF vector, which also places a candidate that no soft prompt gave.
    """

    def __init__(self, problem: Problem) -> None:
        self.count = problem.candidates
        self._placed, self._points = _preimage_means(problem)
        self._norms = np.square(self._points).sum(axis=1)
        self._words = _tf_idf(problem.instructions or [""] * self.count)
        self._columns: dict[int, np.ndarray] = {}

    def covariance(self, candidate: int) -> np.ndarray:
        """(M,) between this candidate and each."""
        if candidate not in self._columns:
            products = self._points @ self._points[candidate]
            distances = (self._norms + self._norms[candidate] - 2 * products).astype(float)
            column = _BY_FEATURES * np.exp(-distances) * (self._placed & self._placed[candidate])
            column += _BY_WORDS * (self._words @ self._words[[candidate]].toarray()[0])
            column[candidate] = 1
            self._columns[candidate] = VARIANCE * column
        return self._columns[candidate]


def _preimage_means(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """-> (M,) whether a candidate has a preimage, and (M, width) f / ℓ."""
    count = problem.candidates
    if problem.features is None or problem.group is None or not len(problem.group):
        return np.zeros(count, dtype=bool), np.zeros((count, 1), dtype=np.float32)
    group = np.asarray(problem.group)
    sizes = np.bincount(group, minlength=count)
    share = (1 / sizes[group]).astype(np.float32)
    average = sparse.csr_array((share, (group, np.arange(len(group)))), (count, len(group)))
    points = average @ np.asarray(problem.features, dtype=np.float32)
    points -= points[sizes > 0].mean(axis=0)
    if points.shape[1] > _WIDEST:  # A random projection keeps the distances, and is cheaper.
        shape = (points.shape[1], _WIDEST // 2)
        points = points @ np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    scale = np.sqrt(2 * np.square(points[sizes > 0]).sum(axis=1).mean())
    return sizes > 0, points / (scale if scale > 1e-3 else np.inf)


def _tf_idf(texts: Sequence[str]) -> sparse.csr_array:
    """(M, stems), each row of length 1, or 0 for a text without words. A stem counts once."""
    stems: dict[str, int] = {}
    rows, columns = list[int](), list[int]()
    for row, text in enumerate(texts):
        for stem in dict.fromkeys(word[:_STEM] for word in re.findall(r"\w+", text.casefold())):
            rows.append(row)
            columns.append(stems.setdefault(stem, len(stems)))
    at = np.array([rows, columns], dtype=int)
    values = (1 + np.log((1 + len(texts)) / (1 + np.bincount(at[1]))))[at[1]]
    values /= np.sqrt(np.bincount(at[0], np.square(values)))[at[0]]
    return sparse.csr_array((values, tuple(at)), (len(texts), max(1, len(stems))))

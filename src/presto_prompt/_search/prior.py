"""What candidates' true scores are expected to be, and how alike, before any is scored."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from presto_prompt._search.base import Problem
from presto_prompt._words import tf_idf

VARIANCE = 0.2**2
_GAIN_OF_AN_EDIT = 0.02
_VARIANCE_OF_AN_EDIT = 0.08**2
_VARIANCE_OF_A_MOVE = _VARIANCE_OF_A_TARGET = 0.15**2
_SHARED = 0.4  # of the variance, between two candidates that look the same
_WIDEST = 1024
_SLOPE, _DOUBT_OF_THE_SLOPE = 0.03, 0.03
_MOST_FAVOURED = 50


class Prior:
    """cov(i, j) = s² · a · w_iᵀw_j for i ≠ j, and s² for i = j, where w is a text's TF-IDF vector.

    Without texts, exp(-‖f_i - f_j‖² / ℓ²) stands for w_iᵀw_j: f is the mean feature of a preimage,
    and ℓ² the mean squared distance between two of them. Beside the words it adds nothing.

    A hint adds β · z_i, where z_i = max(0, log(k / its rank)) and k is 50, or half of the hints if
    that is less. So the first few stand far out, and a bad order can waste only k hearings.
    β ~ N(b, t²) adds b · z_i to the mean and t² · z_i z_j to the covariance. The scores then tell
    how far the hints deserve trust.

    An edit scores θ_parent + N(δ, τ²). So it starts from all that is known of its parent, and is
    expected to do a little better. A move to another target is an edit with no expected gain and a
    wider τ. The candidates of one target also share a term, so each score tells of all of them.
    """

    def __init__(self, problem: Problem) -> None:
        self.count = problem.candidates
        texts = problem.instructions
        self._likeness = _by_features(problem) if texts is None else _by_words(texts)
        self._columns: dict[int, np.ndarray] = {}
        self._roots = np.arange(self.count)
        self._edits: dict[int, set[int]] = {}  # the edits that led to a candidate, itself included
        for edit, parent in sorted((problem.parents or {}).items()):
            self._roots[edit] = self._roots[parent]
            self._edits[edit] = {edit, *self._edits.get(parent, ())}
        self._targets = targets = np.asarray(problem.targets or [0] * self.count)
        moves = {
            e for e, parent in (problem.parents or {}).items() if targets[e] != targets[parent]
        }
        self._moves, chains = moves, [self._edits.get(i, set()) for i in range(self.count)]
        depth = np.array([len(chain - moves) for chain in chains])
        self._of_a_target = _VARIANCE_OF_A_TARGET * targets.any()
        z = _standing(problem)[self._roots]
        self._hinted = _DOUBT_OF_THE_SLOPE * z  # (M,) t · z
        self.offset = _GAIN_OF_AN_EDIT * depth + _SLOPE * z  # (M,)
        edited = np.array(list(map(self._variance_of, chains)))
        self.variance = VARIANCE + edited + np.square(self._hinted) + self._of_a_target  # (M,)

    def covariance(self, candidate: int) -> np.ndarray:
        """(M,) between this candidate and each."""
        if candidate not in self._columns:
            root = int(self._roots[candidate])
            column = _SHARED * self._likeness(root)
            column[root] = 1
            column = VARIANCE * column[self._roots] + self._hinted[candidate] * self._hinted
            for other, edits in self._edits.items():
                column[other] += self._variance_of(edits & self._edits.get(candidate, set()))
            column += self._of_a_target * (self._targets == self._targets[candidate])
            self._columns[candidate] = column
        return self._columns[candidate]

    def _variance_of(self, edits: set[int]) -> float:
        moves = len(edits & self._moves)
        return _VARIANCE_OF_AN_EDIT * (len(edits) - moves) + _VARIANCE_OF_A_MOVE * moves


def _standing(problem: Problem) -> np.ndarray:
    """(M,) z, which is 0 without a hint. Equal hints share their middle rank."""
    z = np.zeros(problem.candidates)
    if problem.hints is not None:
        has_hint = ~np.isnan(problem.hints)
        _, place, equals = np.unique(-np.asarray(problem.hints)[has_hint], False, True, True)
        ranks = equals.cumsum() - (equals - 1) / 2
        z[has_hint] = np.log(min(_MOST_FAVOURED, len(place) / 2) / ranks[place]).clip(min=0)
    return z


def _by_words(texts: Sequence[str]) -> Callable[[int], np.ndarray]:
    words = tf_idf(texts)
    return lambda candidate: words @ words[[candidate]].toarray()[0]


def _by_features(problem: Problem) -> Callable[[int], np.ndarray]:
    placed, points = _preimage_means(problem)
    norms = np.square(points).sum(axis=1)

    def likeness(candidate: int) -> np.ndarray:
        distances = (norms + norms[candidate] - 2 * (points @ points[candidate])).astype(float)
        return np.asarray(np.exp(-distances) * (placed & placed[candidate]))

    return likeness


def _preimage_means(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Whether each candidate has a preimage (M,), and its f / ℓ (M, width)."""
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

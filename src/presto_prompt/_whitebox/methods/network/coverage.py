"""Preimage-based initialisation (section 4.2): pick the preimages that best cover the pool."""

import copy

import numpy as np
import torch
from torch import Tensor

_TILE = 2**24  # Kernel entries held at once.
_MEDIAN_SAMPLE = 10_000


def pick_covering(features: Tensor, group: Tensor, count: int, min_size: int = 5) -> list[int]:
    """Greedily pick `count` preimages by S_cov = S_size + S_rep (eq. 7).

        S_size(G) = |G| / max_j |G_j|
        S_rep(G)  = 1 - MMD²(G ∪ picked, pool) / max_j MMD²(G_j ∪ picked, pool)        (eq. 5)

    Both maxima run over the preimages not yet picked that have at least `min_size` members.
    If there are no more than `count` of those, the largest preimages are taken instead.

    features: (N, width). group: (N,).
    """
    all_sizes = torch.bincount(group).cpu().numpy()
    eligible = np.flatnonzero(all_sizes >= min_size)
    if len(eligible) <= count:
        largest = np.argsort(-all_sizes, kind="stable")[:count]
        return [int(index) for index in largest if all_sizes[index]]

    sums = KernelSums(features, group, eligible)
    sizes = all_sizes[eligible]
    picked: list[int] = []
    for _ in range(count):
        left = np.delete(np.arange(len(eligible)), picked)
        mmd = sums.mmd_with_each(picked)[left]
        representativeness = 1 - mmd / mmd.max() if mmd.max() > 0 else 0
        coverage = sizes[left] / sizes[left].max() + representativeness
        picked.append(int(left[coverage.argmax()]))
    return [int(index) for index in eligible[picked]]


class KernelSums:
    """Sums of k(x, y) = exp(-‖x - y‖² / 2σ²) between preimages: all that MMD² ever needs.

    σ² is the median squared distance in the pool. One pass over half the kernel matrix, in tiles.
    """

    def __init__(self, features: Tensor, group: Tensor, preimages: np.ndarray) -> None:
        count, device = len(preimages), features.device
        column = torch.full((int(group.max()) + 1,), count, device=device)  # `count`: all others
        column[torch.as_tensor(preimages, device=device)] = torch.arange(count, device=device)
        distances = Distances(features)
        bandwidth = distances.median() or 1.0
        column, order = column[group].sort(stable=True)
        distances.reorder(order)
        self._sizes = torch.bincount(column).cpu().numpy()[:count]  # (E,)
        ends = self._sizes.cumsum()
        size, members = len(features), int(ends[-1])

        between = torch.zeros(count, count, dtype=torch.float64, device=device)
        with_pool = between.new_zeros(size)
        for tile in _tiles(size):
            kernel = distances.onwards(tile).div_(-2 * bandwidth).exp_()  # (tile, N - start)
            # k is symmetric: what lies right of the tile also counts for the rows below it.
            with_pool[tile] += kernel.sum(dim=1)
            with_pool[tile.stop :] += kernel[:, len(kernel) :].sum(dim=0)
            if tile.start < members:
                block = kernel[: members - tile.start, : members - tile.start].double()
                block[:, : len(block)] /= 2  # The transpose is added at the end.
                across = np.diff((ends - tile.start).clip(min=0), prepend=0)
                down = np.diff((ends - tile.start).clip(0, len(block)), prepend=0)
                first, last = down.nonzero()[0][[0, -1]]
                by_row = _sum_runs(block, down[first : last + 1])
                between[first : last + 1] += _sum_runs(by_row.T, across).T
        self._between = (between + between.T).cpu().numpy()  # (E, E)
        self._with_pool = _sum_runs(with_pool[:members], self._sizes).cpu().numpy()  # (E,)
        self._pool_size = size
        self._within_pool = (float(with_pool.sum()) - size) / (size * (size - 1))

    def mmd_with_each(self, picked: list[int]) -> np.ndarray:
        """(E,) MMD²(G ∪ picked, pool) for every preimage G (eq. 6).

        As in the authors' code, the within-set means leave out the diagonal (k = 1 there),
        the cross mean keeps every pair, and the result is clamped at 0.
        """
        n = self._sizes + self._sizes[picked].sum()
        within = (
            self._between.diagonal()
            + 2 * self._between[picked].sum(axis=0)
            + self._between[np.ix_(picked, picked)].sum()
        )
        cross = (self._with_pool + self._with_pool[picked].sum()) / (n * self._pool_size)
        mmd = (within - n) / np.maximum(n * (n - 1), 1) + self._within_pool - 2 * cross
        return np.maximum(mmd, 0)


class Distances:
    """‖x - y‖² = ‖x‖² + ‖y‖² - 2 x·y between the pool's features, a tile at a time.

    A GPU rounds the centred features to float16's 11 bits, three more than a bfloat16 white box
    gave them, and sums their products in float32.
    """

    def __init__(self, features: Tensor) -> None:
        x = features - features.mean(dim=0)
        self._unit = 1.0
        if x.is_cuda:
            self._unit = float(torch.linalg.vector_norm(x, torch.inf)) or 1.0
            x = x.div_(self._unit).half()
        self._x = x
        self._norms = torch.linalg.vector_norm(x, dim=1, dtype=torch.float32).mul_(self._unit) ** 2

    def reorder(self, rows: Tensor) -> None:
        self._x, self._norms = self._x[rows], self._norms[rows]

    def onwards(self, tile: slice) -> Tensor:
        """(tile, N - start): from each row of the tile to every row from the tile's first on."""
        a, b = self._x[tile], self._x[tile.start :]
        products = torch.mm(a, b.T, torch.float32) if a.is_cuda else a @ b.T
        torch.add(self._norms[tile.start :], products, alpha=-2 * self._unit**2, out=products)
        return products.add_(self._norms[tile, None]).clamp_(min=0)

    def median(self) -> float:
        """Over all pairs of distinct rows; over the pairs of a fixed sample for a large pool."""
        sample, count = copy.copy(self), min(len(self._x), _MEDIAN_SAMPLE)
        if len(self._x) > count:
            generator = torch.Generator().manual_seed(0)
            sample.reorder(torch.randperm(len(self._x), generator=generator)[:count])
        pairs = []
        for tile in _tiles(count):
            block = sample.onwards(tile)
            row, column = torch.triu_indices(len(block), len(block), 1, device=block.device)
            pairs += [block[row, column], block[:, len(block) :].flatten()]
        return float(torch.cat(pairs).median()) if count > 1 else 0.0


def _sum_runs(x: Tensor, lengths: np.ndarray) -> Tensor:
    """Sums over consecutive rows. Unlike a scatter, it adds in the same order every time."""
    runs = torch.as_tensor(lengths, device=x.device)
    return torch.segment_reduce(x, "sum", lengths=runs, unsafe=True)


def _tiles(count: int) -> list[slice]:
    step = max(1, _TILE // count // 8) * 8  # A GPU's fastest products need multiples of 8.
    return [slice(start, start + step) for start in range(0, count, step)]

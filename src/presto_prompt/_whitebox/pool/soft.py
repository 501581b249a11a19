"""Soft prompts: Sobol points in a small cube, projected to the white box's embeddings."""

import copy

import torch
from torch import Tensor


class SoftPrompts:
    """z = A·u, reshaped to (T, width), for u in a scrambled Sobol sequence over [0,1]^d.

    A is fixed, with U(-1, 1) entries. Prompt i is the same whatever the size of the pool.
    """

    def __init__(self, dimension: int, tokens: int, width: int, seed: int) -> None:
        self._tokens = tokens
        self._sobol = torch.quasirandom.SobolEngine(dimension, scramble=True, seed=seed)
        generator = torch.Generator().manual_seed(seed)
        self._projection = torch.rand(dimension, tokens * width, generator=generator) * 2 - 1

    def points(self, start: int, stop: int) -> Tensor:
        """(stop - start, d)"""
        return copy.deepcopy(self._sobol).fast_forward(start).draw(stop - start)

    def project(self, points: Tensor) -> Tensor:
        """(n, d) -> (n, T, width), on the points' device."""
        return (points @ self._projection.to(points.device)).unflatten(1, (self._tokens, -1))

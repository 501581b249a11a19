"""NeuralUCB's σ (eq. 11), with no per-sample gradient ever formed.

With h the hidden activation and a the output weights masked by the active units, the gradient
of the predictor at x (its constant 1 included) is

    g = (a ⊗ x,  h,  1),   so   g·g′ = (x·x′)(a·a′) + h·h′ + 1.

Shapes as in `predictor`.
"""

import torch
from torch import Tensor

from presto_prompt._whitebox.methods.network.predictor import Predictor, where

_TILE = 4096


class Gradients:
    """The factors of g at each of n points, and μ there."""

    def __init__(self, net: Predictor, x: Tensor) -> None:
        self.x = x  # (S, n, D)
        self.h = net.activations(x)  # (S, n, H)
        self.a = self.h.sign() * net.output.mT  # (S, n, H)
        self.mean = net.read_out(self.h)  # (S, n)


class Diagonal:
    """The authors' rule: U = λ + Σ g² per parameter, and σ² = λ · Σ g² / U."""

    def __init__(self, net: Predictor, ridge: float) -> None:
        self._ridge = ridge
        self._hidden, self._output, self._bias = (
            torch.full_like(part, ridge) for part in (net.hidden, net.output, net.bias)
        )

    def add(self, g: Gradients, chosen: Tensor) -> None:
        """U gains g² of the `chosen` (S, n) points. Old terms are never refreshed."""
        used = chosen.any(dim=0)
        rows, weight = where(used, g.x.device), chosen[:, used, None].to(g.x, non_blocking=True)
        self._hidden += (g.a[:, rows].square() * weight).mT @ g.x[:, rows].square()
        self._output += g.h[:, rows].square().mT @ weight
        self._bias += weight.sum(dim=1)

    def sigma(self, g: Gradients) -> Tensor:
        """(S, n)"""
        inverse = self._hidden.reciprocal().mT
        by_unit = torch.cat([x.square() @ inverse for x in g.x.split(4 * _TILE, dim=1)], dim=1)
        hidden = (by_unit * g.a.square()).sum(dim=2)
        output = (g.h.square() @ self._output.reciprocal()).squeeze(2)
        return (self._ridge * (hidden + output + 1 / self._bias)).sqrt()


def full_sigma(g: Gradients, scored: Tensor, ridge: float) -> Tensor:
    """(S, n) the paper's rule: σ² = gᵀV⁻¹g, V = λI + Σ g gᵀ over the `scored` (S, n) points.

    By Woodbury, with K the scored points' inner products and k a point's with them,
    σ² = (g·g - kᵀ(K + λI)⁻¹k) / λ. The difference cancels, so it is taken in float64.
    """
    sigma = torch.empty_like(g.mean)
    for seed, mask in enumerate(scored):
        factors, rows = (g.x[seed], g.a[seed], g.h[seed]), where(mask, g.x.device)
        seen = [factor[rows].double() for factor in factors]
        gram = _inner_products(seen, seen)
        gram.diagonal().add_(ridge)
        lower = torch.linalg.cholesky(gram)
        for start in range(0, len(mask), _TILE):
            x, a, h = tile = [factor[start : start + _TILE].double() for factor in factors]
            own = x.square().sum(1) * a.square().sum(1) + h.square().sum(1) + 1
            explained = torch.linalg.solve_triangular(
                lower, _inner_products(seen, tile), upper=False
            )
            variance = (own - explained.square().sum(0)).clamp(min=0) / ridge
            sigma[seed, start : start + _TILE] = variance.sqrt()
    return sigma


def _inner_products(first: list[Tensor], second: list[Tensor]) -> Tensor:
    x, a, h = (left @ right.T for left, right in zip(first, second, strict=True))
    return x * a + h + 1

"""ZOPO's surrogate: a Gaussian process whose kernel is an untrained network's tangent kernel."""

import numpy as np

_RIDGE, _FALLBACK_RIDGE = 1e-4, 10.0


class TangentProcess:
    """f(x) = w₃·h₂ + b₃, with h₂ = relu(W₂h₁ + b₂), h₁ = relu(W₁x + b₁) and N(0, 1) parameters.

    With δₖ the derivative of f by layer k's pre-activation, the kernel has a closed form:

        κ(a, b) = ∇θ f(a)·∇θ f(b) = (δ₁ᵃ·δ₁ᵇ)(a·b + 1) + (δ₂ᵃ·δ₂ᵇ)(h₁ᵃ·h₁ᵇ + 1) + h₂ᵃ·h₂ᵇ + 1
    """

    def __init__(self, width: int, hidden: int, random: np.random.Generator) -> None:
        self.w1 = random.standard_normal((hidden, width))
        self.w2 = random.standard_normal((hidden, hidden))
        self.b1, self.b2, self.w3 = random.standard_normal((3, hidden))

    def gradient(self, x: np.ndarray, points: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """∇ₓμ, for μ(x) = κ(x, X)(K + 1e-4·I)⁻¹y: (width,), (n, width), (n,) -> (width,).

        Each coordinate is min-max scaled over the points, unless it is constant among them.
        """
        span = np.ptp(points, axis=0)
        low, span = np.where(span > 0, points.min(0), 0), np.where(span > 0, span, 1)
        u = (np.vstack([points, x]) - low) / span  # (n + 1, width), x last
        h1 = np.maximum(u @ self.w1.T + self.b1, 0)  # (n + 1, hidden), as are the next three
        h2 = np.maximum(h1 @ self.w2.T + self.b2, 0)
        d2 = (h2 > 0) * self.w3
        d1 = (h1 > 0) * (d2 @ self.w2)
        g1, g2 = d1 @ d1.T, d2 @ d2.T  # (n + 1, n + 1)
        kernel = (g1 * (u @ u.T + 1) + g2 * (h1 @ h1.T + 1) + h2 @ h2.T + 1)[:-1, :-1]
        try:
            alpha = np.linalg.solve(kernel + _RIDGE * np.eye(len(kernel)), scores)  # (n,)
        except np.linalg.LinAlgError:
            alpha = np.linalg.solve(kernel + _FALLBACK_RIDGE * np.eye(len(kernel)), scores)

        # δ is piecewise constant, so μ = Σᵢ αᵢκ(x, xᵢ) varies only through x, h₁(x) and h₂(x).
        by_h2 = alpha @ h2[:-1]
        by_h1 = (alpha * g2[-1, :-1]) @ h1[:-1] + (by_h2 * (h2[-1] > 0)) @ self.w2
        by_u = (alpha * g1[-1, :-1]) @ u[:-1] + (by_h1 * (h1[-1] > 0)) @ self.w1
        return np.asarray(by_u / span)

"""InstructZero's surrogate: a Gaussian process with the instruction-coupled kernel."""

import warnings
from typing import Any

import numpy as np
import torch
from botorch.acquisition import LogExpectedImprovement
from botorch.exceptions import BotorchWarning
from botorch.models import SingleTaskGP
from botorch.models.utils.gpytorch_modules import get_gaussian_likelihood_with_gamma_prior
from botorch.optim.fit import fit_gpytorch_mll_scipy
from gpytorch.kernels import Kernel, MaternKernel, ScaleKernel
from gpytorch.mlls import ExactMarginalLogLikelihood
from gpytorch.priors import GammaPrior
from linear_operator.utils.errors import NotPSDError
from linear_operator.utils.warnings import NumericalWarning
from torch import Tensor

_JITTER = 1e-4


class CoupledKernel(Kernel):
    """k(z, z′) = l(z, Z) L⁻¹ S L⁻¹ l(Z, z′), with L = l(Z, Z) + 1e-4·I and Sᵢⱼ = m(sᵢ, sⱼ).

    l and m are Matérn-5/2 kernels, on the observed points Z (n, d) and on their instructions'
    scores row by row, s (n, rows). At Z, k is about S: points are alike if they err alike.
    """

    def __init__(self, points: Tensor, row_scores: Tensor) -> None:
        super().__init__()
        self._points, self._row_scores = points, row_scores
        self.on_points, self.on_scores = (
            MaternKernel(nu=2.5, ard_num_dims=x.shape[1], lengthscale_prior=GammaPrior(3.0, 6.0))
            for x in (points, row_scores)
        )

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        z, s = self._points, self._row_scores
        gram = self.on_points.forward(z, z) + _JITTER * torch.eye(len(z), dtype=z.dtype)
        left, right = (
            torch.linalg.solve(gram, self.on_points.forward(x, z).mT).mT for x in (x1, x2)
        )  # (len(x), n) l(x, Z) L⁻¹
        left = left @ self.on_scores.forward(s, s)
        return (left * right).sum(-1) if diag else left @ right.mT


class CoupledProcess:
    """A fresh fit to points (n, d), their mean scores (n,) and their row scores (n, rows).

    L-BFGS-B maximises the log marginal likelihood and log priors of the standardised means, over
    both sets of lengthscales, the kernel's scale, a constant mean and the noise. n is at least 2.
    """

    def __init__(self, points: np.ndarray, means: np.ndarray, row_scores: np.ndarray) -> None:
        z, y, s = (torch.tensor(a, dtype=torch.float64) for a in (points, means, row_scores))
        y = (y - y.mean()) / (y.std() + 1e-9)
        self._best = float(y.max())
        with warnings.catch_warnings(), torch.enable_grad():
            # The points lie outside the unit cube by design, and all scores may be equal.
            warnings.simplefilter("ignore", BotorchWarning)
            warnings.simplefilter("ignore", NumericalWarning)
            self.model = SingleTaskGP(
                z,
                y[:, None],
                likelihood=get_gaussian_likelihood_with_gamma_prior(),
                covar_module=ScaleKernel(CoupledKernel(z, s)),
                outcome_transform=None,
            )
            start = {name: value.clone() for name, value in self.model.state_dict().items()}
            likelihood = ExactMarginalLogLikelihood(self.model.likelihood, self.model)
            try:
                is_fitted = np.isfinite(fit_gpytorch_mll_scipy(likelihood).fval)
            except (NotPSDError, torch.linalg.LinAlgError):
                is_fitted = False
            if not is_fitted:
                self.model.load_state_dict(start)

    def improvement(self, points: np.ndarray) -> np.ndarray:
        """(m, d) -> (m,) EI."""
        return np.exp(self.log_improvement(points))

    def log_improvement(self, points: np.ndarray) -> np.ndarray:
        """(m, d) -> (m,) log EI, for EI = σ·h((μ - y*)/σ) and σ without the noise."""
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore", NumericalWarning)
            batches = torch.tensor(points, dtype=torch.float64)[:, None]  # (m, 1, d)
            return LogExpectedImprovement(self.model, self._best)(batches).numpy()

"""Fit the predictor (section 4.3): full-batch Adam, with the backward pass written out.

With s = ∂L/∂p, h = relu(W x) and [·] the active units,

    ∂L/∂c = Σ_i s_i,   ∂L/∂v = Σ_i s_i h_i,   ∂L/∂W = v ⊙ Σ_i s_i [h_i > 0] x_iᵀ

Shapes as in `predictor`.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from presto_prompt._whitebox.engine.device import runs_kernels
from presto_prompt._whitebox.methods.network.predictor import Fit, Objective, Predictor, Training


def fit(start: Predictor, x: Tensor, objective: Objective, training: Training) -> Predictor:
    """Train every seed from `start`. x: (S, N, D)."""
    return fit_together([Fit(start, x, objective, training)])[0]


def fit_together(fits: Sequence[Fit]) -> list[Predictor]:
    """Fits of one network shape and one `training`, each on its own rows.

    The kernels run them as one batch. Without the kernels they run in turn.
    """
    nets: Sequence[Predictor | None] = [None] * len(fits)
    if runs_kernels(fits[0].x.device):
        from presto_prompt._whitebox.methods.network.fused_fit import fit_fused

        nets = fit_fused(fits)
    return [
        net or fit_float32(each.start, each.x, each.objective, each.training)
        for net, each in zip(nets, fits, strict=True)
    ]


def fit_float32(start: Predictor, x: Tensor, objective: Objective, training: Training) -> Predictor:
    objective = objective.to(x.device)
    x = x[:, objective.rows]
    net = Predictor(start.hidden.clone(), start.output.clone(), start.bias.clone())
    adam = torch.optim.Adam(
        [net.hidden, net.output, net.bias],
        training.learning_rate,
        weight_decay=objective.decay,
        fused=True,
    )
    for step in range(training.steps):
        h = net.activations(x)
        slope = objective.slope(net.read_out(h), training.gamma_at(step)).unsqueeze(2)  # (S, n, 1)
        net.bias.grad = slope.sum(dim=1)
        net.output.grad = h.mT @ slope
        net.hidden.grad = (h.sign_().mul_(slope).mT @ x).mul_(net.output)
        adam.step()
    return net

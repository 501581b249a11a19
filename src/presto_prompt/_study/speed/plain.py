"""The plain ways to do the same work: `generate`, literal equations and autograd."""

from typing import Any

import torch
from torch import Tensor, nn

from presto_prompt._whitebox.engine.prompts import Prompts
from presto_prompt._whitebox.methods.network.predictor import Predictor, Training


@torch.inference_mode()
def generate(network: Any, prompts: Prompts, max_new_tokens: int) -> Tensor:
    """All rows as one left-padded batch -> the new tokens (rows, longest)."""
    longest = max(map(len, prompts.rows))
    padding = torch.tensor([longest - len(row) for row in prompts.rows], device=network.device)
    ids = [[0] * (longest - len(row)) + list(row) for row in prompts.rows]
    return network.generate(
        inputs_embeds=embed(network, prompts, ids),
        attention_mask=(torch.arange(longest, device=network.device) >= padding[:, None]).long(),
        max_new_tokens=max_new_tokens,
        do_sample=False,
    )


def embed(network: Any, prompts: Prompts, ids: list[list[int]]) -> Tensor:
    table = network.get_input_embeddings()
    return prompts.embed(table, torch.tensor(ids, device=network.device))


def pick_covering(features: Tensor, group: Tensor, count: int) -> list[int]:
    """Eq. 5 to 7: every MMD² is summed anew, from a kernel matrix that is kept whole."""
    size, sizes = len(features), torch.bincount(group).tolist()
    distances = torch.cdist(features, features).square()
    bandwidth = distances[torch.ones_like(distances, dtype=torch.bool).triu(1)].median()
    kernel = torch.exp(-distances / (2 * bandwidth)).double()
    within_pool = (kernel.sum() - size) / (size * (size - 1))
    members = {g: (group == g).nonzero()[:, 0] for g, n in enumerate(sizes) if n >= 5}

    def mmd(preimages: list[int]) -> float:
        rows = torch.cat([members[preimage] for preimage in preimages])
        block, n = kernel[rows], len(rows)
        within = (block[:, rows].sum() - n) / (n * (n - 1))
        return max(0.0, float(within + within_pool - 2 * block.mean()))

    picked: list[int] = []
    for _ in range(count):
        left = {g: mmd([*picked, g]) for g in members if g not in picked}
        largest, worst = max(sizes[g] for g in left), max(left.values())
        cover = {g: sizes[g] / largest + (1 - left[g] / worst if worst else 0) for g in left}
        picked.append(max(cover, key=cover.__getitem__))
    return picked


def as_module(net: Predictor) -> nn.Module:
    """The first seed's predictor, as a copy that autograd can train."""
    units, inputs = net.hidden.shape[1:]
    module = nn.Sequential(nn.Linear(inputs - 1, units), nn.ReLU(), nn.Linear(units, 1))
    weights = (net.hidden[0, :, :-1], net.hidden[0, :, -1], net.output[0].T, net.bias[0])
    module.load_state_dict(dict(zip(module.state_dict(), weights, strict=True)))
    return module.to(net.hidden.device)


def fit(module: nn.Module, x: Tensor, scores: Tensor, group: Tensor, training: Training) -> None:
    """Eq. 8 and 9 by autograd, with L_cons as twice each preimage's variance. x: (N, width)."""
    scored = ~scores.isnan()
    tied = ~torch.isin(group, group[scored]) & (torch.bincount(group)[group] >= 2)
    _, segment, sizes = group[tied].unique(return_inverse=True, return_counts=True)
    x, targets = torch.cat((x[scored], x[tied])), scores[scored]
    adam = torch.optim.Adam(module.parameters(), training.learning_rate)
    for step in range(training.steps):
        fitted, free = module(x)[:, 0].split([len(targets), len(segment)])
        means = free.new_zeros(len(sizes)).index_add(0, segment, free) / sizes
        consistency = (2 * (free - means[segment]).square() / (sizes[segment] - 1)).sum()
        loss = (fitted - targets).square().mean()
        adam.zero_grad()
        (loss + training.gamma_at(step) * consistency / len(sizes)).backward()
        adam.step()


def gradients(module: nn.Module, x: Tensor) -> Tensor:
    """(n, parameters): one backward pass per point."""
    parameters = list(module.parameters())
    g = x.new_empty(len(x), sum(parameter.numel() for parameter in parameters))
    for point, row in zip(x, g, strict=True):
        parts = torch.autograd.grad(module(point), parameters)
        torch.cat([part.flatten() for part in parts], out=row)
    return g


def full_sigma(g: Tensor, seen: Tensor, ridge: float) -> Tensor:
    """Eq. 11 from explicit gradients. V is too large to hold, so this too uses Woodbury."""
    g, seen = g.double(), seen.double()
    gram, cross = seen @ seen.T + ridge * torch.eye(len(seen), device=g.device), seen @ g.T
    explained = (cross * torch.linalg.solve(gram, cross)).sum(dim=0)
    return ((g.square().sum(dim=1) - explained) / ridge).sqrt().float()

"""The parts that run the search: initialisation, one fit, one selection, and all of them."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from presto_prompt._search.base import Problem
from presto_prompt._search.race import Race
from presto_prompt._study.speed import plain
from presto_prompt._study.speed.measure import (
    Check,
    Figure,
    matrix_rate,
    peak_memory,
    repeated,
    timed,
)
from presto_prompt._study.speed.workloads import SyntheticPool
from presto_prompt._whitebox.methods.network.coverage import pick_covering
from presto_prompt._whitebox.methods.network.fit import fit
from presto_prompt._whitebox.methods.network.predictor import (
    Objective,
    Predictor,
    Training,
    standardise,
)
from presto_prompt._whitebox.methods.network.uncertainty import Diagonal, Gradients, full_sigma
from presto_prompt._whitebox.methods.presto import Presto

_HIDDEN, _RIDGE, _ROWS = 100, 0.1, 20
_PLAIN_POINTS = 1000


def initialisation(pool: SyntheticPool) -> list[Figure]:
    features, group, device = pool.features, pool.group, pool.features.device
    count = min(40, int((torch.bincount(group) >= 5).sum()) - 1)
    ours, seconds, first = repeated(device, lambda: pick_covering(features, group, count))
    literal, plain_seconds = timed(device, lambda: plain.pick_covering(features, group, count))
    differing = sum(a != b for a, b in zip(ours, literal, strict=True))
    return [
        Figure(
            f"Initialisation, {count} preimages of {len(group):,} points",
            seconds,
            "literal equations",
            plain_seconds,
            [Check("picks that differ", differing, 0)],
            {"first_call_seconds": first},
        )
    ]


def one_fit(pool: SyntheticPool, steps: int) -> list[Figure]:
    scores, x, start = _late_in_a_search(pool)
    training, device = Training(steps), x.device

    def ours() -> Predictor:
        return fit(start, x, Objective(scores, pool.group, consistency=True), training)

    net, seconds, first = repeated(device, ours)
    module, inputs = plain.as_module(start), x[0, :, :-1]
    plain.fit(plain.as_module(start), inputs, scores[0], pool.group, Training(2))
    _, plain_seconds = timed(
        device, lambda: plain.fit(module, inputs, scores[0], pool.group, training)
    )
    difference = Gradients(net, x).mean[0] - module(inputs)[:, 0].detach()
    rows = len(Objective(scores, pool.group, consistency=True).rows)
    rate = 4 * rows * x.shape[2] * _HIDDEN * steps / seconds
    details = {"first_call_seconds": first, "gflops": rate / 1e9}
    if device.type == "cpu":
        details["share_of_matrix_rate"] = rate / matrix_rate(device, torch.float32)
    check = Check("rms difference of predictions", float(difference.square().mean().sqrt()), 0.02)
    work = f"One fit, {steps:,} steps on {rows:,} rows"
    return [Figure(work, seconds, "autograd", plain_seconds, [check], details)]


def selection(pool: SyntheticPool, steps: int) -> list[Figure]:
    scores, x, start = _late_in_a_search(pool)
    net = fit(start, x, Objective(scores, pool.group, consistency=True), Training(min(steps, 50)))
    scored, module, inputs = ~scores.isnan(), plain.as_module(net), x[0, :, :-1]
    sample = inputs[:_PLAIN_POINTS]
    seen, seen_seconds = timed(x.device, lambda: plain.gradients(module, inputs[scored[0]]))
    u = _RIDGE + seen.square().sum(dim=0)
    diagonal = Diagonal(net, _RIDGE)
    diagonal.add(Gradients(net, x), scored)

    def compare(
        rule: str,
        sigma: Callable[[Gradients], Tensor],
        plain_sigma: Callable[[Tensor], Tensor],
        set_up_seconds: float,
    ) -> Figure:
        def ours() -> tuple[int, Tensor]:
            g = Gradients(net, x)
            bound = g.mean + sigma(g)
            return int(bound.masked_fill(scored, -torch.inf).argmax()), bound[0]

        def literal() -> Tensor:
            return module(sample)[:, 0].detach() + plain_sigma(plain.gradients(module, sample))

        (_, bound), seconds, first = repeated(x.device, ours)
        expected, plain_seconds = timed(x.device, literal)
        error = (bound[: len(sample)] - expected).norm() / expected.norm()
        return Figure(
            f"One selection among {len(inputs):,}, {rule}",
            seconds,
            f"per-sample gradients, only {len(sample):,} points",
            set_up_seconds + plain_seconds,
            [Check("relative error of the bound", float(error), 0.005)],
            {"first_call_seconds": first},
        )

    return [
        compare("diagonal", diagonal.sigma, lambda g: (_RIDGE * g**2 / u).sum(1).sqrt(), 0),
        compare(
            "full V",
            lambda g: full_sigma(g, scored, _RIDGE),
            lambda g: plain.full_sigma(g, seen, _RIDGE),
            seen_seconds,
        ),
    ]


def whole_search(
    features: np.ndarray, group: np.ndarray, truth: np.ndarray, steps: int, device: torch.device
) -> list[Figure]:
    """The paper's 165 queries against a target that answers at once. Every fit has new rows."""
    problem = Problem(
        candidates=len(truth), rows=_ROWS, budget=165 * _ROWS, features=features, group=group
    )

    def run() -> int:
        search, batches = Presto(problem, steps=steps), 0
        while trials := search.ask(problem.budget):
            batches += 1
            for trial in trials:
                search.tell(trial, [float(truth[trial.candidate])] * _ROWS)
        return batches - 1

    peak_memory(device)
    fits, seconds = timed(device, run)
    work = f"Whole search of {len(group):,} points, {fits} fits"
    return [Figure(work, seconds, details=peak_memory(device))]


def whole_race(features: np.ndarray, group: np.ndarray, truth: np.ndarray) -> Figure:
    """`auto` at the default cap, against a target that answers at once, on texts of 20 words."""
    rng = np.random.default_rng(0)
    texts = [" ".join(map(str, words)) for words in rng.zipf(1.3, (len(truth), 20)) % 5000]
    table = (rng.random((len(truth), 100)) < truth[:, None]).astype(float)
    problem = Problem(
        candidates=len(truth),
        rows=100,
        budget=1000,
        features=features,
        group=group,
        instructions=texts,
    )

    def run() -> int:
        search, calls = Race(problem), 0
        while trials := search.ask(problem.budget - calls):
            for trial in trials:
                search.tell(trial, table[trial.candidate, list(trial.rows)].tolist())
                calls += len(trial.rows)
        return calls

    calls, seconds = timed(torch.device("cpu"), run)
    return Figure(f"Whole race of {len(group):,} points, {calls:,} calls", seconds)


def _late_in_a_search(pool: SyntheticPool) -> tuple[Tensor, Tensor, Predictor]:
    """The scores (1, N), the standardised features (1, N, D) and the initial weights."""
    scores, features = pool.scores(), pool.features
    start = Predictor.initial(features.shape[1], _HIDDEN, [0], features.device)
    return scores, standardise(features, ~scores.isnan()), start

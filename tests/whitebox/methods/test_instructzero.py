import math
import random
import sys

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.stats import norm
from support.workshop import ScriptedWorkshop, drive

from presto_prompt._errors import InputError
from presto_prompt._whitebox.methods.instructzero import InstructZero

pytest.importorskip("botorch")
pytest.importorskip("cma")

from presto_prompt._whitebox.methods import coupled
from presto_prompt._whitebox.methods.cmaes import CmaEs

QUICK = {"population": 6, "generations": 1}


def matern(a, b, kernel):
    scales = kernel.lengthscale.detach().numpy()
    r = 5**0.5 * cdist(a / scales, b / scales)
    return (1 + r + r**2 / 3) * np.exp(-r)


def test_the_acquisition_is_the_expected_improvement_under_the_coupled_kernel():
    rng = np.random.default_rng(0)
    z, s, new = rng.random((8, 2)), (rng.random((8, 5)) < 0.5) * 1.0, rng.random((6, 2))
    process = coupled.CoupledProcess(z, s.mean(1), s)
    model, kernel = process.model, process.model.covar_module.base_kernel
    noise, constant = model.likelihood.noise.item(), model.mean_module.constant.item()
    assert noise < 1  # The fit starts at the prior's mode, 2.

    inverse = np.linalg.inv(matern(z, z, kernel.on_points) + 1e-4 * np.eye(8))
    near = matern(np.vstack([z, new]), z, kernel.on_points) @ inverse
    k = model.covar_module.outputscale.item() * near @ matern(s, s, kernel.on_scores) @ near.T
    y = (s.mean(1) - s.mean()) / s.mean(1).std(ddof=1)
    gain = k[8:, :8] @ np.linalg.inv(k[:8, :8] + noise * np.eye(8))
    sigma = np.sqrt(np.diag(k[8:, 8:] - gain @ k[:8, 8:]))
    u = (constant + gain @ (y - constant) - y.max()) / sigma
    expected = np.array(
        [norm.logpdf(v) + np.log(sd * shortfall(v)) for v, sd in zip(u, sigma, strict=True)]
    )
    assert process.log_improvement(new) == pytest.approx(expected, rel=1e-3)
    assert process.improvement(new) == pytest.approx(np.exp(expected), rel=1e-2)
    assert np.isfinite(process.log_improvement(np.full((1, 2), 1e3))).all()


def shortfall(u):
    """(uΦ(u) + φ(u)) / φ(u)"""
    return 1 + u * np.exp(norm.logcdf(u) - norm.logpdf(u))


@pytest.mark.parametrize("peak", [[-0.5, 3.0], [-0.5]])
def test_cma_es_climbs_within_the_box_and_puts_the_best_run_first(peak):
    def height(points):
        return -((points - peak) ** 2).sum(1)

    starts = np.full((3, len(peak)), 0.9)
    found = CmaEs(0.8, 30, 10).maximise(height, starts, np.random.default_rng(0))
    assert np.abs(found - np.clip(peak, -1, 1)).max() < 0.1
    assert np.abs(found).max() <= 1
    assert (np.diff(height(found)) < 0).all()


@pytest.fixture
def fits(monkeypatch):
    """What each fit was given. The two acquisitions peak apart, to tell which one was used."""
    given = []

    class Recorder:
        def __init__(self, *arrays):
            given.append(arrays)

        def log_improvement(self, points):
            return -((points + 0.5) ** 2).sum(1)

        def improvement(self, points):
            return -((points - 0.5) ** 2).sum(1)

    monkeypatch.setattr(coupled, "CoupledProcess", Recorder)
    return given


@pytest.mark.parametrize(
    ("options", "batches"), [({}, [40] + [25] * 5), ({"queries": 20}, [5] + [3] * 5)]
)
def test_each_point_costs_a_query_and_each_batch_a_fit(fits, monkeypatch, options, batches):
    monkeypatch.setattr(CmaEs, "maximise", lambda self, function, starts, random: starts)
    workshop = ScriptedWorkshop(write=lambda point: f"Text {point[0] > 0.5}")
    trials = drive(InstructZero(workshop.problem(), **options), lambda text: 0.5)
    assert ([len(points) for points in workshop.decoded], len(trials)) == (batches, 2)
    assert [len(fit[0]) for fit in fits] == np.cumsum(batches)[:-1].tolist()
    assert (workshop.decoded[0] == workshop.points(batches[0])).all()


@pytest.mark.parametrize(("log_ei", "peak"), [(True, -0.5), (False, 0.5)])
def test_the_next_point_is_the_acquisitions_maximum(fits, log_ei, peak):
    workshop = ScriptedWorkshop(write=str)
    drive(InstructZero(workshop.problem(), queries=3, initial=2, log_ei=log_ei), lambda text: 0.5)
    assert workshop.decoded[1][0] == pytest.approx([peak, peak], abs=0.1)


def test_cma_es_starts_from_the_best_points(fits):
    workshop = ScriptedWorkshop(write=lambda point: str(point[0]))
    search = InstructZero(workshop.problem(), queries=20, initial=10, step_size=1e-6, **QUICK)
    drive(search, lambda text: 0.9 * min(1, float(text)))
    first, second = workshop.decoded[:2]
    assert np.sort(second[:, 0]) == pytest.approx(np.sort(first[:, 0])[-2:], abs=1e-4)


def test_an_outage_is_left_out_of_the_fit_and_an_unusable_text_is_a_zero(fits):
    texts = iter(["lost", "gap", "forbidden", "whole", "last"])
    scores = {"lost": math.nan, "gap": [0.2, math.nan, 0.6], "whole": 0.7, "last": 0.1}
    workshop = ScriptedWorkshop(write=lambda point: next(texts))
    drive(InstructZero(workshop.problem(rows=3), queries=5, initial=4, **QUICK), scores.get)
    ((points, means, row_scores),) = fits
    assert (points == workshop.points(4)[1:]).all()
    assert means == pytest.approx([0.4, 0, 0.7])
    assert np.sort(row_scores) == pytest.approx(np.array([[0.2, 0.4, 0.6], [0] * 3, [0.7] * 3]))


def test_a_failed_fit_keeps_its_starting_values(monkeypatch):
    def fail(likelihood):
        likelihood.likelihood.noise = 50.0
        raise coupled.NotPSDError

    monkeypatch.setattr(coupled, "fit_gpytorch_mll_scipy", fail)
    process = coupled.CoupledProcess(np.eye(2), np.array([0.0, 1.0]), np.eye(2))
    assert process.model.likelihood.noise.item() == pytest.approx(2)


@pytest.mark.filterwarnings("error")
def test_a_search_leaves_no_file_and_the_global_generators_alone(tmp_path, monkeypatch, capsys):
    def states():
        return random.getstate(), str(np.random.get_state()), torch.get_rng_state().tolist()

    monkeypatch.chdir(tmp_path)
    before, workshop = states(), ScriptedWorkshop(write=lambda point: str(point[0] > 0.5))
    search = InstructZero(workshop.problem(rows=2), queries=5, initial=4, generations=2)
    drive(search, lambda text: float(text == "True"))
    assert [len(points) for points in workshop.decoded] == [4, 1]
    assert (states(), list(tmp_path.iterdir()), capsys.readouterr().out) == (before, [], "")


def test_a_missing_package_comes_with_its_install_command(monkeypatch):
    monkeypatch.delitem(sys.modules, CmaEs.__module__)
    monkeypatch.setitem(sys.modules, "cma", None)
    with pytest.raises(InputError, match=r'pip install "botorch.*" "cma'):
        InstructZero(ScriptedWorkshop().problem())

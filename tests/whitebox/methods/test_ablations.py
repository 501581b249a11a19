"""The options behind the paper's tables 8 and 14."""

import numpy as np
import pytest

from presto_prompt._errors import InputError
from presto_prompt._search.base import Problem
from presto_prompt._whitebox.methods import neural
from presto_prompt._whitebox.methods.network.predictor import Training
from presto_prompt._whitebox.methods.preimages import thinned
from presto_prompt._whitebox.methods.presto import Presto

GROUP = np.arange(96) % 12
FEATURES = np.random.default_rng(0).normal(size=(96, 4))


def run(**options):
    problem = Problem(candidates=12, rows=2, budget=100, features=FEATURES, group=GROUP)
    search, trials = Presto(problem, queries=8, initial=3, steps=3, hidden=4, **options), []
    while batch := search.ask(100):
        for trial in batch:
            search.tell(trial, [trial.candidate / 12] * 2)
        trials += batch
    return trials


@pytest.mark.parametrize(("keep", "sizes"), [(0.07, [7, 1]), (0.5, [50, 3]), (1, [100, 5])])
def test_a_preimage_keeps_its_share_and_the_rest_stand_alone(keep, sizes):
    group = np.repeat([0, 1], [100, 5])
    preimage = thinned(group, keep, np.random.default_rng(0).permutation(105))
    assert not set(preimage[:100]) & set(preimage[100:])
    assert [np.bincount(part).max() for part in (preimage[:100], preimage[100:])] == sizes
    assert len(set(preimage)) == 2 + 105 - sum(sizes)


def test_keeping_nothing_is_the_search_without_the_components():
    """Under the full V: the diagonal U reads the preimages even with the components off."""
    vanilla = run(uncertainty="full", sharing=False, coverage=False, consistency=False)
    assert run(uncertainty="full", keep=0) == vanilla != run(uncertainty="full")


def test_scores_and_consistency_reach_only_the_kept(monkeypatch):
    fits, fit_together = [], neural.fit_together
    monkeypatch.setattr(neural, "fit_together", lambda f: fits.extend(f) or fit_together(f))
    run(keep=0.75)
    first = fits[0].objective
    assert ((first.error_weight > 0).sum(), (first.spread_weight > 0).sum()) == (3 * 6, 9 * 6)


@pytest.mark.parametrize("keep", [-0.1, 50])
def test_keep_is_a_share(keep):
    with pytest.raises(InputError, match="from 0 to 1"):
        run(keep=keep)


def test_no_warmup_is_no_schedule():
    assert [Training(gamma=0.1, warmup=0).gamma_at(step) for step in (0, 999)] == [0.1, 0.1]

"""A small seeded run of simulation-based calibration, and proof that it can fail."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayesd.ir.expr import ZERO
from bayesd.rewrite import coordinates
from benchmarks.calibration import FALSE_ALARM, calibrate, rank, uniformity
from benchmarks.calibration_cases import CASES


def faults(case):
    return calibrate(case, case.small).faults()


@pytest.mark.parametrize("name", CASES)
def test_ranks_are_uniform(name):
    assert faults(CASES[name]) == []


def test_it_fails_when_a_jacobian_is_removed(monkeypatch):
    # The posterior stays proper and easy to sample, so nothing but calibration can tell that it is wrong.
    case = replace(CASES["gamma_poisson"], method="nuts", note="", small=80, settings={"method": "nuts"})
    assert faults(case) == []
    constrain = coordinates.constrain
    monkeypatch.setattr(coordinates, "constrain", lambda *arguments: (constrain(*arguments)[0], ZERO))
    (fault,) = faults(case)
    assert "not uniform" in fault


def test_only_the_log_likelihood_exposes_a_fit_that_ignores_the_data():
    case = replace(CASES["beta_binomial"], settings={"prior_only": True})
    result = calibrate(case, case.small)
    failed = [name for name, ranks in result.ranks.items() if min(uniformity(np.array(ranks)).values()) < FALSE_ALARM]
    assert failed == ["the log likelihood"]


def test_an_error_or_another_engine_is_a_fault():
    case = replace(CASES["gamma_poisson"], small=1)
    assert "replicate(CASES['gamma_poisson'], 0, 0)" in faults(replace(case, code="y ~"))[0]
    assert faults(replace(case, method="smc")) == ["only 0 of 1 fits used the engine that this case is for"]


def test_ranks_of_discrete_values_are_uniform():
    rng = np.random.default_rng(0)
    ranks = rank(rng.poisson(0.5, 20_000), rng.poisson(0.5, (5, 20_000)), rng)
    assert min(uniformity(ranks).values()) > FALSE_ALARM


@pytest.mark.parametrize(("test", "shift", "scale"), [("location", 0.2, 1), ("spread", 0, 1.15), ("spread", 0, 0.85)])
def test_a_small_error_shows_in_a_large_run(test, shift, scale):
    ranks = stats.norm.cdf(np.random.default_rng(0).normal(size=2000), shift, scale)
    assert uniformity(ranks)[test] < 1e-7

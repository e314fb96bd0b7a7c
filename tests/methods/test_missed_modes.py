"""Posteriors whose main mode lies far from where the chains start."""

import numpy as np
import pytest
from scipy import stats

import bayesd
from bayesd.methods.scouting import MISSED_MODE
from tests.methods.running import quadrature
from tests.oracle import assert_moments

# With one more observation, a cluster has some 100,000 times the mass of the other.
CLUSTERS = "y ~ cauchy(m, 0.05); m ~ normal(0, 20); "
HIERARCHY = "v ~ normal(u, 1); u[1:30] ~ normal(0, s); s ~ half_normal(1)"
COUNT = "k ~ binomial(N, 0.5); N ~ poisson(10)"
DATA = {"v": np.random.default_rng(0).normal(size=30), "k": 4}


@pytest.mark.parametrize("rest", [HIERARCHY, COUNT])
def test_a_distant_mode_counts_only_if_it_has_mass(rest):
    missed = bayesd.fit(CLUSTERS + rest, DATA | {"y": [0.0] * 6 + [24.0] * 7}, {"seed": 1})
    assert missed.report.diagnostics.problems == [MISSED_MODE]
    found = bayesd.fit(CLUSTERS + rest, DATA | {"y": [0.0] * 7 + [24.0] * 6}, {"seed": 1})
    assert found.report.diagnostics.reliable


def test_data_that_contradict_a_heavy_tailed_prior():
    posterior = bayesd.fit("y ~ normal(m, 3); m ~ student_t(30, 0, 0.3)", {"y": 48.0}, {"seed": 1})
    mean, sd, _ = quadrature(lambda m: stats.t.logpdf(m / 0.3, 30) + stats.norm.logpdf(48, m, 3), -20, 80)
    assert posterior.report.diagnostics.reliable
    assert_moments(posterior, "m", mean, sd)


def test_a_mixture_prior_on_a_normal_mean():
    code = "y ~ normal(m, 10); m ~ mixture([0.5, 0.5], normal(0, 1), normal(30, 1))"
    posterior = bayesd.fit(code, {"y": 16.0}, {"seed": 1})
    mean, sd, _ = quadrature(lambda m: np.logaddexp(-(m**2) / 2, -((m - 30) ** 2) / 2) - (m - 16) ** 2 / 200, -10, 40)
    assert posterior.report.diagnostics.reliable
    assert_moments(posterior, "m", mean, sd)


def test_the_neck_of_a_funnel_is_no_mode():
    rng, group = np.random.default_rng(1), np.arange(300) % 30
    code = "y ~ student_t(4, a[g], 1); a[1:30] ~ normal(m, t); m ~ normal(0, 5); t ~ half_cauchy(2)"
    data = {"y": rng.normal(size=30)[group] + rng.normal(size=300), "g": group + 1}
    assert bayesd.fit(code, data, {"seed": 1}).report.diagnostics.reliable


def test_laplace_at_the_lesser_mode_is_unreliable():
    code = "y ~ normal(m, 3); m ~ student_t(30, 0, 0.3)"
    posterior = bayesd.fit(code, {"y": 48.0}, {"seed": 1, "method": "laplace"})
    assert MISSED_MODE in posterior.report.diagnostics.problems


@pytest.mark.parametrize("seed", [4, 5])
def test_a_count_with_two_distant_values(seed):
    """A fifth of the mass is at 10 and the rest at 30. With the first seed every chain goes to 30."""
    posterior = bayesd.fit("y ~ normal((k - 20)^2, 3); k ~ poisson(21)", {"y": 100}, {"seed": seed})
    assert not posterior.report.diagnostics.reliable

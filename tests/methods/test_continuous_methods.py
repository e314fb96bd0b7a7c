"""Metropolis, SMC and Laplace against closed forms and quadrature."""

import numpy as np
import pytest
from scipy import stats

from bayesd.engines.clock import Clock, OutOfTime
from bayesd.engines.metropolis.sample import precompile
from bayesd.engines.moves.mixture import fit_mixture
from bayesd.engines.moves.walk import walk
from bayesd.errors import InputError, LimitError
from tests.methods.running import fit_by, quadrature
from tests.oracle import assert_moments

ALL = ["metropolis", "smc", "laplace"]
COUNTS = "k ~ poisson(rate); rate ~ gamma(2, 1)", {"k": [1, 0, 2]}
TWO_MODES = "y ~ normal(theta^2, 0.2); theta ~ normal(1.5, 3)", {"y": 25.0}


def assert_own_evidence(posterior, exact):
    found = posterior.recipe["engine"]["evidence"]
    assert found["reliable"]
    assert abs(found["log_evidence"] - exact) < 4 * found["error"] < 0.1


@pytest.mark.parametrize("method", ALL)
def test_skewed_posterior_on_the_half_line(method):
    posterior = fit_by(method, *COUNTS)
    assert posterior.report.diagnostics.reliable
    assert_moments(posterior, "rate", 5 / 4, 5**0.5 / 4)
    if method != "metropolis":
        assert_own_evidence(posterior, np.log(24 / 4**5 / 2))


@pytest.mark.parametrize("method", ALL)
def test_collinear_regression_on_unequal_scales(method):
    rng = np.random.default_rng(0)
    design, scales = np.c_[np.ones(20), 1e4 + rng.normal(size=20), 1e-5 * rng.normal(size=20)], [1e3, 1, 1e5]
    y = design @ [300, -0.2, 2e5] + rng.normal(size=20)
    posterior = fit_by(method, "y ~ normal(X @ b, 1); b ~ normal(0, s)", {"y": y, "X": design, "s": scales})
    inverse = np.linalg.pinv(np.vstack([design * scales, np.eye(3)])) * np.c_[scales]
    assert posterior.report.diagnostics.reliable
    for k in range(3):
        assert_moments(posterior, f"b[{k + 1}]", inverse[k, :20] @ y, np.linalg.norm(inverse[k]))


@pytest.mark.parametrize("method", ALL)
def test_hierarchy(method):
    y = np.array([2.8, 0.8, -3.3, 4.7, -1.1, 0.1])
    posterior = fit_by(method, "y ~ normal(a, 1); a[1:6] ~ normal(0, tau); tau ~ gamma(4, 2)", {"y": y})
    mean, sd, evidence = quadrature(
        lambda t: stats.gamma.logpdf(t, 4, scale=0.5) + stats.norm.logpdf(y[:, None], 0, np.hypot(1, t)).sum(0), 0, 20
    )
    assert_moments(posterior, "tau", mean, sd)
    if method != "metropolis":
        assert_own_evidence(posterior, evidence)


@pytest.mark.parametrize("method", ["metropolis", "smc"])
def test_step_at_an_unknown_threshold(method):
    x = np.linspace(0, 10, 30)
    y = (x > 6) + np.random.default_rng(1).normal(size=30)
    posterior = fit_by(method, "y ~ normal(x > c, 1); c ~ uniform(0, 10)", {"x": x, "y": y})
    mean, sd, _ = quadrature(lambda c: -0.5 * ((y[:, None] - (x[:, None] > c)) ** 2).sum(0), 0, 10)
    assert posterior.report.diagnostics.reliable
    assert_moments(posterior, "c", mean, sd)


def test_smc_reaches_the_tail_of_a_hierarchy_with_strong_data():
    y = np.array([2.8, 0.8, -7.3, 4.7, -1.1, 6.1])
    posterior = fit_by("smc", "y ~ normal(a, 0.01); a[1:6] ~ normal(0, tau); tau ~ gamma(4, 1)", {"y": y})
    mean, sd, evidence = quadrature(
        lambda t: stats.gamma.logpdf(t, 4) + stats.norm.logpdf(y[:, None], 0, np.hypot(0.01, t)).sum(0), 0, 40
    )
    assert_moments(posterior, "tau", mean, sd)
    assert_own_evidence(posterior, evidence)


def test_metropolis_reports_chains_in_separate_modes():
    posterior = fit_by("metropolis", "y ~ normal(t^2, 0.02); t ~ normal(0, 1)", {"y": 0.5}, chains=12, draws=300)
    assert posterior.report.diagnostics.max_rhat > 1.1


def test_smc_weighs_distant_modes():
    posterior = fit_by("smc", *TWO_MODES)
    mean, sd, evidence = quadrature(lambda t: stats.norm.logpdf(25, t * t, 0.2) + stats.norm.logpdf(t, 1.5, 3), -6, 6)
    assert posterior.report.diagnostics.reliable
    assert_moments(posterior, "theta", mean, sd)
    assert_own_evidence(posterior, evidence)


def test_smc_weighs_eight_modes():
    posterior = fit_by("smc", "y ~ normal(t^2, 0.3); t[1:3] ~ normal(1, 3)", {"y": [9.0] * 3})
    mean, sd, evidence = quadrature(lambda t: stats.norm.logpdf(9, t * t, 0.3) + stats.norm.logpdf(t, 1, 3), -6, 6)
    assert_moments(posterior, "t[2]", mean, sd)
    assert_own_evidence(posterior, 3 * evidence)


def test_laplace_says_that_it_misses_a_mode():
    assert "smc" in fit_by("laplace", *TWO_MODES).report.diagnostics.problems[0]


def test_laplace_says_that_a_ring_is_not_normal():
    code = "y ~ normal(a^2 + b^2, 0.1); a ~ normal(0.5, 3); b ~ normal(0, 3)"
    assert "Pareto k" in fit_by("laplace", code, {"y": 9}).report.diagnostics.problems[-1]


@pytest.mark.parametrize("method", ["smc", "laplace"])
def test_evidence_under_a_flat_prior_far_from_zero(method):
    posterior = fit_by(method, "y ~ normal(mu, 2); mu ~ flat()", {"y": 1e6})
    assert_moments(posterior, "mu", 1e6, 2)
    assert_own_evidence(posterior, 0.0)


def test_smc_when_the_data_contradict_the_prior():
    posterior = fit_by("smc", "y ~ normal(mu, 1); mu ~ normal(0, 1)", {"y": 200})
    assert_moments(posterior, "mu", 100, 0.5**0.5)
    assert_own_evidence(posterior, stats.norm.logpdf(200, 0, 2**0.5))


@pytest.mark.parametrize("method", ALL)
@pytest.mark.parametrize(
    "code", ["y ~ poisson(exp(a + b)); a ~ flat(); b ~ flat()", "y ~ bernoulli(inv_logit(a)); a ~ flat()"]
)
def test_improper_posterior_is_not_reliable(method, code):
    assert not fit_by(method, code, {"y": [1, 1, 1]}).report.diagnostics.reliable


@pytest.mark.parametrize("method", ALL)
def test_chains_and_draws_are_as_asked(method):
    assert fit_by(method, *COUNTS, chains=5, draws=7, warmup=0).values.shape == (1, 5, 7)


@pytest.mark.parametrize(
    ("method", "rounds"), [("metropolis", 400), ("metropolis", 1800), ("smc", 4000), ("laplace", 1500), ("abc", 9)]
)
def test_a_fit_cut_short_by_time_is_replayed(method, rounds, monkeypatch):
    grant = Clock.grant

    def run_out(clock):
        if clock.rounds >= rounds:
            clock.expired = True
            raise OutOfTime
        return min(grant(clock), 7)

    with monkeypatch.context() as patch:
        patch.setattr(Clock, "grant", run_out)
        first = fit_by(method, *COUNTS)
    assert first.recipe["engine"]["stopped_at"] >= rounds
    assert not first.report.diagnostics.reliable
    np.testing.assert_array_equal(fit_by(method, *COUNTS, replay=first.recipe["engine"]).values, first.values)


@pytest.mark.parametrize("method", ALL)
def test_the_statement_with_no_density_is_named(method):
    with pytest.raises(InputError, match="line 2"):
        fit_by(method, "s ~ gamma(2, 1)\ny ~ normal(0, -1 - s)", {"y": 1})


def test_too_many_parameters_are_refused():
    with pytest.raises(LimitError, match="nuts"):
        fit_by("smc", "y ~ normal(sum(b), 1); b[1:300] ~ normal(0, 1)", {"y": 1})


def test_precompile_covers_the_native_loop():
    precompile()
    fit_by("metropolis", *COUNTS, draws=4)
    assert len(walk.signatures) == 1


def test_mixture_finds_the_clusters_and_matches_scipy():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(900, 2)) @ [[1, 0.8], [0, 0.3]] + rng.choice([-40, 0, 40], (900, 1))
    mixture = fit_mixture(points)
    np.testing.assert_allclose(np.sort(mixture.centres[:, 0]), [-40, 0, 40], atol=4 / 300**0.5)
    expected = sum(
        share * stats.multivariate_t(centre, axes.T @ axes, df=mixture.freedom).pdf(points)
        for share, centre, axes in zip(mixture.shares, mixture.centres, mixture.axes, strict=True)
    )
    np.testing.assert_allclose(mixture.log_density(points), np.log(expected), rtol=1e-10)

"""Whole fits against closed forms and quadrature."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from bayesd import Settings, fit, restore
from bayesd.errors import InputError
from tests.oracle import assert_evidence, assert_moments

RNG = np.random.default_rng(11)
NUTS = Settings(method="nuts", seed=1)


def sampled(code, data, settings=NUTS):
    posterior = fit(code, data, settings)
    assert posterior.report.diagnostics.reliable, posterior.report.diagnostics.problems
    return posterior


def by_quadrature(log_density, grid):
    """The log of the integral, the mean and the sd."""
    logs = np.array([log_density(x) for x in grid])
    weights = np.exp(logs - logs.max())
    mass, first, second = (integrate.simpson(weights * grid**k, x=grid) for k in range(3))
    return np.log(mass) + logs.max(), first / mass, np.sqrt(second / mass - (first / mass) ** 2)


@pytest.mark.parametrize("noise", [0.05, 1.0, 20.0], ids=["strong data", "middling data", "weak data"])
def test_a_hierarchy_written_centred(noise):
    y = np.random.default_rng(1).normal(0, np.hypot(1, noise), 10)
    code = "y ~ normal(theta, noise); theta[1:10] ~ normal(0, tau); tau ~ half_normal(2)"
    posterior = sampled(code, {"y": y, "noise": noise})
    evidence, mean, sd = by_quadrature(
        lambda tau: stats.norm.logpdf(y, 0, np.hypot(tau, noise)).sum() + stats.halfnorm.logpdf(tau, scale=2),
        np.linspace(0, 12, 2001),
    )
    assert_moments(posterior, "tau", mean, sd)
    assert_evidence(posterior, evidence)


def test_a_local_level_model_with_gaps():
    y = np.cumsum(RNG.normal(0, 0.3, 80)) + RNG.normal(0, 0.5, 80)
    y[[7, 40]] = np.nan
    code = "y ~ normal(h, 0.5); h[1] ~ normal(0, s); for t in 2:80 { h[t] ~ normal(h[t-1], s) }; s ~ gamma(2, 4)"
    posterior, seen = sampled(code, {"y": y}), np.flatnonzero(~np.isnan(y))
    walk = np.minimum.outer(seen, seen) + 1
    evidence, mean, sd = by_quadrature(
        lambda s: (
            stats.multivariate_normal(cov=s**2 * walk + 0.25 * np.eye(78)).logpdf(y[seen])
            + stats.gamma.logpdf(s, 2, scale=0.25)
        ),
        np.linspace(0.01, 1.2, 201),
    )
    assert_moments(posterior, "s", mean, sd)
    assert_evidence(posterior, evidence)
    assert posterior.draws(["y"]).names == ["y[8]", "y[41]"]


def test_a_missing_value_that_later_ones_depend_on():
    code = "for t in 2:3 { y[t] ~ normal(0.5 * y[t-1], 1) }"
    posterior = sampled(code, {"y": [2.0, None, 1.0]})
    assert_moments(posterior, "y[2]", 1.5 / 1.25, 1.25**-0.5)
    assert_evidence(posterior, stats.norm.logpdf(1, 0.5, 1.25**0.5))


def test_a_row_that_is_partly_missing():
    posterior = sampled(
        "y ~ multi_normal([0, 0], [[1, 0.8], [0.8, 1]])", {"y": [[1.0, None], [None, None], [0.2, 0.1]]}
    )
    assert_moments(posterior, "y[1,2]", 0.8, 0.6)
    assert_moments(posterior, "y[2,1]", 0, 1)


def test_an_observation_narrows_a_parameter():
    posterior = sampled("y ~ uniform(0, theta); theta ~ pareto(1, 3)", {"y": [2.5, 0.3, 4.0, 1.1, 0.7, 3.3]})
    assert_moments(posterior, "theta", stats.pareto.mean(9, scale=4), stats.pareto.std(9, scale=4))
    assert_evidence(posterior, np.log(3 / 9 * 4.0**-9))


def test_a_simplex_and_a_prediction():
    posterior = sampled(
        "k ~ multinomial(p); p ~ dirichlet([1, 2, 3]); next ~ categorical(p); third = next == 3", {"k": [4, 0, 2]}
    )
    assert posterior.report.predicted == ["next"]
    assert_moments(posterior, "p[1]", stats.beta.mean(5, 7), stats.beta.std(5, 7))
    assert_moments(posterior, "third", 5 / 12, np.sqrt(35) / 12)
    assert_evidence(posterior, stats.dirichlet_multinomial.logpmf([4, 0, 2], [1, 2, 3], 6))


def test_a_covariance_matrix():
    y = RNG.normal(size=(20, 2)) @ [[1, 0.5], [0, 2]]
    posterior = sampled("y ~ multi_normal([0, 0], S); S ~ inv_wishart(4, identity(2))", {"y": y})
    exact = stats.invwishart(24, np.eye(2) + y.T @ y)
    assert_moments(posterior, "S[2,1]", exact.mean()[1, 0], np.sqrt(exact.var()[1, 0]))
    gammas = special.multigammaln(12, 2) - special.multigammaln(2, 2)
    assert_evidence(posterior, gammas - 20 * np.log(np.pi) - 12 * np.linalg.slogdet(exact.scale)[1])


def test_a_correlation_matrix_is_not_judged_on_its_diagonal():
    y = RNG.normal(size=(15, 2)) @ [[1, 0.6], [0, 0.8]]
    posterior = sampled("y ~ multi_normal([0, 0], R); R ~ lkj(2, 2)", {"y": y})
    evidence, mean, sd = by_quadrature(
        lambda r: stats.multivariate_normal(cov=[[1, r], [r, 1]]).logpdf(y).sum() + np.log(0.75 * (1 - r * r)),
        np.linspace(-0.995, 0.995, 801),
    )
    assert_moments(posterior, "R[1,2]", mean, sd)
    assert_evidence(posterior, evidence)
    assert [row.sd for row in posterior.report.summary][::3] == [0, 0]


def test_an_angle_across_the_seam():
    y = np.array([3.0, -3.1, 2.9, -2.8])
    posterior = sampled("y ~ von_mises(mu, 4); mu ~ circular_uniform()", {"y": y})
    (row,), resultant = posterior.report.summary, np.exp(1j * y).sum()
    assert abs(np.angle(np.exp(1j * row.mean) / resultant)) < 4 * row.mcse
    assert_evidence(posterior, np.log(special.i0(4 * abs(resultant)) / (2 * np.pi * special.i0(4)) ** 4))


@pytest.mark.parametrize("unit", [1e-12, 1e9])
def test_the_units_do_not_matter(unit):
    y = unit * np.random.default_rng(2).normal(3, 1, 30)
    posterior = sampled("y ~ normal(mu, sigma); mu ~ flat(); sigma ~ jeffreys()", {"y": y})
    assert_moments(posterior, "mu", y.mean(), stats.t.std(29, scale=stats.sem(y)))


def test_the_prior_alone():
    posterior = fit(
        "y ~ normal(m, 1); m ~ normal(t, 1); t ~ normal(2, 1)", {"y": 50}, Settings(prior_only=True, seed=1)
    )
    assert_moments(posterior, "m", 2, np.sqrt(2))


def test_a_parameter_that_nothing_informs_makes_the_posterior_improper():
    report = fit("y ~ normal(m, 1); m ~ flat(); loose ~ flat()", {"y": 1}, Settings(max_seconds=3, draws=100)).report
    assert not report.diagnostics.reliable
    assert any("`loose`" in problem and "improper" in problem for problem in report.diagnostics.problems)


def test_starting_values_choose_a_mode():
    code, data = "y ~ normal(m^2, 0.1); m ~ normal(0, 5)", {"y": 16}
    assert (fit(code, data, NUTS.model_copy(update={"init": {"m": -4}})).values < 0).all()
    with pytest.raises(InputError, match="not a parameter"):
        fit(code, data, Settings(init={"mu": 1}))


def test_replaying_and_restoring_give_the_same_draws():
    code, data = (
        "y ~ poisson(exp(u)); u[1:3] ~ normal(0, s); s ~ gamma(2, 2); new ~ normal(0, s); d = u * s",
        {"y": [1, 5, 2]},
    )
    first = fit(code, data, NUTS)
    np.testing.assert_array_equal(fit(code, data, NUTS, replay=first.recipe).values, first.values)
    restored = restore(code, data, NUTS, first.values, first.recipe)
    np.testing.assert_array_equal(restored.draws(["d[2]"]).values[0], first.values[1] * first.values[3])
    assert restored.summary() == first.report.summary

"""The curves of the `posterior` plot, against SciPy's densities."""

import numpy as np
import pytest
from scipy import stats

import bayesd
from bayesd.plots import plot
from bayesd.plots.laws import Span, from_draws
from bayesd.plots.marginals import marginals
from bayesd.progress import unwatched
from tests.plots.reading import bars, curve, words


def drawn(code, data, vars=None, **settings):
    return marginals(bayesd.fit(code, data, bayesd.Settings(seed=1, **settings)), vars, unwatched)


def test_a_conjugate_model_has_three_exact_curves():
    figure = drawn("r ~ binomial(n, p); p ~ beta(12, 20)", {"r": 55, "n": 91})
    for name, law in {"posterior": (67, 56), "prior": (12, 20), "likelihood, rescaled": (56, 37)}.items():
        x, heights = curve(figure, name)
        np.testing.assert_allclose(heights, stats.beta.pdf(x, *law), atol=0.04)
        assert x[0] < stats.beta.ppf(0.01, *law) and stats.beta.ppf(0.99, *law) < x[-1]


def test_a_long_likelihood_is_traced_from_few_points():
    y = np.random.default_rng(0).normal(3, 1, 200_000)
    x, heights = curve(drawn("y ~ normal(mu, 1); mu ~ normal(0, 1)", {"y": y}), "likelihood, rescaled")
    exact = stats.norm.pdf(x, y.mean(), y.size**-0.5)
    np.testing.assert_allclose(heights, exact, atol=0.02 * exact.max())


def test_a_prior_with_no_name_is_its_own_density():
    code = "y ~ normal(0, s); s ~ truncated(student_t(3, 0, 2), lower=0)"
    x, heights = curve(drawn(code, {"y": [1.0, -2.0]}), "prior")
    np.testing.assert_allclose(heights, 2 * stats.t.pdf(x, 3, 0, 2), rtol=1e-6)


def test_a_hierarchical_prior_is_the_marginal_one():
    code = "y ~ normal(theta, 1); theta[1:2] ~ normal(mu, 3); mu ~ normal(1, 4)"
    x, heights = curve(drawn(code, {"y": [1.0, 2.0]}, ["theta[2]"]), "prior")
    np.testing.assert_allclose(heights, stats.norm.pdf(x, 1, 5), rtol=0.15)


def test_improper_priors_are_marked_or_left_out():
    fit = bayesd.fit("y ~ normal(mu, 1); mu ~ flat(); twice = 2 * mu", {"y": [1.0, 2.0]})
    said = words(plot(fit, "posterior"))
    assert "prior, rescaled" in said and "No prior is drawn for twice" in said


def test_a_discrete_parameter_has_bars_of_its_probabilities():
    figure = drawn("y ~ binomial(N, 0.3); N ~ binomial(30, 0.5)", {"y": 6})
    n, _, tops = bars(dict(figure.keys)["posterior"])
    np.testing.assert_allclose(tops, stats.binom.pmf(n.round() - 6, 24, 0.35 / 0.85), atol=1e-9)
    n, chances = dict(figure.keys)["prior"].get_data()
    np.testing.assert_allclose(chances, stats.binom.pmf(n, 30, 0.5))


def test_an_angle_is_not_cut_at_pi():
    x, heights = curve(drawn("a ~ von_mises(3.1, 9)", {}, prior_only=True), "prior")
    assert x[0] < np.pi - 0.5 and np.pi + 0.5 < x[-1]
    np.testing.assert_allclose(heights, stats.vonmises.pdf(x, 9, 3.1), rtol=1e-6)


@pytest.mark.parametrize(
    "law", [stats.norm(1e6, 1e-3), stats.expon(), stats.uniform(), stats.cauchy(), stats.lognorm(3), stats.poisson(5e3)]
)
def test_a_smoothed_curve_is_near_the_truth_and_shows_the_body(law):
    found = from_draws(law.rvs(4000, random_state=1).astype(float))
    span = Span(*found.reach, log=found.skewed)
    assert not found.atoms.size and law.cdf(span.high) - law.cdf(span.low) > 0.93
    assert np.abs(np.cumsum(found.masses(span)) - (law.cdf(span.edges[1:]) - law.cdf(span.low))).max() < 0.035
    assert np.ptp(np.searchsorted(span.edges, law.ppf([0.25, 0.75]))) > span.cells / 16


def test_a_bound_keeps_its_height():
    span = Span(0, 5)
    masses = from_draws(np.random.default_rng(1).exponential(size=40_000)).masses(span)
    assert masses[0] / span.edges[1] > 0.85  # Without reflection it would be under a half.


def test_narrow_modes_stay_narrow_though_draws_repeat():
    rng = np.random.default_rng(1)
    draws = (rng.normal(0, 0.1, 2000) + rng.choice([-2, 2], 2000)).repeat(2)
    span = Span(-2.5, 2.5)
    assert from_draws(draws).masses(span)[abs(abs(span.points) - 2) < 0.2].sum() > 0.9


def test_a_spike_is_kept_apart_from_the_curve_but_a_stuck_chain_makes_none():
    rng = np.random.default_rng(1)
    found = from_draws(np.r_[np.zeros(1200), rng.normal(0, 1, 2800)])
    assert (found.atoms.tolist(), found.chances.tolist()) == ([0], [0.3])
    assert found.masses(Span(-6, 6)).sum() == pytest.approx(0.7)
    assert not from_draws(rng.normal(size=1000).repeat(rng.geometric(0.25, 1000))).atoms.size

"""Modes and their standard errors against closed forms."""

import numpy as np
import pytest
from scipy import optimize, stats

from bayesd import Settings, fit
from bayesd.answers.mode import mode


def modes(code, data, **settings):
    found = mode(fit(code, data, Settings(seed=1, draws=300, **settings)))
    return *({row.name: row for row in rows} for rows in (found.posterior_mode, found.maximum_likelihood)), found.notes


def assert_row(row, estimate, se):
    assert row.estimate == pytest.approx(estimate, abs=1e-6 * se)
    assert row.se == pytest.approx(se, rel=1e-5)
    assert (row.lower, row.upper) == pytest.approx(stats.norm.interval(0.95, row.estimate, row.se))


def test_no_jacobian_moves_the_mode():
    peak, likeliest, notes = modes("r ~ binomial(20, p); p ~ beta(3, 5); odds = p / (1 - p)", {"r": 4})
    assert_row(peak["p"], 6 / 26, (6 * 20 / 26**3) ** 0.5)
    assert_row(likeliest["p"], 0.2, (0.16 / 20) ** 0.5)
    assert_row(likeliest["odds"], 0.25, (0.16 / 20) ** 0.5 / 0.64)
    assert not notes


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e4)])
def test_regression_is_least_squares_at_any_scale(unit, origin):
    rng = np.random.default_rng(0)
    x = origin + rng.normal(size=25)
    y = unit * (1 + 2 * (x - origin) + rng.normal(size=25))
    _, likeliest, _ = modes("y ~ normal(a + b * x, s); a ~ flat(); b ~ flat(); s ~ jeffreys()", {"x": x, "y": y})
    line = stats.linregress(x, y)
    sigma = np.std(y - line.intercept - line.slope * x)
    assert_row(likeliest["a"], line.intercept, line.intercept_stderr * (23 / 25) ** 0.5)
    assert_row(likeliest["b"], line.slope, line.stderr * (23 / 25) ** 0.5)
    assert_row(likeliest["s"], sigma, sigma / 50**0.5)


def test_simplex():
    _, likeliest, _ = modes("k ~ multinomial(p); p ~ dirichlet([2, 2, 2])", {"k": [5, 3, 12]})
    assert_row(likeliest["p[3]"], 0.6, (0.24 / 20) ** 0.5)


def test_angle_near_the_seam():
    y = np.array([3.0, -3.1, 2.9, -2.95])
    peak, _, _ = modes("y ~ von_mises(mu, 8); mu ~ circular_uniform()", {"y": y})
    resultant = np.exp(1j * y).sum()
    assert_row(peak["mu"], np.angle(resultant), (8 * abs(resultant)) ** -0.5)


def test_labels_are_summed_out():
    y = np.array([-0.3, 0.2, 2.9, 3.4, 1.7])
    code = "y ~ normal(m * z, 1); z[1:5] ~ bernoulli(0.5); m ~ normal(3, 1)"
    expected = optimize.minimize_scalar(
        lambda m: -np.logaddexp(-0.5 * y**2, -0.5 * (y - m) ** 2).sum(), bracket=(2, 3), tol=1e-10
    )
    assert modes(code, {"y": y})[1]["m"].estimate == pytest.approx(expected.x, abs=1e-6)


@pytest.mark.parametrize(
    ("code", "y", "bound"),
    [("y ~ binomial(9, p); p ~ beta(2, 2)", 0, 0), ("y ~ uniform(0, p); p ~ gamma(2, 1)", [0.4, 1.7], 1.7)],
)
def test_boundary(code, y, bound):
    _, likeliest, notes = modes(code + "; x ~ normal(m, 2); m ~ normal(0, 1)", {"y": y, "x": 3})
    assert (likeliest["p"].estimate, likeliest["p"].se) == (bound, None)
    assert_row(likeliest["m"], 3, 2)
    assert "boundary" in notes[-1]


def test_separation():
    code = "y ~ bernoulli(inv_logit(b * x)); b ~ normal(0, 2)"
    peak, likeliest, notes = modes(code, {"y": [0, 0, 1, 1], "x": [-2, -1, 1, 2]})
    assert peak["b"].se > 0
    assert likeliest["b"].estimate is None
    assert "separated" in notes[0]


@pytest.mark.parametrize("mean", ["a + b", "a * b"])
def test_only_a_combination_is_identified(mean):
    _, likeliest, _ = modes(f"m = {mean}; y ~ normal(m, 1); a ~ normal(2, 1); b ~ normal(3, 1)", {"y": [5, 7]})
    assert likeliest["a"].estimate is likeliest["b"].se is None
    assert_row(likeliest["m"], 6, 0.5**0.5)


@pytest.mark.parametrize(
    ("code", "y", "name"),
    [
        ("y ~ normal(a, 5); a[1:4] ~ normal(0, tau); tau ~ half_normal(2)", [1, -2, 0.5, 3], "tau"),
        ("y ~ binomial(9, p); p ~ beta(0.5, 0.5)", 0, "p"),
    ],
)
def test_density_without_a_maximum(code, y, name):
    peak, _, notes = modes(code, {"y": y})
    assert peak[name].estimate is None
    assert f"`{name}`" in notes[0]
    assert "no posterior mode" in notes[0]


def test_kink_has_an_estimate_but_no_error():
    _, likeliest, notes = modes("y ~ laplace(m, s); m ~ normal(0, 9); s ~ gamma(2, 1)", {"y": [0.1, 1.3, 2, 2.4, 7]})
    assert (likeliest["m"].estimate, likeliest["s"].estimate) == pytest.approx((2, 8 / 5), abs=1e-6)
    assert likeliest["m"].se is None
    assert "kink" in notes[-1]


def test_prior_alone():
    peak, likeliest, _ = modes("y ~ poisson(r); r ~ gamma(3, 2)", {"y": 9}, prior_only=True)
    assert_row(peak["r"], 1, 0.5**0.5)
    assert not likeliest

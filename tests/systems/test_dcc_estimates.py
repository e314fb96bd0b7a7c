"""Estimates, posteriors and evidence, against plain optimisers, importance sampling and repeated samples."""

import numpy as np
import pytest
from scipy import optimize, signal, special, stats

import bayesd
from tests.oracle import assert_moments, differences
from tests.systems.dcc_oracle import MARGINS, as_priors, filtered, fit, means, returns

DATA = returns(2, 200, a=0.08, b=0.8)
PAIR = {name: values[:2] for name, values in MARGINS.items()}


def test_two_stages_reach_the_peaks_of_a_plain_search():
    data = returns(2, 600, a=0.08, b=0.8)
    posterior, r = fit(data, estimation="two_stage"), data["x"]

    def depth(x):
        e = r - x[0]
        h = signal.lfilter([1], [1, -x[3]], np.r_[np.mean(e**2), x[1] + x[2] * e[:-1] ** 2])
        return -stats.norm.logpdf(e, scale=np.sqrt(h)).sum()

    plain = optimize.minimize(
        depth, [0, 0.1, 0.1, 0.8], method="Nelder-Mead", bounds=[(-1, 1), *[(1e-6, 1)] * 3], tol=1e-8
    )
    found = {name: means(posterior.summary([name])) for name in MARGINS}
    np.testing.assert_allclose([x[0] for x in found.values()], plain.x, atol=1e-4)
    (a, b), height = means(posterior.summary(["a", "b"])), posterior.report.details["log_likelihood"]
    for da, db in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        assert filtered(data, found | {"a": a + 1e-3 * da, "b": b + 1e-3 * db}).log_likelihood() < height


@pytest.mark.parametrize("unit", [0.01, 1e-8, 1e6])
def test_units_do_not_matter(unit):
    model = {"estimation": "two_stage", "variance": "gjr", "mean": "ar1", "margin_distribution": "student_t"}
    data = returns(2, 500, nu=6)
    usual, scaled = (fit({k: x * v for k, v in data.items()}, **model).mode().maximum_likelihood for x in (1, unit))
    for one, other in zip(usual, scaled, strict=True):
        factor = unit ** {"mu": 1, "omega": 2}.get(one.name.partition("[")[0], 0)
        assert other.estimate / factor == pytest.approx(one.estimate, rel=2e-3, abs=1e-5)
        assert other.se == (one.se and pytest.approx(one.se * factor, rel=0.02))


def test_sandwich_errors_match_the_spread_of_estimates_under_a_wrong_distribution():
    fits = [
        fit(returns(2, 1000, seed, nu=7, a=0.08, b=0.8, alpha=0.1, beta=0.8), estimation="two_stage")
        for seed in range(30)
    ]
    assert all(posterior.report.diagnostics.reliable for posterior in fits)
    table = np.array([[(row.estimate, row.se) for row in posterior.mode().maximum_likelihood] for posterior in fits])
    truth = [0.05, 0.05, 0.1, 0.1, 0.1, 0.1, 0.8, 0.8, 0.08, 0.8]
    scores = (table[..., 0] - truth) / table[..., 1]
    assert abs(np.mean(np.abs(scores) < 1) - 0.683) < 4 * np.sqrt(
        0.683 * 0.317 / (scores.size / 2)
    )  # They come in pairs.


def test_an_estimate_on_a_bound_has_no_error():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 400))
    data = {"x": x, "y": 0.9 * (-1) ** np.arange(400) * x + 0.4 * noise}  # Each row's correlation belies the last.
    posterior = fit(data, estimation="two_stage", priors={"alpha": 0, "beta": 0})
    rows = {row.name: row for row in posterior.mode().maximum_likelihood}
    assert posterior.report.diagnostics.reliable
    assert (rows["a"].estimate, rows["a"].se, rows["b"].se) == (0, None, None)
    assert rows["mu[x]"].se == pytest.approx(x.std() / 20, rel=0.01)
    assert "edge" in posterior.report.notes[0]


def assert_agrees_with_weighted_draws(posterior, draws, log_weights, log_area):
    """`draws`, by element, come from a prior before it is cut. The cut keeps exp(`log_area`) of it."""
    parameters, likelihood = posterior.system.parameters, posterior.system.stages().likelihood
    places = [place for name in draws for place, own in parameters.names.items() if own == name]
    point, heights = posterior.stored["points"][:, 0, 0].copy(), []
    for point[places] in np.transpose(list(draws.values())):
        heights.append(likelihood(point))
    logs = np.array(heights) + log_weights
    weights = special.softmax(logs)
    error = np.sqrt(np.square(weights).sum())
    assert error < 0.05 and posterior.report.diagnostics.reliable
    for (name, x), row in zip(draws.items(), posterior.summary(list(draws)), strict=True):
        assert abs(row.mean - weights @ x) < 4 * np.hypot(row.mcse, error * row.sd), name
    found, exact = posterior.marginal_likelihood(), special.logsumexp(logs) - np.log(len(logs)) - log_area
    assert found.reliable
    assert abs(found.log_marginal_likelihood - exact) < 4 * np.hypot(found.error, error)


def test_a_margin_with_priors_cut_to_the_constraints():
    priors = as_priors(PAIR | {"a": 0.08, "b": 0.8}, 2) | {"gamma[y2]": 0, "gamma[x]": "normal(0, 0.2)"}
    priors |= {"alpha[x]": "uniform(0.02, 0.5)", "beta[x]": "beta(4, 2)", "omega[x]": "exponential(5)"}
    rng, count = np.random.default_rng(0), 36_000
    alpha, gamma, beta = rng.uniform(0.02, 0.5, count), rng.normal(0, 0.2, count), rng.beta(4, 2, count)
    kept = (alpha + gamma >= 0) & (alpha + gamma / 2 + beta < 1)
    draws = {"alpha[x]": alpha, "gamma[x]": gamma, "beta[x]": beta, "omega[x]": rng.exponential(0.2, count)}
    posterior = fit(DATA, variance="gjr", priors=priors)
    assert_agrees_with_weighted_draws(posterior, {name: x[kept] for name, x in draws.items()}, 0, 0)


def test_asymmetric_dynamics_with_student_t():
    known, rng = filtered(DATA, PAIR), np.random.default_rng(0)
    delta = np.linalg.eigvals(np.linalg.solve(known.Qbar, known.Nbar)).max()
    a, b, g, _ = rng.dirichlet(np.ones(4), 12_000).T
    nu = stats.gamma(2, scale=10).isf(rng.uniform(0, stats.gamma(2, scale=10).sf(2), len(a)))
    posterior = fit(DATA, correlation="adcc", distribution="student_t", priors=as_priors(PAIR, 2))
    assert_agrees_with_weighted_draws(posterior, {"a": a, "b": b, "g": g / delta, "nu": nu}, 0, 0)


@pytest.mark.parametrize("given", [{"A": "flat()"}, {}, {"A": "uniform(0, 0.6)"}], ids=["flat", "pooled", "walled"])
def test_diagonal_dynamics(given):
    most = 0.6 if "uniform" in given.get("A", "") else 1
    A, B = np.random.default_rng(0).uniform(size=(2, 2, 40_000)) * [[[most]], [[1]]]
    intercepts = filtered(DATA, PAIR).Qbar * (1 - A.T[:, None] * A.T[..., None] - B.T[:, None] * B.T[..., None])
    A, B = (x[:, np.linalg.eigvalsh(intercepts)[:, 0] > 0] for x in (A, B))
    a, b = A.mean(axis=0) ** 2, B.mean(axis=0) ** 2
    logs = np.zeros_like(a) if given else np.log((1 - a) * np.sqrt(1 - b) / (1 - a - b) ** 1.5)
    posterior = fit(DATA, dynamics="diagonal", priors=as_priors(PAIR, 2) | given)
    assert posterior.report.method == ("nuts" if most == 1 else "metropolis")
    draws = {"A[x]": A[0], "A[y2]": A[1], "B[x]": B[0], "B[y2]": B[1]}
    assert_agrees_with_weighted_draws(posterior, draws, logs, np.log(np.exp(logs).mean()))


@pytest.mark.parametrize("dynamics", ["scalar", "diagonal"])
def test_the_joint_gradient_counts_the_margins_effect_on_the_constraint(dynamics):
    system = bayesd.requests.lower(
        bayesd.schemas.dcc.DccGarch(variance="gjr", correlation="adcc", dynamics=dynamics), returns()
    )
    target = system.target(system.anchors(), system.sampled, True)
    points = target.starts(np.random.default_rng(0), 3)
    np.testing.assert_allclose(
        target.evaluate(points)[1][1], differences(target, points[1], 1e-4), rtol=1e-5, atol=1e-5
    )
    whole = np.repeat(system.anchors()[:, :1], 3, axis=1)
    whole[system.sampled] = target.values(points.T, lambda: None)
    np.testing.assert_allclose(target.coordinates(whole), points.T, atol=1e-7)


def test_the_default_priors_are_the_documented_ones():
    posterior, sd = fit(DATA, {"prior_only": True}, mean="ar1"), DATA["x"].std(ddof=1)
    assert_moments(posterior, "mu[x]", 0, sd)
    assert_moments(posterior, "phi[x]", 0, np.sqrt(1 / 3))
    assert_moments(posterior, "omega[x]", *np.multiply([stats.halfnorm.mean(), stats.halfnorm.std()], sd**2))
    for name in ("alpha[x]", "beta[y2]", "a", "b"):
        assert_moments(posterior, name, 1 / 3, np.sqrt(1 / 18))


def test_a_full_posterior_of_raw_returns_holds_the_truth_and_replays():
    data = {name: x / 100 for name, x in returns(2, 600).items()}
    posterior = fit(data)
    assert posterior.report.diagnostics.reliable
    for row, truth in zip(
        posterior.summary(), np.repeat([5e-4, 3e-6, 0.07, 0.9, 0.03, 0.94], [2, 2, 2, 2, 1, 1]), strict=True
    ):
        assert abs(row.mean - truth) < 4 * row.sd, row.name
    again = bayesd.fit({"kind": "dcc_garch"}, data, posterior.settings, replay=posterior.recipe)
    np.testing.assert_array_equal(again.values, posterior.values)
    mode = posterior.mode()
    assert mode.log_likelihood > fit(data, estimation="two_stage").report.details["log_likelihood"]
    assert len(mode.posterior_mode) == 10


def test_fixed_margins_are_those_of_two_stages():
    sampled, point = (fit(DATA, estimation=estimation) for estimation in ("fixed_margins", "two_stage"))
    np.testing.assert_allclose(*(means(posterior.summary(list(MARGINS))) for posterior in (sampled, point)))
    assert sampled.report.diagnostics.reliable and sampled.summary(["a"])[0].sd > 0
    assert sampled.marginal_likelihood().log_marginal_likelihood is None

"""Fits with discrete parameters, against sums and integrals done another way."""

import itertools
import time
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import betaln, comb, gammaln, logsumexp

import bayesd
from bayesd.discrete import log_evidence
from bayesd.errors import InputError
from bayesd.methods import gibbs
from bayesd.programs import fitting
from bayesd.sources import Source
from tests.oracle import assert_evidence, assert_moments


def job_for(code, data, **settings):
    source = Source(code, data)
    return source, fitting.make_job(source, bayesd.Settings(**{"seed": 1, "max_seconds": 60} | settings))


def by_gibbs(code, data, **settings):
    source, job = job_for(code, data, **settings)
    posterior = fitting.run(source, job, gibbs.plan(job))
    assert posterior.report.diagnostics.reliable, posterior.report.diagnostics.problems
    return posterior


def assert_follows(posterior, name, values, log_weights):
    chances = np.exp(log_weights - logsumexp(log_weights))
    mean = (chances * values).sum()
    (row,) = posterior.summary([name])
    assert abs(row.mean - mean) < 4 * (row.mcse or 0) + 1e-3, f"the mean of {name} is {row.mean}, not {mean}"
    if len(np.unique(values)) > 2:
        assert_moments(posterior, name, mean, np.sqrt((chances * (values - mean) ** 2).sum()))


def assert_sampled_evidence(posterior, log_weights):
    found = log_evidence(posterior)
    assert found.reliable, found.notes
    assert abs(found.log_evidence - logsumexp(log_weights)) < 4 * found.error + 1e-3


def poisson_gamma(y, shape, rate):
    total = y.sum()
    constant = shape * np.log(rate) - gammaln(shape) - gammaln(y + 1).sum()
    return constant + gammaln(shape + total) - (shape + total) * np.log(rate + y.size)


CHANGE = """
for t in 1:20 { y[t] ~ poisson(where(t < c, a, b)) }
c ~ discrete_uniform(2, 20); a ~ gamma(2, 0.5); b ~ gamma(2, 0.5); late = c > 10; next ~ poisson(c)
"""
COUNTS = np.array([5, 7, 4, 6, 8, 5, 3, 4, 6, 2, 4, 2, 1, 3, 0, 2, 1, 1, 3, 2])
CHANGES = np.arange(2, 21)
CHANGE_WEIGHTS = np.array([sum(poisson_gamma(y, 2, 0.5) for y in np.split(COUNTS, [c - 1])) for c in CHANGES]) - np.log(
    19
)


@pytest.mark.parametrize("method", ["nuts", "metropolis"])
def test_a_change_point_is_summed_out_and_recovered(method):
    posterior = bayesd.fit(CHANGE, {"y": COUNTS}, bayesd.Settings(seed=1, method=method, init={"c": 5}))
    assert posterior.report.method == method and posterior.report.diagnostics.reliable
    assert_follows(posterior, "c", CHANGES, CHANGE_WEIGHTS)
    assert_follows(posterior, "late", CHANGES > 10, CHANGE_WEIGHTS)
    assert_evidence(posterior, logsumexp(CHANGE_WEIGHTS))


def test_a_change_point_by_gibbs_steps():
    posterior = by_gibbs(CHANGE, {"y": COUNTS}, chains=5)
    assert_follows(posterior, "c", CHANGES, CHANGE_WEIGHTS)


def test_labels_that_never_vary_leave_a_fit_reliable():
    code = "z[1:4] ~ bernoulli(w); y ~ normal(50 * z, 1); w ~ beta(1, 1)"
    posterior = bayesd.fit(code, {"y": [0, 50, 49, None]}, bayesd.Settings(seed=1))
    assert posterior.report.diagnostics.reliable
    assert [row.mean for row in posterior.summary(["z"])[:3]] == [0, 1, 1]
    assert_moments(posterior, "y[4]", 30, np.sqrt(1 + 2500 * 0.24))


def test_an_unbounded_count_alone():
    posterior = by_gibbs("n ~ poisson(2000); k ~ binomial(n, 0.3)", {"k": 650})
    assert_moments(posterior, "n", 650 + 1400, np.sqrt(1400))
    assert_sampled_evidence(posterior, stats.poisson.logpmf([650], 600))


def test_an_unbounded_count_with_an_unknown_chance():
    posterior = by_gibbs("n ~ poisson(20); k ~ binomial(n, p); p ~ beta(2, 2)", {"k": [9, 12, 7]})
    n, k = np.arange(12, 100), np.array([[9], [12], [7]])
    weights = stats.poisson.logpmf(n, 20) + np.log(comb(n, k)).sum(axis=0) + betaln(30, 3 * n - 26) - betaln(2, 2)
    assert_follows(posterior, "n", n, weights)
    assert_sampled_evidence(posterior, weights)


@pytest.mark.parametrize(
    ("code", "off"),
    [
        ("y ~ normal(X @ (g * b), 1); b[1:12] ~ normal(0, 3)", 0.0),
        ("y ~ normal(X @ b, 1); b[1:12] ~ normal(0, where(g == 1, 3, 0.02))", 0.02),
    ],
)
def test_inclusion_indicators(code, off):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(25, 12))
    x[:, 1] = x[:, 0] + 0.2 * x[:, 1]
    y = x[:, 0] + 0.5 * x[:, 2] + 5 * x[:, 3] + rng.normal(size=25)
    posterior = by_gibbs(code + "; g[1:12] ~ bernoulli(w); w ~ beta(1, 2)", {"X": x, "y": y})
    patterns = np.array(list(itertools.product((0, 1), repeat=12)))
    covariances = np.eye(25) + (x * np.where(patterns, 9, off**2)[:, None]) @ x.T
    squares = np.linalg.solve(covariances, y[:, None])[..., 0] @ y
    weights = -0.5 * (squares + np.linalg.slogdet(2 * np.pi * covariances)[1])
    weights += betaln(1 + patterns.sum(axis=1), 14 - patterns.sum(axis=1)) - betaln(1, 2)
    for k in range(5):
        assert_follows(posterior, f"g[{k + 1}]", patterns[:, k], weights)
    assert_sampled_evidence(posterior, weights)


def test_indicators_of_uncentred_predictors():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 3)) + np.array([200, -500, 100])
    y = 0.8 * x[:, 0] + 0.6 * x[:, 1] + 150 + rng.normal(size=30)
    code = "y ~ normal(a + X @ (g * b), 1); b[1:3] ~ normal(0, 2); a ~ normal(0, 1000); g[1:3] ~ bernoulli(0.5)"
    posterior, patterns = by_gibbs(code, {"X": x, "y": y}), np.array(list(itertools.product((0, 1), repeat=3)))
    weights = np.array(
        [stats.multivariate_normal.logpdf(y, cov=np.eye(30) + 4 * (x * g) @ x.T + 1e6) for g in patterns]
    )
    assert any("redraw all coefficients" in note for note in posterior.report.notes)
    for k in range(3):
        assert_follows(posterior, f"g[{k + 1}]", patterns[:, k], weights)


def test_chains_that_cannot_leave_their_start_are_not_reliable():
    code = "a ~ poisson(8); b ~ poisson(8); y ~ binomial(2 * a + 3 * b, 1)"
    source, job = job_for(code, {"y": 40}, init={"a": 8, "b": 8})
    assert "never left" in fitting.run(source, job, gibbs.plan(job)).report.diagnostics.problems[0]


def test_missing_counts_that_later_ones_depend_on():
    code = "for t in 2:7 { y[t] ~ poisson(a + 0.6 * y[t-1]) }; a ~ gamma(4, 2)"
    posterior = by_gibbs(code, {"y": [3, 5, None, None, 9, 4, 6]})
    a, u, v = np.meshgrid(np.arange(0.02, 10, 0.04), np.arange(40), np.arange(40), indexing="ij", sparse=True)
    steps = itertools.pairwise([3, 5, u, v, 9, 4, 6])
    weights = sum(stats.poisson.logpmf(y, a + 0.6 * x) for x, y in steps) + stats.gamma.logpdf(a, 4, scale=0.5)
    for name, values in (("a", a), ("y[3]", u), ("y[4]", v)):
        assert_follows(posterior, name, values, weights)
    assert_sampled_evidence(posterior, weights + np.log(0.04))


def test_many_counts_move_at_once():
    y = np.random.default_rng(0).poisson(3, 40)
    code = "n[1:40] ~ poisson(rate); y ~ binomial(n, 0.6); rate ~ gamma(2, 0.5)"
    assert not gibbs.plan(job_for(code, {"y": y})[1]).target.structure.singly.size
    posterior, shape, rate = by_gibbs(code, {"y": y}), 2 + y.sum(), 0.5 + 0.6 * 40
    assert_moments(posterior, "rate", shape / rate, np.sqrt(shape) / rate)
    assert_moments(posterior, "n[7]", y[6] + 0.4 * shape / rate, np.sqrt(0.4 * shape / rate + 0.16 * shape / rate**2))
    assert_sampled_evidence(posterior, [poisson_gamma(y, 2, 0.5 / 0.6)])


def test_labels_of_effects_and_listed_values():
    code = """
    z[1:14] ~ categorical(w); m[1:14] ~ normal(mu[z] + u, s); y ~ normal(m, 1); u ~ normal(0, t); t ~ uniform(1, 1.001)
    s ~ discrete([0.5, 2], [0.7, 0.3])
    """
    y, mu, w = np.linspace(-3, 4, 14), np.array([-2, 0, 3]), np.array([0.3, 0.2, 0.5])
    posterior = by_gibbs(code, {"y": y, "mu": mu, "w": w})
    u, s = np.arange(-6, 6, 0.02)[:, None], np.array([0.5, 2])
    rows = stats.norm.pdf(y[:, None], mu + u[..., None, None], np.hypot(s, 1)[:, None, None]) @ w
    weights = np.log(rows).sum(axis=-1) + stats.norm.logpdf(u, 0, 1.0005) + np.log([0.7, 0.3])
    assert_follows(posterior, "u", u, weights)
    assert_follows(posterior, "s", s, weights)
    assert_sampled_evidence(posterior, weights + np.log(0.02))


def test_a_count_that_bounds_a_continuous_parameter():
    posterior, n = by_gibbs("n ~ poisson(5); x ~ uniform(0, n + 1); y ~ normal(x, 1)", {"y": 8}), np.arange(60)
    weights = stats.poisson.logpmf(n, 5) + np.log((stats.norm.cdf(n - 7) - stats.norm.cdf(-8)) / (n + 1))
    assert_follows(posterior, "n", n, weights)
    assert_sampled_evidence(posterior, weights)


def test_counts_with_a_known_total():
    posterior = by_gibbs("a ~ poisson(3); b ~ poisson(6); y ~ binomial(a + b, 1)", {"y": 12})
    assert_moments(posterior, "a", 4, np.sqrt(12 * 2 / 9))


def test_a_run_that_was_cut_short_replays():
    _, job = job_for("n ~ poisson(20); k ~ binomial(n, p); p ~ beta(2, 2)", {"k": 9}, draws=1_000_000, chains=6)
    method = gibbs.plan(job)
    method.job = replace(job, deadline=time.monotonic() + 0.5)
    first = method.run()
    again = gibbs.plan(replace(job, replay=first.recipe)).run()
    assert first.recipe["stopped_at"] and np.array_equal(first.values, again.values)


def test_evidence_from_a_short_run_is_not_trusted():
    source, job = job_for("n ~ poisson(20); k ~ binomial(n, p); p ~ beta(2, 2)", {"k": 9}, draws=20)
    assert not log_evidence(fitting.run(source, job, gibbs.plan(job))).reliable


@pytest.mark.parametrize(
    ("code", "settings", "words"),
    [
        ("n ~ binomial(5, 0.5); y ~ binomial(n, 0.5)", {}, "No value that its prior allows for `n`"),
        ("n ~ poisson(5); y ~ binomial(2 * n, 1)", {}, "No values of `n`"),
        ("n ~ poisson(5); y ~ binomial(n, 0.5)", {"init": {"n": 3}}, "impossible value"),
        ("n ~ poisson(5); x ~ hurdle(0.5, gamma(2, 1)); y ~ normal(n + x, 1)", {}, "point mass"),
    ],
)
def test_what_cannot_be_sampled_is_refused(code, settings, words):
    with pytest.raises(InputError, match=words):
        gibbs.plan(job_for(code, {"y": 9}, **settings)[1]).check()

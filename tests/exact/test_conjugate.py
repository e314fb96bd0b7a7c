"""Exact posteriors against quadrature of the density as written by hand, and against matrix formulas."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from bayesd import Settings, restore
from bayesd.errors import InputError
from bayesd.methods import exact
from bayesd.programs import fitting
from bayesd.sources import Source
from tests.oracle import assert_evidence, assert_moments

RNG = np.random.default_rng(3)
K, HOURS = np.array([3, 0, 5, 2, 1, 4]), np.array([1.0, 0.5, 2, 1.5, 0.25, 3])
Y, X, G = RNG.normal(1, 1.5, 6), RNG.normal(size=6), np.array([1, 2, 1, 2, 2, 1])
DATA = {"k": K, "hours": HOURS, "y": Y, "x": X, "g": G, "hit": K > 1, "arm": list("ababba")}
DATA |= {"gaps": [3, None, 5, 2, None, 4], "X": np.column_stack([np.ones(6), X]), "V": [[2, 0.5], [0.5, 1]]}
V = np.array(DATA["V"])


def solved(code, data=DATA, **settings):
    source = Source(code, data)
    job = fitting.make_job(source, Settings(seed=1, **settings))
    return fitting.run(source, job, exact.insist(job))


def one_parameter_models():
    yield "k ~ binomial(6, t); t ~ beta(2, 3)", 1, lambda t: stats.binom.pmf(K, 6, t).prod() * stats.beta.pdf(t, 2, 3)
    yield "q = 1 - t; hit ~ bernoulli(q); t ~ uniform(0, 1)", 1, lambda t: (1 - t) ** 4 * t**2
    yield (
        "for i in 1:6 { r[i] = where(g[i] == 1, t, 1 - t); k[i] ~ binomial(5, r[i]) }; t ~ flat(0, 1)",
        1,
        lambda t: stats.binom.pmf(K, 5, np.where(G == 1, t, 1 - t)).prod(),
    )
    yield (
        "w[1] = t; w[2] = 1 - t; g ~ categorical(w); hit[1:2] ~ bernoulli(t); t ~ beta(1, 2)",
        1,
        lambda t: t**4 * (1 - t) ** 4 * stats.beta.pdf(t, 1, 2),
    )
    yield "log_likelihood += 2.5 * log(t) + log(1 - t); t ~ uniform(0, 1)", 1, lambda t: t**2.5 * (1 - t)
    yield (
        "gaps ~ poisson(t * hours / 2); t ~ exponential(0.5)",
        60,
        lambda t: stats.poisson.pmf(K, t * HOURS / 2)[[0, 2, 3, 5]].prod() * stats.expon.pdf(t, scale=2),
    )
    yield (
        "hours ~ censored(exponential(t), right=hit); t ~ gamma(2, 1)",
        20,
        lambda t: t**2 * np.exp(-t * HOURS.sum()) * stats.gamma.pdf(t, 2),
    )
    yield (
        "hours ~ gamma(2, 1 / t); t ~ inv_gamma(3, 2)",
        np.inf,
        lambda t: stats.gamma.pdf(HOURS, 2, scale=t).prod() * stats.invgamma.pdf(t, 3, scale=2),
    )
    yield (
        "y ~ normal(1, precision=t); t ~ chi_square(3)",
        20,
        lambda t: stats.norm.pdf(Y, 1, t**-0.5).prod() * stats.chi2.pdf(t, 3),
    )
    yield "y ~ normal(0, t * hours); t ~ jeffreys()", np.inf, lambda t: stats.norm.pdf(Y, 0, t * HOURS).prod() / t


@pytest.mark.parametrize(("code", "top", "density"), list(one_parameter_models()))
def test_one_parameter(code, top, density):
    def integral(power=0, start=0, end=top):
        return integrate.quad(lambda t: t**power * density(t), start, end, epsabs=0, epsrel=1e-10)[0]

    posterior, area = solved(code), integral()
    row, shortest = posterior.summary(["t"])[0], posterior.summary(["t"], 0.8, "hdi")[0]
    assert (row.mcse, row.ess_bulk, row.rhat) == (0, None, None)
    assert posterior.marginal_likelihood().log_marginal_likelihood == pytest.approx(np.log(area), abs=1e-8)
    assert [row.mean, row.sd**2 + row.mean**2] == pytest.approx([integral(1) / area, integral(2) / area], rel=1e-7)
    assert [integral(end=x) / area for x in (row.lower, row.median, row.upper)] == pytest.approx([0.025, 0.5, 0.975])
    assert integral(0, shortest.lower, shortest.upper) / area == pytest.approx(0.8)
    assert density(shortest.lower) / density(shortest.upper) == pytest.approx(1, rel=1e-5)
    assert posterior.probability("t", upper=row.lower / 5).probability == pytest.approx(
        integral(end=row.lower / 5) / area, rel=1e-6, abs=0
    )
    draws = posterior.draws(["t"]).values.ravel()
    counts = np.bincount(np.searchsorted([row.lower, row.median, row.upper], draws))
    assert stats.chisquare(counts, draws.size * np.array([0.025, 0.475, 0.475, 0.025])).pvalue > 1e-4


DESIGN, DUMMIES = DATA["X"], 1.0 * (G[:, None] == [1, 2])
REGRESSIONS = [
    ("y ~ normal(X @ b, SD); b[1:2] ~ normal(0, SD * 2)", DESIGN, 4 * np.eye(2)),
    ("for i in 1:6 { m[i] = b[1] + b[2] * x[i] }; y ~ normal(m, SD); b ~ multi_normal(0, SD^2 * V)", DESIGN, V),
    ("y ~ normal(X @ b, SD); b ~ multi_normal(0, precision=V / SD^2)", DESIGN, np.linalg.inv(V)),
    ("y ~ multi_normal(X @ b, SD^2 * identity(6)); b ~ multi_normal(0, chol=SD * cholesky(V))", DESIGN, V),
    ("y ~ normal(b[arm], SD); b[levels(arm)] ~ normal(0, SD)", DUMMIES, np.eye(2)),
    ("y ~ normal(b[g], SD); b[1] ~ normal(0, SD); b[2] ~ normal(b[1], SD)", DUMMIES, np.array([[1, 1], [1, 2.0]])),
    ("y ~ normal(c[g + 1], SD); c[1] = 0; c[2:3] = b; b[1:2] ~ normal(0, SD)", DUMMIES, np.eye(2)),
]


@pytest.mark.parametrize(("code", "design", "prior"), REGRESSIONS)
@pytest.mark.parametrize("noise", ["s = 1.3", "s = sqrt(v); v ~ inv_gamma(3, 2)", "s = 1 / sqrt(v); v ~ gamma(3, 2)"])
def test_regression(code, design, prior, noise):
    posterior = solved(f"{code.replace('SD', 's')}; {noise}; both = sum(b)")
    shape, covariance = np.eye(6) + design @ prior @ design.T, np.linalg.inv(np.linalg.inv(prior) + design.T @ design)
    if "~" in noise:
        evidence = stats.multivariate_t.logpdf(Y, shape=shape * 2 / 3, df=6)
        variance = (2 + Y @ np.linalg.solve(shape, Y) / 2) / (3 + 3 - 1)
    else:
        evidence, variance = stats.multivariate_normal.logpdf(Y, cov=1.3**2 * shape), 1.3**2
    mean, rows = covariance @ design.T @ Y, posterior.summary(["b"])
    assert posterior.marginal_likelihood().log_marginal_likelihood == pytest.approx(evidence, abs=1e-9)
    assert [row.mean for row in rows] == pytest.approx(mean)
    assert [row.sd**2 for row in rows] == pytest.approx(variance * np.diag(covariance))
    assert_moments(posterior, "both", mean.sum(), np.sqrt(variance * covariance.sum()))


def test_dirichlet_rows():
    counts, outcome = np.array([[2, 0, 5], [1, 1, 0]]), np.array([1, 3, 3, 2, 3, 1])
    code = "p[1:2, 1:3] ~ dirichlet([1, 2, 0.5]); counts ~ multinomial(p); d = p[1, 1] + p[1, 2]"
    posterior = solved(
        code + "; for i in 1:6 { z[i] ~ categorical(p[g[i]]) }", {"counts": counts, "z": outcome, "g": G}
    )
    prior = np.array([1, 2, 0.5])
    alpha = prior + counts + DUMMIES.T @ (outcome[:, None] == [1, 2, 3])
    log_beta = lambda a: special.gammaln(a).sum(-1) - special.gammaln(a.sum(-1))  # noqa: E731
    evidence = (log_beta(alpha) - log_beta(prior)).sum() + np.log(21 * 2)
    assert posterior.marginal_likelihood().log_marginal_likelihood == pytest.approx(evidence)
    assert [row.sd**2 for row in posterior.summary(["p"])] == pytest.approx(
        np.ravel([stats.dirichlet.var(a) for a in alpha])
    )
    pair = stats.beta(alpha[0, :2].sum(), alpha[0, 2])
    assert_moments(posterior, "d", pair.mean(), pair.std())


def test_many_arms_each_with_a_regression_of_its_own():
    arms, g = 3000, np.repeat(np.arange(3000), 5)
    x, y, wins = RNG.normal(size=g.size), RNG.normal(size=g.size), RNG.integers(0, 20, arms)
    code = "y ~ normal(a[g] + b[g] * x, var=v[g]); a[1:A] ~ flat(); b[1:A] ~ flat(); v[1:A] ~ jeffreys()"
    data = {"x": x, "y": y, "g": g + 1, "A": arms, "wins": wins}
    posterior = solved(code + "; wins ~ binomial(20, p); p[1:A] ~ beta(1, 1)", data, draws=10)
    line, (slope, rate) = stats.linregress(x[g == 77], y[g == 77]), posterior.summary(["b[78]", "p[78]"])
    assert (slope.lower, slope.upper) == pytest.approx(stats.t.interval(0.95, 3, line.slope, line.stderr))
    assert rate.mean == pytest.approx((wins[77] + 1) / 22)


def test_it_is_still_exact_after_restore():
    code, data = "r ~ binomial(91, p); p ~ beta(1, 1); next ~ binomial(10, p)", {"r": 55}
    first = solved(code, data)
    again = restore(code, data, first.settings, first.values, first.recipe)
    assert first.report.notes == ["p has the closed form beta(56, 37)"]
    assert again.summary() == first.report.summary
    assert again.probability("p", 0.999).probability == pytest.approx(stats.beta.sf(0.999, 56, 37), rel=1e-9, abs=0)
    assert again.marginal_likelihood().log_marginal_likelihood == pytest.approx(-np.log(92))
    assert_moments(again, "next", *np.power(stats.betabinom.stats(10, 56, 37), [1, 0.5]))


@pytest.mark.parametrize(
    "code",
    [
        "k ~ binomial(6, t); t ~ uniform(0, 0.5)",
        "k ~ binomial(6, t); t ~ truncated(beta(2, 2), lower=0.1)",
        "k ~ binomial(6, t / 2); t ~ beta(2, 2)",
        "k[1] ~ binomial(3, 2 * t); t ~ beta(2, 2)",
        "k[1] ~ binomial(3, t); t ~ gamma(2, 2)",
        "k ~ binomial(6, t * u); t ~ beta(2, 2); u ~ beta(1, 1)",
        "k ~ poisson(t); t ~ beta(2, 2)",
        "k ~ poisson(t + 1); t ~ gamma(2, 2)",
        "k ~ poisson(t[1] + t[2]); t[1:2] ~ gamma(2, 2)",
        "k ~ poisson(t); t ~ inv_gamma(2, 2)",
        "k ~ truncated(poisson(t), upper=9); t ~ gamma(2, 2)",
        "k ~ poisson(t); t ~ gamma(2, 2); log_prior += where(t < 2, 0, -inf)",
        "k ~ poisson(t); t ~ gamma(2, 2); log_likelihood += log(1 - t)",
        "hours ~ uniform(0, t); t ~ gamma(2, 2)",
        "hours ~ pareto(t, 2); t ~ gamma(2, 2)",
        "hit[1] ~ bernoulli(p[1]); hit[2] ~ bernoulli(p[1]); p ~ dirichlet([1, 1, 1])",
        "y ~ normal(t, 1); t ~ flat(lower=0)",
        "y ~ normal(abs(t), 1); t ~ normal(0, 1)",
        "y ~ normal(0, sqrt(t^2)); t ~ normal(0, 1)",
        "y ~ normal(t * u, 1); t ~ normal(0, 1); u ~ normal(0, 1)",
        "y ~ normal(t, var=v); t ~ normal(0, 1); v ~ inv_gamma(2, 2)",
        "y ~ normal(t, var=v[g]); t ~ flat(); v[1:2] ~ inv_gamma(2, 2)",
        "y ~ normal(0, s); s ~ gamma(2, 2)",
        "y ~ normal(t + u, 1); t ~ flat(); u ~ flat()",
        "y[1:2] ~ normal(t, s); t ~ flat(); s ~ flat(lower=0)",
        "z = 0.1 + 0.3 * x; z ~ normal(t + u * x, s); t ~ flat(); u ~ flat(); s ~ jeffreys()",
        "y ~ normal(t, 1); t ~ normal(0, 1); log_prior += t^2",
        "k[2] ~ poisson(t); t ~ jeffreys()",
        "k[1] ~ binomial(n, 0.5); n ~ poisson(4)",
    ],
)
def test_near_misses_are_not_exact(code):
    job = fitting.make_job(Source(code, DATA))
    assert exact.plan(job) is None
    with pytest.raises(InputError, match="no exact solution, because"):
        exact.insist(job)


def test_draws_that_the_deadline_cut_short_can_be_replayed():
    source = Source("k ~ poisson(rate); rate[1:2000] ~ gamma(1, 1)", {"k": np.arange(2000)})
    late = solved(source.code, source.data, max_seconds=1e-9)
    assert not late.report.diagnostics.reliable
    assert late.values.shape[2] < 1000
    job = fitting.make_job(source, Settings(seed=1), replay=late.recipe)
    np.testing.assert_array_equal(fitting.run(source, job, exact.insist(job)).values, late.values)


def test_a_product_of_every_kind_agrees_with_the_sampler():
    code = """
    y ~ normal(theta[g] + slope * x, 1 / sqrt(t * hours)); theta[1:2] ~ normal(mu, precision=t)
    mu ~ normal(1, precision=t / 4); slope ~ normal(0.5, var=2 / t); t ~ gamma(4, 3)
    k ~ poisson(rate[arm] * hours); rate[levels(arm)] ~ gamma(2, 1); g ~ categorical(w); w ~ dirichlet([2, 3])
    """
    source = Source(code, DATA)
    known, sampled = fitting.fit(source), fitting.fit(source, Settings(method="nuts", seed=1))
    assert (known.report.method, sampled.report.method) == ("exact", "nuts")
    for row in known.summary():
        assert_moments(sampled, row.name, row.mean, row.sd)
    assert_evidence(sampled, known.marginal_likelihood().log_marginal_likelihood)

"""Priors with known arguments against SciPy, and the probability of a range."""

import numpy as np
import pytest
from scipy import stats

from bayesd import Settings, fit
from bayesd.answers.probability import share_of_draws
from bayesd.errors import InputError

CONTINUOUS = {
    "normal(1, var=4)": stats.norm(1, 2),
    "student_t(1.5, 1, 2)": stats.t(1.5, 1, 2),
    "cauchy(1, 2)": stats.cauchy(1, 2),
    "logistic(1, 2)": stats.logistic(1, 2),
    "laplace(1, 2)": stats.laplace(1, 2),
    "gumbel(1, 2)": stats.gumbel_r(1, 2),
    "half_normal(2)": stats.halfnorm(0, 2),
    "half_cauchy(2)": stats.halfcauchy(0, 2),
    "lognormal(1, 0.5)": stats.lognorm(0.5, 0, np.e),
    "exponential(2)": stats.expon(0, 0.5),
    "gamma(3, 2)": stats.gamma(3, 0, 0.5),
    "chi_square(5)": stats.chi2(5),
    "inv_gamma(2.5, 2)": stats.invgamma(2.5, 0, 2),
    "inv_gamma(0.9, 2)": stats.invgamma(0.9, 0, 2),
    "weibull(1.5, 2)": stats.weibull_min(1.5, 0, 2),
    "pareto(2, 3)": stats.pareto(3, 0, 2),
    "beta(0.5, 0.7)": stats.beta(0.5, 0.7),
    "beta(4, 1)": stats.beta(4, 1),
    "uniform(-1, 3)": stats.uniform(-1, 4),
}
DISCRETE = {
    "bernoulli(0.3)": stats.bernoulli(0.3),
    "binomial(20, 0.3)": stats.binom(20, 0.3),
    "poisson(7)": stats.poisson(7),
    "neg_binomial(6, 2)": stats.nbinom(2, 0.25),
    "discrete_uniform(-2, 6)": stats.randint(-2, 7),
    "discrete([3, 1], [0.2, 0.8])": stats.rv_discrete(values=([1, 3], [0.8, 0.2])),
}


def prior(code):
    return fit(code, {}, Settings(prior_only=True, draws=50, seed=1))


@pytest.mark.parametrize(("written", "known"), (CONTINUOUS | DISCRETE).items())
def test_summaries_and_tails(written, known):
    posterior = prior(f"x ~ {written}")
    (row,), far = posterior.report.summary, known.isf(1e-12)
    expected = [known.mean(), known.std(), *known.ppf([0.5, 0.025, 0.975])]
    assert row.mcse == 0
    assert [row.mean, row.sd, row.median, row.lower, row.upper] == pytest.approx(
        [figure if np.isfinite(figure) else None for figure in expected]
    )
    beyond = known.sf(far - (written in DISCRETE))
    assert posterior.probability("x", lower=far).probability == pytest.approx(beyond, rel=1e-3, abs=0)
    if written in CONTINUOUS:
        shortest, below = posterior.summary(["x"], 0.8, "hdi")[0], np.linspace(0, 0.2, 2001)
        assert known.cdf(shortest.upper) - known.cdf(shortest.lower) == pytest.approx(0.8)
        assert shortest.upper - shortest.lower == pytest.approx((known.ppf(below + 0.8) - known.ppf(below)).min(), 1e-5)


def test_half_student_t():
    row, known = prior("x ~ half_student_t(5, 2)").report.summary[0], stats.t(5, 0, 2)
    mean = 2 * known.expect(lb=0)
    assert [row.mean, row.sd**2, row.upper] == pytest.approx([mean, known.var() - mean**2, known.ppf(0.9875)])


def test_only_elements_with_known_arguments_are_exact():
    code = "x[1] ~ normal(2, 1); x[2] ~ normal(x[1], 1); x[3] ~ gamma(2, 1); p ~ dirichlet([1, 3])"
    rows = prior(code + "; v ~ multi_normal([1, 2], [[4, 1], [1, 9]])").report.summary
    assert [row.mcse == 0 for row in rows] == [True, False, True, True, True, True, True]
    assert [rows[k].sd ** 2 for k in (0, 2, 3, 5, 6)] == pytest.approx([1, 2, stats.beta.var(1, 3), 4, 9])


def test_a_truncated_prior_has_exact_tails():
    found = prior("x ~ truncated(normal(0, 1), lower=1)").probability("x", 9, 10)
    assert found.exact
    assert found.probability == pytest.approx((stats.norm.sf(9) - stats.norm.sf(10)) / stats.norm.sf(1), 1e-9, 0)


def test_the_error_of_a_share_allows_for_autocorrelation():
    sticky = np.repeat(np.random.default_rng(0).normal(size=(4, 500)), 10, axis=1)
    found = share_of_draws(sticky, 0, np.inf, circular=False)
    assert found.mcse == pytest.approx(0.5 / np.sqrt(2000), rel=0.2)
    assert share_of_draws(sticky, 50, np.inf, circular=False).notes


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(("x", 0), r"such as `x\[1\]`"), (("x[1]",), "`lower`"), (("x[1]", 2, 1), "above"), (("x[1]", np.nan), "number")],
)
def test_faults(arguments, words):
    with pytest.raises(InputError, match=words):
        prior("x[1:2] ~ normal(0, 1)").probability(*arguments)

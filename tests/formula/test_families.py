"""Each family, link and addition has the density that SciPy gives it, and each parameter the prior that brms does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayesd.formula.families import FAMILIES
from tests.formula.pinned import log_likelihood, lowered, means, pin, priors, rows

x = np.array([-1.0, 0.5, 0.0, 1.5, -0.5, -0.5])
eta = 0.3 + 0.4 * x
mu, p = np.exp(eta), special.expit(eta)
real, counts = np.array([0.2, 1.4, 0.7, 2.5, 0.1, 0.9]), np.array([0, 2, 1, 5, 0, 3])
LINE = {"Intercept": 0.3, "b_x": 0.4}
gamma, lognormal, negbinomial = stats.gamma(2, scale=mu / 2), stats.lognorm(2, scale=mu), stats.nbinom(2, 2 / (2 + mu))
beta, beta_binomial = stats.beta(2 * p, 2 - 2 * p), stats.betabinom(5, 2 * p, 2 - 2 * p)
omega = 2 / stats.skewnorm(2).std()
PLAIN = {
    "gaussian": (real, stats.norm(eta, 2)),
    "student": (real, stats.t(2, eta, 2)),
    "skew_normal": (real, stats.skewnorm(2, eta - omega * stats.skewnorm(2).mean(), omega)),
    "bernoulli": (counts % 2, stats.bernoulli(p)),
    "binomial": (counts, stats.binom(5, p)),
    "beta_binomial": (counts, beta_binomial),
    "poisson": (counts, stats.poisson(mu)),
    "negbinomial": (counts, negbinomial),
    "geometric": (counts, stats.nbinom(1, 1 / (1 + mu))),
    "lognormal": (real, lognormal),
    "gamma": (real, gamma),
    "weibull": (real, stats.weibull_min(2, scale=mu / special.gamma(1.5))),
    "exponential": (real, stats.expon(scale=mu)),
    "beta": (real / 3, beta),
    "von_mises": (real, stats.vonmises(2, 2 * np.arctan(eta))),
}


def density(reference, y):
    return reference.logpmf(y) if hasattr(reference, "logpmf") else reference.logpdf(y)


def pinned(left, data, **fields):
    source = lowered(f"{left} ~ x", {"x": x, **data}, **fields)
    others = {row.parameter: 0.25 if row.parameter in ("zi", "hu") else 2 for row in source.priors}
    return pin(source, others | LINE)


@pytest.mark.parametrize("name", [name for name in FAMILIES if name not in ("cumulative", "categorical")])
def test_density_and_mean(name):
    y, reference = PLAIN[name.removeprefix("zero_inflated_").removeprefix("hurdle_")]
    expected, mean = density(reference, y), reference.mean()
    if name not in PLAIN:
        y, at_zero = y * (counts > 0), reference.pmf(0) if hasattr(reference, "pmf") else 0
        rest = 0.75 / (1 - at_zero) if "hurdle" in name else 0.75
        zero = 0.25 if "hurdle" in name else 0.25 + 0.75 * at_zero
        expected, mean = np.where(y == 0, np.log(zero), np.log(rest) + expected), rest * mean
    posterior = pinned("y | trials(5)" if FAMILIES[name].has_trials else "y", {"y": y}, family=name)
    assert_allclose(log_likelihood(posterior), expected)
    assert_allclose(means(posterior), 2 * np.arctan(eta) if name == "von_mises" else mean)


@pytest.mark.parametrize(
    ("fields", "chance"),
    [
        ({"family": "bernoulli", "link": "probit"}, stats.norm.cdf(eta)),
        ({"family": "bernoulli(link = 'cloglog')"}, 1 - np.exp(-mu)),
        ({"family": "Bernoulli('cauchit')"}, stats.cauchy.cdf(eta)),
    ],
)
def test_links_with_a_response_of_text(fields, chance):
    posterior = pinned("y", {"y": ["yes", "no"] * 3}, **fields)
    assert_allclose(log_likelihood(posterior), stats.bernoulli(chance).logpmf([1, 0] * 3))


@pytest.mark.parametrize(("link", "cdf"), [("logit", special.expit), ("probit", special.ndtr)])
def test_cumulative(link, cdf):
    data = {"x": x + 2, "y": ["low", "high", "mid"] * 2}
    source = lowered("y ~ x", data, family="cumulative", link=link, levels={"y": ["low", "mid", "high"]})
    posterior = pin(source, {"Intercept": [-0.5, 1], "b_x": 0.4})
    cuts = [row.mean for row in posterior.summary(["b_Intercept"])]
    chances = np.diff(cdf(np.array([-np.inf, *cuts, np.inf]) - 0.4 * data["x"][:, None]))
    assert_allclose(log_likelihood(posterior), np.log(chances[range(6), [0, 2, 1] * 2]))
    assert_allclose(means(posterior, {"x": data["x"][:2]}), [*chances[:2] @ [1, 2, 3], *chances[:2].ravel()])


def test_categorical():
    source = lowered("y ~ x", {"x": x, "y": list("abc") * 2}, family="categorical", formulas=["muc ~ 1"])
    posterior = pin(source, {"Intercept_mub": 0.3, "b_mub_x": 0.4, "Intercept_muc": -1})
    chances = special.softmax(np.column_stack([0 * x, eta, 0 * x - 1]), axis=1)
    assert_allclose(log_likelihood(posterior), np.log(chances[range(6), [0, 1, 2] * 2]))
    assert_allclose(means(posterior, {"x": x[:2]}), chances[:2].ravel())


def test_censoring_with_weights_and_neither_in_predictions():
    data = {"y": real, "c": ["left", "none", "right", "interval"] + ["none"] * 2, "end": [None] * 3 + [4, None, 0]}
    posterior = pinned("y | cens(c, end) + weights(w)", data | {"w": counts + 0.5}, family="gamma")
    tails = [gamma.logcdf(real)[0], gamma.logsf(real)[2], np.log(gamma.cdf(4) - gamma.cdf(real))[3]]
    expected = gamma.logpdf(real)
    expected[[0, 2, 3]] = tails
    assert_allclose(log_likelihood(posterior), expected * (counts + 0.5))
    assert_allclose(means(posterior), mu)
    assert_allclose(means(posterior, {"x": x[:2]}), mu[:2])
    assert all(
        row.sd > 0 for row in rows(posterior, {"x": x[:2]}, "observation") + rows(posterior, None, "observation")
    )


def test_truncation_includes_the_bounds_of_counts():
    posterior = pinned("y | trunc(lb = 1, ub = top)", {"y": counts + 1, "top": counts + 2}, family="poisson")
    poisson = stats.poisson(mu)
    assert_allclose(
        np.exp(log_likelihood(posterior)), poisson.pmf(counts + 1) / (poisson.cdf(counts + 2) - poisson.pmf(0))
    )


@pytest.mark.parametrize(("addition", "sd"), [("se(s)", real), ("se(s, sigma = TRUE)", np.hypot(real, 2))])
def test_known_errors(addition, sd):
    posterior = pinned(f"y | {addition}", {"y": counts, "s": real})
    assert_allclose(log_likelihood(posterior), stats.norm(eta, sd).logpdf(counts))
    assert_allclose(means(posterior, {"x": x[:2]}), eta[:2])


def test_distributional_and_fixed_parameters():
    data = {"x": x, "y": real}
    source = lowered("y ~ 1", data, family="student", formulas=["sigma ~ x", "nu ~ 1"])
    values = {"Intercept": 1, "Intercept_sigma": 0.3, "b_sigma_x": 0.4}
    assert_allclose(log_likelihood(pin(source, values | {"Intercept_nu": np.log(3)})), stats.t(4, 1, mu).logpdf(real))
    source = lowered("bf(y ~ 1, sigma ~ x, nu = 4)", data, family="student")
    assert_allclose(log_likelihood(pin(source, values)), stats.t(4, 1, mu).logpdf(real))


def test_default_priors_follow_the_response():
    data = {"y": [0, 10, 20, 40, 1000], "x": x[:5], "g": [1, 1, 2, 2, 3]}
    found = priors(lowered("y ~ x + (x | g)", data))
    spread = "half_student_t(3, 29.7)"  # 1.4826 times the median of 20, 10, 0, 20 and 980.
    assert found == {
        "Intercept": "student_t(3, 20, 29.7)",
        "b_x": "flat()",
        **dict.fromkeys(["sigma", "sd_g__Intercept", "sd_g__x"], spread),
        "L_g": "lkj_cholesky(2, 1)",
    }
    assert priors(lowered("y ~ offset(x)", data, family="poisson"))["Intercept"] == "student_t(3, 2.9, 2.5)"


def test_the_most_specific_prior_wins_and_is_cut_to_its_range():
    given = {"b": "normal(0, 1)", "b_z": "normal(0, 2)", "b_sigma": "normal(0, 3)", "b_Intercept": "normal(0, 4)"}
    given |= {"sd": "cauchy(0, 5)", "sd_g__x": "exponential(6)", "cor": "lkj(7)", "nu": "exponential(8)", "b_I(x^2)": 9}
    data = {"y": real, "x": x, "z": counts, "g": [1, 2] * 3}
    source = lowered("y ~ x + z + I(x^2) + (x | g)", data, family="student", formulas=["sigma ~ x"], priors=given)
    assert priors(source) == {
        "b_Intercept": "normal(0, 4)",
        "b_x": "normal(0, 1)",
        "b_z": "normal(0, 2)",
        "b_IxE2": "9",
        "Intercept_sigma": "student_t(3, 0, 2.5)",
        "b_sigma_x": "normal(0, 3)",
        "nu": "truncated(exponential(8), lower=1)",
        "sd_g__Intercept": "truncated(cauchy(0, 5), lower=0)",
        "sd_g__x": "exponential(6)",
        "L_g": "lkj_cholesky(2, 7)",
    }

"""Posteriors that are known to be improper, and near neighbours of theirs that are not."""

import numpy as np
import pytest

from bayesd import Settings, fit
from bayesd.propriety.posterior import improper_posterior

RNG = np.random.default_rng(5)
X, GROUP = RNG.normal(size=60), np.repeat(np.arange(1, 7), 10)
DATA = {
    "x": X,
    "g": GROUP,
    "y": 3 * np.sin(2 * GROUP) + 0.3 * RNG.normal(size=60),
    "noisy": RNG.random(60) < 0.5,
    "split": X > 0.2,
    "wins": [2, 45, 20, 9, 38, 30],
    "year": 2e7 + X,
    "one": 0.3,
}
GROUPS = "y ~ normal(a[g], 0.3); mu ~ flat(); a[1:6] ~ "
RATES = "wins ~ binomial(50, p); p[1:6] ~ beta(a, b); a ~ flat(lower=0); b ~ flat(lower=0)"


def problems(code):
    posterior = fit(code, DATA, Settings(method="nuts", seed=2, draws=100, warmup=100))
    return improper_posterior(posterior.model, posterior.random_variables())


@pytest.mark.parametrize(
    ("code", "named"),
    [
        (GROUPS + "normal(mu, tau); tau ~ jeffreys()", "`tau` goes down"),
        (GROUPS + "laplace(mu, exp(u)); u ~ flat()", "`u` goes down"),
        (RATES, "`a` and `b`"),
        ("y ~ student_t(nu, 0, 2); nu ~ flat(lower=0)", "`nu` goes up"),
        ("y ~ mixture([0.5, 0.5], normal(0, 3), normal(m, 1)); m ~ flat()", "`m`"),
        ("y ~ normal(a + b * x + c * (2 * x - 1), 1); a ~ flat(); b ~ flat(); c ~ flat()", "`a`, `b` and `c`"),
        ("y ~ normal(m[z], 2); z[1:60] ~ categorical([0.5, 0.5]); m[1] = 0; m[2] ~ flat()", "`m[2]`"),
        ("wins ~ poisson(exp(a + b)); a ~ flat(); b ~ flat()", "`a` and `b`"),
        ("wins ~ poisson(a * b); a ~ jeffreys(); b ~ jeffreys()", "`a` and `b`"),
        ("split ~ bernoulli(inv_logit(a + b * x)); a ~ flat(); b ~ flat()", "`a` and `b`"),
        ("one ~ normal(0, s); s ~ flat(lower=0)", "`s` goes up"),
        ("v ~ flat(); log_prior += -0.5 * log(1 + v^2)", "`v`"),
    ],
)
def test_improper(code, named):
    found = problems(code)
    assert any(named in problem and "improper" in problem for problem in found), found


@pytest.mark.parametrize(
    "code",
    [
        GROUPS + "normal(mu, tau); tau ~ flat(lower=0)",
        GROUPS + "normal(mu, precision=tau); tau ~ flat(lower=0); log_prior += log_density(tau, gamma(1e-3, 1e-3))",
        RATES + "; log_prior += -2.5 * log(a + b)",
        "one ~ student_t(2, m, 1); m ~ flat()",
        "g ~ ordered_logistic(b * x, c); c[1:5] ~ ordered(flat()); b ~ flat()",
        "g ~ categorical(p); p ~ dirichlet(rep(1, 6)); log_prior += -0.5 * sum(log(p))",
        "one ~ cauchy(m, 1); m ~ flat()",
        "one ~ normal(0, s); s ~ jeffreys()",
        "noisy ~ bernoulli(inv_logit(a + b * x)); a ~ flat(); b ~ flat()",
        "y ~ normal(a + b * year, s); a ~ flat(); b ~ flat(); s ~ jeffreys()",
        "y ~ normal(1e-9 * m, 1); m ~ flat()",
        "x ~ uniform(-5, top); top ~ flat()",
    ],
)
def test_proper(code):
    assert problems(code) == []

import numpy as np
import pytest

from bayesd.language.build import build_model
from bayesd.methods.jumps import density_jumps

DATA = {"x": np.linspace(0.1, 3, 20), "year": np.arange(1980, 2000), "y": np.cos(np.arange(20) ** 2)}
PRIORS = "\na ~ normal(0, 2); b ~ gamma(2, 2)"
ARCH = """
e[1] = y[1] - a
for t in 2:20 {{
  mu = a + {}
  e[t] = y[t] - mu
  y[t] ~ normal(mu, var=1 + where(e[t-1] > 0, b, 0.1) * e[t-1]^2)
}}"""


@pytest.mark.parametrize(
    "code",
    [
        "y ~ normal(where(x > a, b, 0), 1)",
        "y ~ normal(b * (year > c), 1); c ~ flat()",
        "y ~ normal(b * (year > c), 1); c ~ normal(1990, 1)",
        "y ~ normal(floor(a), b)",
        "y ~ normal(a % 2, b)",
        "y ~ normal(a, where(b < 1, 1, 2))",
        "y ~ normal(where(x > a, x - a, 0) + (b > 1), 1)",
        "y ~ normal(a, b); log_prior += where(a < b, 0, -inf)",
        ARCH.format("where(e[t-1] > 0, 0.3, -0.2)"),
    ],
)
def test_jumps(code):
    assert "jumps" in density_jumps(build_model(code + PRIORS, DATA))


@pytest.mark.parametrize(
    "code",
    [
        "y ~ normal(where(x > 1, a, b), 1)",
        "y ~ normal(max(x - a, 0), b)",
        "y ~ normal((x > a) * (x - a), b)",
        "y ~ normal(where(x > a, sqrt(x - a), 0), b)",
        "y ~ normal(where(x > a, (x - a)^2.5, 0), b)",
        "r = abs(y - a); log_likelihood += -where(r < b, r^2 / 2, b * (r - b / 2))",
        "y ~ normal(a, b); positive = a > 0",
        "y ~ truncated(cauchy(a, b), lower=-2)",
        "log_likelihood += log_cdf(y, laplace(a, b)) + log_density(b, gamma(2, 1))",
        "log_likelihood += log_density(y, normal(0, a)) + log_density(x, uniform(0, 5 * b))",
        ARCH.format("0"),
    ],
)
def test_is_continuous(code):
    assert density_jumps(build_model(code + PRIORS, DATA)) is None

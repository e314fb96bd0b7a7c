"""Merged rows and sufficient statistics keep the density, and make its cost independent of the number of rows."""

import numpy as np
import pytest
from scipy import stats

from bayesd.programs.fitting import compile_target
from tests.oracle import assert_compiled_right

PRIORS = "; a ~ normal(0, 1); b[1:5] ~ normal(0, 1); u[1:7] ~ normal(0, 1); s ~ gamma(2, 1); v[1:7] ~ gamma(2, 1)"
USED = "; log_prior += (a + sum(b) + sum(u) + s + sum(v)) / 100"


def table(rows):
    rng = np.random.default_rng(5)
    return {
        "N": rows, "y": rng.normal(size=rows), "x": rng.normal(size=rows), "X": rng.normal(size=(rows, 5)),
        "B": rng.integers(2, size=(rows, 5)), "g": rng.integers(1, 8, rows), "h": rng.integers(1, 3, rows),
        "w": rng.uniform(0.5, 2, rows), "k": rng.integers(6, size=rows), "hit": rng.integers(2, size=rows),
        "gaps": np.where(np.arange(rows) % (rows // 2) == 3, np.nan, rng.normal(size=rows)),
    }  # fmt: skip


@pytest.mark.parametrize(
    "likelihood",
    [
        "y ~ normal(a + X @ b, s)",
        "m = a + b[1] * x - x^2 * b[2] / 3; y ~ normal(m, var=s)",
        "y ~ normal(u[g] + b[1] * x, s * w)",
        "y ~ normal(a, w)",
        "y ~ normal(0, v[g])",
        "y ~ normal(u[g] + b[h] * x + X @ b, v[g])",
        "y ~ normal(where(x > 0, a * x, exp(b[1])), s)",
        "w ~ lognormal(a * b[1] + x * a, s)",
        "gaps ~ normal(a + X @ b, s)",
        "for t in 3:N { y[t] ~ normal(a + sum(b[j] * y[t-j] for j in 1:2), s) }",
        "log_likelihood += -sum(square(y - a * x)) / s",
        "k ~ poisson(w * v[g])",
        "k ~ neg_binomial(exp(u[g]), s)",
        "hit ~ bernoulli(inv_logit(a + B @ b))",
        "w ~ gamma(s, v[g])",
    ],
)
def test_the_cost_does_not_grow_with_the_rows(likelihood):
    small, large = (compile_target(likelihood + PRIORS + USED, table(rows)) for rows in (2000, 8000))
    assert_compiled_right(small)
    assert large.cost <= 1.05 * small.cost


def test_log_gamma_is_computed_once_for_each_distinct_count():
    per_row = [
        np.diff([compile_target(f"k ~ {source}" + PRIORS + USED, table(rows)).cost for rows in (1000, 2000)]) / 1000
        for source in ("neg_binomial(exp(a * x), s)", "neg_binomial(exp(a * x), 3)")
    ]
    assert per_row[0] < per_row[1] + 40  # A log gamma and its derivative cost hundreds.


def test_a_function_of_a_group_is_computed_once_for_each_group():
    plain, costly = (
        compile_target(f"y ~ cauchy(x, {v}[g])" + PRIORS + USED, table(4000)) for v in ("v", "lgamma(3 + v)")
    )
    assert_compiled_right(costly)
    assert (costly.cost - plain.cost) / 4000 < 10  # A log gamma and its derivative cost 200.


def test_a_timestamp_keeps_its_digits():
    rng = np.random.default_rng(1)
    stamp = 1.7e9 + 60 * np.arange(200)
    y = 5 + 1e-3 * (stamp - stamp[0]) + rng.normal(0, 0.01, 200)
    target = compile_target("y ~ normal(a + b * stamp, 0.01); a ~ flat(); b ~ flat()", {"y": y, "stamp": stamp})
    exact = stats.norm.logpdf(y, 5 + 1e-3 * (stamp - stamp[0]), 0.01).sum()
    assert target.evaluate(np.array([[5 - 1.7e6, 1e-3]]))[0][0] == pytest.approx(exact, abs=1e-4)

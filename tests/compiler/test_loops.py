"""Loop shapes that the compiler must get right, against plain Python."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from bayesd.compiled import CompiledModel
from bayesd.language.build import build_model
from bayesd.programs.fitting import compile_target
from tests.oracle import assert_compiled_right

RNG = np.random.default_rng(1)


def density(target, *point):
    return target.evaluate(np.array([point], float))[0][0]


def test_matrix_recurrence_with_a_cholesky_factor_in_each_step():
    z = RNG.normal(size=(70, 3))
    code = """
    Q[1] = Qbar
    for t in 2:T { Q[t] = (1 - a - b) * Qbar + a * outer(z[t-1], z[t-1]) + b * Q[t-1] }
    for t in 1:T {
      scale = [1 / sqrt(Q[t, i, i]) for i in 1:3]
      z[t] ~ multi_normal(rep(0, 3), Q[t] * outer(scale, scale))
    }
    a = inv_logit(u) / 4; b = inv_logit(v) / 2; u ~ flat(); v ~ flat()
    """
    target = compile_target(code, {"z": z, "T": 70, "Qbar": np.cov(z.T)})
    a, b, q, expected = 1 / 8, 1 / 4, np.cov(z.T), 0
    for row in z:
        expected += stats.multivariate_normal(cov=q / np.sqrt(np.outer(np.diag(q), np.diag(q)))).logpdf(row)
        q = (1 - a - b) * np.cov(z.T) + a * np.outer(row, row) + b * q
    assert density(target, 0, 0) == pytest.approx(expected, rel=1e-12)
    assert_compiled_right(target)


def test_routine_inside_the_recurrence_itself():
    code = """
    P[1] = identity(2) * s
    for t in 2:T { P[t] = inverse(inverse(P[t-1] + [[s, 0.1], [0.1, 1]]) + identity(2)) }
    for t in 1:T { y[t] ~ normal(0, var=trace(P[t])) }
    s ~ lognormal(0, 1)
    """
    assert_compiled_right(compile_target(code, {"T": 9, "y": RNG.normal(size=9)}))


def test_hidden_markov_forward_pass():
    y, moves = RNG.normal(size=40), RNG.dirichlet(np.ones(5), 5)
    code = """
    for k in 1:5 { f[1, k] = log_density(y[1], normal(mu[k], 1)) }
    for t in 2:40 { for k in 1:5 {
      f[t, k] = log_sum_exp(f[t-1] + log(moves[:, k])) + log_density(y[t], normal(mu[k], 1))
    } }
    log_likelihood += log_sum_exp(f[40]); mu[1:5] ~ flat()
    """
    target, mu = compile_target(code, {"y": y, "moves": moves}), np.linspace(-1, 1, 5)
    forward = stats.norm.logpdf(y[0], mu)
    for value in y[1:]:
        forward = logsumexp(forward[:, None] + np.log(moves), axis=0) + stats.norm.logpdf(value, mu)
    assert density(target, *mu) == pytest.approx(logsumexp(forward), rel=1e-12)
    assert_compiled_right(target)


@pytest.mark.parametrize("scale", [1e-300, 1e-20, 1.0, 1e20, 1e300])
def test_a_run_of_logs_neither_overflows_nor_underflows(scale):
    x = scale * RNG.uniform(1, 2, 1001)
    target = compile_target("log_likelihood += log(x + a * w); a ~ flat()", {"x": x, "w": x[::-1].copy()})
    assert density(target, 0.5) == pytest.approx(np.log(x + 0.5 * x[::-1]).sum(), rel=1e-13)
    assert np.isnan(density(target, -3.0))  # An even number of negative factors must not cancel.


def test_a_failure_stays_in_its_own_lane():
    target = compile_target("y ~ multi_normal([0, 0], [[1, r], [r, 1]]); r ~ flat()", {"y": [0.3, -0.2]})
    densities, gradients = target.evaluate(np.array([[0.1], [2.0], [0.1], [np.nan]]))
    assert np.isfinite(densities).tolist() == [True, False, True, False]
    assert gradients[0] == gradients[2]


def test_an_index_that_depends_on_a_parameter_is_range_checked():
    target = compile_target("y ~ normal(m[floor(a)], 1); a ~ flat()", {"y": 1.0, "m": [5, 1, 7]})
    assert density(target, 2.5) == pytest.approx(stats.norm.logpdf(0))
    assert np.isnan([density(target, a) for a in (0.5, 4.0, -1e300, np.inf)]).all()


def test_the_density_of_a_category_that_depends_on_a_parameter():
    target = compile_target("log_likelihood += log_density(floor(a), categorical(p)); a ~ flat()", {"p": [0.2, 0.8]})
    assert_compiled_right(target, np.array([[1.5], [2.5]]))
    assert density(target, 2.5) == pytest.approx(np.log(0.8))


def test_unread_elements_and_untaken_branches_leave_the_gradient_alone():
    code = """
    r[1] = a
    for t in 2:20 { r[t] = 0.9 * r[t-1] + where(t < 15, 0, log(-1 - a^2)) }
    y ~ normal(r[1:10] + where(x > a, (x - a)^2.5, 0), 1); a ~ normal(0, 1)
    """
    assert_compiled_right(compile_target(code, {"y": RNG.normal(size=10), "x": RNG.normal(size=10)}))


def test_a_recurrence_that_starts_from_zero():
    code = "z[1] = 0; for t in 2:9 { z[t] = x[t] + a * z[t-1] }; y ~ normal(z, 1); a ~ normal(0, 1)"
    assert_compiled_right(compile_target(code, {"y": RNG.normal(size=9), "x": RNG.normal(size=9)}))


@pytest.mark.parametrize("source", ["gamma(s, s / exp(a * x))", "exponential(exp(a * x + log(s)))"])
def test_a_slope_that_is_the_same_in_every_row_counts_once_a_row(source):
    data = {"y": RNG.gamma(2, size=203), "x": RNG.normal(size=203)}
    assert_compiled_right(compile_target(f"y ~ {source}; a ~ normal(0, 1); s ~ gamma(2, 1)", data))


def test_ties_and_zeros_in_reductions():
    code = "y ~ normal(max(b[g]) + prod(b[k] * w[k] + a * (k == 2) for k in 1:5), 1); b[1:5] ~ normal(0, 1); a ~ flat()"
    target = compile_target(code, {"y": 1.0, "g": [1, 1, 1, 2, 2], "w": [1, 0, 2, 3, 4]})
    assert_compiled_right(target, np.array([[0.9, 0.2, 0.3, 0.4, 0.5, 0.0]]))


@pytest.mark.parametrize("cpu", ["generic", "haswell"])
def test_other_processors_give_the_same_results(cpu):
    if cpu == "haswell" and not np._core._multiarray_umath.__cpu_features__.get("AVX2"):
        pytest.skip("this processor cannot run AVX2")
    script = """
from bayesd.programs.fitting import compile_target
from tests.compiler.test_random_programs import PRIORS, table
from tests.oracle import assert_compiled_right
for row in "hit ~ bernoulli(inv_logit(X @ b + u[g]))", "g ~ neg_binomial(exp(a * y), s); x ~ cauchy(a * y, s)":
    assert_compiled_right(compile_target(PRIORS + row, table(203)))
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"BAYESD_CPU": cpu}, check=True)


def test_threads_over_rows_change_no_bit():
    rows = 60_003
    data = {"X": RNG.normal(size=(rows, 8)), "y": RNG.integers(2, size=rows), "g": RNG.integers(1, 10, rows)}
    code = "y ~ bernoulli(inv_logit(X @ b + u[g])); b[1:8] ~ normal(0, 1); u[1:9] ~ normal(0, s); s ~ gamma(2, 1)"
    asked = []
    alone, helped = (
        CompiledModel(build_model(code, data), idle_cores=lambda idle=idle: asked.append(idle) or idle)
        for idle in (0, 3)
    )
    assert asked == [0, 3]
    assert_compiled_right(helped)
    points = RNG.normal(size=(8, alone.dimension))
    for ours, theirs in zip(alone.evaluate(points), helped.evaluate(points), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_recurrence_that_reaches_two_steps_back():
    code = """
    for t in 2:12 { q[t] = sin(where(t > 2, q[t-2], 0) + a); y[t] ~ normal(q[t], 1) }
    q[1] = 2 * a; a ~ normal(0, 1)
    """
    assert_compiled_right(compile_target(code, {"y": np.linspace(-1, 1, 12)}))

"""Densities, tails and draws where the plain formula fails."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayesd.errors import InputError
from bayesd.ir.evaluate import Frame, Instances, tabulate
from bayesd.ir.expr import Array, data, index, lift
from bayesd.ir.tensor import Tensor, whole_array
from bayesd.ir.traverse import postorder
from tests.distributions.calls import Call, draw, evaluate, log_density, tensor

normal = Call("normal", 0, 1)


@pytest.mark.parametrize(
    ("call", "x", "expected"),
    [
        (Call("binomial", 5, 1), 5, 0),
        (Call("binomial", 5, 0), 0, 0),
        (Call("binomial", 0, 0.3), 0, 0),
        (Call("binomial", 5, 0), 1, -np.inf),
        (Call("poisson", 0), 0, 0),
        (Call("poisson", 0), 2, -np.inf),
        (Call("neg_binomial", 0, 2), 0, 0),
        (Call("bernoulli", 1), 1, 0),
        (Call("multinomial", [0.6, 0, 0.4]), [7, 0, 3], stats.binom(10, 0.6).logpmf(7)),
        (Call("mixture", [0, 0, 1], normal, normal, Call("exponential", 1)), 2, -2),
        (Call("zero_inflated", 0, Call("poisson", 2)), 0, -2),
        (Call("hurdle", 0.25, Call("categorical", [0.5, 0.5])), 2, np.log(0.375)),
        (Call("hurdle", 0.5, Call("poisson", 1e-20)), 1, np.log(0.5)),
        (Call("neg_binomial", 5, 1e15), 9, stats.poisson(5).logpmf(9)),
        (Call("beta_binomial", 10, 3e15, 7e15), 4, stats.binom(10, 0.3).logpmf(4)),
        (Call("student_t", 1e15, 0, 1), 3, stats.norm.logpdf(3)),
        (Call("multi_student_t", 1e15, 0, np.eye(3)), [1, 2, 3], stats.norm.logpdf([1, 2, 3]).sum()),
        (Call("ordered_logistic", 900, [-1, 1]), 2, -899 + np.log1p(-np.exp(-2))),
        (Call("ordered_logistic", -900, [-1, 1]), 2, -899 + np.log1p(-np.exp(-2))),
        (Call("ordered_logistic", -900, [1]), 2, -901),
        (Call("von_mises", 1, 1e14), 1 + 2.0**-23, stats.norm(0, 1e-7).logpdf(2.0**-23)),
        (Call("von_mises", 1, 0), 40, -np.log(2 * np.pi)),
        (Call("censored", normal, upper=45), 50, stats.norm.logsf(45)),
        (Call("censored", Call("lognormal", 0, 1), lower=0.5), -3, stats.norm.logcdf(np.log(0.5))),
        (Call("ordered_probit", 46, [-1, 1]), 2, stats.norm.logcdf(-45)),
        (Call("ordered_probit", -46, [-1, 1]), 2, stats.norm.logsf(45)),
        (Call("weighted", normal, 2.5), 3, 2.5 * stats.norm.logpdf(3)),
        (Call("censored", normal, until=50), 45, stats.norm.logsf(45)),
        (Call("censored", normal, until=1), 1, stats.norm.logpdf(1)),
        (Call("censored", Call("poisson", 2), until=3), 1, np.log(stats.poisson(2).pmf([2, 3]).sum())),
        (Call("censored", normal, left=1), -45, stats.norm.logcdf(-45)),
        (Call("censored", Call("poisson", 2), left=1), 3, stats.poisson(2).logcdf(3)),
        (Call("censored", Call("poisson", 2), right=1), 3, stats.poisson(2).logsf(3)),
        (Call("censored", Call("weibull", 2, 1), right=1), 0, 0),
        (Call("truncated", Call("poisson", 2), 3, 3), 3, 0),
        (Call("truncated", Call("discrete", [0.5, 1.5, 2.5], [0.5, 0.2, 0.3]), lower=1.5), 1.5, np.log(0.4)),
        (Call("flat"), 7, 0),
        (Call("truncated", Call("flat"), lower=1), 7, 0),
        (Call("truncated", Call("jeffreys"), upper=7), 7, -np.log(7)),
        (Call("ordered", Call("normal", [0, 1], 1)), [0, 1], 2 * stats.norm.logpdf(0)),
        (Call("ordered", Call("uniform", [0, 2], [1, 4])), [0.5, 3], -np.log(2)),
    ],
    ids=lambda value: value.code()[:50] if isinstance(value, Call) else "",
)
def test_density(call, x, expected):
    assert_allclose(log_density(call.instance(np.shape(x)), [x]), expected, rtol=1e-11, atol=1e-11)


def test_density_of_counts_above_32_bits():
    n, k, p = 8_000_000_000, 3_100_000_000, 0.3875
    with mpmath.workdps(40):
        expected = mpmath.log(mpmath.binomial(n, k)) + k * mpmath.log(p) + (n - k) * mpmath.log1p(-p)
    rounding = 4 * np.spacing(n * np.log(n))  # Of the largest term.
    assert log_density(Call("binomial", n, p).instance(), [k])[0] == pytest.approx(float(expected), abs=rounding)


@pytest.mark.parametrize(
    ("call", "limit", "points"),
    [
        (Call("student_t", 1e15, 0, 1), stats.norm(), [-20, -3, 0.2, 8]),
        (Call("neg_binomial", 50, 1e15), stats.poisson(50), [0, 20, 50, 150]),
    ],
)
def test_tails_reach_their_limits(call, limit, points):
    below, above = limit.cdf(points), limit.sf(points)
    for method, tail, rest in ((call.instance().log_cdf, below, above), (call.instance().log_ccdf, above, below)):
        expected = np.where(tail < 0.5, np.log(tail), np.log1p(-np.minimum(rest, 0.5)))
        assert_allclose(evaluate(lambda x, method=method: method(x.at()), points), expected, rtol=1e-8)


def test_an_absent_bound_costs_nothing():
    mean = whole_array(Array("mean", ()))
    density = Call("truncated", Call("normal", mean, 1), lower=0).instance().log_density(tensor(1.0))
    assert [expr.op for expr in postorder([density]) if expr.op in ("log_Phi", "where")] == ["log_Phi"]


def test_bounds_may_be_infinite_for_some_elements_only():
    k, lower, upper = index(3), [-np.inf, -1, -np.inf], [2, np.inf, np.inf]
    distribution = Call("truncated", normal, lower, upper).family().over((lift(3),))(k)
    expected = stats.truncnorm(lower, upper).logpdf(0.5)
    assert_allclose(tabulate(distribution.log_density(tensor(0.5)), [k]), expected)


def test_unlike_ordered_elements_keep_to_their_own_bounds():
    distribution = Call("ordered", Call("uniform", [0, 2], [1, 4])).instance((2,))
    assert evaluate(distribution.log_density, [[1.5, 3]]) == -np.inf


@pytest.mark.parametrize(
    ("call", "mean", "sd"),
    [
        (Call("binomial", 8e9, 0.3875), 3.1e9, np.sqrt(8e9 * 0.3875 * 0.6125)),
        (Call("binomial", 1e20, 0.75), 7.5e19, np.sqrt(1e20 * 0.1875)),
        (Call("binomial", 1e20, 3e-20), 3, np.sqrt(3)),
        (Call("poisson", 1e20), 1e20, 1e10),
        (Call("neg_binomial", 5, 1e15), 5, np.sqrt(5)),
        (Call("discrete_uniform", 0, 1e12), 5e11, 1e12 / np.sqrt(12)),
        (Call("hurdle", 0, Call("poisson", 1e-9)), 1, 0),
    ],
    ids=lambda value: value.code() if isinstance(value, Call) else "",
)
def test_draws_of_extreme_counts(call, mean, sd):
    drawn = draw(call.instance(), 4000)
    assert (drawn == np.floor(drawn)).all()
    assert abs((drawn - mean).mean()) <= 5 * sd / np.sqrt(4000)
    assert drawn.std() == pytest.approx(sd, rel=0.07)  # Five standard errors.


def test_dirichlet_draws_with_tiny_concentration_go_to_the_corners():
    drawn = draw(Call("dirichlet", [0.001, 0.002, 0.001]).instance((3,)), 10_000)
    assert_allclose(drawn.sum(axis=1), 1)
    assert_allclose(drawn.mean(axis=0), [0.25, 0.5, 0.25], atol=5 * 0.005)
    assert (drawn.max(axis=1) > 0.99).mean() == pytest.approx(0.9863, abs=5 * 0.0012)


def test_draws_of_unlike_ordered_elements_are_conditioned_not_sorted():
    drawn = draw(Call("ordered", Call("exponential", [1, 3])).instance((2,)), 10_000)
    assert stats.kstest(drawn[:, 0], stats.expon(scale=1 / 4).cdf).pvalue > 1e-6
    assert stats.kstest(np.diff(drawn)[:, 0], stats.expon(scale=1 / 3).cdf).pvalue > 1e-6


def matrix_with_correlation(x):
    return Tensor((2, 2), lambda i, j: data("eye", np.eye(2))[i, j] * (2 - x.at()) + x.at() - 1)


@pytest.mark.parametrize("values", [[0.5, -1, np.nan, np.inf, 0.5], [-1, np.nan]])
@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda x: Call("normal", 0, var=x), ()),
        (lambda x: Call("gamma", x, 1), ()),
        (lambda x: Call("poisson", x), ()),
        (lambda x: Call("binomial", 5, x), ()),
        (lambda x: Call("categorical", Tensor([2], lambda _: x.at())), ()),
        (lambda x: Call("truncated", Call("normal", 0, x), lower=3), ()),
        (lambda x: Call("truncated", Call("normal", 0, x), lower=-3), ()),
        (lambda x: Call("mixture", [0.5, 0.5], normal, Call("exponential", x)), ()),
        (lambda x: Call("ordered", Call("normal", 0, x)), (3,)),
        (lambda x: Call("dirichlet", Tensor([2], lambda _: x.at())), (2,)),
        (lambda x: Call("multinomial", Tensor([2], lambda _: x.at()), 4), (2,)),
        (lambda x: Call("lkj", 2, x), (2, 2)),
        (lambda x: Call("multi_normal", 0, precision=matrix_with_correlation(x)), (2,)),
        (lambda x: Call("inv_wishart", 3, matrix_with_correlation(x)), (2, 2)),
    ],
)
def test_invalid_arguments_draw_nan(make, shape, values):
    unknown = Array("x", ())
    instances = Instances(Frame({unknown: np.array(values, dtype=float)}, len(values)))
    drawn = make(whole_array(unknown)).instance(shape).draw(np.random.default_rng(1), instances)
    assert drawn.shape == (len(values), *shape)
    for value, result in zip(values, drawn, strict=True):
        assert np.isfinite(result).all() if value == 0.5 else np.isnan(result).all()


def test_each_instance_draws_with_its_own_arguments():
    k, means = index(3), [[0, 100], [200, 300], [400, 500]]
    distribution = Call("multi_normal", means, np.eye(2)).family().over((lift(3), lift(2)))(k)
    drawn = distribution.draw(np.random.default_rng(1), Instances(Frame(draws=4).instances([k])))
    assert_allclose(drawn, np.repeat(means, 4, axis=0), atol=6)


@pytest.mark.parametrize(
    ("call", "shape", "message"),
    [
        (Call("flat", lower=0), (), "improper"),
        (Call("jeffreys"), (), "improper"),
        (Call("multinomial", [0.5, 0.5]), (2,), r"multinomial\(p, n\)"),
    ],
)
def test_what_cannot_be_drawn_says_so(call, shape, message):
    with pytest.raises(InputError, match=message):
        draw(call.instance(shape), 1)


def test_the_gap_between_zero_and_an_inflated_distribution_has_no_mass():
    distribution = Call("zero_inflated", 0.5, Call("discrete_uniform", 3, 4)).instance()
    assert_allclose(np.exp(evaluate(distribution.log_density, range(5))), [0.5, 0, 0, 0.25, 0.25])

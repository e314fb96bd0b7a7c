"""The log cdfs, from the bulk to far beyond where the cdf underflows."""

from functools import cache

import mpmath as mp
import numpy as np
import pytest

from bayesd.ir.primitives import PRIMITIVES

INF, NAN = np.inf, np.nan


def log_of(tail, other):
    return mp.log(tail) if tail < 0.5 else mp.log1p(-other)


def gamma_tails(a, x):
    if x < a:
        lower = mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)) * mp.hyp1f1(1, a + 1, x, maxterms=10**6)
        return lower, 1 - lower
    upper = mp.gammainc(a, x, regularized=True)
    return 1 - upper, upper


def beta_tails(a, b, x):
    if x > (a + 1) / (a + b + 2):
        return beta_tails(b, a, 1 - x)[::-1]
    term = total = mp.mpf(1)  # DLMF 8.17.8.
    k = 0
    while term > 1e-25 * total:
        term *= (a + b + k) / (a + 1 + k) * x
        total, k = total + term, k + 1
    lower = x**a * (1 - x) ** b / (a * mp.beta(a, b)) * total
    return lower, 1 - lower


def skew_lower_tail(z, shape):
    """The density's integral up to z <= 0, scaled so that the quadrature's absolute tolerance is a relative one."""

    def density(t):
        return 2 * mp.npdf(t) * mp.ncdf(shape * t)

    reach = 1 / (1 + abs(z) + max(shape, 0) * (1 + abs(z * shape)))
    with mp.workdps(24):
        return density(z) * mp.quad(
            lambda u: density(z - u) / density(z),
            [0, reach / 10, reach, 8 * reach, 64 * reach],
            method="gauss-legendre",
        )


def skew_tails(z, shape):
    if z > 0:
        return skew_tails(-z, -shape)[::-1]
    lower = skew_lower_tail(z, shape)
    return lower, 1 - lower


GAMMA = [(a, a * ratio) for a in (0.01, 0.5, 3, 200, 5000) for ratio in (1e-200, 1e-3, 0.55, 1, 1.7, 30, 1e6)]
BETA = [
    (a, b, x)
    for a, b in [(0.5, 0.5), (0.01, 4), (2, 3), (500, 0.5), (0.5, 500), (3000, 2000)]
    for x in (1e-300, 1e-5, 0.1, 0.3, 0.6, 0.9, 1 - 1e-9)
]
SKEW = [(z, shape) for z in (-300, -6, -1, -0.01, 0, 0.02, 2, 20) for shape in (-30, -0.7, 0, 0.05, 2, 30)]
BESSEL = [(x,) for x in (1e-200, 1e-8, 0.019, 0.021, 1, -3, 30, 499, 501, -1e4, 1e15)]
CASES = {
    "log_gamma_p": (lambda *args: log_of(*gamma_tails(*args)), GAMMA),
    "log_gamma_q": (lambda *args: log_of(*gamma_tails(*args)[::-1]), GAMMA),
    "log_beta_inc": (lambda *args: log_of(*beta_tails(*args)), BETA),
    "log_skew_Phi": (lambda *args: log_of(*skew_tails(*args)), SKEW),
    "log_i0e": (lambda x: mp.log(mp.besseli(0, x)) - abs(x), BESSEL),
    "log_i0e_slope": (lambda x: mp.besseli(1, x) / mp.besseli(0, x) - mp.sign(x), BESSEL),
}
EDGES = {
    "log_gamma_p": {(2, 0): -INF, (2, INF): 0, (2, NAN): NAN, (NAN, 1): NAN, (-1, 1): NAN, (2, -1): NAN},
    "log_gamma_q": {(2, 0): 0, (2, INF): -INF, (2, NAN): NAN, (NAN, 1): NAN, (-1, 1): NAN, (2, 1e300): -1e300},
    "log_beta_inc": {(2, 3, 0): -INF, (2, 3, 1): 0, (2, 3, NAN): NAN, (NAN, 3, 0.5): NAN, (2, 3, 1.5): NAN},
    "log_skew_Phi": {(-INF, 2): -INF, (-INF, -2): -INF, (INF, 0): 0, (INF, -2): 0, (NAN, 1): NAN, (1, NAN): NAN},
    "log_i0e": {(0,): 0, (INF,): -INF},
}


@cache
def exact(op):
    function, points = CASES[op]
    with mp.workdps(50):
        return [float(function(*map(mp.mpf, point))) for point in points]


@pytest.mark.parametrize("op", CASES)
def test_both_back_ends_match_mpmath(native, op):
    args = np.array(CASES[op][1], dtype=float).T
    for found in (native(op, *args), PRIMITIVES[op].function(*args)):
        np.testing.assert_allclose(found, exact(op), rtol=1e-11, atol=1e-300)


@pytest.mark.parametrize("op", EDGES)
def test_edges(native, op):
    args = np.array(list(EDGES[op]), dtype=float).T
    with np.errstate(all="ignore"):
        for found in (native(op, *args), PRIMITIVES[op].function(*args)):
            np.testing.assert_array_equal(found, list(EDGES[op].values()))


def test_inverse_normal_cdf_undoes_the_cdf_far_in_the_tail(native):
    z = np.linspace(-37, 0.5, 24)
    np.testing.assert_allclose(native("inv_Phi", [float(mp.ncdf(x)) for x in z]), z, rtol=1e-15)


def test_skew_normal_is_finite_where_the_logs_of_its_two_tails_round_together(native):
    z = -np.geomspace(1e8, 1e12, 40)
    np.testing.assert_allclose(native("log_skew_Phi", z, np.full(40, -1e-11)), -z * z / 2, rtol=1e-14)

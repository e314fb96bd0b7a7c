"""Each primitive's native code and NumPy function against mpmath, in units in the last place."""

import itertools
from functools import cache

import mpmath as mp
import numpy as np
import pytest
from scipy import special

from bayesd.compiler.derivatives import EXPANSIONS
from bayesd.ir.primitives import PRIMITIVES, TESTS
from bayesd.native.operations import INLINABLE, SHORT

COUNT = 300
rng = np.random.default_rng(0)
HUGE = np.finfo(float).max
MAGNITUDES = [0, 5e-324, 1e-310, 2.3e-308, 1e-200, 1e-20, 0.5, 1, 2, 3, 8, 709.7, 709.9, 745.1, 745.2, 1e200, HUGE]
SPECIAL = np.array([np.nan, np.inf, -np.inf, *MAGNITUDES, *np.negative(MAGNITUDES)])


def between(low, high):
    return rng.uniform(low, high, COUNT)


def decades(low, high):
    return 10 ** between(low, high)


def either_sign(x):
    return x * rng.choice([-1, 1], len(x))


def join(*parts):
    return np.concatenate(parts)


def log_cdf(x):
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


ANGLES = join(between(-7, 7), either_sign(decades(-20, 12)), np.pi / 2 * rng.integers(1, 600_000, COUNT))
POSITIVE = join(decades(-300, 300), between(0, 3), between(0, 20), decades(0, 4))
DEVIATES = join(between(-39, 39), between(-3, 3), either_sign(decades(-20, 1)))
BASES = join(decades(-320, 308), between(0.5, 2), 1 + either_sign(decades(-15, -1)))
SIZES, COUNTS = join(decades(0.91, 18), decades(0.91, 3)), join(decades(-1, 12), np.ceil(decades(0, 2)))

ACCURACY = {  # The most ulp allowed, the exact function and its arguments.
    "exp": (1.5, mp.exp, join(between(-746, 709.78), between(-2, 2), between(-746, -700), between(709, 709.78))),
    "expm1": (2.5, mp.expm1, join(between(-45, 709.78), between(-2, 2), either_sign(decades(-20, 0)))),
    "log": (2, mp.log, join(BASES, between(0, 10), decades(-323, -307))),
    "log1p": (2, mp.log1p, join(BASES, between(-1, 2), either_sign(decades(-20, 0)), decades(-16, 0) - 1)),
    "tanh": (3.5, mp.tanh, join(between(-25, 25), between(-1, 1), either_sign(decades(-20, 0)))),
    "pow": (2, mp.power, BASES, join(between(-740, 709), between(-740, 709), between(-5, 5)) / np.log(BASES)),
    "sin": (2.5, mp.sin, ANGLES),
    "cos": (2.5, mp.cos, ANGLES),
    "tan": (4, mp.tan, ANGLES),
    "atan": (3, mp.atan, ANGLES),
    "atan2": (3, mp.atan2, ANGLES, rng.permutation(ANGLES)),
    "lgamma": (6, mp.loggamma, join(POSITIVE, 1 + either_sign(decades(-15, -1)), 2 + either_sign(decades(-15, -1)))),
    "digamma": (4, mp.digamma, join(POSITIVE, 1.4616321449683622 + either_sign(decades(-15, -1)))),
    "log_rising": (4, lambda x, n: mp.loggamma(x + n) - mp.loggamma(x), SIZES, COUNTS),
    "digamma_rise": (4, lambda x, n: mp.digamma(x + n) - mp.digamma(x), SIZES, COUNTS),
    "lbeta": (6, lambda a, b: mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b), SIZES, COUNTS + 1),
    "Phi": (5, mp.ncdf, DEVIATES),
    "log_Phi": (6, log_cdf, join(DEVIATES, -decades(0, 9))),
    "log_Phi_slope": (5, lambda x: mp.npdf(x) / mp.ncdf(x), join(DEVIATES, -decades(0, 9))),
}


def exact_values(function, *args):
    with mp.workdps(60):
        return [function(*map(mp.mpf, point)) for point in zip(*args, strict=True)]


@cache
def exact(op):
    return exact_values(*ACCURACY[op][1:])


def worst_ulp(found, expected):
    return np.max([float(abs(mp.mpf(x) - y) / np.spacing(abs(float(y)))) for x, y in zip(found, expected, strict=True)])


@pytest.mark.parametrize("op", ACCURACY)
def test_native_accuracy(native, op):
    allowed, _, *args = ACCURACY[op]
    assert worst_ulp(native(op, *args), exact(op)) <= allowed


@pytest.mark.parametrize("op", ["log_rising", "digamma_rise", "lbeta"])
def test_numpy_does_not_cancel_at_huge_arguments(op):
    allowed, _, *args = ACCURACY[op]
    assert worst_ulp(PRIMITIVES[op].function(*args), exact(op)) <= allowed


@pytest.mark.parametrize("op", ["log_rising", "digamma_rise", "lbeta"])
def test_gamma_differences_at_small_arguments(native, op):
    """These pass through zero, so the error is measured against the terms of the difference."""
    x, n = 10 ** np.random.default_rng(1).uniform(-3, 1.5, (2, COUNT))
    expected = np.array(exact_values(ACCURACY[op][1], x, n), dtype=float)
    size = 1 + abs(expected) + abs(special.digamma(x) if op == "digamma_rise" else special.gammaln(x))
    for found in (native(op, x, n), PRIMITIVES[op].function(x, n)):
        assert np.max(abs(found - expected) / size) < 2e-15


def test_gamma_differences_at_their_edges(native):
    cases = [
        ("log_rising", [0, 3, 1e15, np.inf, np.inf, 2, np.nan], [0, 0, 0, 0, 1, np.nan, 1], [0, 0, 0, 0, np.inf]),
        ("digamma_rise", [0, 3, 1e15, np.inf, np.nan], [0, 0, 0, 5, 1], [0, 0, 0, 0]),
        ("lbeta", [0, 1, np.inf, 9, np.nan, 9], [2, 1, 2, np.inf, 9, np.nan], [np.inf, 0, -np.inf, -np.inf]),
    ]
    for op, a, b, numbers in cases:
        with np.errstate(all="ignore"):
            for found in (native(op, a, b), PRIMITIVES[op].function(a, b)):
                np.testing.assert_array_equal(found, numbers + [np.nan] * (len(a) - len(numbers)), err_msg=op)


def assert_same(found, expected, rtol):
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=5e-324)
    zero = (expected == 0) & (found == 0)
    np.testing.assert_array_equal(np.signbit(found[zero]), np.signbit(expected[zero]))


ARITIES = dict.fromkeys(["add", "mul", "div", "min", "max", "pow", "atan2"], 2)
ELSEWHERE = {*TESTS, *EXPANSIONS, "where", "fixed", "lbeta", "log_rising", "digamma_rise"}
ELSEWHERE |= {"log_gamma_p", "log_gamma_q", "log_beta_inc", "log_skew_Phi"}


@pytest.mark.parametrize("op", [op for op in PRIMITIVES if op not in ELSEWHERE])
def test_special_values_agree_with_numpy(native, op):
    args = np.array(list(itertools.product(SPECIAL, repeat=ARITIES.get(op, 1)))).T
    with np.errstate(all="ignore"):
        expected = PRIMITIVES[op].function(*args)
    found = native(op, *args)
    if op in ("min", "max"):  # NumPy leaves open which of two zeros wins.
        found, expected = found + 0.0, expected + 0.0
    if op == "lgamma":  # SciPy overflows on subnormals.
        expected = np.where((args[0] > 0) & (args[0] < 1e-300), -np.log(abs(args[0]) + (args[0] == 0)), expected)
    assert_same(found, expected, rtol=0 if op in SHORT else 1e-14)


BOUNDS = [(-np.inf, np.inf), (-np.inf, 0), (0, np.inf), (0, 1), (1, np.inf), (0.5, 2), (-0.5, 1), (-1, 0), (-599, 599)]


@pytest.mark.parametrize("bounds", BOUNDS)
@pytest.mark.parametrize("op", INLINABLE)
def test_inline_code_is_right_throughout_its_bounds(native, op, bounds):
    allowed, _, points = ACCURACY[op]
    special_values = SPECIAL[~((bounds[0] > SPECIAL) | (bounds[1] < SPECIAL))]
    inside = np.flatnonzero((points >= bounds[0]) & (points <= bounds[1]))
    width = (4, 8, 16)[BOUNDS.index(bounds) % 3]
    found = native(op, join(special_values, points[inside]), inline=True, width=width, bounds=bounds)
    with np.errstate(all="ignore"):
        assert_same(found[: len(special_values)], PRIMITIVES[op].function(special_values), rtol=1e-15)
    assert not len(inside) or worst_ulp(found[len(special_values) :], [exact(op)[k] for k in inside]) <= allowed


@pytest.mark.parametrize("op", ["atan2", "pow"])
def test_wide_and_unoptimised_calls_keep_lanes_in_order(native, op):
    args = ACCURACY[op][2:]
    np.testing.assert_array_equal(native(op, *args, width=16, optimise=False), native(op, *args))

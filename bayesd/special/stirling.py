"""Differences of log gamma functions, with the large terms of Stirling's series cancelled on paper.

The formulas take their elementary functions as an argument, so that they serve arrays and LLVM vectors alike.
"""

from collections.abc import Callable
from math import inf, log, pi
from typing import Any, NamedTuple

from bayesd.special import coefficients
from bayesd.special.polynomial import polynomial

LARGE = 8.0  # The series hold from here.
LOG_ROOT_2PI = log(2 * pi) / 2


class Maths(NamedTuple):
    where: Callable[..., Any]
    log: Callable[..., Any]
    log1p: Callable[..., Any]
    lgamma: Callable[..., Any]
    digamma: Callable[..., Any]


def lgamma_remainder(x: Any) -> Any:
    """lgamma(x) - (x - 1/2) log(x) + x - log(2π) / 2."""
    inverse = 1 / x
    return inverse * polynomial(inverse * inverse, coefficients.STIRLING)


def digamma_remainder(x: Any) -> Any:
    """log(x) - 1 / (2 x) - digamma(x)."""
    inverse = 1 / x
    square = inverse * inverse
    return square * polynomial(square, coefficients.DIGAMMA_TAIL)


def _is_zero(n: Any) -> Any:
    return abs(n) <= 0


def log_rising(maths: Maths, x: Any, n: Any) -> Any:
    """lgamma(x + n) - lgamma(x) for x > 0 and n >= 0."""
    end = x + n
    series = (x - 0.5) * maths.log1p(n / x) + n * (maths.log(end) - 1) + (lgamma_remainder(end) - lgamma_remainder(x))
    result = maths.where(x >= LARGE, maths.where(end >= inf, inf, series), maths.lgamma(end) - maths.lgamma(x))
    return maths.where(_is_zero(n), 0.0, result)


def digamma_rise(maths: Maths, x: Any, n: Any) -> Any:
    """digamma(x + n) - digamma(x) for x > 0 and n >= 0."""
    end, ratio = x + n, n / x
    series = maths.log1p(ratio) + 0.5 * ratio / end + (digamma_remainder(x) - digamma_remainder(end))
    return maths.where(_is_zero(n), 0.0, maths.where(x >= LARGE, series, maths.digamma(end) - maths.digamma(x)))


def lbeta(maths: Maths, a: Any, b: Any) -> Any:
    """For a, b >= 0, split by size as in DiDonato and Morris (1992, ACM TOMS 708)."""
    small, large = maths.where(a < b, a, b), maths.where(a < b, b, a)
    ratio = small / large
    remainders = lgamma_remainder(small) + lgamma_remainder(large) - lgamma_remainder(a + b)
    series = small * maths.log(ratio) - (a + b - 0.5) * maths.log1p(ratio) - 0.5 * maths.log(small)
    series = maths.where(large >= inf, -inf, series + (LOG_ROOT_2PI + remainders))
    return maths.where(small >= LARGE, series, maths.lgamma(small) - log_rising(maths, large, small))

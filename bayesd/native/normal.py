"""The vector normal cdf, its log and the slope of its log, all from one approximation to the scaled tail.

The change of variable that lets one polynomial cover the half line is that of Shepherd and Laframboise (1981).
"""

from math import inf, pi, sqrt

from bayesd.native.exponentials import exp, log, log1p
from bayesd.native.vectors import Vector, exact_product, where
from bayesd.special import coefficients
from bayesd.special.polynomial import polynomial

PEAK = 1 / sqrt(2 * pi)


def _mills_ratio(t: Vector) -> tuple[Vector, Vector]:
    """The numerator and denominator of Phi(-t) / phi(t), for t >= 0."""
    finite = t.at_most(1e300)
    v = finite / (finite + 4)
    return 1 + v * polynomial(2 * v - 1, coefficients.NORMAL_TAIL), t + 2 * PEAK


def _bell(t: Vector) -> Vector:
    """exp(-t² / 2). The rounding of t² alone would cost hundreds of ulp in the tail."""
    t = t.at_most(40)
    square, error = exact_product(t, t)
    return exp(square * -0.5, (-800, 0), error * -0.5)


def _scaled_tail(t: Vector) -> Vector:
    numerator, denominator = _mills_ratio(t)
    return numerator * PEAK / denominator


def cdf(x: Vector) -> Vector:
    tail = _scaled_tail(abs(x)) * _bell(abs(x))
    return where(x < 0, tail, 1 - tail)


def log_cdf(x: Vector) -> Vector:
    scaled = _scaled_tail(abs(x))
    return where(x < 0, log(scaled, (0, inf)) - 0.5 * x * x, log1p(-(scaled * _bell(abs(x))), (-0.5, 0)))


def log_cdf_slope(x: Vector) -> Vector:
    numerator, denominator = _mills_ratio(abs(x))
    density = _bell(abs(x)) * PEAK
    return where(x < 0, denominator, density) / where(x < 0, numerator, 1 - density * numerator / denominator)

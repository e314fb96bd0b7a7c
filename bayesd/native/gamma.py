"""Vector lgamma and digamma: a polynomial around their roots, recurrences up to 8 and Stirling's series beyond.

Arguments that are not positive and finite go to SciPy.
"""

from math import inf

from bayesd.native.exponentials import ROUNDER, SMALLEST_NORMAL, log, log1p
from bayesd.native.vectors import INT32, Vector, lane_by_lane, patched, splat, where
from bayesd.special import coefficients, scipy_symbols
from bayesd.special.polynomial import polynomial
from bayesd.special.stirling import LARGE, LOG_ROOT_2PI, Maths, digamma_remainder, lgamma_remainder

DIGAMMA_ROOT, DIGAMMA_ROOT_LOW = 1.4616321449683622, 9.549995429965697e-17
# Registered on import, because the runtime library that calls them may come from the cache.
SCIPY_LGAMMA, SCIPY_DIGAMMA = scipy_symbols.symbol("gammaln", 1), scipy_symbols.symbol("psi", 1)
NORMAL = (SMALLEST_NORMAL, inf)


def _elsewhere(usual: Vector, symbol: str, x: Vector) -> Vector:
    return patched(usual, (x > 0) & (x < inf), lambda: lane_by_lane(symbol, x, trailing=[INT32(0)]))


def lgamma(x: Vector) -> Vector:
    u = x - (x + ROUNDER - ROUNDER)
    around_two = u * polynomial(u, coefficients.LGAMMA)
    # Γ(x) is Γ(2 + u) times these factors if x is above 2 + u, and divided by them if it is below.
    factors = where(x <= 0.5, x * x + x, where(x < 1.5, x, 1))
    for step in range(1, int(LARGE) - 1):
        factors *= where(x - u >= step + 2, x - step, 1)
    logarithm = log(where(x < LARGE, factors, x), (5e-324, inf))
    series = (x - 0.5) * (logarithm - 1) + (lgamma_remainder(x) + (LOG_ROOT_2PI - 0.5))
    return _elsewhere(where(x < LARGE, around_two + where(x < 1.5, -logarithm, logarithm), series), SCIPY_LGAMMA, x)


def digamma(x: Vector) -> Vector:
    # The reciprocals that the recurrence adds are gathered into one fraction.
    below = x < 1
    reduced, numerator, denominator = x, splat(x.builder, 0, x.width), splat(x.builder, 1, x.width)
    for step in range(1, int(LARGE) - 1):
        moves, lower = x > step + 1, x - step
        numerator = where(moves, numerator * lower + denominator, numerator)
        denominator, reduced = where(moves, denominator * lower, denominator), where(moves, lower, reduced)
    from_root = reduced - where(below, DIGAMMA_ROOT - 1, DIGAMMA_ROOT) - DIGAMMA_ROOT_LOW
    around_root = from_root * polynomial(reduced - where(below, 0.5, 1.5), coefficients.DIGAMMA)
    recurrence = around_root + where(below, -1, numerator) / where(below, x, denominator)
    series = log(x, NORMAL) - (0.5 * (1 / x) + digamma_remainder(x))
    return _elsewhere(where(x < LARGE, recurrence, series), SCIPY_DIGAMMA, x)


MATHS = Maths(where, log, log1p, lgamma, digamma)

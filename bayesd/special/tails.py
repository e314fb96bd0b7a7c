"""Logs of distribution functions, one number at a time. SciPy serves until its result underflows or cancels."""

import math
from typing import Any

import numba

from bayesd.jit import jit
from bayesd.special import scipy_symbols

UNDERFLOWING = 1e-250  # Below this SciPy's intermediate results may already be subnormal.
MOST_TERMS = 100_000
SMALL_SHAPE, LARGE_SHAPE = 0.25, 100.0  # Between them, little cancels in the continued fraction for a beta cdf.


def _scipy(name: str, arity: int) -> Any:
    signature = numba.float64(*[numba.float64] * arity, numba.intc)
    return numba.types.ExternalFunction(scipy_symbols.symbol(name, arity), signature)


_gammainc, _gammaincc, _betainc = _scipy("gammainc", 2), _scipy("gammaincc", 2), _scipy("betainc", 3)
_betaincc, _betaln, _owens_t = _scipy("betaincc", 3), _scipy("betaln", 2), _scipy("owens_t", 2)
_log_ndtr, _i0e, _i1e = _scipy("log_ndtr", 1), _scipy("i0e", 1), _scipy("i1e", 1)


@jit()
def _lentz_step(numerator: float, denominator: float, c: float, d: float) -> tuple[float, float]:
    """One more level of a continued fraction, whose value then grows by the factor c d (Lentz 1976)."""
    return denominator + numerator / c, 1 / (denominator + numerator * d)


@jit()
def _converged(change: float) -> bool:
    """NaN ends the work too."""
    return not abs(change - 1) > 5e-16


@jit()
def _log_gamma_kernel(a: float, x: float) -> float:
    """log(x^a exp(-x) / Γ(a))."""
    if a < 1000 or not 0.5 * a < x < 2 * a:
        return a * math.log(x) - x - math.lgamma(a)
    excess = (x - a) / a
    return a * (math.log1p(excess) - excess) + 0.5 * math.log(a / (2 * math.pi)) - (1 - 1 / (30 * a * a)) / (12 * a)


@jit()
def log_gamma_p(a: float, x: float) -> float:
    p: float = _gammainc(a, x, 0)
    if p > 0.5:
        return math.log1p(-_gammaincc(a, x, 0))
    if not (p < UNDERFLOWING and x > 0 and a < math.inf):
        return math.log(p)
    fraction, c, d = a, a, 0.0  # DLMF 8.9.1.
    for k in range(1, MOST_TERMS):
        c, d = _lentz_step(-(a + k - 1) * x, a + 2 * k - 1, c, d)
        fraction *= c * d
        c, d = _lentz_step(k * x, a + 2 * k, c, d)
        fraction *= c * d
        if _converged(c * d):
            break
    return _log_gamma_kernel(a, x) - math.log(fraction)


@jit()
def log_gamma_q(a: float, x: float) -> float:
    q: float = _gammaincc(a, x, 0)
    if q > 0.5:
        return math.log1p(-_gammainc(a, x, 0))
    if not (q < UNDERFLOWING and a > 0 and x < math.inf):
        return math.log(q)
    fraction, c, d = x + 1 - a, x + 1 - a, 0.0  # The even part of DLMF 8.9.2.
    for k in range(1, MOST_TERMS):
        c, d = _lentz_step(k * (a - k), x + 1 - a + 2 * k, c, d)
        fraction *= c * d
        if _converged(c * d):
            break
    return _log_gamma_kernel(a, x) - math.log(fraction)


@jit()
def _log_beta_fraction(a: float, b: float, x: float) -> float:
    """DLMF 8.17.22, which converges quickly below the mean."""
    fraction, c, d = 1.0, 1.0, 0.0
    for k in range(MOST_TERMS):
        c, d = _lentz_step(-(a + k) / (a + 2 * k) * (a + b + k) / (a + 2 * k + 1) * x, 1.0, c, d)
        change = c * d
        c, d = _lentz_step((k + 1) / (a + 2 * k + 1) * (b - k - 1) / (a + 2 * k + 2) * x, 1.0, c, d)
        change *= c * d
        fraction *= change
        if _converged(change):
            break
    return -math.log(a * fraction)


@jit()
def log_beta_inc(a: float, b: float, x: float) -> float:
    if min(a, b) >= SMALL_SHAPE and max(a, b) <= LARGE_SHAPE and 0 < x < 1:  # Several times sooner than SciPy.
        kernel: float = a * math.log(x) + b * math.log1p(-x) - _betaln(a, b, 0)
        if x * (a + b + 2) < a + 1:
            return kernel + _log_beta_fraction(a, b, x)
        return math.log1p(-math.exp(kernel + _log_beta_fraction(b, a, 1 - x)))
    p: float = _betainc(a, b, x, 0)
    if p > 0.99:  # The complement is much slower, and below this the log is good to 50 ulp without it.
        return math.log1p(-_betaincc(a, b, x, 0))
    if not (p < UNDERFLOWING and 0 < x < 1 and b > 0 and a < math.inf):
        return math.log(p)
    log_beta: float = _betaln(a, b, 0)
    return a * math.log(x) + b * math.log1p(-x) - log_beta + _log_beta_fraction(a, b, x)


@jit()
def _log_thin_tail(h: float, shape: float) -> float:
    """log(Phi(-h) - 2 T(h, shape)) for h, shape >= 0, where T is Owen's (1956) function."""
    normal = 0.5 * math.erfc(h / math.sqrt(2))
    difference: float = normal - 2 * _owens_t(h, shape, 0)
    if difference > max(0.01 * normal, UNDERFLOWING):
        return math.log(difference)
    # What is left is Owen's integral from the shape to infinity, by the exp-sinh rule (Takahasi and Mori 1974).
    radius = math.hypot(1, shape)
    exponent = 0.5 * (h * radius) ** 2
    if not exponent < math.inf:
        return -math.inf
    scale, step, total = 1 / (h * h * shape + h + 1 / radius), 1 / 24, 0.0
    for node in range(-96, 97):
        stretch = math.exp(math.pi / 2 * math.sinh(node * step))
        t = scale * stretch
        decay = math.exp(-h * t * h * (shape + t / 2)) / (1 + t / radius * (2 * shape + t) / radius)
        total += decay * stretch * math.cosh(node * step)
    return math.log(total * step / 2) + math.log(scale) - 2 * math.log(radius) - exponent


@jit()
def log_skew_Phi(z: float, shape: float) -> float:
    """The log cdf of the standard skew normal. Reflections reduce every case to the thin tail, without cancelling."""
    if math.isnan(z) or math.isnan(shape):
        return math.nan
    thin = _log_thin_tail(abs(z), abs(shape))
    if shape >= 0 and z <= 0:
        return thin
    if shape < 0 and z > 0:
        return math.log1p(-math.exp(thin))
    both: float = math.log(2) + _log_ndtr(-abs(z), 0)
    # The thin tail is at most half of both, whatever the rounding of two huge logs says.
    thick = both + math.log1p(-min(math.exp(thin - both), 0.5)) if both > -math.inf else both
    if z <= 0:
        return thick if thick < -0.5 else math.log1p(-math.erf(-z / math.sqrt(2)) - math.exp(thin))
    return math.log1p(-math.exp(thick)) if thick < -0.5 else math.log(math.erf(z / math.sqrt(2)) + math.exp(thin))


@jit()
def log_i0e(x: float) -> float:
    if abs(x) < 0.02:  # Here i0e rounds towards 1.
        quarter = x * x / 4
        return quarter * (1 - quarter * (1 / 4 - quarter / 9)) - abs(x)
    return math.log(_i0e(x, 0))


@jit()
def log_i0e_slope(x: float) -> float:
    if abs(x) > 500:  # I1 / I0 - 1 cancels, so use the quotient of the series in DLMF 10.40.1.
        w = 1 / abs(x)
        return -(1 / 2 + w * (1 / 8 + w * (1 / 8 + w * (25 / 128 + w * (13 / 32 + w * 1073 / 1024))))) / x
    ratio: float = _i1e(x, 0) / _i0e(x, 0)
    return ratio - math.copysign(1, x)


FUNCTIONS = {
    function.__name__: function
    for function in (log_gamma_p, log_gamma_q, log_beta_inc, log_skew_Phi, log_i0e, log_i0e_slope)
}

"""Vector exp, log and their relatives. The reductions are those of fdlibm (Sun Microsystems 1993), without branches.

`bounds` is a range that the argument is known to lie in, unless it is NaN. Cases outside it get no code.
"""

import sys
from math import inf, nan, sqrt

from bayesd.native.vectors import Bits, Vector, bits_of, exact_product, exact_sum, intrinsic, patched, splat, where
from bayesd.special import coefficients
from bayesd.special.polynomial import polynomial

Bounds = tuple[float, float]
ANYWHERE = (-inf, inf)

ROUNDER = 1.5 * 2.0**52  # Adding it rounds to a whole number, which lands in the low bits.
BIAS, FRACTION_BITS = 1023, 52
LOG_2 = 0.6931471805599453
LOG_2_HIGH, LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # The first times any exponent is exact.
TWO_THIRDS_LOW = 3.700743415417188e-17
UNDERFLOW, OVERFLOW = -746.0, 710.0
SMALLEST_NORMAL = sys.float_info.min
ROOT_HALF = bits_of(sqrt(0.5))


def _clamp(x: Vector, bounds: Bounds, lowest: float, highest: float) -> Vector:
    x = x.at_least(lowest) if bounds[0] < lowest else x
    return x.at_most(highest) if bounds[1] > highest else x


def _reduce_exp(x: Vector, offset: int, correction: Vector | None = None) -> tuple[Bits, Vector]:
    """With x = k log 2 + r: bits that end in k + offset, and expm1(r)."""
    shifted = x * (1 / LOG_2) + (ROUNDER + offset)
    k = shifted - (ROUNDER + offset)
    r = x - k * LOG_2_HIGH - k * LOG_2_LOW
    if correction is not None:
        r += correction
    square = r * r
    return shifted.bits(), r + square * polynomial(r, coefficients.EXP, square)


def _power_of_two(biased: Bits) -> Vector:
    return (biased << FRACTION_BITS).doubles()


def exp(x: Vector, bounds: Bounds = ANYWHERE, correction: Vector | None = None) -> Vector:
    """exp(x + correction), where the correction is the size of a rounding error in x."""
    x = _clamp(x, bounds, UNDERFLOW, OVERFLOW)
    # 2^k itself can be out of range, so it is applied as two factors. With one end ruled out, one is a constant.
    if bounds[1] < 600 or bounds[0] > -600:
        spare = 64 if bounds[1] < 600 else -64
        exponent, rest = _reduce_exp(x, BIAS + spare, correction)
        return (rest * 2.0**-spare + 2.0**-spare) * _power_of_two(exponent)
    exponent, rest = _reduce_exp(x, 2 * BIAS, correction)
    half = exponent >> 1
    first = _power_of_two(half)
    return (rest * first + first) * _power_of_two(exponent - half)


def expm1(x: Vector, bounds: Bounds = ANYWHERE) -> Vector:
    exponent, rest = _reduce_exp(_clamp(x, bounds, -40, OVERFLOW), BIAS - 1)
    half_scale = _power_of_two(exponent)  # 2^1024 would overflow before the result does.
    return where(abs(x) < 2.0**-54, x, (rest * half_scale + (half_scale - 0.5)) * 2)


def tanh(x: Vector, bounds: Bounds = ANYWHERE) -> Vector:
    grown = expm1(abs(x) * 2 if max(map(abs, bounds)) <= 20 else abs(x).at_most(20) * 2, (0, 40))
    return intrinsic("copysign", grown / (grown + 2), x)


def _shift_octave(x: Vector) -> Bits:
    """Bits whose exponent field holds the k for which x / 2^k is in [√½, √2)."""
    return x.bits() + (bits_of(1.0) - ROOT_HALF)


def _exponent(shifted: Bits) -> Vector:
    """AVX2 cannot convert 64-bit integers, so the field becomes the low bits of 2^52."""
    return ((shifted >> FRACTION_BITS) | bits_of(2.0**52)).doubles() - (2.0**52 + BIAS)


def _reduce_log(x: Vector, subnormal: bool) -> tuple[Vector, Vector]:
    """k and f such that x = 2^k (1 + f), with 1 + f in [√½, √2)."""
    small = x < SMALLEST_NORMAL if subnormal else None
    shifted = _shift_octave(x if small is None else where(small, x * 2.0**54, x))
    k = _exponent(shifted)
    f = ((shifted & ((1 << FRACTION_BITS) - 1)) + ROOT_HALF).doubles() - 1
    return k if small is None else k - where(small, 54, 0), f


def _log_near_one(f: Vector, table: tuple[float, ...] = coefficients.ATANH) -> Vector:
    """log(1 + f) = 2 atanh(s), arranged so that the rounding of s touches only a small term."""
    s = f / (f + 2)
    square = s * s
    return f - s * (f - square * polynomial(square, table))


def _below_domain(result: Vector, x: Vector, lowest: float, pole: float) -> Vector:
    result = where(x.equals(pole), -inf, result) if lowest <= pole else result
    return where(x < pole, nan, result) if lowest < pole else result


def log(x: Vector, bounds: Bounds = ANYWHERE) -> Vector:
    if bounds[0] >= 0.5 and bounds[1] <= 2:
        return _log_near_one(x - 1, coefficients.ATANH_WIDE)
    k, f = _reduce_log(x, subnormal=bounds[0] < SMALLEST_NORMAL)
    return _below_domain(where(x < inf, k * LOG_2 + _log_near_one(f), x), x, bounds[0], 0)


def log1p(x: Vector, bounds: Bounds = ANYWHERE) -> Vector:
    if bounds[0] >= -0.5 and bounds[1] <= 1:
        return _log_near_one(x, coefficients.ATANH_WIDE)
    # Only k comes from the rounded 1 + x. The factor 4 keeps 2^-k normal at the top of the range.
    shifted = _shift_octave(x + 1)
    scale = ((2 * BIAS + 2 << FRACTION_BITS) - (shifted & (0x7FF << FRACTION_BITS))).doubles()
    f = (x * scale + (scale - 4)) * 0.25
    result = _exponent(shifted) * LOG_2 + _log_near_one(f)
    return _below_domain(where((x < inf) & ~x.equals(0), result, x), x, bounds[0], -1)


def _log_in_two_parts(x: Vector) -> tuple[Vector, Vector]:
    """log(x) to about 64 bits, for finite x > 0: the terms 2 s and 2 s³ / 3 carry their rounding errors."""
    k, f = _reduce_log(x, subnormal=True)
    divisor = f + 2
    reciprocal = 1 / divisor
    s = Vector(x.builder, x.builder.fmul(f.value, reciprocal.value))  # Never fused: all uses must see one rounding.
    back, back_low = exact_product(s, divisor)
    s_low = (f - back - back_low - s * (f - (divisor - 2))) * reciprocal
    square, square_low = exact_product(s, s)
    cube, cube_low = exact_product(square, s)
    cubic, cubic_low = exact_product(cube, splat(x.builder, 2 / 3, x.width))
    small = cube * (TWO_THIRDS_LOW + square * polynomial(square, coefficients.ATANH_FINE))
    small += cubic_low + (cube_low + square_low * s) * (2 / 3) + s_low * (2 + 2 * square) + k * LOG_2_LOW
    series, series_low = exact_sum(s + s, cubic)
    high, low = exact_sum(k * LOG_2_HIGH, series)
    return exact_sum(high, low + series_low + small)


def power(x: Vector, y: Vector) -> Vector:
    high, low = _log_in_two_parts(x)
    product, error = exact_product(y, high)
    result = exp(product, correction=where(abs(product) < -UNDERFLOW, error + y * low, 0))
    zero = ~x.bits().top_is_set() & x.equals(0) & (y > 0)  # Common in data, so it stays on the quick path.
    covered = zero | ((x > 0) & (x < inf) & (abs(y) < inf))
    return patched(where(zero, 0, result), covered, lambda: intrinsic("pow", x, y))

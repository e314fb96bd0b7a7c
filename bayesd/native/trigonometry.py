"""Vector circular functions. Huge and special arguments go to the C library."""

from math import pi, sqrt

from bayesd.native.exponentials import ROUNDER
from bayesd.native.vectors import SIGN, Bits, Vector, intrinsic, patched, splat, where
from bayesd.special import coefficients
from bayesd.special.polynomial import polynomial

# π/2 in pieces of 33 bits, whose products with a quadrant number below 2^20 are exact (Cody and Waite 1980).
HALF_PI_PIECES = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32)
REDUCIBLE = 1e6
QUARTER_PI_LOW = 3.061616997868383e-17


def _reduce(x: Vector) -> tuple[Bits, Vector, Vector]:
    """With x = k π/2 + r: bits that end in k, sin(r) and cos(r)."""
    shifted = x * (2 / pi) + ROUNDER
    k, r = shifted - ROUNDER, x
    for piece in HALF_PI_PIECES:
        r -= k * piece
    square = r * r
    sine = where(r.equals(0), x, r + r * square * polynomial(square, coefficients.SIN))  # Keeps the sign of zero.
    return shifted.bits(), sine, 1 + square * polynomial(square, coefficients.COS)


def _in_quadrant(quadrant: Bits, sine: Vector, cosine: Vector) -> Vector:
    return (where((quadrant << 63).top_is_set(), cosine, sine).bits() ^ ((quadrant << 62) & SIGN)).doubles()


def sin(x: Vector) -> Vector:
    return patched(_in_quadrant(*_reduce(x)), abs(x) < REDUCIBLE, lambda: intrinsic("sin", x))


def cos(x: Vector) -> Vector:
    quadrant, sine, cosine = _reduce(x)
    return patched(_in_quadrant(quadrant + 1, sine, cosine), abs(x) < REDUCIBLE, lambda: intrinsic("cos", x))


def tan(x: Vector) -> Vector:
    quadrant, sine, cosine = _reduce(x)
    odd = (quadrant << 63).top_is_set()
    return patched(
        where(odd, -cosine, sine) / where(odd, sine, cosine), abs(x) < REDUCIBLE, lambda: intrinsic("tan", x)
    )


def atan2(y: Vector, x: Vector) -> Vector:
    """The angle is a multiple of π/4, plus or minus one of at most π/8."""
    rise, run = abs(y), abs(x)
    steep = rise > run
    short, long = where(steep, run, rise), where(steep, rise, run)
    diagonal = short > long * (sqrt(2) - 1)
    t = where(diagonal, short - long, short) / where(diagonal, short + long, long)
    eighths = where(diagonal, 1, 0)
    for mirrored, about in ((steep, 2), (x.bits().top_is_set(), 4)):
        eighths, t = where(mirrored, about - eighths, eighths), where(mirrored, -t, t)
    square = t * t
    angle = eighths * (pi / 4) + (t + (t * square * polynomial(square, coefficients.ATAN) + eighths * QUARTER_PI_LOW))
    covered = (long > 1e-300) & (long < 1e300)
    return patched(intrinsic("copysign", angle, y), covered, lambda: intrinsic("atan2", y, x))


def atan(x: Vector) -> Vector:
    return atan2(x, splat(x.builder, 1, x.width))

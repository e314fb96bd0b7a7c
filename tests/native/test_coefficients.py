"""The polynomial tables are what these fits give. Run this file to print them afresh."""

import mpmath as mp
import pytest


def stirling(z):
    x = 1 / mp.sqrt(z)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def digamma_tail(z):
    x = 1 / mp.sqrt(z)
    return (mp.log(x) - 1 / (2 * x) - mp.digamma(x)) / z


def normal_tail(q):
    v = (q + 1) / 2
    if v == 1:
        return 0
    t = 4 * v / (1 - v)
    return (mp.ncdf(-t) * mp.exp(t * t / 2) * (2 + mp.sqrt(2 * mp.pi) * t) - 1) / v


def atanh_tail(z):
    return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z


def odd_tail(function):
    return lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


DIGAMMA_ROOT = "1.46163214496836234126265954232572132846819620400644635"
FITS = {  # Function, interval, terms.
    "EXP": (lambda r: (mp.expm1(r) - r) / r**2, (-0.3466, 0.3466), 10),
    "ATANH": (atanh_tail, (0, 0.02944), 7),
    "ATANH_WIDE": (atanh_tail, (0, 0.11112), 10),
    "ATANH_FINE": (lambda z: (atanh_tail(z) - mp.mpf(2) / 3) / z, (0, 0.02944), 8),
    "SIN": (odd_tail(mp.sin), (0, 0.617), 7),
    "COS": (lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, (0, 0.617), 7),
    "ATAN": (odd_tail(mp.atan), (0, 0.1716), 11),
    "LGAMMA": (lambda u: mp.loggamma(2 + u) / u, (-0.5, 0.5), 18),
    "DIGAMMA": (lambda u: mp.digamma(1.5 + u) / (1.5 + u - mp.mpf(DIGAMMA_ROOT)), (-0.5, 0.5), 22),
    "STIRLING": (stirling, (0, 1 / 64), 7),
    "DIGAMMA_TAIL": (digamma_tail, (0, 1 / 64), 7),
    "NORMAL_TAIL": (normal_tail, (-1, 1), 24),
}


def fit(name):
    with mp.workdps(50):
        return tuple(float(c) for c in mp.chebyfit(*FITS[name], asc=True))


@pytest.mark.parametrize("name", FITS)
def test_table_is_the_chebyshev_fit(name):
    from bayesd.special import coefficients

    assert getattr(coefficients, name) == fit(name)


if __name__ == "__main__":
    for name in FITS:
        print(name, "=", fit(name))

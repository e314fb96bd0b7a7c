"""Fit requests of known cost."""

import itertools
import math

seeds = itertools.count(1)


def request(code, data=None, **settings):
    """Without a seed of the caller's, each is a fit that the service has not seen."""
    return {
        "model": {"kind": "program", "code": code},
        "data": data or {},
        "settings": {"method": "nuts", "seed": next(seeds), **settings},
    }


def coin(heads=55, tosses=91, **settings):
    """Takes milliseconds. The posterior is beta(heads + 1, tosses - heads + 1)."""
    return request("r ~ binomial(n, p); p ~ beta(1, 1); odds = p / (1 - p)", {"r": heads, "n": tosses}, **settings)


def robust_regression(rows=4000, **settings):
    """No rewrite shortens its sum over rows. The slope is close to 2."""
    x = [math.sin(row) for row in range(rows)]
    y = [2 * value + math.sin(row * row) for row, value in enumerate(x)]
    code = "y ~ student_t(4, a + b * x, s); a ~ normal(0, 5); b ~ normal(0, 5); s ~ exponential(1)"
    return request(code, {"x": x, "y": y}, **settings)


def lasting(seconds=600, **settings):
    """Samples until its time is up, however fast the machine."""
    return robust_regression(draws=1_000_000, max_seconds=seconds, **settings)


def wide(elements, draws=1000, **settings):
    """Cheap to sample, with 32 bytes stored for each element and draw."""
    return request(
        f"z[1:{elements}] ~ normal(0, 1); y ~ student_t(4, sum(z) / 1000, 1)", {"y": 1}, draws=draws, **settings
    )


def misspelt():
    return request("mu ~ normal(0, 1)\ny ~ nromal(mu, 1)", {"y": [1.0, 2.0]})

"""Bounds on the result of an operation, from bounds on its arguments. They say nothing about NaN."""

import math
from collections.abc import Callable
from typing import Protocol


class Bounded(Protocol):
    lower: float
    upper: float


Interval = tuple[float, float]


def _sum(a: Bounded, b: Bounded) -> Interval:
    lower, upper = a.lower + b.lower, a.upper + b.upper
    return -math.inf if lower != lower else lower, math.inf if upper != upper else upper


def _product(a: Bounded, b: Bounded) -> Interval:
    corners = [x * y if x and y else 0.0 for x in (a.lower, a.upper) for y in (b.lower, b.upper)]
    return min(corners), max(corners)


def _quotient(a: Bounded, b: Bounded) -> Interval:
    if b.lower > 0 and b.upper < math.inf:
        return min(a.lower / b.lower, a.lower / b.upper), max(a.upper / b.lower, a.upper / b.upper)
    return (0.0 if a.lower >= 0 and b.lower >= 0 else -math.inf), math.inf


def _magnitude(a: Bounded) -> Interval:
    return max(a.lower, -a.upper, 0.0), max(-a.lower, a.upper)


def _floor(a: Bounded) -> Interval:
    lower, upper = (float(math.floor(x)) if math.isfinite(x) else x for x in (a.lower, a.upper))
    return lower, upper


RULES: dict[str, Callable[..., Interval]] = {
    "add": _sum,
    "mul": _product,
    "div": _quotient,
    "neg": lambda a: (-a.upper, -a.lower),
    "abs": _magnitude,
    "floor": _floor,
    "fixed": lambda a: (a.lower, a.upper),
    "min": lambda a, b: (min(a.lower, b.lower), min(a.upper, b.upper)),
    "max": lambda a, b: (max(a.lower, b.lower), max(a.upper, b.upper)),
    "where": lambda _, a, b: (min(a.lower, b.lower), max(a.upper, b.upper)),
    "pow": lambda a, _: (0.0 if a.lower >= 0 else -math.inf, math.inf),
    "exp": lambda a: (0.0, 1.0 if a.upper <= 0 else math.inf),
}

"""Polynomials in anything that adds and multiplies: NumPy arrays or LLVM vectors."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

Value = TypeVar("Value")


def _horner(x: Any, coefficients: Sequence[float]) -> Any:
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = x * total + coefficient
    return total


def polynomial(x: Value, coefficients: Sequence[float], square: Value | None = None) -> Value:
    """Even and odd powers run as two chains of Horner's rule, which halves the latency for one more product."""
    base: Any = x
    step = base * base if square is None else square
    return cast(Value, _horner(step, coefficients[::2]) + base * _horner(step, coefficients[1::2]))

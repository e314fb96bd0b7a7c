"""The sets that distributions live on."""

import math
from dataclasses import dataclass
from typing import Literal

from bayesd.ir.evaluate import tabulate
from bayesd.ir.expr import FALSE, ONE, TRUE, ZERO, Expr, lift
from bayesd.ir.functions import maximum, minimum
from bayesd.ir.tensor import Tensor
from bayesd.ir.traverse import free_variables

INF, NEG_INF = lift(math.inf), lift(-math.inf)

Kind = Literal[
    "interval",
    "circle",
    "integer",
    "finite",  # Listed values.
    "mixed",  # Point masses that are not whole numbers alone, usually beside a density.
    "counts",
    "vector",
    "simplex",
    "ordered",
    "correlation",
    "correlation_cholesky",
    "covariance",
]


@dataclass(frozen=True)
class Support:
    kind: Kind
    lower: Expr = NEG_INF  # For an ordered vector, the bounds of its elements.
    upper: Expr = INF
    values: Tensor | None = None  # Those of a finite support.

    @property
    def continuous(self) -> bool:
        """Whether it has no point mass, and so has a transform."""
        return not self.discrete and self.kind != "mixed"

    @property
    def discrete(self) -> bool:
        return self.kind in ("integer", "finite", "counts")


REAL_LINE = Support("interval")
HALF_LINE = Support("interval", ZERO)
UNIT_INTERVAL = Support("interval", ZERO, ONE)
CIRCLE = Support("circle", lift(-math.pi), lift(math.pi))
NATURALS = Support("integer", ZERO)


def higher(a: Expr, b: Expr) -> Expr:
    """The larger of two bounds, which is simply one of them where their ranges decide."""
    return a if a is b or a.lower >= b.upper else b if b.lower >= a.upper else maximum(a, b)


def lesser(a: Expr, b: Expr) -> Expr:
    return a if a is b or a.upper <= b.lower else b if b.upper <= a.lower else minimum(a, b)


def is_finite(bound: Expr, infinity: Expr) -> Expr:
    """The condition that a bound is not this infinity. It is a constant unless that differs between elements."""
    if bound is infinity:
        return FALSE
    return abs(bound) < math.inf if _may_equal(bound, infinity.payload) else TRUE


def _may_equal(bound: Expr, infinity: float) -> bool:
    if not bound.lower <= infinity <= bound.upper:
        return False
    if bound.known:
        return bool((tabulate(bound, free_variables(bound)) == infinity).any())
    # Parameters are finite, so only a choice between bounds lets an infinity in.
    return bound.op in ("where", "min", "max") and any(_may_equal(arg, infinity) for arg in bound.args[-2:])

"""The types that a declaration gives its arguments: each carries a rank and the checks on a value."""

from dataclasses import dataclass
from typing import Annotated

from bayesd.distributions import requirements as must
from bayesd.ir.expr import Expr
from bayesd.ir.tensor import Tensor


@dataclass(frozen=True)
class Domain:
    checks: tuple[must.Check, ...] = ()
    rank: int = 0  # Axes that one instance takes. Within a distribution, all of them have the same size.
    repeats_scalar: bool = False  # A single number stands for a vector of that number.
    nested: bool = False  # It is a distribution.


COVARIANCE = (must.finite, must.symmetric, must.positive_definite)
CHOLESKY_FACTOR = (must.finite, must.positive_diagonal, must.lower_triangular)

Real = Annotated[Expr, Domain((must.finite,))]
Bound = Annotated[Expr, Domain((must.a_number,))]
Positive = Annotated[Expr, Domain((must.positive, must.finite))]
NonNegative = Annotated[Expr, Domain((must.non_negative, must.finite))]
Probability = Annotated[Expr, Domain((must.non_negative, must.at_most_one))]
Whole = Annotated[Expr, Domain((must.whole, must.finite))]
Count = Annotated[Expr, Domain((must.whole, must.non_negative, must.finite))]
Flag = Annotated[Expr, Domain((must.zero_or_one,))]

Vector = Annotated[Tensor, Domain((must.finite,), 1)]
Location = Annotated[Tensor, Domain((must.finite,), 1, repeats_scalar=True)]
PositiveVector = Annotated[Tensor, Domain((must.positive, must.finite), 1)]
Increasing = Annotated[Tensor, Domain((must.finite, must.increasing), 1)]
Simplex = Annotated[Tensor, Domain((must.non_negative, must.sums_to_one), 1)]
Covariance = Annotated[Tensor, Domain(COVARIANCE, 2)]
CholeskyFactor = Annotated[Tensor, Domain(CHOLESKY_FACTOR, 2)]

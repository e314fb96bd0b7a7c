"""One instance of a distribution, and what all instances share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar

import numpy as np

from bayesd.arrays import Floats
from bayesd.distributions import requirements as must
from bayesd.distributions.arguments import Domain
from bayesd.distributions.drawing import Batch, Drawn, invert_cdf
from bayesd.distributions.requirements import Requirement, all_hold, check_all
from bayesd.distributions.support import INF, NEG_INF, Support
from bayesd.distributions.tails import Tails, ceiling, log_mass_between
from bayesd.errors import InputError
from bayesd.ir.evaluate import Instances
from bayesd.ir.expr import FALSE, TRUE, ZERO, Expr
from bayesd.ir.functions import certain, exp, floor, where
from bayesd.ir.tensor import Tensor, scalar

Centre = tuple[Expr, Expr]  # A typical value and a spread.


class Distribution(ABC):
    """A subclass annotates its arguments with the types of `arguments.py`, and `declare` gives it its name."""

    name: ClassVar[str]
    domains: ClassVar[Mapping[str, Domain]]  # Of the arguments as written, in order.
    event_rank: ClassVar[int] = 0
    excludes_bounds: ClassVar[bool] = False  # The density at a bound may be zero or infinite.

    def __init__(self, **arguments: Any) -> None:
        vars(self).update(arguments)

    @classmethod
    def assemble(cls, **arguments: Any) -> Distribution:
        """The instance with these arguments, which may be of a simpler class."""
        return cls(**arguments)

    @property
    def arguments(self) -> Mapping[str, Any]:
        """The canonical arguments, whichever form was written."""
        return self._written()

    def _written(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.domains}

    def parts(self) -> list[Distribution]:
        """The distributions that it is built from."""
        return [value for value in self._written().values() if isinstance(value, Distribution)]

    def expressions(self) -> list[Expr]:
        """All that a draw depends on."""
        own = [value for value in self._written().values() if isinstance(value, Expr | Tensor)]
        nested = [expr for part in self.parts() for expr in part.expressions()]
        return [value.reduce() if isinstance(value, Tensor) else value for value in own] + nested

    @property
    @abstractmethod
    def support(self) -> Support: ...

    @property
    def proper(self) -> bool:
        return all(part.proper for part in self.parts())

    def requirements(self) -> list[Requirement]:
        """What the arguments must satisfy, the more basic conditions first."""
        found = [requirement for part in self.parts() for requirement in part.requirements()]
        for name, value in self._written().items():
            if isinstance(value, Expr | Tensor):
                argument = value if isinstance(value, Tensor) else scalar(value)
                found += check_all(self.domains[name].checks, argument, f"the {name} of `{self.name}`")
        return [requirement for requirement in found + self._joint_requirements() if requirement.holds is not TRUE]

    def _joint_requirements(self) -> list[Requirement]:
        return []

    @property
    def _a_value(self) -> str:
        return f"a value of `{self.name}`"

    @abstractmethod
    def contains(self, x: Tensor) -> list[Requirement]:
        """That `x` lies in the support."""

    @abstractmethod
    def log_density(self, x: Tensor) -> Expr:
        """Normalised, if it is proper. It may assume that the requirements hold and that it contains `x`."""

    def log_cdf(self, x: Expr) -> Expr:
        return self.log_tails(x).below

    def log_ccdf(self, x: Expr) -> Expr:
        return self.log_tails(x).above

    def log_tails(self, x: Expr, strict: bool = False) -> Tails:
        """The logs of P(X ≤ x) and P(X > x) for any x, or if `strict` of P(X < x) and P(X ≥ x)."""
        raise InputError(f"`{self.name}` has no cdf, as it is not a distribution of single numbers.")

    def has_mass_at(self, x: Expr) -> Expr:
        """Whether `log_density` at x is the log of a probability rather than of a density."""
        return all_hold(self.contains(scalar(x))) if self.support.discrete else FALSE

    def centre(self) -> Centre | None:
        """Where to start a scalar parameter that has this prior."""
        return None

    def replicating(self, x: Tensor) -> Distribution:
        """The distribution of a replicate of the observation `x`, which may fix what the arguments leave open."""
        return self

    def draw(self, rng: np.random.Generator, instances: Instances) -> Floats:
        """One value for each instance, (count, *event), and NaN where the arguments are invalid."""
        valid = instances.value(all_hold(self.requirements())) != 0
        with np.errstate(all="ignore"):
            drawn = self._sample(rng, Batch(instances, valid))
        if valid.all():
            return np.asarray(drawn, dtype=np.float64)
        result = np.full((instances.count, *drawn.shape[1:]), np.nan)
        result[valid] = drawn
        return result

    @abstractmethod
    def _sample(self, rng: np.random.Generator, batch: Batch) -> Drawn:
        """One value for each member of a batch, whose arguments are valid."""

    def expectation(self, *at: Expr) -> Expr | None:
        """The expected value of one element of an event: NaN if there is none, and None if it has no formula."""
        return None


class Scalar(Distribution):
    """A distribution of single numbers."""

    def contains(self, x: Tensor) -> list[Requirement]:
        support, value = self.support, x.at()
        found = must.whole(x, self._a_value) if support.kind == "integer" else []
        if support.lower is not NEG_INF:
            holds, words = (
                (value > support.lower, "above") if self.excludes_bounds else (value >= support.lower, "at least")
            )
            found.append(Requirement(holds, value, f"{self._a_value} must be {words} {_bound(support.lower, 'lower')}"))
        if support.upper is not INF:
            holds, words = (
                (value < support.upper, "below") if self.excludes_bounds else (value <= support.upper, "at most")
            )
            found.append(Requirement(holds, value, f"{self._a_value} must be {words} {_bound(support.upper, 'upper')}"))
        return found + must.finite(x, self._a_value)

    def log_density(self, x: Tensor) -> Expr:
        return self._log_density(x.at())

    @abstractmethod
    def _log_density(self, x: Expr) -> Expr: ...

    def log_tails(self, x: Expr, strict: bool = False) -> Tails:
        support = self.support
        if support.kind == "integer":
            x = ceiling(x) - 1 if strict else floor(x)
        before = x < support.lower if support.kind == "integer" else x <= support.lower
        before = FALSE if x.lower > support.lower.upper else before
        after = FALSE if x.upper < support.upper.lower else x >= support.upper
        inside = self._log_tails(x)
        return Tails(
            where(before, NEG_INF, where(after, ZERO, inside.below)),
            where(before, ZERO, where(after, NEG_INF, inside.above)),
        )

    def _log_tails(self, x: Expr) -> Tails:
        """The tails where neither is empty. For a distribution of whole numbers, x is one."""
        raise InputError(f"`{self.name}` has no cdf.")

    def _sample(self, rng: np.random.Generator, batch: Batch) -> Drawn:
        support = self.support
        return invert_cdf(rng, batch.function(self.log_cdf), batch(support.lower), batch(support.upper))

    def _size_biased(self) -> tuple[Scalar, int] | None:
        """A distribution and a shift, whose sum has this density times x, renormalised."""
        return None

    def mean_between(self, lower: Expr, upper: Expr) -> Expr | None:
        """The expected value within a window, ends included, where it has a formula."""
        biased, mean = self._size_biased(), self.expectation()
        if biased is None or mean is None:
            return None
        other, shift = biased
        return mean * exp(other.log_mass(lower - shift, upper - shift) - self.log_mass(lower, upper))

    def sample_between(self, rng: np.random.Generator, batch: Batch, lower: Expr, upper: Expr) -> Drawn | None:
        """Draws within a window, where there is a quicker way than to search the cdf."""
        return None

    def outer_tails(self, lower: Expr, upper: Expr) -> tuple[Tails, Tails]:
        """The tails just outside a window's two ends."""
        return (
            Tails(NEG_INF, ZERO) if lower is NEG_INF else self.log_tails(lower, strict=True),
            Tails(ZERO, NEG_INF) if upper is INF else self.log_tails(upper),
        )

    def log_mass(self, lower: Expr, upper: Expr) -> Expr:
        return log_mass_between(*self.outer_tails(lower, upper))


Inner = Annotated[Scalar, Domain(nested=True)]


def only_where(condition: Expr, log_density: Callable[[], Expr]) -> Expr:
    """A log density that is -inf unless a condition holds, and is not even built if it never does."""
    if condition is FALSE:
        return NEG_INF
    return log_density() if certain(condition) else where(condition, log_density(), NEG_INF)


def in_order(name: str, lower: Expr, upper: Expr, may_meet: bool = False) -> list[Requirement]:
    """That a lower bound lies below an upper one."""
    if lower is NEG_INF and upper is INF:
        return []
    holds, words = (lower <= upper, "not be above") if may_meet else (lower < upper, "be below")
    subject = upper if lower.op == "const" else lower
    return [Requirement(holds, subject, f"the lower bound of `{name}` must {words} its upper bound")]


def _bound(bound: Expr, side: str) -> str:
    return f"its {side} bound" if bound.number is None else f"{bound.number:.15g}"

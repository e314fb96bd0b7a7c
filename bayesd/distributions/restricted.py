"""Truncation, censoring and weights. A bound belongs to the part that is kept, or to the tail that it censors."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesd.arrays import Floats
from bayesd.distributions.arguments import Bound, Flag, NonNegative
from bayesd.distributions.base import Centre, Distribution, Inner, Scalar, in_order
from bayesd.distributions.bounded import Level
from bayesd.distributions.drawing import Batch, Drawn, keep_drawing
from bayesd.distributions.family import declare
from bayesd.distributions.requirements import Requirement
from bayesd.distributions.support import INF, NEG_INF, Support, higher, lesser
from bayesd.distributions.tails import Tails, ceiling, either, log_mass_between
from bayesd.ir.evaluate import Instances
from bayesd.ir.expr import FALSE, ZERO, Expr
from bayesd.ir.functions import exp, floor, maximum, minimum, where
from bayesd.ir.tensor import Tensor

ALL_ABOVE, ALL_BELOW = Tails(NEG_INF, ZERO), Tails(ZERO, NEG_INF)
REJECTION_MASS = 0.25  # With this much kept, drawing again is cheaper than inverting the cdf.
REJECTION_ROUNDS = 200  # 0.75^200 is 1e-25.


def excused(requirements: list[Requirement], excuse: Expr) -> list[Requirement]:
    return [requirement._replace(holds=excuse | requirement.holds) for requirement in requirements]


class Windowed(Scalar):
    d: Scalar
    lower: Expr
    upper: Expr

    def _outer_tails(self) -> tuple[Tails, Tails]:
        """The tails of `d` just outside the window's two ends."""
        return self.d.outer_tails(self.lower, self.upper)

    def _clipped(self, x: Expr, strict: bool, inside: Tails) -> Tails:
        before = x <= self.lower if strict else x < self.lower
        after = x > self.upper if strict else x >= self.upper
        return either(before, ALL_ABOVE, either(after, ALL_BELOW, inside))

    def centre(self) -> Centre | None:
        if (inner := self.d.centre()) is None:
            return None
        support = self.support
        spread = minimum(inner[1], 0.3 * (support.upper - support.lower))
        return minimum(maximum(inner[0], support.lower + 0.5 * spread), support.upper - 0.5 * spread), spread


@declare("truncated")
class Truncated(Windowed):
    d: Inner
    lower: Bound = NEG_INF
    upper: Bound = INF

    @classmethod
    def assemble(cls, **arguments: Any) -> Distribution:
        inner = arguments["d"]
        if isinstance(inner, Level) and not inner.proper:
            return inner.between(arguments["lower"], arguments["upper"])
        return cls(**arguments)

    @property
    def support(self) -> Support:
        inner = self.d.support
        lower, upper = (ceiling(self.lower), floor(self.upper)) if inner.kind == "integer" else (self.lower, self.upper)
        kind = "interval" if inner.continuous else inner.kind
        return replace(inner, kind=kind, lower=higher(inner.lower, lower), upper=lesser(inner.upper, upper))

    def _log_mass(self) -> Expr:
        return log_mass_between(*self._outer_tails())

    def _joint_requirements(self) -> list[Requirement]:
        bound = self.upper if self.lower is NEG_INF else self.lower
        text = f"the bounds of `truncated` must leave `{self.d.name}` some probability"
        ordered = in_order(self.name, self.lower, self.upper, may_meet=not self.d.support.continuous)
        return [*ordered, Requirement(self._log_mass() >= -sys.float_info.max, bound, text)]

    def contains(self, x: Tensor) -> list[Requirement]:
        inner = self.d.contains(x)
        seen = {requirement.holds for requirement in inner}
        return inner + [requirement for requirement in super().contains(x) if requirement.holds not in seen]

    def has_mass_at(self, x: Expr) -> Expr:
        return self.d.has_mass_at(x) & (x >= self.lower) & (x <= self.upper)

    def _log_density(self, x: Expr) -> Expr:
        return self.d._log_density(x) - self._log_mass()

    def log_tails(self, x: Expr, strict: bool = False) -> Tails:
        (start, end), here, mass = self._outer_tails(), self.d.log_tails(x, strict), self._log_mass()
        return self._clipped(x, strict, Tails(log_mass_between(start, here) - mass, log_mass_between(here, end) - mass))

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        if (batch(self._log_mass()) < np.log(REJECTION_MASS)).any():
            drawn = self.d.sample_between(rng, batch, self.lower, self.upper)
            return super()._sample(rng, batch) if drawn is None else drawn
        lower, upper = batch(self.lower), batch(self.upper)
        return keep_drawing(lambda: batch.draw(rng, self.d), lambda x: (lower <= x) & (x <= upper), REJECTION_ROUNDS)

    def expectation(self, *at: Expr) -> Expr | None:
        return self.d.mean_between(self.lower, self.upper)


@declare("censored")
class CensoredAtBounds(Windowed):
    d: Inner
    lower: Bound = NEG_INF
    upper: Bound = INF

    @property
    def support(self) -> Support:
        inner = self.d.support
        if self.lower is NEG_INF and self.upper is INF:
            return inner
        whole = inner.kind == "integer" and all(b.whole or b in (INF, NEG_INF) for b in (self.lower, self.upper))
        lower, upper = (lesser(higher(bound, self.lower), self.upper) for bound in (inner.lower, inner.upper))
        return Support("integer" if whole else "mixed", lower, upper)

    def _is_low(self, x: Expr) -> Expr:
        return FALSE if self.lower is NEG_INF else x <= self.lower

    def _is_high(self, x: Expr) -> Expr:
        return FALSE if self.upper is INF else x >= self.upper

    def _joint_requirements(self) -> list[Requirement]:
        return in_order(self.name, self.lower, self.upper)

    def contains(self, x: Tensor) -> list[Requirement]:
        return excused(self.d.contains(x), self._is_low(x.at()) | self._is_high(x.at()))

    def has_mass_at(self, x: Expr) -> Expr:
        return self._is_low(x) | self._is_high(x) | self.d.has_mass_at(x)

    def _log_density(self, x: Expr) -> Expr:
        low, high = self.d.log_cdf(self.lower), self.d.log_tails(self.upper, strict=True).above
        return where(self._is_low(x), low, where(self._is_high(x), high, self.d._log_density(x)))

    def log_tails(self, x: Expr, strict: bool = False) -> Tails:
        return self._clipped(x, strict, self.d.log_tails(x, strict))

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return np.clip(batch.draw(rng, self.d), batch(self.lower), batch(self.upper))

    def expectation(self, *at: Expr) -> Expr | None:
        if (inside := self.d.mean_between(self.lower, self.upper)) is None:
            return None
        start, end = self._outer_tails()
        parts = ((start.below, self.lower), (log_mass_between(start, end), inside), (end.above, self.upper))
        return sum((where(exp(log_mass) > 0, exp(log_mass) * value, 0) for log_mass, value in parts), ZERO)


class Reweighted(Scalar):
    """It changes the density of `d` and nothing else."""

    d: Scalar

    @property
    def support(self) -> Support:
        return self.d.support

    def log_tails(self, x: Expr, strict: bool = False) -> Tails:
        return self.d.log_tails(x, strict)

    def draw(self, rng: Generator, instances: Instances) -> Floats:
        return self.d.draw(rng, instances)

    def centre(self) -> Centre | None:
        return self.d.centre()

    def expectation(self, *at: Expr) -> Expr | None:
        return self.d.expectation()


@declare("censored")
class CensoredByFlags(Reweighted):
    """As in brms, a flagged value counts as F(x) or 1 - F(x), and one below its `until` as F(until) - F(x)."""

    d: Inner
    left: Flag = FALSE
    right: Flag = FALSE
    until: Bound = NEG_INF

    def _is_interval(self, x: Expr) -> Expr:
        return FALSE if self.until is NEG_INF else x < self.until

    def _joint_requirements(self) -> list[Requirement]:
        return [Requirement(~(self.left & self.right), self.left, "a value cannot be censored both left and right")]

    def contains(self, x: Tensor) -> list[Requirement]:
        return excused(self.d.contains(x), self.left | self.right | self._is_interval(x.at()))

    def has_mass_at(self, x: Expr) -> Expr:
        return self.left | self.right | self._is_interval(x) | self.d.has_mass_at(x)

    def _log_density(self, x: Expr) -> Expr:
        here, exact = self.d.log_tails(x), self.d._log_density(x)
        if self.until is not NEG_INF:
            exact = where(self._is_interval(x), log_mass_between(here, self.d.log_tails(self.until)), exact)
        return where(self.left, here.below, where(self.right, here.above, exact))


@declare("weighted")
class Weighted(Reweighted):
    """A value counts as `weight` observations. That is a density only where the weight is 1."""

    d: Inner
    weight: NonNegative

    @property
    def proper(self) -> bool:
        return self.d.proper and self.weight.lower == self.weight.upper == 1

    def contains(self, x: Tensor) -> list[Requirement]:
        return self.d.contains(x)

    def has_mass_at(self, x: Expr) -> Expr:
        return self.d.has_mass_at(x)

    def _log_density(self, x: Expr) -> Expr:
        return self.weight * self.d._log_density(x)

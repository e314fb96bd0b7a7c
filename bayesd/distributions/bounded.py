"""Distributions between two bounds, and the priors that are proper only between finite ones."""

from abc import abstractmethod

import numpy as np
from numpy.random import Generator

from bayesd.distributions.arguments import Bound, Positive, Real
from bayesd.distributions.base import Centre, Scalar, in_order
from bayesd.distributions.drawing import Batch, Drawn
from bayesd.distributions.family import declare
from bayesd.distributions.requirements import Requirement, positive
from bayesd.distributions.support import INF, NEG_INF, UNIT_INTERVAL, Support, higher, is_finite, lesser
from bayesd.distributions.tails import Tails, beta_tails
from bayesd.errors import InputError
from bayesd.ir.expr import ONE, TRUE, ZERO, Expr
from bayesd.ir.functions import lbeta, log, log1p, sqrt, where
from bayesd.ir.tensor import Tensor


@declare("beta")
class Beta(Scalar):
    a: Positive
    b: Positive
    support = UNIT_INTERVAL
    excludes_bounds = True

    def _log_density(self, x: Expr) -> Expr:
        return (self.a - 1) * log(x) + (self.b - 1) * log1p(-x) - lbeta(self.a, self.b)

    def _log_tails(self, x: Expr) -> Tails:
        return beta_tails(self.a, self.b, x, 1 - x)

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return np.clip(rng.beta(batch(self.a), batch(self.b)), np.finfo(np.float64).tiny, np.nextafter(1, 0))

    def centre(self) -> Centre:
        mean = self.a / (self.a + self.b)
        return mean, sqrt(mean * (1 - mean) / (self.a + self.b + 1))

    def expectation(self, *at: Expr) -> Expr:
        return self.a / (self.a + self.b)

    def _size_biased(self) -> tuple[Scalar, int]:
        return Beta(a=self.a + 1, b=self.b), 0


@declare("inverted_beta")
class InvertedBeta(Scalar):
    """The reciprocal of a beta."""

    a: Positive
    b: Positive
    support = Support("interval", ONE)
    excludes_bounds = True

    def _log_density(self, x: Expr) -> Expr:
        return (self.b - 1) * log1p(-1 / x) - (self.a + 1) * log(x) - lbeta(self.a, self.b)

    def _log_tails(self, x: Expr) -> Tails:
        return beta_tails(self.a, self.b, 1 / x, (x - 1) / x).mirrored()

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return 1 / batch.draw(rng, Beta(a=self.a, b=self.b))

    def centre(self) -> Centre:
        excess = self.b / self.a
        return 1 + excess, excess * sqrt(1 / self.a + 1 / self.b)

    def expectation(self, *at: Expr) -> Expr:
        return where(self.a > 1, 1 + self.b / (self.a - 1), INF)


class Level(Scalar):
    """Uniform on some scale, and normalised where its bounds are finite on that scale."""

    lower: Expr
    upper: Expr

    @abstractmethod
    def _width(self, start: Expr, end: Expr) -> Expr:
        """The unnormalised mass between two points."""

    @abstractmethod
    def _is_bounded(self) -> Expr: ...

    @property
    def support(self) -> Support:
        return Support("interval", self.lower, self.upper)

    @property
    def proper(self) -> bool:
        return self._is_bounded() is TRUE

    def between(self, lower: Expr, upper: Expr) -> "Level":
        """Truncated, which may be what makes it proper."""
        return type(self)(lower=higher(self.lower, lower), upper=lesser(self.upper, upper))

    def _joint_requirements(self) -> list[Requirement]:
        return in_order(self.name, self.lower, self.upper)

    def _log_density(self, x: Expr) -> Expr:
        return where(self._is_bounded(), -log(self._width(self.lower, self.upper)), 0)

    def _log_tails(self, x: Expr) -> Tails:
        self._insist_on_bounds("has no cdf")
        whole = self._width(self.lower, self.upper)
        return Tails(log(self._width(self.lower, x) / whole), log(self._width(x, self.upper) / whole))

    def _insist_on_bounds(self, fault: str) -> None:
        if not self.proper:
            raise InputError(f"`{self.name}` is improper, so it {fault}. Give it two bounds, or use a proper prior.")


@declare("flat")
class Flat(Level):
    lower: Bound = NEG_INF
    upper: Bound = INF

    def _width(self, start: Expr, end: Expr) -> Expr:
        return end - start

    def _is_bounded(self) -> Expr:
        return is_finite(self.lower, NEG_INF) & is_finite(self.upper, INF)

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        self._insist_on_bounds("cannot be drawn from")
        share = rng.random(batch.count)
        return np.clip(
            (1 - share) * batch(self.lower) + share * batch(self.upper), batch(self.lower), batch(self.upper)
        )

    def centre(self) -> Centre | None:
        return (0.5 * (self.lower + self.upper), 0.3 * (self.upper - self.lower)) if self.proper else None

    def expectation(self, *at: Expr) -> Expr:
        return 0.5 * (self.lower + self.upper)


@declare("uniform")
class Uniform(Flat):
    lower: Real
    upper: Real

    def _is_bounded(self) -> Expr:
        return TRUE


@declare("jeffreys")
class Jeffreys(Level):
    lower = ZERO
    upper = INF

    def contains(self, x: Tensor) -> list[Requirement]:
        return positive(x, self._a_value) + super().contains(x)

    def expressions(self) -> list[Expr]:
        return [self.lower, self.upper]

    def _width(self, start: Expr, end: Expr) -> Expr:
        return log(end / start)

    def _is_bounded(self) -> Expr:
        return is_finite(log(self.lower), NEG_INF) & is_finite(self.upper, INF)

    def _log_density(self, x: Expr) -> Expr:
        return super()._log_density(x) - log(x)

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        self._insist_on_bounds("cannot be drawn from")
        return batch(self.lower) * np.exp(rng.random(batch.count) * batch(self._width(self.lower, self.upper)))

    def centre(self) -> Centre | None:
        middle = sqrt(self.lower * self.upper)
        return (middle, middle - self.lower) if self.proper else None

    def expectation(self, *at: Expr) -> Expr:
        return (self.upper - self.lower) / self._width(self.lower, self.upper)

"""Distributions on the whole real line."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from bayesd.distributions.arguments import Positive, Real
from bayesd.distributions.base import Centre, Scalar
from bayesd.distributions.drawing import Batch, Drawn
from bayesd.distributions.family import declare
from bayesd.distributions.support import REAL_LINE
from bayesd.distributions.tails import LOG_2, LOG_2PI, LOG_PI, Tails, beta_tails, either, from_above, hazard_tails
from bayesd.ir.expr import ZERO, Expr, Operand, apply, lift
from bayesd.ir.functions import atan2, equal, exp, expm1, log, log1p, log_rising, minimum, softplus, sqrt, square, where

SMALLEST_INVERTED = 1e-30  # A probability. SciPy's quantile of t loses digits far beyond it.


def standard_normal(z: Expr) -> Expr:
    return -0.5 * square(z) - 0.5 * LOG_2PI


def standard_cauchy(z: Expr) -> Expr:
    return -log1p(square(z)) - LOG_PI


def standard_t(nu: Expr, squared_distance: Expr, dimension: Operand = 1) -> Expr:
    """The log density of Student's t. The rising factorial keeps its digits at any nu."""
    constant = log_rising(0.5 * nu, 0.5 * dimension) - 0.5 * dimension * (log(nu) + LOG_PI)
    return constant - 0.5 * (nu + dimension) * log1p(squared_distance / nu)


def folded_t_tails(nu: Expr, z: Expr) -> Tails:
    """The tails of |T| at |z|."""
    return beta_tails(0.5, 0.5 * nu, 1 / (1 + nu / square(z)), nu / (nu + square(z)))


class LocationScale(Scalar):
    """A standard distribution, shifted and stretched."""

    support = REAL_LINE
    loc: Expr
    scale: Expr

    @abstractmethod
    def _standard_density(self, z: Expr) -> Expr: ...

    @abstractmethod
    def _standard_tails(self, z: Expr) -> Tails: ...

    @abstractmethod
    def _standard_sample(self, rng: Generator, batch: Batch) -> Drawn: ...

    def _log_density(self, x: Expr) -> Expr:
        return self._standard_density((x - self.loc) / self.scale) - log(self.scale)

    def _log_tails(self, x: Expr) -> Tails:
        return self._standard_tails((x - self.loc) / self.scale)

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return batch(self.loc) + batch(self.scale) * self._standard_sample(rng, batch)

    def centre(self) -> Centre:
        return self.loc, self.scale


@declare("normal")
class Normal(LocationScale):
    mean: Real
    sd: Positive

    def __init__(self, **arguments: Expr) -> None:
        super().__init__(**arguments)
        self.loc, self.scale = self.mean, self.sd

    @property
    def arguments(self) -> Mapping[str, Any]:
        return {"mean": self.mean, "sd": self.sd}

    def _standard_density(self, z: Expr) -> Expr:
        return standard_normal(z)

    def _standard_tails(self, z: Expr) -> Tails:
        return Tails(apply("log_Phi", z), apply("log_Phi", -z))

    def _standard_sample(self, rng: Generator, batch: Batch) -> Drawn:
        return rng.standard_normal(batch.count)

    def expectation(self, *at: Expr) -> Expr:
        return self.mean

    def mean_between(self, lower: Expr, upper: Expr) -> Expr:
        low, high = (exp(self._log_density(end) - self.log_mass(lower, upper)) for end in (lower, upper))
        return self.mean + square(self.sd) * (low - high)


@declare("normal")
class NormalByVariance(Normal):
    mean: Real
    var: Positive

    def __init__(self, mean: Expr, var: Expr) -> None:
        super().__init__(mean=mean, var=var, sd=sqrt(var))


@declare("normal")
class NormalByPrecision(Normal):
    mean: Real
    precision: Positive

    def __init__(self, mean: Expr, precision: Expr) -> None:
        super().__init__(mean=mean, precision=precision, sd=sqrt(1 / precision))


@declare("student_t")
class StudentT(LocationScale):
    nu: Positive
    loc: Real
    scale: Positive

    def _standard_density(self, z: Expr) -> Expr:
        return standard_t(self.nu, square(z))

    def _standard_tails(self, z: Expr) -> Tails:
        outer = from_above(folded_t_tails(self.nu, z).above - LOG_2)
        # Through z², the gradient at the median is 0 times infinity; the tangent there is exact to rounding.
        excess = 2 * exp(standard_t(self.nu, ZERO)) * z
        middle = Tails(log1p(excess) - LOG_2, log1p(-excess) - LOG_2)
        return either(abs(z) < 1e-6, middle, either(z > 0, outer, outer.mirrored()))

    def _standard_sample(self, rng: Generator, batch: Batch) -> Drawn:
        return rng.standard_t(batch(self.nu))

    def expectation(self, *at: Expr) -> Expr:
        return where(self.nu > 1, self.loc, math.nan)

    def mean_between(self, lower: Expr, upper: Expr) -> Expr:
        """z f(z) is the slope of -nu f(0) (1 + z² / nu)^power / (nu - 1), for the power (1 - nu) / 2."""
        low, high = (log1p(square((end - self.loc) / self.scale) / self.nu) for end in (lower, upper))
        near, gap, power = minimum(low, high), abs(high - low), 0.5 * (1 - self.nu)
        between = where(equal(power, 0), gap, expm1(power * gap) / power)
        height = exp(standard_t(self.nu, ZERO) + power * near - self.log_mass(lower, upper))
        pull = where(equal(low, high), 0, where(low < high, 0.5, -0.5) * self.nu * height * between)
        return where((near < math.inf) | (self.nu > 1), self.loc + self.scale * pull, math.nan)

    def sample_between(self, rng: Generator, batch: Batch, lower: Expr, upper: Expr) -> Drawn | None:
        """By the quantile function, in the smaller tail, unless that underflows."""
        start, end = self.outer_tails(lower, upper)
        below, above, mass = (batch(exp(x)) for x in (start.below, end.above, self.log_mass(lower, upper)))
        if (mass < SMALLEST_INVERTED).any():
            return None
        share = rng.random(batch.count)
        below, above = below + share * mass, above + (1 - share) * mass
        z = np.copysign(special.stdtrit(batch(self.nu), np.minimum(below, above)), below - above)
        drawn: Drawn = np.clip(batch(self.loc) + batch(self.scale) * z, batch(lower), batch(upper))
        return drawn


@declare("cauchy")
class Cauchy(LocationScale):
    loc: Real
    scale: Positive

    def _standard_density(self, z: Expr) -> Expr:
        return standard_cauchy(z)

    def _standard_tails(self, z: Expr) -> Tails:
        smaller = atan2(1, where(z > 0, z, -z)) / math.pi
        outer = Tails(log1p(-smaller), log(smaller))
        return either(z > 0, outer, outer.mirrored())

    def _standard_sample(self, rng: Generator, batch: Batch) -> Drawn:
        return rng.standard_cauchy(batch.count)

    def expectation(self, *at: Expr) -> Expr:
        return lift(math.nan)


@declare("logistic")
class Logistic(LocationScale):
    loc: Real
    scale: Positive

    def _standard_density(self, z: Expr) -> Expr:
        return z - 2 * softplus(z)

    def _standard_tails(self, z: Expr) -> Tails:
        return Tails(-softplus(-z), -softplus(z))

    def _standard_sample(self, rng: Generator, batch: Batch) -> Drawn:
        return rng.logistic(size=batch.count)

    def expectation(self, *at: Expr) -> Expr:
        return self.loc


@declare("laplace")
class Laplace(LocationScale):
    loc: Real
    scale: Positive

    def _standard_density(self, z: Expr) -> Expr:
        return -abs(z) - LOG_2

    def _standard_tails(self, z: Expr) -> Tails:
        outer = from_above(where(z > 0, -z, z) - LOG_2)  # Not `abs`, whose slope at 0 is neither side's.
        return either(z > 0, outer, outer.mirrored())

    def _standard_sample(self, rng: Generator, batch: Batch) -> Drawn:
        return rng.laplace(size=batch.count)

    def expectation(self, *at: Expr) -> Expr:
        return self.loc


@declare("gumbel")
class Gumbel(LocationScale):
    loc: Real
    scale: Positive

    def _standard_density(self, z: Expr) -> Expr:
        return -z - exp(-z)

    def _standard_tails(self, z: Expr) -> Tails:
        return hazard_tails(-z).mirrored()

    def _standard_sample(self, rng: Generator, batch: Batch) -> Drawn:
        return rng.gumbel(size=batch.count)

    def expectation(self, *at: Expr) -> Expr:
        return self.loc + np.euler_gamma * self.scale


@declare("skew_normal")
class SkewNormal(LocationScale):
    loc: Real
    scale: Positive
    shape: Real

    def _standard_density(self, z: Expr) -> Expr:
        return standard_normal(z) + apply("log_Phi", self.shape * z) + LOG_2

    def _standard_tails(self, z: Expr) -> Tails:
        return Tails(apply("log_skew_Phi", z, self.shape), apply("log_skew_Phi", -z, -self.shape))

    def _standard_sample(self, rng: Generator, batch: Batch) -> Drawn:
        z, judge = rng.standard_normal(batch.count), rng.standard_normal(batch.count)
        return np.where(judge < batch(self.shape) * z, z, -z)

    def expectation(self, *at: Expr) -> Expr:
        return self.loc + self.scale * self.shape * sqrt(2 / math.pi / (1 + square(self.shape)))

"""Distributions on the positive numbers."""

import math

import numpy as np
from numpy.random import Generator

from bayesd.distributions.arguments import Positive, Real
from bayesd.distributions.base import Centre, Scalar
from bayesd.distributions.drawing import Batch, Drawn, log_gamma_draw
from bayesd.distributions.family import declare
from bayesd.distributions.real import (
    LocationScale,
    Normal,
    folded_t_tails,
    standard_cauchy,
    standard_normal,
    standard_t,
)
from bayesd.distributions.support import HALF_LINE, Support
from bayesd.distributions.tails import LOG_2, Tails, either, from_above, gamma_tails, hazard_tails
from bayesd.ir.expr import ZERO, Expr, apply, lift
from bayesd.ir.functions import atan2, exp, lgamma, log, log1p, minimum, sqrt, square, where

TINY = np.finfo(np.float64).tiny  # A draw that underflows stays inside the support.


class Half(LocationScale):
    """The size of a variable that is symmetric about zero."""

    support = HALF_LINE
    loc = ZERO

    def centre(self) -> Centre:
        return self.scale, self.scale


@declare("half_normal")
class HalfNormal(Half):
    scale: Positive

    def _standard_density(self, z: Expr) -> Expr:
        return standard_normal(z) + LOG_2

    def _standard_tails(self, z: Expr) -> Tails:
        return Tails(gamma_tails(0.5, 0.5 * square(z)).below, apply("log_Phi", -z) + LOG_2)

    def _standard_sample(self, rng: Generator, batch: Batch) -> Drawn:
        return np.abs(rng.standard_normal(batch.count))

    def expectation(self, *at: Expr) -> Expr:
        return self.scale * math.sqrt(2 / math.pi)


@declare("half_cauchy")
class HalfCauchy(Half):
    scale: Positive

    def _standard_density(self, z: Expr) -> Expr:
        return standard_cauchy(z) + LOG_2

    def _standard_tails(self, z: Expr) -> Tails:
        below, above = atan2(z, 1) * (2 / math.pi), atan2(1, z) * (2 / math.pi)
        return either(z < 1, Tails(log(below), log1p(-below)), Tails(log1p(-above), log(above)))

    def _standard_sample(self, rng: Generator, batch: Batch) -> Drawn:
        return np.abs(rng.standard_cauchy(batch.count))

    def expectation(self, *at: Expr) -> Expr:
        return lift(math.inf)


@declare("half_student_t")
class HalfStudentT(Half):
    nu: Positive
    scale: Positive

    def _standard_density(self, z: Expr) -> Expr:
        return standard_t(self.nu, square(z)) + LOG_2

    def _standard_tails(self, z: Expr) -> Tails:
        return folded_t_tails(self.nu, z)

    def _standard_sample(self, rng: Generator, batch: Batch) -> Drawn:
        return np.abs(rng.standard_t(batch(self.nu)))

    def expectation(self, *at: Expr) -> Expr:
        return where(self.nu > 1, 2 * self.scale * exp(standard_t(self.nu, ZERO)) * self.nu / (self.nu - 1), math.inf)


@declare("lognormal")
class Lognormal(Scalar):
    mu: Real
    sigma: Positive
    support = HALF_LINE
    excludes_bounds = True

    def _log_density(self, x: Expr) -> Expr:
        return Normal(mean=self.mu, sd=self.sigma)._log_density(log(x)) - log(x)

    def _log_tails(self, x: Expr) -> Tails:
        return Normal(mean=self.mu, sd=self.sigma)._log_tails(log(x))

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return np.maximum(rng.lognormal(batch(self.mu), batch(self.sigma)), TINY)

    def centre(self) -> Centre:
        return exp(self.mu), exp(self.mu) * self.sigma

    def expectation(self, *at: Expr) -> Expr:
        return exp(self.mu + 0.5 * square(self.sigma))

    def _size_biased(self) -> tuple[Scalar, int]:
        return Lognormal(mu=self.mu + square(self.sigma), sigma=self.sigma), 0


@declare("exponential")
class Exponential(Scalar):
    rate: Positive
    support = HALF_LINE

    def _log_density(self, x: Expr) -> Expr:
        return log(self.rate) - self.rate * x

    def _log_tails(self, x: Expr) -> Tails:
        return from_above(-self.rate * x)

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return rng.standard_exponential(batch.count) / batch(self.rate)

    def centre(self) -> Centre:
        return 1 / self.rate, 1 / self.rate

    def expectation(self, *at: Expr) -> Expr:
        return 1 / self.rate

    def _size_biased(self) -> tuple[Scalar, int]:
        return Gamma(shape=lift(2), rate=self.rate), 0


@declare("gamma")
class Gamma(Scalar):
    shape: Positive
    rate: Positive
    support = HALF_LINE
    excludes_bounds = True

    def _log_density(self, x: Expr) -> Expr:
        return self.shape * log(self.rate) - lgamma(self.shape) + (self.shape - 1) * log(x) - self.rate * x

    def _log_tails(self, x: Expr) -> Tails:
        return gamma_tails(self.shape, self.rate * x)

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return np.maximum(rng.standard_gamma(batch(self.shape)) / batch(self.rate), TINY)

    def centre(self) -> Centre:
        return self.shape / self.rate, sqrt(self.shape) / self.rate

    def expectation(self, *at: Expr) -> Expr:
        return self.shape / self.rate

    def _size_biased(self) -> tuple[Scalar, int]:
        return Gamma(shape=self.shape + 1, rate=self.rate), 0


@declare("chi_square")
class ChiSquare(Gamma):
    nu: Positive

    def __init__(self, nu: Expr) -> None:
        super().__init__(nu=nu, shape=0.5 * nu, rate=lift(0.5))


@declare("inv_gamma")
class InverseGamma(Scalar):
    shape: Positive
    scale: Positive
    support = HALF_LINE
    excludes_bounds = True

    def _log_density(self, x: Expr) -> Expr:
        return self.shape * log(self.scale) - lgamma(self.shape) - (self.shape + 1) * log(x) - self.scale / x

    def _log_tails(self, x: Expr) -> Tails:
        return gamma_tails(self.shape, self.scale / x).mirrored()

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return np.minimum(np.exp(np.log(batch(self.scale)) - log_gamma_draw(rng, batch(self.shape))), 1 / TINY)

    def centre(self) -> Centre:
        typical = self.scale / self.shape
        return typical, typical / sqrt(self.shape)

    def expectation(self, *at: Expr) -> Expr:
        return where(self.shape > 1, self.scale / (self.shape - 1), math.inf)


@declare("weibull")
class Weibull(Scalar):
    shape: Positive
    scale: Positive
    support = HALF_LINE
    excludes_bounds = True

    def _log_hazard(self, x: Expr) -> Expr:
        return self.shape * (log(x) - log(self.scale))

    def _log_density(self, x: Expr) -> Expr:
        return log(self.shape) - log(x) + self._log_hazard(x) - exp(self._log_hazard(x))

    def _log_tails(self, x: Expr) -> Tails:
        return hazard_tails(self._log_hazard(x))

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return np.maximum(batch(self.scale) * rng.weibull(batch(self.shape)), TINY)

    def centre(self) -> Centre:
        return self.scale, self.scale / self.shape

    def expectation(self, *at: Expr) -> Expr:
        return self.scale * exp(lgamma(1 + 1 / self.shape))


@declare("pareto")
class Pareto(Scalar):
    minimum: Positive
    shape: Positive

    @property
    def support(self) -> Support:
        return Support("interval", self.minimum)

    def _log_density(self, x: Expr) -> Expr:
        return log(self.shape) + self.shape * log(self.minimum) - (self.shape + 1) * log(x)

    def _log_tails(self, x: Expr) -> Tails:
        return from_above(-self.shape * log1p((x - self.minimum) / self.minimum))

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return batch(self.minimum) * np.exp(rng.standard_exponential(batch.count) / batch(self.shape))

    def centre(self) -> Centre:
        excess = self.minimum * minimum(1 / self.shape, 10)
        return self.minimum + excess, excess

    def expectation(self, *at: Expr) -> Expr:
        return where(self.shape > 1, self.minimum * self.shape / (self.shape - 1), math.inf)

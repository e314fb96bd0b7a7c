"""Distributions of angles. Any real angle has a density; cdfs and draws run from -π to π."""

import math

import numpy as np
from numpy.random import Generator

from bayesd.distributions import requirements as must
from bayesd.distributions.arguments import NonNegative, Real
from bayesd.distributions.base import Centre, Scalar
from bayesd.distributions.drawing import Batch, Drawn
from bayesd.distributions.family import declare
from bayesd.distributions.support import CIRCLE, NEG_INF
from bayesd.distributions.tails import LOG_2PI, Tails, log_add_all
from bayesd.ir.expr import ONE, ZERO, Expr, apply, data, lift
from bayesd.ir.functions import atan2, exp, fixed, floor, log, maximum, minimum, sin, sqrt, square, total, where
from bayesd.ir.tensor import Tensor

_nodes, _weights = np.polynomial.legendre.leggauss(32)
NODES, WEIGHTS = data("quadrature nodes", (_nodes + 1) / 2), data("quadrature weights", _weights / 2)
NEGLIGIBLE_DROP = 36.0  # In the log density: what lies further down does not change a double.


class Circular(Scalar):
    support = CIRCLE

    def contains(self, x: Tensor) -> list[must.Requirement]:
        return must.finite(x, self._a_value)


@declare("circular_uniform")
class CircularUniform(Circular):
    def _log_density(self, x: Expr) -> Expr:
        return lift(-LOG_2PI)

    def _log_tails(self, x: Expr) -> Tails:
        return Tails(log(math.pi + x) - LOG_2PI, log(math.pi - x) - LOG_2PI)

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return rng.uniform(-math.pi, math.pi, batch.count)

    def centre(self) -> Centre:
        return ZERO, lift(math.pi / math.sqrt(3))


@declare("von_mises")
class VonMises(Circular):
    mean: Real
    kappa: NonNegative

    def _drop(self, distance: Expr) -> Expr:
        """κ(1 - cos d), without the cancellation near the mode."""
        return 2 * self.kappa * square(sin(0.5 * distance))

    def _log_peak(self) -> Expr:
        return -apply("log_i0e", self.kappa) - LOG_2PI

    def _wrapped_mean(self) -> Expr:
        return self.mean - 2 * math.pi * floor(self.mean / (2 * math.pi) + 0.5)

    def _log_density(self, x: Expr) -> Expr:
        return self._log_peak() - self._drop(x - self.mean)

    def _log_tails(self, x: Expr) -> Tails:
        mean = self._wrapped_mean()
        return Tails(self._log_mass(-math.pi - mean, x - mean), self._log_mass(x - mean, math.pi - mean))

    def _log_mass(self, start: Expr, end: Expr) -> Expr:
        """Between two offsets from the mean, cut into the half turns on which the density only falls or only rises."""
        turn = 2 * math.pi
        slopes = [(start + turn, end + turn), (-end, -start), (start, end), (turn - end, turn - start)]
        return self._log_peak() + log_add_all([self._log_slope(near, far) for near, far in slopes])

    def _log_slope(self, near: Expr, far: Expr) -> Expr:
        """Gauss-Legendre quadrature between two distances from the mode, as far as the density matters."""
        near, far = maximum(near, 0), minimum(far, math.pi)
        top = self._drop(near)
        squared_sine = minimum((top + NEGLIGIBLE_DROP) / (2 * self.kappa), 1)
        reach = fixed(2 * atan2(sqrt(squared_sine), sqrt(1 - squared_sine)))
        width = where(reach < far, reach, far) - near
        height = total(NODES.size, lambda k: WEIGHTS[k] * exp(top - self._drop(near + width * NODES[k])))
        return where(width > 0, log(width * height) - top, NEG_INF)

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return rng.vonmises(batch(self._wrapped_mean()), batch(self.kappa))

    def centre(self) -> Centre:
        return self._wrapped_mean(), ONE / sqrt(self.kappa + 0.3)

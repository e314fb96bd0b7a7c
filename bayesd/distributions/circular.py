"""Distributions of angles. Any real angle has a density; cdfs and draws run from -π to π."""

import math

import numpy as np
from numpy.random import Generator

from bayesd.distributions import requirements as must
from bayesd.distributions.arguments import NonNegative, Real
from bayesd.distributions.base import Centre, Scalar
from bayesd.distributions.drawing import Batch, Drawn
from bayesd.distributions.family import declare
from bayesd.distributions.support import CIRCLE
from bayesd.distributions.tails import LOG_2PI, Tails
from bayesd.ir.expr import ONE, ZERO, Expr, apply, data, lift
from bayesd.ir.functions import atan2, exp, fixed, floor, log, minimum, sin, sqrt, square, total, where
from bayesd.ir.tensor import Tensor

_nodes, _weights = np.polynomial.legendre.leggauss(32)
NODES, WEIGHTS = data("quadrature nodes", (_nodes + 1) / 2), data("quadrature weights", _weights / 2)
# Each half turn between offsets of -2π and 2π leads away from a mode, in one direction.
MODES, DIRECTIONS = data("modes", [-2 * math.pi, 0, 0, 2 * math.pi]), data("directions", [1, -1, 1, -1])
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

    def expectation(self, *at: Expr) -> Expr:
        return lift(math.nan)  # No direction is the mean one.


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
        top = fixed(where((start < 0) & (end > 0), 0, minimum(self._drop(start), self._drop(end))))
        squared_sine = minimum((top + NEGLIGIBLE_DROP) / (2 * self.kappa), 1)
        reach = fixed(2 * atan2(sqrt(squared_sine), sqrt(1 - squared_sine)))

        def half_turn(h: Expr) -> Expr:
            """By Gauss-Legendre quadrature over distances from the mode, as far as the density matters."""
            near = where(DIRECTIONS[h] > 0, start - MODES[h], MODES[h] - end)
            far = where(DIRECTIONS[h] > 0, end - MODES[h], MODES[h] - start)
            near = where(near >= 0, near, 0)  # An end that lies on a cut keeps its gradient.
            width = where(far <= reach, far, reach) - near
            height = total(NODES.size, lambda k: WEIGHTS[k] * exp(top - self._drop(near + width * NODES[k])))
            return where(width > 0, width * height, 0)

        return self._log_peak() - top + log(total(MODES.size, half_turn))

    def _sample(self, rng: Generator, batch: Batch) -> Drawn:
        return rng.vonmises(batch(self._wrapped_mean()), batch(self.kappa))

    def centre(self) -> Centre:
        return self._wrapped_mean(), ONE / sqrt(self.kappa + 0.3)

    def expectation(self, *at: Expr) -> Expr:
        return self._wrapped_mean()

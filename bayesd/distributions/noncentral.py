"""The noncentral t: (Z + ncp) / W, for a standard normal Z and W = sqrt(chi-square(nu) / nu).

Given W it is normal, so its density and tails are integrals over log W. They are taken by the trapezoidal rule after a
sinh substitution about the peak, which converges geometrically (Trefethen and Weideman 2014) and, unlike the usual
series, cancels nothing in the light tail.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from bayesd.distributions.arguments import Positive, Real
from bayesd.distributions.base import Centre
from bayesd.distributions.drawing import Batch, Drawn, log_gamma_draw
from bayesd.distributions.family import declare
from bayesd.distributions.real import LocationScale, standard_normal
from bayesd.distributions.tails import LOG_2, Tails, either, from_above
from bayesd.ir.expr import ZERO, Expr, apply
from bayesd.ir.functions import exp, fixed, lgamma, log, log1p, log_rising, sqrt, square, total, where

DENSITY_NODES, TAIL_NODES = 56, 200
NATS = 36  # The integrand is followed until it has fallen by this much.


def _asinh(x: Expr) -> Expr:
    return log(x + sqrt(square(x) + 1))


def _peak(nu: Expr, ncp: Expr, z: Expr) -> Centre:
    """The mode in log W of the density's integrand, and its width there."""
    length = sqrt(nu + square(z))
    pull = ncp * z / length
    root = sqrt(square(pull) + 4 * (nu + 1))
    mode = where(pull > 0, (root + pull) / 2, 2 * (nu + 1) / (root - pull))
    return log(mode / length), 1 / sqrt(square(mode) + nu + 1)


def _log_average(nu: Expr, given: Callable[[Expr], Expr], peak: Centre, reach: tuple[Expr, Expr], nodes: int) -> Expr:
    """The log of the mean of exp(given(log W)). The nodes go past the bell about `peak` by `reach` on each side."""
    centre, unit = fixed(peak[0]), fixed(2 * peak[1])
    left, right = (fixed(_asinh(math.sqrt(NATS / 2) + side / unit)) for side in reach)
    step = (left + right) / (nodes - 1)

    def height(log_w: Expr) -> Expr:
        return given(log_w) + nu * (log_w + 0.5 - 0.5 * square(exp(log_w)))

    def term(k: Expr) -> Expr:
        rising = exp(k * step - left)
        falling = 1 / rising
        return exp(height(centre + 0.5 * unit * (rising - falling)) - top) * (rising + falling)

    top, half = fixed(height(centre)), 0.5 * nu
    constant = LOG_2 + half * (log(half) - 1) - lgamma(half)
    return constant + top + log(0.5 * unit * step * total(nodes, term))


@declare("noncentral_t")
class NoncentralT(LocationScale):
    nu: Positive
    ncp: Real
    loc: Real
    scale: Positive

    def _standard_density(self, z: Expr) -> Expr:
        def given(log_w: Expr) -> Expr:
            return log_w + standard_normal(z * exp(log_w) - self.ncp)

        reach = (NATS / (self.nu + 1), ZERO)
        return _log_average(self.nu, given, _peak(self.nu, self.ncp, z), reach, DENSITY_NODES)

    def _standard_tails(self, z: Expr) -> Tails:
        """Only the tail that leads away from `ncp` is integrated, as the upper one of a mirror image if need be."""
        upper = z >= self.ncp
        z, ncp = where(upper, z, -z), where(upper, self.ncp, -self.ncp)

        def given(log_w: Expr) -> Expr:
            return apply("log_Phi", ncp - z * exp(log_w))

        reach = (NATS / self.nu + sqrt(NATS / self.nu), log1p(2 * sqrt(NATS / self.nu)))
        outer = from_above(_log_average(self.nu, given, _peak(self.nu, ncp, z), reach, TAIL_NODES))
        return either(upper, outer, outer.mirrored())

    def _standard_sample(self, rng: Generator, batch: Batch) -> Drawn:
        half = batch(self.nu) / 2
        return (rng.standard_normal(batch.count) + batch(self.ncp)) * np.exp(
            0.5 * (np.log(half) - log_gamma_draw(rng, half))
        )

    def centre(self) -> Centre:
        return self.loc + self.scale * self.ncp, self.scale * sqrt(1 + square(self.ncp) / (2 * self.nu))

    def expectation(self, *at: Expr) -> Expr:
        stretch = sqrt(0.5 * self.nu) * exp(-log_rising(0.5 * (self.nu - 1), 0.5))
        return where(self.nu > 1, self.loc + self.scale * self.ncp * stretch, math.nan)

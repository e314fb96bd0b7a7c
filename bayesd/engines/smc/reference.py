"""The distribution that tempering starts from.

It is a product of heavy-tailed marginals that cover the prior, rather than the prior itself, which may be improper or
impossible to draw from. It is normalised, so the posterior and the evidence are those of the model as written.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, ndtri

from bayesd.arrays import Flags, Floats

FREEDOM = 4
QUANTILES = np.array([0.02, 0.25, 0.5, 0.75, 0.98])
IMPROPER_SCALE = 3.0


class Reference(NamedTuple):
    centre: Floats
    scale: Floats

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return self.centre + self.scale * rng.standard_t(FREEDOM, (count, len(self.centre)))

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        """Log densities and their gradients."""
        standard = (points - self.centre) / self.scale
        spreads = 1 + standard * standard / FREEDOM
        constant = np.sum(np.log(self.scale) + 0.5 * np.log(FREEDOM) + betaln(0.5, FREEDOM / 2))
        log_densities = np.log(spreads) @ np.full(len(self.scale), -(FREEDOM + 1) / 2) - constant
        return log_densities, standard / spreads * (-(FREEDOM + 1) / FREEDOM / self.scale)

    def covering(self, points: Floats) -> "Reference":
        """Wide enough to hold these points, since mass far out in a tail is found late and weighed wrongly."""
        return Reference(self.centre, np.fmax(self.scale, np.abs(points - self.centre).max(axis=0, initial=0) / 2))


def fit_reference(prior_points: Floats, improper: Flags) -> Reference:
    """`prior_points` (n, dimension) need not be finite. `improper` marks the coordinates that have no true draws."""
    centre, scale = np.zeros(len(improper)), np.full(len(improper), IMPROPER_SCALE)
    for k, column in enumerate(prior_points.T):
        if (finite := column[np.isfinite(column)]).size >= 10:
            lowest, low, centre[k], high, highest = np.quantile(finite, QUANTILES)
            width = max((high - low) / ndtri(QUANTILES[3]), (highest - lowest) / 2.5) / 2
            scale[k] = max(width, IMPROPER_SCALE * improper[k]) or IMPROPER_SCALE
    return Reference(centre, scale)

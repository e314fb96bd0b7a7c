"""The probability that a coefficient is positive within a model. It is needed so often that it comes from tables.

Given g it is Student's distribution function at t √(g u / (1 + g u)), with t the classical statistic and u the
unexplained share. Under hyper-g that is averaged over g, in rows which are made when a model first needs them.
"""

import math

import numpy as np
from scipy.special import stdtr

from bayesd.arrays import Floats, Integers
from bayesd.systems.averaging.kernels import along, kernel, stencil
from bayesd.systems.averaging.shrinkage import GPrior, HyperG

INTERVALS = 96  # Of |t| / (|t| + MIDDLE), from 0 to 1.
MIDDLE = 3.0
ROWS_PER_STRENGTH = 16
_SHARES = np.minimum(np.arange(INTERVALS + 1) / INTERVALS, 1 - 1e-15)
_STATISTICS = MIDDLE * _SHARES / (1 - _SHARES)


class Signs:
    def __init__(self, prior: GPrior) -> None:
        self._prior, self._freedom = prior, prior.design.rows - 1
        self._student = stdtr(self._freedom, _STATISTICS)[None]
        if isinstance(prior, HyperG):
            strengths = int(prior.greatest_strength * ROWS_PER_STRENGTH) + 4
            self._row_of = np.full((prior.design.largest_size + 1, strengths), -1)
            self._rows = np.empty((0, INTERVALS + 1))

    def positive(self, sizes: Integers, unexplained: Floats, location: Floats, leverage: Floats) -> Floats:
        """As (models, coefficients). It is 0 for a coefficient that is left out, or shrunk to nothing."""
        prior = self._prior
        if not isinstance(prior, HyperG):
            g = prior.nodes(sizes, unexplained)[0][:, 0]
            return self._given_g(np.sqrt(self._freedom * g / (1 + g * unexplained)), location, leverage)
        places, found = prior.strength(unexplained) * ROWS_PER_STRENGTH, np.empty_like(location)
        self._make_rows(prior, sizes, places)
        scales = np.sqrt(self._freedom / unexplained)
        _look_up(self._rows, self._row_of, sizes, places, scales, location, leverage, found)
        return found

    def _given_g(self, scales: Floats, location: Floats, leverage: Floats) -> Floats:
        found, none = np.empty_like(location), np.empty((0, 0), np.int64)
        _look_up(self._student, none, none.ravel(), scales, scales, location, leverage, found)
        return found

    def _make_rows(self, prior: HyperG, sizes: Integers, places: Floats) -> None:
        wanted = np.zeros(self._row_of.shape, np.bool_)
        first = np.clip(places.astype(np.int64) - 1, 0, wanted.shape[1] - 4)
        for step in range(4):
            wanted[sizes, first + step] = True
        new_sizes, strengths = np.nonzero(wanted & (self._row_of < 0))
        if not new_sizes.size:
            return
        unexplained = prior.unexplained_at(strengths / ROWS_PER_STRENGTH)
        g, chances = prior.nodes(new_sizes, unexplained)
        factors = np.sqrt(1 / (1 + 1 / (g * unexplained[:, None])))
        statistics = np.tile(_STATISTICS, (prior.node_count, 1))
        ones = np.ones_like(statistics)
        rows = [own @ self._given_g(scales, statistics, ones) for own, scales in zip(chances, factors, strict=True)]
        self._row_of[new_sizes, strengths] = len(self._rows) + np.arange(len(rows))
        self._rows = np.vstack([self._rows, rows])


@kernel
def _look_up(
    rows: Floats,
    row_of: Integers,
    sizes: Integers,
    places: Floats,
    scales: Floats,
    location: Floats,
    leverage: Floats,
    found: Floats,
) -> None:
    """Overwrite `found`. With an empty `row_of`, the first row serves every model."""
    low, blend = 0, (1.0, 0.0, 0.0, 0.0)
    for m in range(len(found)):
        if row_of.size:
            low, blend = stencil(places[m], row_of.shape[1])
        for j in range(found.shape[1]):  # A loop of its own, so that the roots and divisions are vectorised.
            distance = abs(location[m, j]) * scales[m]
            found[m, j] = INTERVALS * distance / (distance + MIDDLE * math.sqrt(leverage[m, j]))
        for j in range(found.shape[1]):
            if leverage[m, j] == 0 or scales[m] == 0:
                found[m, j] = 0.0
                continue
            first, weights = stencil(found[m, j], INTERVALS + 1)
            if row_of.size:
                same_sign = 0.0
                for step in range(4):
                    same_sign += blend[step] * along(rows, row_of[sizes[m], low + step], first, weights)
            else:
                same_sign = along(rows, 0, first, weights)
            found[m, j] = 0.5 + math.copysign(min(same_sign, 1.0) - 0.5, location[m, j])

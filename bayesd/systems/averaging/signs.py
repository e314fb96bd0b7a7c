"""The probability that a coefficient is positive within a model. It is needed so often that it comes from tables.

Given g it is Student's distribution function at t √(g u / (1 + g u)), with t the classical statistic and u the
unexplained share. Under hyper-g that is averaged over g, in rows which are made when a model first needs them.
"""

import math
from typing import NamedTuple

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


class _Models(NamedTuple):
    weights: Floats
    scales: Floats  # Of a coefficient's location over the root of its leverage.
    sizes: Integers
    places: Floats  # Along the strengths.
    scratch: Floats


class Signs:
    def __init__(self, prior: GPrior) -> None:
        self._prior, self._freedom = prior, prior.design.rows - 1
        self._student = stdtr(self._freedom, _STATISTICS)[None]
        if isinstance(prior, HyperG):
            strengths = int(prior.greatest_strength * ROWS_PER_STRENGTH) + 4
            self._row_of = np.full((prior.design.largest_size + 1, strengths), -1)
            self._rows = np.empty((0, INTERVALS + 1))

    def positive(
        self, weights: Floats, sizes: Integers, unexplained: Floats, location: Floats, leverage: Floats
    ) -> Floats:
        """Two weighted sums over the models, for each row of `location` (coefficients, models).

        They are of the probability that it is positive, and of whether its mean is. A coefficient that is left out, or
        shrunk to nothing, adds to neither.
        """
        prior = self._prior
        if not isinstance(prior, HyperG):
            g = prior.nodes(sizes, unexplained)[0][:, 0]
            return self._given_g(weights, np.sqrt(self._freedom * g / (1 + g * unexplained)), location, leverage)
        places, sums = prior.strength(unexplained) * ROWS_PER_STRENGTH, np.empty((2, len(location)))
        self._make_rows(prior, sizes[weights > 0], places[weights > 0])
        models = _Models(weights, np.sqrt(self._freedom / unexplained), sizes, places, np.empty(len(weights)))
        _look_up(self._rows, self._row_of, models, location, leverage, sums)
        return sums

    def _given_g(self, weights: Floats, scales: Floats, location: Floats, leverage: Floats) -> Floats:
        sums, none = np.empty((2, len(location))), np.empty((0, 0), np.int64)
        models = _Models(weights, scales, none.ravel(), np.empty(0), np.empty(len(weights)))
        _look_up(self._student, none, models, location, leverage, sums)
        return sums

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
        statistics = np.repeat(_STATISTICS[:, None], prior.node_count, axis=1)
        ones = np.ones_like(statistics)
        rows = [self._given_g(own, scales, statistics, ones)[0] for own, scales in zip(chances, factors, strict=True)]
        self._row_of[new_sizes, strengths] = len(self._rows) + np.arange(len(rows))
        self._rows = np.vstack([self._rows, rows])


@kernel
def _look_up(rows: Floats, row_of: Integers, models: _Models, location: Floats, leverage: Floats, sums: Floats) -> None:
    """Overwrite `sums`. With an empty `row_of`, the first row serves every model."""
    weights, scales, sizes, places, scratch = models
    for j in range(len(location)):
        for m in range(len(weights)):  # A loop of its own, so that the roots and divisions are vectorised.
            distance = abs(location[j, m]) * scales[m]
            place = INTERVALS * distance / (distance + MIDDLE * math.sqrt(leverage[j, m]))
            scratch[m] = place if (leverage[j, m] > 0) & (scales[m] > 0) & (weights[m] > 0) else -1.0
        positive = positive_mean = 0.0
        for m in range(len(weights)):
            if scratch[m] < 0:
                continue
            first, blend = stencil(scratch[m], INTERVALS + 1)
            if row_of.size:
                (low, across), same_sign = stencil(places[m], row_of.shape[1]), 0.0
                for step in range(4):
                    same_sign += across[step] * along(rows, row_of[sizes[m], low + step], first, blend)
            else:
                same_sign = along(rows, 0, first, blend)
            positive += weights[m] * (0.5 + math.copysign(min(same_sign, 1.0) - 0.5, location[j, m]))
            positive_mean += weights[m] * (location[j, m] > 0)
        sums[0, j], sums[1, j] = positive, positive_mean

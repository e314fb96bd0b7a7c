"""After enumeration, the exact distribution of a linear function of the parameters: a mixture of Student's t."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, logsumexp

from bayesd.arrays import Floats
from bayesd.exact.marginals import StudentT
from bayesd.progress import Monitor, Progress, unwatched
from bayesd.systems.averaging.enumeration import Enumeration
from bayesd.systems.averaging.exact import SLIGHT
from bayesd.systems.averaging.shrinkage import residual
from bayesd.systems.averaging.space import Space

FUNCTIONS_AT_ONCE = 32
TERMS_AT_ONCE = 1 << 18
FEW_TERMS = 1 << 24  # So few that none need be left out.
MOST_TERMS = 1 << 28
TOLERANCE = 1e-7  # The share of a probability that the models left out could have added.


class _Components(NamedTuple):
    weight: Floats  # (components, 1)
    location: Floats  # (components, functions)
    scale: Floats


class Mixture:
    """Functions are of the standardised coefficients, plus a normal error whose variance is `noise` times σ²."""

    def __init__(self, space: Space, log_total: float, monitor: Monitor = unwatched) -> None:
        self._space, self._log_total, self._monitor = space, log_total, monitor
        self._models, self._freedom = Enumeration(space, monitor), space.design.rows - 1
        self._count = 1 << len(space.prior.free)

    def _components(self, functions: Floats, noise: float, floor: float) -> Iterator[_Components]:
        """One for each model and value of g, but for those whose probability is not above `floor`."""
        g_prior = self._space.g
        step = max(TERMS_AT_ONCE // (g_prior.node_count * len(functions)), 1)
        for number, (block, chances, kept) in enumerate(self._models.likely(functions, self._log_total, floor)):
            for start in range(0, max(len(kept), 1), step):
                self._monitor(Progress("summarising", number / self._models.blocks))
                rows = kept[start : start + step]
                g, shares = g_prior.nodes(block.size[rows], block.unexplained[rows])
                weights = chances[start : start + step, None] * shares
                if not (heavy := weights > floor / g_prior.node_count).any():
                    continue
                rows, g = rows[heavy.nonzero()[0]], g[heavy][:, None]
                shrinkage, variance = g / (1 + g), residual(g, block.unexplained[rows, None]) / self._freedom
                scale = np.sqrt(variance * (noise + shrinkage * block.leverage.T[rows]))
                yield _Components(weights[heavy][:, None], shrinkage * block.location.T[rows], scale)

    def probability(self, function: Floats, noise: float, lower: float, upper: float) -> float:
        """A small one is computed again, with as many more of the unlikely models as it needs."""
        found = self._probability(function, noise, lower, upper, SLIGHT)
        if TOLERANCE * found >= SLIGHT:
            return found
        return self._probability(function, noise, lower, upper, TOLERANCE * found)

    def _probability(self, function: Floats, noise: float, lower: float, upper: float, left_out: float) -> float:
        total = 0.0
        for weight, location, scale in self._components(function[None], noise, left_out / (2 * self._count)):
            points = scale == 0
            total += float(weight[points].sum()) * (lower <= 0 <= upper)
            spread = StudentT(np.array(float(self._freedom)), location[~points], scale[~points])
            total += float(weight[~points] @ spread.probability(lower, upper))
        return total

    def log_densities(self, functions: Floats, noise: float, values: Floats, likely_models: int) -> Floats | None:
        """Of each function at its value, unless that is too much work."""
        nodes, freedom = self._space.g.node_count, self._freedom
        if max(likely_models * nodes, self._count // 4) * len(values) > MOST_TERMS:
            return None
        floor = 0.0 if self._count * nodes * len(values) <= FEW_TERMS else SLIGHT / self._count
        totals = np.full(len(values), -np.inf)
        for start in range(0, len(values), FUNCTIONS_AT_ONCE):
            part = slice(start, start + FUNCTIONS_AT_ONCE)
            for weight, location, scale in self._components(functions[part], noise, floor):
                terms = np.log(weight / scale) - (freedom + 1) / 2 * np.log1p(
                    ((values[part] - location) / scale) ** 2 / freedom
                )
                totals[part] = np.logaddexp(totals[part], logsumexp(terms, axis=0))
        return np.asarray(totals - math.log(freedom) / 2 - betaln(freedom / 2, 0.5))

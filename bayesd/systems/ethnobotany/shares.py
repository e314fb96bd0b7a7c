"""The exact posterior of a weighted share of informants, which is a beta distribution or, at 0 or all, a point."""

import numpy as np

from bayesd.arrays import Floats
from bayesd.exact.marginals import Beta, Continuous


class Share(Continuous):
    """`scale` times the weight of `some` informants over that of a `total`. Undefined where the total is 0."""

    def __init__(self, some: Floats, total: Floats | float, scale: float = 1.0) -> None:
        self._scale, self._is_point = scale, (some == 0) | (some == total)
        self._beta = Beta(np.where(self._is_point, 1, some), np.where(self._is_point, 1, total - some))
        with np.errstate(invalid="ignore"):
            self._mean = scale * (some / total)

    def moments(self) -> tuple[Floats, Floats]:
        return self._mean, np.where(self._is_point, 0 * self._mean, self._scale * self._beta.moments()[1])

    def quantile(self, p: Floats | float) -> Floats:
        return np.where(self._is_point, self._mean, self._scale * self._beta.quantile(p))

    def tails(self, x: float) -> tuple[Floats, Floats]:
        below, above = self._beta.tails(x / self._scale)
        return np.where(self._is_point, self._mean <= x, below), np.where(self._is_point, self._mean > x, above)

    def probability(self, lower: float, upper: float) -> Floats:
        inside = (lower <= self._mean) & (self._mean <= upper)
        return np.where(self._is_point, inside, super().probability(lower, upper))

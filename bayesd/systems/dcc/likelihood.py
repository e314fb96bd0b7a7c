"""The likelihood of a DCC model at one point. Every estimate, path and forecast comes from here.

The language can state this model too, but it would compile for longer than a two-stage fit runs, and with ten series
its gradient costs several times as much.
"""

import math
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, digamma

from bayesd.arrays import Floats
from bayesd.systems.dcc.native import correlations, margins

MARGIN_NAMES = ("mu", "phi", "omega", "alpha", "gamma", "beta", "margin_nu")
MARGIN_SLOTS = np.array([0, 1, 2, 3, 4, 5, 10])  # Where those go in the point of a series that is `alone`.


Number = TypeVar("Number", np.float64, np.int64)


class Parts(NamedTuple, Generic[Number]):
    """Views of a vector of all parameters, with any further axes kept. Those that a model lacks are 0, or infinite."""

    margins: NDArray[Number]  # (MARGIN_NAMES, series)
    dynamics: NDArray[Number]  # (3, 1): a, b and g. Or (3, series): A, B and G.
    nu: NDArray[Number]  # (1,)


def parts(point: NDArray[Number], series: int) -> Parts[Number]:
    edge, rest = len(MARGIN_NAMES) * series, point.shape[1:]
    return Parts(point[:edge].reshape(-1, series, *rest), point[edge:-1].reshape(3, -1, *rest), point[-1:])


class Likelihood:
    """Set `point`, then go forwards by `standardise` and `correlate`, and for the margins' gradient `backwards`.

    `returns` is (series, rows). Only the first `fitted` rows decide the first variance, Qbar and Nbar.
    """

    def __init__(self, returns: Floats, point: Floats, centre_nbar: bool = False, fitted: int | None = None) -> None:
        self.returns, self._centre = np.array(returns, order="C"), centre_nbar
        series, rows = returns.shape
        self._fitted, pairs = fitted or rows, series * (series + 1) // 2
        self.point, self.gradient = np.array(point), np.zeros(len(point))
        self._at, self._d = parts(self.point, series), parts(self.gradient, series)
        self.paths = np.empty((3, series, rows))
        self.residuals, self.variances, self.z = self.paths
        self.moments, self.d_moments = np.zeros((2, 2, series, series))  # Qbar and Nbar.
        self.q, self._d_q = np.empty((2, pairs, rows))
        self._means, self._d_z, self._d_h = np.empty((2, series)), np.empty((series, rows)), np.empty(rows)
        self._densities, self._constant = np.empty(rows), 0.0
        self._scratch = np.empty((pairs + 3 * series + 3, correlations.BLOCK))

    def at(self, point: Floats) -> "Likelihood":
        """Another, with memory of its own, standardised at `point`."""
        other = Likelihood(self.returns, point, self._centre, self._fitted)
        other.standardise()
        return other

    @property
    def cost(self) -> float:
        """Roughly the vector operations of all three steps."""
        series, rows = self.returns.shape
        return float(rows * (series**3 / 2 + 6 * series**2 + 10 * series))

    def standardise(self) -> None:
        margins.standardise(self.returns, self._fitted, self._at.margins, self.paths)
        margins.find_moments(self.z, self._fitted, self._centre, self._means, self.moments)

    def recur(self) -> None:
        correlations.recur(self.z, self._at.dynamics, self.moments, self.q)

    def correlate(self) -> float:
        """The log likelihood. The gradient by the dynamics and `nu`, and `d_moments`, are then in place."""
        (series, rows), nu = self.z.shape, float(self.point[-1])
        self.gradient[:] = self.d_moments[:] = 0
        self.recur()
        d_nu = correlations.score(self.paths, self.q, nu, self._scratch, self._densities, self._d_z, self._d_q)
        correlations.recur_backwards(
            self.z, self._at.dynamics, self.moments, self.q, self._d_q, self._d_z, self._d.dynamics, self.d_moments
        )
        self._constant, d_constant = _normalising(nu, series)
        self.gradient[-1] = d_nu + rows * d_constant
        return float(self._densities.sum() + rows * self._constant)

    def backwards(self) -> None:
        margins.moments_backwards(self.z, self._centre, self._means, self.d_moments, self._d_z)
        margins.standardise_backwards(self.returns, self._at.margins, self.paths, self._d_z, self._d_h, self._d.margins)

    def __call__(self, point: Floats) -> float:
        """All three steps."""
        self.point[:] = point
        self.standardise()
        height = self.correlate()
        self.backwards()
        return height

    @property
    def densities(self) -> Floats:
        """The log density of each row, after `correlate`."""
        return self._densities + self._constant


def _normalising(nu: float, series: int) -> tuple[float, float]:
    """The constant of a log density with unit variances, and its derivative by `nu`."""
    if nu == math.inf:
        return -0.5 * series * math.log(2 * math.pi), 0.0
    if not 2 < nu < 1e300:
        return math.nan, math.nan
    half, whole = nu / 2, (nu + series) / 2
    # As a beta function it keeps its digits when nu is huge.
    constant = math.lgamma(series / 2) - betaln(half, series / 2) - 0.5 * series * math.log(math.pi * (nu - 2))
    return float(constant), float(0.5 * (digamma(whole) - digamma(half) - series / (nu - 2)))


def alone(returns: Floats) -> Likelihood:
    """One series by itself is a model of one series, with no dynamics, whose `nu` is its `margin_nu`."""
    return Likelihood(returns[None], np.zeros(MARGIN_SLOTS[-1] + 1))


def precompile() -> None:
    likelihood = alone(np.array([1.0, -2.0, 0.5]))
    likelihood.point[MARGIN_SLOTS] = 0, 0, 1, 0, 0, 0, math.inf
    likelihood(likelihood.point)

"""Maximising a likelihood within the constraints, by sequential quadratic programming (Kraft 1988).

Estimates often lie on a bound, such as alpha = 0, which the sampler's coordinates would put at infinity. So the search
runs on the parameters themselves, but for 1 / nu, in a frame that the rows' scores make round whatever the units.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from bayesd.arrays import Floats, Integers
from bayesd.systems.dcc import constraints
from bayesd.systems.dcc.constraints import EDGE
from bayesd.systems.dcc.likelihood import Likelihood, parts
from bayesd.systems.dcc.parameters import COUPLED, Parameters

ROUNDS, ITERATIONS = 12, 200
SETTLED = 1e-5  # The most that a fresh search may gain, in nats.
ROUGH = 1e-4  # Enough to tell which start found the highest peak.
PROBE, WIDE_PROBE = 1e-6, 1e-4  # Of a parameter's unit.
LEAST_NU, MOST_NU = 2.01, 1000.0
IMPOSSIBLE = 1e30

LogPrior = Callable[[Floats], tuple[float, Floats]]  # With its gradient, of a vector of all parameters.


class Peak(NamedTuple):
    point: Floats
    height: float
    converged: bool


@dataclass
class Stage:
    """One search, over the `free` places of a point. The likelihood's own `slots` come from the point's `places`."""

    parameters: Parameters
    likelihood: Likelihood
    slots: Integers
    places: Integers
    free: Integers
    ends: Floats
    tick: Callable[[], None]
    log_prior: LogPrior | None = None
    _moments: Floats = field(init=False)

    def __post_init__(self) -> None:
        self._tails, self._units = self.parameters.tails[self.free], self.parameters.units[self.free]
        self._free_slots = self.slots[np.isin(self.places, self.free)]
        self._margins = [column for column in self.parameters.margins.T if np.isin(column, self.free).any()]
        self._has_dynamics = bool(np.isin(self.parameters.dynamics, self.free).any())
        closed = [self.parameters.kinds[place] in COUPLED for place in self.free]
        self._box = self.ends[:, self.free] + np.where(closed, 0, EDGE) * self._units * [[1], [-1]]
        self._box[:, self._tails] = 1 / np.clip(self._box[::-1, self._tails], LEAST_NU, MOST_NU)
        self._box[:, ~self._tails] /= self._units[~self._tails]

    def coordinates(self, point: Floats) -> Floats:
        x: Floats = point[self.free] / self._units
        x[self._tails] = 1 / x[self._tails]
        return x

    def moved(self, point: Floats, x: Floats) -> Floats:
        """The point with the coordinates `x`, which may have columns."""
        moved = np.empty((*x.shape[1:], len(point)))
        moved[:] = point
        moved[..., self.free] = np.divide(1, x.T, out=x.T * self._units, where=self._tails)
        return moved.T

    def stretch(self, point: Floats) -> Floats:
        """The derivative of each free parameter by its coordinate."""
        return np.where(self._tails, -np.square(point[self.free]), self._units)

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        """The height, and its gradient by the coordinates."""
        self.tick()
        self.likelihood.point[self.slots] = point[self.places]
        height, gradient = self.likelihood(self.likelihood.point), self.likelihood.gradient[self._free_slots]
        if self.log_prior:
            density, slopes = self.log_prior(point)
            height, gradient = height + density, gradient + slopes[self.free]
        return height, gradient * self.stretch(point)

    def scores(self, point: Floats) -> Floats:
        """The gradient of each row's log density by the coordinates, as (coordinates, rows)."""
        x, densities = self.coordinates(point), []
        for probe in self.moved(point, x[:, None] + PROBE * np.eye(len(x), len(x) + 1)).T:
            self.evaluate(probe)
            densities.append(self.likelihood.densities)
        self._moments = self.likelihood.moments.copy()
        return np.asarray(np.nan_to_num(np.array(densities[:-1]) - densities[-1]) / PROBE)

    def slack(self, point: Floats, x: Floats) -> Floats:
        """What must not be negative, for columns `x`. Qbar and Nbar are those of the last call of `scores`."""
        points, (lower, upper) = self.moved(point, x), self._box[..., None]
        slacks = [(x - lower)[np.isfinite(lower[:, 0])], (upper - x)[np.isfinite(upper[:, 0])]]
        slacks += [constraints.margin_slack(points[column]) for column in self._margins]
        if self._has_dynamics:
            slacks.append(constraints.dynamics_slack(parts(points, self.parameters.series).dynamics, self._moments))
        return np.concatenate(slacks)

    def normals(self, point: Floats, x: Floats) -> Floats:
        """The derivatives of the slacks, as (slacks, coordinates)."""
        steps = WIDE_PROBE * np.eye(len(x))
        return (self.slack(point, x[:, None] + steps) - self.slack(point, x[:, None] - steps)) / (2 * WIDE_PROBE)

    def maximise(self, starts: Iterable[Floats]) -> Peak:
        """The best of a search from each start, repeated until a fresh one gains nothing."""
        distinct = {start.tobytes(): start for start in starts}.values()
        with np.errstate(all="ignore"):
            best = max((self._search(start, ROUGH) for start in distinct), key=lambda peak: peak.height)
            for _ in range(ROUNDS):
                best, before = self._search(best.point, SETTLED / 1000), best
                if not best.height - before.height > SETTLED:
                    return best._replace(converged=best.converged or before.converged)
        return best._replace(converged=False)

    def _search(self, point: Floats, tolerance: float) -> Peak:
        origin, frame = self.coordinates(point), frame_of(self.scores(point))
        level = self.evaluate(point)[0]
        if not math.isfinite(level):
            return Peak(point, -math.inf, False)

        def depth(y: Floats) -> tuple[float, Floats]:
            height, gradient = self.evaluate(self.moved(point, np.clip(origin + frame @ y, *self._box)))
            return (level - height, -gradient @ frame) if math.isfinite(height) else (IMPOSSIBLE, np.zeros(len(y)))

        def slack(y: Floats) -> Floats:
            return self.slack(point, (origin + frame @ y)[:, None])[:, 0]

        def normals(y: Floats) -> Floats:
            return self.normals(point, origin + frame @ y) @ frame

        here, limits = np.zeros(len(origin)), {"type": "ineq", "fun": slack, "jac": normals}
        if not (self._has_dynamics and self.parameters.diagonal):  # They are linear, so once is enough.
            room, matrix = slack(here), normals(here)
            limits |= {"fun": lambda y: room + matrix @ y, "jac": lambda _: matrix}
        options = {"maxiter": ITERATIONS, "ftol": tolerance}
        found = minimize(depth, here, jac=True, method="SLSQP", constraints=limits, options=options)  # type: ignore[call-overload]
        x = np.clip(origin + frame @ found.x, *self._box)
        x = np.where(x - self._box[0] < EDGE, self._box[0], x)
        if found.fun > SETTLED or self.slack(point, x[:, None]).min() < -EDGE:
            return Peak(point, level, False)
        return Peak(self.moved(point, x), level - float(found.fun), bool(found.success))


def frame_of(scores: Floats) -> Floats:
    """Columns about one standard error long (Berndt, Hall, Hall and Hausman 1974), and at most one unit."""
    sizes, directions = np.linalg.eigh(scores @ scores.T)
    return np.asarray(directions / np.sqrt(np.maximum(sizes, 0) + 1))

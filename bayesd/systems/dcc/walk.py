"""All draws of a fit, one row at a time: through the returns that were seen, and on into the future.

Only one row is held at once, so memory does not grow with the number of rows. Arrays end with an axis of draws.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.ir.evaluate import Tick
from bayesd.systems.dcc.constraints import intercept, weights
from bayesd.systems.dcc.likelihood import Likelihood, parts

Method = Literal["r", "q", "simulate"]
PATHS = {"volatility": 1, "residual": 1, "correlation": 2, "covariance": 2}  # With their numbers of axes of series.
FAR = 0.2  # Of the rows. Past this, the native filter gets there sooner than steps do.


class State(NamedTuple):
    """What the earlier rows imply for one row."""

    row: int
    mean: Floats
    variance: Floats
    q: Floats


@dataclass(frozen=True)
class Future:
    """How to go past the last row. `y` is a draw if `noisy`, and otherwise its expectation."""

    method: Method = "r"
    noisy: bool = False
    repeats: int = 1  # Of each draw of the fit.
    seed: int = 0


EXPECTED = Future()


class Walk:
    """`returns` (series, rows) begin with the `fitted` ones. `points` is (parameters, draws)."""

    def __init__(
        self, returns: Floats, fitted: int, centre_nbar: bool, points: Floats, tick: Tick, future: Future
    ) -> None:
        self._returns, self._points, self._future, self._tick = returns, points, future, tick
        self._series, self._seen = returns.shape
        # One more row, whose value nothing reads, has the forecast one step ahead.
        self._filter = Likelihood(np.pad(returns, ((0, 0), (0, 1))), points[:, 0], centre_nbar, fitted)
        self._margins, self._dynamics, (self._nu,) = parts(np.repeat(points, future.repeats, axis=1), self._series)
        self._state: State | None = None
        self._landing: State | None = None  # Where the last jump ended. Each variable of an answer starts there.

    def elements(self, name: str, offsets: Integers, first_row: int = 0) -> Floats:
        """Of `y` or one of PATHS, counted from the start of `first_row`, as (elements, draws)."""
        rows, within = np.divmod(offsets, self._series ** PATHS.get(name, 1))
        found, order = np.empty((len(offsets), len(self._nu))), np.argsort(rows, kind="stable")
        with np.errstate(all="ignore"):
            for chosen in np.split(order, np.flatnonzero(np.diff(rows[order])) + 1) if len(order) else ():
                values = self._value(name, self._reach(first_row + int(rows[chosen[0]])))
                found[chosen] = values.reshape(-1, len(self._nu))[within[chosen]]
        return found

    def _value(self, name: str, state: State) -> Floats:
        sd, seen = np.sqrt(state.variance), state.row < self._seen
        match name:
            case "volatility":
                return sd
            case "correlation":
                return _rescaled(state.q)
            case "covariance":
                return _rescaled(state.q) * _outer(sd)
            case "residual":
                return (self._returns[:, state.row, None] - state.mean) / sd if seen else self._noise(state)
        if self._future.noisy:
            return state.mean + sd * self._noise(state)
        mu, phi = self._margins[:2]
        return state.mean if seen else mu + phi ** (state.row - self._seen + 1) * (self._returns[:, -1:] - mu)

    def _reach(self, row: int) -> State:
        known = min(row, self._seen)
        behind = [x for x in (self._state, self._landing) if x and known - FAR * self._seen <= x.row <= row]
        state = max(behind, key=lambda x: x.row) if behind else self._jump(known)
        while state.row < row:
            self._tick()
            state = self._next(state)
        self._state = state
        return state

    def _jump(self, row: int) -> State:
        count, native, (i, j) = self._points.shape[1], self._filter, np.tril_indices(self._series)
        (mean, variance), pairs = np.empty((2, count, self._series)), np.empty((count, len(i)))
        moments = np.empty((count, *native.moments.shape))
        for k, point in enumerate(self._points.T):
            self._tick()
            native.point[:] = point
            native.standardise()
            native.recur()
            mean[k], variance[k] = native.returns[:, row] - native.residuals[:, row], native.variances[:, row]
            pairs[k], moments[k] = native.q[:, row], native.moments
        q = np.empty((count, self._series, self._series))
        q[:, i, j] = q[:, j, i] = pairs
        mean, variance, q, self._moments = (
            np.repeat(np.moveaxis(x, 0, -1), self._future.repeats, axis=-1) for x in (mean, variance, q, moments)
        )
        self._weights, self._intercept = weights(self._dynamics), intercept(self._dynamics, self._moments)
        self._landing = State(row, mean, variance, q)
        return self._landing

    def _next(self, state: State) -> State:
        (mu, phi, omega, alpha, gamma, beta, _), (a, b, g) = self._margins, self._weights
        seen, method = state.row < self._seen, self._future.method
        if seen or method == "simulate" or self._future.noisy:
            z = self._value("residual", state)
            mean = mu + phi * (state.mean + np.sqrt(state.variance) * z - mu)
        else:
            mean = mu + phi * (state.mean - mu)
        if seen or method == "simulate":
            falls = np.minimum(z, 0)
            variance = omega + (alpha * z * z + gamma * falls * falls + beta) * state.variance
            q = self._intercept + a * _outer(z) + b * state.q
            return State(state.row + 1, mean, variance, q + g * _outer(falls) if g.any() else q)
        # The approximations of Engle and Sheppard (2001) take z z' to be as expected, in terms of Q or of R.
        limit, q = (x if method == "q" else _rescaled(x) for x in (self._moments[0], state.q))
        variance = omega + (alpha + gamma / 2 + beta) * state.variance
        return State(state.row + 1, mean, variance, limit + (a + b) * (q - limit))

    def _noise(self, state: State) -> Floats:
        """Standardised residuals for a row. They are the same however often it is reached."""
        rng = np.random.default_rng([self._future.seed, state.row])
        z = _correlated(_rescaled(state.q), rng.standard_normal(state.mean.shape))
        return z if np.isinf(self._nu).all() else z * np.sqrt((self._nu - 2) / rng.chisquare(self._nu))


def _outer(x: Floats) -> Floats:
    return x * x[:, None]


def _rescaled(q: Floats) -> Floats:
    """To a diagonal of exactly 1."""
    return q / np.sqrt(_outer(np.einsum("iik->ik", q)))


def _correlated(correlation: Floats, normals: Floats) -> Floats:
    """The Cholesky factor times `normals`. LAPACK would take the draws one by one, and refuse all for one fault."""
    z = np.zeros_like(normals)
    for k, normal in enumerate(normals):
        column = correlation[k:, k] / np.sqrt(correlation[k, k])
        z[k:] += column * normal
        correlation[k:, k:] -= _outer(column)
    return z

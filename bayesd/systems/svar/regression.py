"""Given A, each equation is a conjugate regression (Baumeister and Hamilton 2015, proposition 1).

Every sum of squares is held as a triangular root from QR, so none is the difference of large numbers, and series in
levels or in very different units keep their digits.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from bayesd.arrays import Floats
from bayesd.errors import InputError
from bayesd.systems.svar.lag_prior import LagPrior
from bayesd.systems.svar.series import Series

BLOCK_WORK = 2**26  # Multiplications between two ticks.
DEPENDENT = 1e-10  # A column is a combination of others if they leave only this share of its length.

Tick = Callable[[], None]


class Equation(NamedTuple):
    """With `a` its row of A: 1 / d is gamma(shape, |rate_root a|²), and root b is normal(cross a, d I)."""

    shape: float
    rate_root: Floats
    root: Floats
    cross: Floats


class Regression:
    """`rows` is the number of observations that it heeds, which is 0 for the prior.

    `tilts_prior` says whether, even with none, B and D leave something in the density of A.
    """

    def __init__(self, series: Series, prior: LagPrior, prior_only: bool, tick: Tick) -> None:
        self._series, count, k = series, len(series.times), series.regressors
        data = _data_root(series, tick)
        own = _own_residuals(series, data)
        self._insist_on_noise(data, own)
        self.scale_root = _root(own) / np.sqrt(count)
        self.S, self.Omega = self.scale_root.T @ self.scale_root, data[k:, k:].T @ data[k:, k:] / count
        self.rows, self.equations = 0 if prior_only else count, list[Equation]()
        self.kappa, self.tilts_prior = prior.kappa, False
        for i, kappa in enumerate(prior.kappa):
            tick()
            dummies = prior.rows(i, np.sqrt(np.diag(self.S)))
            root = _root(dummies if prior_only else np.vstack([data, dummies]))
            misfit = root[k:, k:]
            if prior_only:  # Only a long-run restriction that the lags' prior mean does not meet leaves any.
                real = (
                    prior.proper and prior.kappa.all() and np.abs(misfit).max() > DEPENDENT * np.abs(root[:, k:]).max()
                )
                misfit, self.tilts_prior = misfit * real, self.tilts_prior or bool(real)
            rate_root = _root(np.vstack([np.sqrt(kappa) * self.scale_root, misfit / np.sqrt(2)]))
            if not np.isfinite(root).all():
                raise InputError("The numbers in `lag_prior` are too large.", field="model.lag_prior")
            if not prior_only and not prior.proper and _dependent(root[:k, :k]) is not None:
                message = "The lags are collinear, so their coefficients need a proper `lag_prior`, or fewer `lags`."
                raise InputError(message, field="model.lag_prior")
            if not prior_only and _dependent(rate_root) is not None:
                message = "Too few rows are left to tell the shocks' variances. Use fewer `lags`, or `kappa` above 0."
                raise InputError(message, field="model.lags")
            self.equations.append(Equation(kappa + self.rows / 2, rate_root, root[:k, :k], root[:k, k:]))

    def _insist_on_noise(self, data: Floats, own: Floats) -> None:
        """There are as many shocks as series, so none may be an exact function of the past and the others."""
        series, k = self._series, self._series.regressors
        lengths = np.linalg.norm(data[:, k:], axis=0)
        found = _dependent(_root(own), lengths)
        if found is None and len(series.times) >= len(data):
            found = _dependent(data[k:, k:], lengths)
        if found is not None:
            raise InputError(
                f"`{series.names[found]}` is an exact combination of earlier rows and the other series, so it has no"
                " shock of its own. Leave it out of `series`.",
                field=f"data.{series.names[found]}",
            )

    def whitener(self) -> Floats:
        """A root of the residuals' covariance, up to a factor, as the equations see it with their priors."""
        return _root(np.vstack([equation.rate_root for equation in self.equations]))

    def variances(self, structure: Floats, rng: np.random.Generator) -> Floats:
        """Draws of D, (n, draws), for those of A, (n, n, draws)."""
        rates = [np.square(e.rate_root @ row).sum(axis=0) for e, row in zip(self.equations, structure, strict=True)]
        shapes = np.array([[equation.shape] for equation in self.equations])
        return np.asarray(rates / rng.standard_gamma(shapes, structure.shape[1:]))

    def coefficients(self, structure: Floats, variances: Floats, rng: np.random.Generator, tick: Tick) -> Floats:
        """Draws of B, (n, regressors, draws)."""
        k, count = self._series.regressors, structure.shape[-1]
        drawn, step = np.empty((len(structure), k, count)), BLOCK_WORK // (k * (k + 100))
        for i, equation in enumerate(self.equations):
            for start in range(0, count, step):
                tick()
                part = slice(start, start + step)
                centre = equation.cross @ structure[i, :, part]
                noise = np.sqrt(variances[i, part]) * rng.standard_normal(centre.shape)
                drawn[i, :, part] = solve_triangular(equation.root, centre + noise, check_finite=False)
        return drawn


def _root(rows: Floats) -> Floats:
    """The square upper triangle with the same cross-products."""
    width = rows.shape[1]
    return np.asarray(np.linalg.qr(np.vstack([rows, np.zeros((max(width - len(rows), 0), width))]), mode="r"))


def _data_root(series: Series, tick: Tick) -> Floats:
    width = series.regressors + len(series.names)
    root, step = np.empty((0, width)), max(BLOCK_WORK // (width * (width + 100)), width)
    for start in range(0, len(series.times), step):
        tick()
        root = _root(np.vstack([root, series.lagged(start, start + step)]))
    return root


def _own_residuals(series: Series, data: Floats) -> Floats:
    """Of each series on its own lags and a constant. The root of the data has their cross-products, so it stands in."""
    size, k = len(series.names), series.regressors
    residuals = []
    for j in range(size):
        basis = np.linalg.qr(data[:, [*range(j, k - 1, size), k - 1]])[0]
        residuals.append(data[:, k + j] - basis @ (basis.T @ data[:, k + j]))
    return np.column_stack(residuals)


def _dependent(root: Floats, lengths: Floats | None = None) -> int | None:
    """The first column that is a combination of earlier ones."""
    lost = np.abs(np.diag(root)) <= DEPENDENT * (np.linalg.norm(root, axis=0) if lengths is None else lengths)
    return int(lost.argmax()) if lost.any() else None

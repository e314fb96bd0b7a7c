"""The priors of B and D given A. That of B is written as dummy observations (Theil and Goldberger 1961)."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from bayesd.arrays import Floats
from bayesd.errors import InputError, suggestion
from bayesd.schemas.svar import GivenLagPrior, LongRun, MinnesotaPrior, StructuralVar
from bayesd.systems.svar.series import Series

ROUNDING = 1e-6  # Allowed in a given precision matrix, once its diagonal is 1.


class LagPrior:
    """A dummy row has the columns of `Series.lagged`: regressors, then what the equation's row of A multiplies."""

    def __init__(self, request: StructuralVar, series: Series, shocks: Sequence[str]) -> None:
        self._series, self._prior, size = series, request.lag_prior, len(series.names)
        self.kappa = np.array(request.kappa if isinstance(request.kappa, list) else [request.kappa] * size, np.float64)
        if len(self.kappa) != size:
            raise InputError(f"`kappa` must be one number, or one for each of {size} equations.", field="model.kappa")
        self._given = np.empty((0, series.regressors + size))
        if isinstance(self._prior, GivenLagPrior):
            self._given = _given_rows(self._prior, series.regressors, size)
        self.proper = isinstance(self._prior, MinnesotaPrior) or len(self._given) == series.regressors
        self._long_run: list[list[Floats]] = [[] for _ in range(size)]
        for place, restriction in enumerate(request.long_run):
            field = f"model.long_run.{place}"
            self._long_run[_equation(restriction, shocks, size, field)].append(self._long_run_row(restriction, field))

    def rows(self, equation: int, scales: Floats) -> Floats:
        """`scales` has the residual sd of each series on its own lags."""
        shared = self._minnesota_rows(self._prior, scales) if isinstance(self._prior, MinnesotaPrior) else self._given
        return np.vstack([shared, *self._long_run[equation]])

    def _minnesota_rows(self, prior: MinnesotaPrior, scales: Floats) -> Floats:
        of_lags = np.outer(np.arange(1.0, self._series.lags + 1) ** prior.decay, scales)
        root = np.diag([*of_lags.ravel(), 1 / prior.constant]) / prior.tightness
        return np.hstack([root, prior.own_lag * root[:, : len(scales)]])

    def _long_run_row(self, restriction: LongRun, field: str) -> Floats:
        names, name = self._series.names, unicodedata.normalize("NFC", restriction.series)
        if name not in names:
            message = f"`long_run` names `{name}`, which is not among the series.{suggestion(name, names)}"
            raise InputError(message, field=f"{field}.series")
        chosen = np.eye(len(names))[names.index(name)] / np.sqrt(restriction.variance)
        return np.concatenate([np.tile(chosen, self._series.lags), [0], chosen])


def _equation(restriction: LongRun, shocks: Sequence[str], size: int, field: str) -> int:
    equation = restriction.equation
    if isinstance(equation, str) and (name := unicodedata.normalize("NFC", equation)) in shocks:
        return shocks.index(name)
    if isinstance(equation, int) and 1 <= equation <= size:
        return equation - 1
    message = f"`long_run` names the equation `{equation}`. Give a number from 1 to {size}, or a label from `shocks`."
    raise InputError(message, field=f"{field}.equation")


def _given_rows(prior: GivenLagPrior, regressors: int, size: int) -> Floats:
    """One row for each direction in which the precision is positive."""
    for name, matrix, width in (("mean", prior.mean, size), ("precision", prior.precision, regressors)):
        if len(matrix) != regressors or any(len(row) != width for row in matrix):
            raise InputError(
                f"The `{name}` of `lag_prior` must have {regressors} rows of {width} numbers: a row for each lag of"
                " each series, and one for the constant.",
                field=f"model.lag_prior.{name}",
            )
    precision = np.array(prior.precision)
    units = np.sqrt(np.abs(np.diag(precision)))
    units[units == 0] = 1
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = precision / units / units[:, None]
        if np.abs(scaled - scaled.T).max() <= ROUNDING:
            values, vectors = np.linalg.eigh(scaled)
            if values[0] >= -ROUNDING:
                kept = values > regressors * np.finfo(np.float64).eps * values[-1]
                root = (vectors[:, kept] * np.sqrt(values[kept])).T * units
                return np.hstack([root, root @ np.array(prior.mean)])
    message = "The `precision` of `lag_prior` must be symmetric and positive semidefinite."
    raise InputError(message, field="model.lag_prior.precision")

"""The response and the predictors, reduced to their correlations."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from bayesd.arrays import Flags, Floats, Integers
from bayesd.columns import Columns
from bayesd.errors import InputError, LimitError
from bayesd.language.data import Data
from bayesd.schemas.averaging import ModelAveraging

MOST_PREDICTORS = 1000
SPARE_ROWS = 3  # A model needs this many more rows than predictors, for its coefficients to have a variance.
SINGULAR = 1e-10  # A predictor is collinear with others if they leave less than this share of its variance.
LEAST_UNEXPLAINED = 1e-13  # Below this, rounding decides.
PERFECT_FIT = 1e-12


class Regression(NamedTuple):
    """Least squares on one set of predictors."""

    factor: Floats  # The lower Cholesky factor of their correlations.
    effects: Floats  # factor⁻¹ X'y

    @property
    def coefficients(self) -> Floats:
        return np.asarray(solve_triangular(self.factor, self.effects, lower=True, trans="T"))

    @property
    def unexplained(self) -> float:
        return max(1 - float(self.effects @ self.effects), LEAST_UNEXPLAINED)


class Dependence(NamedTuple):
    """`sets` are collinear and small enough to be in a model. `basis` spans all the predictors."""

    sets: list[list[int]]
    basis: Integers


class Design:
    """Arrays over columns have the predictors first and the response last."""

    def __init__(self, request: ModelAveraging, data: Data) -> None:
        columns = Columns(data, "model")
        self.response = columns.take(request.response, "response")
        self.names = columns.take_all(request.predictors, "predictors")
        if len(self.names) > MOST_PREDICTORS:
            message = f"{len(self.names):,} predictors are past the limit of {MOST_PREDICTORS:,}."
            raise LimitError(message, field="model.predictors")
        self.row_numbers = 1 + np.flatnonzero(~np.isnan(sum(0 * values for values in columns.used.values())))
        columns.drop_incomplete_rows()
        self.rows, self.count = columns.rows, len(self.names)
        if self.rows <= SPARE_ROWS:
            raise InputError(f"Model averaging needs at least 4 complete rows, and has {self.rows}.", field="data")
        for name in columns.used:
            columns.insist_on_spread(name)
        self.given, self.notes = columns.given, columns.notes
        self.columns = [columns.used[name] for name in (*self.names, self.response)]
        self.means, self.lengths = np.array([_mean_and_length(column) for column in self.columns]).T
        self.largest_size = min(self.count, self.rows - SPARE_ROWS)

    @property
    def units(self) -> Floats:
        """What turns standardised coefficients into the user's."""
        return np.asarray(self.lengths[-1] / self.lengths[:-1])

    def standardised(self, predictors: Floats) -> Floats:
        """Of (rows, predictors), by the fitted rows' means and lengths."""
        return np.asarray((predictors - self.means[:-1]) / self.lengths[:-1])

    @cached_property
    def correlations(self) -> Floats:
        table = np.array(self.columns)
        table -= self.means[:, None]
        table /= self.lengths[:, None]
        found: Floats = table @ table.T
        np.fill_diagonal(found, 1.0)
        return found

    def regression(self, members: Integers) -> Regression:
        """For predictors that are known not to be collinear."""
        factor, _ = self._factor(members)
        if not members.size:
            return Regression(factor, np.empty(0))
        return Regression(factor, lapack.dtrtrs(factor, self.correlations[-1, members], lower=True)[0])

    def is_singular(self, members: Integers) -> bool:
        factor, failed = self._factor(members)
        return bool(failed or (factor.diagonal() ** 2 < SINGULAR).any())

    def _factor(self, members: Integers) -> tuple[Floats, int]:
        factor, failed = lapack.dpotrf(self.correlations[members[:, None], members], lower=True)
        return factor, failed

    @cached_property
    def dependence(self) -> Dependence:
        """By a Cholesky factorisation that passes over each predictor which those before it explain."""
        matrix, factor = self.correlations[:-1, :-1], np.zeros((self.count, self.count))
        twins: Flags = np.tril(1 - matrix**2 < SINGULAR, -1)
        basis, sets = list[int](), list[list[int]]()
        for j in range(self.count):
            rank = len(basis)
            remainder = matrix[:, j] - factor[:, :rank] @ factor[j, :rank]
            if remainder[j] >= SINGULAR and rank < self.rows - 1:
                factor[:, rank] = remainder / np.sqrt(remainder[j])
                basis.append(j)
            elif twins[j].any():
                sets.append([int(twins[j].argmax()), j])
            else:
                weights = solve_triangular(factor[basis, :rank], factor[j, :rank], lower=True, trans="T")
                sets.append([*np.compress(weights**2 > SINGULAR, basis).tolist(), j])
        return Dependence([found for found in sets if len(found) <= self.largest_size], np.array(basis))

    @cached_property
    def least_unexplained(self) -> float:
        """No model leaves less."""
        basis = self.dependence.basis
        if len(basis) < self.count:
            return LEAST_UNEXPLAINED
        return max(self.regression(basis).unexplained / 2, LEAST_UNEXPLAINED)

    def listed(self, members: list[int] | Integers) -> str:
        names = [f"`{self.names[j]}`" for j in members]
        return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _mean_and_length(column: Floats) -> tuple[float, float]:
    """In units of a power of two near the largest value, where squares neither overflow nor vanish."""
    unit = float(np.ldexp(0.5, np.frexp(np.abs(column).max())[1]))
    scaled = column / unit
    mean = float(scaled.mean())
    return mean * unit, float(np.linalg.norm(scaled - mean)) * unit

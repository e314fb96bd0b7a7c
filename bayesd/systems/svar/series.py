"""The user's columns as one unbroken run of rows, and their lags."""

from dataclasses import dataclass

import numpy as np

from bayesd.arrays import Floats
from bayesd.columns import Columns
from bayesd.errors import InputError, LimitError, listed
from bayesd.language.data import Data
from bayesd.schemas.svar import StructuralVar
from bayesd.systems.time_series import insist_on_variation, new_rows, unbroken

MOST_REGRESSORS = 500
LARGEST = 1e100  # Squares of products must stay within doubles.


@dataclass(frozen=True)
class Series:
    names: list[str]
    lags: int
    means: Floats
    centred: Floats  # (rows, series)
    first_row: int  # The table's number for the first of them.
    notes: list[str]

    @property
    def regressors(self) -> int:
        return len(self.names) * self.lags + 1

    @property
    def times(self) -> range:
        """The table's numbers for the rows that have all their lags."""
        return range(self.first_row + self.lags, self.first_row + len(self.centred))

    def lagged(self, start: int, stop: int) -> Floats:
        """Some of `times`, by position: every series at lag 1, at lag 2 and so on, a 1, and then the row itself."""
        stop = min(stop, len(self.times))
        now, *past = (self.centred[start + self.lags - lag : stop + self.lags - lag] for lag in range(self.lags + 1))
        return np.hstack([*past, np.ones((stop - start, 1)), now])


def read_series(request: StructuralVar, data: Data) -> Series:
    columns, size = Columns(data, "model"), len(request.A)
    names = columns.take_all(request.series, "series")
    if len(names) != size:
        message = (
            f"`A` has {size} rows, but there are {len(names)} series: {listed(names, 20)}. Name {size} in `series`."
        )
        raise InputError(message, field="model.series")
    values, times, notes = unbroken(columns, LARGEST)
    _check_lags(request.lags, len(times), size)
    insist_on_variation(names, values, LARGEST)
    table = np.ascontiguousarray(values.T)
    means = table.mean(axis=0)
    return Series(names, request.lags, means, table - means, times.start, notes)


def continued(series: Series, data: Data) -> Series:
    """New rows, after the last fitted ones, which give them their lags."""
    centred = np.vstack([series.centred[-series.lags :], new_rows(series.names, data, LARGEST).T - series.means])
    return Series(series.names, series.lags, series.means, centred, series.times.stop - series.lags, [])


def _check_lags(lags: int, rows: int, size: int) -> None:
    regressors, most = size * lags + 1, (rows - 2) // (size + 1)
    if lags > most:
        advice = f"Set `lags` to at most {most}." if most > 0 else f"Even one lag needs {size + 3} rows."
        raise InputError(
            f"{lags} lags give each equation {regressors:,} coefficients, and leave {max(rows - lags, 0):,} rows to"
            f" fit them. There must be more rows than coefficients. {advice}",
            field="model.lags",
        )
    if regressors > MOST_REGRESSORS:
        raise LimitError(
            f"{lags} lags give each equation {regressors:,} coefficients, past the limit of {MOST_REGRESSORS}."
            f" Set `lags` to at most {(MOST_REGRESSORS - 1) // size}.",
            field="model.lags",
        )

"""The user's columns as one unbroken run of rows, and their lags."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesd.arrays import Floats
from bayesd.columns import Columns
from bayesd.errors import InputError, LimitError
from bayesd.language.data import Data
from bayesd.schemas.svar import StructuralVar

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
        listed = ", ".join(f"`{name}`" for name in names[:20])
        message = f"`A` has {size} rows, but there are {len(names)} series: {listed}. Name {size} in `series`."
        raise InputError(message, field="model.series")
    table = np.column_stack([columns.used[name] for name in names])
    complete = np.flatnonzero(~np.isnan(table).any(axis=1))
    if not complete.size:
        raise InputError("No row has a value for every one of the series.", field="data")
    start, stop = int(complete[0]), int(complete[-1]) + 1  # Growth rates begin with a null, and vintages end in some.
    dropped, table = len(table) - (stop - start), table[start:stop]
    _insist_on_values(names, table, start + 1)
    _check_lags(request.lags, *table.shape)
    for name, spread in zip(names, np.ptp(table, axis=0), strict=True):
        if spread < 1 / LARGEST:
            raise InputError(f"`{name}` needs values that vary.", field=f"data.{name}")
    notes = [f"Dropped {dropped:,} of the first and last rows for a null. Rows {start + 1:,} to {stop:,} are used."]
    means = table.mean(axis=0)
    return Series(names, request.lags, means, table - means, start + 1, notes if dropped else [])


def continued(series: Series, data: Data) -> Series:
    """New rows, after the last fitted ones, which give them their lags."""
    columns = Columns(data)
    for name in series.names:
        if name not in columns.given:
            raise InputError(f"New rows need every series, and these have no `{name}`.", field=f"data.{name}")
        columns.take(name, "series")
    table = np.column_stack(list(columns.used.values()))
    _insist_on_values(series.names, table, 1)
    centred = np.vstack([series.centred[-series.lags :], table - series.means])
    return Series(series.names, series.lags, series.means, centred, series.times.stop - series.lags, [])


def _insist_on_values(names: Sequence[str], table: Floats, first_row: int) -> None:
    for row, column in np.argwhere(~(np.abs(table) < LARGEST))[:1]:
        fault = (
            "is null, and later rows need it as a lag. Fill it in, or cut the table"
            if np.isnan(table[row, column])
            else f"is past {LARGEST:g}. Use larger units"
        )
        raise InputError(f"Row {first_row + row} of `{names[column]}` {fault}.", field=f"data.{names[column]}")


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

"""The user's columns as one unbroken run of returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesd.arrays import Floats
from bayesd.columns import Columns
from bayesd.errors import InputError, LimitError, listed
from bayesd.language.data import Data
from bayesd.systems.time_series import insist_on_variation, new_rows, unbroken

MOST_SERIES = 100
MOST_VALUES = 10_000_000  # Rows times pairs of series.
LARGEST = 1e50  # Fourth powers must stay well within doubles.
DEPENDENT = 1e-8  # The least eigenvalue of the series' correlations.
WANDERING = 0.9  # An autocorrelation that returns do not have.


@dataclass(frozen=True)
class Returns:
    names: list[str]
    values: Floats  # (series, rows)
    times: range  # The table's numbers for those rows.
    notes: list[str]


def read_returns(series: Sequence[str] | None, data: Data) -> Returns:
    columns = Columns(data, "model")
    names = columns.take_all(series, "series") if series != [] else []
    if len(names) < 2:
        raise InputError(
            "Correlations need at least two `series`. For one, use the template `garch`.", field="model.series"
        )
    if len(names) > MOST_SERIES:
        raise LimitError(f"{len(names):,} `series` are past the limit of {MOST_SERIES}.", field="model.series")
    _check_size(len(names), columns.rows)
    values, times, notes = unbroken(columns, LARGEST)
    insist_on_variation(names, values, LARGEST)
    return Returns(names, values, times, notes + _doubts(names, values))


def new_returns(fitted: Returns, data: Data) -> Floats:
    """Rows that follow the fitted ones, as (series, rows)."""
    values = new_rows(fitted.names, data, LARGEST)
    _check_size(len(fitted.names), len(fitted.times) + values.shape[1])
    return values


def check_estimable(returns: Returns, fewest: int) -> None:
    series, rows = returns.values.shape
    if rows < (needed := max(fewest, series + 2)):
        raise InputError(f"This model needs at least {needed} rows, and the data have {rows}.", field="data")
    sizes, directions = np.linalg.eigh(np.corrcoef(returns.values))
    if sizes[0] < DEPENDENT:
        tied = listed(name for name, x in zip(returns.names, directions[:, 0], strict=True) if abs(x) > 1e-3)
        raise InputError(
            f"One of {tied} is a linear function of the rest. Leave it out of `series`.", field="model.series"
        )


def _check_size(series: int, rows: int) -> None:
    if rows > (most := MOST_VALUES // (series * (series + 1) // 2)):
        raise LimitError(f"{rows:,} rows are past the limit of {most:,} for {series} series.", field="data")


def _doubts(names: Sequence[str], values: Floats) -> list[str]:
    centred = values - values.mean(axis=1, keepdims=True)
    return [
        f"`{name}` is very like its own last value, as prices and row numbers are and returns are not. Check `series`."
        for name, x in zip(names, centred, strict=True)
        if x[1:] @ x[:-1] > WANDERING * (x @ x)
    ]

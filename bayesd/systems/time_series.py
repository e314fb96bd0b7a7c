"""The user's columns as one unbroken run of rows, as (series, rows). No value may be as large as `largest`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesd.arrays import Floats
from bayesd.columns import Columns
from bayesd.errors import InputError
from bayesd.language.data import Data


class Unbroken(NamedTuple):
    values: Floats
    times: range  # The table's numbers for those rows.
    notes: list[str]


def unbroken(columns: Columns, largest: float) -> Unbroken:
    """Returns and growth rates begin with a null, and vintages end in some, so those rows are dropped."""
    table = np.array(list(columns.used.values()))
    complete = np.flatnonzero(~np.isnan(table).any(axis=0))
    if not complete.size:
        raise InputError("No row has a value for every one of the series.", field="data")
    times = range(int(complete[0]) + 1, int(complete[-1]) + 2)
    values, dropped = table[:, times.start - 1 : times.stop - 1], columns.rows - len(times)
    _insist_on_values(list(columns.used), values, times.start, largest)
    note = f"Dropped {dropped:,} of the first and last rows for a null. Rows {times[0]:,} to {times[-1]:,} are used."
    return Unbroken(values, times, [note] if dropped else [])


def insist_on_variation(names: Sequence[str], values: Floats, largest: float) -> None:
    for name, spread in zip(names, np.ptp(values, axis=1), strict=True):
        if spread < 1 / largest:
            raise InputError(f"`{name}` needs values that vary.", field=f"data.{name}")


def new_rows(names: Sequence[str], data: Data, largest: float) -> Floats:
    columns = Columns(data)
    for name in names:
        if name not in columns.given:
            raise InputError(f"New rows need every series, and these have no `{name}`.", field=f"data.{name}")
        columns.take(name, "series")
    values = np.array(list(columns.used.values()))
    _insist_on_values(names, values, 1, largest)
    return values


def _insist_on_values(names: Sequence[str], values: Floats, first_row: int, largest: float) -> None:
    for row, column in np.argwhere(~(np.abs(values.T) < largest))[:1]:
        fault = (
            "is null, and later rows depend on it. Fill it in, or cut the table"
            if np.isnan(values[column, row])
            else f"is past {largest:g}. Use larger units"
        )
        raise InputError(f"Row {first_row + row} of `{names[column]}` {fault}.", field=f"data.{names[column]}")

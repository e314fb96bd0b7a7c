"""Data as Python users hold them (data frames, arrays, dates) -> numbers, text and gaps.

A value is kept as it is, or refused. pandas is recognised but never imported; other frames come through Arrow.
"""

import sys
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesd.errors import InputError

EXACT_INTEGERS = 2**53  # Every whole number up to this is a double.


class Plain:
    """`values` holds scalars, nested lists and numeric arrays by name, with None or NaN for a missing value.

    `levels` holds the categories of those columns whose values alone do not tell them.
    """

    def __init__(self, data: Any, only_foreign: bool = False) -> None:
        """`only_foreign` leaves lists and ordinary arrays alone, for the library, which reads just those it needs."""
        self.levels: dict[str, list[Any]] = {}
        named = [(str(name), value) for name, value in _named(data)]
        for name, count in Counter(name for name, _ in named).most_common(1):
            if count > 1:
                raise InputError(f"The data have {count} columns called `{name}`.", field=f"data.{name}")
        self.values = {
            name: value if only_foreign and not _is_foreign(value) else self._column(name, value)
            for name, value in named
        }

    def declare_levels(self, model: Mapping[str, Any]) -> dict[str, Any]:
        """A formula takes categories as a factor, in their order, unless its own `levels` say otherwise."""
        if model.get("kind") != "formula" or not self.levels:
            return dict(model)
        return {**model, "levels": {**self.levels, **model.get("levels", {})}}

    def _column(self, name: str, value: Any) -> Any:
        if _is_pandas(value, "Series", "Index", "Categorical"):
            return self._pandas_column(name, sys.modules["pandas"].Series(value))
        is_arrow = hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__")
        if is_arrow and not _is_pandas(value, "DataFrame"):
            return self._arrow_column(name, value)
        return _plain(name, value)

    def _pandas_column(self, name: str, series: Any) -> Any:
        if series.dtype != "category":
            return _plain(name, series)
        bins = sys.modules["pandas"].Interval
        labels = [str(label) if isinstance(label, bins) else _plain(name, label) for label in series.cat.categories]
        if labels and (series.cat.ordered or labels != sorted(map(str, labels))):
            self.levels[name] = labels
        return [labels[code] if code >= 0 else None for code in series.cat.codes.tolist()]

    def _arrow_column(self, name: str, value: Any) -> Any:
        import pyarrow as pa

        column = pa.chunked_array(value if hasattr(value, "__arrow_c_stream__") else [pa.array(value)])
        if pa.types.is_dictionary(column.type):
            labels = _plain(name, column.combine_chunks().dictionary.to_pylist())
            if labels and column.type.ordered:
                self.levels[name] = labels
            elif labels and not isinstance(labels[0], str):
                self.levels[name] = sorted(labels)  # The order of a plain dictionary is an accident of storage.
        elif pa.types.is_floating(column.type) or (pa.types.is_timestamp(column.type) and not column.type.tz):
            return _plain(name, column.to_numpy())
        return _plain(name, column.to_pylist())


def _is_foreign(value: Any) -> bool:
    if type(value) is np.ndarray:
        return value.dtype.kind in "mM"
    return any(hasattr(value, mark) for mark in ("__array__", "__arrow_c_stream__", "__arrow_c_array__"))


def _is_pandas(value: Any, *kinds: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, kind) for kind in kinds))


def _named(data: Any) -> list[tuple[Any, Any]]:
    if isinstance(data, Mapping):
        return list(data.items())
    if _is_pandas(data, "DataFrame"):
        indexes = [name for name in data.index.names if name is not None and name not in data.columns]
        return [*((name, data.index.get_level_values(name)) for name in indexes), *data.items()]
    if isinstance(data, np.ndarray) and data.dtype.names:
        return [(name, data[name]) for name in data.dtype.names]
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        return [(name, [row.get(name) for row in data]) for name in dict.fromkeys(chain.from_iterable(data))]
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        import pyarrow as pa

        table = pa.table(data)
        return list(zip(table.column_names, table.columns, strict=True))
    raise InputError(
        f"Data must be values by name, a list of rows or a data frame, and this {type(data).__name__} is none of them.",
        field="data",
    )


def _plain(name: str, value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, float):
        return float(value)
    if isinstance(value, str):
        return str.__str__(value)  # The text of an enumeration's member, and not its name.
    if isinstance(value, int):
        return _whole(name, value)
    if isinstance(value, list | tuple | range):
        return [_plain(name, item) for item in value]
    if _is_pandas(value, "Series") and not isinstance(value.dtype, np.dtype):
        return _plain(name, value.to_numpy(object, na_value=None))
    if hasattr(value, "__array__"):
        return _array(name, np.asanyarray(value))
    return _rare(name, value)


def _whole(name: str, number: int) -> int | float:
    if abs(number) <= EXACT_INTEGERS:
        return int(number)
    if abs(number) <= sys.float_info.max and float(number) == number:
        return float(number)
    raise _refusal(name, "a whole number with more digits than a double keeps", "Make it text if it is a label")


def _array(name: str, array: NDArray[Any]) -> Any:
    if isinstance(array, np.ma.MaskedArray):
        filled = np.array(_array(name, array.filled(array.dtype.type())), object)
        return np.where(np.ma.getmaskarray(array), np.array(None), filled).tolist()
    kind = array.dtype.kind
    if kind == "M":
        return np.where(np.isnat(array), np.array(None), np.datetime_as_string(array, "auto").astype(object)).tolist()
    if kind == "m":
        return _rare(name, timedelta())
    if kind == "f":
        array = array.astype(np.float64, copy=False)  # Printed as it is, a float32 would be read as another number.
    elif kind not in "biu" or (array.size and max(int(array.max()), -int(array.min())) > EXACT_INTEGERS):
        return _plain(name, array.tolist())
    if not array.ndim:
        return array.item()
    return np.ascontiguousarray(array, array.dtype.newbyteorder("="))


def _rare(name: str, value: Any) -> Any:
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, datetime):
        if value.tzinfo:  # In one zone, times sort as text as they do in time.
            utc = np.datetime64(value.astimezone(UTC).replace(tzinfo=None).isoformat())
            return str(np.datetime_as_string(utc, "auto", "UTC"))
        return _plain(name, np.datetime64(value.isoformat()))
    if isinstance(value, date | time):
        return value.isoformat()
    if _is_pandas(value, "Period"):
        return str(value)
    if isinstance(value, Decimal):
        return _whole(name, int(value)) if value.is_finite() and value == int(value) else float(value)
    if isinstance(value, timedelta):
        raise _refusal(name, "a duration", "Divide it by a unit, such as one day")
    raise _refusal(name, f"a value of type {type(value).__name__}", "Make it numbers or text")


def _refusal(name: str, what: str, advice: str) -> InputError:
    return InputError(f"`{name}` holds {what}. {advice}, or leave it out.", field=f"data.{name}")

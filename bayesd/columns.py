"""The user's columns, read with errors that name them."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bayesd.arrays import Flags, Floats
from bayesd.errors import InputError, listed, suggestion
from bayesd.language.data import Data, columns, read_variable
from bayesd.language.variables import Texts, Variable


class Columns:
    """`used` holds the columns that were asked for, each as numbers or as codes of text, with NaN for null."""

    def __init__(self, data: Data, options: str = "model.options") -> None:
        """`options` is the part of the request whose fields name columns."""
        self._options = options
        self.given, self.used = columns(data), dict[str, Floats]()
        self._texts, self._is_text = Texts(), dict[str, bool]()
        self.notes: list[str] = []

    def _read(self, name: str) -> Variable:
        return read_variable(name, self.given[name], self._texts)

    def take(self, name: str, option: str, labels: bool = False) -> str:
        """Use the column that an option names. Returns its name in normal form."""
        name, field = unicodedata.normalize("NFC", name), f"{self._options}.{option}"
        if name not in self.given:
            hint = suggestion(name, self.given) or f" Name another in the option `{option}`."
            raise InputError(f"The data have no column `{name}`.{hint}", field=field)
        if name in self.used:
            raise InputError(f"The column `{name}` cannot play two parts.", field=field)
        values = self.values(name, labels)
        for other, theirs in list(self.used.items())[:1]:
            if len(theirs) != len(values):
                message = f"`{name}` has {len(values):,} rows, but `{other}` has {len(theirs):,}."
                raise InputError(message, field=f"data.{name}")
        self.used[name] = values
        return name

    def values(self, name: str, labels: bool = False) -> Floats:
        variable = self._read(name)
        assert variable.array.values is not None
        values, self._is_text[name] = np.atleast_1d(variable.array.values), variable.text
        if values.ndim > 1 or not values.size:
            raise InputError(f"`{name}` must be one column, with at least one row.", field=f"data.{name}")
        if variable.text and not labels:
            raise InputError(f"`{name}` is text, and numbers are needed.", field=f"data.{name}")
        if np.isinf(values).any():
            raise InputError(f"Row {np.isinf(values).argmax() + 1} of `{name}` is infinite.", field=f"data.{name}")
        return values

    def take_all(self, names: Sequence[str] | None, option: str) -> list[str]:
        """Those that are named, or else every numeric column that is not yet used."""
        names = names or [name for name in self.given if name not in self.used and self._is_numeric(name)]
        if not names:
            raise InputError(f"The data have no numeric column for `{option}`.", field=f"{self._options}.{option}")
        return [self.take(name, option) for name in names]

    def _is_numeric(self, name: str) -> bool:
        with suppress(InputError):  # A column that nobody asked for may hold anything.
            variable = self._read(name)
            has_values = variable.defined is None or variable.defined.any()
            return len(variable.array.shape) == 1 and not variable.text and bool(has_values)
        return False

    @property
    def rows(self) -> int:
        return len(next(iter(self.used.values())))

    def drop_incomplete_rows(self) -> None:
        gaps: dict[str, Flags] = {name: np.isnan(values) for name, values in self.used.items()}
        dropped = np.logical_or.reduce(list(gaps.values()))
        where = listed(name for name, gap in gaps.items() if gap.any())
        if dropped.all():
            raise InputError(f"Every row has a null in one of {where}.", field="data")
        if dropped.any():
            self.notes.append(f"Dropped {dropped.sum():,} of {len(dropped):,} rows for a null in {where}.")
            self.used = {name: values[~dropped] for name, values in self.used.items()}

    def use_only(self, name: str, values: Floats) -> None:
        """A column computed from the others, in their place."""
        self.used, self._is_text[name] = {name: values}, False

    def insist_on_values(self, name: str, until: int | None = None) -> None:
        if (gaps := np.isnan(self.used[name][:until])).any():
            message = (
                f"Row {gaps.argmax() + 1} of `{name}` is null, and this model needs it. Fill it in, or cut the table."
            )
            raise InputError(message, field=f"data.{name}")

    def insist_on_spread(self, name: str) -> None:
        if np.ptp(self.used[name]) == 0:
            raise InputError(f"`{name}` needs at least two different values.", field=f"data.{name}")

    def column(self, name: str) -> Any:
        """As a program takes it."""
        return [self._texts.text(code) for code in self.used[name]] if self._is_text[name] else self.used[name]

    def labels(self, name: str) -> list[Any]:
        codes = np.unique(self.used[name]).tolist()
        return sorted(map(self._texts.text, codes)) if self._is_text[name] else list(codes)

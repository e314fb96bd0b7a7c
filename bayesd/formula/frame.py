"""The user's rows, with all that was learnt from the fitted ones, so that new rows are treated just as they were."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from bayesd.arrays import Flags, Floats, Integers
from bayesd.errors import InputError, suggestion
from bayesd.language.data import read_variable
from bayesd.language.variables import Texts, show

GAP_WORDS = ("", "NA", "N/A", "NaN", "nan", "NULL", "null")

Learnt = TypeVar("Learnt")
Raw = NDArray[Any]  # Numbers with NaN for null, or objects with None.


@dataclass(frozen=True)
class Factor:
    codes: Integers  # From 0.
    levels: tuple[str, ...]
    ordered: bool = False  # The order was declared, or comes from numbers.
    contrast: str = "treatment"

    def with_levels(self, levels: Sequence[str], complaint: Callable[[str], InputError]) -> Factor:
        number = {level: k for k, level in enumerate(levels)}
        codes = np.array([number.get(level, -1) for level in self.levels], np.int64)[self.codes]
        if (codes < 0).any():
            raise complaint(self.levels[self.codes[codes.argmin()]])
        return replace(self, codes=codes, levels=tuple(levels))

    @property
    def present(self) -> tuple[str, ...]:
        return tuple(self.levels[k] for k in np.unique(self.codes))


def label(value: Any) -> str:
    return str(bool(value)).upper() if isinstance(value, bool | np.bool_) else show(value)


def factor_of(values: Floats | Flags | Factor) -> Factor:
    if isinstance(values, Factor):
        return values
    distinct, codes = np.unique(values, return_inverse=True)
    return Factor(codes, tuple(map(label, distinct.tolist())), ordered=True)


def is_column(value: Any) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) > 0


def raw_column(value: Any) -> Raw:
    if isinstance(value, np.ma.MaskedArray):
        value = np.atleast_1d(value).tolist()  # With None under the mask.
    if not isinstance(value, list | tuple):
        value = np.atleast_1d(value)
        if value.dtype.kind in "fiub" and value.ndim == 1:
            return np.asarray(value)
    return np.fromiter((None if isinstance(x, float) and x != x else x for x in value), object, len(value))


def nulls(raw: Raw) -> Flags:
    return np.array([x is None for x in raw], np.bool_) if raw.dtype == object else np.asarray(raw != raw)


def _remembered(memory: dict[Hashable, Any], key: Hashable, make: Callable[[], Learnt]) -> Learnt:
    if key not in memory:
        memory[key] = make()
    found: Learnt = memory[key]
    return found


@dataclass
class Frame:
    raw: dict[str, Raw]
    numbers: Integers  # Of the rows as the user counts them, before any were dropped.
    declared: Mapping[str, Sequence[str]]
    known: Sequence[str]  # Names to suggest for a misspelt one.
    is_fitted: bool = True
    learnt: dict[Hashable, Any] = field(default_factory=dict)
    _made: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return len(self.numbers)

    def successor(self, raw: dict[str, Raw], rows: int) -> Frame:
        """New rows that share what this frame has learnt."""
        return Frame(raw, np.arange(1, rows + 1), self.declared, self.known, False, self.learnt)

    def subset(self, chosen: Flags) -> Frame:
        return replace(self, raw={k: v[chosen] for k, v in self.raw.items()}, numbers=self.numbers[chosen], _made={})

    def learn(self, key: Hashable, make: Callable[[], Learnt]) -> Learnt:
        """Made from the fitted rows, and remembered for all others."""
        assert self.is_fitted or key in self.learnt
        return _remembered(self.learnt, key, make)

    def once(self, key: Hashable, make: Callable[[], Learnt]) -> Learnt:
        """Made from these rows, and remembered for them."""
        return _remembered(self._made, key, make)

    def column(self, name: str) -> Floats | Flags | Factor:
        return self.once(("column", name), lambda: self._declared(name, self._convert(name)))

    def _convert(self, name: str) -> Floats | Flags | Factor:
        if name not in self.raw:
            if not self.is_fitted:
                raise InputError(f"`{name}` is missing from the new data.", field=f"data.{name}")
            raise InputError(f"The data have no column `{name}`.{suggestion(name, self.known)}")
        raw, texts = self.raw[name], Texts()
        variable = read_variable(name, raw, texts)
        values = variable.array.values
        if values is None or values.ndim != 1:
            raise InputError(f"`{name}` must be one column, with a single value in each row.", field=f"data.{name}")
        self.insist(~np.isnan(values), name, "must have a value")
        self.insist(np.isfinite(values), name, "must be finite", values)
        if variable.text:
            factor = Factor(values.astype(np.int64), tuple(map(texts.text, range(int(values.max()) + 1))))
            alphabetical = sorted(factor.levels, key=lambda level: (level.casefold(), level.swapcase()))
            return factor.with_levels(alphabetical, InputError)
        return values != 0 if all(isinstance(x, bool | np.bool_) for x in raw) else values

    def _declared(self, name: str, values: Floats | Flags | Factor) -> Floats | Flags | Factor:
        if name not in self.declared:
            return values
        factor, levels = replace(factor_of(values), ordered=True), self.declared[name]
        if not self.is_fitted:  # Whatever reads it knows whether it can take a new level.
            levels = list(dict.fromkeys([*levels, *factor.levels]))

        def complaint(level: str) -> InputError:
            return InputError(
                f"`{name}` holds `{level}`, which is not among its `levels`.", field=f"model.levels.{name}"
            )

        return factor.with_levels(levels, complaint)

    def settled(self, key: Hashable, title: str, factor: Factor, keep_unused: bool = False) -> Factor:
        """The factor over the levels that it had in the fit."""
        levels = self.learn(("levels", key), lambda: factor.levels if keep_unused else factor.present)

        def complaint(level: str) -> InputError:
            return InputError(f"`{title}` had no level `{level}` in the fit.{suggestion(level, levels)}", field="data")

        return factor.with_levels(levels, complaint)

    def insist_labels_stay_apart(self, name: str) -> None:
        """Identifiers of 16 digits or more may round to one number, among these rows or with a fitted one."""
        values = self.column(name)
        if isinstance(values, Factor):
            return
        long = np.abs(values) >= 2.0**53
        rounded, exact = values[long].tolist(), self.raw[name][long].tolist()
        fitted = self.learnt.setdefault(("long labels", name), {})
        owners = fitted if self.is_fitted else dict(fitted)
        for number, own in zip(rounded, map(int, exact), strict=True):
            if (other := owners.setdefault(number, own)) != own:
                message = f"The labels {other} and {own} of `{name}` are too long to tell apart as numbers."
                raise InputError(f"{message} Send them as text.", field=f"data.{name}")

    def insist(self, holds: Flags, title: str, demand: str, values: Floats | None = None) -> None:
        if not holds.all():
            row = int(holds.argmin())
            found = "null" if values is None else "undefined" if np.isnan(values[row]) else show(values[row])
            where = f"data.{title}" if title in self.raw else "data"
            raise InputError(f"`{title}` {demand}, but row {self.numbers[row]} is {found}.", field=where)


def complete_rows(
    given: Mapping[str, Any], used: Iterable[str], declared: Mapping[str, Sequence[str]], optional: Collection[str]
) -> tuple[Frame, list[str]]:
    """The rows that have a value in every column that is used, and a note on the others."""
    used = [name for name in used if name in given]
    raw = {name: raw_column(given[name]) for name in used if is_column(given[name])}
    rows = row_count(raw) if raw else 1
    raw |= {name: raw_column([given[name]] * rows) for name in used if name not in raw}
    gaps = {name: gap for name in raw if name not in optional and (gap := nulls(raw[name])).any()}
    kept, where = ~np.logical_or.reduce([np.zeros(rows, np.bool_), *gaps.values()]), "`, `".join(gaps)
    if not kept.any():
        raise InputError(f"Every row has a missing value in one of `{where}`.", field="data")
    notes = [f"Dropped {rows - kept.sum():,} of {rows:,} rows for a missing value in `{where}`."] if gaps else []
    complete = {name: values[kept] for name, values in raw.items()} if gaps else raw
    return Frame(complete, np.flatnonzero(kept) + 1, declared, list(given)), notes


def doubtful_levels(frame: Frame) -> list[str]:
    """Notes on text that stands for a missing value in most tools, and is a level like any other here."""
    return [
        f'`{name}` is text, and "{word}" counts as one of its levels. Send null for a missing value, and numbers as'
        " numbers."
        for name, raw in frame.raw.items()
        if raw.dtype == object and isinstance(raw[0], str) and name not in frame.declared
        for word in [word for word in GAP_WORDS if (raw == word).any()][:1]
    ]


def row_count(raw: Mapping[str, Raw]) -> int:
    first, rows = next((name, len(values)) for name, values in raw.items())
    for name, values in raw.items():
        if len(values) != rows:
            raise InputError(f"`{name}` has {len(values):,} rows, but `{first}` has {rows:,}.", field=f"data.{name}")
    if not rows:
        raise InputError(f"`{first}` has no rows.", field=f"data.{first}")
    return rows

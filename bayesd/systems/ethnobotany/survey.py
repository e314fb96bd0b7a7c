"""A table with a row for each informant and species -> sparse matrices with a column for each informant."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayesd.arrays import Floats, Integers
from bayesd.columns import Columns
from bayesd.errors import InputError, LimitError
from bayesd.language.data import NESTED, Data
from bayesd.language.variables import show
from bayesd.schemas.ethnobotany import Ethnobotany

MOST_FIGURES = 2_000_000  # Species x uses x answers, which a fit's `details` list.
OTHER_COLUMNS = "If it is not a category of use, list those that are in `uses`."

Matrix = sparse.csr_array


class Survey:
    """Informants and species are sorted, so the order of the rows changes nothing."""

    def __init__(self, request: Ethnobotany, data: Data) -> None:
        table = Columns(data, "model")
        who = table.take(request.informant, "informant", labels=True)
        what = table.take(request.species, "species", labels=True)
        self.uses = _take_uses(table, request)
        dropped = np.logical_or.reduce([np.isnan(values) for values in table.used.values()])
        rows = np.flatnonzero(~dropped)  # Of the table as given, from 0.
        given_rows, named = table.rows, np.flatnonzero(~np.isnan(table.used[who]))
        self._given_informants = set(map(show, _labels(table, who, table.used[who][named], named)[0]))
        table.drop_incomplete_rows()
        (self.informants, informant), (self.species, species) = _coded(table, who, rows), _coded(table, what, rows)
        self.notes = table.notes + self._on_dropped_rows(np.flatnonzero(dropped))
        self.notes += _on_lookalikes(self.informants, who) + _on_lookalikes(self.species, what)
        self._check_size(request)

        order = np.lexsort((informant, species))
        informant, species = informant[order], species[order]
        starts = np.flatnonzero(np.r_[True, (np.diff(informant) != 0) | (np.diff(species) != 0)])
        merged = {use: table.used.pop(use)[order] for use in self.uses}
        if starts.size < order.size:
            self._allow_duplicates(request, starts, informant, species, rows[order])
            merged = {use: np.maximum.reduceat(values, starts) for use, values in merged.items()}
        # Row `species * uses + use` holds each informant's answer, where that is not 0.
        self.answers = self._matrix(list(merged.values()), informant[starts], species[starts])
        self.data = table.given
        if starts.size < given_rows:  # Queries see the rows that the fit saw.
            first = np.argsort(kept := rows[order[starts]])
            self.data = {name: _rows_of(column, kept[first], given_rows) for name, column in table.given.items()}
            self.data |= {use: values[first] for use, values in merged.items()}

    @cached_property
    def dropped_informants(self) -> list[str]:
        return sorted(self._given_informants - set(map(show, self.informants)))

    @cached_property
    def reports(self) -> Matrix:
        """As `answers`, with 1 for any count."""
        return self.answers.sign()

    @cached_property
    def uses_given(self) -> Matrix:
        """(species, informants)"""
        adding = sparse.kron(sparse.eye_array(len(self.species)), np.ones((1, len(self.uses))), format="csr")
        return Matrix(adding @ self.reports)

    @cached_property
    def citations(self) -> Matrix:
        """(species, informants), with 1 for any use."""
        return self.uses_given.sign()

    def _matrix(self, columns: Sequence[Floats], informant: Integers, species: Integers) -> Matrix:
        count, places = len(columns), [np.flatnonzero(values) for values in columns]
        values = np.concatenate([values[own] for values, own in zip(columns, places, strict=True)])
        rows = np.concatenate([species[own] * count + use for use, own in enumerate(places)])
        at = rows, np.concatenate([informant[own] for own in places])
        return Matrix((values, at), shape=(len(self.species) * count, len(self.informants)))

    def _check_size(self, request: Ethnobotany) -> None:
        sizes = {"species": len(self.species), "uses": len(self.uses)}
        sizes |= {"answers": request.consensus.answers} if request.consensus else {}
        if np.prod([*sizes.values()]) > MOST_FIGURES:
            product = " by ".join(f"{size:,} {name}" for name, size in sizes.items())
            raise LimitError(f"{product} are past the limit of {MOST_FIGURES:,} results.", field="data")

    def _allow_duplicates(
        self, request: Ethnobotany, starts: Integers, informant: Integers, species: Integers, rows: Integers
    ) -> None:
        repeats = np.delete(np.arange(rows.size), starts)
        first = repeats[0]
        pair = f"`{show(self.informants[informant[first]])}` and `{show(self.species[species[first]])}`"
        if not request.merge_duplicates:
            raise InputError(
                f"Rows {rows[first - 1] + 1} and {rows[first] + 1} are both for {pair}, and would count twice. Keep"
                " one row for each informant and species, or set `merge_duplicates` to keep the largest values.",
                field="data",
            )
        self.notes.append(
            f"Merged repeated rows, {repeats.size:,} in all, keeping the largest values. One was of {pair}."
        )

    def _on_dropped_rows(self, rows: Integers) -> list[str]:
        if not rows.size:
            return []
        notes = [f"The dropped rows are {_some([str(row + 1) for row in rows[:6]], rows.size)}. Each counts as no use."]
        if gone := self.dropped_informants:
            names = _some([f"`{name}`" for name in gone[:6]], len(gone))
            notes.append(f"No row is left for {names}, so N is {len(self.informants):,}.")
        return notes


def _take_uses(table: Columns, request: Ethnobotany) -> list[str]:
    others = [name for name, value in table.given.items() if name not in table.used and isinstance(value, NESTED)]
    if not (names := request.uses or others):
        raise InputError("The data have no column for `uses`: add a 0/1 column for each use.", field="model.uses")
    uses, advice = [], "" if request.uses else f" {OTHER_COLUMNS}"
    for name in names:
        try:
            uses.append(table.take(name, "uses"))
        except InputError as error:
            raise InputError(error.message + advice, field=error.field) from None
        _check_values(uses[-1], table.used[uses[-1]], request.counts, advice)
    return uses


def _check_values(name: str, values: Floats, counts: bool, advice: str) -> None:
    if (odd := (values < 0) | (values > np.floor(values))).any():
        fault = "must be whole numbers from 0." if counts else "must be 0 or 1."
    elif not counts and (odd := values > 1).any():
        fault = "must be 0 or 1. Set `counts` to allow more."
    else:
        return
    row = odd.argmax()
    raise InputError(
        f"Row {row + 1} of `{name}` is {show(values[row])}, but uses {fault}{advice}", field=f"data.{name}"
    )


def _labels(table: Columns, name: str, codes: Floats, rows: Integers) -> tuple[list[Any], Integers]:
    """The distinct labels in some rows of a column, and the place of each row's among them."""
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    column = table.given[name] if isinstance(table.given[name], NESTED) else [table.given[name]]
    found = [column[row] for row in rows[firsts].tolist()]
    return [str(label) if isinstance(label, str) else float(label) for label in found], places


def _coded(table: Columns, name: str, rows: Integers) -> tuple[list[Any], Integers]:
    """As `_labels`, sorted, for the rows that were kept."""
    labels, places = _labels(table, name, table.used[name], rows)
    for place, label in enumerate(labels):
        if not show(label).strip():
            row = rows[np.argmax(places == place)] + 1
            raise InputError(f"Row {row} of `{name}` is blank. Every row needs a name there.", field=f"data.{name}")
    order = sorted(range(len(labels)), key=labels.__getitem__)
    return [labels[place] for place in order], np.argsort(order)[places]


def _on_lookalikes(labels: Sequence[Any], column: str) -> list[str]:
    """A slip of typing would split one species or informant in two, and change every index."""
    alike = defaultdict(list)
    for label in map(show, labels):
        alike[" ".join(label.casefold().split())].append(label)
    return [
        f"`{names[0]}` and `{names[1]}` in `{column}` differ only in case or spaces, but count as two."
        for names in alike.values()
        if len(names) > 1
    ][:3]


def _some(first: Sequence[str], count: int) -> str:
    return ", ".join(first) + f" and {count - len(first):,} more" * (count > len(first))


def _rows_of(column: Any, rows: Integers, length: int) -> Any:
    if not isinstance(column, NESTED) or len(column) != length:
        return column
    return column[rows] if isinstance(column, np.ndarray) else [column[row] for row in rows.tolist()]

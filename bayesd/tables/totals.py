"""Rows that sum up other rows, and would pass for more observations."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesd.arrays import Floats
from bayesd.errors import InputError
from bayesd.tables.cells import Cells, quoted
from bayesd.tables.table import Column

TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|mean|average)( ?\(.*\))?:?", re.IGNORECASE)
SUBTOTAL = r"(?i)^sub-? ?total\b|\stotal$"  # The second is how Excel names them: "Oslo Total".
ROUNDING = 1e-3
FEWEST_TERMS = 3  # Fewer numbers often add up to the next by chance.


def check_for_totals(columns: list[Column], cells: Cells, last_is_vouched_for: bool) -> None:
    labels = [values for kind, values in columns if kind == "text"]
    arrays = [values for kind, values in columns if kind == "number"]
    if not arrays or len(arrays[0]) < 3:
        return
    for column in labels:
        _check_first_subtotal(column, arrays, cells)
    if last_is_vouched_for:
        return
    name = next((label for column in labels if TOTAL.fullmatch(label := column[-1].as_py() or "")), None)
    if any(map(_ends_in_sum_or_mean, map(_floats, arrays))) if name else _is_unnamed_total(labels, arrays):
        raise InputError(
            f"The last row, {f'{quoted(name)} ' if name else ''}on {cells.where(len(arrays[0]) - 1)}, sums up the"
            " others. Remove it, or set `last_row` to the row above to leave it out, or to its own to keep it.",
            field="last_row",
        )


def _check_first_subtotal(column: pa.DictionaryArray, arrays: list[pa.Array], cells: Cells) -> None:
    named = pc.match_substring_regex(column.dictionary, SUBTOTAL)
    row = pc.index(named.take(column.indices), True).as_py() if named.true_count else -1
    if 1 < row < len(column) - 1 and any(_ends_in_sum(_floats(array[: row + 1]), ROUNDING, 2) for array in arrays):
        raise InputError(
            f"The row {quoted(column[row].as_py())} on {cells.where(row)} sums up those above it."
            " Remove the subtotals, which would count as observations."
        )


def _is_unnamed_total(labels: list[pa.Array], arrays: list[pa.Array]) -> bool:
    """Every number in the last row is a sum, and there are several, or it is the only row without a label."""
    filled = [array for array in arrays if array[-1].is_valid]
    lacks_label = any(column.null_count == 1 and not column[-1].is_valid for column in labels)
    enough = len(filled) >= (1 if lacks_label else 2)
    return enough and all(_ends_in_sum(_floats(array), 1e-9, FEWEST_TERMS) for array in filled)


def _ends_in_sum(values: Floats, tolerance: float, fewest_terms: int) -> bool:
    terms = values[:-1][np.isfinite(values[:-1])]
    return bool(np.count_nonzero(terms) >= fewest_terms and np.isclose(values[-1], terms.sum(), tolerance, atol=0))


def _ends_in_sum_or_mean(values: Floats) -> bool:
    terms = values[:-1][np.isfinite(values[:-1])]
    return bool(np.isclose(values[-1], terms.sum() / np.array([1, len(terms) or 1]), ROUNDING).any())


def _floats(array: pa.Array) -> Floats:
    return np.asarray(array.to_numpy(zero_copy_only=False))

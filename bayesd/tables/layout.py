"""Where the table lies in a grid of cells: its header, the titles above it, and its empty rows and columns."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesd.errors import InputError
from bayesd.schemas.tables import TableOptions
from bayesd.tables import sizes
from bayesd.tables.cells import Cells, quoted
from bayesd.tables.numbers import is_number

SAMPLE_ROWS = 200


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def find_header(sample: Sequence[Row], options: TableOptions, unit: str, notes: list[str]) -> Row:
    """The row of names among the first rows that are not empty. `unit` is "line" or "row"."""
    if not sample:
        raise InputError("The file is empty.")
    sizes.check_cells(1, max(len(row.cells) for row in sample))
    if options.header_row == 0:
        return Row(0, [f"V{k + 1}" for k in range(usual_width(sample))])
    if options.header_row:
        header = next((row for row in sample if row.line == options.header_row), None)
        if header is None:
            raise InputError(f"There are no column names on {unit} {options.header_row}.", field="header_row")
    else:
        width = max(len(row.filled) for row in sample[len(sample) // 2 :])
        header = next((row for row in sample if not _is_title(row, width)), sample[0])
        _check_is_not_data(header, sample, unit)
    if above := [row for row in sample if row.line < header.line]:
        notes.append(
            f"The column names are on {unit} {header.line}. What stands above them was skipped,"
            f" starting with {quoted(above[0].filled[0])}."
        )
    return header


def _is_title(row: Row, width: int) -> bool:
    filled = row.filled
    if filled[0].startswith("#") and (len(filled) != width or width == 1):
        return True
    if width == 2 and len(filled) == 1:  # R leaves the row names without a name, so this may be a header.
        return bool(row.cells[0].strip())
    return 2 * len(filled) <= width


def _check_is_not_data(header: Row, sample: Sequence[Row], unit: str) -> None:
    above, below = [row for row in sample if row.line < header.line], [row for row in sample if row.line > header.line]
    numeric = {k for row in below for k, cell in enumerate(row.cells) if is_number(cell.strip())}
    tops = [name for k, cell in enumerate(header.cells) if (name := cell.strip()) and (k in numeric or not below)]
    if any(map(is_number, tops)) and all(is_number(name) or name == "NA" for name in tops):
        doubt = ""
        if above and len(above[-1].filled) > 1:
            doubt = (
                f" If the names are on {unit} {above[-1].line}, they are too few for the {len(header.filled)} cells"
                " below: name every column, and put quotation marks round numbers with a comma."
            )
        raise InputError(
            f"The column names should be on {unit} {header.line}, but it looks like data: it has {quoted(tops[0])}."
            f" Set `header_row=0` if the file has no header, or `header_row={header.line}` if these are the names."
            + doubt,
            field="header_row",
        )


def trim(
    names: list[str],
    columns: list[pa.ChunkedArray],
    line_of: Callable[[int], int],
    options: TableOptions,
    unit: str,
    notes: list[str],
    fractions: Container[int] = (),
    worded: Container[int] = (),
) -> Cells:
    """The grid below the header, without empty rows, footnotes, and columns that have neither a name nor a value."""
    rows = len(columns[0])
    empty = np.arange(rows)
    for column in columns:
        if len(empty):
            empty = empty[_blank(column if len(empty) == rows else column.take(empty))]
    kept = np.arange(rows)
    if len(empty) and len(columns) > 1:  # In a single column, an empty cell is a missing value.
        kept = np.delete(kept, empty)
        columns = [column.take(kept) for column in columns]
        notes.append(f"Empty rows were skipped: {len(empty):,}.")
    used = [k for k, name in enumerate(names) if name.strip() or not _blank(columns[k]).all()]
    columns = [columns[k] for k in used]
    if options.last_row is None and (end := _footnotes(columns, lambda row: line_of(int(kept[row])))):
        notes.append(f"What stands below the table was skipped, starting with {quoted(columns[0][end].as_py())}.")
        columns = [column[:end] for column in columns]
    return Cells(
        [names[k] for k in used],
        columns,
        lambda row: f"{unit} {line_of(int(kept[row]))}",
        notes,
        fractions={new for new, old in enumerate(used) if old in fractions},
        worded={new for new, old in enumerate(used) if old in worded},
    )


def _footnotes(columns: list[pa.ChunkedArray], line_of: Callable[[int], int]) -> int | None:
    """Where remarks begin: last rows with words in the first cell alone, below a gap such as the table has not."""
    if len(columns) < 2 or len(columns[0]) < 3:
        return None
    rows = len(columns[0])
    start = max(rows - SAMPLE_ROWS, 2)
    is_remark = np.logical_and.reduce([_blank(column[start:]) for column in columns[1:]])
    is_remark &= [not is_number((cell or "").strip()) for cell in columns[0][start:].to_pylist()]
    end = rows - int(np.logical_and.accumulate(is_remark[::-1]).sum())
    return end if end < rows and line_of(1) - line_of(0) == 1 and line_of(end) - line_of(end - 1) > 1 else None


def _blank(column: pa.ChunkedArray) -> np.typing.NDArray[np.bool_]:
    return np.asarray(pc.or_(pc.equal(column, ""), pc.utf8_is_space(column)).fill_null(True), dtype=bool)

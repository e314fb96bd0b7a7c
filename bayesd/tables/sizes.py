"""How large a table may be. A small file can unpack into a huge table, so readers ask before they allocate."""

from bayesd import limits
from bayesd.errors import LimitError

COLUMNS = 16_384  # As in a spreadsheet.
UNPACKED_BYTES = 10 * limits.ELEMENTS
WORKBOOK_BYTES = limits.ELEMENTS  # XML is slow to read: this is some two million cells.
WORKBOOK_CELLS = limits.ELEMENTS // 10  # Counting the empty ones between them.


def check_cells(rows: int, columns: int, most: int | None = None) -> None:
    most = most or limits.ELEMENTS
    if columns > COLUMNS:
        raise LimitError(f"The table has {columns:,} columns, more than the limit of {COLUMNS:,}.")
    if rows * columns > most:
        raise LimitError(f"The table has more than the limit of {most:,} cells.")


def check_unpacked(size: int, most: int, advice: str) -> None:
    if size > most:
        raise LimitError(f"The file unpacks to more than the limit of {most:,} bytes. {advice}")

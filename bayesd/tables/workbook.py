"""A sheet of an xlsx workbook. It is streamed, so a stray cell in a far corner allocates nothing."""

import io
import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import openpyxl
from openpyxl.utils.cell import column_index_from_string

from bayesd.errors import InputError, suggestion
from bayesd.schemas.tables import TableOptions
from bayesd.tables import sizes
from bayesd.tables.cells import Cells, quoted, spell, strings
from bayesd.tables.layout import SAMPLE_ROWS, Row, find_header, trim
from bayesd.tables.numbers import is_number

ADVICE = "Save the sheet as CSV or Parquet."
MERGED_RANGE = re.compile(rb"""[<:]mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})""")


@dataclass
class Grid:
    rows: list[Row] = field(default_factory=list)  # Those that are not empty.
    fractions: set[int] = field(default_factory=set)  # The columns that hold true fractions.
    worded: dict[int, int] = field(default_factory=dict)  # By column, the last line with a number stored as text.
    last_merged: int = 0  # The last line that took a value from a merged cell.


class MergedCells:
    """A sheet shows a merged cell beside all its rows, but stores it in the first alone."""

    def __init__(self, sheet: Any) -> None:
        self.starting: defaultdict[int, dict[int, int]] = defaultdict(dict)  # First line -> column -> last line.
        self.open: dict[int, tuple[str, int]] = {}  # Column -> value and last line.
        with sheet._get_source() as source:  # A streamed sheet does not offer its merged ranges.
            for letters, first, last in MERGED_RANGE.findall(source.read()):
                self.starting[int(first)][column_index_from_string(letters.decode()) - 1] = int(last)

    def fill(self, row: Row) -> bool:
        """Give the next row the values that reach down to it, and say whether there were any."""
        self.open = {k: (value, last) for k, (value, last) in self.open.items() if last >= row.line}
        reached = bool(self.open)
        for k, (value, _) in self.open.items():
            row.cells.extend([""] * (k + 1 - len(row.cells)))
            row.cells[k] = value
        for k, last in self.starting.get(row.line, {}).items():
            if k < len(row.cells) and row.cells[k]:
                self.open[k] = row.cells[k], last
        return reached


def read_workbook(content: bytes, options: TableOptions) -> Cells:
    notes: list[str] = []
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())  # `zipfile` never reads past these sizes.
        sizes.check_unpacked(size, sizes.WORKBOOK_BYTES, ADVICE)
        grid = _read_grid(content, options, notes)
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged part happens to raise.
        raise InputError(
            f"The file is not an xlsx workbook, or is damaged ({quoted(error)}). Save it as xlsx or CSV, not zipped."
        ) from None
    rows = grid.rows
    width = max((len(row.cells) for row in rows), default=0)
    sizes.check_cells(len(rows), width, sizes.WORKBOOK_CELLS)
    for row in rows:
        row.cells.extend([""] * (width - len(row.cells)))
    header = find_header(rows[: SAMPLE_ROWS + (options.header_row or 0)], options, "row", notes)
    body = [row for row in rows if row.line > header.line]
    if body and (empty := body[-1].line - body[0].line + 1 - len(body)):
        notes.append(f"Empty rows were skipped: {empty:,}.")
    columns = [strings([row.cells[k] for row in body]) for k in range(width)]
    worded = {k for k, line in grid.worded.items() if line > header.line}
    if grid.last_merged > header.line:
        notes.append("A cell that is merged over several rows was read as the value of each.")
    return trim(header.cells, columns, lambda row: body[row].line, options, "row", notes, grid.fractions, worded)


def _read_grid(content: bytes, options: TableOptions, notes: list[str]) -> Grid:
    sheet = _choose_sheet(_open(content, values=True), options.sheet, notes)
    grid, merged, valueless, seen, size = Grid(), MergedCells(sheet), set(), 0, 0
    for line, cells in enumerate(sheet.iter_rows(), 1):
        seen += max(len(cells), max(merged.open, default=0) + 1)
        sizes.check_cells(seen, 1, sizes.WORKBOOK_CELLS)
        if options.last_row and line > options.last_row:
            notes.append(f"What follows row {options.last_row} was skipped.")
            break
        valueless |= {c.coordinate for c in cells if c.value is None and c.data_type == "n" and hasattr(c, "row")}
        if (row := Row(line, [_spell(cell, options.decimal) for cell in cells])).filled:
            grid.rows.append(row)
            grid.fractions |= {k for k, cell in enumerate(cells) if isinstance(cell.value, float)}
            grid.worded |= {k: line for k, c in enumerate(cells) if isinstance(c.value, str) and is_number(c.value)}
            if merged.fill(row):
                grid.last_merged = line
            size += sum(map(len, row.cells))  # A long label is stored once, however many cells hold it.
            sizes.check_unpacked(size, sizes.WORKBOOK_BYTES, ADVICE)
    if valueless:
        _check_formulas(_open(content, values=False)[sheet.title], valueless, line)
    return grid


def _open(content: bytes, values: bool) -> Any:
    book: Any = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=values, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs state them wrongly, which would cut the table short.
    return book


def _choose_sheet(book: Any, name: str | None, notes: list[str]) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    listed = ", ".join(map(quoted, sheets))
    if name is not None:
        if name not in sheets:
            raise InputError(
                f"There is no sheet {quoted(name)}, only {listed}.{suggestion(name, sheets)}", field="sheet"
            )
        return sheets[name]
    tops = {title: _top_rows(sheet) for title, sheet in sheets.items() if sheet.sheet_state == "visible"}
    used = [title for title, rows in tops.items() if rows]
    if not used:
        raise InputError("The workbook has no visible sheet with data.")
    tables = [title for title in used if not all(map(_is_remark, tops[title]))] or used
    if len(tables) > 1:
        raise InputError(f"The workbook has several sheets: {listed}. Set `sheet` to the one to read.", field="sheet")
    if len(sheets) > 1:
        notes.append(f"Of the sheets {listed}, only {quoted(tables[0])} was read. Set `sheet` to read another.")
    return sheets[tables[0]]


def _top_rows(sheet: Any) -> list[list[object]]:
    rows: list[list[object]] = []
    seen = 0
    for values in sheet.iter_rows(values_only=True):
        seen += len(values) or 1
        sizes.check_cells(seen, 1, sizes.WORKBOOK_CELLS)
        if filled := [value for value in values if value is not None]:
            rows.append(filled)
        if len(rows) == SAMPLE_ROWS:
            break
    return rows


def _is_remark(values: list[object]) -> bool:
    return len(values) == 1 and isinstance(values[0], str)


def _spell(cell: Any, decimal: str | None) -> str:
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):  # The sheet shows 7 as 007.
        return f"{cell.value:0{len(cell.number_format)}d}"
    return spell(cell.value, decimal) or ""


def _check_formulas(sheet: Any, valueless: set[str], last_row: int) -> None:
    for cells in sheet.iter_rows(max_row=last_row):
        for cell in cells:
            if cell.data_type == "f" and cell.coordinate in valueless:
                raise InputError(
                    f"Cell {cell.coordinate} holds a formula, {quoted(cell.value)}, that was never calculated."
                    " Open the workbook in a spreadsheet program and save it again."
                )

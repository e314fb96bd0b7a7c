"""A sheet of an xlsx workbook. It is streamed, so a stray cell in a far corner allocates nothing."""

import io
import re
import zipfile
from typing import Any

import openpyxl

from bayesd.errors import InputError, suggestion
from bayesd.table_types import TableOptions
from bayesd.tables import sizes
from bayesd.tables.cells import Cells, quoted, spell, strings
from bayesd.tables.layout import SAMPLE_ROWS, Row, find_header, trim


def read_workbook(content: bytes, options: TableOptions) -> Cells:
    notes: list[str] = []
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())  # `zipfile` never reads past these sizes.
        sizes.check_unpacked(size, sizes.WORKBOOK_BYTES, "Save the sheet as CSV or Parquet.")
        rows = _read_rows(content, options, notes)
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged part happens to raise.
        raise InputError(
            f"The file is not an xlsx workbook, or is damaged ({quoted(error)}). Save it as xlsx or CSV, not zipped."
        ) from None
    width = max((len(row.cells) for row in rows), default=0)
    sizes.check_cells(len(rows), width, sizes.WORKBOOK_CELLS)
    for row in rows:
        row.cells.extend([""] * (width - len(row.cells)))
    header = find_header(rows[: SAMPLE_ROWS + (options.header_row or 0)], options, "row", notes)
    body = [row for row in rows if row.line > header.line]
    if body and (empty := body[-1].line - body[0].line + 1 - len(body)):
        notes.append(f"Empty rows were skipped: {empty:,}.")
    columns = [strings([row.cells[k] for row in body]) for k in range(width)]
    return trim(header.cells, columns, lambda row: body[row].line, "row", notes)


def _read_rows(content: bytes, options: TableOptions, notes: list[str]) -> list[Row]:
    sheet = _choose_sheet(_open(content, values=True), options.sheet, notes)
    rows, valueless, seen = [], set(), 0
    for line, cells in enumerate(sheet.iter_rows(), 1):
        seen += len(cells) or 1
        sizes.check_cells(seen, 1, sizes.WORKBOOK_CELLS)
        if options.last_row and line > options.last_row:
            notes.append(f"What follows row {options.last_row} was skipped.")
            break
        valueless |= {c.coordinate for c in cells if c.value is None and c.data_type == "n" and hasattr(c, "row")}
        if (row := Row(line, [_spell(cell, options.decimal) for cell in cells])).filled:
            rows.append(row)
    if valueless:
        _check_formulas(_open(content, values=False)[sheet.title], valueless, line)
    return rows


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
    used = [sheet for sheet in sheets.values() if sheet.sheet_state == "visible" and _has_values(sheet)]
    if not used:
        raise InputError("The workbook has no visible sheet with data.")
    if len(used) > 1:
        raise InputError(f"The workbook has several sheets: {listed}. Set `sheet` to the one to read.", field="sheet")
    if len(sheets) > 1:
        notes.append(f"The sheet {quoted(used[0].title)} was read. The others are empty or hidden.")
    return used[0]


def _has_values(sheet: Any) -> bool:
    seen = 0
    for values in sheet.iter_rows(values_only=True):
        if any(value is not None for value in values):
            return True
        seen += len(values) or 1
        sizes.check_cells(seen, 1, sizes.WORKBOOK_CELLS)
    return False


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

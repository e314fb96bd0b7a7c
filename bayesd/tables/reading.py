"""A file's bytes -> a table: choose the reader, settle the names, then the types."""

import re
import unicodedata
from codecs import BOM_UTF8
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from bayesd.errors import InputError, suggestion
from bayesd.schemas.tables import Format, TableOptions
from bayesd.tables import sizes
from bayesd.tables.cells import INVISIBLE, Cells, quoted
from bayesd.tables.column_types import ColumnReader
from bayesd.tables.delimited import read_delimited
from bayesd.tables.documents import read_json
from bayesd.tables.table import Table
from bayesd.tables.totals import check_for_totals

__all__ = ["Table", "read_table"]

SIGNATURES: dict[bytes, Format] = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}
UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old xls workbook, or one with a password. Save it as xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"%PDF-": "a PDF document. Send the table as CSV",
}
UNUSED_OPTIONS = {
    "csv": ["sheet"],
    "xlsx": ["delimiter"],
    "json": ["sheet", "delimiter", "header_row", "last_row"],
    "parquet": ["sheet", "delimiter", "header_row", "last_row", "decimal"],
}
# JSON below a comment or a code fence counts too, so that it is refused as JSON and not misread as CSV.
JSON_START = re.compile(r'\s*+((//|#|```).*+\s*+)?(\{\s*+["}]|\[\s*+([\[{\]"]|[-\d][\d.]*+\s*+,))')


def read_table(content: bytes, options: TableOptions | None = None) -> Table:
    options = options or TableOptions()
    kind, cells = _read_cells(content, options)
    ignored = [name for name in UNUSED_OPTIONS.get(kind, ()) if getattr(options, name) is not None]
    cells.notes += [f"`{name}` does not apply to {kind} files, and was ignored." for name in ignored]
    options = options.model_copy(update=dict.fromkeys(ignored))
    if not any(map(len, cells.columns)):
        raise InputError("The file has no rows of data.")
    sizes.check_cells(1, len(cells.columns))
    names = _names(cells)
    options = options.model_copy(update={"text": [_tidy(name) for name in options.text]})
    for name in options.text:
        if name not in names:
            raise InputError(f"There is no column `{name}` to keep as text.{suggestion(name, names)}", field="text")
    readers = [ColumnReader(name, k, cells.columns[k], cells, options) for k, name in enumerate(names)]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow releases the interpreter's lock.
        list(pool.map(ColumnReader.read, readers))
        sure = dict(zip(names, pool.map(ColumnReader.sure_mark, readers), strict=True))
        marks = {mark for mark in sure.values() if mark}
        columns = dict(zip(names, pool.map(lambda reader: reader.finish(marks), readers), strict=True))
    if kind in ("csv", "xlsx"):
        check_for_totals(list(columns.values()), cells, last_is_vouched_for=options.last_row is not None)
    if commas := [f"`{name}`" for name, mark in sure.items() if mark == ","]:
        cells.notes.append(f"A comma was read as the decimal mark, going by {', '.join(commas[:10])}.")
    notes = cells.notes + [note for reader in readers for note in reader.notes]
    return Table.of(columns, {names[k]: shape for k, shape in cells.shapes.items()}, notes)


def _read_cells(content: bytes, options: TableOptions) -> tuple[Format, Cells]:
    kind = options.format or SIGNATURES.get(content[:4])
    if kind == "parquet":
        from bayesd.tables.parquet import read_parquet

        return kind, read_parquet(content)
    if kind == "xlsx":
        from bayesd.tables.workbook import read_workbook

        return kind, read_workbook(content, options)
    for signature, what in UNREAD.items():
        if content.startswith(signature):
            raise InputError(f"The file is {what}.")
    text = _decode(content, options.encoding)
    if kind in ("json", "jsonl") or (kind is None and JSON_START.match(text)):
        return "json", read_json(text, options)
    content = content.removeprefix(BOM_UTF8) if options.encoding == "utf-8" else text.encode()
    del text
    return "csv", read_delimited(content, options)


def _decode(content: bytes, encoding: str) -> str:
    fix = "Save it as UTF-8, or set `encoding`: Excel writes cp1252 for CSV, and utf-16 for Unicode text."
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"The file is not {encoding} text: line {line} has the byte {content[error.start]:#04x}. {fix}",
            field="encoding",
        ) from None
    if "\0" in text:
        raise InputError(f"The file is not {encoding} text: it has zero bytes. {fix}", field="encoding")
    return text


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.translate(INVISIBLE).split()))


def _names(cells: Cells) -> list[str]:
    names = [_tidy(name) for name in cells.names]
    for k, name in enumerate(names):
        if not name:
            names[k] = "row_name" if k == 0 else f"V{k + 1}"
            cells.notes.append(f"Column {k + 1} has no name, and is called `{names[k]}`.")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        first = names.index(name)
        raise InputError(
            f"Columns {first + 1} and {names.index(name, first + 1) + 1} are both called {quoted(name)}."
            " Rename one, or set `header_row` if the names are on another line."
        )
    return names

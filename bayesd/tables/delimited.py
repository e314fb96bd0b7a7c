"""CSV and its kin. Arrow reads regular files fast; the `csv` module reads the rest, and knows their lines."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayesd.errors import InputError
from bayesd.schemas.tables import TableOptions
from bayesd.tables import sizes
from bayesd.tables.cells import Cells, quoted
from bayesd.tables.layout import SAMPLE_ROWS, Row, find_header, trim, usual_width
from bayesd.tables.numbers import is_number

# In order of preference: a comma may be a decimal mark or punctuation, and the others seldom are.
DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
BATCH_CELLS = 500_000


def read_delimited(content: bytes, options: TableOptions) -> Cells:
    """`content` is valid UTF-8."""
    notes: list[str] = []
    if options.last_row:
        end = sum(len(line.encode()) for line in islice(_lines(content), min(options.last_row, len(content))))
        if content[end:].strip():
            notes.append(f"What follows line {options.last_row} was skipped.")
        content = content[:end]
    delimiter = DELIMITERS.get(options.delimiter or "", options.delimiter) or ("\t" if options.format == "tsv" else "")
    if declared := re.match(rb'"?sep=([,;|\t])"?(?=[\r\n])', content):  # Excel's own hint.
        delimiter, content = delimiter or declared[1].decode(), content[declared.end() :]
    delimiter = delimiter or _find_delimiter(content, options)
    sample = _sample(content, delimiter, options)
    header = find_header(sample, options, "line", notes)
    names = _names(header, [row for row in sample if row.line > header.line])

    def body() -> Iterator[Row]:
        return (row for row in _rows(content, delimiter, strict=True) if row.line > header.line)

    first = next(body(), None)
    if first is None:
        raise InputError(f"There are no rows of data below the column names, {quoted(delimiter.join(header.cells))}.")
    columns = _read_regular(content, first.line, delimiter, len(names))
    if columns is None:
        columns = _read_irregular(body(), delimiter, len(names))
    if len(names) == 1 and re.search(rb"\S[ \t]*(\r?\n|\r(?!\n)){2,}\S", content):
        notes.append("Empty lines were skipped. In a file of one column, write NA for a missing value.")
    cells = trim(names, columns, lambda row: next(islice(body(), row, None)).line, options, "line", notes)
    cells.delimiter = delimiter
    return cells


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _rows(content: bytes, delimiter: str, strict: bool = False) -> Iterator[Row]:
    lines = _lines(content)
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if cells:
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"The row that starts on line {line} cannot be read ({error}). Look for a quotation mark that is not"
            ' closed. Inside a quoted cell, write a quotation mark twice: "".'
        ) from None


def _sample(content: bytes, delimiter: str, options: TableOptions) -> list[Row]:
    sample, cells = [], 0
    for row in _rows(content, delimiter):
        if row.filled:
            sample.append(row)
            cells += len(row.cells)
        if row.line > (options.header_row or 0) and (len(sample) >= SAMPLE_ROWS or cells > BATCH_CELLS):
            break
    return sample


def _find_delimiter(content: bytes, options: TableOptions) -> str:
    """The one that cuts the most lines into the same number of cells."""
    samples, agreement = {}, {}
    for delimiter in DELIMITERS.values():
        try:
            rows = _sample(content, delimiter, options)
        except InputError:
            continue  # Quotation marks pair up differently under the wrong delimiter.
        rows = samples[delimiter] = [row for row in rows if row.line >= (options.header_row or 0)]
        if (width := usual_width(rows)) > 1 and delimiter != " ":  # Labels have spaces too.
            agreement[delimiter] = sum(len(row.cells) == width for row in rows) / len(rows)
    if b'",' not in content[:1000] and _is_one_column_with_commas(samples.get(";", []), samples.get(",", [])):
        return ";"
    if agreement:
        best = max(agreement.values())
        return next(delimiter for delimiter in agreement if agreement[delimiter] == best)
    spaced = samples.get(" ", [])[1:]
    if spaced and all(sum(map(is_number, row.cells)) > 1 for row in spaced):
        raise InputError(
            f"Line {spaced[0].line}, {quoted(' '.join(spaced[0].cells))}, may be several cells or one."
            " Set `delimiter=space` if spaces separate cells, or `delimiter=tab` if there is one column.",
            field="delimiter",
        )
    return ","


def _is_one_column_with_commas(whole: list[Row], split: list[Row]) -> bool:
    """One name above numbers such as 1,5."""
    if len(whole) < 2 or len(split) < 2 or len(split[0].cells) > 1 or any(len(row.cells) > 1 for row in whole):
        return False
    with_commas = [row.cells[0].strip() for row in whole[1:] if "," in row.cells[0]]
    return bool(with_commas) and all(map(is_number, with_commas))


def _names(header: Row, below: list[Row]) -> list[str]:
    names = header.cells
    if below and all(len(row.cells) == len(names) + 1 for row in below):
        if not any(row.cells[-1].strip() for row in below):  # Each row ends in a delimiter.
            return [*names, ""]
        if [row.cells[0] for row in below] == [str(k + 1) for k in range(len(below))] and len(below) > 1:
            return ["", *names]  # R's write.table leaves out the header's first cell.
    if below and not names[-1].strip() and usual_width(below) == len(names) - 1:
        return names[:-1]
    return names


def _read_regular(content: bytes, first_line: int, delimiter: str, width: int) -> list[pa.ChunkedArray] | None:
    """The cells, or None if the file has anything that Arrow would refuse or might read too leniently."""
    if delimiter == " ":
        return None
    has_quotes = b'"' in content
    start = sum(len(line.encode()) for line in islice(_lines(content), first_line - 1))
    keys = [str(k) for k in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(content)[start:]),
            pyarrow.csv.ReadOptions(column_names=keys, block_size=1 << 22),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=has_quotes),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    sizes.check_cells(table.num_rows, width)
    if has_quotes:
        last_line = content[content.rfind(b"\n") + 1 :]
        if last_line.count(b'"') % 2 or any(map(_has_doubtful_quotes, table.columns)):
            return None
    return list(table.columns)


def _has_doubtful_quotes(column: pa.ChunkedArray) -> bool:
    """A line break in a cell may be a quotation mark left open, and Arrow keeps the marks of `a, "b"`."""
    for chunk in column.chunks:
        text = bytes(chunk.buffers()[2])  # All the cells at once, which is many times faster than one by one.
        if b"\n" in text or b"\r" in text or (b'"' in text and pc.match_substring_regex(chunk, '^ +"').true_count):
            return True
    return False


def _read_irregular(rows: Iterator[Row], delimiter: str, width: int) -> list[pa.ChunkedArray]:
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    count = 0
    while batch := [_fitted(row, delimiter, width) for row in islice(rows, BATCH_CELLS // width)]:
        count += len(batch)
        sizes.check_cells(count, width)
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(column) for column in chunks]


def _fitted(row: Row, delimiter: str, width: int) -> list[str]:
    if len(row.cells) == width:
        return row.cells
    if not row.filled:
        return [""] * width
    # With commas, a cell too many may be a decimal comma that pushed an empty last cell out.
    if len(row.cells) > width and delimiter != "," and not "".join(row.cells[width:]).strip():
        return row.cells[:width]
    fix = (
        f"Put quotation marks round a cell that holds {delimiter!r}, and give every column a name, row names too"
        if len(row.cells) > width
        else f"Give it an empty cell for each missing value, or set `last_row={row.line - 1}` if the table ends there"
    )
    raise InputError(
        f"Line {row.line}, {quoted(delimiter.join(row.cells))}, has {len(row.cells)} cell{'s' * (len(row.cells) > 1)}"
        f" where the header has {width}. {fix}. If the header was misread, set `header_row` or `delimiter`."
    )

"""Parquet, whose columns come with their types."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bayesd.errors import InputError
from bayesd.tables import sizes
from bayesd.tables.cells import Cells, quoted

TEXT = (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view)
NUMERIC = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_null)
BATCH_ROWS = 1 << 20
ADVICE = "Send fewer rows or columns."


def read_parquet(content: bytes) -> Cells:
    try:
        table = _read(content)
        cells = Cells(table.column_names, [], lambda row: f"row {row + 1}")
        for position, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
            if pa.types.is_temporal(column.type):
                cells.notes.append(f"`{name}` holds dates or times ({column.type}), which are kept as text.")
            if not any(test(column.type) for test in NUMERIC):
                cells.labels.add(position)
            else:
                cells.fractions.add(position)
            cells.columns.append(_plain(column))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"The file is not Parquet, or is damaged ({quoted(error)}).") from None
    return cells


def _read(content: bytes) -> pa.Table:
    file = pq.ParquetFile(pa.BufferReader(content))
    # Never ask a row group for `column(k)`: if that entry is damaged, Arrow aborts the process instead of raising.
    groups = [file.metadata.row_group(k) for k in range(file.num_row_groups)]
    rows, width = sum(group.num_rows for group in groups), file.metadata.num_columns
    sizes.check_cells(rows, width)
    for field in file.schema_arrow:
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if not any(test(kind) for test in (*TEXT, *NUMERIC, pa.types.is_temporal)):
            raise InputError(f"`{field.name}` holds {quoted(kind)}, not numbers or text. Flatten it or leave it out.")
    group_sizes = [max(1, group.total_byte_size) for group in groups]
    sizes.check_unpacked(sum(group_sizes), sizes.UNPACKED_BYTES, ADVICE)
    sizes.check_unpacked(rows * sum(column.length or 0 for column in file.schema), sizes.UNPACKED_BYTES, ADVICE)
    # One long label, repeated, is small in the file and huge outside it, so text is measured as a dictionary.
    coded = pq.ParquetFile(pa.BufferReader(content), read_dictionary=range(width))
    columns, size = [], 0
    for k in range(width):
        try:
            column, size = _read_column(coded, k, BATCH_ROWS, size)
        except (OSError, pa.ArrowNotImplementedError):
            # Delta encodings cannot be read as a dictionary, but no label is longer than its row group.
            column, size = _read_column(file, k, min(BATCH_ROWS, sizes.UNPACKED_BYTES // max(group_sizes)), size)
        if len(column) != rows:
            raise InputError(f"The Parquet file is damaged: column {k + 1} has {len(column):,} of {rows:,} rows.")
        columns.append(column)
    return pa.table(columns, file.schema_arrow.names)


def _read_column(file: pq.ParquetFile, position: int, batch_rows: int, size: int) -> tuple[pa.ChunkedArray, int]:
    """The column, and `size` with its unpacked bytes added."""
    parts = []
    for batch in file.reader.iter_batches(batch_rows, range(file.num_row_groups), column_indices=[position]):
        batch.validate(full=True)
        parts.append(batch.column(0))
        size += _unpacked_size(parts[-1])
        sizes.check_unpacked(size, sizes.UNPACKED_BYTES, ADVICE)
    return pa.chunked_array(parts, None if parts else pa.null()), size


def _unpacked_size(part: pa.Array) -> int:
    if pa.types.is_dictionary(part.type):
        return int(pc.sum(pc.binary_length(part.dictionary).take(part.indices), min_count=0).as_py())
    return int(part.nbytes)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Floats stay floats. The rest is spelt out, which loses nothing, and is then read as in any other file."""
    return column.cast(pa.float64() if pa.types.is_floating(column.type) else pa.string())

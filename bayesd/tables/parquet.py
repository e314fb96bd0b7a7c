"""Parquet, whose columns come with their types."""

from collections.abc import Iterator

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
    metadata = file.metadata
    groups = [metadata.row_group(k) for k in range(metadata.num_row_groups)]
    rows = sum(group.num_rows for group in groups)
    sizes.check_cells(rows, metadata.num_columns)
    for field in file.schema_arrow:
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if not any(test(kind) for test in (*TEXT, *NUMERIC, pa.types.is_temporal)):
            raise InputError(f"`{field.name}` holds {quoted(kind)}, not numbers or text. Flatten it or leave it out.")
    size = sum(group.column(k).total_uncompressed_size for group in groups for k in range(group.num_columns))
    size += rows * sum(column.length or 0 for column in file.schema)
    sizes.check_unpacked(size, sizes.UNPACKED_BYTES, ADVICE)
    coded = pq.ParquetFile(pa.BufferReader(content), read_dictionary=range(metadata.num_columns))
    columns, size = [], 0
    for k in range(metadata.num_columns):
        parts = []
        for part in _read_column(file, coded, k):
            size += _unpacked_size(part)
            sizes.check_unpacked(size, sizes.UNPACKED_BYTES, ADVICE)
            parts.append(part)
        columns.append(pa.chunked_array(parts, None if parts else pa.null()))
    return pa.table(columns, file.schema_arrow.names)


def _read_column(file: pq.ParquetFile, coded: pq.ParquetFile, position: int) -> Iterator[pa.Array]:
    """In parts that can be measured: one long label, repeated, is small in the file and huge outside it."""
    chunks = [file.metadata.row_group(k).column(position) for k in range(file.metadata.num_row_groups)]
    if any(encoding.endswith("BYTE_ARRAY") for chunk in chunks for encoding in chunk.encodings):
        # Arrow cannot read these encodings as a dictionary, but no label is longer than its chunk.
        rows = sizes.UNPACKED_BYTES // max(1, *(chunk.total_uncompressed_size for chunk in chunks))
    else:
        file, rows = coded, BATCH_ROWS
    groups = range(len(chunks))
    for batch in file.reader.iter_batches(min(rows, BATCH_ROWS), groups, column_indices=[position]):
        batch.validate(full=True)
        yield batch.column(0)


def _unpacked_size(part: pa.Array) -> int:
    if pa.types.is_dictionary(part.type):
        return int(pc.sum(pc.binary_length(part.dictionary).take(part.indices), min_count=0).as_py())
    return int(part.nbytes)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Floats stay floats. The rest is spelt out, which loses nothing, and is then read as in any other file."""
    return column.cast(pa.float64() if pa.types.is_floating(column.type) else pa.string())

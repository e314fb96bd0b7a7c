"""A table that has been read, and its stored form."""

import io
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bayesd.errors import InputError
from bayesd.schemas.tables import ColumnInfo, ColumnType, TableInfo

VERSION = b"1"


class Column(NamedTuple):
    type: ColumnType
    values: pa.Array  # Flat, with nulls where missing: float64, or a dictionary array of text.


@dataclass(frozen=True, eq=False)
class Table:
    info: TableInfo
    arrays: list[pa.Array]

    @classmethod
    def of(cls, columns: dict[str, Column], shapes: dict[str, list[int]], notes: list[str]) -> Self:
        described = [
            ColumnInfo(name=name, type=kind, missing=values.null_count, shape=shapes.get(name, [len(values)]))
            for name, (kind, values) in columns.items()
        ]
        lengths = Counter(column.shape[0] for column in described if column.shape)
        info = TableInfo(rows=max(lengths, key=lengths.__getitem__, default=1), columns=described, notes=notes)
        return cls(info, [column.values for column in columns.values()])

    @cached_property
    def columns(self) -> dict[str, NDArray[Any]]:
        """Data for a model: float64 with NaN where missing, or objects that are `str` or None."""
        return {
            column.name: _to_numpy(values).reshape(column.shape)
            for column, values in zip(self.info.columns, self.arrays, strict=True)
        }

    def describe(self) -> TableInfo:
        return self.info

    def to_bytes(self) -> bytes:
        """An Arrow IPC stream of one row, with a list for each column so that their lengths may differ."""
        batch = pa.record_batch(
            [pa.LargeListArray.from_arrays([0, len(values)], values) for values in self.arrays],
            names=[column.name for column in self.info.columns],
        ).replace_schema_metadata({"bayesd.table": VERSION, "info": self.info.model_dump_json()})
        sink = io.BytesIO()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        return sink.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        try:
            batch = pa.ipc.open_stream(stored).read_next_batch()
        except (pa.ArrowException, OSError, StopIteration):
            raise InputError("The stored table is damaged. Upload the file again.") from None
        metadata = batch.schema.metadata or {}
        if metadata.get(b"bayesd.table") != VERSION:
            raise InputError("The table was stored in a form that this version cannot read. Upload the file again.")
        return cls(TableInfo.model_validate_json(metadata[b"info"]), [lists.values for lists in batch.columns])


def _to_numpy(values: pa.Array) -> NDArray[Any]:
    if not pa.types.is_dictionary(values.type):
        return np.asarray(values.to_numpy(zero_copy_only=False))
    labels = np.array([*values.dictionary.to_pylist(), None], dtype=object)  # Rows share one string for each label.
    return np.asarray(labels[values.indices.fill_null(-1).to_numpy()])

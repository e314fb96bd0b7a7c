"""Draws as Parquet: a row for each draw of each chain, and a column for each element."""

from collections.abc import Iterator, Sequence
from tempfile import TemporaryFile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bayesd.arrays import Floats
from bayesd.exports.files import counters, read_back


def pieces(names: Sequence[str], values: Floats) -> Iterator[bytes]:
    elements, chains, draws = values.shape
    numbers = np.indices((chains, draws), np.int32).reshape(2, -1) + 1
    table = pa.table([*numbers, *values.reshape(elements, chains * draws)], names=[*counters(names), *names])
    with TemporaryFile() as file:
        pq.write_table(table, file, compression="none", use_dictionary=False)  # Random digits do not compress.
        yield from read_back(file)

"""Draws as JSON or CSV, written a piece at a time so that the text never has to fit in memory."""

import csv
import io
from collections.abc import Iterator, Sequence

import numpy as np
import orjson

from bayesd.arrays import Floats
from bayesd.exports import BYTES_PER_VALUE
from bayesd.exports.files import CHUNK_BYTES, counters

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def numbers(values: Floats) -> bytes:
    """Nested JSON lists with the shortest digits that read back exactly, and null for NaN and infinities."""
    return orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)


def json_pieces(names: Sequence[str], values: Floats) -> Iterator[bytes]:
    yield b'{"draws":{'
    for index, (name, chains) in enumerate(zip(names, values, strict=True)):
        yield (b"," if index else b"") + orjson.dumps(name) + b":["
        for chain, draws in enumerate(chains):
            yield (b"," if chain else b"") + numbers(draws)
        yield b"]"
    yield b"}}"


def csv_header(names: Sequence[str]) -> bytes:
    inert = ["'" + name if name.startswith(FORMULA_STARTS) else name for name in names]  # Spreadsheets run these.
    text = io.StringIO()
    # Every name is quoted: a reader that splits at semicolons or tabs must not find a new cell inside a label.
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow([*counters(names), *inert])
    return text.getvalue().encode()


def csv_rows(block: Floats) -> list[bytes]:
    if np.isfinite(block).all():
        return numbers(block)[2:-2].split(b"],[")
    return [",".join(map(repr, row)).encode() for row in block.tolist()]  # CSV can tell nan, inf and -inf apart.


def csv_pieces(names: Sequence[str], values: Floats) -> Iterator[bytes]:
    yield csv_header(names)
    elements, chains, draws = values.shape
    step = max(1, CHUNK_BYTES // (BYTES_PER_VALUE["csv"] * max(elements, 1)))
    for chain in range(chains if elements else 0):
        for first in range(0, draws, step):
            rows = csv_rows(values[:, chain, first : first + step].T)
            yield b"".join(b"%d,%d,%s\n" % (chain + 1, draw, row) for draw, row in enumerate(rows, first + 1))


WRITERS = {"json": json_pieces, "csv": csv_pieces}

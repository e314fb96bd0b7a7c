"""What the writers share."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO

CHUNK_BYTES = 2**20


def counters(names: Sequence[str]) -> list[str]:
    """Names for the chain's number and the draw's, which no element has."""
    found = ["chain", "draw"]
    while not set(found).isdisjoint(names):
        found = [f".{name}" for name in found]
    return found


def read_back(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, CHUNK_BYTES), b"")

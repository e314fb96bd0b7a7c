"""How long work reports to its caller, and how the caller stops it."""

from collections.abc import Callable
from typing import NamedTuple


class Progress(NamedTuple):
    phase: str  # checking, compiling, warmup, sampling, summarising or done.
    fraction: float


# Called between slices of work, about every 50 ms or more often. An exception from it abandons the work.
Monitor = Callable[[Progress], None]


def unwatched(progress: Progress) -> None:
    """The monitor of a caller that does not care."""

"""What every reader hands on: named cells whose types are not settled yet."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, time

import pyarrow as pa

INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"))  # Spaces of no width, which come along with pasted text.


@dataclass
class Cells:
    names: list[str]
    columns: list[pa.ChunkedArray]
    where: Callable[[int], str]  # A row's place in the file, such as "line 7". May be slow: it is for messages.
    notes: list[str] = field(default_factory=list)
    labels: set[int] = field(default_factory=set)  # Positions of the columns that the file itself declares as text.
    fractions: set[int] = field(default_factory=set)  # Those where it declares numbers, spelt with a decimal point.
    worded: set[int] = field(default_factory=set)  # Those where it declares some numbers as text.
    shapes: dict[int, list[int]] = field(default_factory=dict)  # By position, where a column is not a plain vector.
    delimiter: str | None = None


def spell(value: object, decimal: str | None) -> str | None:
    """A value as a CSV file would hold it, with nothing lost."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return None if value != value else repr(value).removesuffix(".0").replace(".", decimal or ".")
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return str(value).lower() if isinstance(value, bool) else str(value)


def strings(values: Iterable[str | None]) -> pa.ChunkedArray:
    return pa.chunked_array([pa.array(values, pa.string())])


def quoted(text: object) -> str:
    """Part of the user's file, short enough for a message."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")

"""The elements that a plot has room for, with their draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesd.arrays import Floats
from bayesd.elements import Elements
from bayesd.errors import InputError
from bayesd.posterior import Posterior
from bayesd.schemas.results import SummaryRow

SPARE = 12  # More elements than there is room for are read, in case some are constant.


@dataclass(frozen=True)
class Subject:
    element: Elements
    row: SummaryRow
    draws: Floats  # (chains, draws), with NaN for whatever is not finite.
    direction: float | None  # The mean of an angle, whose draws are all within half a turn of it.

    @property
    def name(self) -> str:
        return self.row.name

    @property
    def finite(self) -> Floats:
        return self.draws[~np.isnan(self.draws)]


def subjects(posterior: Posterior, vars: Sequence[str] | None, room: int) -> tuple[list[Subject], int]:
    """The first elements, and how many there are in all. Constants are left out unless they are asked for."""
    parts = posterior.select(vars)
    total = sum(part.offsets.size for part in parts)
    if not total:
        raise InputError("This fit has no unknown quantity to plot. Name what to draw in `vars`.", field="vars")
    if total > room and not vars:  # One long vector should not crowd out the parameters that govern it.
        parts = sorted(parts, key=lambda part: part.offsets.size > room // 2)
    chosen, repeats = _first(parts, room if vars else room + SPARE)
    elements = [Elements(part.variable, offset) for part in chosen for offset in part.offsets[:, None]]
    values, circular = posterior.values_of(chosen), posterior.layout.circular(chosen)
    varies = (values != values[:, :1, :1]).any(axis=(1, 2))
    kept = np.arange(len(values)) if vars or not varies.any() else np.flatnonzero(varies)
    total, kept = total - repeats - (len(values) - kept.size), kept[:room]
    rows = posterior.summary([elements[k].names()[0] for k in kept])
    return [_subject(elements[k], row, values[k], circular[k]) for k, row in zip(kept, rows, strict=True)], total


def _first(parts: Sequence[Elements], count: int) -> tuple[list[Elements], int]:
    """Distinct elements, and how many repeats were met on the way."""
    chosen, seen, repeats = [], set[tuple[str, int]](), 0
    for part in parts:
        first = [(part.variable.name, offset) for offset in part.offsets[: count - len(seen)].tolist()]
        if new := [offset for name, offset in first if (name, offset) not in seen]:
            chosen.append(Elements(part.variable, np.array(new)))
        seen.update(first)
        repeats += len(first) - len(new)
    return chosen, repeats


def _subject(element: Elements, row: SummaryRow, draws: Floats, circular: bool) -> Subject:
    draws = np.where(np.isfinite(draws), draws, np.nan)
    if circular and row.mean is not None:
        return Subject(element, row, around(draws, row.mean), row.mean)
    return Subject(element, row, draws, None)


def around(angles: Floats, direction: float) -> Floats:
    """The same angles, on a circle that is cut opposite `direction`."""
    return (angles - direction + math.pi) % math.tau + direction - math.pi


def estimate(row: SummaryRow) -> str:
    """The median and the interval, with as many digits as tell them apart."""
    if row.median is None or row.lower is None or row.upper is None:
        return "undefined"
    figures = (row.median, row.lower, row.upper)
    if all(figure.is_integer() and abs(figure) < 1e9 for figure in figures):
        return "{:.0f} [{:.0f}, {:.0f}]".format(*figures)
    largest, width = max(map(abs, figures)), row.upper - row.lower
    last = math.floor(math.log10(width / 4 or largest / 100)) - 1  # The power of ten of the last digit.
    if -6 <= last <= 6 and (not row.median or abs(row.median) >= 10.0**last or row.lower < 0 < row.upper):
        style = f"z.{max(-last, 0)}f"
    else:
        style = f".{min(max(math.floor(math.log10(largest)) - last + 1, 3), 15)}g"
    return "{} [{}, {}]".format(*(format(figure, style) for figure in figures))

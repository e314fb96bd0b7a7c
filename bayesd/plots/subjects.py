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
    """The first elements, and how many there are in all."""
    parts = posterior.select(vars)
    total = sum(part.offsets.size for part in parts)
    if not total:
        raise InputError("This fit has no unknown quantity to plot. Name what to draw in `vars`.", field="vars")
    if total > room and not vars:  # One long vector should not crowd out the parameters that govern it.
        parts = sorted(parts, key=lambda part: part.offsets.size > room // 2)
    found: dict[str, Elements] = {}
    chosen = []
    for part in parts:
        first = Elements(part.variable, part.offsets[: room - len(found)])
        new = {name: offset for name, offset in zip(first.names(), first.offsets, strict=True) if name not in found}
        total -= first.offsets.size - len(new)
        found |= {name: Elements(part.variable, np.array([offset])) for name, offset in new.items()}
        chosen += [Elements(part.variable, np.array([*new.values()]))] if new else []
    values, circular = posterior.values_of(chosen), posterior.layout.circular(chosen)
    return [
        _subject(*each) for each in zip(found.values(), posterior.summary([*found]), values, circular, strict=True)
    ], total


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

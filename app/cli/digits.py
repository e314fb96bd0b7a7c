"""Estimates with as many digits as their uncertainty supports."""

import math

from bayesd.schemas.results import SummaryRow

MISSING = "-"
MOST_DIGITS = 15
PLAIN_RANGE = (1e-4, 1e9)  # Outside it, numbers take an exponent.


def last_place(row: SummaryRow) -> int | None:
    """The power of ten of the second digit of the spread. Under heavy tails the interval is the better measure."""
    quarter = row.upper / 4 - row.lower / 4 if row.upper is not None and row.lower is not None else None
    spreads = [spread for spread in (row.sd, quarter) if spread and spread > 0]
    return _exponent(min(spreads)) - 1 if spreads else None


def spell(value: float | None, place: int | None) -> str:
    """Down to the digit for 10**place, but never so that it looks like 0 when it is not."""
    if value is None:
        return MISSING
    if value == 0:
        return "0"
    if place is None:
        return f"{value:.6g}"
    exponent = _exponent(value)
    if exponent < place:
        return f"{value:.1g}" if abs(value) < 1 else spell(value, exponent)
    place = max(place, exponent + 1 - MOST_DIGITS)
    if PLAIN_RANGE[0] <= abs(value) < PLAIN_RANGE[1]:
        return f"{value:.{max(-place, 0)}f}"
    return f"{value:.{exponent - place}e}"


def aligned(cells: list[str]) -> list[str]:
    """Padded on the right, so that their decimal points line up when they are set flush right."""
    tails = [len(cell) - len(cell.partition(".")[0].partition("e")[0]) for cell in cells]
    longest = max(tails, default=0)
    return [cell + " " * (longest - tail) for cell, tail in zip(cells, tails, strict=True)]


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))

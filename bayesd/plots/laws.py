"""The distribution of one number in a form that can be drawn, whether it comes from draws or from a formula."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayesd.answers.loo import array_stats
from bayesd.arrays import Floats
from bayesd.exact.marginals import Continuous, Marginals, Table

TAILS = np.array([0.0005, 0.002, 0.005, 0.01, 0.025])  # What may be left off each end of an axis, least first.
LONGEST_TAIL = 5  # In interquartile ranges.
MOST_ATOMS = 120
SPIKE_SHARE, SPIKE_RATIO = 0.01, 8  # The least share of the draws, and the least multiple of its neighbours' shares.
FEWEST_FOR_CURVE, FEWEST_NEARBY, MOST_FOR_CURVE = 5, 500, 200_000
KERNEL_CELLS = 512

Range = tuple[float, float]
LogDensity = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Span:
    """A stretch of an axis, cut into cells that look equally wide."""

    low: float
    high: float
    log: bool = False
    cells: int = 300

    @cached_property
    def edges(self) -> Floats:
        return (np.geomspace if self.log else np.linspace)(self.low, self.high, self.cells + 1)

    @cached_property
    def points(self) -> Floats:
        return self.edges[:-1] + np.diff(self.edges) / 2

    def straightened(self, x: Floats) -> Floats:
        return np.log(x[x > 0]) if self.log else x


@dataclass(frozen=True)
class Law:
    """Point masses, a continuous part, or both."""

    reach: Range | None = None  # Where nearly all of it lies, if that is known.
    masses: Callable[[Span], Floats] | None = None  # What the continuous part puts in each cell.
    atoms: Floats = field(default_factory=lambda: np.zeros(0))
    chances: Floats = field(default_factory=lambda: np.zeros(0))
    skewed: bool = False  # Only a logarithmic axis would show its shape.
    scaled: bool = False  # Its height means nothing.


def reach_of(quantile: Callable[[Floats], Any]) -> Range:
    """All but the far tails. Heavy tails lose more, so that the body can be seen."""
    lows, highs = np.asarray(quantile(TAILS)), np.asarray(quantile(1 - TAILS))
    first, third = quantile(np.array([0.25, 0.75]))
    longest = LONGEST_TAIL * (third - first) or np.inf
    low = next((low for low in lows if first - low <= longest), lows[-1])
    return float(low), float(next((high for high in highs if high - third <= longest), highs[-1]))


def _with_curve(quantile: Callable[[Floats], Any], masses: Callable[[Span], Floats], **atoms: Any) -> Law:
    low, median, high = quantile(np.array([0.025, 0.5, 0.975]))
    if low > 0 and high > 40 * median:
        reach = np.exp(reach_of(lambda p: np.log(np.clip(quantile(p), 1e-150, 1e150))))
        return Law((reach[0], reach[1]), masses, **atoms, skewed=True)
    return Law(reach_of(quantile), masses, **atoms)


def listed(atoms: Floats, chances: Floats) -> Law:
    running = np.cumsum(chances) / chances.sum()
    reach = reach_of(lambda p: atoms[np.minimum(np.searchsorted(running, p), len(atoms) - 1)])
    return Law(reach, None, atoms, chances)


def known(marginals: Marginals) -> Law | None:
    """Of a single element."""
    if isinstance(marginals, Table):
        atoms, places = np.unique(marginals.values[0], return_inverse=True)
        chances = np.bincount(places, marginals.probabilities[0]) / marginals.probabilities[0].sum()
        return listed(atoms[chances > 0], chances[chances > 0])
    if not isinstance(marginals, Continuous):
        return None

    def quantile(p: Floats) -> Floats:
        return np.array([marginals.quantile(one)[0] for one in p])

    def masses(span: Span) -> Floats:
        below, above = np.array([marginals.tails(edge) for edge in span.edges])[..., 0].T
        return np.asarray(np.where(below[1:] < 0.5, np.diff(below), -np.diff(above)))

    law = _with_curve(quantile, masses)
    return law if law.reach and np.isfinite(law.reach).all() and law.reach[0] < law.reach[1] else None


def from_density(log_density: LogDensity, scaled: bool, reach: Range | None = None) -> Law:
    def masses(span: Span) -> Floats:
        logs = log_density(span.points)
        logs = np.where(np.isfinite(logs), logs, -np.inf)
        return np.asarray(np.nan_to_num(np.exp(logs - logs.max() if scaled else logs) * np.diff(span.edges)))

    return Law(reach, masses, scaled=scaled)


def from_draws(draws: Floats) -> Law:
    """Of at least one finite draw."""
    draws = draws[:: -(-draws.size // MOST_FOR_CURVE)]
    values, counts = np.unique(draws, return_counts=True)
    whole = bool((values == np.round(values)).all())
    if values.size < FEWEST_FOR_CURVE or (values.size <= MOST_ATOMS and (whole or values.size <= draws.size / 20)):
        return listed(values, counts / draws.size)
    neighbours = np.maximum(np.r_[0, counts[:-1]], np.r_[counts[1:], 0])
    spikes = (counts >= SPIKE_SHARE * draws.size) & (counts >= SPIKE_RATIO * neighbours)
    if np.count_nonzero(~spikes) < FEWEST_FOR_CURVE:
        return listed(values, counts / draws.size)
    rest = np.repeat(values[~spikes], counts[~spikes])
    return _with_curve(
        lambda p: np.quantile(rest, p),
        lambda span: _smoothed(span.straightened(rest), span, whole) / draws.size,
        atoms=values[spikes],
        chances=counts[spikes] / draws.size,
    )


def _smoothed(ordered: Floats, span: Span, whole: bool) -> Floats:
    """The number of draws in each cell, by a kernel estimate that is reflected where they stop abruptly.

    Only draws in or near the span count, so that a heavy tail or a vague prior does not set the bandwidth.
    """
    edges = span.straightened(span.edges)
    first, last = np.searchsorted(ordered, edges[[0, -1]] + np.ptp(edges) * np.array([-0.1, 0.1]))
    borrowed = 0 if last - first > ordered.size / 2 else max(FEWEST_NEARBY - (last - first), 0) // 2
    near = ordered[max(first - borrowed, 0) : last + borrowed]
    if near.size < FEWEST_FOR_CURVE or near[0] == near[-1]:
        return np.zeros(span.cells)
    origin, unit = near[0], near[-1] - near[0]
    values, edges = (near - origin) / unit, (edges - origin) / unit
    width = _bandwidth(values, whole)
    # A wall moves out to an edge, since a cell that was part empty would look like a dip.
    start = max(edges[edges <= 0], default=0) if _is_wall(values, width) else -3 * width
    end = min(edges[edges >= 1], default=1) if _is_wall(1 - values, width) else 1 + 3 * width
    _, density, _ = array_stats().kde_linear(values, bw=width, custom_lims=[start, end], grid_len=KERNEL_CELLS)
    running = np.r_[0, np.cumsum(density)] / density.sum()
    below: Floats = np.interp(edges, np.linspace(start, end, running.size), running)
    return near.size * np.diff(below)


def _is_wall(distances: Floats, width: float) -> bool:
    """Whether draws at these distances from their end stop abruptly there, where a tail would thin out."""
    outer, inner = np.histogram(distances, [0, width / 2, width])[0]
    return bool(outer >= 10 and outer >= 0.65 * inner)


def _bandwidth(values: Floats, whole: bool) -> float:
    """Silverman's rule, unless that of Botev, Grotowski and Kroese (2010) finds much finer detail, such as modes.

    The latter would take ties, bounds and poles for detail too. So it sees each value once, and only the middle ones.
    """
    width = 1.15 * (array_stats().bw_silverman(values) or array_stats().bw_scott(values))
    distinct = np.unique(values)
    if not whole and distinct.size >= FEWEST_NEARBY:
        middle = distinct[distinct.size // 12 : -(distinct.size // 12)]
        counts = np.histogram(middle, KERNEL_CELLS)[0]
        # By position, since the grid's range has another name from ArviZ 1 on, where it is also required.
        width = min(width, 1.6 * array_stats().bw_isj(middle, counts, None, np.ptp(middle)))
    return float(max(width, 1 / KERNEL_CELLS))

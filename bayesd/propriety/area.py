"""The area under a one-dimensional log density, or the finding that it has none.

The support is cut into rays that leave an anchor (a bound, zero or a pole) on a log scale. There a power-law tail or
pole is a straight line, whose slope says whether it integrates and gives the area past the last point tried. The
peaks are found before adaptive Gauss-Legendre quadrature starts, so it cannot step over a narrow one.
"""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from bayesd.arrays import Floats

LogDensity = Callable[[Floats], Floats]
FARTHEST = 1e36  # Its eighth power is still finite.
NEAREST = 1e-10  # To an anchor, as a share of it: nearer points have lost too many digits.
SEARCH_STEP, PANEL, TAIL_STEP = 0.05, 1.0, 3.0  # On the log scale.
MOST_PEAKS, ZOOMS, ZOOM_POINTS = 16, 12, 33
MOST_ROUNDS, MOST_PANELS = 45, 4000
RESOLUTION = 1e-12
AIM, TOLERANCE = 1e-11, 1e-6  # Relative errors: of one panel, and of an answer that is given.
NODES, WEIGHTS = np.polynomial.legendre.leggauss(7)


class Area(NamedTuple):
    status: Literal["finite", "improper", "undecided"]
    log: float | None = None
    reason: str = ""


class Ray(NamedTuple):
    anchor: float
    direction: float
    length: float

    def log_density(self, density: LogDensity, u: Floats) -> Floats:
        """Over u, the log of the distance from the anchor. Like a sampler, it takes NaN for no density."""
        x = self.anchor + self.direction * np.exp(u)
        found = density(x.ravel()).reshape(u.shape) + np.log(abs(x - self.anchor))
        return np.where(np.isnan(found), -np.inf, found)

    @property
    def ends(self) -> tuple[float, float]:
        last = math.log(self.length if self.length < math.inf else FARTHEST * max(1, abs(self.anchor) ** 0.5))
        first = math.log(NEAREST * abs(self.anchor)) if self.anchor else min(last, 0) - math.log(FARTHEST)
        return min(first, last - 3 * TAIL_STEP), last


def log_area(density: LogDensity, lower: float, upper: float, landmarks: Floats, may_overflow: bool) -> Area:
    """`landmarks` are points where something may happen, such as the constants of a formula."""
    with np.errstate(all="ignore"):
        landmarks = np.unique(np.append(landmarks, 0.0))
        landmarks = landmarks[(lower < landmarks) & (landmarks < upper)]
        poles = landmarks[(landmarks == 0) | (density(landmarks) == np.inf)] if landmarks.size else landmarks
        landmarks = np.concatenate([landmarks, 0.5 * (landmarks[1:] + landmarks[:-1])])
        parts, doubts = [], []
        for ray in _rays([lower, *poles.tolist(), upper]):
            for found, doubt in _pieces(density, ray, landmarks, may_overflow):
                if found.status == "improper":
                    return found
                parts.append(found)
                doubts.append(doubt)
        whole = float(special.logsumexp([part.log for part in parts if part.log is not None]))
    if whole == -math.inf:
        return Area("undecided", reason="its density is zero or undefined wherever it was tried")
    worst = int(np.argmax(doubts))
    if not doubts[worst] < whole + math.log(TOLERANCE) or not whole < math.inf:
        return Area("undecided", reason=parts[worst].reason)
    return Area("finite", whole)


def _rays(cuts: list[float]) -> Iterator[Ray]:
    for start, end in pairwise(cuts):
        half = 0.5 * end - 0.5 * start
        yield from (Ray(anchor, sign, half) for anchor, sign in ((start, 1), (end, -1)) if math.isfinite(anchor))


def _pieces(density: LogDensity, ray: Ray, landmarks: Floats, may_overflow: bool) -> Iterator[tuple[Area, float]]:
    """The ray's tails and its body, each with the log of its possible error."""

    def height(u: Floats) -> Floats:
        return ray.log_density(density, u)

    first, last = ray.ends
    noise = 1e-9 + 2 * np.finfo(np.float64).eps * abs(ray.anchor) / math.exp(first)
    yield _tail(height(first + TAIL_STEP * np.array([2.0, 1, 0])), noise, f"{ray.anchor:g}")
    marks = np.log(ray.direction * (landmarks - ray.anchor))
    marks = marks[(first < marks) & (marks < last)]
    grid = np.unique(np.concatenate([np.arange(first, last, SEARCH_STEP), [last], marks]))
    heights = height(grid)
    if ray.length == math.inf:
        yield _tail(height(last - TAIL_STEP * np.array([2.0, 1, 0])), 1e-9, f"{ray.direction * math.inf:g}")
        edge = int(np.flatnonzero(heights > -np.inf).max(initial=0))
        if may_overflow and edge < grid.size - 1 and grid[edge] > math.log(100):
            yield Area("undecided", reason="its formula overflows before its density dies away"), float(heights[edge])
    found, error = _integrate(height, _edges(height, grid, heights, marks))
    yield Area("finite", found, "its density is too rough to integrate numerically"), error


def _tail(heights: Floats, noise: float, end: str) -> tuple[Area, float]:
    """What lies past three evenly spaced heights."""
    if heights[2] == -np.inf:
        return Area("finite", -math.inf), -math.inf
    before, fall = (-np.diff(heights) / TAIL_STEP).tolist()
    noise += 1e-14 * abs(heights[2])
    unsure = f"its density falls off towards {end} too slowly to tell"
    if fall <= noise and fall - before <= 0.02 * abs(fall) + noise:
        return Area("improper", reason=f"its integral diverges towards {end}"), math.inf
    if not (fall > noise and before > noise):
        return Area("undecided", reason=unsure), math.inf
    # Were the slope to go on drifting as it does, this is how much the area would change.
    drift = abs(fall - before) / (TAIL_STEP * fall * fall)
    rest = float(heights[2]) - math.log(fall)
    return Area("finite", rest, unsure), rest + float(np.log(drift))


def _edges(height: LogDensity, grid: Floats, heights: Floats, marks: Floats) -> Floats:
    """Of panels, which narrow geometrically towards each peak."""
    padded = np.concatenate([[-np.inf], heights, [-np.inf]])
    peaks = np.flatnonzero((heights > padded[:-2]) & (heights >= padded[2:]))
    peaks = peaks[np.argsort(-heights[peaks], kind="stable")[:MOST_PEAKS]]
    best, reach = grid[peaks], SEARCH_STEP
    for _ in range(ZOOMS if peaks.size else 0):
        tried = np.clip(best[:, None] + reach * np.linspace(-1, 1, ZOOM_POINTS), grid[0], grid[-1])
        found = height(tried)
        best = tried[np.arange(best.size), np.where(found < np.inf, found, -np.inf).argmax(axis=1)]
        reach *= 2 / (ZOOM_POINTS - 1)
    ladder = PANEL * 4.0 ** -np.arange(22)
    around = best[:, None] + np.concatenate([ladder, -ladder])
    edges = np.concatenate([np.arange(grid[0], grid[-1], PANEL), grid[-1:], marks, best, around.ravel()])
    return np.unique(np.clip(edges, grid[0], grid[-1]))


def _integrate(height: LogDensity, edges: Floats) -> tuple[float, float]:
    """The logs of the area and of its error. A panel is halved until its halves agree with it."""

    def panels(starts: Floats, widths: Floats) -> Floats:
        terms = height(starts[:, None] + widths[:, None] * (NODES + 1) / 2) + np.log(widths[:, None] * WEIGHTS / 2)
        return np.asarray(np.logaddexp.reduce(terms, axis=1))

    starts, widths = edges[:-1], np.diff(edges)
    coarse, settled, whole, error = panels(starts, widths), -math.inf, -math.inf, -math.inf
    # A pole that was not foreseen looks smooth to panels as narrow as rounding, so they must hold next to nothing.
    unresolved = float(np.logaddexp.reduce(coarse[widths < RESOLUTION], initial=-np.inf))
    for _ in range(MOST_ROUNDS):
        starts, widths = np.concatenate([starts, starts + widths / 2]), np.tile(widths / 2, 2)
        halves = panels(starts, widths)
        fine = np.logaddexp(*halves.reshape(2, -1))
        whole = float(np.logaddexp.reduce(fine, initial=settled))
        if not math.isfinite(whole):
            return whole, whole
        gaps = abs(np.exp(fine - whole) - np.exp(coarse - whole))
        rough, error = gaps > AIM, whole + float(np.log(gaps.sum()))
        if not 0 < rough.sum() <= MOST_PANELS:
            break
        settled, again = float(np.logaddexp.reduce(fine[~rough], initial=settled)), np.tile(rough, 2)
        starts, widths, coarse = starts[again], widths[again], halves[again]
    return whole, float(np.logaddexp(error, unresolved))

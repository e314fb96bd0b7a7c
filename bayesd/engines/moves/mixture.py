"""A mixture of multivariate t distributions, fitted to draws by splitting them for as long as that pays."""

import math
from typing import NamedTuple

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.jit import jit

MOST_COMPONENTS = 24
FITTED_POINTS = 1000  # Or 20 for each dimension, if that is more.
LARGEST_SPLIT = 50  # Dimensions.
OVERLAP = 0.1  # Nats a point. Touching components share their tails, which a hard split does not count.


class Mixture(NamedTuple):
    shares: Floats  # (components,)
    centres: Floats  # (components, dimension)
    axes: Floats  # (components, dimension, dimension). A point is `centre + whitened @ axes`.
    whiteners: Floats  # The transposed inverses of `axes`.
    log_peaks: Floats  # Each component's log density at its centre, share included.
    freedom: float

    def log_parts(self, points: Floats) -> Floats:
        """The log of each component's share of the density at `points`: (n, components)."""
        parts = np.empty((len(points), len(self.shares)))
        _fill_parts(self.native, np.ascontiguousarray(points), parts)
        return parts

    def log_density(self, points: Floats) -> Floats:
        return log_totals(self.log_parts(points))

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        whitened = rng.standard_normal((count, self.centres.shape[1]))
        whitened *= np.sqrt(self.freedom / rng.chisquare(self.freedom, (count, 1)))
        components = rng.choice(len(self.shares), count, p=self.shares)
        return self.centres[components] + self.along(components, whitened)

    def along(self, components: Integers, vectors: Floats, transposed: bool = False) -> Floats:
        """Each vector times the axes of its component."""
        matrices = self.axes.mT if transposed else self.axes
        if len(matrices) == 1:
            return np.asarray(vectors @ matrices[0])
        result = np.empty(vectors.shape)
        for component, matrix in enumerate(matrices):
            own = np.flatnonzero(components == component)
            result[own] = vectors[own] @ matrix
        return result

    @property
    def native(self) -> "NativeMixture":
        return self.centres, self.whiteners, self.log_peaks, self.freedom


NativeMixture = tuple[Floats, Floats, Floats, float]


def log_totals(parts: Floats) -> Floats:
    """Log-sum-exp over each short row, where SciPy's spends longer checking than adding."""
    columns = np.ascontiguousarray(parts.T)
    peak = columns.max(axis=0)
    return np.asarray(peak + np.log(np.exp(columns - peak).sum(axis=0)))


@jit(fastmath={"reassoc", "contract"})
def log_part(mixture: NativeMixture, component: int, points: Floats, row: int) -> float:
    centres, whiteners, log_peaks, freedom = mixture
    dimension, squares = points.shape[1], 0.0
    for axis in range(dimension):
        whitened = 0.0
        for k in range(dimension):
            whitened += whiteners[component, axis, k] * (points[row, k] - centres[component, k])
        squares += whitened * whitened
    part: float = log_peaks[component] - 0.5 * (freedom + dimension) * math.log(1 + squares / freedom)
    return part


@jit()
def _fill_parts(mixture: NativeMixture, points: Floats, parts: Floats) -> None:
    for row in range(parts.shape[0]):
        for component in range(parts.shape[1]):
            parts[row, component] = log_part(mixture, component, points, row)


def mixture_of(shares: Floats, centres: Floats, axes: Floats) -> Mixture:
    """The degrees of freedom grow with the dimension, since lengths must still match a normal's."""
    dimension = centres.shape[1]
    freedom = 5.0 + dimension
    units = np.abs(axes).max(axis=1, keepdims=True)
    log_volumes = np.linalg.slogdet(axes / units)[1] + np.log(units).sum(axis=(1, 2))
    constant = math.lgamma((freedom + dimension) / 2) - math.lgamma(freedom / 2)
    log_peaks = np.log(shares) - log_volumes + constant - dimension / 2 * math.log(freedom * math.pi)
    whiteners = np.ascontiguousarray(np.linalg.inv(axes / units).mT / units)
    return Mixture(shares, np.ascontiguousarray(centres), axes, whiteners, log_peaks, freedom)


class Cluster:
    """Points, and the normal distribution that fits them."""

    def __init__(self, points: Floats) -> None:
        self.points, self.centre = points, points.mean(axis=0)
        offsets = points - self.centre
        units = np.fmax(np.abs(offsets).max(axis=0), 1e-14 * np.abs(self.centre) + 1e-150)
        self.standardised = offsets / units
        # A QR factor keeps correlations that a covariance matrix would round to 1.
        factor = np.asarray(np.linalg.qr(np.vstack([self.standardised, 1e-11 * np.eye(len(units))]), mode="r"))
        _, lengths, self.directions = np.linalg.svd(factor / math.sqrt(len(points)))
        self.axes: Floats = lengths[:, None] * self.directions * units
        self.score = len(points) * (math.log(len(points)) - float(np.log(lengths).sum() + np.log(units).sum()))

    def halves(self) -> tuple["Cluster", ...]:
        """The best cut across a coordinate or a principal axis (Kittler and Illingworth 1986), if BIC favours it."""
        count, dimension = self.points.shape
        fewest = 16 + 4 * dimension
        if count <= 2 * fewest or dimension > LARGEST_SPLIT:
            return ()
        shadows = np.vstack([self.standardised.T, self.directions @ self.standardised.T])
        ordered, sizes = np.sort(shadows, axis=1), np.arange(1.0, count + 1)
        scores = []
        for side in (ordered, ordered[:, ::-1]):
            side = side - side[:, :1]
            variances = np.cumsum(side * side, axis=1) / sizes - (np.cumsum(side, axis=1) / sizes) ** 2
            relative = np.fmax(variances / np.fmax(variances[:, -1:], 1e-300), 1e-24)
            scores.append((sizes * np.log(sizes / np.sqrt(relative)))[:, fewest - 1 : count - fewest])
        shadow, cut = np.unravel_index((scores[0] + scores[1][:, ::-1]).argmax(), scores[0].shape)
        order = np.argsort(shadows[shadow], kind="stable")
        halves = tuple(Cluster(self.points[part]) for part in np.split(order, [fewest + cut]))
        gain = sum(half.score for half in halves) - self.score + OVERLAP * min(len(half.points) for half in halves)
        return halves if gain > (dimension + 1) * (dimension + 2) / 2 * math.log(count) else ()


def fit_mixture(points: Floats) -> Mixture:
    """Fit to finite `points` (n, dimension)."""
    points = points[:: max(len(points) // max(FITTED_POINTS, 20 * points.shape[1]), 1)]
    pending, done = [Cluster(points)], list[Cluster]()
    while pending:
        cluster = pending.pop(0)
        halves = cluster.halves() if len(pending) + len(done) + 2 <= MOST_COMPONENTS else ()
        pending += halves
        done += [] if halves else [cluster]
    shares = np.array([len(cluster.points) for cluster in done]) / len(points)
    return mixture_of(shares, np.array([c.centre for c in done]), np.array([c.axes for c in done]))

"""Penalised splines in the form of mixed models: free columns, and blocks whose penalty is the identity.

The bases and their scaling follow mgcv (Wood, Generalized Additive Models, 2017), so `sds` means what it does in brms.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement, product

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.distance import cdist

from bayesd.arrays import Floats

MOST_KNOTS = 600  # A thin plate basis over more distinct points than this is built from some of them.
ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Spline:
    """`basis` maps points (rows, dimensions) to columns: `widths[0]` free ones, then each penalised block."""

    basis: Callable[[Floats], Floats]
    widths: list[int]


def _order(dimensions: int) -> int:
    """Of the derivative that a thin plate penalises."""
    return (dimensions + 1) // 2 + 1


def free_polynomials(dimensions: int) -> int:
    return math.comb(_order(dimensions) + dimensions - 1, dimensions)


def _polynomials(x: Floats) -> Floats:
    axes = range(x.shape[1])
    powers = [c for degree in range(_order(len(axes))) for c in combinations_with_replacement(axes, degree)]
    return np.column_stack([x[:, list(chosen)].prod(axis=1) for chosen in powers])


def _radial(x: Floats, knots: Floats) -> Floats:
    """The thin plate's Green's function, for one to three dimensions."""
    r: Floats = cdist(x, knots)
    if x.shape[1] == 2:
        return r * r * np.log(np.where(r > 0, r, 1)) / (8 * math.pi)
    return r * r * r / (12 if x.shape[1] == 1 else -96 * math.pi)


def thin_plate(points: Floats, size: int) -> Spline:
    """The best basis of this size (Wood, Thin plate regression splines, 2003)."""
    shift, knots = points.mean(axis=0), np.unique(points, axis=0)
    if len(knots) > MOST_KNOTS:
        knots = knots[np.linspace(0, len(knots) - 1, MOST_KNOTS).round().astype(np.intp)]
    knots = knots - shift
    values, vectors = np.linalg.eigh(_radial(knots, knots))
    kept = np.sort(np.argsort(-np.abs(values))[:size])
    values, vectors = values[kept], vectors[:, kept]
    free = free_polynomials(points.shape[1])
    allowed = np.linalg.qr(vectors.T @ _polynomials(knots), mode="complete")[0][:, free:]
    weights = vectors @ allowed

    def raw(x: Floats) -> Floats:
        parts = np.array_split(x - shift, len(x) // ROWS_AT_ONCE + 1)
        return np.vstack([np.hstack([_polynomials(part), _radial(part, knots) @ weights]) for part in parts])

    fitted = raw(points)
    norms = np.sqrt(np.square(fitted).mean(axis=0))
    norms[norms == 0] = 1
    penalty = (allowed.T * values) @ allowed / np.outer(norms[free:], norms[free:])
    rotation = np.eye(size)
    rotation[free:, free:] = _whitening(penalty / _strength(penalty, fitted / norms), 0)
    return Spline(lambda x: raw(x) / norms @ rotation, [free, size - free])


def _strength(penalty: Floats, columns: Floats) -> float:
    """mgcv divides a penalty by this."""
    return float(np.linalg.norm(penalty, 1) / np.linalg.norm(columns, np.inf) ** 2)


def _whitening(penalty: Floats, free: int) -> Floats:
    """The combinations of columns whose penalty is the identity, the smoothest last."""
    values, vectors = np.linalg.eigh(penalty)
    return np.asarray((vectors[:, free:] / np.sqrt(values[free:]))[:, ::-1])


def cubic(points: Floats, size: int, cyclic: bool = False) -> Spline:
    """Natural or periodic, with knots spread evenly through the distinct values."""
    knots = np.quantile(np.unique(points), np.linspace(0, 1, size))
    heights = np.eye(size - 1)[np.arange(size) % (size - 1)] if cyclic else np.eye(size)
    curve = CubicSpline(knots, heights, bc_type="periodic" if cyclic else "natural")

    def raw(x: Floats) -> Floats:
        inside = x[:, 0] if cyclic else np.clip(x[:, 0], knots[0], knots[-1])  # Straight beyond the ends.
        return np.asarray(curve(inside) + curve(inside, 1) * (x - inside[:, None]))

    # Second derivatives are straight between knots, so Simpson's rule integrates their products exactly.
    gaps = np.diff(knots)
    rule = ((knots[:-1], gaps / 6), (knots[:-1] + gaps / 2, 4 * gaps / 6), (knots[1:], gaps / 6))
    penalty = np.sum([(curve(at, 2).T * weight) @ curve(at, 2) for at, weight in rule], axis=0)
    free, centre, spread = 1 if cyclic else 2, points.mean(), points.std()
    rotation = _whitening(penalty / _strength(penalty, raw(points)), free)

    def basis(x: Floats) -> Floats:
        return np.hstack([_polynomials((x - centre) / spread)[:, :free], raw(x) @ rotation])

    return Spline(basis, [free, rotation.shape[1]])


def tensor_product(points: Floats, margins: Sequence[Spline]) -> Spline:
    """Each product of the margins' free and penalised parts is a block (Wood, Scheipl and Faraway, 2013)."""

    def parts(x: Floats) -> list[list[Floats]]:
        return [np.split(margin.basis(x[:, [k]]), margin.widths[:1], axis=1) for k, margin in enumerate(margins)]

    # Within a margin, the penalised part is made orthogonal to the free part, and each gets a mean square of 1.
    overlaps = [np.linalg.lstsq(free, rough)[0] for free, rough in parts(points)]

    def apart(x: Floats) -> list[list[Floats]]:
        return [[free, rough - free @ overlap] for (free, rough), overlap in zip(parts(x), overlaps, strict=True)]

    sizes = [[np.sqrt(np.square(part).mean()) for part in margin] for margin in apart(points)]

    def blocks(x: Floats) -> list[Floats]:
        scaled = [[p / s for p, s in zip(*margin, strict=True)] for margin in zip(apart(x), sizes, strict=True)]
        free, *rough = (reduce(_row_products, chosen) for chosen in product(*scaled))
        return [free, *rough[::-1]]

    fitted = blocks(points)
    widths = [block.shape[1] for block in fitted]
    scale = np.repeat([1, 1 / np.linalg.norm(np.hstack(fitted), np.inf)], [widths[0], sum(widths[1:])])
    return Spline(lambda x: np.hstack(blocks(x)) * scale, widths)


def _row_products(a: Floats, b: Floats) -> Floats:
    return (a[:, :, None] * b[:, None, :]).reshape(len(a), -1)


def centred(spline: Spline, points: Floats) -> Spline:
    """Without its constant, and adding up to zero over the points."""
    means = spline.basis(points).mean(axis=0)
    return Spline(lambda x: (spline.basis(x) - means)[:, 1:], [spline.widths[0] - 1, *spline.widths[1:]])

"""Proposals that draw some rows of A afresh, on the ridge of the posterior, given the other rows.

The likelihood ignores the length of a row, and is near its peak where the rows are orthogonal under the residuals'
covariance. So each new row is a direction that is nearly orthogonal to the rows before it, scaled to match its fixed
elements. Two new rows can turn through any angle in their plane, however thin the ridge, and can swap their parts.

A direction is that of a normal vector z: the angular central Gaussian of Tyler (1987). On the scale of A that is a
Cauchy distribution, so its tails cover those of the priors.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.ir.evaluate import constant
from bayesd.ir.expr import ONE, ZERO
from bayesd.jit import jit
from bayesd.systems.svar.structure import Structure

SHARPER = 1.5  # Precisions are scaled by this, since a Cauchy distribution is wider than the normal of its scale.
VAGUE = 4.0  # A prior this many times wider than the data's own scale gets a component of its own.
MOST_STRETCH = 1e6  # Past it, a Cholesky factor of the precision would have no digits.

_kernel = jit(fastmath={"contract"}, _nrt=False)


class Ridge(NamedTuple):
    """The first axis is the row of A. Its z has `sizes[i]` coordinates, and matrices are padded to n by n."""

    sizes: Integers
    to_row: Floats  # z -> the row, up to its scale.
    to_z: Floats  # And back.
    units: Floats  # The scale is `units[i] @ z`.
    to_white: Floats  # z -> the row, in coordinates where the residuals are uncorrelated. It keeps lengths.
    components: Integers  # z is an even mixture of one or two normal distributions.
    precisions: Floats  # (n, 2, n, n): theirs, from the priors alone.
    weight: float  # Of the data: the precision of the cosine between two rows.


def suits(structure: Structure) -> bool:
    """Every row needs a fixed element that sets its scale, and every prior must be a proper density."""
    priors = [prior.distribution for prior in structure.free.values()]
    scaled = np.nan_to_num(structure.fixed).any(axis=1).all()
    return bool(scaled) and all(prior.proper and prior.support.kind == "interval" for prior in priors)


def ridge_of(structure: Structure, whitener: Floats, observations: int) -> Ridge:
    """`whitener` is a square root of the residuals' covariance."""
    n, sizes = structure.size, 1 + np.isnan(structure.fixed).sum(axis=1)
    to_row, to_z, to_white = np.zeros((3, n, n, n))
    units, components, precisions = np.zeros((n, n)), np.ones(n, np.int64), np.zeros((n, 2, n, n))
    for i, (fixed, size) in enumerate(zip(structure.fixed, sizes, strict=True)):
        free = np.flatnonzero(np.isnan(fixed))
        span = np.column_stack([np.nan_to_num(fixed), np.eye(n)[:, free]])
        to_white[i, :, :size], triangle = np.linalg.qr(whitener @ span)
        to_span = np.linalg.inv(triangle)
        to_row[i, :, :size], to_z[i], units[i, :size] = span @ to_span, to_white[i].T @ whitener, to_span[0]
        guesses = [structure.free[i, j].distribution.centre() or (ZERO, ONE) for j in free.tolist()]
        centres, spreads = (np.array([constant(guess[side]) for guess in guesses]) for side in (0, 1))
        own = _prior_precisions(triangle, to_span, centres, spreads)
        components[i], precisions[i, : len(own), :size, :size] = len(own), own
    return Ridge(sizes, to_row, to_z, units, to_white, components, precisions, SHARPER * observations)


def _prior_precisions(to_z: Floats, to_span: Floats, centres: Floats, spreads: Floats) -> list[Floats]:
    """`to_span` gives a row's scale and its free elements times that scale, and `to_z` is its inverse.

    The first precision narrows the uniform distribution of directions to the priors. Vague priors need the opposite as
    well: most of their mass is in the few directions where the fixed elements count for almost nothing.
    """
    length = np.linalg.norm(to_z @ [1, *centres])
    to_span = to_span * length  # For a z of unit length at the priors' centre, the scale is then 1.
    misses = math.sqrt(SHARPER) * (to_span[1:] - np.outer(centres, to_span[0])) / spreads[:, None]
    narrowed = np.eye(len(to_z)) + misses.T @ misses
    if not np.isfinite(misses).all() or not (spreads * np.linalg.norm(to_z[:, 1:], axis=0) > VAGUE * length).any():
        return [narrowed]
    _, stretches, axes = np.linalg.svd(np.vstack([to_span[0], misses]))
    return [narrowed, axes.T * np.fmin(stretches / stretches[-1], MOST_STRETCH) ** 2 @ axes]


def log_proposal(ridge: Ridge, points: Floats, order: Integers, kept: int, rng: np.random.Generator | None) -> Floats:
    """The log density, up to a constant, of the rows `order[kept:]` of each A in `points`, given the others.

    With a generator, those rows are first overwritten by a draw.
    """
    count, n, _ = points.shape
    normals = rng.standard_normal((count, n - kept, n + 1)) if rng else np.empty((0, 0, 0))
    log_densities = np.zeros(count)
    _visit_rows(ridge[:], points, order, kept, normals, np.empty((4, n, n)), np.empty(n), log_densities)
    return log_densities


def precompile() -> None:
    one, stack = np.ones(1, np.int64), np.ones((1, 1, 1))
    log_proposal(Ridge(one, stack, stack, stack[0], stack, one, stack[None], 1.0), stack, one - 1, 0, None)


@_kernel
def _visit_rows(
    ridge: tuple[Integers, Floats, Floats, Floats, Floats, Integers, Floats, float],
    points: Floats,
    order: Integers,
    kept: int,
    normals: Floats,
    scratch: Floats,
    z: Floats,
    log_densities: Floats,
) -> None:
    """`log_proposal`. The last of a row's `normals` chooses its component. `scratch` and `z` are overwritten."""
    sizes, to_row, to_z, units, to_white, components, precisions, weight = ridge
    n, roots, directions, cosines = len(order), scratch[:2], scratch[2], scratch[3]
    for point in range(len(points)):
        for place in range(n):
            i = order[place]
            size, row = sizes[i], points[point, i]
            if place >= kept:
                _sum_cosines(to_white[i], directions[:place], size, z, cosines)
                for part in range(components[i]):
                    # A cosine is a product over z's length, which is first guessed, and then taken from that guess.
                    length = _factorise(precisions[i, part], cosines, weight, size, z, roots[part])
                    _factorise(precisions[i, part], cosines, weight / length, size, z, roots[part])
                if len(normals):
                    noise = normals[point, place - kept]
                    _draw(roots[components[i] - 1 if noise[n] > 0 else 0], noise, units[i], size, z)
                    _multiply(to_row[i], z, size, row)
            _multiply(to_z[i], row, n, z)
            if place >= kept:
                log_densities[point] += _log_density(roots[: components[i]], z, size)
            length = 0.0
            for a in range(size):
                length += z[a] * z[a]
            for a in range(size):
                z[a] /= math.sqrt(length)
            _multiply(to_white[i], z, size, directions[place])


@_kernel
def _multiply(matrix: Floats, vector: Floats, size: int, product: Floats) -> None:
    """Of the first `size` columns."""
    for k in range(len(product)):
        total = 0.0
        for a in range(size):
            total += matrix[k, a] * vector[a]
        product[k] = total


@_kernel
def _sum_cosines(to_white: Floats, directions: Floats, size: int, scratch: Floats, cosines: Floats) -> None:
    """Overwrites the lower triangle of `cosines`: for a unit z, the quadratic form of its squared cosines."""
    for a in range(size):
        for b in range(a + 1):
            cosines[a, b] = 0.0
    for before in range(len(directions)):
        for a in range(size):
            scratch[a] = 0.0
            for k in range(len(to_white)):
                scratch[a] += to_white[k, a] * directions[before, k]
            for b in range(a + 1):
                cosines[a, b] += scratch[a] * scratch[b]


@_kernel
def _factorise(prior: Floats, cosines: Floats, weight: float, size: int, scratch: Floats, root: Floats) -> float:
    """Overwrites `root` with the Cholesky factor of z's precision, and returns z's expected squared length."""
    for a in range(size):
        for b in range(a + 1):
            rest = prior[a, b] + weight * cosines[a, b]
            for k in range(b):
                rest -= root[a, k] * root[b, k]
            root[a, b] = math.sqrt(rest) if a == b else rest / root[b, b]
    length = 0.0
    for a in range(size):
        for b in range(a, size):
            rest = 1.0 if a == b else 0.0
            for k in range(a, b):
                rest -= root[b, k] * scratch[k]
            scratch[b] = rest / root[b, b]
            length += scratch[b] * scratch[b]
    return length


@_kernel
def _draw(root: Floats, normals: Floats, unit: Floats, size: int, z: Floats) -> None:
    """Overwrites `z` with a draw, at the length that gives the fixed elements their values."""
    scale = 0.0
    for a in range(size - 1, -1, -1):
        rest = normals[a]
        for b in range(a + 1, size):
            rest -= root[b, a] * z[b]
        z[a] = rest / root[a, a]
        scale += unit[a] * z[a]
    for a in range(size):
        z[a] /= scale


@_kernel
def _log_density(roots: Floats, z: Floats, size: int) -> float:
    """Of the free elements, if `z` has the length that `_draw` gives it."""
    total = 0.0
    for part in range(len(roots)):
        distance, density = 0.0, 1.0
        for a in range(size):
            along = 0.0
            for b in range(a, size):
                along += roots[part, b, a] * z[b]
            distance += along * along
        for a in range(size):
            density *= roots[part, a, a] / math.sqrt(distance)
        total += density
    return math.log(total)

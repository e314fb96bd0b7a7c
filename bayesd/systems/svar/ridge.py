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
from bayesd.jit import jit
from bayesd.systems.svar.structure import Structure

SHARPER = 1.5  # Precisions are scaled by this, since a Cauchy distribution is wider than the normal of its scale.


class Ridge(NamedTuple):
    """Row i's z has `sizes[i]` coordinates. Each stack has a matrix for each row, padded to n by n."""

    sizes: Integers
    to_row: Floats  # z -> the row, up to its scale.
    to_z: Floats  # And back.
    units: Floats  # (n, n): the scale of row i is `units[i] @ z`.
    to_white: Floats  # z -> the row, in coordinates where the residuals are uncorrelated. It keeps lengths.
    precisions: Floats  # Of z, from the priors alone.
    weight: float  # Of the data: the precision of the cosine between two rows.


def suits(structure: Structure) -> bool:
    """Every row needs a fixed element that sets its scale, and every prior must be a proper density."""
    priors = [prior.distribution for prior in structure.free.values()]
    scaled = np.nan_to_num(structure.fixed).any(axis=1).all()
    return bool(scaled) and all(prior.proper and prior.support.kind == "interval" for prior in priors)


def ridge_of(structure: Structure, whitener: Floats, observations: int) -> Ridge:
    """`whitener` is a square root of the residuals' covariance."""
    n = structure.size
    sizes, units = 1 + np.isnan(structure.fixed).sum(axis=1), np.zeros((n, n))
    to_row, to_z, to_white, precisions = np.zeros((4, n, n, n))
    for i, (fixed, size) in enumerate(zip(structure.fixed, sizes, strict=True)):
        free = np.flatnonzero(np.isnan(fixed))
        span = np.column_stack([np.nan_to_num(fixed), np.eye(n)[:, free]])
        to_white[i, :, :size], triangle = np.linalg.qr(whitener @ span)
        to_span = np.linalg.inv(triangle)
        to_row[i, :, :size], to_z[i], units[i, :size] = span @ to_span, to_white[i].T @ whitener, to_span[0]
        guesses = (structure.free[i, j].distribution.centre() for j in free.tolist())
        centres, spreads = np.reshape(
            [[*map(constant, guess)] if guess else (0, np.inf) for guess in guesses], (-1, 2)
        ).T
        # For a z of unit length, each of these gives an element's distance from its prior's centre, in spreads.
        misses = (
            (to_span[1:] - np.outer(centres, to_span[0])) / spreads[:, None] * np.linalg.norm(triangle @ [1, *centres])
        )
        precisions[i, :size, :size] = np.eye(size) + SHARPER * misses.T @ misses
    return Ridge(sizes, to_row, to_z, units, to_white, precisions, SHARPER * observations)


def precompile() -> None:
    stacks = np.ones((1, 1, 1))
    ridge = Ridge(np.ones(1, np.int64), stacks, stacks, stacks[0], stacks, stacks, 1.0)
    log_proposal(ridge, np.ones((1, 1, 1)), np.zeros(1, np.int64), 0, None)


def log_proposal(ridge: Ridge, points: Floats, order: Integers, kept: int, rng: np.random.Generator | None) -> Floats:
    """The log density, up to a constant, of the rows `order[kept:]` of each A in `points`, given the others.

    With a generator, those rows are first overwritten by a draw.
    """
    count, n, _ = points.shape
    normals = rng.standard_normal((count, n - kept, n)) if rng else np.empty((0, 0, 0))
    log_densities = np.zeros(count)
    _visit_rows(tuple(ridge), points, order, kept, normals, np.empty((3, n, n)), np.empty((2, n)), log_densities)
    return log_densities


@jit(fastmath={"contract"}, _nrt=False)
def _visit_rows(
    ridge: tuple[Integers, Floats, Floats, Floats, Floats, Floats, float],
    points: Floats,
    order: Integers,
    kept: int,
    normals: Floats,
    matrices: Floats,
    vectors: Floats,
    log_densities: Floats,
) -> None:
    """`log_proposal`, with `matrices` and `vectors` as scratch."""
    sizes, to_row, to_z, units, to_white, precisions, weight = ridge
    n, directions, cosines, root, z, other = len(order), matrices[0], matrices[1], matrices[2], vectors[0], vectors[1]
    for point in range(len(points)):
        for place in range(n):
            i = order[place]
            size = sizes[i]
            if place >= kept:
                # z @ cosines @ z is the sum of its squared cosines with the rows before, times its squared length.
                for a in range(size):
                    for b in range(a + 1):
                        cosines[a, b] = 0.0
                for before in range(place):
                    for a in range(size):
                        other[a] = 0.0
                        for k in range(n):
                            other[a] += to_white[i, k, a] * directions[before, k]
                        for b in range(a + 1):
                            cosines[a, b] += other[a] * other[b]
                # That length is first guessed, and then taken from the distribution that the guess gives.
                length = _factorise(precisions, i, cosines, weight, size, root, other)
                _factorise(precisions, i, cosines, weight / length, size, root, other)
                if len(normals):
                    scale = 0.0
                    for a in range(size - 1, -1, -1):
                        z[a] = normals[point, place - kept, a]
                        for b in range(a + 1, size):
                            z[a] -= root[b, a] * z[b]
                        z[a] /= root[a, a]
                        scale += units[i, a] * z[a]
                    for k in range(n):
                        points[point, i, k] = 0.0
                        for a in range(size):
                            points[point, i, k] += to_row[i, k, a] * z[a] / scale
            length = 0.0
            for a in range(size):
                z[a] = 0.0
                for k in range(n):
                    z[a] += to_z[i, a, k] * points[point, i, k]
                length += z[a] * z[a]
            for k in range(n):
                directions[place, k] = 0.0
                for a in range(size):
                    directions[place, k] += to_white[i, k, a] * z[a]
                directions[place, k] /= math.sqrt(length)
            if place >= kept:
                volume, distance = 1.0, 0.0
                for a in range(size):
                    along = 0.0
                    for b in range(a, size):
                        along += root[b, a] * z[b]
                    volume, distance = volume * root[a, a], distance + along * along
                log_densities[point] += math.log(volume) - 0.5 * size * math.log(distance)


@jit(fastmath={"contract"}, _nrt=False)
def _factorise(
    precisions: Floats, i: int, cosines: Floats, weight: float, size: int, root: Floats, column: Floats
) -> float:
    """Overwrites `root` with the Cholesky factor of z's precision, and returns z's expected squared length."""
    for a in range(size):
        for b in range(a + 1):
            rest = precisions[i, a, b] + weight * cosines[a, b]
            for k in range(b):
                rest -= root[a, k] * root[b, k]
            root[a, b] = math.sqrt(rest) if a == b else rest / root[b, b]
    length = 0.0
    for a in range(size):
        for b in range(a, size):
            rest = 1.0 if a == b else 0.0
            for k in range(a, b):
                rest -= root[b, k] * column[k]
            column[b] = rest / root[b, b]
            length += column[b] * column[b]
    return length

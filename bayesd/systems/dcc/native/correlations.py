"""Standardised residuals -> the matrices Q and each row's density, and the way back for the gradient.

The recursion is that of Cappiello, Engle and Sheppard (2006). `dynamics` has the rows a, b and g in one column, or A, B
and G in a column for each series. A symmetric matrix is held as its lower triangle, row by row.
"""

import math

from bayesd.arrays import Floats
from bayesd.systems.dcc.native.recursion import decay, kernel

BLOCK = 256  # Rows whose matrices are inverted together, within the cache.


@kernel
def _pair(i: int, j: int) -> int:
    return max(i, j) * (max(i, j) + 1) // 2 + min(i, j)


@kernel
def _weight(diagonal: Floats, i: int, j: int) -> float:
    weight: float = diagonal[0] if len(diagonal) == 1 else diagonal[i] * diagonal[j]
    return weight


@kernel
def recur(z: Floats, dynamics: Floats, moments: Floats, q: Floats) -> None:
    """Overwrites `q` (pairs, rows), from the start Q = Qbar and z = 0."""
    for i in range(len(z)):
        for j in range(i + 1):
            a, b, g = _weight(dynamics[0], i, j), _weight(dynamics[1], i, j), _weight(dynamics[2], i, j)
            intercept, path = (1 - a - b) * moments[0, i, j] - g * moments[1, i, j], q[_pair(i, j)]
            path[0] = intercept + b * moments[0, i, j]
            for t in range(len(path) - 1):
                path[t + 1] = intercept + a * z[i, t] * z[j, t] + g * min(z[i, t], 0.0) * min(z[j, t], 0.0)
            decay(path, b, False)


@kernel
def _invert(matrices: Floats, count: int, columns: Floats, ratios: Floats, determinants: Floats) -> None:
    """The sweep operator (Goodnight 1979) turns each matrix into minus its inverse, and multiplies `determinants` by
    its determinant, or by NaN if it is not positive definite."""
    series = len(columns)
    for k in range(series):
        pivot = matrices[_pair(k, k)]
        for t in range(count):
            determinants[t] *= pivot[t] if pivot[t] > 0 else math.nan
            pivot[t] = -1 / pivot[t]
        for i in range(series):
            if i == k:
                continue
            edge = matrices[_pair(i, k)]
            for t in range(count):
                columns[i, t] = edge[t]
                ratios[t] = edge[t] = -edge[t] * pivot[t]
            for j in range(i + 1):
                if j != k:
                    inner = matrices[_pair(i, j)]
                    for t in range(count):
                        inner[t] -= ratios[t] * columns[j, t]


@kernel
def score(paths: Floats, q: Floats, nu: float, scratch: Floats, densities: Floats, d_z: Floats, d_q: Floats) -> float:
    """Overwrites each row's log density, without its constant, and its derivatives. Returns the derivative by `nu`.

    With u = z * sqrt(diag(Q)), the squared distance is u' Q^-1 u, so the correlation matrix is never formed.
    `scratch` is (pairs + 3 series + 3, BLOCK). An infinite `nu` gives the normal density.
    """
    _, series, rows = paths.shape
    inverse, vectors = scratch[: len(q)], scratch[len(q) :]
    roots, u, solved = vectors[:series], vectors[series : 2 * series], vectors[2 * series : 3 * series]
    determinants, distances, weights = vectors[-3], vectors[-2], vectors[-1]
    level, d_nu = 0.0, 0.0
    for i in range(series):  # Variances count relative to the first, or their product could underflow.
        level += math.log(paths[1, i, 0])
    for block in range((rows + BLOCK - 1) // BLOCK):
        start = block * BLOCK
        count = min(BLOCK, rows - start)
        for pair in range(len(q)):
            path = q[pair][start:]
            for t in range(count):
                inverse[pair, t] = path[t]
        for t in range(count):
            determinants[t], distances[t], weights[t] = 1.0, 0.0, 1.0
        for i in range(series):
            diagonal, h, z, unit = inverse[_pair(i, i)], paths[1, i][start:], paths[2, i][start:], paths[1, i, 0]
            for t in range(count):
                roots[i, t] = math.sqrt(diagonal[t])
                u[i, t] = z[t] * roots[i, t]
                determinants[t] *= h[t] / (unit * diagonal[t])
        _invert(inverse, count, solved, densities[start:], determinants)
        for i in range(series):
            for t in range(count):
                solved[i, t] = 0.0
            for j in range(series):
                entry = inverse[_pair(i, j)]
                for t in range(count):
                    solved[i, t] -= entry[t] * u[j, t]
            for t in range(count):
                distances[t] += solved[i, t] * u[i, t]
        density = densities[start:]
        for t in range(count):
            density[t] = -0.5 * (level + math.log(determinants[t]))
            if nu == math.inf:
                density[t] -= 0.5 * distances[t]
            else:
                spread = math.log1p(distances[t] / (nu - 2))
                weights[t] = (nu + series) / (nu - 2 + distances[t])
                density[t] -= 0.5 * (nu + series) * spread
                d_nu += 0.5 * (weights[t] * distances[t] / (nu - 2) - spread)
        for i in range(series):
            for j in range(i + 1):
                entry, slope = inverse[_pair(i, j)], d_q[_pair(i, j)][start:]
                for t in range(count):
                    slope[t] = entry[t] + weights[t] * solved[i, t] * solved[j, t]
            slope, diagonal, d_residual = d_q[_pair(i, i)][start:], q[_pair(i, i)][start:], d_z[i][start:]
            for t in range(count):
                pull = weights[t] * solved[i, t]
                slope[t] = 0.5 * (slope[t] + (1 - pull * u[i, t]) / diagonal[t])
                d_residual[t] = -pull * roots[i, t]
    return d_nu


@kernel
def recur_backwards(
    z: Floats,
    dynamics: Floats,
    moments: Floats,
    q: Floats,
    d_q: Floats,
    d_z: Floats,
    d_dynamics: Floats,
    d_moments: Floats,
) -> None:
    """Adds to `d_z`, `d_dynamics` and the lower triangles of `d_moments`. `d_q` is used up."""
    series, rows = z.shape
    for i in range(series):
        for j in range(i + 1):
            a, b, g = _weight(dynamics[0], i, j), _weight(dynamics[1], i, j), _weight(dynamics[2], i, j)
            path, slope = q[_pair(i, j)], d_q[_pair(i, j)]
            decay(slope, b, True)
            total, d_a, d_b, d_g = slope[0], 0.0, slope[0] * moments[0, i, j], 0.0
            for t in range(rows - 1):
                later = slope[t + 1]
                total += later
                d_a += later * z[i, t] * z[j, t]
                d_b += later * path[t]
                d_g += later * min(z[i, t], 0.0) * min(z[j, t], 0.0)
            d_moments[0, i, j] += (1 - a - b) * total + b * slope[0]
            d_moments[1, i, j] -= g * total
            d_weights = d_a - total * moments[0, i, j], d_b - total * moments[0, i, j], d_g - total * moments[1, i, j]
            for own, other in ((i, j), (j, i)):
                for t in range(rows - 1):
                    fall = g * min(z[other, t], 0.0)
                    d_z[own, t] += slope[t + 1] * (a * z[other, t] + (fall if z[own, t] < 0 else 0.0))
                for term in range(3):
                    if dynamics.shape[1] == 1:
                        d_dynamics[term, 0] += 0.5 * d_weights[term]
                    else:
                        d_dynamics[term, own] += d_weights[term] * dynamics[term, other]

"""Integrating a weighted sum of squares of affine functions: the linear algebra of conjugate regression.

With rows r = offset + A x, the density exp(-|r|² / 2) is normal in x with precision A'A (Gelman et al. 2013, chapter
14). Unknowns that no row ties together are factorised apart, so many small regressions stay cheap.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.exact.solution import NotExact

LARGEST_BLOCK = 2000
MOST_FACTOR_VALUES = 20_000_000
MOST_SPARSE_PRODUCTS = 1_000_000_000
SMALL_DESIGN = 50_000  # Values. SciPy's sparse matrices take longer to set up than this takes to multiply out.
MOST_INFLATION = 1e9  # Of a variance by collinearity. Rounding errors grow in proportion, and stay below 1e-6.


class Design(NamedTuple):
    """The entries of A that are not zero, which add up where they coincide, and each row's offset."""

    rows: Integers
    columns: Integers
    values: Floats
    offsets: Floats


class Gaussian:
    def __init__(self, design: Design, size: int) -> None:
        matrix = _matrix(design, size)
        self.variance, self.log_determinant = np.empty(size), 0.0  # The determinant is that of the precision.
        self._roots: list[tuple[Integers, Floats]] = []  # Blocks of one size: members, and R with covariance R R'.
        for members, precision in _blocks(matrix.T @ matrix):
            self._factorise(members, precision)
        self.mean, self.residuals = np.zeros(size), design.offsets
        for _ in range(2):  # The second pass recovers what the normal equations lose (Björck 1996, section 2.9).
            slope = matrix.T @ self.residuals
            for members, root in self._roots:
                self.mean[members] -= (root @ (root.swapaxes(1, 2) @ slope[members][..., None]))[..., 0]
            self.residuals = design.offsets + matrix @ self.mean

    def _factorise(self, members: Integers, precision: Floats) -> None:
        units = np.sqrt(np.diagonal(precision, axis1=1, axis2=2))
        try:
            factor = np.linalg.cholesky(precision / units[:, :, None] / units[:, None, :])
            root = np.linalg.inv(factor).swapaxes(1, 2)
        except np.linalg.LinAlgError:
            factor = root = np.full(precision.shape, np.nan)
        inflation = np.square(root).sum(axis=2)
        if not (inflation < MOST_INFLATION).all():
            raise NotExact("the data and priors leave some combination of the coefficients all but undetermined")
        self.variance[members] = inflation / units**2
        self.log_determinant += 2 * float(np.log(units * np.diagonal(factor, axis1=1, axis2=2)).sum())
        self._roots.append((members, root / units[:, :, None]))

    def deviations(self, rng: np.random.Generator, count: int) -> Floats:
        """Draws less the mean, (size, count)."""
        drawn = np.empty((self.mean.size, count))
        for members, root in self._roots:
            noise = rng.standard_normal((*members.shape, count))
            drawn[members] = root * noise if members.shape[1] == 1 else root @ noise
        return drawn


def _matrix(design: Design, size: int) -> Any:
    rows, columns, values, offsets = design
    if size <= LARGEST_BLOCK and offsets.size * size <= max(4 * values.size, SMALL_DESIGN):
        return np.bincount(rows * size + columns, values, offsets.size * size).reshape(offsets.size, size)
    from scipy import sparse  # Few models come this way, and the import is slow.

    matrix = sparse.csr_array((values, (rows, columns)), shape=(offsets.size, size))
    widths = np.diff(matrix.indptr).astype(np.float64)
    if widths.max(initial=0) > LARGEST_BLOCK or widths @ widths > MOST_SPARSE_PRODUCTS:
        raise _too_large()
    return matrix


def _too_large() -> NotExact:
    return NotExact("too many of its coefficients depend on one another to factorise their covariance")


def _blocks(precision: Any) -> Iterator[tuple[Integers, Floats]]:
    """For each size of independent block, the members (blocks, size) and their precisions (blocks, size, size)."""
    if isinstance(precision, np.ndarray):
        yield np.arange(len(precision))[None], precision[None]
        return
    from scipy.sparse.csgraph import connected_components

    block = connected_components(precision, directed=False)[1]
    sizes, entries = np.bincount(block)[block], precision.tocoo()
    if sizes.max() > LARGEST_BLOCK or sizes.sum() > MOST_FACTOR_VALUES:
        raise _too_large()
    order, place = np.argsort(block, kind="stable"), np.empty(block.size, np.int64)
    for size in np.unique(sizes).tolist():
        members, own = order[sizes[order] == size], sizes[entries.row] == size
        place[members] = np.arange(members.size)
        stacked = np.zeros((members.size, size))
        stacked[place[entries.row[own]], place[entries.col[own]] % size] = entries.data[own]
        yield members.reshape(-1, size), stacked.reshape(-1, size, size)

"""The solution of a stack, taken apart into the solutions that its items would have had alone."""

from collections.abc import Iterator
from copy import copy

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.exact.conjugate import Conjugate
from bayesd.exact.gaussian import Gaussian


def split(stack: Conjugate, like: Conjugate, count: int) -> Iterator[Conjugate]:
    """Each is `like` with one item's figures, and is good only for drawing."""
    stacked = {array.name: unknown.numbers.reshape(count, -1) for array, unknown in stack._unknowns.items()}
    numbers = np.empty((count, like._a.size), np.int64)  # Of each item's unknowns in the stack.
    for array, unknown in like._unknowns.items():
        used = unknown.numbers >= 0
        numbers[:, unknown.numbers[used]] = stacked[array.name][:, used]
    if like._real.size:
        places = stack._place[numbers[:, like._real]]
        roots, everything = _roots(stack._gaussian, places), np.arange(like._real.size)[None]
    for k, own in enumerate(numbers):
        item = copy(like)
        item._a, item._b = stack._a[own], stack._b[own]
        if like._real.size:
            item._gaussian = gaussian = copy(like._gaussian)
            gaussian.mean, gaussian._roots = stack._gaussian.mean[places[k]], [(everything, roots[k : k + 1])]
        yield item


def _roots(gaussian: Gaussian, places: Integers) -> Floats:
    """For each item, the triangular root of its covariance, which is a block of the stack's."""
    count, size = places.shape
    owner, local = np.divmod(np.argsort(places.ravel()), size)
    roots = np.zeros((count, size, size))
    for members, root in gaussian._roots:
        rows, columns = np.broadcast_arrays(members[:, :, None], members[:, None, :])
        same = owner[rows] == owner[columns]
        roots[owner[rows[same]], local[rows[same]], local[columns[same]]] = root[same]
    return roots

"""What the native code of this package shares: its options, and cubic interpolation in tables."""

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.jit import jit

Stencil = tuple[float, float, float, float]

# Nothing here allocates, and counting references to the arrays would cost more than the work.
_OPTIONS = {"_nrt": False, "fastmath": {"contract"}, "no_cfunc_wrapper": True}
kernel = jit(**_OPTIONS)
internal = jit(**_OPTIONS, no_cpython_wrapper=True)
inlined = jit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)


@inlined
def stencil(place: float, entries: int) -> tuple[int, Stencil]:
    """With entries at 0, 1, 2, ...: the first of the four around a place, and Lagrange's weights for them."""
    first = min(max(int(place) - 1, 0), entries - 4)
    a = place - first
    b, c, d = a - 1, a - 2, a - 3
    return first, (b * c * d * (-1 / 6), a * c * d * 0.5, a * b * d * -0.5, a * b * c * (1 / 6))


@inlined
def along(table: Floats, row: int, first: int, weights: Stencil) -> float:
    own = table[row]
    near = weights[0] * own[np.uint64(first)] + weights[1] * own[np.uint64(first + 1)]
    return float(near + weights[2] * own[np.uint64(first + 2)] + weights[3] * own[np.uint64(first + 3)])


@kernel
def interpolate(table: Floats, rows: Integers, places: Floats, found: Floats) -> None:
    """Overwrite `found` with the value at each row and place."""
    for i in range(len(places)):
        first, weights = stencil(places[i], table.shape[1])
        found[i] = along(table, rows[i], first, weights)

"""The one recurrence that variances, correlations and their gradients all follow."""

from bayesd.arrays import Floats
from bayesd.jit import jit

# Sums may be reordered, which lets them use vectors. NaN keeps its meaning. Nothing allocates, so views are free.
kernel = jit(fastmath={"contract", "reassoc", "arcp"}, _nrt=False)


@jit(fastmath={"contract"}, _nrt=False)
def decay(x: Floats, rate: float, backwards: bool) -> None:
    """In place, x[t] += rate * x[t - 1]. Four rows at a time wait for only one product of the four before."""
    x = x[::-1] if backwards else x[::1]
    square, whole, last = rate * rate, len(x) // 4, 0.0
    for block in range(whole):
        t = 4 * block
        first = x[t]
        second = x[t + 1] + rate * first
        third = x[t + 2] + rate * second
        fourth = x[t + 3] + rate * third
        x[t], x[t + 1], x[t + 2] = first + rate * last, second + square * last, third + square * rate * last
        x[t + 3] = last = fourth + square * square * last
    for t in range(4 * whole, len(x)):
        x[t] = last = x[t] + rate * last

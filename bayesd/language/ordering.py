"""Functions of the order of a vector's elements. Data are sorted once; parameters are compared pair by pair."""

from collections.abc import Callable
from math import inf, nan

import numpy as np

from bayesd.arrays import Floats
from bayesd.errors import InputError
from bayesd.ir import functions as f
from bayesd.ir.evaluate import tabulate
from bayesd.ir.expr import Expr, data
from bayesd.ir.tensor import Tensor, describe, elementwise, scalar, whole_array


def _values(x: Tensor) -> Floats | None:
    """Those of a vector that data decide, the same in every iteration."""
    if x.rank != 1:
        raise InputError(f"This function takes a vector, not {describe(x.shape)}.")
    body, (k,) = x.general()
    fixed = body.known and x.shape[0].op == "const" and body.free <= {k.payload}
    return tabulate(body, [k]) if fixed else None


def _unless_undefined(x: Tensor, value: Expr) -> Expr:
    """Comparisons would pass over a NaN."""
    return f.where(x.map(lambda each: f.unequal(each, each)).reduce() > 0, nan, value)


def _below(x: Tensor, value: Expr) -> Expr:
    return x.map(lambda other: other < value).reduce()


def _rank(x: Tensor) -> Tensor:
    """From 1 for the smallest. Ties share the mean of their ranks."""
    if (values := _values(x)) is None or np.isnan(values).any():
        return x.map(
            lambda value: _unless_undefined(
                x, (x.shape[0] + 1 + _below(x, value) - _below(x.map(Expr.__neg__), -value)) / 2
            )
        )
    first, last = (np.searchsorted(np.sort(values), values, side) for side in ("left", "right"))
    return whole_array(data("rank", (first + last + 1) / 2), x.labels)


def _sort(x: Tensor) -> Tensor:
    if (values := _values(x)) is not None and not np.isnan(values).any():
        return whole_array(data("sorted", np.sort(values)))

    def element(k: Expr) -> Expr:
        return _unless_undefined(x, x.map(lambda value: f.where(_below(x, value) <= k, value, -inf)).reduce(f.largest))

    return Tensor(x.shape, element)


def _quantile(x: Tensor, share: Tensor) -> Tensor:
    """Between the order statistics, as in NumPy and R."""
    ordered, last = _sort(x), x.shape[0] - 1
    if (wanted := share.general()[0]).reads or wanted.lower < 0 or wanted.upper > 1:
        raise InputError("The second argument of `quantile` is a number from 0 to 1, or data that hold such numbers.")

    def element(p: Expr) -> Expr:
        low = f.floor(p * last)
        below, above, part = ordered.at(low), ordered.at(f.minimum(low + 1, last)), p * last - low
        return f.where(last < 0, nan, f.where(part > 0, below + part * (above - below), below))

    return elementwise(element, share)


def _argmax(x: Tensor) -> Tensor:
    """The first position of the largest."""
    _values(x)
    peak = x.reduce(f.largest)
    return scalar(_unless_undefined(x, f.smallest(x.shape[0], lambda k: f.where(f.equal(x.at(k), peak), k + 1, inf))))


def _which(condition: Tensor) -> Tensor:
    if (values := _values(condition)) is None:
        raise InputError("`which` takes a condition on data that is the same in every iteration of a loop.")
    return whole_array(data("which", np.flatnonzero(values) + 1))


ORDERING: dict[str, tuple[int, Callable[..., Tensor]]] = {
    "rank": (1, _rank),
    "sort": (1, _sort),
    "quantile": (2, _quantile),
    "median": (1, lambda x: _quantile(x, scalar(0.5))),
    "argmax": (1, _argmax),
    "argmin": (1, lambda x: _argmax(x.map(Expr.__neg__))),
    "which": (1, _which),
}

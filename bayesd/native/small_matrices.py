"""Each matrix routine and its adjoint as SIMD loops over the lanes. Scratch space is on the stack.

The adjoints are those of Giles (2008), "Collected matrix derivative results for forward and reverse mode algorithmic
differentiation".
"""

from collections.abc import Callable
from functools import partial
from math import nan
from typing import NamedTuple

from bayesd.native import factorisations
from bayesd.native.exponentials import log
from bayesd.native.factorisations import copy, eigen, eliminate, identity, inner, solve_in_place, substitute
from bayesd.native.loops import Cell, Index, Matrix, downwards, total, upwards
from bayesd.native.vectors import Mask, Vector, where


class Operands(NamedTuple):
    """A vector is one column. `d_a` and `d_b` may be null."""

    a: Matrix
    b: Matrix
    out: Matrix
    d_out: Matrix
    d_a: Matrix
    d_b: Matrix


def _active(d_out: Matrix, lower: bool = False) -> Mask:
    """The lanes whose result was used. The others may hold NaN, which must not reach the gradient."""
    used = Cell(d_out.builder, 0)
    for position in d_out.positions(lower):
        used.value = (used.value.bits() | d_out[position].bits()).doubles()
    return ~used.value.equals(0)


def _add(target: Matrix, active: Mask, entry: Callable[[Index, Index], Vector], lower: bool = False) -> None:
    for _ in target.if_given():
        for i, j in target.positions(lower):
            target[i, j] += where(active, entry(i, j), 0)


def _add_symmetric(target: Matrix, active: Mask, entry: Callable[[Index, Index], Vector]) -> None:
    """An element below the diagonal stands for its mirror image too, so it gets twice the symmetric gradient."""
    for _ in target.if_given():
        for i in upwards(target.rows):
            for j in upwards(i):
                target[i, j] += where(active, 2 * entry(i, j), 0)
            target[i, i] += where(active, entry(i, i), 0)


def _cholesky_adjoint(x: Operands) -> None:
    """The lower triangle of d_out is that of 2 G L, for the symmetric gradient G. Solve it from the last column."""
    n, factor, twice, active = x.a.rows, x.out, x.d_out, _active(x.d_out, lower=True)
    for j in downwards(n):
        inverse = 1 / factor[j, j]
        for i in downwards(n, j):
            twice[i, j] = twice[j, i] = (twice[i, j] - inner(twice, i, factor, j, n, j + 1)) * inverse
    _add_symmetric(x.d_a, active, lambda i, j: 0.5 * twice[i, j])


def _triangular_adjoint(x: Operands, transposed: bool) -> None:
    active = _active(x.d_out)
    substitute(x.a if transposed else x.a.transposed, x.d_out, x.d_out, lower=transposed)
    left, right = (x.out, x.d_out) if transposed else (x.d_out, x.out)
    _add(x.d_b, active, lambda i, j: x.d_out[i, j])
    _add(x.d_a, active, lambda i, j: -inner(left, i, right.transposed, j, left.columns), lower=True)


def _solve_adjoint(x: Operands) -> None:
    active = _active(x.d_out)
    solve_in_place(x.a.transposed, x.d_out)
    _add(x.d_b, active, lambda i, j: x.d_out[i, j])
    _add(x.d_a, active, lambda i, j: -inner(x.d_out, i, x.out.transposed, j, x.out.columns))


def _det(x: Operands) -> None:
    upper, sign = eliminate(x.a, None)
    x.out[0, 0] = sign
    for i in upwards(upper.rows):
        x.out[0, 0] *= upper[i, i]


def _log_det(x: Operands) -> None:
    upper, permutation = eliminate(x.a, None)
    sign, magnitude = Cell(upper.builder, 0), Cell(upper.builder, 0)
    sign.value = permutation
    for i in upwards(upper.rows):
        sign.value *= where(upper[i, i] < 0, -1, where(upper[i, i] > 0, 1, 0))
        magnitude.value += log(abs(upper[i, i]))
    x.out[0, 0] = where(sign.value < 0, nan, magnitude.value)


def _det_adjoint(x: Operands, logarithm: bool) -> None:
    inverse, weight = identity(x.a.rows), x.d_out[0, 0] if logarithm else x.d_out[0, 0] * x.out[0, 0]
    solve_in_place(x.a, inverse)
    _add(x.d_a, _active(x.d_out), lambda i, j: weight * inverse[j, i])


def _eigenvalues_adjoint(x: Operands) -> None:
    n, vectors = x.a.rows, identity(x.a.rows)
    values = Matrix.on_stack(n, x.out.columns)
    eigen(x.a, values, vectors)
    factorisations.spoil(vectors, values[0, 0].is_nan())
    active = _active(x.d_out)
    _add_symmetric(x.d_a, active, lambda i, j: total(n, lambda k: x.d_out[k, 0] * vectors[k, i] * vectors[k, j]))


def _cumsum(x: Operands) -> None:
    running = Cell(x.a.builder, 0)
    for i in upwards(x.a.rows):
        x.out[i, 0] = running.value = running.value + x.a[i, 0]


def _cumsum_adjoint(x: Operands) -> None:
    running = Cell(x.a.builder, 0)
    for _ in x.d_a.if_given():
        for i in downwards(x.a.rows):
            running.value += x.d_out[i, 0]
            x.d_a[i, 0] += running.value


FORWARD: dict[str, Callable[[Operands], None]] = {
    "cholesky": lambda x: factorisations.cholesky(x.a, x.out),
    "solve_lower": lambda x: substitute(x.a, x.b, x.out, lower=True),
    "solve_lower_transposed": lambda x: substitute(x.a.transposed, x.b, x.out, lower=False),
    "solve": lambda x: solve_in_place(x.a, copy(x.b, x.out)),
    "det": _det,
    "log_det": _log_det,
    "eigenvalues": lambda x: eigen(x.a, x.out, None),
    "cumsum": _cumsum,
}

ADJOINT: dict[str, Callable[[Operands], None]] = {
    "cholesky": _cholesky_adjoint,
    "solve_lower": partial(_triangular_adjoint, transposed=False),
    "solve_lower_transposed": partial(_triangular_adjoint, transposed=True),
    "solve": _solve_adjoint,
    "det": partial(_det_adjoint, logarithm=False),
    "log_det": partial(_det_adjoint, logarithm=True),
    "eigenvalues": _eigenvalues_adjoint,
    "cumsum": _cumsum_adjoint,
}

"""Matrix routines and their adjoints by LAPACK, one lane at a time.

Native code calls back into Python for these. Beside a large factorisation that costs nothing, and the forward
routines are then the very ones that the NumPy back end uses.
"""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import llvmlite.binding as llvm
import numpy as np

from bayesd.arrays import LANES, Floats
from bayesd.ir.routines import ROUTINES

Size = TypeVar("Size")
Shape = tuple[int, int]
Gradients = tuple[Floats, ...]
Callback = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, *[ctypes.c_void_p] * 6)

solve_lower, solve_lower_transposed, solve = (
    ROUTINES[name] for name in ("solve_lower", "solve_lower_transposed", "solve")
)


def _halve_diagonal(matrices: Floats) -> Floats:
    """The lower triangle with half the diagonal."""
    result, diagonal = np.tril(matrices), np.arange(matrices.shape[1])
    result[:, diagonal, diagonal] /= 2
    return result


def _cholesky_adjoint(_: Floats, factor: Floats, d_out: Floats) -> Gradients:
    """Murray (2016), "Differentiation of the Cholesky decomposition", equation 10."""
    half = solve_lower_transposed(factor, _halve_diagonal(factor.mT @ np.tril(d_out)))
    whole = solve_lower_transposed(factor, half.mT)
    return (_halve_diagonal(whole + whole.mT),)


def _triangular_adjoint(factor: Floats, out: Floats, d_out: Floats, transposed: bool) -> Gradients:
    d_b = (solve_lower if transposed else solve_lower_transposed)(factor, d_out)
    return -np.tril(out @ d_b.mT if transposed else d_b @ out.mT), d_b


def _solve_adjoint(a: Floats, out: Floats, d_out: Floats) -> Gradients:
    d_b = solve(a.mT, d_out)
    return -d_b @ out.mT, d_b


def _log_det_adjoint(a: Floats, _: Floats, d_out: Floats) -> Gradients:
    return (solve(a.mT, d_out * np.eye(a.shape[1])),)


def _eigenvalues_adjoint(a: Floats, out: Floats, d_out: Floats) -> Gradients:
    failed = np.isnan(out[:, :1])
    vectors = np.linalg.eigh(np.where(failed, 0, a)).eigenvectors
    return (np.where(failed, np.nan, 2 * _halve_diagonal(vectors @ (d_out * vectors.mT))),)


# From stacks of a, out and d_out, to those of d_a and any d_b.
ADJOINTS: dict[str, Callable[[Floats, Floats, Floats], Gradients]] = {
    "cholesky": _cholesky_adjoint,
    "solve_lower": partial(_triangular_adjoint, transposed=False),
    "solve_lower_transposed": partial(_triangular_adjoint, transposed=True),
    "solve": _solve_adjoint,
    "det": lambda a, out, d_out: _log_det_adjoint(a, out, out * d_out),
    "log_det": _log_det_adjoint,
    "eigenvalues": _eigenvalues_adjoint,
}


def result_shape(name: str, n: Size, m: Size, one: Size) -> tuple[Size, Size]:
    """A vector is one column."""
    if name in ("det", "log_det"):
        return one, one
    return n, n if name == "cholesky" else m if name.startswith("solve") else one


def _view(address: int, shape: Shape) -> Floats:
    """Native memory as a stack with one matrix for each lane."""
    memory = (ctypes.c_double * (shape[0] * shape[1] * LANES)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype=np.float64).reshape(*shape, LANES).transpose(2, 0, 1)


def _forward(name: str, n: int, m: int, a: int, b: int | None, out: int, *_: int | None) -> None:
    result = _view(out, result_shape(name, n, m, 1))
    operands = [_view(a, (n, n)).copy()] + ([_view(b, (n, m))] if b else [])
    result[:] = ROUTINES[name](*operands).reshape(result.shape)


def _adjoint(name: str, n: int, m: int, a: int, _: int | None, out: int, d_out: int, *targets: int | None) -> None:
    shape = result_shape(name, n, m, 1)
    incoming = np.tril(_view(d_out, shape)) if name == "cholesky" else _view(d_out, shape)
    for lane in np.flatnonzero(incoming.any(axis=(1, 2))):  # One at a time, so that temporaries stay in the cache.
        operands = (stack[lane, None].copy() for stack in (_view(a, (n, n)), _view(out, shape), incoming))
        for target, gradient in zip(targets, ADJOINTS[name](*operands), strict=False):
            if target:
                _view(target, (n, gradient.shape[2]))[lane] += gradient[0]


def _run(name: str, adjoint: bool, n: int, m: int, *addresses: Any) -> None:
    """No exception can cross native code, so a failure such as lack of memory must show as NaN."""
    try:
        with np.errstate(all="ignore"):
            (_adjoint if adjoint else _forward)(name, n, m, *addresses)
    except BaseException:
        _, _, out, _, d_a, d_b = addresses
        for address, shape in ((d_a, (n, n)), (d_b, (n, m))) if adjoint else ((out, result_shape(name, n, m, 1)),):
            if address:
                _view(address, shape)[:] = np.nan
        raise


_CALLBACKS = {(name, adjoint): Callback(partial(_run, name, adjoint)) for name in ADJOINTS for adjoint in (False, True)}


def symbol(name: str, adjoint: bool) -> str:
    """The name of a C function of n, m and pointers to a, b, out, d_out, d_a and d_b."""
    label = f"bayesd.lapack.{name}.{'adjoint' if adjoint else 'forward'}"
    llvm.add_symbol(label, ctypes.cast(_CALLBACKS[name, adjoint], ctypes.c_void_p).value)
    return label

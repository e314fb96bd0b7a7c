"""Calls to the matrix routines and their adjoints, on row-major arrays of lane vectors aligned to 32 bytes.

`a` is n x n, or a vector of n for `cumsum`. `b` is n x m, and only the solves have one. A routine that fails gives
NaN in that lane alone.
"""

from collections.abc import Callable

from llvmlite import ir

from bayesd.native import large_matrices, small_matrices
from bayesd.native.loops import Index, Matrix
from bayesd.native.runtime import Definition, Runtime
from bayesd.native.vectors import INT64, declare

POINTER = ir.PointerType()
ARGUMENTS = [INT64] * 2 + [POINTER] * 6

# The largest n for which lane loops are used. Scratch space on the stack also limits those that pivot, to 256 kB.
LANE_LIMITS = {"cholesky": 240, "solve": 64, "det": 64, "log_det": 64, "eigenvalues": 24}
FEW_COLUMNS = 32  # With fewer, a triangular solve is over before the lanes could be copied apart for BLAS.


def _uses_lapack(name: str, n: int, m: int) -> bool:
    if name in LANE_LIMITS:
        return n > LANE_LIMITS[name]
    return name != "cumsum" and n > 100 and m >= FEW_COLUMNS


def _definition(name: str, routine: Callable[[small_matrices.Operands], None]) -> Definition:
    def body(builder: ir.IRBuilder, rows: ir.Value, columns: ir.Value, *pointers: ir.Value) -> None:
        n, m, one = (Index(builder, size) for size in (rows, columns, INT64(1)))
        a, b, out = (n, one if name == "cumsum" else n), (n, m), large_matrices.result_shape(name, n, m, one)
        shapes = (a, b, out, out, a, b)
        routine(small_matrices.Operands(*(Matrix(at, *shape) for at, shape in zip(pointers, shapes, strict=True))))

    return Definition(ir.VoidType(), ARGUMENTS, body)


RUNTIME = Runtime(
    "matrices",
    {name: _definition(name, routine) for name, routine in small_matrices.FORWARD.items()}
    | {f"{name}.adjoint": _definition(name, routine) for name, routine in small_matrices.ADJOINT.items()},
    pure=False,
)


def _call(builder: ir.IRBuilder, name: str, adjoint: bool, n: int, m: int, *pointers: ir.Value | None) -> None:
    args = [INT64(n), INT64(m), *(POINTER(None) if at is None else builder.bitcast(at, POINTER) for at in pointers)]
    if _uses_lapack(name, n, m):
        symbol = large_matrices.symbol(name, adjoint)
        builder.call(declare(builder.module, symbol, ir.VoidType(), ARGUMENTS, pure=False), args)
    else:
        RUNTIME.call(builder, f"{name}.adjoint" if adjoint else name, args)


def emit_routine(
    builder: ir.IRBuilder, name: str, n: int, m: int, a: ir.Value, b: ir.Value | None, out: ir.Value
) -> None:
    """Fill `out`, which must overlap neither operand."""
    _call(builder, name, False, n, m, a, b, out, None, None, None)


def emit_adjoint(
    builder: ir.IRBuilder,
    name: str,
    n: int,
    m: int,
    a: ir.Value,
    b: ir.Value | None,
    out: ir.Value,
    d_out: ir.Value,
    d_a: ir.Value | None,
    d_b: ir.Value | None,
) -> None:
    """Add into `d_a` and `d_b`, and perhaps overwrite `d_out`. A lane whose `d_out` is all zero adds nothing."""
    _call(builder, name, True, n, m, a, b, out, d_out, d_a, d_b)

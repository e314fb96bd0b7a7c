"""Native code for each primitive, on vectors of any multiple of four lanes."""

import inspect
import operator
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir

from bayesd.arrays import LANES
from bayesd.native import exponentials, gamma, normal, trigonometry
from bayesd.native.exponentials import ANYWHERE, Bounds
from bayesd.native.runtime import Definition, Runtime
from bayesd.native.vectors import INT32, VECTOR, Mask, Vector, intrinsic, lane_by_lane, where
from bayesd.special import scipy_symbols, stirling, tails


def _extreme(beats: Callable[[Vector, Vector], Mask], a: Vector, b: Vector) -> Vector:
    """NaN if either is. The processor's instruction passes on a NaN in `b`; the test of `a` folds for a constant."""
    if isinstance(b.value, ir.Constant):
        a, b = b, a
    return where(a.is_nan(), a, where(beats(a, b), a, b))


SHORT: dict[str, Callable[..., Vector]] = {
    "add": operator.add,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "abs": operator.abs,
    "square": lambda x: x * x,
    "sqrt": partial(intrinsic, "sqrt"),
    "floor": partial(intrinsic, "floor"),
    "min": partial(_extreme, operator.lt),
    "max": partial(_extreme, operator.gt),
    "inv_Phi": lambda p: lane_by_lane(scipy_symbols.symbol("ndtri", 1), p, trailing=[INT32(0)]),
}

# These have no branches, so expanding one leaves the builder in the block where it was.
INLINABLE: dict[str, Callable[[Vector, Bounds], Vector]] = {
    "exp": exponentials.exp,
    "expm1": exponentials.expm1,
    "log": exponentials.log,
    "log1p": exponentials.log1p,
    "tanh": exponentials.tanh,
}

LONG: dict[str, Callable[..., Vector]] = {
    "pow": exponentials.power,
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
    "tan": trigonometry.tan,
    "atan": trigonometry.atan,
    "atan2": trigonometry.atan2,
    "lgamma": gamma.lgamma,
    "digamma": gamma.digamma,
    "lbeta": partial(stirling.lbeta, gamma.MATHS),
    "log_rising": partial(stirling.log_rising, gamma.MATHS),
    "digamma_rise": partial(stirling.digamma_rise, gamma.MATHS),
    "Phi": normal.cdf,
    "log_Phi": normal.log_cdf,
    "log_Phi_slope": normal.log_cdf_slope,
}


def _arity(function: Callable[..., Any]) -> int:
    return sum(parameter.default is parameter.empty for parameter in inspect.signature(function).parameters.values())


def _definition(function: Callable[..., Vector]) -> Definition:
    def body(builder: ir.IRBuilder, *args: ir.Value) -> ir.Value:
        return function(*(Vector(builder, arg) for arg in args)).value

    return Definition(VECTOR, [VECTOR] * _arity(function), body)


RUNTIME = Runtime("functions", {op: _definition(function) for op, function in (INLINABLE | LONG).items()}, pure=True)


@cache
def scalar_symbol(op: str) -> str:
    """Compile one of the rare functions, or load it from Numba's cache, and give its C entry point a name."""
    function: Any = tails.FUNCTIONS[op]
    # A call from Python is cached under its argument types, so a full signature here would compile a second copy.
    arguments = (numba.float64,) * _arity(function)
    function.compile(arguments)
    compiled = function.overloads[arguments]
    llvm.add_symbol(f"bayesd.scalar.{op}", numba.types.CompileResultWAP(compiled).address)  # type: ignore[attr-defined]
    return f"bayesd.scalar.{op}"


def _shuffle(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, start: int, count: int) -> ir.Value:
    lanes = ir.Constant(ir.VectorType(INT32, count), list(range(start, start + count)))
    return builder.shuffle_vector(first, second, lanes)


def _call(builder: ir.IRBuilder, op: str, args: Sequence[ir.Value]) -> ir.Value:
    width = args[0].type.count
    if width == LANES:
        return RUNTIME.call(builder, op, args)
    half = width // 2
    low, high = (_call(builder, op, [_shuffle(builder, x, x, start, half) for x in args]) for start in (0, half))
    return _shuffle(builder, low, high, 0, width)


def emit(builder: ir.IRBuilder, op: str, args: Sequence[ir.Value], inline: bool, bounds: Bounds = ANYWHERE) -> ir.Value:
    """Apply a primitive. `bounds` holds the first argument unless that is NaN. No basic block is added."""
    vectors = [Vector(builder, arg) for arg in args]
    if op in SHORT:
        return SHORT[op](*vectors).value
    if inline and op in INLINABLE:
        return INLINABLE[op](vectors[0], bounds).value
    if op in tails.FUNCTIONS:
        return lane_by_lane(scalar_symbol(op), *vectors).value
    return _call(builder, op, args)

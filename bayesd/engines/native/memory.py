"""What Numba lacks: a SIMD vector type, and access to memory and functions by address."""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types

from bayesd.jit import jit

Address = int
Pack = Any  # Four doubles in one register. `+`, `-` and `*` take packs or floats.
PACK_BYTES = 32

# For functions that only native code calls: leaving out their Python wrappers halves the time to compile.
internal = jit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
inlined = jit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)

_numba: Any = extending
_DOUBLE = ir.DoubleType()
_VECTOR = ir.VectorType(_DOUBLE, 4)


class PackType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Pack")


_pack: Any = PackType()
_numba.register_model(PackType)(lambda manager, kind: _numba.models.PrimitiveModel(manager, kind, _VECTOR))


def _primitive(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)` into a function that compiled code can call."""

    def declare(emit: Callable[..., Any]) -> Any:
        def handle() -> None:
            raise TypeError(f"{emit.__name__} exists only in compiled code")

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            cast = [context.cast(builder, *each) for each in zip(values, signature.args, arguments, strict=True)]
            emitted = emit(builder, *cast)
            return context.get_dummy_value() if result is types.none else emitted

        typers = {1: lambda a: result, 2: lambda a, b: result, 4: lambda a, b, c, d: result}
        _numba.type_callable(handle)(lambda context: typers[len(arguments)])
        _numba.lower_builtin(handle, types.VarArg(types.Any))(lower)
        return handle

    return declare


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), 4), order))


def _broadcast(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.Constant(_VECTOR, None), value, ir.IntType(32)(0))
    return _shuffle(builder, single, single, [0, 0, 0, 0])


broadcast = _primitive(_pack, types.float64)(_broadcast)


@_primitive(_pack, types.int64)
def load(builder: Any, address: Any) -> Any:
    return builder.load(builder.inttoptr(address, _VECTOR.as_pointer()), align=8)


@_primitive(types.none, types.int64, _pack)
def store(builder: Any, address: Any, pack: Any) -> None:
    builder.store(pack, builder.inttoptr(address, _VECTOR.as_pointer()), align=8)


@_primitive(types.float64, types.int64)
def read(builder: Any, address: Any) -> Any:
    return builder.load(builder.inttoptr(address, _DOUBLE.as_pointer()))


@_primitive(types.none, types.int64, types.float64)
def write(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.inttoptr(address, _DOUBLE.as_pointer()))


@_primitive(types.float64, _pack)
def total(builder: Any, pack: Any) -> Any:
    halves = builder.fadd(pack, _shuffle(builder, pack, pack, [2, 3, 0, 1]))
    return builder.fadd(*(builder.extract_element(halves, ir.IntType(32)(index)) for index in (0, 1)))


@_primitive(types.UniTuple(_pack, 4), _pack, _pack, _pack, _pack)
def transpose(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    mixed = [[_shuffle(builder, *pair, order) for pair in ((a, b), (c, d))] for order in ([0, 4, 2, 6], [1, 5, 3, 7])]
    rows = ir.Constant(ir.ArrayType(_VECTOR, 4), None)
    for index in range(4):
        order = [0, 1, 4, 5] if index < 2 else [2, 3, 6, 7]
        rows = builder.insert_value(rows, _shuffle(builder, mixed[index % 2][0], mixed[index % 2][1], order), index)
    return rows


@_primitive(types.int64, types.int64)
def trailing_zeros(builder: Any, value: Any) -> Any:
    return builder.cttz(value, ir.IntType(1)(0))


@_primitive(types.none, types.int64, types.int64)
def call(builder: Any, function: Any, argument: Any) -> None:
    """Call `void function(void *argument)`."""
    pointer = ir.IntType(8).as_pointer()
    callee = builder.inttoptr(function, ir.FunctionType(ir.VoidType(), [pointer]).as_pointer())
    builder.call(callee, [builder.inttoptr(argument, pointer)])


def record_view(layout: np.dtype[np.void]) -> Any:
    """A compiled function that treats an address as a record with this layout."""
    storage = ir.ArrayType(ir.IntType(8), layout.itemsize).as_pointer()
    record = numba.from_dtype(layout)
    return _primitive(record, types.int64)(lambda builder, address: builder.inttoptr(address, storage))


def _declare_arithmetic(operation: Any, instruction: str) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        packs = [value if value.type == _VECTOR else _broadcast(builder, value) for value in values]
        return getattr(builder, instruction)(*packs, flags=["contract"])

    operands = [(_pack, _pack), (types.float64, _pack), (_pack, types.float64)]
    _numba.type_callable(operation)(lambda context: lambda a, b: _pack if (a, b) in operands else None)
    for pair in operands:
        _numba.lower_builtin(operation, *pair)(lower)


_declare_arithmetic(operator.add, "fadd")
_declare_arithmetic(operator.sub, "fsub")
_declare_arithmetic(operator.mul, "fmul")


@inlined
def copy(target: Address, source: Address, size: int) -> None:
    for at in range(0, size, PACK_BYTES):
        store(target + at, load(source + at))


@inlined
def dot(first: Address, second: Address, size: int) -> float:
    products = broadcast(0.0)
    for at in range(0, size, PACK_BYTES):
        products = products + load(first + at) * load(second + at)
    result: float = total(products)
    return result


@inlined
def combine(target: Address, a: float, first: Address, b: float, second: Address, size: int) -> None:
    """Overwrite `target` with `a * first + b * second`."""
    for at in range(0, size, PACK_BYTES):
        store(target + at, a * load(first + at) + b * load(second + at))

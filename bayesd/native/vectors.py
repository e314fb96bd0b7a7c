"""LLVM vectors of any width with Python's operators, so that numerical code reads as its formulas do."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from functools import lru_cache

from llvmlite import ir

from bayesd.arrays import LANES

DOUBLE, INT32, INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
VECTOR = ir.VectorType(DOUBLE, LANES)
CONTRACT = ("contract",)  # A multiply and an add may fuse. No other liberty is taken with IEEE arithmetic.
SIGN = 1 << 63


def bits_of(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little")


@lru_cache(maxsize=4096)  # llvmlite formats each constant object once.
def _doubles(exact: str, width: int) -> ir.Constant:
    return ir.Constant(ir.VectorType(DOUBLE, width), float.fromhex(exact))


@lru_cache(maxsize=256)
def _integers(number: int, width: int) -> ir.Constant:
    return ir.Constant(ir.VectorType(INT64, width), number)


def declare(module: ir.Module, name: str, result: ir.Type, arguments: Sequence[ir.Type], pure: bool) -> ir.Function:
    if name not in module.globals:
        function = ir.Function(module, ir.FunctionType(result, arguments), name)
        function.attributes.add("nounwind")
        function.attributes.add("nonlazybind")  # Called through its address, with no stub between.
        if pure:
            function.attributes.add("readnone")
    return module.globals[name]


class _Wrapped:
    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value
        self.width: int = value.type.count


class Mask(_Wrapped):
    """A truth value for each lane."""

    def __and__(self, other: Mask) -> Mask:
        return Mask(self.builder, self.builder.and_(self.value, other.value))

    def __or__(self, other: Mask) -> Mask:
        return Mask(self.builder, self.builder.or_(self.value, other.value))

    def __invert__(self) -> Mask:
        return Mask(self.builder, self.builder.not_(self.value))

    def any(self) -> ir.Value:
        packed = ir.IntType(self.width)
        return self.builder.icmp_unsigned("!=", self.builder.bitcast(self.value, packed), packed(0))


class Bits(_Wrapped):
    """The 64 bits of each lane, as an unsigned integer."""

    def _combine(self, instruction: Callable[..., ir.Value], other: Bits | int) -> Bits:
        operand = other.value if isinstance(other, Bits) else _integers(other, self.width)
        return Bits(self.builder, instruction(self.value, operand))

    def __add__(self, other: Bits | int) -> Bits:
        return self._combine(self.builder.add, other)

    def __sub__(self, other: Bits | int) -> Bits:
        return self._combine(self.builder.sub, other)

    def __rsub__(self, other: int) -> Bits:
        return Bits(self.builder, _integers(other, self.width)) - self

    def __and__(self, other: Bits | int) -> Bits:
        return self._combine(self.builder.and_, other)

    def __or__(self, other: Bits | int) -> Bits:
        return self._combine(self.builder.or_, other)

    def __xor__(self, other: Bits | int) -> Bits:
        return self._combine(self.builder.xor, other)

    def __lshift__(self, places: int) -> Bits:
        return self._combine(self.builder.shl, places)

    def __rshift__(self, places: int) -> Bits:
        return self._combine(self.builder.lshr, places)

    def top_is_set(self) -> Mask:
        return Mask(self.builder, self.builder.icmp_signed("<", self.value, _integers(0, self.width)))

    def doubles(self) -> Vector:
        return Vector(self.builder, self.builder.bitcast(self.value, ir.VectorType(DOUBLE, self.width)))


class Vector(_Wrapped):
    """A double for each lane. Comparisons are false where either side is NaN."""

    def _combine(self, instruction: Callable[..., ir.Value], other: Operand) -> Vector:
        return Vector(self.builder, instruction(self.value, _value(other, self.width), flags=CONTRACT))

    def _compare(self, relation: str, other: Operand) -> Mask:
        return Mask(self.builder, self.builder.fcmp_ordered(relation, self.value, _value(other, self.width)))

    def __add__(self, other: Operand) -> Vector:
        return self._combine(self.builder.fadd, other)

    def __mul__(self, other: Operand) -> Vector:
        return self._combine(self.builder.fmul, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Operand) -> Vector:
        return self._combine(self.builder.fsub, other)

    def __rsub__(self, other: float) -> Vector:
        return splat(self.builder, other, self.width) - self

    def __truediv__(self, other: Operand) -> Vector:
        return self._combine(self.builder.fdiv, other)

    def __rtruediv__(self, other: float) -> Vector:
        return splat(self.builder, other, self.width) / self

    def __neg__(self) -> Vector:
        return Vector(self.builder, self.builder.fneg(self.value, flags=CONTRACT))

    def __abs__(self) -> Vector:
        return intrinsic("fabs", self)

    def __lt__(self, other: Operand) -> Mask:
        return self._compare("<", other)

    def __le__(self, other: Operand) -> Mask:
        return self._compare("<=", other)

    def __gt__(self, other: Operand) -> Mask:
        return self._compare(">", other)

    def __ge__(self, other: Operand) -> Mask:
        return self._compare(">=", other)

    def equals(self, other: Operand) -> Mask:
        return self._compare("==", other)

    def is_nan(self) -> Mask:
        return self._compare("uno", self)

    def at_least(self, bound: float) -> Vector:
        """One instruction, and NaN stays NaN."""
        return where(self < bound, bound, self)

    def at_most(self, bound: float) -> Vector:
        return where(self > bound, bound, self)

    def bits(self) -> Bits:
        return Bits(self.builder, self.builder.bitcast(self.value, ir.VectorType(INT64, self.width)))


Operand = Vector | float


def _value(operand: Operand, width: int) -> ir.Value:
    return operand.value if isinstance(operand, Vector) else _doubles(float(operand).hex(), width)


def splat(builder: ir.IRBuilder, number: float, width: int = LANES) -> Vector:
    return Vector(builder, _value(number, width))


def where(mask: Mask, yes: Operand, no: Operand) -> Vector:
    return Vector(mask.builder, mask.builder.select(mask.value, _value(yes, mask.width), _value(no, mask.width)))


def intrinsic(name: str, *args: Vector) -> Vector:
    """One of LLVM's own functions. Those with no instruction become a call to the C library for each lane."""
    builder, kind = args[0].builder, args[0].value.type
    function = declare(builder.module, f"llvm.{name}.v{kind.count}f64", kind, [kind] * len(args), pure=True)
    return Vector(builder, builder.call(function, [arg.value for arg in args]))


def lane_by_lane(symbol: str, *args: Vector, trailing: Sequence[ir.Value] = ()) -> Vector:
    """Call a C function of doubles for each lane."""
    builder, result = args[0].builder, args[0].value
    kinds = [DOUBLE] * len(args) + [value.type for value in trailing]
    function = declare(builder.module, symbol, DOUBLE, kinds, pure=True)
    for lane in map(INT32, range(args[0].width)):
        scalars = [builder.extract_element(arg.value, lane) for arg in args]
        result = builder.insert_element(result, builder.call(function, [*scalars, *trailing]), lane)
    return Vector(builder, result)


def patched(usual: Vector, covered: Mask, otherwise: Callable[[], Vector]) -> Vector:
    """`usual` in the lanes that it covers. `otherwise` runs only when some lane needs it."""
    builder, before = usual.builder, usual.builder.block
    with builder.if_then((~covered).any(), likely=False):
        mended, after = where(covered, usual, otherwise()), builder.block
    result = builder.phi(usual.value.type)
    result.add_incoming(usual.value, before)
    result.add_incoming(mended.value, after)
    return Vector(builder, result)


def exact_product(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """The rounded product and its error (Dekker 1971). The halves are cut by a mask, so fusing cannot upset them."""
    a_high, b_high = ((x.bits() & -(1 << 27)).doubles() for x in (a, b))
    a_low, b_low = a - a_high, b - b_high
    product = Vector(a.builder, a.builder.fmul(a.value, b.value))
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def exact_sum(larger: Vector, smaller: Vector) -> tuple[Vector, Vector]:
    """The rounded sum and its error (Dekker 1971)."""
    total = larger + smaller
    return total, smaller - (total - larger)

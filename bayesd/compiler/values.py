"""Expressions -> LLVM values.

A number is a vector with one double for each chain. Inside a widened loop, whatever depends on that loop's variable
holds several rows side by side, row after row, and a position is a list with one integer for each row.
"""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

from llvmlite import ir

from bayesd.arrays import LANES
from bayesd.ir.expr import BINDERS, EXACT, Array, Expr
from bayesd.ir.traverse import postorder
from bayesd.native.operations import emit

Value = Any  # llvmlite has no type annotations.
DOUBLE, INTEGER, INT32, BIT = ir.DoubleType(), ir.IntType(64), ir.IntType(32), ir.IntType(1)
COMPARISONS = {"lt": "<", "le": "<=", "eq": "=="}
REDUCERS = {"sum": ("add", 0.0), "prod": ("mul", 1.0), "largest": ("max", -math.inf)}


@cache
def vector(rows: int) -> ir.VectorType:
    return ir.VectorType(DOUBLE, rows * LANES)


def splat(value: float, rows: int = 1) -> Value:
    return _splat(value.hex(), rows)


@cache
def _mask(order: tuple[int, ...]) -> Value:
    return ir.Constant(ir.VectorType(INT32, len(order)), [INT32(k) for k in order])


@lru_cache(4096)
def _splat(digits: str, rows: int) -> Value:
    return ir.Constant(vector(rows), [DOUBLE(float.fromhex(digits))] * (rows * LANES))


def rows_of(value: Value) -> int:
    count: int = value.type.count
    return count // LANES


class Values:
    """Emits each expression once for as long as its value stays in scope."""

    def __init__(
        self, builder: ir.IRBuilder, pointer: Callable[[Array, bool], Value], tabled: dict[Expr, Expr]
    ) -> None:
        self.builder = builder
        self._tabled = tabled  # Constants that are read from memory, and the element that holds each.
        self.inline = False  # Whether short functions such as exp are expanded in place.
        self._pointer = pointer  # To an array as doubles, or as integers.
        self._numbers: ChainMap[Expr, Value] = ChainMap()
        self._integers: ChainMap[Expr, list[Value]] = ChainMap()
        self._variables: dict[int, list[Value]] = {}
        self._entry = ir.IRBuilder()

    def slot(self, rows: int) -> Value:
        """A variable that LLVM will keep in registers."""
        self._entry.position_at_start(self.builder.function.entry_basic_block)
        return self._entry.alloca(vector(rows))

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer = self._numbers, self._integers
        self._numbers, self._integers = self._numbers.new_child(), self._integers.new_child()
        yield
        self._numbers, self._integers = outer

    @contextmanager
    def loop(self, variable: Expr, start: Value, stop: Value, rows: int = 1, backwards: bool = False) -> Iterator[None]:
        """The body runs for start, start + rows, ... below stop, and not at all if there is none."""
        b = self.builder
        before, body, after = b.block, b.append_basic_block(), b.append_basic_block()
        b.cbranch(b.icmp_signed("<", start, stop), body, after)
        b.position_at_end(body)
        counter = b.phi(INTEGER)
        counter.add_incoming(start, before)
        first = b.sub(b.sub(stop, INTEGER(1)), counter) if backwards else counter
        outer = self._variables
        self._variables = outer | {variable.payload: [first, *(b.add(first, INTEGER(k)) for k in range(1, rows))]}
        with self.scope():
            if variable.payload in outer:  # A reduction inside one over the same variable starts afresh.
                self._numbers = ChainMap({e: v for e, v in self._numbers.items() if variable.payload not in e.free})
                self._integers = ChainMap()
            yield
        self._variables = outer
        following = b.add(counter, INTEGER(rows), flags=["nsw"])
        counter.add_incoming(following, b.block)
        b.cbranch(b.icmp_signed("<", following, stop), body, after)
        b.position_at_end(after)

    @property
    def loops(self) -> tuple[int, ...]:
        return tuple(self._variables)

    def in_scope(self, expr: Expr) -> bool:
        return expr.free <= self._variables.keys()

    def prepare(self, roots: Iterable[Expr], variable: Expr) -> None:
        """Before a loop, emit the parts of its body that it would only repeat."""

        def ready(expr: Expr) -> bool:
            return variable.payload not in expr.free and self.in_scope(expr)

        for expr in postorder(roots, lambda e: () if ready(e) or e.op in ("load", "index") else e.args):
            if ready(expr) and expr.op not in ("const", "index", "load"):
                self._emit(expr)

    def remember(self, expr: Expr, value: Value) -> None:
        self._numbers[expr] = value

    def rows(self, expr: Expr) -> int:
        return max((len(self._variables[identity]) for identity in expr.free), default=1)

    def number(self, expr: Expr, rows: int | None = None) -> Value:
        rows = rows or self.rows(expr)
        if expr.op == "const":
            return self._constant(expr, rows)
        value = self._emit(expr)
        if value.type.element == BIT:
            value = self.builder.uitofp(value, vector(rows_of(value)))
        return self.widen(value, rows)

    def _constant(self, expr: Expr, rows: int) -> Value:
        return self.number(self._tabled[expr], rows) if expr in self._tabled else splat(expr.payload, rows)

    def test(self, expr: Expr, rows: int) -> Value:
        value = self._emit(expr)
        if value.type.element != BIT:
            value = self.builder.fcmp_unordered("!=", value, splat(0.0, rows_of(value)))
        return self.widen(value, rows)

    def widen(self, value: Value, rows: int) -> Value:
        return value if rows_of(value) == rows else self._shuffle(value, value, tuple(range(LANES)) * rows)

    def _shuffle(self, first: Value, second: Value, order: Iterable[int]) -> Value:
        return self.builder.shuffle_vector(first, second, _mask(tuple(order)))

    def split(self, value: Value) -> list[Value]:
        rows = rows_of(value)
        return (
            [self._shuffle(value, value, range(k * LANES, (k + 1) * LANES)) for k in range(rows)]
            if rows > 1
            else [value]
        )

    def _join(self, parts: Sequence[Value]) -> Value:
        while len(parts) > 1:
            parts = [self._shuffle(a, b, range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0]

    def _to_all_lanes(self, scalars: Sequence[Value]) -> Value:
        blank = ir.Constant(vector(1), ir.Undefined)
        firsts = [self.builder.insert_element(blank, scalar, INT32(0)) for scalar in scalars]
        return self._join([self._shuffle(first, blank, (0,) * LANES) for first in firsts])

    def operate(self, op: str, *args: Value) -> Value:
        return emit(self.builder, op, args, self.inline)

    def _emit(self, root: Expr) -> Value:
        def children(expr: Expr) -> Sequence[Expr]:
            return () if expr.op in BINDERS or expr.op in ("load", "index") or expr in self._numbers else expr.args

        if root not in self._numbers:
            for expr in postorder([root], children):
                if expr not in self._numbers:
                    self._numbers[expr] = self._compute(expr)
        return self._numbers[root]

    def _compute(self, expr: Expr) -> Value:
        b, op, args, rows = self.builder, expr.op, expr.args, self.rows(expr)
        if op == "const":
            return self._constant(expr, 1)
        if op == "index":
            return self._to_all_lanes([b.sitofp(k, DOUBLE) for k in self._variables[expr.payload]])
        if op == "load":
            if not expr.payload.size:
                return splat(math.nan, rows)
            if expr.known:
                return self._to_all_lanes([b.load(address, typ=DOUBLE) for address in self.addresses(expr)])
            return self._join([b.load(address, typ=vector(1), align=32) for address in self.addresses(expr)])
        if op in BINDERS:
            return self._reduce(expr, rows)
        if op == "where":
            return b.select(self.test(args[0], rows), self.number(args[1], rows), self.number(args[2], rows))
        if op == "not":
            return b.not_(self.test(args[0], rows))
        if op in ("and", "or"):
            return (b.and_ if op == "and" else b.or_)(self.test(args[0], rows), self.test(args[1], rows))
        numbers = [self.number(arg, rows) for arg in args]
        if op == "ne":
            return b.fcmp_unordered("!=", *numbers)
        if op in COMPARISONS:
            return b.fcmp_ordered(COMPARISONS[op], *numbers)
        return numbers[0] if op == "fixed" else emit(b, op, numbers, self.inline, (args[0].lower, args[0].upper))

    def _reduce(self, expr: Expr, rows: int) -> Value:
        (body, variable), (op, neutral) = expr.args, REDUCERS[expr.op]
        b, running = self.builder, self.slot(rows)
        self.prepare([body], variable)
        b.store(splat(neutral, rows), running)
        with self.loop(variable, INTEGER(0), self.integers(variable.args[0])[0]):
            b.store(self.operate(op, b.load(running), self.number(body, rows)), running)
        return b.load(running)

    def integers(self, expr: Expr) -> list[Value]:
        """A known value as integers, one for each row that it varies over."""
        if expr not in self._integers:
            self._integers[expr] = self._compute_integers(expr)
        return self._integers[expr]

    def _compute_integers(self, expr: Expr) -> list[Value]:
        b = self.builder
        if expr.op == "index":
            return self._variables[expr.payload]
        if expr.whole and expr.op == "const":
            return [INTEGER(int(expr.payload))]
        if expr.whole and expr.op == "load":
            return [b.load(address, typ=INTEGER) for address in self.addresses(expr, as_integers=True)]
        if expr.whole and expr.op in ("add", "mul"):
            return self._combine(b.add if expr.op == "add" else b.mul, *map(self.integers, expr.args))
        value = self.number(expr)
        scalars = [b.extract_element(value, INT32(k * LANES)) for k in range(rows_of(value))]
        return [b.fptosi(self._clamp(x, DOUBLE(-EXACT), DOUBLE(EXACT), b.fcmp_ordered), INTEGER) for x in scalars]

    def _combine(self, operation: Callable[..., Value], first: list[Value], second: list[Value]) -> list[Value]:
        rows = max(len(first), len(second))
        return [operation(first[k % len(first)], second[k % len(second)], flags=["nsw"]) for k in range(rows)]

    def _clamp(self, x: Value, lowest: Value, highest: Value, compare: Callable[..., Value]) -> Value:
        x = self.builder.select(compare(">", x, lowest), x, lowest)
        return self.builder.select(compare("<", x, highest), x, highest)

    def addresses(self, element: Expr, as_integers: bool = False) -> list[Value]:
        """Every access to memory goes through here: an index is either proved in range or clamped into it."""
        b, array = self.builder, element.payload
        offsets = [INTEGER(0)]
        for axis, (position, size) in enumerate(zip(element.args, array.shape, strict=True)):
            assert position.known
            along = self.integers(position)
            if not (position.whole and position.lower >= 0 and position.upper < size):
                along = [self._clamp(k, INTEGER(0), INTEGER(size - 1), b.icmp_signed) for k in along]
            offsets = self._combine(b.add, self._combine(b.mul, offsets, [INTEGER(size)]), along) if axis else along
        kind = INTEGER if as_integers else DOUBLE if element.known else vector(1)
        return [b.gep(self._pointer(array, as_integers), [offset], True, source_etype=kind) for offset in offsets]

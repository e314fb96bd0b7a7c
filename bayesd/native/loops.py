"""Loops, mutable cells and matrix views, for writing LLVM routines whose sizes are known only when they run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from llvmlite import ir

from bayesd.native.vectors import INT64, VECTOR, Mask, Operand, Vector, splat

ALIGNMENT = 32


class Index:
    """A size or position."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value

    def __add__(self, other: Position) -> Index:
        return Index(self.builder, self.builder.add(self.value, _value(other)))

    def __sub__(self, other: Position) -> Index:
        return Index(self.builder, self.builder.sub(self.value, _value(other)))

    def __mul__(self, other: Position) -> Index:
        return Index(self.builder, self.builder.mul(self.value, _value(other)))

    def __and__(self, other: Position) -> Index:
        return Index(self.builder, self.builder.and_(self.value, _value(other)))


Position = Index | int


def _value(position: Position) -> ir.Value:
    return position.value if isinstance(position, Index) else INT64(position)


def upwards(stop: Index, start: Position = 0, step: int = 1) -> Iterator[Index]:
    """Emit a loop. The Python `for` over this runs once, and what it emits is the body."""
    builder = stop.builder
    before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.cbranch(builder.icmp_signed("<", _value(start), stop.value), body, after)
    builder.position_at_end(body)
    counter = Index(builder, builder.phi(INT64))
    counter.value.add_incoming(_value(start), before)
    yield counter
    following = (counter + step).value
    counter.value.add_incoming(following, builder.block)
    builder.cbranch(builder.icmp_signed("<", following, stop.value), body, after)
    builder.position_at_end(after)


def downwards(stop: Index, start: Position = 0) -> Iterator[Index]:
    for taken in upwards(stop - start):
        yield stop - 1 - taken


def if_any(mask: Mask) -> Iterator[None]:
    """Emit code that is skipped when no lane needs it."""
    with mask.builder.if_then(mask.any()):
        yield


class Cell:
    """A vector that loops may change. LLVM keeps it in a register."""

    def __init__(self, builder: ir.IRBuilder, initial: float) -> None:
        with builder.goto_entry_block():
            self._builder, self._slot = builder, builder.alloca(VECTOR)
        self.value = splat(builder, initial)

    @property
    def value(self) -> Vector:
        return Vector(self._builder, self._builder.load(self._slot))

    @value.setter
    def value(self, vector: Vector) -> None:
        self._builder.store(vector.value, self._slot)


def total(stop: Index, term: Callable[[Index], Vector], start: Position = 0) -> Vector:
    """A sum in four independent chains, since one would wait on each addition."""
    chains = [Cell(stop.builder, 0) for _ in range(4)]
    blocked = stop - ((stop - start) & 3)
    for k in upwards(blocked, start, step=4):
        for offset, chain in enumerate(chains):
            chain.value += term(k + offset)
    chains[0].value = (chains[0].value + chains[1].value) + (chains[2].value + chains[3].value)
    for k in upwards(stop, blocked):
        chains[0].value += term(k)
    return chains[0].value


@dataclass(frozen=True)
class Matrix:
    """A view of a row-major array of lane vectors."""

    pointer: ir.Value
    rows: Index
    columns: Index
    flipped: bool = False

    @classmethod
    def on_stack(cls, rows: Index, columns: Index) -> Matrix:
        storage = rows.builder.alloca(VECTOR, (rows * columns).value)
        storage.align = ALIGNMENT
        return cls(rows.builder.bitcast(storage, ir.PointerType()), rows, columns)

    @property
    def builder(self) -> ir.IRBuilder:
        return self.rows.builder

    @property
    def transposed(self) -> Matrix:
        return replace(self, rows=self.columns, columns=self.rows, flipped=not self.flipped)

    def _address(self, i: Position, j: Position) -> ir.Value:
        offset = self.rows * j + i if self.flipped else self.columns * i + j
        return self.builder.gep(self.pointer, [offset.value], inbounds=True, source_etype=VECTOR)

    def __getitem__(self, position: tuple[Position, Position]) -> Vector:
        return Vector(self.builder, self.builder.load(self._address(*position), typ=VECTOR, align=ALIGNMENT))

    def __setitem__(self, position: tuple[Position, Position], entry: Operand) -> None:
        vector = entry if isinstance(entry, Vector) else splat(self.builder, entry)
        self.builder.store(vector.value, self._address(*position), align=ALIGNMENT)

    def positions(self, lower: bool = False) -> Iterator[tuple[Index, Index]]:
        """Emit loops over every element, or over the lower triangle."""
        for i in upwards(self.rows):
            for j in upwards(i + 1 if lower else self.columns):
                yield i, j

    def if_given(self) -> Iterator[None]:
        """Emit code that is skipped when the pointer is null."""
        with self.builder.if_then(self.builder.icmp_unsigned("!=", self.pointer, self.pointer.type(None))):
            yield

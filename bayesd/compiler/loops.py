"""The instructions that native code is made from: loops of stores, in the order in which they run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bayesd.ir.costs import cost
from bayesd.ir.expr import Array, Expr, extent


@dataclass(frozen=True, eq=False)
class Store:
    target: Expr
    value: Expr
    add: bool = False

    @property
    def expressions(self) -> Sequence[Expr]:
        return (self.target, self.value)


@dataclass(frozen=True, eq=False)
class AddLog:
    """target += weight * log(factor), with one logarithm for a long run of factors."""

    target: Expr
    weight: float
    factor: Expr

    @property
    def expressions(self) -> Sequence[Expr]:
        return (self.target, self.factor)


@dataclass(frozen=True, eq=False)
class Call:
    """A matrix routine on (a, b, result), or its adjoint on (a, b, result, d_result, d_a, d_b)."""

    name: str
    sizes: tuple[int, int]
    matrices: tuple[Expr | None, ...]

    @property
    def expressions(self) -> Sequence[Expr]:
        return [matrix for matrix in self.matrices if matrix is not None]


@dataclass(frozen=True, eq=False)
class Loop:
    variable: Expr
    body: Sequence[Instruction]
    serial: bool = False  # Otherwise no iteration reads what another writes.
    backwards: bool = False
    divided: bool = False  # Each share of the program runs a stretch of the iterations.

    @property
    def expressions(self) -> Sequence[Expr]:
        return self.variable.args


@dataclass(frozen=True, eq=False)
class Guard:
    when: Expr
    body: Sequence[Instruction]

    @property
    def expressions(self) -> Sequence[Expr]:
        return (self.when,)


@dataclass(frozen=True, eq=False)
class Block:
    """One statement's work. Nothing that it reads changes inside it, so each expression is evaluated once."""

    body: Sequence[Instruction]
    once: bool = False  # Only the first share of the program runs it.

    @property
    def expressions(self) -> Sequence[Expr]:
        return ()


Instruction = Store | AddLog | Call | Loop | Guard | Block


@dataclass(frozen=True)
class Program:
    body: Sequence[Instruction]
    inputs: Sequence[Array]  # Each of these two lists is laid out in one piece, in order.
    outputs: Sequence[Array]
    cleared: Sequence[Array] = ()  # Set to zero before every run.
    shares: int = 1  # It runs this many times, in separate memory, and the cleared arrays are added up.


def walk(body: Sequence[Instruction]) -> Iterator[Instruction]:
    for instruction in body:
        yield instruction
        if isinstance(instruction, Loop | Guard | Block):
            yield from walk(instruction.body)


def work(body: Sequence[Instruction], loops: tuple[int, ...] = (), innermost: int | None = None) -> float:
    """Vector instructions, roughly. What the `innermost` loop would only repeat is counted outside it."""
    count = 0.0
    if not any(isinstance(instruction, Block) for instruction in walk(body)):
        roots = [e for i in walk(body) if isinstance(i, Store | AddLog) for e in i.expressions]
        count = cost(roots, lambda e: e.free.issubset(loops) and (innermost is None or innermost in e.free))
    return count + _nested_work(body, loops)


def _nested_work(body: Sequence[Instruction], loops: tuple[int, ...]) -> float:
    count = 0.0
    for instruction in body:
        match instruction:
            case Call(name=name, sizes=(rows, columns)):
                factoring = 0 if name.startswith("solve_lower") else rows**3 / 3
                count += 4 * rows if name == "cumsum" else factoring + rows * rows * columns + 20 * rows
            case Loop(variable=variable):
                count += extent(variable) * work(instruction.body, (*loops, variable.payload), variable.payload)
            case Guard():
                count += _nested_work(instruction.body, loops)
            case Block():
                count += work(instruction.body, loops)
    return count

"""All that a small program's native code depends on, so that one compile serves many data sets.

Data reach the code through shapes, folded constants and proven ranges. Shapes, and whatever decides a position or a
loop's length, are part of the key, so every proof that an access is in range holds for each program with that key.
Other constants are read from a table. Whether they are depends on the program alone, never on what is cached.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from bayesd.compiler.loops import AddLog, Block, Call, Guard, Instruction, Loop, Program, Store, walk
from bayesd.ir.expr import Array, Expr
from bayesd.ir.traverse import postorder
from bayesd.native.operations import INLINABLE

MOST_WORK = 20_000  # Past this, sampling takes much longer than compiling, and constants stay in the code.
COMMON = frozenset({0.0, 0.5, 1.0, 2.0, float("inf")})  # Sizes that come from formulas, and that LLVM can exploit.


class Structure(NamedTuple):
    key: Hashable | None  # None if the code is for this program alone.
    arrays: list[Array]  # In the order of the kernel's table of addresses. The last holds the constants.
    constants: list[Expr]


def structure_of(program: Program, cost: float) -> Structure:
    instructions = list(walk(program.body))
    roots = [expr for instruction in instructions for expr in instruction.expressions]
    nodes = postorder([*roots, *(loop.variable for loop in instructions if isinstance(loop, Loop))])
    arrays = list(dict.fromkeys(expr.payload for expr in nodes if expr.op == "load"))
    if cost > MOST_WORK or program.shares > 1 or _carries_through_data(instructions):
        return Structure(None, [*arrays, Array("constants", (0,))], [])
    positions = set(postorder(arg for expr in nodes if expr.op in ("load", "index") for arg in expr.args))
    constants = [e for e in nodes if e.op == "const" and e not in positions and abs(e.payload) not in COMMON]
    bounded = positions | {expr.args[0] for expr in nodes if expr.op in INLINABLE}
    number, tabled = {expr: k for k, expr in enumerate(nodes)}, set(constants)
    named: dict[Hashable, int] = {}  # Arrays and loop variables, by first appearance.

    def describe(expr: Expr) -> Hashable:
        if expr.op == "const":
            payload = None if expr in tabled else expr.payload.hex()
        else:
            payload = named.setdefault(expr.payload, len(named)) if expr.op in ("load", "index") else expr.payload
        proven = (expr.lower, expr.upper, expr.whole) if expr in bounded else None
        return expr.op, payload, proven, *map(number.__getitem__, expr.args)

    key = (
        tuple(map(describe, nodes)),
        tuple(_outline(program.body, number)),
        tuple((array.shape, array.values is None, array.whole) for array in arrays),
        sum(array.size for array in program.cleared),
    )
    return Structure(key, [*arrays, Array("constants", (len(constants),))], constants)


def _carries_through_data(instructions: Sequence[Instruction]) -> bool:
    """A recurrence's first step is emitted apart, and there a position that reads data would fold to its value."""
    serial = [loop for loop in instructions if isinstance(loop, Loop) and loop.serial]
    targets = [store.target for loop in serial for store in walk(loop.body) if isinstance(store, Store)]
    parts = postorder((at for target in targets for at in target.args), lambda e: () if e.op == "index" else e.args)
    return not all(expr.whole and expr.op in ("const", "index", "add", "mul") for expr in parts)


def _outline(body: Sequence[Instruction], number: dict[Expr, int]) -> Iterator[Hashable]:
    for instruction in body:
        own: Hashable = None
        match instruction:
            case Store():
                own = instruction.add
            case AddLog():
                own = float(instruction.weight).hex(), instruction.factor.lower < 1
            case Call():
                own = instruction.name, instruction.sizes, *(matrix is None for matrix in instruction.matrices)
            case Loop():
                own = number[instruction.variable], instruction.serial, instruction.backwards, instruction.divided
            case Block():
                own = instruction.once
        inner = tuple(_outline(instruction.body, number)) if isinstance(instruction, Loop | Guard | Block) else ()
        yield type(instruction).__name__, own, inner, *map(number.__getitem__, instruction.expressions)

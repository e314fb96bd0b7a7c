"""Work out each subexpression as seldom as possible.

What depends on data alone is computed now, by NumPy. What a loop only repeats, or repeats for every row with the same
value of one column, moves to an array of its own. Matrix routines become statements. This runs after scheduling,
because a hoisted expression is computed even where its branch is not taken, and may then read anything.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from bayesd import limits
from bayesd.ir import traverse
from bayesd.ir.algebra import known_inputs
from bayesd.ir.costs import cost
from bayesd.ir.evaluate import tabulate
from bayesd.ir.expr import BINDERS, ONE, Array, Expr, data, extent, index, load, node
from bayesd.ir.schedule import Recurrence, statements_in
from bayesd.ir.statements import Define, Score, Write
from bayesd.ir.traverse import free_variables, postorder, rebuild, substitute

LARGEST_TEMPORARY = 4_000_000  # Vectors: 128 MB, and as much again for the gradient.
WORTH_A_LOOKUP = 8  # Instructions.
READS_LOWER_TRIANGLE = ("cholesky", "eigenvalues", "solve_lower", "solve_lower_transposed")


@dataclass(frozen=True, eq=False)
class Routine(Write):
    """A matrix routine. The target and operands are loads of each matrix's first element."""

    name: str
    operands: tuple[Expr, ...]
    sizes: tuple[int, int]  # The first operand's rows, and the second's columns.

    @property
    def inputs(self) -> Sequence[Expr]:
        return self.operands


Step = Write | Recurrence[Write]
Valued = TypeVar("Valued", Define, Score)


def hoist(steps: Sequence[Define | Recurrence[Define]], scores: Sequence[Score]) -> tuple[list[Step], list[Score]]:
    hoister = _Hoister()
    for step in steps:
        hoister.recurrent = frozenset(write.array for write in statements_in([step]) if isinstance(step, Recurrence))
        lowered = hoister.steps([step], ())
        hoister.outermost += lowered
    hoister.recurrent = frozenset()
    lowered_scores = [hoister.statement(score) for score in scores]
    return hoister.outermost, lowered_scores


def _identities(variables: Sequence[Expr]) -> frozenset[int]:
    return frozenset(variable.payload for variable in variables)


def _size(variables: Sequence[Expr]) -> int:
    return math.prod(map(extent, variables))


def _is_position(expr: Expr) -> bool:
    """Whether it is cheaper as it stands than as a table: a constant, a load, or sums of whole numbers."""
    if expr.op in ("const", "index", "load"):
        return True
    return expr.whole and expr.op in ("add", "mul") and expr.size < 40 and all(map(_is_position, expr.args))


class _Hoister:
    def __init__(self) -> None:
        self.outermost: list[Step] = []
        self.recurrent: frozenset[Array] = frozenset()  # Written by the recurrence that is being lowered.
        self._serial: tuple[Expr, ...] = ()
        self._beside: list[Step] = []  # The body of the innermost serial loop so far.
        self._made: dict[tuple[Expr, tuple[Expr, ...]], Expr] = {}

    def steps(self, steps: Sequence[Define | Recurrence[Define]], serial: tuple[Expr, ...]) -> list[Step]:
        body: list[Step] = []
        for step in steps:
            if isinstance(step, Recurrence):
                body.append(Recurrence(step.variable, self.steps(step.body, (*serial, step.variable))))
            else:
                self._serial, self._beside = serial, body
                lowered = self.statement(step)
                body.append(replace(lowered, target=self._lower(step.target, (*serial, *step.loops))))
                # A value that a branch discards may have been read before it was written, so it serves no other.
                self._made = {key: made for key, made in self._made.items() if not key[1]}
        self._serial = ()
        return body

    def statement(self, statement: Valued) -> Valued:
        loops = (*self._serial, *statement.loops)
        return replace(statement, value=self._lower(statement.value, loops), when=self._lower(statement.when, loops))

    def _tied(self, expr: Expr) -> tuple[Expr, ...]:
        """The serial loops that an expression cannot leave."""
        return () if expr.reads.isdisjoint(self.recurrent) else self._serial

    def _lower(self, root: Expr, loops: tuple[Expr, ...], moving: bool = False) -> Expr:
        """`root` as evaluated inside `loops`. If it is `moving`, it is the one being hoisted."""
        done: dict[Expr, Expr] = {}
        inside = _identities(loops)

        def children(expr: Expr) -> Sequence[Expr]:
            moved = None if moving and expr is root and expr.op != "element" else self._move(expr, loops, inside)
            if moved is None and expr.op in BINDERS:
                moved = node(expr.op, (self._lower(expr.args[0], (*loops, expr.args[1])), expr.args[1]))
            elif moved is None and self._divides_by_invariant(expr, loops, inside):
                moved = self._lower(expr.args[0] * (1 / expr.args[1]), loops, moving and expr is root)
            if moved is None:
                return expr.args
            done[expr] = moved
            return ()

        for expr in postorder([root], children):
            if expr not in done:
                done[expr] = rebuild(expr, tuple(done[arg] for arg in expr.args))
        return done[root]

    def _divides_by_invariant(self, expr: Expr, loops: tuple[Expr, ...], inside: frozenset[int]) -> bool:
        if expr.op != "div" or expr.known or expr.args[0] is ONE or not inside:
            return False
        divisor = expr.args[1]
        return divisor.known or self._move(1 / divisor, loops, inside) is not None

    def _move(self, expr: Expr, loops: tuple[Expr, ...], inside: frozenset[int]) -> Expr | None:
        """What stands in for an expression that is better computed elsewhere."""
        if expr.op in ("const", "index"):
            return expr
        if expr.op == "load" or (expr.known and _is_position(expr)):
            return None
        key = (expr, tied := self._tied(expr))
        if key not in self._made:
            if expr.known:
                made = self._table(expr)
            elif expr.op == "element":
                result = self._routine(expr.args[0])
                position = (self._lower(arg, loops) for arg in expr.args[1:])
                return load(result.payload, *result.args[: len(result.args) - len(expr.args) + 1], *position)
            elif expr.free | _identities(tied) < inside:
                made = self._temporary(expr)
            else:
                made = self._by_distinct_value(expr) if inside and not tied else None
            if made is None:
                return None
            self._made[key] = made
        return self._made[key]

    def _table(self, expr: Expr) -> Expr | None:
        variables = free_variables(expr)
        return data("known", tabulate(expr, variables))[variables] if _size(variables) <= limits.ELEMENTS else None

    def _own_variables(self, expr: Expr) -> tuple[tuple[Expr, ...], tuple[Expr, ...]]:
        tied = self._tied(expr)
        return tied, tuple(variable for variable in free_variables(expr) if variable.payload not in _identities(tied))

    def _add(self, write: Write, tied: tuple[Expr, ...]) -> None:
        (self._beside if tied else self.outermost).append(write)

    def _temporary(self, expr: Expr) -> Expr | None:
        tied, own = self._own_variables(expr)
        if _size(tied + own) > LARGEST_TEMPORARY:
            return None
        target = Array("hoisted", tuple(map(extent, tied + own)))[tied + own]
        self._add(Define(target, self._lower(expr, tied + own, moving=True), loops=own), tied)
        return target

    def _by_distinct_value(self, expr: Expr) -> Expr | None:
        """`log(sigma[group[i]])` is looked up in a table with one entry for each group."""
        if expr.size > 200 or cost([expr]) < WORTH_A_LOOKUP:
            return None
        inputs = known_inputs(expr)
        if len(inputs) != 1 or inputs[0].op == "index":
            return self._by_combination(expr, inputs)
        if inputs[0].free != expr.free:
            return None
        variables = free_variables(expr)
        if not 16 <= _size(variables) <= limits.ELEMENTS:
            return None
        values = tabulate(inputs[0], variables)
        distinct, which = np.unique(values, return_inverse=True)
        if 2 * distinct.size > values.size:
            return None
        entry = index(distinct.size)
        target = Array("looked_up", distinct.shape)[entry]
        general = traverse.replace(expr, {inputs[0]: data("distinct", distinct)[entry]})
        self.outermost.append(Define(target, self._lower(general, (entry,), moving=True), loops=(entry,)))
        return load(target.payload, data("which", which.reshape(values.shape))[variables])

    def _by_combination(self, expr: Expr, inputs: Sequence[Expr]) -> Expr | None:
        """`decay[c]^lag` is looked up in a table with an axis for each of its whole-number inputs."""
        if not inputs or not all(part.whole and part.free <= expr.free for part in inputs):
            return None
        if any(inner.op in BINDERS for inner in postorder([expr])):
            return None
        axes = tuple(index(part.upper - part.lower + 1) for part in inputs)
        if _size(axes) > min(_size(free_variables(expr)) // 8, LARGEST_TEMPORARY):
            return None
        target = Array("looked_up", tuple(map(extent, axes)))[axes]
        general = traverse.replace(expr, {part: axis + part.lower for part, axis in zip(inputs, axes, strict=True)})
        self.outermost.append(Define(target, self._lower(general, axes, moving=True), loops=axes))
        return load(target.payload, *(self._lower(part - part.lower, free_variables(expr)) for part in inputs))

    def _routine(self, call: Expr) -> Expr:
        """The first element of the result."""
        tied, own = self._own_variables(call)
        if (call, tied) not in self._made:
            name, shape, outer = call.payload.name, call.payload.shape, tied + own
            operands = tuple(
                self._operand(table, tied, own, k == 0 and name in READS_LOWER_TRIANGLE)
                for k, table in enumerate(call.args)
            )
            sizes = (extent(call.args[0].args[1]), _size(call.args[1].args[2:]) if len(operands) > 1 else 1)
            target = Array(name, (*map(extent, outer), *shape))[(*outer, *[0] * len(shape))]
            self._add(Routine(target, name, operands, sizes, loops=own), tied)
            self._made[call, tied] = target
        return self._made[call, tied]

    def _operand(self, table: Expr, tied: tuple[Expr, ...], own: tuple[Expr, ...], lower_triangle: bool) -> Expr:
        body, *axes = table.args
        shape, corner = tuple(map(extent, axes)), [0] * len(axes)
        if body.op == "element":
            body = self._lower(body, (*tied, *own, *axes))
        if body.op == "load" and not body.known and list(body.args[-len(axes) :]) == axes:
            leading = body.args[: -len(axes)]
            if body.payload.shape[len(leading) :] == shape and all(
                a.free.isdisjoint(_identities(axes)) for a in leading
            ):
                return load(body.payload, *(self._lower(arg, tied + own) for arg in leading), *corner)
        if lower_triangle:
            column = index(axes[0] + 1)
            body, axes = substitute(body, {axes[1]: column}), [axes[0], column]
        if table.reads.isdisjoint(self.recurrent) and table.free.isdisjoint(_identities(tied + own)):
            tied = own = ()
        copy = Array("operand", (*map(extent, tied + own), *shape))
        loops = (*own, *axes)
        self._add(Define(copy[tied + loops], self._lower(body, tied + loops), loops=loops), tied)
        return copy[(*tied, *own, *corner)]

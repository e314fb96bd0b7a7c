"""Expressions of the model language over a system's quantities. Only the elements that they read are computed."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from bayesd import limits
from bayesd.arrays import Floats, Integers
from bayesd.compiler.forward import Forward
from bayesd.elements import Elements
from bayesd.errors import LimitError
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import Array, Expr, data
from bayesd.ir.statements import Define
from bayesd.ir.traverse import free_variables, postorder, transform
from bayesd.language import syntax
from bayesd.language.expressions import Translator
from bayesd.prediction.expressions import in_field, translated
from bayesd.progress import Monitor, Progress
from bayesd.systems.results import Results
from bayesd.systems.system import Quantity


def evaluated(
    expressions: Mapping[str, syntax.Node], known: Results, given: Mapping[str, Any], monitor: Monitor
) -> list[Quantity]:
    translator = Translator(given)
    for variable in known.variables.values():
        translator.declare(variable)
    quantities = []
    for name, expression in expressions.items():
        with in_field(f"expressions.{name}"):
            result, define = translated(name, expression, translator, {*known.variables, *given})
            quantities.append(Quantity(result, _Values(define, known, monitor)))
    return quantities


class _Values:
    def __init__(self, define: Define, known: Results, monitor: Monitor) -> None:
        self._known, self._monitor = known, monitor
        loads = [expr for expr in postorder([define.value]) if expr.op == "load" and expr.payload.values is None]
        read = {array: _read(array, [load for load in loads if load.payload is array]) for array in define.reads}
        count, draws = sum(offsets.size for offsets in read.values()), known.chains * known.draws
        if count * draws > limits.DRAW_VALUES:
            raise LimitError(
                f"That reads {count:,} elements of {draws:,} draws, past the limit of {limits.DRAW_VALUES:,} values."
            )
        # An array that is read in part gives way to a short one, and a table of where each element is in that.
        short = {a: Array(a.name, offsets.shape) for a, offsets in read.items() if offsets.size < a.size}
        slots = {a: _slots(a, read[a]) for a in short}

        def redirected(expr: Expr) -> Expr:
            return (
                short[expr.payload][slots[expr.payload][expr.args]]
                if expr.op == "load" and expr.payload in short
                else expr
            )

        define = define.map(lambda root: transform(root, redirected))
        self._parts = {short.get(a, a): Elements(known.variables[a.name], offsets) for a, offsets in read.items()}
        self._forward = Forward([define], [define.array], list(self._parts))
        self._given = cache(self._draws_read)

    def _draws_read(self) -> dict[Array, Floats]:
        draws = self._known.chains * self._known.draws
        return {array: self._known.values([part]).reshape(*array.shape, draws) for array, part in self._parts.items()}

    def __call__(self, offsets: Integers) -> Floats:
        chains, draws = self._known.chains, self._known.draws
        (rows,) = self._forward.elements(
            self._given(), chains * draws, [offsets], tick=lambda: self._monitor(Progress("summarising", 0.0))
        )
        return rows.reshape(-1, chains, draws)


def _read(array: Array, loads: list[Expr]) -> Integers:
    """The offsets of at least those elements that the loads reach."""
    reached = np.zeros(array.shape, np.bool_)
    for load in loads:
        axes = []
        for at, size in zip(load.args, array.shape, strict=True):
            frame = Frame().across(() if at.reads else free_variables(at))
            axes.append(np.arange(size) if at.reads else np.unique(frame.positions([at], [size])[0]))
        reached[np.ix_(*axes)] = True
    return np.flatnonzero(reached)


def _slots(array: Array, offsets: Integers) -> Array:
    table = np.zeros(array.size)
    table[offsets] = np.arange(offsets.size)
    return data("slots", table.reshape(array.shape))

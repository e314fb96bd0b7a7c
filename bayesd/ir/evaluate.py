"""The NumPy back end for expressions, vectorised over loop variables and over draws.

A value's last axis runs over draws (length 1 for anything known). Each loop variable that is entered adds an axis on
the left, so values of outer loops broadcast against those of inner ones.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bayesd import limits
from bayesd.arrays import Floats, Integers
from bayesd.errors import LimitError
from bayesd.ir.expr import BINDERS, TRUE, Array, Expr, extent, index
from bayesd.ir.primitives import PRIMITIVES
from bayesd.ir.routines import ROUTINES
from bayesd.ir.tensor import Tensor
from bayesd.ir.traverse import postorder

BLOCK = 1 << 20  # Values in one temporary of a reduction.
REDUCERS: dict[str, tuple[np.ufunc, float]] = {
    "sum": (np.add, 0.0),
    "prod": (np.multiply, 1.0),
    "largest": (np.maximum, -np.inf),
}

Tick = Callable[[], None]  # Called between slices of long work.


def unticked() -> None:
    """For work that nobody watches."""


class Frame:
    """Values for some loop variables, and for the arrays that are not data: `store[array]` has a last axis of draws."""

    def __init__(self, store: Mapping[Array, Floats] | None = None, draws: int = 1, tick: Tick = unticked) -> None:
        self.store, self.tick = {} if store is None else store, tick
        self.shape: tuple[int, ...] = (draws,)
        self._bound: dict[int, Any] = {}
        self._outer: Frame | None = None
        self._values: dict[Expr, Any] = {}

    def bind(self, values: Mapping[Expr, Any], rows: int | None = None) -> Frame:
        """Fix loop variables: at one value each, or at `rows` values that run together along a new axis."""
        inner = Frame(self.store, tick=self.tick)
        inner._outer = self
        inner.shape = self.shape if rows is None else (rows, *self.shape)
        axes = (rows, *[1] * len(self.shape))
        for variable, value in values.items():
            inner._bound[variable.payload] = value if rows is None else np.reshape(value, axes)
        return inner

    def fresh(self) -> Frame:
        """The same variables with nothing remembered, for use after the store has changed."""
        frame = Frame(self.store, tick=self.tick)
        frame.shape = self.shape
        outer: Frame | None = self
        while outer is not None:
            frame._bound, outer = outer._bound | frame._bound, outer._outer
        return frame

    def across(self, variables: Sequence[Expr]) -> Frame:
        """Let each variable take all its values along a new axis, the first variable furthest left."""
        if math.prod(max(extent(variable), 1) for variable in variables) > limits.ELEMENTS:
            raise LimitError(f"These loops run past the limit of {limits.ELEMENTS:,} iterations.")
        frame = self
        for variable in reversed(variables):
            frame = frame.bind({variable: np.arange(extent(variable), dtype=np.float64)}, extent(variable))
        return frame

    def __call__(self, root: Expr) -> Any:
        """The value, in a shape that broadcasts to `self.shape`."""
        with np.errstate(all="ignore"):
            for expr in postorder([root], self._needs):
                values = self._home(expr)._values
                if expr not in values:
                    values[expr] = self._home(expr)._compute(expr)
        return self._get(root)

    def full(self, root: Expr) -> Floats:
        return np.broadcast_to(self(root), self.shape)

    def binds(self, expr: Expr) -> bool:
        """Whether the frame gives a value to every loop variable that the expression needs."""
        return expr.free <= self.fresh()._bound.keys()

    def column(self, root: Expr) -> Floats:
        """A known expression at each of the frame's `instances`."""
        return self.full(root)[..., 0]

    def offsets(self, element: Expr) -> Integers:
        """Where a load falls in its flattened array, at each of the frame's `instances`."""
        flat = np.zeros(self.shape[0], np.int64)
        for axis, size in zip(self.positions(element.args, element.payload.shape), element.payload.shape, strict=True):
            flat = flat * size + axis.ravel()
        return flat

    def _home(self, expr: Expr) -> Frame:
        """The outermost frame in which it has a value, where it is computed once."""
        frame = self
        while frame._outer is not None and expr.free.isdisjoint(frame._bound):
            frame = frame._outer
        return frame

    def _get(self, expr: Expr) -> Any:
        return self._home(expr)._values[expr]

    def _needs(self, expr: Expr) -> Iterable[Expr]:
        if expr.op in BINDERS or expr.op in ("index", "routine") or expr in self._home(expr)._values:
            return ()
        return expr.args

    def _compute(self, expr: Expr) -> Any:
        op = expr.op
        if op in PRIMITIVES:
            return PRIMITIVES[op].function(*map(self._get, expr.args))
        if op == "const":
            return expr.payload
        if op == "index":
            return self._variable(expr.payload)
        if op == "load":
            return self._load(expr)
        if op == "checked":
            return np.fmax(np.fmin(np.floor(self._get(expr.args[0])), expr.upper), 0)
        if op == "required":
            return self._get(expr.args[0])
        if op == "routine":
            return self._routine(expr)
        return self._element(expr) if op == "element" else self._reduce(expr)

    def _variable(self, identity: int) -> Any:
        if identity in self._bound or self._outer is None:
            return self._bound[identity]
        return self._outer._variable(identity)

    def positions(self, args: Sequence[Expr], shape: Sequence[int]) -> tuple[Any, ...]:
        """Integer indexes, moved into range."""
        found = []
        for arg, size in zip(args, shape, strict=True):
            value = self(arg)
            if not (arg.whole and arg.lower >= 0 and arg.upper < size):
                value = np.fmin(np.fmax(value, 0), size - 1)
            found.append(np.asarray(value).astype(np.intp))
        return tuple(found)

    def _load(self, expr: Expr) -> Any:
        array = expr.payload
        if not array.size:
            return np.nan
        position = self.positions(expr.args, array.shape)
        if array.values is not None:
            return array.values[position]
        return self.store[array][tuple(axis[..., 0] if axis.ndim else axis for axis in position)]

    def _reduce(self, expr: Expr) -> Any:
        body, variable = expr.args
        combine, result = REDUCERS[expr.op]
        neutral, count = result, self(variable.args[0])
        most = int(np.max(count, initial=0))
        pair = None if np.ndim(count) or self.shape[-1] == 1 else _matrix_factors(expr)
        step = max(1, BLOCK // max(math.prod(self.shape[:-1]) + self.shape[-1] if pair else math.prod(self.shape), 1))
        for start in range(0, most, step):
            taken = np.arange(start, min(start + step, most), dtype=np.float64)
            inner = self.bind({variable: taken}, len(taken))
            self.tick()
            if pair:
                result = result + np.tensordot(inner(pair[0])[..., 0], inner(pair[1]).reshape(len(taken), -1), (0, 0))
                continue
            terms = inner(body)
            if np.ndim(count) or np.ndim(terms) < len(inner.shape):
                terms = np.where(inner(variable) < count, terms, neutral)
            result = combine(result, combine.reduce(terms, axis=0))
        return result

    def _routine(self, expr: Expr) -> Floats:
        """The result's own axes, then the frame's."""
        tables = [(self.across(table.args[1:]), table.args[0], len(table.args) - 1) for table in expr.args]
        values = [(np.asarray(frame(body)), frame.shape[:rank]) for frame, body, rank in tables]
        stack = np.broadcast_shapes((1,) * len(self.shape), *(value.shape[-len(self.shape) :] for value, _ in values))
        operands = [
            np.moveaxis(np.broadcast_to(value, own + stack).reshape(*own, math.prod(stack)), -1, 0)
            for value, own in values
        ]
        return np.moveaxis(ROUTINES[expr.payload.name](*operands), 0, -1).reshape(expr.payload.shape + stack)

    def _element(self, expr: Expr) -> Any:
        result, shape = self._get(expr.args[0]), expr.args[0].payload.shape
        stack = np.indices(result.shape[len(shape) :], sparse=True)
        return result[(*self.positions(expr.args[1:], shape), *stack)]

    def instances(self, loops: Sequence[Expr], when: Expr = TRUE) -> Frame:
        """A frame with one new axis over the iterations of nested loops that meet a known condition, in order."""
        box = self.across(loops)
        runs = when
        for variable in loops:
            if variable.args[0].op != "const":
                runs &= variable < variable.args[0]
        if runs is TRUE or not loops:
            rows = math.prod(box.shape[: len(loops)]) if runs is TRUE or np.all(self(runs)) else 0
            taken = np.indices(box.shape[: len(loops)]).reshape(len(loops), rows)
        else:
            mask = np.broadcast_to(box(runs), (*box.shape[:-1], 1))
            taken = np.array(np.nonzero(mask.reshape(box.shape[: len(loops)])))
        return self.bind(dict(zip(loops, taken.astype(np.float64), strict=True)), taken.shape[1])


def _matrix_factors(reduction: Expr) -> tuple[Expr, Expr] | None:
    """Data that are the same in every draw and draws that are the same in every row, whose product BLAS can sum."""
    body, variable = reduction.args
    if reduction.op == "sum" and body.op == "mul":
        for known, drawn in (body.args, body.args[::-1]):
            if known.known and variable.payload in known.free and drawn.free == {variable.payload}:
                return known, drawn
    return None


def constant(expr: Expr) -> float:
    """The value of a known expression that depends on no loop variable."""
    return float(np.ravel(Frame()(expr))[0])


def tabulate(expr: Expr, variables: Sequence[Expr]) -> Floats:
    """A known expression at every combination of its loop variables, one axis each."""
    return Frame().across(variables).full(expr)[..., 0]


class Instances:
    """Many instances of one `~` statement (iterations times draws), flattened, as a random draw sees them."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self.count = math.prod(frame.shape)

    def value(self, x: Expr | Tensor) -> Floats:
        """An argument: (count,) for a scalar, (count, *shape) for a tensor."""
        body, variables = x.general() if isinstance(x, Tensor) else (x, ())
        values = self._frame.across(variables).full(body)
        return np.moveaxis(values.reshape(*values.shape[: len(variables)], self.count), -1, 0)

    def function(self, make: Callable[[Expr], Expr]) -> Callable[[Floats], Floats]:
        """An expression of one unknown, such as a log cdf, as a function from (count,) to (count,)."""
        unknown = Array("unknown", ())
        marker = index(1)  # Depending on it keeps the unknown's consequences out of the shared frame.
        placeholder = unknown[()] + marker
        body = make(placeholder)

        def call(x: Floats) -> Floats:
            frame = self._frame.bind({marker: 0.0})
            frame._values[placeholder] = x.reshape(frame.shape)
            return frame.full(body).reshape(self.count)

        return call

"""Scalar expressions: one immutable, interned node type, and the constructors that keep it tidy.

Besides the primitives, a node is one of

    const                               a number
    index     (count,)                  a loop variable that takes 0, 1, ..., count - 1
    load      (i, j, ...)               an element of an `Array`, counted from 0
    sum, prod, largest  (body, index)   a reduction, which binds its index
    table     (body, index, ...)        an array of values, which binds its indexes; only a routine reads one
    routine   (table, ...)              a matrix operation
    element   (routine, i, ...)         an element of its result
    checked   (position, size)          a user's index that has yet to be proved in range
    required  (condition,)              a condition of a density, dropped later if ranges show that it holds

A load whose index is out of range reads the nearest element: only a branch that is not taken can hold one.
"""

from __future__ import annotations

import itertools
import math
import operator
import weakref
from collections.abc import Hashable
from typing import Any

import numpy as np

from bayesd.arrays import Floats
from bayesd.ir import intervals
from bayesd.ir.primitives import PRIMITIVES, TESTS

REDUCTIONS = frozenset({"sum", "prod", "largest"})
BINDERS = REDUCTIONS | {"table"}
WHOLE_IF_ARGUMENTS_ARE = frozenset({"add", "mul", "neg", "abs", "square", "min", "max"})
# On Python's floats these give what NumPy gives, ten times sooner.
PLAIN_ARITHMETIC = {op: getattr(operator, op) for op in ("add", "mul", "neg", "abs", "lt", "le", "eq", "ne")}
EXACT = 2.0**53  # Doubles hold every whole number up to here.
_NOTHING: frozenset[Any] = frozenset()
_serials = itertools.count()


class Array:
    """Named storage. One with `values` is data, the same for every chain; any other differs from draw to draw."""

    def __init__(self, name: str, shape: tuple[int, ...], values: Floats | None = None) -> None:
        self.name, self.shape, self.values = name, shape, values
        self.size = math.prod(shape)
        self.serial = next(_serials)
        self.lower, self.upper, self.whole = -math.inf, math.inf, False
        if values is not None and values.size:
            lower, upper = float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))
            if lower == lower:
                self.lower, self.upper = lower, upper
                self.whole = lower.is_integer() and upper.is_integer() and bool((np.floor(values) == values).all())

    def __getitem__(self, position: Operand | tuple[Operand, ...]) -> Expr:
        return load(self, *(position if isinstance(position, tuple) else (position,)))

    def __repr__(self) -> str:
        return f"{self.name}{list(self.shape)}"


def data(name: str, values: Any) -> Array:
    values = np.asarray(values, dtype=np.float64, order="C")
    return Array(name, values.shape, values)


class Expr:
    """Equal expressions are the same object, so `is`, `==` and hashing compare structure. Use `equal` for a test."""

    __slots__ = ("__weakref__", "args", "free", "lower", "op", "payload", "reads", "serial", "size", "upper", "whole")
    __array_ufunc__ = None  # So that `np.float64(2) * x` comes to `__rmul__`.

    op: str
    args: tuple[Expr, ...]
    payload: Any
    free: frozenset[int]  # The identities (payloads) of the loop variables that it depends on.
    reads: frozenset[Array]  # The arrays that it loads, data aside.
    lower: float
    upper: float
    whole: bool  # Certainly a whole number that a double holds exactly, and known from data and loop variables.
    size: int  # Nodes, were it a tree.
    serial: int

    @property
    def known(self) -> bool:
        """Whether data and loop variables alone decide the value."""
        return not self.reads

    @property
    def number(self) -> float | None:
        return self.payload if self.op == "const" else None

    def __add__(self, other: Operand) -> Expr:
        return apply("add", self, other)

    def __radd__(self, other: Operand) -> Expr:
        return apply("add", other, self)

    def __sub__(self, other: Operand) -> Expr:
        return apply("add", self, -lift(other))

    def __rsub__(self, other: Operand) -> Expr:
        return apply("add", other, -self)

    def __mul__(self, other: Operand) -> Expr:
        return apply("mul", self, other)

    def __rmul__(self, other: Operand) -> Expr:
        return apply("mul", other, self)

    def __truediv__(self, other: Operand) -> Expr:
        return apply("div", self, other)

    def __rtruediv__(self, other: Operand) -> Expr:
        return apply("div", other, self)

    def __pow__(self, other: Operand) -> Expr:
        return apply("pow", self, other)

    def __neg__(self) -> Expr:
        return apply("neg", self)

    def __abs__(self) -> Expr:
        return apply("abs", self)

    def __lt__(self, other: Operand) -> Expr:
        return apply("lt", self, other)

    def __le__(self, other: Operand) -> Expr:
        return apply("le", self, other)

    def __gt__(self, other: Operand) -> Expr:
        return apply("lt", other, self)

    def __ge__(self, other: Operand) -> Expr:
        return apply("le", other, self)

    def __and__(self, other: Operand) -> Expr:
        return apply("and", self, other)

    def __or__(self, other: Operand) -> Expr:
        return apply("or", self, other)

    def __invert__(self) -> Expr:
        return apply("not", self)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value until it is evaluated")

    def __repr__(self) -> str:
        if self.op == "const":
            return f"{self.payload:g}"
        if self.op == "index":
            return f"i{self.payload}"
        inside = ", ".join(map(repr, self.args)) if self.size < 500 else "..."
        return f"{self.payload.name}[{inside}]" if self.op == "load" else f"{self.op}({inside})"


Operand = Expr | float
_interned: weakref.WeakValueDictionary[Hashable, Expr] = weakref.WeakValueDictionary()


def node(op: str, args: tuple[Expr, ...], payload: Any = None) -> Expr:
    """The node with exactly this structure."""
    key = (op, args, payload.hex() if op == "const" else payload)
    found = _interned.get(key)
    if found is not None:
        return found
    made = _interned[key] = Expr()
    made.op, made.args, made.payload, made.serial = op, args, payload, next(_serials)
    free, reads, size = _NOTHING, _NOTHING, 1
    for arg in args:
        free = free | arg.free if free and arg.free else free or arg.free
        reads = reads | arg.reads if reads and arg.reads else reads or arg.reads
        size += arg.size
    if op == "index":
        free |= {payload}
    elif op in BINDERS:
        free -= {index.payload for index in args[1:]}
    elif op == "load" and payload.values is None:
        reads |= {payload}
    made.free, made.reads, made.size = free, reads, size
    made.lower, made.upper, whole = _range(op, args, payload)
    made.whole = whole and not reads and made.lower > -EXACT and made.upper < EXACT
    return made


def _range(op: str, args: tuple[Expr, ...], payload: Any) -> tuple[float, float, bool]:
    if op in PRIMITIVES:
        rule = intervals.RULES.get(op)
        lower, upper = rule(*args) if rule else PRIMITIVES[op][2:]
        if op == "where":
            return lower, upper, args[1].whole and args[2].whole
        if op == "floor" and args[0].op == "div":
            return lower, upper, all(arg.whole for arg in args[0].args) and args[0].args[1].lower > 0
        return lower, upper, op in TESTS or (op in WHOLE_IF_ARGUMENTS_ARE and all(arg.whole for arg in args))
    if op == "const" and payload == payload:
        return payload, payload, payload.is_integer()
    if op == "index":
        return 0.0, max(args[0].upper - 1, 0.0), True
    if op == "load":
        return payload.lower, payload.upper, payload.whole
    if op == "checked":
        return 0.0, max(args[1].upper - 1, 0.0), True
    if op in ("sum", "prod") and args[0].lower >= 0:
        return 0.0, math.inf, False
    return -math.inf, math.inf, False


def lift(x: Operand) -> Expr:
    return x if isinstance(x, Expr) else node("const", (), float(x))


ZERO, ONE = lift(0), lift(1)
FALSE, TRUE = ZERO, ONE


def index(count: Operand) -> Expr:
    """A new loop variable. A count below 1 makes an empty loop."""
    return node("index", (lift(count),), next(_serials))


def extent(variable: Expr) -> int:
    """The most values that a loop variable takes."""
    return int(min(max(variable.args[0].upper, 0), EXACT))


def load(array: Array, *position: Operand) -> Expr:
    args = tuple(map(lift, position))
    if array.values is not None and all(
        arg.op == "const" and 0 <= arg.payload < size for arg, size in zip(args, array.shape, strict=True)
    ):
        value = array.values[tuple(int(arg.payload) for arg in args)]
        if value == value:  # A missing value stays a load, so that an error can name it.
            return lift(value)
    return node("load", args, array)


def apply(op: str, *operands: Operand) -> Expr:
    """A primitive, with the folds that hold for every value, NaN and infinity included."""
    args = tuple(x if isinstance(x, Expr) else lift(x) for x in operands)
    a, b = args[0], args[-1]
    if op == "where":
        if a.op == "const" or args[1] is b:
            return b if a.number == 0 else args[1]
    elif a.op == "const" and all(arg.op == "const" for arg in args):
        if op in PLAIN_ARITHMETIC:
            return lift(PLAIN_ARITHMETIC[op](*(arg.payload for arg in args)) + 0.0)
        with np.errstate(all="ignore"):
            return lift(float(PRIMITIVES[op].function(*(arg.payload for arg in args))) + 0.0)
    folded = _fold_whole(op, a, b) if a.whole and b.whole else None
    if folded is None:
        folded = _fold(op, a, b)
    return node(op, args) if folded is None else folded


def _fold(op: str, a: Expr, b: Expr) -> Expr | None:
    if op == "add":
        return b if a is ZERO else a if b is ZERO else None
    if op == "mul":
        if a.op == "const":
            return b if a is ONE else -b if a.payload == -1 else None
        return apply("mul", b, a) if b.op == "const" else None
    if op == "neg":
        return a.args[0] if a.op == "neg" else None
    if op == "div":
        return a if b is ONE else None
    if op == "pow" and b.op == "const":
        return _constant_power(a, b.payload)
    if op in ("and", "or"):
        for constant, other in ((a, b), (b, a)):
            if constant.op == "const":
                decides = (constant.payload != 0) == (op == "or")
                return lift(op == "or") if decides else other if other.op in TESTS else apply("ne", other, 0)
        return a if a is b and a.op in TESTS else None
    if op == "not" and a.op == "not" and a.args[0].op in TESTS:
        return a.args[0]
    return None


def _constant_power(base: Expr, exponent: float) -> Expr | None:
    if exponent in (0, 1):
        return base if exponent else ONE
    if exponent == 0.5:
        return apply("sqrt", base)
    if exponent.is_integer() and abs(exponent) <= 16:
        if exponent < 0:
            return 1 / base**-exponent
        return base * base ** (exponent - 1) if exponent % 2 else apply("square", base ** (exponent / 2))
    return None


def _fold_whole(op: str, a: Expr, b: Expr) -> Expr | None:
    """Arithmetic on positions is exact, so it takes one canonical form: `(t + 1) - 1` is `t`."""
    if op in ("add", "neg") or (op == "mul" and "const" in (a.op, b.op)):
        if op == "add":
            return _whole_sum([(a, 1.0), (b, 1.0)])
        return _whole_sum([(a, -1.0) if op == "neg" else (b, a.payload) if a.op == "const" else (a, b.payload)])
    if op in ("lt", "le", "eq", "ne"):
        gap = b - a
        below, same, above = gap.upper > 0, gap.lower <= 0 <= gap.upper, gap.lower < 0
        outcomes = {"lt": (1, 0, 0), "le": (1, 1, 0), "eq": (0, 1, 0), "ne": (1, 0, 1)}[op]
        possible = set(itertools.compress(outcomes, (below, same, above)))
        return lift(possible.pop()) if len(possible) == 1 else None
    if op in ("min", "max"):
        low, high = (a, b) if a.upper <= b.lower else (b, a)
        return None if low.upper > high.lower else low if op == "min" else high
    return a if op == "floor" else None


def _whole_sum(pending: list[tuple[Expr, float]]) -> Expr:
    offset, weights = 0.0, dict[Expr, float]()
    while pending:
        term, weight = pending.pop()
        if term.op == "const":
            offset += weight * term.payload
        elif term.op == "add":
            pending += [(arg, weight) for arg in term.args]
        elif term.op == "mul" and term.args[0].op == "const":
            pending.append((term.args[1], weight * term.args[0].payload))
        else:
            weights[term] = weights.get(term, 0.0) + weight
    ordered = sorted(weights.items(), key=lambda item: item[0].serial)
    terms = [term if weight == 1 else node("mul", (lift(weight), term)) for term, weight in ordered if weight]
    if offset or not terms:
        terms.append(lift(offset + 0.0))
    result = terms[0]
    for term in terms[1:]:
        result = node("add", (result, term))
    return result

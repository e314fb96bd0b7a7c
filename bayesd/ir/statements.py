"""Statements: an expression, the loops around it and the known condition under which it runs.

Every element of every array is written at most once, so a list of statements has no order of its own.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from types import FunctionType
from typing import Any, Protocol, Self, TypeVar, cast, runtime_checkable

import numpy as np

from bayesd.arrays import Floats
from bayesd.errors import Place
from bayesd.ir.evaluate import Instances
from bayesd.ir.expr import TRUE, Array, Expr, extent
from bayesd.ir.tensor import Tensor
from bayesd.ir.traverse import postorder


@dataclass(frozen=True, eq=False, kw_only=True)
class Statement:
    loops: tuple[Expr, ...] = ()
    when: Expr = TRUE
    place: Place | None = None

    @property
    def inputs(self) -> Sequence[Expr]:
        raise NotImplementedError

    @property
    def reads(self) -> frozenset[Array]:
        return frozenset[Array]().union(*(expr.reads for expr in self.inputs))

    @property
    def iterations(self) -> int:
        """At most."""
        return math.prod(map(extent, self.loops))

    def map(self, change: Callable[[Expr], Expr]) -> Self:
        """The same statement with `change` applied to every expression in it."""
        return map_expressions(self, change)


@dataclass(frozen=True, eq=False)
class Score(Statement):
    """Adds to the log density."""

    value: Expr

    @property
    def inputs(self) -> Sequence[Expr]:
        return (self.value,)


@dataclass(frozen=True, eq=False)
class Write(Statement):
    target: Expr  # A load.

    @property
    def array(self) -> Array:
        array: Array = self.target.payload
        return array

    @property
    def written_loops(self) -> tuple[Expr, ...]:
        """The loops that the target ranges over."""
        return self.loops


@dataclass(frozen=True, eq=False)
class Define(Write):
    value: Expr
    shared: bool = False  # Worth keeping in memory, rather than working out again at each use.

    @property
    def inputs(self) -> Sequence[Expr]:
        return (self.value,)


@runtime_checkable
class Drawable(Protocol):
    def expressions(self) -> list[Expr]: ...

    def draw(self, rng: np.random.Generator, instances: Instances) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Draw(Write):
    """Fills one event, which the loop variables in `event` range over, with a random draw."""

    event: tuple[Expr, ...]
    source: Drawable

    @property
    def inputs(self) -> Sequence[Expr]:
        return self.source.expressions()

    @property
    def written_loops(self) -> tuple[Expr, ...]:
        return self.loops + self.event


Writer = TypeVar("Writer", bound=Write)
Holder = TypeVar("Holder")


def map_expressions(holder: Holder, change: Callable[[Expr], Expr]) -> Holder:
    """A copy of any nest of records, tensors and collections, with each expression changed."""
    found: Any = holder
    if isinstance(found, Expr):
        found = change(found)
    elif isinstance(found, Tensor):
        source = found
        found = Tensor(tuple(map(change, source.shape)), lambda *at: change(source.at(*at)), source.labels, source.text)
    elif isinstance(found, FunctionType):
        make = found
        found = lambda *args: map_expressions(make(*args), change)  # noqa: E731
    elif isinstance(found, Mapping):
        found = {key: map_expressions(item, change) for key, item in found.items()}
    elif type(found) in (tuple, list):
        found = type(found)(map_expressions(item, change) for item in found)
    elif is_dataclass(found) or isinstance(found, Drawable):
        found = copy.copy(found)
        vars(found).update({name: map_expressions(item, change) for name, item in vars(found).items()})
    return cast(Holder, found)


def widest_table(roots: Iterable[Expr]) -> int:
    """The most values that the operand of a matrix routine holds for one draw."""
    return max((math.prod(map(extent, e.args[1:])) for e in postorder(roots) if e.op == "table"), default=1)


def by_array(writes: Iterable[Writer]) -> dict[Array, list[Writer]]:
    grouped: dict[Array, list[Writer]] = {}
    for write in writes:
        grouped.setdefault(write.array, []).append(write)
    return grouped


def upstream(wanted: Iterable[Array], writes: Iterable[Write]) -> set[Array]:
    """The wanted arrays and all that they are computed from."""
    writers, found = by_array(writes), set(wanted)
    pending = list(found)
    while pending:
        for write in writers.get(pending.pop(), ()):
            pending += (new := write.reads - found)
            found |= new
    return found


def needed(wanted: Iterable[Array], writes: Sequence[Writer]) -> list[Writer]:
    arrays = upstream(wanted, writes)
    return [write for write in writes if write.array in arrays]

"""The iterations of a statement as rows of a table, which can be grouped and chosen from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bayesd.arrays import Floats, Integers
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import ZERO, Expr, data, index
from bayesd.ir.traverse import free_variables, substitute


@dataclass(frozen=True)
class Grouping:
    first: Integers  # A row from each group.
    group: Integers  # Each row's group.


@dataclass(frozen=True)
class Selection:
    """A new loop over some of the rows."""

    variable: Expr
    originals: dict[Expr, Expr]  # The old loop variables in terms of the new one.

    def __call__(self, expr: Expr) -> Expr:
        return substitute(expr, self.originals)

    def column(self, values: ArrayLike) -> Expr:
        return data("column", values)[self.variable]


class Rows:
    def __init__(self, loops: tuple[Expr, ...], when: Expr) -> None:
        self.loops, self.when = loops, when
        self._groupings: dict[tuple[Expr, ...], Grouping | None] = {}
        self._selections: dict[bytes, Selection] = {}

    @cached_property
    def _frame(self) -> Frame:
        return Frame().instances(self.loops, self.when)

    @property
    def count(self) -> int:
        return self._frame.shape[0]

    def column(self, known: Expr) -> Floats:
        return self._frame.column(known)

    def columns(self, known: Expr, inner: Sequence[Expr]) -> Floats:
        """(columns, rows): one column for each value of the variables of reductions inside the statement."""
        return self._frame.across(inner).column(known).reshape(-1, self.count)

    def grouped(self, keys: Sequence[Expr]) -> Grouping | None:
        """Rows with the same keys together, unless that would not even halve their number."""
        if tuple(keys) not in self._groupings:
            self._groupings[tuple(keys)] = self._group(keys)
        return self._groupings[tuple(keys)]

    def _group(self, keys: Sequence[Expr]) -> Grouping | None:
        first, group = np.zeros(1, np.int64), np.zeros(self.count, np.int64)
        own = {loop.payload for loop in self.loops}
        for key in keys:
            inner = [variable for variable in free_variables(key) if variable.payload not in own]
            # One column of continuous data settles it, without the rest of a large matrix being read.
            if inner and self._distinct(self.column(substitute(key, dict.fromkeys(inner, ZERO)))) is None:
                return None
            for column in self.columns(key, inner):
                codes = self._distinct(column)
                if codes is None:
                    return None
                _, first, group = np.unique(group * self.count + codes, return_index=True, return_inverse=True)
                if 2 * first.size > self.count:
                    return None
        return Grouping(first, group)

    def _distinct(self, column: Floats) -> Integers | None:
        values = np.unique(column)
        return None if 2 * values.size > self.count else np.searchsorted(values, column)

    def select(self, chosen: Integers) -> Selection:
        """The same rows give the same loop, so terms that are merged alike still share their work."""
        key = chosen.tobytes()
        if key not in self._selections:
            variable = index(chosen.size)
            originals = {loop: data("row", self.column(loop)[chosen])[variable] for loop in self.loops}
            self._selections[key] = Selection(variable, originals)
        return self._selections[key]

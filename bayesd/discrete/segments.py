"""Sums over rows for every position of a change point, in time linear in the rows and the positions.

Where a state enters a term only through comparisons such as `t < change`, it cuts the rows into segments, and the
total of each segment is a difference of two cumulative sums.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.discrete.factors import look_up, settle
from bayesd.distributions.support import NEG_INF
from bayesd.ir.algebra import summands
from bayesd.ir.evaluate import tabulate
from bayesd.ir.expr import ZERO, Expr, extent, lift, node
from bayesd.ir.functions import add_all, equal, where
from bayesd.ir.tensor import Tensor, cumsum
from bayesd.ir.traverse import postorder, replace, substitute

MOST_CUTS = 4


def possible(log_density: Expr) -> Expr:
    """An undefined density counts as zero, and a state with zero density sends back no gradient, not even NaN."""
    return where(guard(log_density > NEG_INF), log_density, NEG_INF)


def guard(condition: Expr) -> Expr:
    """Marked, so that it is not taken for a jump in the user's density."""
    return condition if condition.known else node("required", (condition,))


def by_segments(term: Expr, row: Expr, state: Expr) -> Expr | None:
    """The sum of `term` over `row`, if it has that form."""
    both = {row.payload, state.payload}
    tests = [e for e in postorder([term]) if e.op in ("lt", "le") and e.known and e.free == both]
    sides = {test: found for test in tests if (found := _sides(test, row, state)) is not None}
    if not 0 < len(sides) <= MOST_CUTS:
        return None
    order = np.argsort(next(iter(sides.values()))[0], kind="stable")
    cuts, holds_later = [], []
    for test, (by_row, by_state) in sides.items():
        keys, falling = by_row[order], bool(by_row[order[0]] > by_row[order[-1]])
        sign = -1 if falling else 1
        if not (np.diff(sign * keys) >= 0).all() or np.isnan(by_state).any():
            return None
        cuts.append(np.searchsorted(sign * keys, sign * by_state, "left" if (test.op == "lt") != falling else "right"))
        holds_later.append(falling)
    totals = []
    for past in itertools.product((False, True), repeat=len(cuts)):
        starts, ends = _segment(cuts, past, extent(row))
        if (starts < ends).any():
            outcomes = {test: lift(p == later) for test, p, later in zip(sides, past, holds_later, strict=True)}
            form = settle(replace(term, outcomes), {})
            if state.payload in form.free:
                return None
            totals.append(_between(substitute(form, {row: look_up(order, row)}), row, starts, ends, state))
    return add_all(totals)


def _sides(test: Expr, row: Expr, state: Expr) -> tuple[Floats, Floats] | None:
    """A comparison, with what depends on the row on its left and what depends on the state on its right."""
    left, right = ZERO, ZERO
    for side, sign in zip(test.args, (1, -1), strict=True):
        for part, weight in (summands(side) if len(side.free) > 1 else {side: 1.0}).items():
            if len(part.free) > 1:
                return None
            if row.payload in part.free:
                left += sign * weight * part
            else:
                right -= sign * weight * part
    return tabulate(left, [row]), tabulate(right, [state])


def _segment(cuts: Sequence[Integers], past: Sequence[bool], rows: int) -> tuple[Integers, Integers]:
    """For each state, the rows that are past some of the cuts and not the others."""
    starts = np.max([cut * is_past for cut, is_past in zip(cuts, past, strict=True)], axis=0)
    ends = np.min([np.where(is_past, rows, cut) for cut, is_past in zip(cuts, past, strict=True)], axis=0)
    return starts, np.maximum(starts, ends)


def _between(term: Expr, row: Expr, starts: Integers, ends: Integers, state: Expr) -> Expr:
    rows = extent(row)

    def span(value: Expr, backwards: bool = False) -> Expr:
        def padded(k: Expr) -> Expr:
            return where(k > 0, substitute(value, {row: rows - k if backwards else k - 1}), 0)

        sums = cumsum(Tensor([rows + 1], padded))
        low, high = (rows - ends, rows - starts) if backwards else (starts, ends)
        return sums.at(look_up(high, state)) - (sums.at(look_up(low, state)) if low.any() else ZERO)

    if not starts.any() or (ends == rows).all():
        return span(possible(term), backwards=bool(starts.any()))
    # An impossible row before the segment would turn the difference to NaN, so those rows are counted apart.
    finite = guard(term > NEG_INF)
    return where(equal(span(where(finite, 0, 1)), 0), span(where(finite, term, 0)), NEG_INF)

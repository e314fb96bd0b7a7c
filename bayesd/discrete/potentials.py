"""What the factors add to the log density at each node of a trellis, as expressions in its state."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.discrete.domains import Domain
from bayesd.discrete.factors import Factor, look_up, settle
from bayesd.discrete.segments import by_segments, possible
from bayesd.discrete.trellis import Trellis
from bayesd.distributions.support import NEG_INF
from bayesd.ir.expr import ZERO, Array, Expr, index
from bayesd.ir.functions import add_all, total, where
from bayesd.ir.traverse import substitute

FEWEST_SEGMENTED_STATES = 9


@dataclass(frozen=True)
class _Piece:
    """Rows of one factor whose slots all read the same digits."""

    factor: Factor
    roles: Integers  # For each slot: twice its digit, plus 1 if that is in the node before; or -1 for a given value.
    iterations: Floats  # (loops, rows), sorted by node.
    counts: Integers  # Of the rows at each node.

    @property
    def looks_back(self) -> bool:
        return bool((self.roles[self.roles >= 0] % 2).any())


class Potentials:
    def __init__(
        self, trellis: Trellis, factors: Sequence[Factor], domains: Mapping[Array, Domain], given: dict[Array, Array]
    ) -> None:
        self._trellis, self._domains, self._given = trellis, domains, given
        self._pieces = [piece for factor in factors for piece in self._split(factor)]
        self._state = index(trellis.states)

    def _split(self, factor: Factor) -> list[_Piece]:
        read = factor.elements >= 0
        nodes = np.where(read, self._trellis.node[factor.elements], -1)
        home = nodes.max(axis=0, initial=-1)
        roles = np.where(read, 2 * self._trellis.digit[factor.elements] + (nodes < home), -1)
        rows = np.argsort(home, kind="stable")[np.count_nonzero(home < 0) :]
        pieces = []
        while rows.size:
            alike = (roles[:, rows] == roles[:, rows[:1]]).all(axis=0)
            counts = np.bincount(home[rows[alike]], minlength=self._trellis.nodes)
            pieces.append(_Piece(factor, roles[:, rows[0]], factor.iterations[:, rows[alike]], counts))
            rows = rows[~alike]
        return pieces

    @property
    def rows(self) -> int:
        return sum(piece.iterations.shape[1] for piece in self._pieces)

    @property
    def work(self) -> int:
        """Terms in one evaluation."""
        trellis, work = self._trellis, 0
        for k, piece in enumerate(self._pieces):
            rows, states = piece.iterations.shape[1], trellis.width if piece.looks_back else trellis.states
            work += rows + states // 2 if k in self._segmented else rows * states
        return work

    @cached_property
    def _segmented(self) -> dict[int, Expr]:
        """The totals, in terms of `_state`, of the pieces in which the state only says where the rows change form."""
        if self._trellis.nodes > 1 or self._trellis.states < FEWEST_SEGMENTED_STATES:
            return {}
        found = {}
        for k, piece in enumerate(self._pieces):
            if (rows := piece.iterations.shape[1]) > 1:
                row = index(rows)
                found[k] = by_segments(self._terms(piece, self._state, ZERO)(row), row, self._state)
        return {k: value for k, value in found.items() if value is not None}

    def own(self, node: Expr, state: Expr) -> Expr:
        """The factors that read this node alone."""
        trellis, terms = self._trellis, []
        for digit, sizes in enumerate(trellis.sizes):
            terms.append(where(trellis.digit_of(state, digit) < look_up(sizes, node), 0, NEG_INF))
        for k, piece in enumerate(self._pieces):
            if k in self._segmented:
                terms.append(substitute(self._segmented[k], {self._state: state}))
            elif not piece.looks_back:
                terms.append(self._total(piece, node, state, ZERO))
        return possible(add_all(terms))

    def link(self, node: Expr, before: Expr, state: Expr) -> Expr:
        """The factors that also read the node before, for a node that has one."""
        needed = self._trellis.follows > 0
        return possible(add_all([self._total(p, node, state, before, needed) for p in self._pieces if p.looks_back]))

    def _terms(self, piece: _Piece, state: Expr, before: Expr) -> Callable[[Expr], Expr]:
        values = {}
        for slot, role in zip(piece.factor.slots, piece.roles.tolist(), strict=True):
            if role >= 0:
                domain, digit = (
                    self._domains[slot.payload],
                    self._trellis.digit_of((state, before)[role % 2], role // 2),
                )
                values[slot] = domain.value(domain.lower + digit)
        value, loops = settle(piece.factor.value, self._given, values), piece.factor.term.loops
        return lambda row: substitute(value, {v: look_up(x, row) for v, x in zip(loops, piece.iterations, strict=True)})

    def _total(self, piece: _Piece, node: Expr, state: Expr, before: Expr, needed: np.ndarray | None = None) -> Expr:
        term, counts = self._terms(piece, state, before), piece.counts
        first = look_up(np.cumsum(counts) - counts, node)
        if counts.max() > 1:
            return total(look_up(counts, node), lambda k: term(first + k))
        everywhere = (counts if needed is None else counts[needed]).all()
        return term(first) if everywhere else where(look_up(counts, node) > 0, term(first), 0)

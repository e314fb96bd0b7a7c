"""Arrange discrete elements so that they can be summed out.

Elements that factors connect form a *unit*, which is independent of the others given the continuous parameters. A
unit is a row of *nodes*, and no factor reaches further than two neighbouring nodes. A node's *state* holds the values
of its elements as digits. A mixture has one node in each unit, and a Markov chain one for each time.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.sparse import coo_array, csgraph

from bayesd.arrays import Floats, Integers
from bayesd.discrete.factors import Factor, look_up
from bayesd.ir.expr import Expr

MOST_DIGITS = 20
MOST_STATES = 10_000_000


@dataclass(frozen=True)
class Trellis:
    node: Integers  # Of each element.
    digit: Integers
    sizes: Floats  # (digits, nodes): how many values each digit takes, 1 where a node has no such element.
    last: Integers  # Each unit's last node. A unit's nodes are consecutive.

    @property
    def nodes(self) -> int:
        return int(self.sizes.shape[1])

    @cached_property
    def radices(self) -> list[int]:
        return [int(size) for size in self.sizes.max(axis=1)]

    @property
    def states(self) -> int:
        return math.prod(self.radices)

    @property
    def chained(self) -> bool:
        return self.last.size < self.nodes

    @cached_property
    def follows(self) -> Integers:
        """1 for a node that has another before it in its unit."""
        flags = np.ones(self.nodes, np.int64)
        flags[np.r_[0, self.last[:-1] + 1]] = 0
        return flags

    @property
    def width(self) -> int:
        """The combinations that are weighed at each node."""
        return self.states**2 if self.chained else self.states

    @cached_property
    def digits(self) -> Integers:
        """(digits, states)"""
        return np.indices(self.radices).reshape(len(self.radices), -1)

    def digit_of(self, state: Expr, digit: int) -> Expr:
        return look_up(self.digits[digit], state)


def arrange(factors: Sequence[Factor], sizes: Floats) -> Trellis | None:
    """The narrowest of a few arrangements of elements that take `sizes` values.

    The levels of a breadth-first search serve as nodes, since no edge skips a level (Cuthill and McKee 1969).
    """
    pairs = [np.stack(pair) for factor in factors for pair in combinations(factor.elements, 2)]
    edges = np.concatenate([np.empty((2, 0), np.int64), *pairs], axis=1)
    edges = edges[:, (edges >= 0).all(axis=0)].astype(np.int32)
    graph = coo_array((np.ones(edges.shape[1]), (edges[0], edges[1])), shape=(sizes.size, sizes.size)).tocsr()
    _, unit = csgraph.connected_components(graph, directed=False)
    levels = [np.zeros(sizes.size, np.int64)]
    for _ in range(2 if edges.size else 0):  # From each unit's first element, then from the furthest from that.
        order = np.lexsort((-levels[-1], unit))
        starts = order[np.unique(unit[order], return_index=True)[1]]
        depth = csgraph.dijkstra(graph, directed=False, indices=starts, unweighted=True, min_only=True)
        levels.append(depth.astype(np.int64))
    options = [trellis for level in levels if (trellis := _trellis(unit.astype(np.int64), level, sizes))]
    return min(options, key=lambda trellis: trellis.nodes * trellis.width, default=None)


def _trellis(unit: Integers, level: Integers, sizes: Floats) -> Trellis | None:
    keys, node, counts = np.unique(unit * sizes.size + level, return_inverse=True, return_counts=True)
    if counts.max() > MOST_DIGITS:
        return None
    order, digit = np.argsort(node, kind="stable"), np.empty_like(node)
    digit[order] = np.arange(node.size) - np.repeat(np.cumsum(counts) - counts, counts)
    table = np.ones((counts.max(), keys.size))
    table[digit, node] = sizes
    if table.max(axis=1).prod() > MOST_STATES:
        return None
    return Trellis(node, digit, table, np.flatnonzero(np.diff(keys // sizes.size, append=-1)))

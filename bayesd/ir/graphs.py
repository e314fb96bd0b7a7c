"""Ordering things that depend on one another."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

Item = TypeVar("Item", bound=Hashable)


def components(items: Sequence[Item], needs: Callable[[Item], Iterable[Item]]) -> list[list[Item]]:
    """Groups that need each other in a cycle (most have one member), each after all that it needs.

    The order depends on that of `items` alone, so the same model always compiles to the same code.
    """
    number = {item: k for k, item in enumerate(items)}
    edges = [sorted({number[other] for other in needs(item) if other in number}) for item in items]
    if all(not row or row[-1] <= k for k, row in enumerate(edges)):
        return [[item] for item in items]
    with suppress(CycleError):  # SciPy is needed only for cycles, and takes longer to start than this does to finish.
        apart = {k: [other for other in row if other != k] for k, row in enumerate(edges)}
        return [[items[k]] for k in TopologicalSorter(apart).static_order()]
    starts = np.cumsum([0, *map(len, edges)])
    graph = csr_array((np.ones(starts[-1]), [k for row in edges for k in row], starts), shape=(len(items),) * 2)
    group_of = connected_components(graph, connection="strong")[1].tolist()
    groups: dict[int, list[Item]] = {}
    order = TopologicalSorter[int]()
    for item, group, row in zip(items, group_of, edges, strict=True):
        groups.setdefault(group, []).append(item)
        order.add(group, *(group_of[k] for k in row if group_of[k] != group))
    return [groups[group] for group in order.static_order()]

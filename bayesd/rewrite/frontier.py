"""An order for the nodes of a graph in which few of them are needed at a time, and a slot for each while it is.

The slots are the state vector of a state-space model, found from the way that a program's elements read each other.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from bayesd.arrays import Integers


@dataclass(frozen=True)
class Frontier:
    step: Integers  # Of each node.
    slot: Integers  # Of each step, or -1 if no other reads it.

    @property
    def width(self) -> int:
        return max(int(self.slot.max()) + 1, 1)

    def holders(self) -> Integers:
        """(steps, slots): the last earlier step that wrote to each slot, or -1."""
        written, (held,) = np.full((self.step.size + 1, self.width), -1), np.nonzero(self.slot >= 0)
        written[held + 1, self.slot[held]] = held
        return np.maximum.accumulate(written, axis=0)[:-1]


def find_frontier(count: int, children: Integers, parents: Integers) -> Frontier | None:
    """Each child reads the parent beside it. None if they go round in a circle."""
    graph = csr_array((np.ones(children.size), (children, parents)), shape=(count, count))
    read, readers = _rows(graph), _rows(csr_array(graph.T))
    if (times := _times(read, readers)) is None:
        return None
    # Of nodes with one time, those go first that take no slot, and then those that may free the most.
    keys = [-len(row) for row in read], [bool(row) for row in readers], times, connected_components(graph)[1]
    waiting, step, slot = [len(row) for row in readers], [-1] * count, [-1] * count
    vacant: list[int] = []
    steps = width = 0
    for due in np.lexsort(np.array(keys)).tolist():
        if readers[due] and not read[due]:
            continue  # An innovation waits until it is needed.
        for node in (*(parent for parent in read[due] if step[parent] < 0), due):
            for parent in read[node]:
                waiting[parent] -= 1
                if not waiting[parent]:
                    vacant.append(slot[parent])
            if readers[node]:
                slot[node], width = (vacant.pop(), width) if vacant else (width, width + 1)
            step[node], steps = steps, steps + 1
    return Frontier(np.array(step), np.array(slot)[np.argsort(step)])


def _rows(graph: csr_array) -> list[list[int]]:
    columns = graph.indices.tolist()
    return [columns[start:end] for start, end in pairwise(graph.indptr.tolist())]


def _times(read: list[list[int]], readers: list[list[int]]) -> list[int] | None:
    """A node that none reads comes as early as it can, and any other as late as its readers allow."""
    times, waiting = [0] * len(read), [len(row) for row in read]
    order = [node for node, row in enumerate(read) if not row]
    for node in order:
        for reader in readers[node]:
            times[reader] = max(times[reader], times[node] + 1)
            waiting[reader] -= 1
            if not waiting[reader]:
                order.append(reader)
    for node in reversed(order):
        if readers[node]:
            times[node] = min(times[reader] for reader in readers[node]) - 1
    return times if len(order) == len(read) else None

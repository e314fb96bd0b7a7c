"""The elements of some arrays as one graph, in which each is linear in a few others, with or without noise."""

import math
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayesd.arrays import Flags, Integers
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import TRUE, ZERO, Array, Expr, data, extent
from bayesd.ir.functions import log, total
from bayesd.ir.statements import Define
from bayesd.ir.tensor import Tensor, identity, solve_lower
from bayesd.ir.traverse import postorder
from bayesd.language.model import Latent, Observation
from bayesd.rewrite.affine import Affine, Link, affine
from bayesd.rewrite.effects import SCALE_NAMES
from bayesd.rewrite.frontier import Frontier, find_frontier

WIDEST = 18  # States at a time: a trend and twelve seasons, with room for their innovations.
MOST_NODES = 300_000
MOST_CELLS = 3_000_000  # Of the filter's matrices, or of one statement's links.
MOST_FOLDED = 4  # Observations of one statement at one state.


@dataclass(eq=False)
class Nodes:
    """One node for each iteration of a statement: a random state, a derived one, or a signal that data read."""

    loops: tuple[Expr, ...]
    when: Expr
    mean: Affine
    sd: Expr = ZERO  # Of a random state, or of what is seen of a signal.
    target: Expr | None = None  # A state's element.
    latent: Latent | None = None
    seen: Expr | None = None  # A normal observation of a signal.
    first: int = field(default=0, init=False)  # Its number in the network.
    folded: bool = field(default=False, init=False)  # A signal that needs no step, since it sees just one state.

    @cached_property
    def rows(self) -> Frame:
        return Frame().instances(self.loops, self.when)

    @property
    def count(self) -> int:
        return self.rows.shape[0]

    @property
    def numbers(self) -> Integers:
        return self.first + np.arange(self.count)

    @property
    def reads(self) -> set[Array]:
        """What its coefficients depend on."""
        return self.mean.reads.union(self.sd.reads, () if self.seen is None else self.seen.reads)

    def by_iteration(self) -> Integers:
        """The numbers, with an axis for each loop."""
        numbers = np.zeros(tuple(map(extent, self.loops)), np.int64)
        numbers.reshape(-1)[self.rows.offsets(Array("numbers", numbers.shape)[self.loops])] = self.numbers
        return numbers


@dataclass(frozen=True)
class Edges:
    of: Nodes
    gain: Expr
    rows: Frame
    children: Integers
    parents: Integers  # -1 for an element that nothing defines, which is read only in a branch that is not taken.


@dataclass(frozen=True)
class Network:
    """An innovation that drives one derived state shares that state's step, and so does a folded signal."""

    nodes: Sequence[Nodes]
    numbers: dict[Array, Integers]  # Of each element's node, or -1.
    edges: Sequence[Edges]
    step: Integers  # Of each node.
    drives: Flags  # Whether a node is such an innovation.
    frontier: Frontier


def is_gaussian(latent: Latent) -> bool:
    """Near enough for a Gaussian to guide it."""
    if latent.source.name == "multi_normal":
        return "chol" in latent.source.arguments and latent.event[0].args[0].op == "const"
    return latent.source.name in ("normal", "student_t")


def conditional(write: Define | Latent) -> tuple[Expr, Expr]:
    """The mean and sd of an element, given those before it in the same vector."""
    if isinstance(write, Define):
        return write.value, ZERO
    arguments = write.source.arguments
    if not write.event:
        location, scale = SCALE_NAMES[write.source.name]
        return arguments[location], arguments[scale]
    (k,), mean, chol = write.event, arguments["mean"], arguments["chol"]
    inverse: Tensor = solve_lower(chol, identity(chol.shape[0]))
    earlier = total(k, lambda j: inverse.at(k, j) * (write.value.at(j) - mean.at(j)))
    return mean.at(k) - chol.at(k, k) * earlier, chol.at(k, k)


def state_nodes(writes: Sequence[Define | Latent], arrays: Set[Array]) -> list[Nodes] | None:
    """None unless every statement is linear in the arrays."""
    found = []
    for write in writes:
        value, sd = conditional(write)
        if (mean := affine(value, arrays)) is None or write.iterations > MOST_NODES:
            return None
        latent = write if isinstance(write, Latent) else None
        found.append(Nodes(write.written_loops, write.when, mean, sd, write.target, latent))
    return found


def signals(observation: Observation, arrays: Set[Array]) -> Iterator[tuple[Expr, Nodes]]:
    """The largest linear parts of an observation's arguments, such as the log of a rate."""
    source, loops, when = observation.source, observation.loops, observation.when
    if source.name in ("normal", "lognormal"):
        location, sd = (source.arguments[name] for name in SCALE_NAMES[source.name])
        if (mean := affine(location, arrays)) and mean.links and sd.reads.isdisjoint(arrays):
            seen = observation.value.at()
            yield location, Nodes(loops, when, mean, sd, seen=log(seen) if source.name == "lognormal" else seen)
            return
    found: dict[Expr, Affine] = {}

    def inside(expr: Expr) -> Sequence[Expr]:
        if expr.reads.isdisjoint(arrays) or not expr.free <= {loop.payload for loop in loops}:
            return ()
        if mean := affine(expr, arrays):
            found[expr] = mean
        return () if mean or expr.op == "where" else expr.args

    postorder(source.expressions(), inside)
    yield from ((expr, Nodes(loops, when, mean)) for expr, mean in found.items() if expr.op != "load")


def connect(nodes: Sequence[Nodes]) -> Network | None:
    """None if filtering the graph would take too long."""
    numbers: dict[Array, Integers] = {}
    count = 0
    for own in nodes:
        own.first, count = count, count + own.count
        if own.target is not None:
            array = own.target.payload
            numbers.setdefault(array, np.full(array.size, -1))[own.rows.offsets(own.target)] = own.numbers
    spans = (math.prod(map(extent, own.loops + link.loops)) for own in nodes for link in own.mean.links)
    if count > MOST_NODES or max(spans) > MOST_CELLS:
        return None
    edges, host = [], np.arange(count)
    for own in nodes:
        found = [_edges(own, link, numbers) for link in own.mean.links]
        own.folded = own.seen is not None and _sees_one_state(own, found)
        if own.folded:
            host[own.numbers] = found[0].parents
        edges += found
    children, parents = np.concatenate([e.children for e in edges]), np.concatenate([e.parents for e in edges])
    children, parents = children[parents >= 0], parents[parents >= 0]
    driving = _driving(nodes, children, parents)
    host[parents[driving]] = children[driving]
    hosts, compact = np.unique(host, return_inverse=True)
    kept = (host[children] == children) & (host[parents] == parents)
    frontier = find_frontier(hosts.size, compact[children[kept]], compact[parents[kept]])
    if frontier is None or frontier.width > WIDEST or hosts.size * frontier.width**2 > MOST_CELLS:
        return None
    drives = np.isin(np.arange(count), parents[driving])
    return Network(nodes, numbers, [e for e in edges if not e.of.folded], frontier.step[compact], drives, frontier)


def _edges(nodes: Nodes, link: Link, numbers: dict[Array, Integers]) -> Edges:
    rows = Frame().instances(nodes.loops + link.loops, nodes.when & link.when)
    children = rows.column(data("number", nodes.by_iteration())[nodes.loops]).astype(np.int64)
    return Edges(nodes, link.gain, rows, children, numbers[link.element.payload][rows.offsets(link.element)])


def _sees_one_state(signal: Nodes, edges: Sequence[Edges]) -> bool:
    link, states = signal.mean.links[0], edges[0].parents
    single = len(edges) == 1 and not link.loops and link.when is TRUE
    return single and bool(states.min() >= 0 and np.bincount(states).max() <= MOST_FOLDED)


def _driving(nodes: Sequence[Nodes], children: Integers, parents: Integers) -> Integers:
    """Which edges lead to a derived state from an innovation that nothing else reads, one for each state at most."""
    counts = [own.count for own in nodes]
    random = np.repeat([own.latent is not None for own in nodes], counts)
    derived = np.repeat([own.target is not None for own in nodes], counts) & ~random
    read, reads = (np.bincount(ends, minlength=random.size) for ends in (parents, children))
    (able,) = np.nonzero((random & (read == 1) & (reads == 0))[parents] & derived[children])
    return able[np.unique(children[able], return_index=True)[1]]

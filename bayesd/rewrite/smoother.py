"""Coordinates for a series of states: each innovation, standardised given the earlier states and all the later data.

A backward information filter (Mayne, 1966) passes a Gaussian message about the current states from each step to the
one before, and a forward pass then places one state at a time. Normal observations enter the filter exactly, so in a
linear Gaussian model the coordinates are independent standard normals and the other parameters see the likelihood of
a Kalman filter. All else that reads a state enters through a fitted guide, as in `effects`. Any messages give the same
posterior. The steps are rows of tables, so the same few statements serve every model.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.ir.evaluate import Frame
from bayesd.ir.expr import ONE, ZERO, Array, Expr, data, extent, index, lift
from bayesd.ir.functions import equal, log, maximum, minimum, sqrt, square, total, where
from bayesd.ir.statements import Define, Score
from bayesd.ir.traverse import free_variables
from bayesd.language.model import Latent
from bayesd.rewrite.effects import Guide, Placement, standard_density
from bayesd.rewrite.states import Network, Nodes


class _Table:
    """An array whose cells are sums of expressions. What data decide is a number, and the rest is looked up."""

    def __init__(self, name: str, shape: tuple[int, ...]) -> None:
        self._name, self._known = name, np.zeros(shape)
        self._unknown: list[tuple[Expr, Frame, Integers]] = []

    def add(self, value: Expr, rows: Frame, cells: Integers) -> None:
        """At each of the rows, to one cell of the flattened array. A cell of -1 is none."""
        if not (cells >= 0).any():
            return
        if value.known:
            np.add.at(self._known.reshape(-1), cells[cells >= 0], rows.column(value)[cells >= 0])
        else:
            self._unknown.append((value, rows, cells))

    def finish(self, statements: list[Define]) -> Callable[..., Expr]:
        """The element at a position. What it needs is appended to `statements`."""
        known = data(self._name, self._known)
        loops = [free_variables(value) for value, _, _ in self._unknown]
        starts = np.cumsum([1, *(np.prod([extent(v) for v in own], dtype=np.int64) for own in loops)]).tolist()
        pool = Array(self._name, (starts[-1],))
        layers: list[Floats] = []  # Places in the pool, which starts with a zero. A cell with two terms takes two.
        for (value, rows, cells), own, start in zip(self._unknown, loops, starts, strict=False):
            place = ZERO
            for variable in own:
                place = place * extent(variable) + variable
            statements.append(Define(pool[start + place], value, True, loops=own))
            _fill(layers, self._known.shape, cells[cells >= 0], rows.column(start + place)[cells >= 0])
        statements += [Define(pool[0], ZERO, True)] if layers else []
        places = [data("place", layer) for layer in layers]
        same = known.lower == known.upper
        return lambda *at: sum((pool[place[at]] for place in places), lift(known.lower) if same else known[at])


def _fill(layers: list[Floats], shape: tuple[int, ...], cells: Integers, values: Floats) -> None:
    """Put each value in its cell of the first layer that has room."""
    depth = 0
    while cells.size:
        layers += [np.zeros(shape)] if depth == len(layers) else []
        layer, first = layers[depth].reshape(-1), np.unique(cells, return_index=True)[1]
        fitting = first[layer[cells[first]] == 0]
        layer[cells[fitting]] = values[fitting]
        cells, values, depth = np.delete(cells, fitting), np.delete(values, fitting), depth + 1


class Smoother(Placement):
    """`coordinates` gives the position in `position` of each latent's general element."""

    def __init__(self, network: Network, position: Array, coordinates: Mapping[Latent, Expr]) -> None:
        super().__init__()
        self._network, frontier = network, network.frontier
        self._count, self._width = count, width = frontier.step.size, frontier.width
        self._states = Array("states", (count + 1,))  # After a zero, which empty slots hold.
        self._holder = data("holder", frontier.holders() + 1)
        precision = Array("precision", (count, 1))
        precision.lower = 0.0
        self.guide = Guide(Array("effect", (count,)), Array("nudge", (count,)), Array("shift", (count,)), precision)
        names = "all_precision", "all_shift", "narrowing", "standard"
        self._precision, self._shift, self._narrowing, self._standard = (Array(name, (count,)) for name in names)
        self._cross = Array("cross", (count, width))  # The precision between a step's state and those that outlast it.
        shared = [Define(self._states[0], ZERO, True)]
        self._tabulate(shared)
        shared += self._filter()
        self.forward, self.inverse = list(shared), list(shared)
        self._place(position, coordinates)
        self._publish()

    def _steps(self, nodes: Nodes) -> Integers:
        return self._network.step[nodes.numbers]

    def _step(self, nodes: Nodes) -> Expr:
        """In terms of the nodes' own loops."""
        return data("step", self._network.step[nodes.by_iteration()])[nodes.loops]

    def _tabulate(self, statements: list[Define]) -> None:
        """A step's state is offset + gain' v + lever * (drift + scale * standard), for the slots' values v."""
        network, gain = self._network, _Table("gain", (self._count, self._width))
        names = "offset", "lever", "drift", "scale", "seen_precision", "seen_shift"
        offset, lever, drift, scale, precision, shift = tables = [_Table(name, (self._count,)) for name in names]
        for nodes in network.nodes:
            rows, steps, drives = nodes.rows, self._steps(nodes), network.drives[nodes.numbers]
            if not nodes.folded:
                offset.add(nodes.mean.offset, rows, np.where(drives, -1, steps))
            if nodes.latent:
                lever.add(ONE, rows, np.where(drives, -1, steps))
                drift.add(nodes.mean.offset, rows, np.where(drives, steps, -1))
                scale.add(nodes.sd, rows, steps)
            elif nodes.seen is not None:
                slope, rest = (nodes.mean.links[0].gain, nodes.mean.offset) if nodes.folded else (ONE, ZERO)
                precision.add(square(slope / nodes.sd), rows, steps)
                shift.add(slope * (nodes.seen - rest) / square(nodes.sd), rows, steps)
        for edges in network.edges:
            steps, driving, real = network.step[edges.children], network.drives[edges.parents], edges.parents >= 0
            cells = steps * self._width + network.frontier.slot[network.step[edges.parents]]
            gain.add(edges.gain, edges.rows, np.where(real & ~driving, cells, -1))
            lever.add(edges.gain, edges.rows, np.where(real & driving, steps, -1))
        self._gain = gain.finish(statements)
        self._own_offset, self._lever, self._drift, self._scale, self._seen_precision, self._seen_shift = (
            table.finish(statements) for table in tables
        )

    def _offset(self, n: Expr) -> Expr:
        return self._own_offset(n) + (ZERO if self._drift(n) is ZERO else self._lever(n) * self._drift(n))

    def _sd(self, n: Expr) -> Expr:
        """It may be negative."""
        return self._lever(n) * self._scale(n)

    def _filter(self) -> list[Define]:
        """The message after step n is exp(vector[n + 1]' v - v' matrix[n + 1] v / 2), for the slots' values v."""
        count, width, slots = self._count, self._width, self._network.frontier.slot
        matrix, vector = Array("matrix", (count + 1, width, width)), Array("vector", (count + 1, width))
        outlasts = slots[:, None] != np.arange(width)
        back, i, k = index(count), index(width), index(width)
        n, j = count - 1 - back, index(k + 1)
        slot, has_slot, kept = data("slot", slots.clip(0))[n], data("has_slot", slots >= 0)[n], data("kept", outlasts)
        beside = data("beside", outlasts & (slots[:, None] >= 0))
        precision, shift, narrowing, cross = self._precision[n], self._shift[n], self._narrowing[n], self._cross
        later_precision = maximum(has_slot * matrix[n + 1, slot, slot], 0)  # Rounding could leave it below zero.
        offset, variance = self._offset(n), square(self._sd(n))
        offset = where(abs(offset) < np.inf, offset, 0)  # A rate of zero has a logarithm that says nothing.
        along, across = Array("along", cross.shape), Array("across", cross.shape)
        define = partial(Define, shared=True)
        return [
            define(matrix[count, k, j], ZERO, loops=(k, j)),
            define(vector[count, i], ZERO, loops=(i,)),
            define(precision, self.guide.precision[n, 0] + self._seen_precision(n) + later_precision, loops=(back,)),
            define(shift, self.guide.shift[n] + self._seen_shift(n) + has_slot * vector[n + 1, slot], loops=(back,)),
            define(narrowing, 1 / (1 + precision * variance), loops=(back,)),
            define(cross[n, i], beside[n, i] * matrix[n + 1, maximum(i, slot), minimum(i, slot)], loops=(back, i)),
            define(along[n, i], narrowing * (cross[n, i] + precision * self._gain(n, i)), loops=(back, i)),
            define(across[n, i], narrowing * (self._gain(n, i) - variance * cross[n, i]), loops=(back, i)),
            define(
                vector[n, i],
                kept[n, i] * vector[n + 1, i] - offset * cross[n, i] + (shift - precision * offset) * across[n, i],
                loops=(back, i),
            ),
            define(
                matrix[n, k, j],
                kept[n, k] * (kept[n, j] * matrix[n + 1, k, j])
                + along[n, k] * self._gain(n, j)
                + across[n, k] * cross[n, j],
                loops=(back, k, j),
            ),
        ]

    def _given_earlier(self, n: Expr) -> tuple[Expr, Expr]:
        """A step's prior mean, and the mean of its innovation given the later data too, in units of its spread."""

        def weighed(weight: Callable[[Expr], Expr]) -> Expr:
            return total(self._width, lambda i: weight(i) * self._states[self._holder[n, i]])

        mean = self._offset(n) + weighed(partial(self._gain, n))
        slope = self._shift[n] - self._precision[n] * mean - weighed(lambda i: self._cross[n, i])
        return mean, sqrt(self._narrowing[n]) * self._sd(n) * slope

    def _place(self, position: Array, coordinates: Mapping[Latent, Expr]) -> None:
        places, given = np.full(self._count, -1.0), _Table("given", (self._count,))
        standard, driven = self._standard, np.zeros(self._count)
        driven[self._network.step[self._network.drives]] = 1
        for nodes in self._network.nodes:
            if nodes.latent:
                step, coordinate = self._step(nodes), coordinates[nodes.latent]
                places[self._steps(nodes)] = nodes.rows.column(coordinate)
                given.add(nodes.latent.target, nodes.rows, self._steps(nodes))
                density = standard_density(nodes.latent.source, standard[step]) + 0.5 * log(self._narrowing[step])
                self.scores.append(Score(density, loops=nodes.loops, when=nodes.when, place=nodes.latent.place))
        n = index(self._count)
        free, random = position[data("coordinate", places.clip(0))[n]], equal(data("random", places >= 0)[n], ONE)
        (mean, pull), state, spread = self._given_earlier(n), self._states[n + 1], sqrt(self._narrowing[n])
        self.forward += [
            Define(standard[n], where(random, spread * (free + pull), 0), True, loops=(n,)),
            Define(state, mean + self._sd(n) * standard[n], True, loops=(n,)),
        ]
        innovation = given.finish(self.inverse)(n) - where(equal(data("driven", driven)[n], ONE), self._drift(n), mean)
        self.inverse += [
            Define(standard[n], where(random, innovation / self._scale(n), 0), loops=(n,)),
            Define(state, mean + self._sd(n) * standard[n], loops=(n,)),
            Define(self.guide.effect[n], state, loops=(n,)),
            Define(free, standard[n] / spread - pull, loops=(n,), when=random),
        ]
        self.forward.append(Define(self.guide.effect[n], state + self.guide.nudge[n], True, loops=(n,)))

    def _publish(self) -> None:
        network = self._network
        for array, numbers in network.numbers.items():
            loops, drives = tuple(map(index, array.shape)), network.drives[numbers]
            n = data("step", network.step[numbers].reshape(array.shape))[loops]
            innovation = self._drift(n) + self._scale(n) * self._standard[n]
            for value, which in ((self.guide.effect[n], ~drives), (innovation, drives)):
                if (which := which & (numbers >= 0)).any():
                    when = equal(data("which", which.reshape(array.shape))[loops], ONE)
                    self.forward.append(Define(array[loops], value, loops=loops, when=when))

    def value(self, signal: Nodes) -> Expr:
        """The guide is not to see a signal that the filter has seen exactly."""
        step = self._step(signal)
        value = self.guide.effect[step] if signal.seen is None else self._states[step + 1]
        return signal.mean.offset + signal.mean.links[0].gain * value if signal.folded else value

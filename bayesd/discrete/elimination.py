"""Sum the states of a trellis out by the forward algorithm, and draw them again by backward sampling.

See Rabiner (1989) for the first and Chib (1996) for the second. Both work in logs, so that nothing underflows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.discrete.domains import Domain
from bayesd.discrete.factors import Numbering, look_up
from bayesd.discrete.potentials import Potentials
from bayesd.discrete.segments import guard, possible
from bayesd.discrete.trellis import Trellis
from bayesd.distributions.support import INF
from bayesd.distributions.tails import log_add_all
from bayesd.errors import InputError, Place, listed
from bayesd.ir.expr import Array, Expr, index, lift
from bayesd.ir.functions import log_sum_exp, where
from bayesd.ir.statements import Define, Score
from bayesd.ir.traverse import transform
from bayesd.jit import jit

WRITTEN_OUT = 8  # Up to so many combinations are written one by one, which turns their indexes into constants.
WRITTEN_OUT_IN_CHAINS = 16


@dataclass(eq=False)
class Elimination:
    """Of some variables that factors connect.

    `filtered[node, state]` is the log of the total weight of a unit's paths that reach that state.
    """

    trellis: Trellis
    potentials: Potentials
    numbering: Numbering
    domains: Mapping[Array, Domain]
    place: Place | None

    def __post_init__(self) -> None:
        nodes, states = self.trellis.nodes, self.trellis.states
        self.filtered = Array("filtered", (nodes, states))
        self.links = Array("links", (nodes, states, states) if self.trellis.chained else (0, 0, 0))
        self._written_out = self.trellis.width <= (WRITTEN_OUT_IN_CHAINS if self.trellis.chained else WRITTEN_OUT)

    def _each_state(self) -> list[tuple[Expr, tuple[Expr, ...]]]:
        """Every state, with the loops that it needs."""
        state = index(self.trellis.states)
        return [(lift(k), ()) for k in range(self.trellis.states)] if self._written_out else [(state, (state,))]

    def _sum(self, weight: Callable[[Expr], Expr]) -> Expr:
        if self._written_out:
            value = log_add_all([weight(state) for state, _ in self._each_state()])
        else:
            value = log_sum_exp(self.trellis.states, weight)
        return transform(value, lambda e: guard(e) if e.op == "lt" and e.args[1] is INF else e, lambda e: e.reads)

    def _arriving(self, node: Expr, state: Expr, before: Expr) -> Expr:
        return possible(self.filtered[node - 1, before] + self.potentials.link(node, before, state))

    def forward_pass(self) -> list[Define]:
        node, defines = index(self.trellis.nodes), []
        for state, loops in self._each_state():
            value = self.potentials.own(node, state)
            if self.trellis.chained:
                follows = look_up(self.trellis.follows, node) > 0
                value += where(follows, self._sum(partial(self._arriving, node, state)), 0)
            defines.append(Define(self.filtered[node, state], value, True, loops=(node, *loops), place=self.place))
        return defines

    def likelihood(self) -> tuple[list[Define], Score]:
        """One term for each unit."""
        unit, stored = index(self.trellis.last.size), self.trellis.chained or not self._written_out
        if stored:
            value = self._sum(lambda state: self.filtered[look_up(self.trellis.last, unit), state])
        else:
            value = self._sum(partial(self.potentials.own, unit))
        return self.forward_pass() if stored else [], Score(value, loops=(unit,), place=self.place)

    def link_table(self) -> list[Define]:
        node, before, state = loops = tuple(map(index, self.links.shape))
        if not self.trellis.chained:
            return []
        return [Define(self.links[loops], self.potentials.link(node, before, state), loops=loops)]

    def draw(self, tables: Mapping[Array, Floats], rng: np.random.Generator) -> dict[Array, Floats]:
        """The variables, given `filtered` and `links` for some draws. Elements that are not random are NaN."""
        trellis, filtered = self.trellis, tables[self.filtered]
        draws = filtered.shape[-1]
        links = tables.get(self.links, np.empty((0, 0, 0, draws)))
        states = sample_backwards(filtered, links, trellis.follows, rng.random((trellis.nodes, draws)))
        if (states < 0).any():
            raise InputError(
                f"No values of {names_of(list(self.numbering.numbers))} could give these data.", self.place
            )
        digits, found = trellis.digits[trellis.digit[:, None], states[trellis.node]], {}
        for array, numbers in self.numbering.numbers.items():
            domain, values = self.domains[array], np.full((array.size, draws), np.nan)
            values[numbers >= 0] = domain.values(domain.lower + digits[numbers[numbers >= 0]])
            found[array] = values.reshape(*array.shape, draws)
        return found


def names_of(arrays: Sequence[Array]) -> str:
    return listed(array.name for array in arrays)


@jit()
def sample_backwards(filtered: Floats, links: Floats, follows: Integers, uniforms: Floats) -> Integers:
    """A state for each node and draw, or -1 where none is possible."""
    nodes, states, draws = filtered.shape
    chosen, weights = np.empty((nodes, draws), np.int64), np.empty(states)
    for node in range(nodes - 1, -1, -1):
        linked = node + 1 < nodes and follows[node + 1] > 0
        for draw in range(draws):
            peak, mass = -np.inf, 0.0
            for state in range(states):
                weights[state] = filtered[node, state, draw]
                if linked:
                    weights[state] += links[node + 1, state, chosen[node + 1, draw], draw]
                peak = max(peak, weights[state])
            for state in range(states):
                mass += np.exp(weights[state] - peak)
                weights[state] = mass
            state, level = 0, uniforms[node, draw] * mass
            while state < states - 1 and weights[state] <= level:
                state += 1
            chosen[node, draw] = state if mass > 0 else -1
    return chosen


def precompile() -> None:
    sample_backwards(np.zeros((1, 1, 1)), np.zeros((0, 0, 0, 1)), np.zeros(1, np.int64), np.zeros((1, 1)))

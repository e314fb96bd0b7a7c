"""Finding the linear state-space models in a program, however they are written, and giving each its `Smoother`.

A series starts from a recurrence. It takes in the innovations and other recurrences that feed it, and those that an
observation adds to it, as a trend and a season. The filter's coefficients must not depend on its own states.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from bayesd.ir.expr import Array, Expr
from bayesd.ir.graphs import components
from bayesd.ir.statements import Define, by_array, upstream
from bayesd.ir.traverse import replace
from bayesd.language.model import Latent, Observation
from bayesd.rewrite.recurrences import SHORTEST
from bayesd.rewrite.smoother import Smoother
from bayesd.rewrite.states import Network, Nodes, conditional, connect, is_gaussian, signals, state_nodes

SIGNALS_FOR_EACH_STATE = 2  # With more rows, one guide for all the rows of a state is cheaper.
STATIC = 4  # An array this many times smaller than its reader holds coefficients, not innovations.

Members = frozenset[Array]


class Series:
    """Takes inlined statements. `defines` and `observations` are what remains of them beside the `smoothers`."""

    def __init__(
        self,
        defines: Sequence[Define],
        latents: Sequence[Latent],
        observations: Sequence[Observation],
        inline: Callable[[Expr], Expr],
        barred: Collection[Array],
        smooth: Callable[[Network], Smoother],
    ) -> None:
        self.defines, self.observations = list(defines), list(observations)
        self.smoothers: list[Smoother] = []
        self.members: set[Array] = set()
        self._latents, self._smooth = latents, smooth
        writes: list[Define | Latent] = [*defines, *latents]
        self._writers = writers = by_array(writes)
        self._barred = {*barred, *(latent.array for latent in latents if not is_gaussian(latent))}
        if all(latent.array.size < SHORTEST or latent.array in self._barred for latent in latents):
            return
        cycles = components(list(writers), lambda array: [read for w in writers[array] for read in w.reads])
        self._cycle = {array: frozenset(cycle) for cycle in cycles for array in cycle}
        recurrences = [frozenset(c) for c in cycles if any(c[0] in w.reads for array in c for w in writers[array])]
        found = [self._with_inputs(cycle) for cycle in recurrences if self._states(cycle)]
        found = [members for members in found if self._random(members) >= SHORTEST]
        if not found:
            return
        self.observations = [observation.map(inline) for observation in observations]
        for parts in self._read_together(found):
            if not self._add(Members().union(*parts)) and len(parts) > 1:
                for members in sorted(parts, key=len, reverse=True):
                    self._add(members)

    def _writes(self, members: Members) -> list[Define | Latent]:
        return [write for array in sorted(members, key=lambda a: a.serial) for write in self._writers[array]]

    def _random(self, members: Members) -> int:
        return sum(array.size for array in members if any(isinstance(w, Latent) for w in self._writers[array]))

    def _sources(self, reads: Iterable[Array]) -> set[Array]:
        """Each smoother adds to what its states depend on."""
        placed = [define for smoother in self.smoothers for define in smoother.forward]
        return upstream(reads, [*self.defines, *placed, *self._latents])

    def _states(self, members: Members) -> list[Nodes] | None:
        if members & (self._barred | self.members) or not (states := state_nodes(self._writes(members), members)):
            return None
        linked = any(nodes.mean.links for nodes in states)
        return states if linked and members.isdisjoint(self._sources(a for n in states for a in n.reads)) else None

    def _with_inputs(self, members: Members) -> Members:
        pending = self._writes(members)
        for write in pending:
            for array in sorted(conditional(write)[0].reads - members, key=lambda array: array.serial):
                large = array in self._cycle and STATIC * array.size >= write.array.size
                if large and array not in members and self._states(members | self._cycle[array]):
                    members |= self._cycle[array]
                    pending += self._writes(self._cycle[array])
        return members

    def _read_together(self, found: Sequence[Members]) -> list[list[Members]]:
        """Groups that share arrays, or that one signal adds up."""
        everything = Members().union(*found)
        ties = list(found)
        for observation in self.observations:
            for _, nodes in signals(observation, everything):
                ties.append(Members(link.element.payload for link in nodes.mean.links))
        return components(found, lambda a: [b for b in found if any(a & tie and b & tie for tie in ties)])

    def _add(self, members: Members) -> bool:
        """Whether it made a smoother. Where signals make the filter too wide, it tries without them."""
        if not (states := self._states(members)) or _is_chain(states):
            return False
        most = SIGNALS_FOR_EACH_STATE * sum(nodes.count for nodes in states)
        read = [
            (k, expr, nodes)
            for k, observation in enumerate(self.observations)
            for expr, nodes in signals(observation, members)
            if 0 < nodes.count <= most and self._sources(nodes.reads).isdisjoint(members)
        ]
        if not (network := connect([*states, *(nodes for _, _, nodes in read)])):
            if not read or any(_adds_arrays(nodes) for _, _, nodes in read) or not (network := connect(states)):
                return False
            read = []
        self.smoothers.append(smoother := self._smooth(network))
        self.members |= members
        self.defines = [define for define in self.defines if define.array not in members]
        for k in {k for k, _, _ in read}:
            values = {expr: smoother.value(nodes) for own, expr, nodes in read if own == k}
            self.observations[k] = _reading(self.observations[k], values)
        return True


def _adds_arrays(signal: Nodes) -> bool:
    """Then guides for single states cannot stand for it."""
    return len({link.element.payload for link in signal.mean.links}) > 1


def _reading(observation: Observation, values: dict[Expr, Expr]) -> Observation:
    return observation.map(partial(replace, replacements=values))


def _is_chain(states: Sequence[Nodes]) -> bool:
    """Whether each element follows from one other of the same array, which `Effect` filters at less cost."""
    links = [link for nodes in states for link in nodes.mean.links]
    plain = all(nodes.latent and not nodes.latent.event for nodes in states) and len(links) == 1 and not links[0].loops
    return plain and len({nodes.latent.array for nodes in states if nodes.latent}) == 1

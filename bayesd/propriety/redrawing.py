"""Looking for infinite mass where a hierarchy collapses.

As a group-level scale shrinks to nothing, the effects shrink with it, so no straight line follows the mass. Here a
hyperparameter is moved far out and whatever lies below it is drawn again from its prior, with the same random numbers
each time. That is the non-centred form of any hierarchy (Papaspiliopoulos, Roberts and Sköld 2007).
"""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from bayesd.arrays import Floats
from bayesd.compiler.forward import Forward
from bayesd.distributions.positive import TINY
from bayesd.exact.finite import posterior_scores
from bayesd.ir.execute import pointwise
from bayesd.ir.expr import Array
from bayesd.ir.statements import upstream
from bayesd.language.model import Latent, Model
from bayesd.progress import Monitor, Progress
from bayesd.propriety.tails import DOUBLINGS, LOG_DISTANCE, LOG_START, never_falls
from bayesd.rewrite.inlining import Inliner
from bayesd.rewrite.rules import simplify

STARTS = 4
MOST_ELEMENTS = 8  # Of one variable that are moved singly.
CLIPPED = (TINY, 1 / TINY, np.nextafter(1, 0))  # Where draws stop short of an edge, which would look like a plateau.
Move = dict[Array, Floats]  # The direction of each element.


def collapses(
    model: Model, draws: Mapping[Array, Floats], suspects: Collection[Array], monitor: Monitor, alone: bool
) -> Iterator[Move]:
    """Directions with infinite mass. `alone`, it also tries parameters with nothing below them."""
    lower_ends = {}
    for array in suspects:
        supports = {latent.source.support for latent in model.sampled if latent.array is array}
        support = supports.pop()
        if (
            not supports
            and support.kind == "interval"
            and support.upper.number == np.inf
            and support.lower.op == "const"
        ):
            lower_ends[array] = support.lower.payload
    tried = [array for array in lower_ends if alone or _below(model, {array})]
    scales = [array for array in tried if lower_ends[array] > -np.inf]
    for arrays in [[array] for array in tried] + [scales] * (len(scales) > 1):
        probe = _Probe(model, draws, {array: lower_ends[array] for array in arrays})
        size = arrays[0].size
        moves = [{array: np.ones(array.size) for array in arrays}]
        if len(arrays) == 1 and size > 1:
            moves += [{arrays[0]: 1.0 * (np.arange(size) == k)} for k in range(min(size, MOST_ELEMENTS))]
        for move in ({array: sign * step for array, step in move.items()} for move in moves for sign in (-1, 1)):
            monitor(Progress("summarising", 1.0))
            if never_falls(np.stack([probe.height(move, LOG_DISTANCE * times) for times in DOUBLINGS], axis=1)):
                yield move
                return


def _below(model: Model, arrays: set[Array]) -> list[Latent]:
    """The statements to draw again. A discrete or improper variable stays where it is."""
    fixed = arrays | {x.array for x in model.sampled if not (x.source.proper and x.source.support.continuous)}
    free = [latent for latent in model.sampled if latent.array not in fixed]
    moved = {latent.array for latent in free if arrays & upstream(latent.reads, [*model.defines, *free])}
    return [latent for latent in free if latent.array in moved]


class _Probe:
    def __init__(self, model: Model, draws: Mapping[Array, Floats], lower_ends: Mapping[Array, float]) -> None:
        below, inline = _below(model, set(lower_ends)), Inliner(model.defines, [x.array for x in model.latents])
        self._lower_ends, self._spreads = (
            lower_ends,
            {a: draws[a].std(axis=-1, keepdims=True) for a in lower_ends},
        )
        self._starts = {a: v[..., np.linspace(0, v.shape[-1] - 1, STARTS).astype(np.intp)] for a, v in draws.items()}
        self._scores = [score.map(lambda expr: simplify(inline(expr))) for score in posterior_scores(model, below)]
        self._redrawn = [latent.array for latent in below]
        reads = list(dict.fromkeys([*self._redrawn, *(array for score in self._scores for array in score.reads)]))
        self._forward = Forward([*inline.defines, *below], reads, list(draws))

    def height(self, move: Move, distance: float) -> Floats:
        """The log density, from each start, of a bounded parameter's logarithm and of an unbounded one itself."""
        given, jacobian = dict(self._starts), 0.0
        for array, direction in move.items():
            step, lower = distance * direction.reshape(*array.shape, 1), self._lower_ends[array]
            if lower == -np.inf:
                given[array] = given[array] + step * np.fmax(self._spreads[array], 1)
            else:
                jacobian += float((step * ~np.isnan(given[array][..., :1])).sum())
                given[array] = lower + np.exp(np.log(given[array] - lower).clip(-LOG_START, LOG_START) + step)
        store = self._forward(given, STARTS, np.random.default_rng(0))
        if any(np.isin(store[array], CLIPPED).any() for array in self._redrawn):
            return np.full(STARTS, np.nan)
        return sum((pointwise(score, store, STARTS).sum(axis=0) for score in self._scores), np.full(STARTS, jacobian))

"""Ways in which two components might trade places. They are guesses from shapes and roles, to be tested."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, product

import numpy as np

from bayesd.arrays import Floats, Integers
from bayesd.distributions import Distribution
from bayesd.distributions.mixtures import Mixture
from bayesd.elements import Layout
from bayesd.ir.expr import Array, lift
from bayesd.ir.statements import by_array
from bayesd.ir.traverse import postorder
from bayesd.language.model import Latent, Model, Observation
from bayesd.rewrite.inlining import Inliner

MOST_COMPONENTS = 32
EVERY_PAIR_UP_TO = 6  # Among more components, only one may be unlike the rest.
GUESSES_FOR_A_PAIR = 256
MATCHINGS = 80  # All those of six scalars.


@dataclass(frozen=True, eq=False)
class Move:
    """Some rows of a layout take the values of others."""

    rows: Integers
    source: Integers
    mirror: float | None = None  # x becomes this less x, as a weight w becomes 1 - w.
    labels: tuple[int, int] | None = None  # These two values trade places.
    weights: bool = False  # Whether the rows could be the weights of components.


@dataclass(frozen=True, eq=False)
class Swap:
    moves: tuple[Move, ...]

    def __call__(self, rows: Floats) -> Floats:
        rows = rows.copy()
        for move in self.moves:
            values = rows[move.source]
            if move.labels:
                values = np.where(np.isin(values, move.labels), sum(move.labels) - values, values)
            rows[move.rows] = values if move.mirror is None else move.mirror - values
        return rows

    @property
    def rows(self) -> Integers:
        return np.unique(np.concatenate([move.rows for move in self.moves]))


Slot = list[Move | None]  # What might happen to one variable, the likeliest first.


def mixtures(model: Model) -> list[tuple[Observation | Latent, Mixture]]:
    def within(source: Distribution) -> list[Mixture]:
        return ([source] if isinstance(source, Mixture) else []) + [m for p in source.parts() for m in within(p)]

    statements: list[Observation | Latent] = [*model.observations, *model.sampled]
    return [(statement, mixture) for statement in statements for mixture in within(statement.source)]


class Guesses:
    def __init__(self, model: Model, layout: Layout) -> None:
        own = {array: latents[0] for array, latents in by_array(model.sampled).items()}
        self._latents = {array: latent for array, latent in own.items() if latent.source.support.kind != "ordered"}
        numbered = layout.unpack(np.arange(layout.size, dtype=np.float64)[:, None], set(self._latents))
        self._rows = {array: np.nan_to_num(rows[..., 0], nan=-1).astype(np.int64) for array, rows in numbered.items()}
        self._mixtures = [mixture for _, mixture in mixtures(model)]
        self._inline = Inliner(model.defines if self._mixtures else [], [latent.array for latent in model.latents])
        self._in_weights = {array for m in self._mixtures for array in self._inline(m.weights.reduce()).reads}
        self._labels = {array for array, latent in self._latents.items() if latent.source.support.discrete}
        alike: dict[object, list[Array]] = {}
        for array, latent in self._latents.items():
            if not array.shape and array not in self._labels:
                prior = latent.source.name, *(expr.number for expr in latent.source.expressions())
                alike.setdefault(prior, []).append(array)
        self._alike_scalars = [arrays for arrays in alike.values() if len(arrays) > 1]

    def __iter__(self) -> Iterator[Swap]:
        sizes = {size for array in self._latents.keys() - self._labels for size in array.shape}
        sizes |= {len(mixture.components) for mixture in self._mixtures}
        sizes |= {int(min(self._latents[a].source.support.upper.upper, MOST_COMPONENTS + 1)) for a in self._labels}
        for size in sorted(size for size in sizes | {2} if 2 <= size <= MOST_COMPONENTS):
            for i, j in combinations(range(size), 2):
                if i < 2 or size <= EVERY_PAIR_UP_TO:
                    slots = [slot for slot in self._slots(size, i, j) if len(slot) > 1]
                    yield from islice(_likeliest_first(slots), GUESSES_FOR_A_PAIR)

    def _slots(self, size: int, i: int, j: int) -> Iterator[Slot]:
        for array, latent in self._latents.items():
            support, rows = latent.source.support, self._rows[array]
            every, unit = rows[rows >= 0], (support.lower.number, support.upper.number) == (0, 1)
            if array in self._labels:
                first = 0 if support.lower.number == 0 else 1
                yield [Move(every, every, labels=(i + first, j + first)), None]
                continue
            yield [*_along_axes(rows, size, i, j, support.kind == "simplex"), None]
            if size == 2 and unit and support.kind == "interval":
                complement = Move(every, every, mirror=1.0, weights=True)
                yield [None, complement] if array.shape else [complement, None]
            elif size == 2 and array in self._in_weights and support.kind == "interval":
                yield [Move(every, every, mirror=0.0), None]  # As the weight inv_logit(a) needs.
        roles = [self._roles(mixture, i, j) for mixture in self._mixtures if len(mixture.components) == size]
        for arrays in self._alike_scalars:
            matchings = [[pair for pair in pairs if set(pair) <= set(arrays)] for pairs in roles]
            if not any(matchings):
                matchings = [[(arrays[i], arrays[j])]] if len(arrays) == size > 2 else []
                matchings += islice(_matchings(arrays), MATCHINGS)
            yield [*(self._exchange(pairs) for pairs in matchings if pairs), None]

    def _roles(self, mixture: Mixture, i: int, j: int) -> list[tuple[Array, Array]]:
        """Scalars that stand in the same places in two components."""

        def scalars(k: int) -> list[Array]:
            roots = map(self._inline, [*mixture.components[k].expressions(), mixture.weights.at(lift(k))])
            return [expr.payload for expr in postorder(roots) if expr.op == "load" and expr.reads and not expr.args]

        ours, theirs = scalars(i), scalars(j)
        return list(zip([a for a in ours if a not in theirs], [a for a in theirs if a not in ours], strict=False))

    def _exchange(self, pairs: Sequence[tuple[Array, Array]]) -> Move:
        rows = np.array([[self._rows[array] for array in pair] for pair in pairs])
        return Move(rows.ravel(), rows[:, ::-1].ravel())


def _along_axes(rows: Integers, size: int, i: int, j: int, weights: bool) -> Iterator[Move]:
    """An axis may lack the first or the last component, which is then special. A transition matrix has two axes."""
    for length, shift in ((size, 0), (size - 1, 0), (size - 1, 1)):
        if i < shift or j - shift >= length:
            continue
        order = np.arange(length)
        order[[i - shift, j - shift]] = j - shift, i - shift
        axes = [axis for axis, extent in enumerate(rows.shape) if extent == length][:3]
        for chosen in (some for count in range(len(axes), 0, -1) for some in combinations(axes, count)):
            source = rows
            for axis in chosen:
                source = source.take(order, axis)
            if ((source < 0) == (rows < 0)).all() and (moved := source != rows).any():
                yield Move(rows[moved], source[moved], weights=weights)


def _matchings(arrays: Sequence[Array]) -> Iterator[list[tuple[Array, Array]]]:
    """Every set of disjoint pairs, starting with neighbours. Long lists are cut, since only the first sets are used."""
    if len(arrays) < 2:
        yield []
        return
    first, rest = arrays[0], arrays[1 : 2 * MOST_COMPONENTS]
    for partner in rest:
        yield from ([(first, partner), *pairs] for pairs in _matchings([a for a in rest if a is not partner]))
    yield from _matchings(rest)


def _likeliest_first(slots: Sequence[Slot]) -> Iterator[Swap]:
    for count in range(len(slots) + 1):
        for unusual in combinations(range(len(slots)), count):
            for moves in product(*(slot[1:] if k in unusual else slot[:1] for k, slot in enumerate(slots))):
                if any(moves):
                    yield Swap(tuple(move for move in moves if move))

"""Sets of components that can be permuted without changing a model's density, found by trying it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice

import numpy as np

from bayesd.answers.pointwise import Pointwise, density, in_loops_of, likelihood
from bayesd.arrays import Flags, Floats
from bayesd.elements import Layout
from bayesd.ir.expr import Array
from bayesd.ir.functions import where
from bayesd.labels.swaps import Guesses, Swap, mixtures
from bayesd.language.model import Model
from bayesd.progress import Monitor

PROBES = 3  # Draws at which the density must be unchanged.
SCREENED_ROWS = 32
MOST_GUESSES = 4096
MOST_VALUES = 1 << 25  # Guesses times the size of a draw.
BATCH = 64


@dataclass(frozen=True)
class Symmetry:
    swaps: list[Swap]  # Each exchanges the first component with one of the others.
    of_mixture: bool  # Otherwise it may be a coincidence, such as two groups with the same data.
    unbounded: set[Array]  # The variables that may be negative, such as locations.

    @property
    def size(self) -> int:
        return len(self.swaps) + 1


def may_have_labels(model: Model) -> bool:
    """Whether it has a mixture, in any of the ways that one can be written."""
    discrete = any(latent.source.support.discrete for latent in model.sampled)
    return not model.prior_only and bool(discrete or model.likelihood_terms or mixtures(model))


def find_symmetries(model: Model, layout: Layout, rows: Floats, monitor: Monitor) -> list[Symmetry]:
    """`rows` (rows of the layout, n) are draws. No two of the symmetries move the same row."""
    trial = _Trial(model, layout, rows, monitor)
    guesses = islice(Guesses(model, layout), min(MOST_GUESSES, max(MOST_VALUES // max(layout.size, 1), BATCH)))
    swaps: list[Swap] = []
    while (batch := list(islice(guesses, BATCH))) and trial.probes.size:
        swaps += trial.invariant(batch)
    # A swap that moves more than it must is a product of others.
    swaps.sort(key=lambda swap: swap.rows.size)
    found, unbounded = [], {latent.array for latent in model.sampled if latent.source.support.lower.lower < 0}
    while swaps:
        chosen = _generators(swaps, trial.probes)
        found.append(Symmetry(chosen, trial.exchanges_components(chosen[0]), unbounded))
        taken = np.concatenate([swap.rows for swap in chosen])
        swaps = [swap for swap in swaps if not np.isin(swap.rows, taken).any()]
    return found


def _same(a: Floats, b: Floats) -> Flags:
    """For each column, up to rounding."""
    return np.asarray(np.isclose(a, b, rtol=1e-11, atol=1e-8).all(axis=0))


def _generators(swaps: Sequence[Swap], probes: Floats) -> list[Swap]:
    """The transpositions (1 2), (1 3), ... that go with the first. Two share a component if aba = bab and a ≠ b."""

    def equal(a: Floats, b: Floats) -> bool:
        return np.allclose(a - b, 0, atol=1e-14 * np.abs(probes).max(axis=1, keepdims=True) + 1e-15 * mirrored)

    mirrored = any(move.mirror for swap in swaps for move in swap.moves)
    chosen = [swaps[0]]
    for new in swaps[1:]:
        image = new(probes)
        linked = all(equal(new(old(image)), old(new(old(probes)))) and not equal(image, old(probes)) for old in chosen)
        if linked and not any(equal(image, a(b(a(probes)))) for a, b in combinations(chosen, 2)):
            chosen.append(new)
    return chosen


class _Trial:
    """The densities are built on first use, since most models give nothing to try."""

    def __init__(self, model: Model, layout: Layout, rows: Floats, monitor: Monitor) -> None:
        self._model, self._layout, self._rows, self._monitor = model, layout, rows, monitor

    @cached_property
    def _likelihood(self) -> Pointwise:
        return Pointwise(self._model, likelihood(self._model))

    @cached_property
    def _prior(self) -> Pointwise:
        return Pointwise(self._model, [*map(density, self._model.sampled), *self._model.prior_terms])

    def _total(self, part: Pointwise, rows: Floats) -> Floats:
        return part.total(self._layout.unpack(rows, part.inputs), rows.shape[1], self._monitor)[None]

    def _first_rows(self, rows: Floats) -> Floats:
        variables = self._layout.unpack(rows, self._likelihood.inputs)
        blocks = self._likelihood.blocks(variables, rows.shape[1], self._monitor, SCREENED_ROWS)
        return np.concatenate([np.empty((0, rows.shape[1])), *blocks])

    @cached_property
    def probes(self) -> Floats:
        """Rounding may have put some draws on a boundary, where they have no density."""
        some = self._rows[:, np.linspace(0, self._rows.shape[1] - 1, 4 * PROBES).astype(np.intp)]
        return some[:, np.isfinite(self._total(self._prior, some)[0])][:, :PROBES]

    def invariant(self, swaps: Sequence[Swap]) -> list[Swap]:
        """The cheapest test comes first. Relabelling leaves the density of each single observation alone."""
        for figures, points in (
            (self._first_rows, self.probes[:, :1]),
            (lambda rows: self._total(self._prior, rows), self.probes),
            (lambda rows: self._total(self._likelihood, rows), self.probes),
        ):
            if swaps:
                found, count = figures(np.hstack([points, *(swap(points) for swap in swaps)])), points.shape[1]
                same = _same(found[:, count:], np.tile(found[:, :count], len(swaps))).reshape(-1, count)
                swaps = [swap for swap, kept in zip(swaps, same, strict=True) if kept.all()]
        probes = self.probes
        return [s for s in swaps if _same(s(s(probes)), probes).all() and not np.allclose(s(probes), probes, 1e-12, 0)]

    def exchanges_components(self, swap: Swap) -> bool:
        if any(move.labels for move in swap.moves):
            return True
        if self._model.likelihood_terms and len(swap.moves) > 1 and any(move.weights for move in swap.moves):
            return True  # Written out by hand, or with its labels summed out.
        both = np.hstack([self.probes, swap(self.probes)])
        for statement, mixture in mixtures(self._model):
            for component in mixture.components:
                own = component.log_density(statement.value)
                part = Pointwise(self._model, [in_loops_of(statement, where(abs(own) < np.inf, own, 0))])
                if not _same(*np.hsplit(self._total(part, both), 2)).all():
                    return True
        return False

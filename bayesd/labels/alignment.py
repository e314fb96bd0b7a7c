"""One labelling for all draws: each is permuted to lie nearest to a reference, which is fitted as clusters are.

This is the algorithm of Stephens (2000), "Dealing with label switching in mixture models", with a Student-t loss on
the components' parameters. Every labelling of a point ends at the same one, so the points that stay as they are
hold exactly 1 / K! of the posterior's mass, however much the components overlap.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy.optimize import linear_sum_assignment

from bayesd.arrays import Flags, Floats, Integers
from bayesd.elements import Elements, Layout
from bayesd.labels.symmetry import Symmetry
from bayesd.progress import Monitor, Progress, unwatched

FITTED_DRAWS = 400
MOST_FEATURES = 24
STARTS = 3  # Of each kind.
ROUNDS = 8
ENUMERATED_UP_TO = 4
DEGREES_OF_FREEDOM = 8
SEPARATED = 3.0  # Spreads between neighbours. Sorting draws that share one mode leaves about 1.4.
VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class _Reference:
    """Features are (components, features, draws). `centre` and `spread` have one draw."""

    centre: Floats
    spread: Floats
    circular: Flags

    @classmethod
    def of(cls, features: Floats, circular: Flags) -> "_Reference":
        direction = np.angle(np.exp(1j * features).sum(axis=2, keepdims=True))
        centre = np.where(circular[:, None], direction, np.median(features, axis=2, keepdims=True))
        spread = 1.5 * np.median(np.abs(_wrapped(features - centre, circular)), axis=2, keepdims=True)
        return cls(centre, np.maximum(spread, 1e-12 * np.abs(centre) + 1e-100), circular)

    def assign(self, features: Floats) -> tuple[Integers, float]:
        """Which component of each draw takes each label (labels, draws), and the loss of that."""
        size = len(features)
        offsets = _wrapped(features - self.centre[:, None], self.circular) / self.spread[:, None]
        losses = np.log1p(np.square(np.fmin(np.abs(offsets), 1e100)) / DEGREES_OF_FREEDOM).sum(axis=2)
        if size <= ENUMERATED_UP_TO:
            every = np.array(list(permutations(range(size))))
            order = every[losses[np.arange(size), every].sum(axis=1).argmin(axis=0)].T
        else:
            order = np.array([linear_sum_assignment(table)[1] for table in losses.transpose(2, 0, 1)]).T
        misfit = np.take_along_axis(losses, order[:, None], axis=1).sum(axis=0).mean()
        return order, float((DEGREES_OF_FREEDOM + 1) / 2 * misfit + np.log(self.spread).sum())

    def gaps(self) -> Floats:
        """Between neighbours along each feature, in spreads: (components - 1, features)."""
        order = self.centre.argsort(axis=0)
        centre, spread = (np.take_along_axis(values, order, axis=0) for values in (self.centre, self.spread))
        steps = np.abs(_wrapped(np.diff(centre, axis=0), self.circular))
        return np.asarray(2 * steps / (spread[1:] + spread[:-1]))[..., 0]


def _wrapped(offsets: Floats, circular: Flags) -> Floats:
    if circular.any():
        offsets[..., circular, :] = (offsets[..., circular, :] + math.pi) % math.tau - math.pi
    return offsets


def _fit(features: Floats, circular: Flags, monitor: Monitor) -> _Reference:
    """The best of several starts: from sorting by one feature, and from matching one draw."""
    pooled = _Reference.of(np.hstack(list(features))[None], circular).spread.repeat(len(features), axis=0)
    pivots = np.linspace(0, features.shape[2] - 1, STARTS).astype(np.intp)
    starts = [features[:, k].argsort(axis=0) for k in range(min(features.shape[1], STARTS))]
    starts += [_Reference(features[..., [k]], pooled, circular).assign(features)[0] for k in pivots]
    found = []
    for order in starts:
        for _ in range(ROUNDS):
            monitor(Progress("summarising", 0.0))
            reference = _Reference.of(np.take_along_axis(features, order[:, None], axis=0), circular)
            before, (order, loss) = order, reference.assign(features)
            if np.array_equal(order, before):
                break
        found.append((loss, reference))
    return min(found, key=lambda item: item[0])[1]


class _Components:
    """The labelling of one symmetry. A component's features are the rows that belong to it alone."""

    def __init__(self, symmetry: Symmetry, layout: Layout, rows: Floats, monitor: Monitor) -> None:
        self.symmetry, self.size = symmetry, symmetry.size
        self._own = _own_rows(symmetry, layout.size)
        circular = layout.circular(layout.stored)[self._own]
        reference = _fit(self._features(rows), circular, monitor)
        gaps = reference.gaps()
        self.separated = bool(gaps.max() > SEPARATED)
        # Labels are numbered by the first location that parts them, or else by what parts them best, weights last.
        clearest, enough = gaps.min(axis=0), SEPARATED / 2
        is_share = np.isclose(self._features(rows[:, :1]).sum(axis=0)[:, 0], 1)
        is_location = np.array([part.variable.array in symmetry.unbounded for part in _parts(layout, self._own)])
        merit = np.where(is_share, np.minimum(clearest, enough), clearest)
        key = int(np.argmax(np.where(is_location & (clearest > enough), np.inf, merit)))
        order = reference.centre[:, key, 0].argsort()
        self._reference = _Reference(reference.centre[order], reference.spread[order], circular)
        self.key = layout.name_of(int(self._own[key]))
        moved = np.unique(np.concatenate([swap.rows for swap in symmetry.swaps]))
        self.names = list(dict.fromkeys(part.variable.name for part in _parts(layout, moved)))

    def _features(self, rows: Floats) -> Floats:
        return np.stack([rows[self._own], *(swap(rows)[self._own] for swap in self.symmetry.swaps)])

    def order(self, rows: Floats) -> Integers:
        return self._reference.assign(self._features(rows))[0]

    def relabel(self, rows: Floats) -> None:
        """Overwrites `rows`. Each label in turn fetches its component by way of the first place."""
        order, draws = self.order(rows), np.arange(rows.shape[1])
        held = np.arange(self.size)[:, None].repeat(draws.size, axis=1)

        def exchange(place: int, which: Flags) -> None:
            rows[:, which] = self.symmetry.swaps[place - 1](rows[:, which])
            held[0, which], held[place, which] = held[place, which], held[0, which]

        for label in range(self.size - 1, 0, -1):
            wrong = held[label] != order[label]
            for place in range(1, label):
                exchange(place, held[place] == order[label])
            exchange(label, wrong)


def _parts(layout: Layout, rows: Integers) -> list[Elements]:
    ends = np.cumsum([part.offsets.size for part in layout.stored])
    return [layout.stored[k] for k in np.searchsorted(ends, rows, side="right")]


def _own_rows(symmetry: Symmetry, size: int) -> Integers:
    """Continuous rows of the first component: those that every exchange among the other components leaves alone."""
    marks = np.arange(size, dtype=np.float64)[:, None] + 2.5  # No label or mirror image equals one of these.
    first, *others = symmetry.swaps
    image = first(marks)
    own = (image > marks) | (image < 0) if not others else image != marks
    for other in others:
        own &= first(other(image)) == marks
    return np.flatnonzero(own)[:MOST_FEATURES]


class Labelling:
    """Rows are (rows of the layout, draws). It is false if there is nothing to relabel."""

    def __init__(
        self, symmetries: Sequence[Symmetry], layout: Layout, rows: Floats, monitor: Monitor = unwatched
    ) -> None:
        some = rows[:, :: math.ceil(rows.shape[1] / FITTED_DRAWS)]
        usable = [symmetry for symmetry in symmetries if _own_rows(symmetry, layout.size).size]
        fitted = [_Components(symmetry, layout, some, monitor) for symmetry in usable]
        self._sets = [found for found in fitted if found.symmetry.of_mixture or found.separated]
        self._monitor = monitor
        widest = max([layout.size, 1, *(MOST_FEATURES * found.size**2 for found in self._sets)])
        self._chunk = max(VALUES_AT_ONCE // widest, 1)
        self.count = math.prod(math.factorial(found.size) for found in self._sets)

    def __bool__(self) -> bool:
        return bool(self._sets)

    def relabel(self, rows: Floats) -> None:
        """Overwrites `rows`."""
        for found in self._sets:
            for start in range(0, rows.shape[1], self._chunk):
                self._monitor(Progress("summarising", start / rows.shape[1]))
                found.relabel(rows[:, start : start + self._chunk])

    def keeps(self, rows: Floats) -> Flags:
        """Which points have this labelling already."""
        kept = np.ones(rows.shape[1], np.bool_)
        for found in self._sets:
            kept &= (found.order(rows) == np.arange(found.size)[:, None]).all(axis=0)
        return kept

    @property
    def notes(self) -> list[str]:
        return [
            f"The {found.size} components in {', '.join(f'`{name}`' for name in found.names)} are exchangeable, so"
            f" every draw was given the same labelling, in which `{found.key}` is the smallest of its kind."
            + ("" if found.separated else " The components overlap, so their separate summaries mean little.")
            for found in self._sets
        ]

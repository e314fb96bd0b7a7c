"""Looking for infinite mass along straight lines in the sampler's coordinates."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from bayesd.arrays import Flags, Floats
from bayesd.compiled import CompiledModel
from bayesd.ir.expr import Array
from bayesd.ir.statements import upstream
from bayesd.language.model import Model
from bayesd.progress import Monitor, Progress
from bayesd.propriety.tails import DOUBLINGS, LOG_DISTANCE, LOG_START, never_falls

STARTS = 4
FAR = 2.0**30  # Times the extent of the draws, along one coordinate.
FAR_ACROSS = 2.0**10  # The same along a combination of them, which rounding spoils sooner.
RIDGE = 1e-9  # A singular value this small, beside the largest, is worth a look.
ROUNDING_ROOM = 1e11  # A step times a slope. Rounding then moves the density by much less than a fall would.
MOST_COMBINED = 400
MOST_OPERATIONS = 2e9  # Spent on single coordinates, the widest first.


def target_for(model: Model, suspects: Collection[Array], compiled: CompiledModel | None) -> CompiledModel:
    """The fit's own compiled model serves, unless moving a suspect would carry guided effects along with it."""
    statements = [*model.defines, *model.latents]
    if compiled and compiled.model is model and upstream(compiled.coordinates.leaders, statements).isdisjoint(suspects):
        return compiled
    return CompiledModel(model, guided=False, brief=True)


class Rays:
    def __init__(
        self, target: CompiledModel, draws: Mapping[Array, Floats], suspects: Collection[Array], monitor: Monitor
    ) -> None:
        self._target = target
        self._monitor, self._rng, self._suspects = monitor, np.random.default_rng(0), suspects
        count = next(iter(draws.values())).shape[-1]
        points = target.position_of(draws, count, self._rng).T
        self._points = points = points[np.isfinite(points).all(axis=1)]
        if len(points) < STARTS:  # The chains have run off altogether.
            self._points = points = target.starts(self._rng, STARTS)
        first = target.variables(points[:1].T)
        blanked = first | {array: np.full_like(first[array], np.nan) for array in suspects}
        self._own = np.flatnonzero(np.isnan(target.position_of(blanked, 1, self._rng)[:, 0]))
        # A coordinate is either its parameter's own value or some kind of logarithm.
        self._plain = np.isin(points[0, self._own], np.concatenate([first[array].ravel() for array in suspects]))
        self._starts = self._points[np.argsort(abs(self._points).max(axis=1), kind="stable")[:STARTS]]
        logs = self._own[~self._plain]
        self._starts[:, logs] = self._starts[:, logs].clip(-LOG_START, LOG_START)

    def unbounded(self) -> Iterator[dict[Array, Floats]]:
        """For each direction with infinite mass, how the parameters change along it."""
        spread = self._points[:, self._own].std(axis=0)
        reach = 1 + spread + abs(self._points[:, self._own]).max(axis=0)
        affordable = int(MOST_OPERATIONS / (2 * DOUBLINGS.size * (self._target.cost + self._target.dimension))) + 8
        found = False
        for place in np.argsort(-spread, kind="stable")[:affordable]:
            for sign in (1.0, -1.0):
                step = np.zeros(self._own.size)
                step[place] = sign
                near = LOG_DISTANCE * (max(spread[place], 1) if self._plain[place] else 1)
                heights = self._heights(step * (FAR * reach[place] if self._plain[place] else near))
                if self._plain[place] and np.isnan(heights).all():  # A logarithm written by hand has overflowed.
                    heights = self._heights(step * near)
                if never_falls(heights):
                    found = True
                    yield self._change(step * (reach[place] if self._plain[place] else 1))
        if not found and 1 < self._own.size <= MOST_COMBINED:
            for step, starts in self._combinations():
                for sign in (1.0, -1.0):
                    if never_falls(self._heights(sign * step, starts)):
                        yield self._change(sign * step / FAR_ACROSS, starts)
                        return

    def _heights(self, step: Floats, starts: Floats | None = None) -> Floats:
        self._monitor(Progress("summarising", 1.0))
        points = np.repeat((self._starts if starts is None else starts)[:, None], DOUBLINGS.size, axis=1)
        points[..., self._own] += DOUBLINGS[:, None] * step
        return self._target.evaluate(points.reshape(-1, points.shape[-1]))[0].reshape(points.shape[:2])

    def _change(self, step: Floats, starts: Floats | None = None) -> dict[Array, Floats]:
        points = np.repeat((self._starts if starts is None else starts)[:1], 2, axis=0)
        points[1, self._own] += step
        variables = self._target.variables(points.T)
        return {array: np.nan_to_num(np.diff(variables[array]).ravel()) for array in self._suspects}

    def _combinations(self) -> Iterator[tuple[Floats, Floats]]:
        """Steps, each with the points to take it from."""
        own = self._points[:, self._own]
        # No gradient has any part along a level ridge. Points near the origin show that best once chains have run off.
        for points in (self._points, self._target.starts(self._rng, 2 * self._own.size + 8)):
            if (ridge := self._ridge(points)) is not None:
                yield ridge
        # Under separation the chains leave the origin along a cone.
        units = np.maximum(own.std(axis=0), np.finfo(np.float64).tiny)
        scatter = (own - own.mean(axis=0)) / units
        widest = np.linalg.svd(scatter, full_matrices=False)[2][:2] * units if np.isfinite(scatter).all() else []
        for step in (own.mean(axis=0), *widest):
            for kind in (self._plain, ~self._plain):
                if (step * kind).any() and self._reaches(step * kind, own, kind):
                    yield self._within_range(FAR * step * kind), self._starts

    @staticmethod
    def _reaches(step: Floats, own: Floats, kind: Flags) -> bool:
        return bool((FAR * abs(step) > FAR_ACROSS * own.std(axis=0))[kind].any())

    def _within_range(self, step: Floats) -> Floats:
        return step / max(abs(step[~self._plain]).max(initial=0) / LOG_DISTANCE, 1)

    def _ridge(self, points: Floats) -> tuple[Floats, Floats] | None:
        points = points[: 2 * self._own.size + 64]
        slopes = self._target.evaluate(points)[1][:, self._own]
        usable = np.isfinite(slopes).all(axis=1) & slopes.any(axis=1)
        points, slopes = points[usable], slopes[usable]
        if len(points) <= max(self._own.size, STARTS):
            return None
        slopes = slopes / abs(slopes).max(axis=1, keepdims=True)
        units = np.maximum(np.linalg.norm(slopes, axis=0), np.finfo(np.float64).tiny)
        _, sizes, axes = np.linalg.svd(slopes / units, full_matrices=False)
        if sizes[-1] > RIDGE * sizes[0]:
            return None
        step = np.where(abs(axes[-1]) > RIDGE, axes[-1], 0) / units
        step /= abs(step).max()
        along = self._points[:, self._own] @ step / (step @ step)
        starts = self._points[np.argsort(abs(along), kind="stable")[:STARTS]]
        starts[:, self._own] -= np.outer(starts[:, self._own] @ step / (step @ step), step)
        steepest = abs(self._target.evaluate(starts)[1][:, self._own] * step).max()
        distance = min(FAR_ACROSS * max(abs(along).max(), 1), ROUNDING_ROOM / steepest)
        return (self._within_range(step * distance), starts) if distance > 1 else None

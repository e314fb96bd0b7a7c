"""Warm-up for Metropolis: learn axes, then a mixture to leap by, then how far to thin.

The axes are those of the draws' covariance, as in the adaptive Metropolis of Haario, Saksman and Tamminen (2001).
Each has its own step length, so scales that differ by many powers of ten are found in a few hundred steps.
"""

import math

import numpy as np

from bayesd.analysis.summary import measure
from bayesd.arrays import Floats
from bayesd.engines import basins
from bayesd.engines.metropolis.walkers import Walkers
from bayesd.engines.moves.mixture import fit_mixture
from bayesd.engines.moves.weights import possible
from bayesd.engines.target import Target
from bayesd.errors import InputError
from bayesd.progress import Progress

START_SPREADS = (1.0, 0.5, 0.1, 2.0, 0.01, 4.0, 0.0, 10.0, 30.0, 100.0)
MOST_CANDIDATES, START_COST = 512, 1e7  # The cost is in vector operations.
STEP = 2.3  # The best length for a step along an axis, in standard deviations.
FEWEST_WINDOWS, MOST_WINDOWS = 3, 16
LARGEST_ROTATED = 100  # Dimensions. Past this the axes stay the coordinates, and there are no leaps.
TRIAL_DRAWS = 400
TRIALS = 6
MOST_SWEEPS_A_DRAW = 64


def find_starts(target: Target, count: int, rng: np.random.Generator) -> Floats:
    """Each chain takes the best of some points of its own, so the chains stay independent."""
    starts, heights = np.zeros((count, target.dimension)), np.full(count, -np.inf)
    candidates = int(np.clip(START_COST / (target.cost + 100 * target.dimension), 2, MOST_CANDIDATES))
    for spread in START_SPREADS:
        points = target.starts(rng, count * candidates, spread)
        found = possible(target.evaluate(points)[0])
        best = found.reshape(count, candidates).argmax(axis=1) + candidates * np.arange(count)
        better = found[best] > heights
        starts[better], heights[better] = points[best[better]], found[best[better]]
        if np.isfinite(heights).all():
            return starts
    if np.isinf(heights).all():
        raise InputError("No starting point has a finite log density. Give starting values in `settings.init`.")
    return np.resize(starts[np.isfinite(heights)], starts.shape)


class Tuning:
    def __init__(self, walkers: Walkers, sweeps: int | None) -> None:
        """A sweep is a step for each dimension. Without a number of them, warm-up ends when it has settled."""
        self.walkers, self._left = walkers, sweeps
        self.thin = 4 * walkers.dimension
        self.ran_away = False
        self.notes: list[str] = []
        self.latest = walkers.recorded  # The last whole window, for when time runs out.
        self._rotates = walkers.dimension <= LARGEST_ROTATED

    def run(self) -> None:
        walkers, dimension = self.walkers, self.walkers.dimension
        reserved = (self._left or 0) // 2
        for index in range(MOST_WINDOWS):
            walkers.clock.progress = Progress("warmup", 0.5 * index / MOST_WINDOWS)
            sweeps = int((100 + 6 * min(dimension, LARGEST_ROTATED)) * 1.15**index)
            if not self._draw(sweeps // 2, dimension, 1.0, reserved) or not self._draw(
                sweeps, dimension, 0.2, reserved
            ):
                break
            if self._has_run_away():
                return
            if walkers.target.tunable and index in (0, 2):
                self._retune()
            elif self._learn_axes(rescue=index >= FEWEST_WINDOWS - 1) and index >= FEWEST_WINDOWS - 1:
                break
        if not self._has_run_away():
            self._choose_moves()
        if self._left:
            walkers.run(1, self._left * dimension, 0.02)

    def _draw(self, draws: int, thin: int, gain: float, reserved: int = 0) -> bool:
        if self._left is not None:
            draws = min(draws, (self._left - reserved) * self.walkers.dimension // thin)
            if draws < 20:
                return False
            self._left = max(self._left - math.ceil(draws * thin / self.walkers.dimension), 0)
        self.walkers.run(draws, thin, gain)
        self.latest = self.walkers.recorded
        return True

    def _has_run_away(self) -> bool:
        """Whether the chains are so far out that doubles overflow, or can no longer resolve their steps."""
        walkers = self.walkers
        reach = np.abs(walkers.points).max(axis=0)
        if self._rotates and reach.max() < 1e100:
            errors = np.abs(self._whitened(np.diag(np.spacing(reach)))).sum(axis=0)
            self.ran_away = not (errors < 0.1 * np.median(walkers.lengths, axis=0)).all()
        self.ran_away |= not reach.max() < 1e100
        return self.ran_away

    def _retune(self) -> None:
        walkers = self.walkers
        recent = walkers.recorded[:, :: -max(walkers.recorded.shape[1] // 12, 1)]
        moved = walkers.target.retune(recent.reshape(-1, walkers.dimension), walkers.rng).reshape(recent.shape)
        spread = np.median(moved.std(axis=1), axis=0)
        walkers.axes, walkers.lengths[:] = np.diag(np.where(spread > 0, spread, 1.0)), 1.0
        walkers.place(moved[:, 0])
        self.latest = walkers.recorded = moved

    def _learn_axes(self, rescue: bool) -> bool:
        """Turn the axes to those of the spread within chains. Returns whether the chains have settled."""
        walkers = self.walkers
        early, late = (half.mean(axis=1) for half in np.array_split(walkers.recorded_heights, 2, axis=1))
        level = np.abs(late - early) < 1 + math.sqrt(walkers.dimension)
        settled = bool(level.all())
        deficits = basins.deficits(late, np.log(walkers.lengths).sum(axis=1))
        stranded = deficits > basins.negligible(walkers.dimension)
        lost, others = np.flatnonzero(stranded), np.flatnonzero(~stranded)
        if rescue and len(lost):
            sources = np.arange(walkers.count)
            sources[lost] = np.resize(others, len(lost))
            walkers.place(walkers.points[sources])
            walkers.lengths, walkers.recorded, settled = walkers.lengths[sources], walkers.recorded[sources], False
            self.notes.append(
                f"During warm-up {len(lost)} of {walkers.count} chains were still {deficits[lost].min():.0f} nats or"
                " more below the best one. The mass there is negligible, so they were moved to join the others."
            )
        if not self._rotates:
            return settled
        # In units of the steps, each chain's draws have unit variance once the axes are right.
        lengths = np.exp(np.log(walkers.lengths).mean(axis=0)) / STEP
        axes = lengths[:, None] * walkers.axes
        offsets = (walkers.recorded - walkers.recorded.mean(axis=1, keepdims=True)).reshape(-1, walkers.dimension)
        whitened = self._whitened(offsets) / lengths
        _, spreads, directions = np.linalg.svd(whitened / math.sqrt(len(whitened)), full_matrices=False)
        if len(spreads) < walkers.dimension:
            return False
        spreads = np.fmax(spreads, 0.1)
        walkers.axes, walkers.lengths[:] = (spreads[:, None] * directions) @ axes, STEP
        return settled and spreads.max() < 3

    def _choose_moves(self) -> None:
        """Chains in separate modes suggest others that none has found. Leaps between them would hide that."""
        walkers, before = self.walkers, self.walkers.points.copy()
        apart = self._rotates and walkers.recorded.shape[1] > 1 and basins.apart(self._whitened(walkers.recorded))
        self._time_mixing(self._rotates)
        if apart and self._whitened(walkers.recorded).std(axis=(0, 1)).max() > basins.SEPARATION / 2:
            walkers.place(before)
            walkers.leap_share = 0.0
            self._time_mixing(leaps=False)

    def _whitened(self, points: Floats) -> Floats:
        units = np.abs(self.walkers.axes).max(axis=0)
        return np.asarray(points / units @ np.linalg.pinv(self.walkers.axes / units, rcond=1e-30))

    def _time_mixing(self, leaps: bool) -> None:
        """Refit the mixture to ever better draws, until they are enough to tell how quickly the chains mix."""
        walkers, dimension = self.walkers, self.walkers.dimension
        thin, most = dimension, MOST_SWEEPS_A_DRAW * dimension
        for trial in range(TRIALS):
            walkers.clock.progress = Progress("warmup", 0.5 + 0.5 * trial / TRIALS)
            if leaps and walkers.recorded.shape[1] >= 20:
                walkers.mixture = fit_mixture(walkers.recorded.reshape(-1, dimension))
                walkers.leap_share = walkers.leap_share or 0.5
            if not self._draw(max(TRIAL_DRAWS, 10 * min(dimension, LARGEST_ROTATED)), thin, 0.05):
                return
            statistics = measure(walkers.recorded.transpose(2, 0, 1), np.zeros(dimension, np.bool_))
            effective = float(np.nan_to_num(np.minimum(statistics.ess_bulk, statistics.ess_tail), nan=1.0).min())
            memory = thin * walkers.recorded_heights.size / effective  # Steps for one independent draw.
            self.thin = min(math.ceil(0.7 * memory), most)
            if walkers.leap_share:  # An accepted leap renews every coordinate, as about three sweeps of steps do.
                worth = 3 * dimension * walkers.leap_acceptance
                walkers.leap_share = float(np.clip(worth / (worth + 2), 0.05, 0.8))
            if trial and effective > 0.2 * walkers.recorded_heights.size:
                return
            thin = min(max(self.thin, thin), 3 * thin)

"""Warm up, then keep draws until they are good enough."""

import math
from typing import Any

import numpy as np

from bayesd.arrays import LANES, Floats
from bayesd.engines import basins
from bayesd.engines.clock import Clock, OutOfTime
from bayesd.engines.gibbs.machine import DRAW, Groups, Record, advance, evaluate
from bayesd.engines.gibbs.moves import STEP
from bayesd.engines.gibbs.ridge import find_ridge
from bayesd.engines.gibbs.state import LEVELS, Density, MixedTarget, Structure, Tuning
from bayesd.engines.replay import TOO_SOON, clock_for, where_stopped
from bayesd.engines.sample import FEWEST_DRAWS, FIRST_DRAWS, Judge, Run
from bayesd.errors import FitError
from bayesd.progress import Monitor, Progress
from bayesd.settings import Settings

WINDOWS = (20, 20, 30, 30, 50, 50, 100, 100, 100)  # Draws for each chain.
GAINS = (0.3, 0.3, 0.2, 0.2, 0.1, 0.1, 0.05, 0.05, 0.02)
TRAVELLING, RETUNE_AFTER = 4, (1, 3)  # The windows in which chains may be far from the posterior.
WINDOW_VALUES = 2**24
LARGEST_DENSE = 100
DEFAULT_ACCEPT = 0.85
RESTARTS = 4
BLOCK_MOVES = 6
APART = 0.05  # The variance between chains, over that within them, that calls for block moves.
SLUGGISH = 0.1  # The variance of a step, over that of the draws, below which a chain creeps.
PATIENCE = 6  # Doublings before a lack of progress counts, since discrete chains can be slow and still sound.
SHORTENED = "A trajectory diverged, so the kept draws were started afresh with shorter steps."


def sample(
    target: MixedTarget,
    settings: Settings,
    judge: Judge,
    monitor: Monitor,
    deadline: float,
    max_draws: int,
    replay: dict[str, Any] | None = None,
) -> Run:
    """As `engines.sample.sample`. The points hold the coordinates, then the codes of the discrete elements."""
    clock = clock_for(monitor, deadline, replay)
    sampler = _Sampler(target, settings, clock)
    try:
        with np.errstate(all="ignore"):
            sampler.warm_up()
            sampler.collect(judge, max_draws)
    except OutOfTime:
        sampler.salvage()
    sampler.check_movement()
    return Run(sampler.kept, sampler.divergences, sampler.problems, sampler.notes, clock.rounds, where_stopped(clock))


class _Sampler:
    def __init__(self, target: MixedTarget, settings: Settings, clock: Clock) -> None:
        self.target, self.settings, self.clock = target, settings, clock
        self.rng = np.random.default_rng(settings.seed)
        self.dimension, elements = len(target.density.position), len(target.density.codes)
        self.count = -(-settings.chains // LANES) * LANES
        self.groups = _groups(self.count // LANES, self.dimension, elements)
        starts = target.starts(self.rng, self.count)
        self._place(starts)
        self._first_codes = starts[self.dimension :]
        self.tuning = _tuning(self.dimension, target.structure, settings.target_accept or DEFAULT_ACCEPT)
        self.record = _record(self.groups, self.count, 0, False)
        self.kept = self._window = np.empty((self.dimension + elements, settings.chains, 0))
        self.divergences, self.warm = 0, False
        self.problems: list[str] = []
        self.notes: list[str] = []

    def _place(self, points: Floats) -> None:
        by_group = points.reshape(len(points), -1, LANES).swapaxes(0, 1)
        self.groups.position[:], self.groups.codes[:] = by_group[:, : self.dimension], by_group[:, self.dimension :]

    def _run(self, draws: int, gain: float, done: int, of: int) -> None:
        target = self.target
        record = self.record = _record(self.groups, self.count if gain else self.settings.chains, draws, gain > 0)
        while record.cursor[DRAW] < draws:
            self.clock.progress = Progress(
                "sampling" if self.warm else "warmup", (done + int(record.cursor[DRAW])) / of
            )
            model = target.density, target.term_density, target.structure
            self.clock.charge(advance(*model, self.tuning, self.groups, record, self.rng, gain, self.clock.grant()))

    def warm_up(self) -> None:
        total = sum(WINDOWS) if self.settings.warmup is None else self.settings.warmup
        ends = np.rint(np.cumsum([0, *WINDOWS]) * total / sum(WINDOWS)).astype(int).tolist()
        most = max(WINDOW_VALUES // (len(self.kept) * self.count), WINDOWS[0])
        for index, gain in enumerate(GAINS):
            for done in range(ends[index], ends[index + 1], most):
                self._run(min(most, ends[index + 1] - done), gain, done, total)
                self._window = self.record.points
            if ends[index + 1] - ends[index] < 2 * FEWEST_DRAWS or index == len(GAINS) - 1 or not self.dimension:
                continue
            self._refit(travelling=index < TRAVELLING)
            if self.target.tunable and index in RETUNE_AFTER:
                recent = self.record.points[:, :, -2 * FEWEST_DRAWS :]
                self._place(
                    self.target.retune(recent.reshape(len(recent), -1), self.rng).reshape(recent.shape)[..., -1]
                )
        self.warm = True

    def _refit(self, travelling: bool) -> None:
        """Whiten the gradients, whose covariance is the mean curvature given the discrete elements.

        The draws' own covariance would be too wide, as it includes the differences between discrete states. While
        the chains travel it is the better guide to half of the change, as in nutpie's diagonal metric.
        """
        tuning, structure, record = self.tuning, self.target.structure, self.record
        late = slice(record.points.shape[2] // 2 if travelling else 0, None)
        forces = record.forces[:, :, late] - record.forces[:, :, late].mean(axis=2, keepdims=True)
        forces, owned = forces.reshape(self.dimension, -1), structure.partners[: None if structure.owned else 0]
        if travelling:
            spread = record.points[: self.dimension, :, late].var(axis=2).mean(axis=1) / tuning.scales**2
            change = (spread / forces.var(axis=1)) ** 0.25
            change[owned] = 1
        elif not tuning.factor.size:
            change = 1 / forces.std(axis=1)
        else:
            white = tuning.factor.T @ forces
            weight = white.shape[1] / (white.shape[1] + self.dimension)
            covariance = white @ white.T / white.shape[1]
            variances = np.diag(covariance.diagonal())
            covariance[owned], covariance[:, owned] = 0, 0  # Their correlations come and go with their indicators.
            np.fill_diagonal(covariance, variances.diagonal())
            if np.isfinite(covariance).all():
                values, axes = np.linalg.eigh(weight * covariance + (1 - weight) * variances)
                tuning.factor[:] = tuning.factor @ (axes / np.sqrt(np.clip(values, 1e-6, 1e6))) @ axes.T
            return
        tuning.scales[:] *= np.where(np.isfinite(change) & (change > 0), np.clip(change, 1e-6, 1e6), 1)
        if travelling:
            tuning.flight[STEP] = max(tuning.flight[STEP], 0.1)

    def _take_up_blocks(self) -> bool:
        """If the cheap moves have left the chains apart, warm up again with block moves as well."""
        block = self.target.structure.block
        if self.tuning.block_moves or not block.size or basins.disagreement(self.kept[block]) < APART:
            return False
        fresh = _tuning(self.dimension, self.target.structure, self.settings.target_accept or DEFAULT_ACCEPT)
        self.tuning = fresh._replace(block_moves=min(BLOCK_MOVES, len(fresh.strides)))
        self.kept, self.divergences, self.warm = self.kept[:, :, :0], 0, False
        self.notes.append(
            "The chains mixed slowly, so they were started afresh with steps that redraw all coefficients."
        )
        self.warm_up()
        return True

    def _take_up_ridge(self) -> None:
        """If the counts' total is slow to mix, slide along the ridge that the draws so far have traced."""
        structure = self.target.structure
        counts = structure.upper - structure.lower >= LEVELS
        if not self.dimension or counts.sum() < 2:
            return
        total = self.kept[self.dimension :].sum(axis=0, where=counts[:, None, None])
        if total.std() > 0 and np.diff(total).var() < SLUGGISH * total.var():
            ridge, width = find_ridge(self.kept, counts)
            self.tuning = self.tuning._replace(ridge=ridge, ridge_width=width)

    def _take_record(self) -> None:
        record = self.record
        self.kept = np.concatenate([self.kept, record.points[:, :, : record.cursor[DRAW]]], axis=2)
        self.divergences += int(record.divergences.ravel()[: self.settings.chains].sum())
        self.record = _record(self.groups, self.settings.chains, 0, False)

    def collect(self, judge: Judge, max_draws: int) -> None:
        wanted = self.settings.draws or max(min(FIRST_DRAWS, max_draws), FEWEST_DRAWS)
        restarts = most_restarts = 0 if self.settings.target_accept else RESTARTS
        disagreements: list[float] = []
        while True:
            self._run(wanted - self.kept.shape[2], 0.0, self.kept.shape[2], wanted)
            self._take_record()
            if self._take_up_blocks():
                restarts = most_restarts
                continue
            if self.divergences and restarts:
                restarts -= 1
                self.tuning.flight[STEP] /= 2
                self.kept, self.divergences = self.kept[:, :, :0], 0
                self.notes += [] if SHORTENED in self.notes else [SHORTENED]
                continue
            if self.settings.draws or self.divergences or wanted >= max_draws or judge(self.kept, bool(disagreements)):
                return
            moving = np.ptp(self.kept, axis=(1, 2)) > 0
            disagreements.append(basins.disagreement(self.kept[moving]) if moving.any() else math.inf)
            if len(disagreements) >= PATIENCE and disagreements[-1] >= max(0.1, 0.5 * disagreements[-3]):
                self.problems.append(
                    f"Sampling stopped at {wanted:,} draws a chain because the chains were not coming together. The"
                    " discrete parameters may have modes that steps of one or two elements cannot cross."
                )
                return
            if len(disagreements) == 1:
                self._take_up_ridge()
            wanted = min(2 * wanted, max_draws)

    def check_movement(self) -> None:
        """Elements that stay still are settled by the data if chains came to them, but not if all began there."""
        structure, first = self.target.structure, self._first_codes[:, :1]
        still = (self._first_codes == first).all() and (self.kept[self.dimension :] == first[..., None]).all()
        if still and np.count_nonzero(structure.lower < structure.upper) > 1:
            self.problems.append(
                "The discrete parameters never left the one setting that was found to start from. The data may allow"
                " others that small steps cannot reach. Write any that the data determine as derived quantities."
            )

    def salvage(self) -> None:
        """Make the best of the draws at hand when time has run out."""
        if self.warm:
            self._take_record()
        if self.kept.shape[2] >= FEWEST_DRAWS:
            self.notes.append(f"Time ran out after {self.kept.shape[2]:,} draws a chain.")
            return
        if self._window.shape[2] < FEWEST_DRAWS:
            raise FitError(TOO_SOON)
        self.kept, self.divergences = np.ascontiguousarray(self._window[:, : self.settings.chains]), 0
        self.problems.append("Time ran out during warm-up, whose draws these are. Raise `settings.max_seconds`.")


def _groups(count: int, dimension: int, elements: int) -> Groups:
    position, codes, gradient = (np.zeros((count, rows, LANES)) for rows in (dimension, elements, dimension))
    return Groups(position, codes, gradient, np.zeros((count, LANES)))


def _tuning(dimension: int, structure: Structure, accept: float) -> Tuning:
    factor = np.eye(dimension if dimension <= LARGEST_DENSE else 0)
    strides, curvatures = np.ones(len(structure.lower)), np.ones((len(structure.partners), LEVELS))
    return Tuning(np.ones(dimension), factor, np.array([0.1, 1.5, accept]), strides, 0, curvatures, np.zeros(0), 0.0)


def _record(groups: Groups, chains: int, draws: int, forces: bool) -> Record:
    dimension, elements = groups.position.shape[1], groups.codes.shape[1]
    points, gradients = (np.empty((rows, chains, draws)) for rows in (dimension + elements, dimension * forces))
    return Record(np.zeros(3, np.int64), points, gradients, np.zeros(groups.log_density.shape))


def precompile() -> None:
    """Compile the native loop, or load it from the disk cache, by asking it for no draws."""
    lanes, numbers, whole, groups = np.zeros((0, LANES)), np.zeros(0), np.zeros(0, np.int64), _groups(1, 0, 0)
    density = Density(0, 0, lanes, lanes, lanes, lanes)
    structure = Structure(numbers, numbers, whole, whole, whole, False, whole, whole, whole, whole, whole)
    tuning, record = _tuning(0, structure, DEFAULT_ACCEPT), _record(groups, LANES, 0, False)
    advance(density, density, structure, tuning, groups, record, np.random.default_rng(0), 0.0, 0)
    evaluate(density, lanes, numbers, np.zeros((0, 0)))

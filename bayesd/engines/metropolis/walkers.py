"""A set of Metropolis chains, their tuning, and the random plans that the native loop follows."""

import math

import numpy as np

from bayesd.arrays import LANES, Floats, Integers
from bayesd.engines.clock import Clock
from bayesd.engines.moves.mixture import mixture_of
from bayesd.engines.moves.walk import walk
from bayesd.engines.target import Target

PLAN_VALUES = 2**17
HUMP = 0.95  # Steps avoid zero: the Bactrian kernel of Yang and Rodríguez (2013).


class Walkers:
    def __init__(self, target: Target, points: Floats, rng: np.random.Generator, clock: Clock) -> None:
        """`points` (chains, dimension) fill whole groups of lanes."""
        self.target, self.rng, self.clock = target, rng, clock
        self.count, self.dimension = points.shape
        self.axes, self.lengths = np.eye(self.dimension), np.ones(points.shape)
        self.mixture = mixture_of(np.ones(1), np.zeros((1, 1)), np.ones((1, 1, 1)))  # Unused until there are leaps.
        self.leap_share = 0.0
        self.leap_acceptance = 0.0  # In the last run.
        self.recorded: Floats = np.empty((self.count, 0, self.dimension))  # By the last run, even if cut short.
        self.recorded_heights = np.empty((self.count, 0))
        self._next_axis = 0
        self.place(points)

    def place(self, points: Floats) -> None:
        self.points = np.array(points, order="C")
        self.heights = self.target.evaluate(self.points)[0]

    def run(self, draws: int, thin: int, gain: float = 0.0) -> None:
        """Record `draws` points a chain, `thin` steps apart. A gain tunes the lengths of the steps."""
        target, count, clock = self.target, self.count, self.clock
        kernel = (target.address, target.state, target.position, target.log_density)
        chains = (self.points, self.heights, np.full(count, np.nan), accepted := np.zeros(count))
        points, heights = np.empty((count, draws, self.dimension)), np.empty((count, draws))
        block = max(PLAN_VALUES // (count * self.dimension), 64)
        done = leaps = 0
        try:
            while done < draws * thin:
                numbers = done + 1 + np.arange(min(block, draws * thin - done))
                record = (np.where(numbers % thin, -1, numbers // thin - 1), points, heights)
                plan, first = self._plan(len(numbers)), 0
                leaps += len(plan[-1])
                while first < len(numbers):
                    steps = min(clock.grant(), len(numbers) - first)
                    tuning = (self.axes, self.lengths, gain)
                    walk(kernel, chains, tuning, self.mixture.native, plan, record, (first, first + steps))
                    clock.charge(steps)
                    first, done = first + steps, done + steps
        finally:
            self.recorded, self.recorded_heights = points[:, : done // thin], heights[:, : done // thin]
        self.leap_acceptance = float(accepted.sum()) / max(leaps, 1)

    def _plan(self, steps: int) -> tuple[Integers, Floats, Floats, Floats]:
        rng, shape = self.rng, (steps, self.count)
        leaping = rng.random(steps) < self.leap_share
        moves = np.where(
            leaping, -np.cumsum(leaping, dtype=np.int64), (self._next_axis + np.cumsum(~leaping)) % self.dimension
        )
        leaps = int(leaping.sum())
        self._next_axis += steps - leaps
        noise = np.copysign(HUMP, rng.random(shape) - 0.5) + math.sqrt(1 - HUMP**2) * rng.standard_normal(shape)
        candidates = self.mixture.draw(rng, leaps * self.count) if leaps else np.empty((0, self.dimension))
        return moves, noise, rng.standard_exponential(shape), candidates


def whole_groups(chains: int) -> int:
    return math.ceil(chains / LANES) * LANES

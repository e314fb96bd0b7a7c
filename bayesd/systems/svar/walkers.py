"""Metropolis-Hastings for A, by many walkers that each draw a few rows afresh at every step.

There are many so that a piece of the ridge that holds on to its walkers shows as a disagreement between them. They are
independent, and each chain of the fit is several of them, end to end.
"""

import math
from collections.abc import Callable

import numpy as np

from bayesd.arrays import Flags, Floats
from bayesd.engines.clock import Clock
from bayesd.engines.moves.weights import possible
from bayesd.progress import Progress
from bayesd.systems.svar.ridge import Ridge, log_proposal

WALKERS = 128
START_STEPS, MOST_START_STEPS = 16, 4000
TRIAL_DRAWS = 16  # For each walker.
FIRST_THIN, MOST_THIN = 4, 2000
SHORT_MEMORY, LONGEST_MEMORY = 2.5, 4.0  # Draws for one independent draw: the aim, and the most that will do.
LEVELS = np.array([0.05, 0.5, 0.95])


class Walkers:
    def __init__(
        self,
        ridge: Ridge,
        free: Flags,
        log_density: Callable[[Floats], Floats],
        chains: int,
        rng: np.random.Generator,
        clock: Clock,
    ) -> None:
        """`log_density` takes the elements that `free` marks, as (walkers, elements)."""
        self._free = free
        self._ridge, self._log_density, self._chains, self._rng, self._clock = ridge, log_density, chains, rng, clock
        self.count, n = chains * math.ceil(WALKERS / chains), len(ridge.sizes)
        self._points, self._heights = np.zeros((self.count, n, n)), np.full(self.count, -np.inf)
        self._points[:] = ridge.to_row[:, :, 0] / ridge.units[:, :1]  # The fixed elements, and zeros.
        self._movable = np.flatnonzero(ridge.sizes > 1)
        # Pairs do most. Zeros in A can tie more rows together, and a single row crosses the ridge.
        shares = np.array([0.2, *0.4 ** np.arange(len(self._movable) - 1)])
        self._shares = shares / shares.sum()
        self.thin = FIRST_THIN
        self._recorded: list[Floats] = []

    def start(self) -> bool:
        """Returns whether any point with a density was found."""
        for step in range(MOST_START_STEPS):
            self._step(len(self._movable))
            if step >= START_STEPS and np.isfinite(self._heights).all():
                break
        if (found := np.flatnonzero(np.isfinite(self._heights))).size:
            sources = np.resize(found, self.count)
            self._points, self._heights = self._points[sources], self._heights[sources]
        return bool(found.size)

    def tune(self) -> bool:
        """Thin ever more, until the walkers soon forget where they were. Returns whether they do."""
        while True:
            self._record(TRIAL_DRAWS, "warmup")
            memory = _memory(np.array(self._recorded), self._free)
            if memory <= SHORT_MEMORY or self.thin == MOST_THIN:
                return memory <= LONGEST_MEMORY
            self.thin = min(math.ceil(self.thin * min(0.6 * memory, 4)), MOST_THIN)

    def sample(self, draws: int) -> None:
        self._record(math.ceil(draws * self._chains / self.count), "sampling")

    def chains(self, draws: int) -> Floats:
        """What was last recorded, even if it was cut short: (n, n, chains, at most `draws`)."""
        n = len(self._ridge.sizes)
        recorded = np.reshape(self._recorded, (-1, self.count, n, n)).transpose(2, 3, 1, 0)
        return np.ascontiguousarray(
            recorded.reshape(n, n, self._chains, recorded[0, 0].size // self._chains)[..., :draws]
        )

    def _record(self, draws: int, phase: str) -> None:
        recorded: list[Floats] = []
        for done in range(draws):
            fraction = done / draws if phase == "sampling" else math.sqrt(self.thin / MOST_THIN)
            self._clock.progress = Progress(phase, fraction)
            for rows in 1 + self._rng.choice(len(self._shares), self.thin, p=self._shares):
                self._step(rows)
            recorded.append(self._points.copy())
            self._recorded = recorded  # Until now, the last run was the better answer if time ran out.

    def _step(self, rows: int) -> None:
        ridge, rng = self._ridge, self._rng
        self._clock.grant()
        # The new rows come last, the most restricted of them first.
        chosen = sorted(rng.permutation(self._movable)[:rows].tolist(), key=ridge.sizes.__getitem__)
        others = [row for row in range(len(ridge.sizes)) if row not in chosen]
        order, kept, proposed = np.array(others + chosen), len(others), self._points.copy()
        back = log_proposal(ridge, self._points, order, kept, None)
        forth = log_proposal(ridge, proposed, order, kept, rng)
        heights = possible(self._log_density(proposed[:, self._free]))
        accepted = heights - self._heights + back - forth > -rng.standard_exponential(self.count)
        self._points[accepted], self._heights[accepted] = proposed[accepted], heights[accepted]
        self._clock.charge(1)


def _memory(recorded: Floats, free: Flags) -> float:
    """Draws for each independent one, from how much the walkers' shares of an event differ.

    The events are that an element lies below a quantile, and that det(A) is negative. One rarer than the lowest level
    is held to that level's error, so that a piece with next to no mass costs nothing.
    """
    elements = recorded[:, :, free]
    below = elements[..., None] < np.quantile(elements, LEVELS, axis=(0, 1)).T
    shares = np.column_stack(
        [below.mean(axis=0).reshape(recorded.shape[1], -1), (np.linalg.det(recorded) < 0).mean(axis=0)]
    )
    overall = np.clip(shares.mean(axis=0), LEVELS[0], LEVELS[-1])
    return float((len(recorded) * shares.var(axis=0, ddof=1) / (overall * (1 - overall))).max())

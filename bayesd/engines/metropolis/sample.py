"""Sample a target by Metropolis: tune, then keep thinned draws until they are good enough."""

from typing import Any, cast

import numba
import numpy as np

from bayesd.arrays import Floats
from bayesd.engines import basins
from bayesd.engines.clock import OutOfTime
from bayesd.engines.metropolis.tuning import Tuning, find_starts
from bayesd.engines.metropolis.walkers import Walkers, whole_groups
from bayesd.engines.moves.mixture import mixture_of
from bayesd.engines.moves.walk import walk
from bayesd.engines.replay import RUNAWAY, TOO_SOON, clock_for, where_stopped
from bayesd.engines.sample import FEWEST_DRAWS, FIRST_DRAWS, Judge, Run
from bayesd.engines.target import Target
from bayesd.errors import FitError
from bayesd.progress import Monitor, Progress
from bayesd.settings import Settings

BLOCK_DRAWS = 1000


def sample(
    target: Target,
    settings: Settings,
    judge: Judge,
    monitor: Monitor,
    deadline: float,
    max_draws: int,
    replay: dict[str, Any] | None = None,
) -> Run:
    """As `engines.sample.sample`, but no step looks at the gradient."""
    clock, rng = clock_for(monitor, deadline, replay), np.random.default_rng(settings.seed)
    clock.report(Progress("warmup", 0.0))
    walkers = Walkers(target, find_starts(target, whole_groups(settings.chains), rng), rng, clock)
    tuning = Tuning(walkers, settings.warmup)
    kept, problems = _Kept(tuning, settings.chains), list[str]()
    try:
        with np.errstate(all="ignore"):
            tuning.run()
            problems += kept.collect(judge, settings.draws, max_draws)
    except OutOfTime:
        if kept.count < FEWEST_DRAWS:
            if tuning.latest.shape[1] < FEWEST_DRAWS:
                raise FitError(TOO_SOON) from None
            kept.blocks = [tuning.latest[: settings.chains].transpose(2, 0, 1)]
            problems.append("Time ran out in warm-up, so the draws may be far off. Raise `settings.max_seconds`.")
        elif settings.draws:
            tuning.notes.append(f"Time ran out after {kept.count:,} of {settings.draws:,} draws a chain.")
    moves = "steps along learnt axes"
    if walkers.leap_share:
        moves += f" and independent proposals, of which {walkers.leap_acceptance:.0%} were accepted"
    notes = [*tuning.notes, f"Metropolis kept one draw in {tuning.thin:,}, moving by {moves}."]
    return Run(kept.points(), 0, problems, notes, clock.rounds, where_stopped(clock))


class _Kept:
    def __init__(self, tuning: Tuning, chains: int) -> None:
        self._tuning, self._chains = tuning, chains
        self.blocks: list[Floats] = []

    @property
    def count(self) -> int:
        return sum(block.shape[2] for block in self.blocks)

    def points(self) -> Floats:
        self.blocks = [np.ascontiguousarray(np.concatenate(self.blocks, axis=2))]
        return self.blocks[0]

    def collect(self, judge: Judge, draws: int | None, max_draws: int) -> list[str]:
        """Returns the problems that ended the run."""
        wanted, gaps = draws or min(FIRST_DRAWS, max_draws), list[float]()
        while True:
            self._extend(wanted)
            if self._tuning.ran_away:
                return [RUNAWAY]
            if draws or wanted == max_draws or judge(self.points(), bool(gaps)):
                return []
            gaps.append(basins.disagreement(self.points()))
            if len(gaps) >= 3 and gaps[-1] > max(0.1, 0.5 * gaps[-3]):
                return [
                    f"The chains came no closer in {wanted:,} draws each, so sampling stopped. If the posterior has"
                    " several modes, try `method: smc`. If it may be improper, try stronger priors."
                ]
            wanted = min(2 * wanted, max_draws)

    def _extend(self, wanted: int) -> None:
        walkers = self._tuning.walkers
        while left := wanted - self.count:
            walkers.clock.report(Progress("sampling", self.count / wanted))
            try:
                walkers.run(min(left, BLOCK_DRAWS), self._tuning.thin)
            finally:
                self.blocks.append(walkers.recorded[: self._chains].transpose(2, 0, 1))


def precompile() -> None:
    """Compile the native code of Metropolis, SMC, Laplace and ABC, or load it from the disk cache."""
    types: Any = numba.types
    number, whole = types.float64, types.int64
    vector, matrix, stack, wholes = number[::1], number[:, ::1], number[:, :, ::1], whole[::1]
    arguments = [
        (whole, whole, matrix, vector),
        (matrix, vector, vector, vector),
        (matrix, matrix, number),
        (matrix, stack, vector, number),
        (wholes, matrix, matrix, matrix),
        (wholes, stack, matrix),
        (whole, whole),
    ]
    cast(Any, walk).compile(tuple(map(types.Tuple, arguments)))
    mixture_of(np.ones(1), np.zeros((1, 1)), np.ones((1, 1, 1))).log_density(np.zeros((1, 1)))

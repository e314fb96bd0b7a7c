"""Sample a target: warm up, keep draws, start afresh on divergences, and go on until the draws are good enough."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from bayesd.arrays import Floats
from bayesd.engines import basins, transition
from bayesd.engines.chains import NEVER, NUTS, Chains
from bayesd.engines.clock import Clock, OutOfTime
from bayesd.engines.native import machine
from bayesd.engines.native.state import MAX_DEPTH
from bayesd.engines.target import Target
from bayesd.engines.warmup import Warmup
from bayesd.errors import FitError
from bayesd.progress import Monitor, Progress
from bayesd.settings import Settings

Judge = Callable[[Floats, bool], bool]

FIRST_DRAWS = 1000
FEWEST_DRAWS = 4
BLOCK_VALUES = 2**18  # Draws are made and mapped back in blocks of about this many numbers, which fit in cache.
RUNAWAY_DEPTH = 4  # Long trees would be wasted on a fit that is already lost.
RETRY_ACCEPTS = (0.9, 0.96, 0.99)


class Run(NamedTuple):
    points: Floats  # (dimension, chains, draws), in the target's coordinates as they are at the end.
    divergences: int  # Among the kept draws.
    problems: list[str]  # Each makes the fit unreliable.
    notes: list[str]
    gradient_calls: int
    recipe: dict[str, Any]  # All that the seed does not determine: the judge's verdicts, and where time ran out.


def sample(
    target: Target,
    settings: Settings,
    judge: Judge,
    monitor: Monitor,
    deadline: float,
    max_draws: int,
    replay: dict[str, Any] | None = None,
) -> Run:
    """Draw from `target`, stopping by `deadline` on the monotonic clock.

    Unless `settings.draws` is given, the draws double up to `max_draws` until `judge(points, margin)` accepts them.
    Given the recipe of an earlier run and a target as that run found it, `replay` repeats its draws, whatever the time.
    """
    verdicts: list[bool] = []

    def recorded_judge(points: Floats, margin: bool) -> bool:
        verdicts.append(bool(judge(points, margin) if replay is None else replay["verdicts"][len(verdicts)]))
        return verdicts[-1]

    clock = Clock(monitor, deadline) if replay is None else Clock(monitor, math.inf, replay["stopped_at"])
    rng = np.random.default_rng(settings.seed)
    chains = Chains(target, settings.chains, rng, clock)
    warmup = Warmup(chains, rng, settings.warmup, settings.target_accept)
    kept = KeptDraws(warmup, settings)
    try:
        with np.errstate(all="ignore"):
            clock.report(Progress("warmup", 0.0))
            warmup.run()
            kept.collect(recorded_judge, max_draws)
    except OutOfTime:
        kept.salvage()
    notes = warmup.notes + ([] if warmup.transition == NUTS else [transition.describe(warmup.transition)])
    recipe = {"verdicts": verdicts, "stopped_at": clock.rounds if clock.expired else None}
    return Run(kept.points, kept.divergences, kept.problems, notes, chains.gradient_calls, recipe)


def precompile() -> None:
    """Compile every native entry point, or load it from the disk cache."""
    types: Any = numba.types
    matrix = types.float64[:, ::1]
    arrays = types.Tuple((matrix, matrix, types.float64[::1]))
    entries: list[tuple[Any, tuple[Any, ...]]] = [
        (machine.begin, (types.int64,)),
        (machine.advance, (types.int64, types.int64)),
        (machine.export, (types.int64, types.int64, types.float64[:, :, ::1], types.int64)),
        (machine.evaluate_rows, (types.int64, types.int64, arrays, arrays)),
    ]
    for function, signature in entries:
        function.compile(signature)


class KeptDraws:
    """The draws after warm-up, and what is wrong with them."""

    def __init__(self, warmup: Warmup, settings: Settings) -> None:
        self.warmup, self.chains, self.settings = warmup, warmup.chains, settings
        self.problems: list[str] = []
        self.count = self.divergences = 0
        self._room = np.empty((self.chains.dimension, settings.chains, 0))
        self._retries = [accept for accept in RETRY_ACCEPTS if settings.target_accept is None]

    @property
    def points(self) -> Floats:
        return np.ascontiguousarray(self._room[:, :, : self.count])

    def collect(self, judge: Judge, max_draws: int) -> None:
        wanted = self.settings.draws or max(min(FIRST_DRAWS, max_draws), FEWEST_DRAWS)
        if self.warmup.ran_away:
            self.problems.append(
                "The chains ran off towards infinity, so the posterior is probably improper. Give every parameter "
                "that the data do not determine a proper prior."
            )
            self._retries.clear()
        disagreements: list[float] = []
        while True:
            while not self._extend(wanted):
                self._start_afresh()
            if self.problems or (self.settings.draws is None and judge(self.points, bool(disagreements))):
                return
            if self.settings.draws is not None or wanted + FEWEST_DRAWS > max_draws:
                break
            disagreements.append(basins.disagreement(self.points))
            if len(disagreements) >= 3 and disagreements[-1] > max(0.1, 0.5 * disagreements[-3]):
                self.problems.append(
                    f"Sampling stopped at {wanted:,} draws a chain because more draws were not bringing the chains "
                    "together. The posterior may have several modes or be improper: try stronger priors."
                )
                break
            if self.divergences and len(disagreements) >= 3:  # No number of draws would make this fit reliable.
                break
            wanted = min(2 * wanted, max_draws)
        if self.warmup.apart and basins.disagreement(self.points) > 1:
            self.problems.append(
                "The chains settled in separate regions of comparable density and did not cross between them, so the "
                "draws do not show how much weight each mode has. Constrain the model to one mode."
            )

    def salvage(self) -> None:
        """Make the best of the draws at hand when time has run out."""
        if self.count >= FEWEST_DRAWS:
            if self.settings.draws is not None:
                self.warmup.notes.append(f"Time ran out after {self.count:,} of {self.settings.draws:,} draws a chain.")
            return
        recent = self.warmup.recent[: self.settings.chains]
        if recent.shape[1] < FEWEST_DRAWS:
            raise FitError("Time ran out before there were any draws. Raise `settings.max_seconds`.")
        self._room, self.count, self.divergences = recent.transpose(2, 0, 1), recent.shape[1], 0
        self.problems.append(
            "Time ran out during warm-up, so these are warm-up draws and may be far from the posterior. "
            "Raise `settings.max_seconds`."
        )

    def _extend(self, wanted: int) -> bool:
        """Draw until there are `wanted` a chain. Returns false at a divergence that calls for a fresh start."""
        chains, warmup = self.chains, self.warmup
        if self._room.shape[2] != wanted:
            before, self._room = self._room, np.empty((*self._room.shape[:2], wanted))
            self._room[:, :, : self.count] = before[:, :, : self.count]
        block = max(BLOCK_VALUES // (chains.count * chains.dimension) // 8, 8) * 8
        depth = RUNAWAY_DEPTH if warmup.ran_away else MAX_DEPTH
        limit = 1 if self._retries else NEVER
        chains.clock.report(Progress("sampling", self.count / wanted))
        positions, diverged = warmup.start(), False
        while (left := wanted - self.count) and not diverged:
            try:
                chains.draw(positions, left if left < block + FEWEST_DRAWS else block, warmup.transition, depth, limit)
            finally:
                self.count += chains.export(self._room, self.count)
                self.divergences += int(chains.records["divergences"][: self.settings.chains].sum())
            diverged = chains.records["divergences"].sum() >= limit
            positions = chains.drawn() if chains.drawn().size else positions
            chains.clock.progress = Progress("sampling", self.count / wanted)
        if positions.shape[1] >= FEWEST_DRAWS:
            warmup.recent = warmup.metric.points(positions[:, -32:])
        return not diverged

    def _start_afresh(self) -> None:
        warmup = self.warmup
        self.count = self.divergences = 0
        warmup.target_accept = self._retries.pop(0)
        warmup.steps *= 0.7
        if self.chains.target.tunable:
            warmup.retune()
        warmup.window(50)
        warmup.finish(trials=1)
        warmup.notes.append(
            f"A trajectory diverged, so the sampler was tuned again with a target acceptance of "
            f"{warmup.target_accept} and the kept draws were started afresh."
        )

"""The draws after warm-up: how many to make, when to start them afresh, and what is wrong with them."""

from collections.abc import Callable

import numpy as np

from bayesd.arrays import Floats
from bayesd.engines import basins, transition
from bayesd.engines.chains import NEVER, NUTS
from bayesd.engines.native.state import JOURNAL, MAX_DEPTH
from bayesd.engines.replay import RUNAWAY, TOO_SOON
from bayesd.engines.warmup import Warmup
from bayesd.errors import FitError
from bayesd.progress import Progress
from bayesd.settings import Settings

Judge = Callable[[Floats, bool], bool]

FIRST_DRAWS = 1000
FEWEST_DRAWS = 4
BLOCK_VALUES = 2**18  # Draws are made and mapped back in blocks of about this many numbers, which fit in cache.
RUNAWAY_DEPTH = 4  # Long trees would be wasted on a fit that is already lost.
RETRY_ACCEPTS = (0.9, 0.96, 0.99, 0.997, 0.999)
HASTY_RETRIES = 3  # These come at the first divergence. The dearer ones come only after a run in which few diverged,
RARE = 0.002  # since a wall or a jump makes many, and no step cures those.
SEPARATE = (
    "The chains settled in separate regions of comparable density and did not cross between them, so the draws do not"
    " show how much weight each mode has."
)


class KeptDraws:
    """The draws after warm-up, and what is wrong with them."""

    def __init__(self, warmup: Warmup, settings: Settings) -> None:
        self.warmup, self.chains, self.settings = warmup, warmup.chains, settings
        self.problems: list[str] = []
        self.count = self.divergences = self.restarts = self._wanted = 0
        self._room = np.empty((self.chains.dimension, settings.chains, 0))
        self._journals: list[Floats] = []

    @property
    def points(self) -> Floats:
        return np.ascontiguousarray(self._room[:, :, : self.count])

    @property
    def journal(self) -> dict[str, Floats]:
        """Nothing, if the draws were salvaged from warm-up."""
        return dict(zip(JOURNAL, np.concatenate(self._journals, axis=2), strict=True)) if self._journals else {}

    @property
    def notes(self) -> list[str]:
        notes = list(self.warmup.notes)
        if self.restarts:
            times = ("once", "twice", "three times", "four times", "five times")[self.restarts - 1]
            notes.append(
                f"Trajectories diverged, so the sampler was retuned and the kept draws started afresh, {times}. "
                f"The target acceptance is now {self.warmup.target_accept}."
            )
        return notes + ([] if self.warmup.transition == NUTS else [transition.describe(self.warmup.transition)])

    def collect(self, judge: Judge, max_draws: int) -> None:
        self._wanted = self.settings.draws or max(min(FIRST_DRAWS, max_draws), FEWEST_DRAWS)
        disagreements: list[float] = []
        while True:
            while not self._extend(self._wanted):
                self._start_afresh()
            if self.warmup.ran_away:
                self.problems.append(RUNAWAY)
                return
            if self.settings.draws is not None:
                # Only a judge knows whether the regions are labellings of one mode. If not, R-hat will say so.
                self.warmup.notes += self._separation()
                return
            if judge(self.points, bool(disagreements)):
                return
            disagreements.append(basins.disagreement(self.points))
            if self._hopeless(disagreements) or self._wanted + FEWEST_DRAWS > max_draws:
                self.problems += self._separation()
                return
            self._wanted = min(2 * self._wanted, max_draws)
            if self.warmup.transition != NUTS:  # The flights may be what is slow.
                self.warmup.transition = self.warmup.transition._replace(tree_period=2)

    def salvage(self) -> None:
        """Make the best of the draws at hand when time has run out."""
        advice = "Raise `settings.max_seconds`."
        if self.count >= FEWEST_DRAWS:
            self.problems.append(f"Time ran out after {self.count:,} of {self._wanted:,} draws a chain. {advice}")
            return
        recent = self.warmup.recent[: self.settings.chains]
        if recent.shape[1] < FEWEST_DRAWS:
            raise FitError(TOO_SOON)
        self._room, self.count, self.divergences = recent.transpose(2, 0, 1), recent.shape[1], 0
        self._journals.clear()
        self.problems.append(f"Time ran out during warm-up, so these draws may be far from the posterior. {advice}")

    def _hopeless(self, disagreements: list[float]) -> bool:
        """Whether no number of draws would do. Among chains that mix, two doublings quarter the disagreement."""
        if len(disagreements) < 3:
            return False
        if disagreements[-1] > max(0.1, 0.5 * disagreements[-3]):
            self.problems.append(
                f"Sampling stopped at {self.count:,} draws a chain because more draws were not bringing the chains "
                "together. The posterior may have several modes or be improper: try stronger priors."
            )
            return True
        return self.divergences > 0

    def _separation(self) -> list[str]:
        return [SEPARATE] if self.warmup.apart and basins.disagreement(self.points) > 1 else []

    def _extend(self, wanted: int) -> bool:
        """Draw until there are `wanted` a chain. Returns false at a divergence that calls for a fresh start."""
        chains, warmup = self.chains, self.warmup
        if self._room.shape[2] != wanted:
            before, self._room = self._room, np.empty((*self._room.shape[:2], wanted))
            self._room[:, :, : self.count] = before[:, :, : self.count]
        block = max(BLOCK_VALUES // (chains.count * chains.dimension) // 8, 8) * 8
        depth = RUNAWAY_DEPTH if warmup.ran_away else MAX_DEPTH
        may_restart = self.settings.target_accept is None and self.restarts < len(RETRY_ACCEPTS) and not warmup.ran_away
        limit = 1 if may_restart and self.restarts < HASTY_RETRIES else NEVER
        chains.clock.report(Progress("sampling", self.count / wanted))
        positions, diverged = warmup.start(), False
        while (left := wanted - self.count) and not diverged:
            try:
                chains.draw(positions, left if left < block + FEWEST_DRAWS else block, warmup.transition, depth, limit)
            finally:
                self.count += (made := chains.export(self._room, self.count))
                self._journals.append(chains.journal(made)[:, : self.settings.chains])
                self.divergences += int(chains.records["divergences"][: self.settings.chains].sum())
            diverged = chains.records["divergences"].sum() >= limit
            positions = chains.drawn() if chains.drawn().size else positions
            chains.clock.progress = Progress("sampling", self.count / wanted)
        if positions.shape[1] >= FEWEST_DRAWS:
            warmup.recent = warmup.metric.points(positions[:, -32:])
        return not (diverged or (may_restart and 0 < self.divergences <= RARE * wanted * self.settings.chains))

    def _start_afresh(self) -> None:
        warmup = self.warmup
        self.count = self.divergences = 0
        self._journals.clear()
        warmup.target_accept = RETRY_ACCEPTS[self.restarts]
        self.restarts += 1
        warmup.steps *= 0.7
        if self.chains.target.tunable:
            warmup.retune()
        warmup.window(50)
        warmup.finish(trials=1)

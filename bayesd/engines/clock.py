"""The only place where the sampler meets wall time: slices, progress and the deadline."""

import time

from bayesd.progress import Monitor, Progress

SLICE_SECONDS = 0.02


class OutOfTime(Exception):
    """The deadline has passed. It never leaves the sampler."""


class Clock:
    """Hands out work in rounds of gradient calls, and counts them so that a replay can stop at the same one."""

    def __init__(self, monitor: Monitor, deadline: float, stop_at: int | None = None) -> None:
        self.monitor, self.deadline, self.stop_at = monitor, deadline, stop_at
        self.progress = Progress("warmup", 0.0)
        self.rounds = 0
        self.expired = False
        self._slice = 1
        self._began = self._reported = time.monotonic()

    def grant(self) -> int:
        """How many rounds to do next."""
        self._began = time.monotonic()
        if self._began >= self.deadline or self.rounds == self.stop_at:
            self.expired = True
            raise OutOfTime
        if self._began - self._reported > SLICE_SECONDS / 2:
            self.report(self.progress)
        return self._slice if self.stop_at is None else min(self._slice, self.stop_at - self.rounds)

    def charge(self, rounds: int) -> None:
        """Count the rounds just done, and size the next slice by how long they took."""
        self.rounds += rounds
        affordable = rounds * SLICE_SECONDS / max(time.monotonic() - self._began, 1e-7)
        # Growth is limited because a round far from the posterior may be cheaper than one inside it.
        self._slice = max(1, int(min(affordable, 16 * self._slice)))

    def report(self, progress: Progress) -> None:
        self.progress = progress
        self.monitor(progress)
        self._began = self._reported = time.monotonic()

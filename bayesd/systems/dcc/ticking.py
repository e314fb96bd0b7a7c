"""Keeping a monitor informed from inside loops whose steps take microseconds."""

import math
import time

from bayesd.engines.clock import SLICE_SECONDS
from bayesd.errors import FitError
from bayesd.ir.evaluate import Tick
from bayesd.progress import Monitor, Progress


def ticker(monitor: Monitor, phase: str, deadline: float = math.inf) -> Tick:
    due = 0.0

    def tick() -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            if now >= deadline:
                raise FitError("Time ran out before the likelihood was maximised. Raise `settings.max_seconds`.")
            due = now + SLICE_SECONDS
            monitor(Progress(phase, 0.0))

    return tick

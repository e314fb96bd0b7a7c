"""For engines whose every decision follows from the seed, so that only the deadline need be recorded."""

import math
from typing import Any

from bayesd.engines.clock import Clock
from bayesd.progress import Monitor

TOO_SOON = "Time ran out before there were any draws. Raise `settings.max_seconds`."
RUNAWAY = (
    "The draws kept spreading towards infinity, so the posterior is probably improper. Give a proper prior to every"
    " parameter that the data leave open."
)


def clock_for(monitor: Monitor, deadline: float, replay: dict[str, Any] | None) -> Clock:
    return Clock(monitor, deadline) if replay is None else Clock(monitor, math.inf, replay["stopped_at"])


def where_stopped(clock: Clock) -> dict[str, Any]:
    return {"stopped_at": clock.rounds if clock.expired else None}

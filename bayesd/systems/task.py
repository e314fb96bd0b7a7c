"""One run of a system's fit: its settings, its time, and the shared engines."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesd.arrays import Floats
from bayesd.language.data import Data
from bayesd.programs import fitting
from bayesd.programs.posterior import ProgramPosterior
from bayesd.progress import Monitor, unwatched
from bayesd.settings import Settings
from bayesd.sources import Source

LEAST_SECONDS = 1e-3
STREAMS = 202  # Apart from those of the engines.


@dataclass
class Task:
    settings: Settings  # With a seed.
    deadline: float  # On the monotonic clock.
    monitor: Monitor = unwatched
    replay: dict[str, Any] | None = None  # The `recipe` of an earlier fit, whose `state` says how far it ran.
    idle_cores: Callable[[], int] = lambda: 0
    programs: list[dict[str, Any]] = field(default_factory=list)  # The recipe of each that was sampled.
    compile_s: float = 0.0
    sampler: Mapping[str, Floats] = field(default_factory=dict)  # Of the last run of NUTS.

    def rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed or 0, STREAMS, stream])

    def sample(self, code: str, data: Data, **settings: Any) -> ProgramPosterior:
        """Fit a program in the time that is left, with the user's settings but for those given."""
        left = max(self.deadline - time.monotonic(), LEAST_SECONDS)
        own = self.settings.model_copy(update={"max_seconds": left} | settings)
        replay = self.replay["programs"][len(self.programs)] if self.replay else None
        posterior = fitting.fit(Source(code, data), own, self.monitor, replay, self.idle_cores)
        self.programs.append(posterior.recipe)
        self.sampler = posterior.sampler
        self.compile_s += posterior.report.compile_s
        return posterior

"""Drawing from a target with the shared engines, and integrating it."""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayesd.analysis.bridge import Estimate, bridge
from bayesd.analysis.summary import measure
from bayesd.analysis.verdict import diagnose
from bayesd.arrays import Floats
from bayesd.engines import sample as nuts
from bayesd.engines.metropolis import sample as metropolis
from bayesd.progress import Monitor, Progress
from bayesd.schemas.results import Diagnostics
from bayesd.settings import Settings
from bayesd.systems.dcc.target import DccTarget
from bayesd.systems.dcc.ticking import ticker
from bayesd.systems.task import Task

PRIOR_DRAWS = 4000  # For each chain. They cost little, and their error should not count beside the posterior's.


class Sampled(NamedTuple):
    values: Floats  # (sampled, chains, draws)
    diagnostics: Diagnostics
    run: nuts.Run


def sample(
    target: DccTarget, method: str, names: list[str], task: Task, max_draws: int, replay: dict[str, Any] | None
) -> Sampled:
    def monitor(progress: Progress) -> None:
        target.check()
        task.monitor(progress)

    def judged(points: Floats, divergences: int, problems: list[str], margin: bool) -> tuple[Floats, Diagnostics]:
        values = target.values(points.reshape(len(points), -1), ticker(monitor, "sampling")).reshape(points.shape)
        statistics = measure(values, np.zeros(len(values), np.bool_), monitor=monitor)
        return values, diagnose(names.__getitem__, statistics, divergences, problems, margin)

    def judge(points: Floats, margin: bool) -> bool:
        return judged(points, 0, [], margin)[1].reliable

    engine = metropolis if method == "metropolis" else nuts
    run = engine.sample(target, task.settings, judge, monitor, task.deadline, max_draws, replay)
    target.check()
    task.sampler = run.journal
    return Sampled(*judged(run.points, run.divergences, run.problems, False), run)


def log_evidence(
    target: DccTarget, points: Floats, prior: DccTarget | None, settings: Settings, monitor: Monitor
) -> Estimate:
    """The area under `target`, whose draws are `points`, over that under the `prior` of the coupled parameters."""
    rng, deadline = np.random.default_rng([settings.seed or 0, 0xDCC]), time.monotonic() + settings.max_seconds
    draws = target.coordinates(points.reshape(len(points), -1), ticker(monitor, "summarising"))
    whole = bridge(lambda x: target.evaluate(x)[0], draws.reshape(-1, *points.shape[1:]), rng, monitor, deadline)
    if prior is None or whole.log_evidence is None or whole.error is None:
        return whole
    own = Settings(seed=settings.seed, draws=PRIOR_DRAWS)
    run = nuts.sample(prior, own, lambda *_: True, monitor, deadline, PRIOR_DRAWS)
    area = bridge(lambda x: prior.evaluate(x)[0], run.points, rng, monitor, deadline)
    doubts = [f"In normalising the prior: {doubt}" for doubt in (*run.problems, *area.notes)]
    if area.log_evidence is None or area.error is None:
        return replace(area, notes=doubts)
    error = math.hypot(whole.error, area.error)
    return Estimate(whole.log_evidence - area.log_evidence, error, whole.reliable and not doubts, whole.notes + doubts)

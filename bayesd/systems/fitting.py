"""A system -> a posterior."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from bayesd.arrays import Floats
from bayesd.progress import Monitor, Progress
from bayesd.schemas.results import FitReport, ModelReport
from bayesd.settings import Settings
from bayesd.systems.posterior import SystemPosterior
from bayesd.systems.system import System
from bayesd.systems.task import Task


def _task(system: System, settings: Settings) -> Task:
    return Task(settings.seeded(system.kind, system.data), time.monotonic() + settings.max_seconds)


def _roles(system: System) -> dict[str, Any]:
    return {"parameters": system.shown, "observed": system.observed, "predicted": []}


def check(system: System, settings: Settings) -> ModelReport:
    method = system.check(_task(system, settings))
    return ModelReport(
        **_roles(system),
        method=method,
        notes=system.notes,
        code=system.code,
        improper_priors=list(system.improper_priors()),
    )


def fit(
    system: System, settings: Settings, monitor: Monitor, replay: dict[str, Any] | None, idle_cores: Callable[[], int]
) -> SystemPosterior:
    started, task = time.monotonic(), _task(system, settings)
    task.monitor, task.replay, task.idle_cores = monitor, replay, idle_cores
    monitor(Progress("checking", 0.0))
    fitted = system.fit(task)
    seconds = time.monotonic() - started
    monitor(Progress("summarising", 1.0))
    recipe = {
        "method": fitted.method,
        "seed": task.settings.seed,
        "reliable": fitted.diagnostics.reliable,
        "programs": task.programs,
        "state": fitted.state,
        "stored": [[name, list(draws.shape[:-2])] for name, draws in fitted.draws.items()],
    }
    rows = [draws.reshape(-1, *draws.shape[-2:]) for draws in fitted.draws.values()]
    posterior = restore(system, settings, np.concatenate(rows, dtype=np.float64), recipe)
    posterior.sampler = {name: own for name, own in task.sampler.items() if own.shape == posterior.values.shape[1:]}
    first, complete = posterior.first_elements()
    compile_s = min(task.compile_s, seconds)
    posterior.report = FitReport(
        **_roles(system),
        method=fitted.method,
        notes=system.notes + fitted.notes,
        diagnostics=fitted.diagnostics,
        summary=posterior.rows_of(first),
        summary_complete=complete,
        plots=posterior.plots,
        details=fitted.details,
        compile_s=compile_s,
        sample_s=seconds - compile_s,
    )
    return posterior


def restore(system: System, settings: Settings, values: Floats, recipe: dict[str, Any]) -> SystemPosterior:
    return SystemPosterior(system, settings.model_copy(update={"seed": recipe["seed"]}), values, recipe)

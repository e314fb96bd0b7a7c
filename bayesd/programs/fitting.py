"""A program and its data -> a posterior."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from bayesd.arrays import Floats
from bayesd.compiled import CompiledModel
from bayesd.elements import Layout
from bayesd.language.build import build_model
from bayesd.language.data import Data
from bayesd.language.model import Model
from bayesd.methods.choice import choose
from bayesd.methods.job import Job, Method, Outcome, most_draws
from bayesd.methods.simulation import simulate_rest
from bayesd.methods.simulator import build_simulated_model
from bayesd.programs.posterior import ProgramPosterior
from bayesd.progress import Monitor, Progress, unwatched
from bayesd.propriety.posterior import improper_posterior
from bayesd.propriety.priors import propriety
from bayesd.schemas.results import FitReport, ModelReport
from bayesd.settings import Settings
from bayesd.sources import Source

DEFAULTS = Settings()


def compile_target(code: str, data: Data) -> CompiledModel:
    """The log density and gradient of a program, as the engines see them."""
    return CompiledModel(build_model(code, data))


def _build(source: Source, settings: Settings) -> Model:
    if settings.method == "abc":
        return build_simulated_model(source.code, source.data, settings.abc)
    return build_model(source.code, source.data, settings.prior_only)


def make_job(
    source: Source,
    settings: Settings = DEFAULTS,
    monitor: Monitor = unwatched,
    replay: dict[str, Any] | None = None,
    idle_cores: Callable[[], int] = lambda: 0,
) -> Job:
    deadline = time.monotonic() + settings.max_seconds
    monitor(Progress("checking", 0.0))
    model = _build(source, settings)
    most_draws(model, settings)
    given = [variable.given.values for variable in model.variables.values() if variable.given]
    settings = settings.seeded(source.code, given)
    monitor(Progress("compiling", 0.0))
    return Job(model, Layout(model), settings, monitor, deadline, replay and replay["engine"], idle_cores)


def _roles(model: Model) -> dict[str, Any]:
    return {"parameters": model.parameters, "observed": model.observed, "predicted": model.predicted}


def check(source: Source, settings: Settings = DEFAULTS) -> ModelReport:
    """Find whatever faults can be found without sampling."""
    job = make_job(source, settings)
    method = choose(job)
    method.check()
    return ModelReport(
        **_roles(job.model),
        method=method.name,
        notes=source.notes + method.notes,
        details=source.details,
        code=source.code,
        improper_priors=job.model.improper_priors,
        propriety=propriety(job.model),
    )


def fit(
    source: Source,
    settings: Settings = DEFAULTS,
    monitor: Monitor = unwatched,
    replay: dict[str, Any] | None = None,
    idle_cores: Callable[[], int] = lambda: 0,
) -> ProgramPosterior:
    """Given an earlier posterior's `recipe`, `replay` repeats its draws."""
    started = time.monotonic()
    job = make_job(source, settings, monitor, replay, idle_cores)
    method = choose(job)
    if replay and method.name != replay["method"]:  # An earlier release chose otherwise, so its recipe is of no use.
        job = replace(job, replay=None)
        method = choose(job)
    return run(source, job, method, time.monotonic() - started)


def run(source: Source, job: Job, method: Method, compile_s: float = 0.0) -> ProgramPosterior:
    outcome = method.run()
    job.monitor(Progress("summarising", 1.0))
    simulate_rest(job, outcome.values)
    problems = outcome.diagnostics.problems + _impropriety(job, outcome)
    recipe = {"method": method.name, "engine": outcome.recipe, "seed": job.settings.seed, "reliable": not problems}
    posterior = ProgramPosterior(source, job.model, job.settings, outcome.values, recipe, job.layout)
    posterior.sampler = outcome.sampler
    first, complete = posterior.first_elements()
    posterior.report = FitReport(
        **_roles(job.model),
        method=method.name,
        notes=source.notes + method.notes + outcome.notes,
        diagnostics=outcome.diagnostics.model_copy(update={"reliable": not problems, "problems": problems}),
        summary=posterior.rows_of(first, outcome.statistics),
        summary_complete=complete,
        plots=posterior.plots,
        details=source.details,
        compile_s=compile_s,
        sample_s=outcome.seconds,
    )
    return posterior


def _impropriety(job: Job, outcome: Outcome) -> list[str]:
    values = outcome.values
    draws = job.layout.unpack(values.reshape(len(values), values.shape[1] * values.shape[2]))
    return improper_posterior(job.model, draws, job.monitor, outcome.compiled) + [
        f"`{name}` has an improper prior and no observation depends on it, so its posterior is improper."
        " Give it a proper prior."
        for name in job.model.uninformed_improper
    ]


def restore(source: Source, settings: Settings, values: Floats, recipe: dict[str, Any]) -> ProgramPosterior:
    """A posterior from its stored `values` and `recipe`, without sampling."""
    built = _build(source, settings)
    return ProgramPosterior(source, built, settings, values, recipe, Layout(built))

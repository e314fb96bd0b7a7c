"""A model and its data -> a posterior."""

import hashlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from bayesd import native
from bayesd.analysis import summary
from bayesd.answers import loo
from bayesd.arrays import Floats
from bayesd.compiled import CompiledModel
from bayesd.discrete import elimination
from bayesd.elements import Layout
from bayesd.engines import sample
from bayesd.engines.gibbs import sample as gibbs_sample
from bayesd.engines.metropolis import sample as metropolis_sample
from bayesd.language.build import build_model
from bayesd.language.data import Data
from bayesd.language.model import Model
from bayesd.methods.choice import choose
from bayesd.methods.job import Job, Method, Outcome, most_draws
from bayesd.methods.simulation import simulate_rest
from bayesd.methods.simulator import build_simulated_model
from bayesd.posterior import SUMMARY_ROWS, Posterior
from bayesd.progress import Monitor, Progress, unwatched
from bayesd.propriety.posterior import improper_posterior
from bayesd.propriety.priors import propriety
from bayesd.requests import AnyModel, lower
from bayesd.schemas.results import FitReport, ModelReport
from bayesd.settings import Settings
from bayesd.sources import Source

DEFAULTS = Settings()
Written = str | AnyModel | Source  # A program, a request for any kind of model, or what a front end made of one.


def compile_target(code: str, data: Data) -> CompiledModel:
    """The log density and gradient of a program, as the engines see them."""
    return CompiledModel(build_model(code, data))


def _source(model: Written, data: Data) -> Source:
    if isinstance(model, Source):
        return model
    return Source(model, data) if isinstance(model, str) else lower(model, data)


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
    if settings.seed is None:
        seed = int.from_bytes(hashlib.sha256(source.code.encode()).digest()[:7])
        settings = settings.model_copy(update={"seed": seed})
    monitor(Progress("compiling", 0.0))
    return Job(model, Layout(model), settings, monitor, deadline, replay and replay["engine"], idle_cores)


def _roles(model: Model) -> dict[str, Any]:
    return {"parameters": model.parameters, "observed": model.observed, "predicted": model.predicted}


def check(model: Written, data: Data, settings: Settings = DEFAULTS) -> ModelReport:
    """Find whatever faults can be found without sampling."""
    source = _source(model, data)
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
    model: Written,
    data: Data,
    settings: Settings = DEFAULTS,
    monitor: Monitor = unwatched,
    replay: dict[str, Any] | None = None,
    idle_cores: Callable[[], int] = lambda: 0,
) -> Posterior:
    """Given an earlier posterior's `recipe`, `replay` repeats its draws."""
    started, source = time.monotonic(), _source(model, data)
    job = make_job(source, settings, monitor, replay, idle_cores)
    method = choose(job)
    return run(source, job, method, time.monotonic() - started)


def run(source: Source, job: Job, method: Method, compile_s: float = 0.0) -> Posterior:
    outcome = method.run()
    job.monitor(Progress("summarising", 1.0))
    simulate_rest(job, outcome.values)
    problems = outcome.diagnostics.problems + _impropriety(job, outcome)
    recipe = {"method": method.name, "engine": outcome.recipe, "seed": job.settings.seed, "reliable": not problems}
    posterior = Posterior(source, job.model, job.settings, outcome.values, recipe, job.layout)
    posterior.report = FitReport(
        **_roles(job.model),
        method=method.name,
        notes=source.notes + method.notes + outcome.notes,
        diagnostics=outcome.diagnostics.model_copy(update={"reliable": not problems, "problems": problems}),
        summary=posterior.first_rows(outcome.statistics),
        summary_complete=sum(part.offsets.size for part in job.layout.select(source.shown)) <= SUMMARY_ROWS,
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


def restore(model: Written, data: Data, settings: Settings, values: Floats, recipe: dict[str, Any]) -> Posterior:
    """A posterior from its stored `values` and `recipe`, without sampling."""
    source = _source(model, data)
    built = _build(source, settings)
    return Posterior(source, built, settings, values, recipe, Layout(built))


def warm_up() -> None:
    """Compile or load all native code that does not depend on the model, so that the first fit does not wait."""
    for part in (native, sample, summary, metropolis_sample, gibbs_sample, elimination, loo):
        part.precompile()
    code = "y ~ normal(a[g], s); a[1:2] ~ normal(0, t); s ~ gamma(2, 1); t ~ gamma(2, 1)"
    fit(code, {"y": np.cos(np.arange(40)), "g": 1 + np.arange(40) % 2}, Settings(draws=50))

"""A model of any kind and its data -> a posterior."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from bayesd import frames, native
from bayesd.analysis import summary
from bayesd.answers import loo
from bayesd.arrays import Floats
from bayesd.discrete import elimination
from bayesd.engines import sample
from bayesd.engines.gibbs import sample as gibbs_sample
from bayesd.engines.metropolis import sample as metropolis_sample
from bayesd.errors import InputError
from bayesd.language.data import Data
from bayesd.posterior import Posterior
from bayesd.programs import fitting as programs
from bayesd.programs.fitting import DEFAULTS
from bayesd.progress import Monitor, unwatched
from bayesd.requests import AnyModel, Program, lower
from bayesd.schemas.results import ModelReport
from bayesd.schemas.validation import validation_fault
from bayesd.settings import Settings
from bayesd.sources import Source
from bayesd.systems import fitting as systems
from bayesd.systems.system import System

# A program, a request for any kind of model, that request as JSON, or what a front end made of one and its data.
Written = str | AnyModel | Mapping[str, Any] | Source | System


class _Request(BaseModel):
    model: AnyModel = Program(kind="program", code="")
    settings: Settings = DEFAULTS


def _read(**fields: Any) -> _Request:
    """Records pass through; JSON gets the checks and the messages of a request."""
    try:
        return _Request.model_validate(fields)
    except ValidationError as error:
        fault = validation_fault(error.errors()[0])
        raise InputError(fault.message, field=fault.field) from None


def _lowered(model: Written, data: Data) -> Source | System:
    if isinstance(model, Source | System):
        return model
    request = _read(model={"kind": "program", "code": model} if isinstance(model, str) else model).model
    if not isinstance(data, list | tuple):
        plain = frames.Plain(data, only_foreign=True)
        data = plain.values
        if plain.levels:
            request = _read(model=plain.declare_levels(request.model_dump())).model
    return lower(request, data)


def check(model: Written, data: Data = (), settings: Settings | Mapping[str, Any] = DEFAULTS) -> ModelReport:
    """Find whatever faults can be found without sampling."""
    settings, found = _read(settings=settings).settings, _lowered(model, data)
    return programs.check(found, settings) if isinstance(found, Source) else systems.check(found, settings)


def fit(
    model: Written,
    data: Data = (),
    settings: Settings | Mapping[str, Any] = DEFAULTS,
    monitor: Monitor = unwatched,
    replay: dict[str, Any] | None = None,
    idle_cores: Callable[[], int] = lambda: 0,
) -> Posterior:
    """Given an earlier posterior's `recipe`, `replay` repeats its draws."""
    settings = _read(settings=settings).settings
    if replay and settings.seed is None:
        settings = settings.model_copy(update={"seed": replay["seed"]})
    if isinstance(found := _lowered(model, data), Source):
        return programs.fit(found, settings, monitor, replay, idle_cores)
    return systems.fit(found, settings, monitor, replay, idle_cores)


def restore(model: Written, data: Data, settings: Settings, values: Floats, recipe: dict[str, Any]) -> Posterior:
    """A posterior from its stored `values` and `recipe`, without sampling."""
    if isinstance(found := _lowered(model, data), Source):
        return programs.restore(found, settings, values, recipe)
    return systems.restore(found, settings, values, recipe)


def warm_up() -> None:
    """Compile or load all native code that does not depend on the model, so that the first fit does not wait."""
    for part in (native, sample, summary, metropolis_sample, gibbs_sample, elimination, loo):
        part.precompile()
    code = "y ~ normal(a[g], s); a[1:2] ~ normal(0, t); s ~ gamma(2, 1); t ~ gamma(2, 1)"
    fit(code, {"y": np.cos(np.arange(40)), "g": 1 + np.arange(40) % 2}, Settings(draws=50))

"""The bodies and query strings of the API, beyond those that jobs and the library define."""

from datetime import datetime
from typing import Any

from pydantic import ConfigDict, Field

from bayesd.schemas.results import Diagnostics, PriorPropriety, Result, SummaryRow
from bayesd.schemas.tables import TableInfo
from bayesd.templates import TemplateDescription
from worker import specs
from worker.problems import Problem
from worker.record import Status
from worker.specs import Strict

EXAMPLE: dict[str, Any] = {
    "model": {"kind": "program", "code": "r ~ binomial(n, p); p ~ beta(1, 1)"},
    "data": {"r": 55, "n": 91},
    "settings": {"seed": 1},
}


class FitRequest(specs.ModelSpec):
    """A model, its data and how to fit it."""

    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE]})

    data: dict[str, Any] | list[dict[str, Any]] = Field(
        default={}, description="An object of scalars and arrays, or a list of rows. A missing value is null."
    )


class BatchRequest(FitRequest, specs.BatchSpec):
    """A fit request, and the data that change from item to item."""

    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE | {"variations": [{"r": 40}, {"r": 50}]}]})

    variations: list[dict[str, Any] | list[dict[str, Any]]] = Field(
        min_length=1,
        max_length=specs.MOST_VARIATIONS,
        description="Each adds to `data`, or replaces some of its names.",
    )


class Waiting(Strict):
    wait: float = Field(default=10, ge=0, le=300, description="Seconds to wait for the result before answering 202.")


class SummaryQuery(specs.SummarySpec, Waiting):
    pass


class DrawsQuery(specs.DrawsSpec, Waiting):
    pass


class MarginalLikelihoodQuery(specs.MarginalLikelihoodSpec, Waiting):
    pass


class ProbabilityQuery(specs.ProbabilitySpec, Waiting):
    pass


class ModeQuery(specs.ModeSpec, Waiting):
    pass


class LooQuery(specs.LooSpec, Waiting):
    pass


class SensitivityQuery(specs.SensitivitySpec, Waiting):
    pass


class RSquaredQuery(specs.RSquaredSpec, Waiting):
    pass


class DatasetQuery(specs.DatasetSpec, Waiting):
    pass


class Page(Strict):
    limit: int = Field(default=50, ge=1, le=200)
    cursor: str = Field(default="", pattern="^[0-9]{0,15}$", description="The `next_cursor` of the page before.")


class JobProgress(Result):
    phase: str = Field(examples=["queued", "compiling", "warmup", "sampling", "done"])
    fraction: float = Field(ge=0, le=1)


class Pending(Result):
    """Work that is under way. Send the same request again to go on waiting."""

    status: Status
    progress: JobProgress


class Timing(Result):
    """Seconds; null until known."""

    queue_s: float | None = Field(description="From being accepted to the start of the last run.")
    compile_s: float | None
    sample_s: float | None = Field(description="All the engine's time: starting, warm-up, reruns and sampling.")
    total_s: float | None


class FitOverview(Pending):
    """A fit without its summary."""

    id: str = Field(description="A hash of the model, data, settings, engine version and owner.")
    created_at: datetime
    method: str | None
    diagnostics: Diagnostics | None
    timing: Timing
    error: Problem | None


class Fit(FitOverview):
    """A fit. Its lists are empty until it has succeeded."""

    cached: bool = Field(description="Whether this POST found the fit already made.")
    summary: list[SummaryRow] = Field(description="The first 200 rows of parameters and scalar derived quantities.")
    summary_complete: bool
    observed: list[str]
    parameters: list[str]
    predicted: list[str]
    notes: list[str]
    details: dict[str, Any] = Field(description="What is not random, such as a formula's priors.")
    propriety: list[PriorPropriety] = Field(description="Whether each parameter's prior integrates.")


class Batch(Pending):
    """A batch succeeds when every item has a result or an error."""

    id: str
    cached: bool
    created_at: datetime
    error: Problem | None
    results: list[specs.ItemResult] = Field(description="In the order of `variations`. Empty until it has succeeded.")


class Dataset(TableInfo):
    id: str = Field(description="A hash of the file, the options and the owner.")


class Templates(Result):
    templates: list[TemplateDescription]


class FitList(Result):
    fits: list[FitOverview]
    next_cursor: str | None = Field(description="Null on the last page.")


class Summary(Result):
    summary: list[SummaryRow]


class Draws(Result):
    draws: dict[str, list[list[float | None]]] = Field(description="For each element, a list of draws for each chain.")


class Health(Result):
    status: str = Field(examples=["ok"])

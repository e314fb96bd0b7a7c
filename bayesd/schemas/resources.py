"""What the service answers with, for the API that sends it and the client that reads it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field, JsonValue

from bayesd.requests import AnyModel
from bayesd.schemas.problems import Problem
from bayesd.schemas.results import Diagnostics, PriorPropriety, Result, SummaryRow
from bayesd.schemas.tables import TableInfo
from bayesd.settings import Settings
from bayesd.templates import TemplateDescription

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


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
    kind: str | None = Field(default=None, description="The model's kind.", examples=["program"])
    title: str | None = Field(default=None, description="The start of the program or formula, or the template's name.")
    method: str | None
    diagnostics: Diagnostics | None
    timing: Timing
    error: Problem | None


class Fit(FitOverview):
    """A fit. Its lists are empty until it has succeeded."""

    cached: bool = Field(description="Whether this POST found the fit already made.")
    joined: bool = Field(description="Whether this POST found it under way, started by another request.")
    summary: list[SummaryRow] = Field(description="The first 200 rows of parameters and scalar derived quantities.")
    summary_complete: bool
    observed: list[str]
    parameters: list[str]
    predicted: list[str]
    notes: list[str]
    details: dict[str, Any] = Field(description="What is not random, such as a formula's priors.")
    plots: list[str] = Field(description="The kinds of plot that can be drawn of it.")
    propriety: list[PriorPropriety] = Field(description="Whether each parameter's prior integrates.")


class StoredRequest(Result):
    """The request that made a fit, without its `data`."""

    model: AnyModel
    dataset: str | None
    settings: Settings = Field(description="With every default written out, and the seed that was used.")


class ItemResult(Result):
    """One item of a batch. Either `fit` or `error` is null."""

    fit: str | None = Field(default=None, description="Works as any fit's id does. It is fitted again on first use.")
    summary: list[SummaryRow] = Field(default=[], description="The fit's own rows, then those of `expressions`.")
    diagnostics: Diagnostics | None = None
    method: str | None = None
    details: dict[str, JsonValue] = Field(default={}, description="What is not random, such as a Bayes factor.")
    notes: list[str] = Field(default=[], description="On the item's data, such as rows that were dropped.")
    error: Problem | None = None


class Batch(Pending):
    """A batch succeeds when every item has a result or an error."""

    id: str
    cached: bool
    joined: bool = Field(description="Whether this POST found it under way, started by another request.")
    created_at: datetime
    error: Problem | None
    results: list[ItemResult] = Field(description="In the order of `variations`. Empty until it has succeeded.")


class PendingDataset(Pending):
    """A file that is still being read. Ask for it by id, rather than send it again."""

    id: str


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

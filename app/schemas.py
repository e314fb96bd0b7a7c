"""The bodies and query strings of the API, beyond those that jobs and the library define."""

from typing import Any

from pydantic import ConfigDict, Field

from app import examples
from worker import specs
from worker.specs import Strict


class FitRequest(specs.ModelSpec):
    """A model, its data and how to fit it."""

    model_config = ConfigDict(json_schema_extra={"examples": [examples.COIN]})

    data: dict[str, Any] | list[dict[str, Any]] = Field(
        default={}, description="An object of scalars and arrays, or a list of rows. A missing value is null."
    )


class BatchRequest(FitRequest, specs.BatchSpec):
    """A fit request, and the data that change from item to item."""

    model_config = ConfigDict(json_schema_extra={"examples": [examples.COINS]})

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

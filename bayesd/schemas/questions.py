"""Predictions and queries, as plain records."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from bayesd.errors import InputError
from bayesd.schemas.results import Result, SummaryRow

LONGEST_HORIZON = 10_000
MOST_EXPRESSIONS = 1000
MOST_PATHS = 1_000_000


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    data: dict[str, Any] | list[dict[str, Any]] | None = Field(
        default=None, description="New data, by name or as rows. Names left out keep their fitted data."
    )
    horizon: int | None = Field(default=None, ge=1, le=LONGEST_HORIZON, description="Steps to forecast a time series.")
    prob: float = Field(default=0.95, gt=0, lt=1, description="The probability of each interval.")
    interval: Literal["eti", "hdi"] = "eti"
    draws: bool = Field(default=False, description="Whether to send the draws too.")
    thin: int = Field(default=1, ge=1, description="Use only every nth draw of the fit.")
    seed: int = Field(default=0, ge=0, lt=2**63, description="Another seed gives other noise on the same draws.")
    options: dict[str, Any] = Field(default={}, description="Choices that belong to the kind of model.")

    def refuse_options(self, *heeded: str) -> None:
        """Raise if it holds a choice, other than those named, that only some kinds of model have."""
        own = [name for name in ("horizon", "method", "paths") if getattr(self, name, None) is not None]
        for name in (*own, *(f"options.{name}" for name in self.options)):
            if name not in heeded:
                raise InputError(f"This kind of model has no option `{name.removeprefix('options.')}`.", field=name)


class PredictionRequest(Question):
    """With no data, it replicates the observations."""

    kind: Literal["observation", "mean"] = Field(
        default="observation", description="`mean` gives expected values, without the noise of an observation."
    )
    vars: list[str] = Field(default=[], description="Variables or elements. By default, the observed variables.")
    method: Literal["r", "q", "simulate"] | None = Field(
        default=None, description="Only for `dcc_garch`: how correlations are forecast. By default, `r`."
    )
    paths: int | None = Field(
        default=None, ge=1, le=MOST_PATHS, description="Only for `dcc_garch`: the least number to simulate (4,000)."
    )


class QueryRequest(Question):
    """Expressions of the model language, evaluated in every draw."""

    expressions: dict[Annotated[str, Field(min_length=1, max_length=200)], str] = Field(
        min_length=1, max_length=MOST_EXPRESSIONS, examples=[{"lift": "p[2] / p[1] - 1", "wins": "p[2] > p[1]"}]
    )


class Answer(Result):
    """A row for each element of a prediction or a query."""

    summary: list[SummaryRow] = Field(
        description="Past 1,000 rows of a variable, `mcse` comes from batch means, and ESS and R-hat are null."
    )
    draws: dict[str, list[list[float | None]]] | None = Field(default=None, description="By element, then by chain.")
    log_predictive_score: float | None = Field(
        default=None, description="Only for `model_averaging`: minus the mean log density of the new responses."
    )
    notes: list[str] = Field(default=[], description="What was simulated, kept or ignored, and any doubts.")

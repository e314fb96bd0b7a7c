"""What a job can be asked to do. The API validates these, and a worker reads them back."""

from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from bayesd.exports import Format
from bayesd.formula.spec import EffectsRequest, RSquaredRequest
from bayesd.requests import AnyModel
from bayesd.schemas.questions import MOST_EXPRESSIONS, PredictionRequest, QueryRequest
from bayesd.schemas.results import MarginalLikelihood
from bayesd.schemas.tables import TableOptions
from bayesd.settings import Settings

MOST_VARIATIONS = 100_000
MOST_COMPARED = 50


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Spec(Strict):
    """The arguments of one kind of job, apart from its data."""

    kind: ClassVar[str]


Id = Annotated[str, Field(min_length=1, max_length=64)]
Prob = Annotated[float, Field(gt=0, lt=1, description="The mass of each interval.")]
End = Annotated[float | None, BeforeValidator(lambda end: None if end == "" else end)]


class ModelSpec(Spec):
    model: AnyModel
    dataset: Id | None = Field(default=None, description="An uploaded table. `data` adds to its columns.")
    settings: Settings = Settings()


class FitSpec(ModelSpec):
    kind = "fit"


class CheckSpec(ModelSpec):
    kind = "check"


class BatchSpec(ModelSpec):
    kind = "batch"

    expressions: dict[Annotated[str, Field(min_length=1, max_length=200)], str] = Field(
        default={}, max_length=MOST_EXPRESSIONS, description="As in a query. Their rows follow each item's summary."
    )


class DatasetSpec(Spec, TableOptions):
    kind = "dataset"


Variables = Annotated[
    list[str], Field(description="Variables or elements, derived quantities too. Repeat it to name several.")
]


class SummarySpec(Spec):
    kind = "summary"

    vars: Variables = []
    prob: Prob = 0.95
    interval: Literal["eti", "hdi"] = Field(default="eti", description="Equal-tailed or highest-density.")


class DrawsSpec(Spec):
    kind = "draws"

    vars: Variables = []
    format: Format = "json"


class PlotOptions(Strict):
    vars: Variables = []
    format: Literal["svg", "png"] = "svg"


class PlotSpec(Spec, PlotOptions):
    kind = "plot"

    plot: str


class MarginalLikelihoodSpec(Spec):
    kind = "marginal_likelihood"


class ProbabilitySpec(Spec):
    kind = "probability"

    var: str = Field(description="A scalar, or one element of an array.", examples=["p"])
    lower: End = None
    upper: End = None


class ModeSpec(Spec):
    kind = "mode"

    prob: Prob = 0.95


class LooSpec(Spec):
    kind = "loo"


class SensitivitySpec(Spec):
    kind = "sensitivity"

    vars: Variables = []


class RSquaredSpec(Spec, RSquaredRequest):
    kind = "r_squared"


# The kinds of job whose spec is a request body that the library defines.
QUESTIONS: dict[type[BaseModel], str] = {
    QueryRequest: "query",
    PredictionRequest: "predictions",
    EffectsRequest: "conditional_effects",
}


class ComparableSpec(Spec):
    kind = "comparable"

    evidence: MarginalLikelihood


class ComparisonRequest(Strict):
    """Fits to the same observations."""

    fits: list[Id] = Field(min_length=2, max_length=MOST_COMPARED)
    prior_probabilities: list[Annotated[float, Field(ge=0)]] | None = Field(
        default=None, max_length=MOST_COMPARED, description="One weight for each fit. By default they are equal."
    )


class ComparisonSpec(Spec, ComparisonRequest):
    kind = "comparison"

    records: list[str]  # Each fit's `comparable` job,
    made: list[float]  # and when that was made, since a fit may have been drawn again.

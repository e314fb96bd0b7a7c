"""What a job can be asked to do. The API validates these, and a worker reads them back."""

from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from bayesd.settings import Settings


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Spec(Strict):
    """The arguments of one kind of job, apart from its data."""

    kind: ClassVar[str]


class Program(Strict):
    """A model written in the model language."""

    kind: Literal["program"]
    code: str = Field(examples=["r ~ binomial(n, p); p ~ beta(1, 1)"])


class ModelSpec(Spec):
    model: Program
    settings: Settings = Settings()


class FitSpec(ModelSpec):
    kind = "fit"


class CheckSpec(ModelSpec):
    kind = "check"


Variables = Annotated[
    list[str], Field(description="Variables or elements, derived quantities too. Repeat it to name several.")
]


class SummarySpec(Spec):
    kind = "summary"

    vars: Variables = []
    prob: float = Field(default=0.95, gt=0, lt=1, description="The mass of the credible interval.")
    interval: Literal["eti", "hdi"] = Field(default="eti", description="Equal-tailed or highest-density.")


class DrawsSpec(Spec):
    kind = "draws"

    vars: Variables = []
    format: Literal["json", "csv"] = "json"


class MarginalLikelihoodSpec(Spec):
    kind = "marginal_likelihood"

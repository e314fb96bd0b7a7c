"""The options of each template. Every one may be left out."""

from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

Item = TypeVar("Item")
MOST_PRIORS = 200


def _distinct(items: list[Item]) -> list[Item]:
    if len(set(items)) < len(items):
        raise ValueError("each item may be listed only once")
    return items


Columns = Annotated[list[str], Field(min_length=1), AfterValidator(_distinct)]
Lags = Annotated[list[Annotated[int, Field(ge=1)]], Field(min_length=1, max_length=100), AfterValidator(_distinct)]
Label = str | float


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    priors: dict[str, str | float] = Field(
        default={},
        max_length=MOST_PRIORS,
        description="By variable or element: a distribution, which is cut to its range, or a number, which fixes it.",
    )


class Response(Options):
    response: str = Field(default="y", description="The column that is modelled.")


class Regression(Response):
    predictors: Columns | None = Field(default=None, description="By default, every other numeric column.")


class OnePredictor(Response):
    predictor: str = "x"


class ChangePoint(OnePredictor):
    bounds: tuple[float, float] | None = Field(default=None, description="Of theta. By default, the predictor's range.")


class ThresholdArch(Response):
    lags: Lags = Field(default=[1], description="Of the response, in the mean.")
    variance_lags: Lags = Field(default=[1], description="Of the residual, in the variance.")


class VarSsvs(Options):
    series: Columns | None = Field(default=None, description="By default, every numeric column.")
    lags: Lags = Field(default=[1], description="Of every series, in every equation.")
    inclusion: float = Field(default=0.5, gt=0, lt=1, description="The prior chance of each coefficient.")
    slab_variance: float = Field(default=10, gt=0)
    spike_variance: float = Field(default=0.01, gt=0)
    selection: Literal["gated", "classic"] = Field(default="gated", description="`classic` has no Gamma in the mean.")


class Counts(Response):
    trials: str | None = Field(default=None, description="By default the column `n`, or else one trial in each row.")


class Grouped(Response):
    group: str = Field(default="group", description="A column of labels.")


class Contrast(Grouped):
    control: Label | None = Field(default=None, description="By default, the first label in sorted order.")
    treatment: Label | None = Field(default=None, description="By default, the first of the other labels.")


class AbTest(Counts, Contrast):
    pass


class EffectSize(Response):
    scale: float = Field(default=0.5**0.5, ge=1e-3, le=1e3, description="Of the Cauchy prior on the effect size.")
    alternative: Literal["two_sided", "greater", "less"] = "two_sided"


class TTest(EffectSize):
    null_value: float = Field(default=0, description="The mean under the null hypothesis.")
    minus: str | None = Field(default=None, description="For paired data, the column to subtract from the response.")


class TwoSampleTTest(EffectSize, Contrast):
    pass


class MetaAnalysis(Grouped):
    se: str = Field(default="se", description="The column of standard errors.")

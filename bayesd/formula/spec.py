"""Requests and results that belong to formula models, as plain records."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from bayesd.schemas.results import Result, SummaryRow

Text = Annotated[str, Field(min_length=1, max_length=20_000)]
Label = str | bool | int | float


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Formula(Request):
    """A regression as brms writes it, with brms's parameter names and default priors."""

    kind: Literal["formula"] = "formula"
    formula: Text = Field(examples=["Reaction ~ Days + (Days | Subject)"])
    family: str = Field(default="gaussian", max_length=200, description="The distribution of the response.")
    link: str | None = Field(default=None, max_length=200, description="By default, the family's own.")
    formulas: list[Text] = Field(
        default=[],
        max_length=100,
        description="For distributional and non-linear parameters. `nu = 4` fixes a value.",
        examples=[["sigma ~ x", "b1 + b2 ~ 1 + (1 | g)"]],
    )
    nonlinear: bool = Field(default=False, description="Whether `formula` is arithmetic on columns and parameters.")
    priors: dict[str, Text | float] = Field(
        default={},
        description="A class or parameter name, mapped to a distribution in the model language or a fixed value."
        " The most specific wins, and each is cut to its parameter's range.",
        examples=[{"b": "normal(0, 5)", "sd_Subject": "exponential(1)", "cor": "lkj(2)"}],
    )
    levels: dict[str, Annotated[list[Label], Field(min_length=1)]] = Field(
        default={}, description="A column mapped to its levels in order, which makes it a factor."
    )


class Prior(Result):
    """The prior of one parameter of a formula."""

    parameter: str
    prior: str = Field(description="In the model language, after any cut to the parameter's range.")
    given_as: str | None = Field(description="The key of `priors` that set it. Null for a default.")
    keys: list[str] = Field(description="The keys of `priors` that reach it, the most specific first.")


class PredictionOptions(Request):
    """The `options` of a prediction or a query."""

    group_effects: bool | list[str] = Field(default=True, description="All, none, or those of these groupings.")
    re_formula: Literal["NA", "~0", "~ 0"] | None = Field(default=None, description="brms's way to ask for none.")
    allow_new_levels: bool = Field(default=False, description="Whether the new data may hold unseen groups.")
    sample_new_levels: Literal["gaussian", "old_levels"] = Field(
        default="gaussian", description="An unseen group gets a fresh effect in each draw, or one fitted group's."
    )
    autocorrelation: bool = Field(default=True, description="Whether `ar`, `ma` and `arma` use earlier residuals.")


class EffectsRequest(Request):
    """How the response changes with one or two columns, while the others are held fixed."""

    effects: list[Text] = Field(
        default=[],
        max_length=50,
        description="By default, every predictor and every pair that interacts.",
        examples=[["x", "x:f"]],
    )
    conditions: dict[str, Label] = Field(
        default={},
        description="Values for other columns, in place of their mean or first level. Naming a grouping column"
        " brings in that group's effects.",
    )
    resolution: int = Field(default=100, ge=2, le=1000, description="Points along a numeric column.")
    prob: float = Field(default=0.95, gt=0, lt=1, description="The probability of each interval.")
    kind: Literal["mean", "observation"] = Field(default="mean", description="`observation` adds the noise.")


class EffectPoint(Result):
    at: dict[str, Label] = Field(description="The values of the columns that vary.")
    category: str | None = Field(description="For an ordinal or categorical response, whose probability this is.")
    mean: float | None
    sd: float | None
    median: float | None
    lower: float | None
    upper: float | None


class Effect(Result):
    columns: list[str]
    conditions: dict[str, Label] = Field(description="Where the other columns were held.")
    points: list[EffectPoint]


class ConditionalEffects(Result):
    response: str
    effects: list[Effect]
    notes: list[str] = Field(default=[], description="Things worth knowing about this answer.")


class RSquaredRequest(Request):
    prob: float = Field(default=0.95, gt=0, lt=1, description="The probability of the interval.")


class RSquared(Result):
    """The share of the response's variance that the fitted means explain."""

    summary: list[SummaryRow] = Field(description="One row, `R2`.")
    notes: list[str] = Field(default=[], description="Things worth knowing about this answer.")

"""The request for a structural vector autoregression."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictFloat, StrictInt, TypeAdapter, field_validator

MOST_SERIES = 12

Weight = Annotated[StrictFloat, Field(ge=0, le=1e9)]
_NUMBER = TypeAdapter[float](StrictFloat, config=ConfigDict(allow_inf_nan=False))
_WEIGHT, _WEIGHTS, _FLAT = TypeAdapter[float](Weight), TypeAdapter(list[Weight]), TypeAdapter[str](Literal["flat"])

# A distribution of the model language, or a number, which fixes the quantity. Here and below, the form of a value
# chooses the member of a union, so that a fault is reported once, against what the user meant.
Prior = Annotated[float | str, BeforeValidator(lambda v: v if isinstance(v, str) else _NUMBER.validate_python(v))]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)


class MinnesotaPrior(_Request):
    """Shrinks each series towards an autoregression on its own first lag, and later lags more strongly."""

    tightness: float = Field(default=0.2, ge=1e-12, le=1e12, description="The prior scale of the first lags.")
    decay: float = Field(default=1, ge=0, le=20, description="The scale of lag l is divided by l to this power.")
    constant: float = Field(default=100, ge=1e-12, le=1e12, description="The constant's scale, over `tightness`.")
    own_lag: float = Field(
        default=1, ge=-1e6, le=1e6, description="The mean of a series' own first lag: 1 for levels, 0 for growth rates."
    )


class GivenLagPrior(_Request):
    """Both matrices have a row for each regressor: every series at lag 1, then at lag 2, and the constant last."""

    mean: list[list[float]] = Field(description="The prior mean of `Phi`, transposed: a column for each series.")
    precision: list[list[float]] = Field(
        description="Of an equation's coefficients, times its shock's variance. Symmetric and positive semidefinite."
    )


class LongRun(_Request):
    """A soft restriction: in the long run, this series has almost no weight in this equation."""

    equation: StrictInt | str = Field(description="Its row of `A`, from 1, or the label of its shock.")
    series: str = Field(description="The series whose lag coefficients add up to about its element of `A`.")
    variance: float = Field(ge=1e-12, description="Of the miss, over the shock's variance. Smaller is tighter.")


class StructuralVar(_Request):
    """A y[t] = B x[t] + u[t] with independent shocks u, identified by priors as in Baumeister and Hamilton (2015)."""

    kind: Literal["structural_var"]
    A: list[Annotated[list[Prior], Field(max_length=MOST_SERIES)]] = Field(
        min_length=2,
        max_length=MOST_SERIES,
        description="A prior or a number for each element. A row is an equation. A leading minus mirrors a prior.",
        examples=[[["truncated(student_t(3, 0.6, 0.6), lower=0)", 1], ["-beta(2, 4)", 1]]],
    )
    lags: StrictInt = Field(ge=1, le=1000, description="How many earlier rows each equation reads.", examples=[4])
    series: list[str] | None = Field(default=None, description="The columns of `A`. Left out, every numeric column.")
    shocks: list[str] | None = Field(default=None, description="A label for each equation's shock. Left out, 1 to n.")
    priors: dict[str, Prior] = Field(
        default={},
        description="Further densities, on `det_A` and on elements of `H`, the inverse of `A`.",
        examples=[{"H[2,1]": "truncated(student_t(5, 0.5, 0.2), lower=0)"}],
    )
    lag_prior: MinnesotaPrior | GivenLagPrior | Literal["flat"] = Field(
        default=MinnesotaPrior(), description="The prior of `B`, given `A` and the variances."
    )
    kappa: Weight | list[Weight] = Field(
        default=2, description="The prior of a shock's variance counts as twice this many rows. One number, or n."
    )
    long_run: list[LongRun] = Field(default=[], max_length=MOST_SERIES**2, description="Soft long-run restrictions.")
    horizon: StrictInt = Field(default=20, ge=0, le=1000, description="The last step of the impulse responses.")
    shock_size: Literal["unit", "sd"] = Field(
        default="unit", description="The impulse in `irf` and `cumulative_irf`: 1, or one standard deviation."
    )

    @field_validator("kappa", mode="before")
    @classmethod
    def _one_or_each(cls, value: Any) -> Any:
        return (_WEIGHTS if isinstance(value, list | tuple) else _WEIGHT).validate_python(value)

    @field_validator("lag_prior", mode="before")
    @classmethod
    def _by_its_form(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value if isinstance(value, BaseModel) else _FLAT.validate_python(value)
        return (GivenLagPrior if value.keys() & GivenLagPrior.model_fields else MinnesotaPrior).model_validate(value)

"""The request for a DCC-GARCH model."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Distribution = Literal["normal", "student_t"]


class DccGarch(BaseModel):
    """Volatilities and correlations of several series of returns, through time."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    kind: Literal["dcc_garch"] = "dcc_garch"
    series: list[str] | None = Field(
        default=None, description="Two or more columns of returns, oldest row first. Left out, every numeric column."
    )
    mean: Literal["zero", "constant", "ar1"] = Field(default="constant", description="Of each series.")
    variance: Literal["garch", "gjr"] = Field(
        default="garch", description="`gjr` lets a fall move the variance by more, or less, than a rise."
    )
    correlation: Literal["constant", "dcc", "adcc"] = Field(
        default="dcc", description="`adcc` lets joint falls raise the correlations by more than joint rises."
    )
    dynamics: Literal["scalar", "diagonal"] = Field(
        default="scalar",
        description="`diagonal` is the generalised form: `A`, `B` and `G`, by series, replace `a`, `b` and `g`.",
    )
    distribution: Distribution = Field(default="normal", description="Of the standardised residuals, jointly.")
    margin_distribution: Distribution = Field(
        default="normal", description="Used where each series is fitted alone, so not by `joint` estimation."
    )
    estimation: Literal["joint", "fixed_margins", "two_stage"] = Field(
        default="joint",
        description="`joint` is the full posterior. `fixed_margins` maximises each margin and samples the rest."
        " `two_stage` maximises both, as rmgarch does.",
    )
    priors: dict[str, str | float] = Field(
        default={},
        description="By variable or element: a distribution, which is cut to the constraints, or a number, which"
        " fixes it. Whatever is maximised heeds only the numbers.",
        examples=[{"a": "beta(2, 50)", "mu[DAX]": 0}],
    )
    centre_nbar: bool = Field(default=False, description="Whether to centre the matrix Nbar, as rmgarch does.")

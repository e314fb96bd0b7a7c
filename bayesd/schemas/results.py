"""What a fit reports, as plain records. An undefined figure is None, never NaN or infinity."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue


class Result(BaseModel):
    # Every field is always sent, so generated clients may count on those that have defaults.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, json_schema_serialization_defaults_required=True)


class SummaryRow(Result):
    """The marginal posterior of one element."""

    name: str = Field(description="A scalar or one element of an array.", examples=["mu", "B[2,3]", "alpha[Aitkin]"])
    mean: float | None = Field(description="For an angle, the circular mean, in (-pi, pi].")
    sd: float | None = Field(description="Standard deviation.")
    median: float | None
    lower: float | None = Field(description="Lower end of the credible interval, by default the equal-tailed 95% one.")
    upper: float | None = Field(description="Upper end of the credible interval.")
    mcse: float | None = Field(description="Monte Carlo standard error of the mean.")
    ess_bulk: float | None = Field(description="Effective sample size for the centre of the distribution.")
    ess_tail: float | None = Field(description="The smaller effective sample size of the 5% and 95% quantiles.")
    rhat: float | None = Field(description="Rank-normalised split R-hat, which is near 1 when the chains agree.")


class Diagnostics(Result):
    """Whether the draws can be trusted, judged on every parameter."""

    reliable: bool = Field(
        description="R-hat is at most 1.01, bulk and tail ESS are at least 400 and nothing diverged, "
        "with allowance for chance among many parameters."
    )
    problems: list[str] = Field(description="What is wrong and what to try, in plain sentences. Empty when reliable.")
    max_rhat: float | None
    min_ess_bulk: float | None
    min_ess_tail: float | None
    divergences: int = Field(description="Kept transitions whose trajectory diverged.")


class MarginalLikelihood(Result):
    """The density of the observations under the model, with the parameters integrated out."""

    log_marginal_likelihood: float | None = Field(description="A natural logarithm, with every constant kept.")
    error: float | None = Field(description="Standard error of the logarithm.")
    method: str = Field(examples=["bridge_sampling"])
    reliable: bool = Field(description="Whether the estimate and its error can be trusted; `notes` says why not.")
    improper_priors: list[str] = Field(
        default=[], description="Parameters whose priors have no finite mass. Each leaves an arbitrary constant."
    )
    notes: list[str] = []


class Probability(Result):
    """The probability that one element lies in a range, ends included."""

    probability: float
    mcse: float | None = Field(description="Monte Carlo standard error, which allows for autocorrelation. 0 if exact.")
    exact: bool = Field(description="Whether it comes from the distribution itself, and so holds in far tails too.")
    notes: list[str] = []


class PriorPropriety(Result):
    """Whether the prior of one parameter integrates."""

    name: str
    status: Literal["normalised", "finite", "improper", "undecided"] = Field(
        description="`normalised` integrates to 1, `finite` to some other number, and `improper` diverges."
    )
    area: float | None = Field(description="What the prior integrates to, where that is known and a double holds it.")
    log_area: float | None = Field(description="Its natural logarithm.")
    reason: str = Field(description="How that is known, or why it is not.")


class ModelDescription(Result):
    """The part that each variable plays."""

    parameters: list[str] = Field(description="Unknown variables, which the fit estimates.")
    observed: list[str] = Field(description="Variables that have both a distribution and data.")
    predicted: list[str] = Field(description="Random variables that no observation depends on, simulated forwards.")
    method: str = Field(description="The engine that fits the model.", examples=["nuts"])
    notes: list[str] = Field(default=[], description="Choices made for the user, and things worth knowing.")
    details: dict[str, JsonValue] = Field(default={}, description="What is not random, such as a formula's priors.")


class ModelReport(ModelDescription):
    """A model checked against its data, without sampling."""

    code: str = Field(description="The model as a program.")
    improper_priors: list[str] = Field(default=[], description="Parameters whose priors have no finite mass.")
    propriety: list[PriorPropriety] = Field(default=[], description="Whether each parameter's prior integrates.")


class FitReport(ModelDescription):
    """A finished fit, without its draws."""

    diagnostics: Diagnostics
    summary: list[SummaryRow] = Field(description="The first 200 rows of parameters and scalar derived quantities.")
    summary_complete: bool = Field(description="Whether no row was left out of `summary`.")
    plots: list[str] = Field(default=[], description="The kinds of plot that this fit has.")
    compile_s: float = Field(description="Seconds spent checking and compiling the model.")
    sample_s: float = Field(description="Seconds spent in the engine: starting, warm-up, reruns and sampling.")

"""What is reported about how well models predict, how they compare and how much their priors matter."""

from typing import Literal

from pydantic import Field

from bayesd.schemas.results import MarginalLikelihood, Result

Verdict = Literal["robust", "conflict", "prior_driven", "prior_only", "unclear"]


class Influential(Result):
    observation: str = Field(examples=["y[17]"])
    pareto_k: float | None = Field(description="Null where the weights are too extreme to measure.")


class Loo(Result):
    """How well the model predicts each observation from all the others."""

    elpd_loo: float | None = Field(description="The sum of the log leave-one-out predictive densities.")
    se: float | None = Field(description="Its standard error over data sets like this one.")
    p_loo: float | None = Field(description="The effective number of parameters.")
    pareto_k: float | None = Field(description="The largest Pareto shape of any observation's importance weights.")
    waic: float | None = Field(description="On the deviance scale: -2 times `elpd_waic`.")
    elpd_waic: float | None
    p_waic: float | None
    observations: int
    influential: list[Influential] = Field(description="The worst 20 of those whose Pareto k is too high.")
    reliable: bool
    notes: list[str]


class Scored(Result):
    """Digests of the numbers that a model's likelihood is a density of."""

    names: list[str]
    count: int
    values: str = Field(description="Of the numbers alone, whatever their names and order.")
    events: str = Field(description="Of the numbers as grouped into observations, whatever the order of those.")
    arrangement: str = Field(description="Of the observations in their order.")
    tied: bool = Field(description="Whether two observations are equal.")
    discrete: bool
    opaque: bool = Field(description="Whether `log_likelihood +=` hides some of what is observed.")
    inputs: list[str] = Field(description="Of each array in the data that the model reads.")
    treatment: str | None = Field(default=None, description="Of the weights and the censoring. Null if not recorded.")


class Comparable(Result):
    """All that a comparison needs to know about one fit."""

    prior_only: bool
    scored: Scored
    improper_priors: dict[str, str] = Field(description="A digest of each such parameter's prior.")
    evidence: MarginalLikelihood
    loo: Loo | None
    no_loo: str | None = Field(description="Why `loo` is null.")
    pointwise: list[float] = Field(description="Each observation's part of `elpd_loo`, in the order of the program.")
    order: list[int] = Field(description="The permutation that sorts those observations by value.")


class ComparedModel(Result):
    fit: str
    log_marginal_likelihood: float | None
    error: float | None = Field(description="Standard error of the log marginal likelihood.")
    prior_probability: float
    posterior_probability: float | None
    elpd_loo: float | None
    elpd_difference: float | None = Field(description="From the model with the highest `elpd_loo`.")
    elpd_difference_se: float | None
    stacking_weight: float | None = Field(description="Its weight in the mixture of models that predicts best.")
    evidence_reliable: bool
    loo_reliable: bool


class Comparison(Result):
    """Several fits to the same observations."""

    models: list[ComparedModel]
    log_bayes_factors: list[list[float | None]] | None = Field(description="Row against column; natural logarithms.")
    log_bayes_factor_errors: list[list[float | None]] | None
    notes: list[str] = Field(description="Why a figure is null or should not be trusted.")


class Response(Result):
    """How one element's posterior moves as a density is raised to a power near 1."""

    distance: float | None = Field(description="Cumulative Jensen-Shannon distance for each doubling of the power.")
    mean_shift: float | None = Field(description="Change in the mean for each doubling, in posterior sds.")
    sd_change: float | None = Field(description="Relative change in the sd for each doubling.")


class SensitivityRow(Result):
    name: str
    prior: Response
    likelihood: Response | None = Field(description="Null for a fit that ignores the observations.")
    verdict: Verdict
    explanation: str


class Sensitivity(Result):
    """How far each parameter moves when the prior or the likelihood is power-scaled."""

    sensitivity: list[SensitivityRow]
    complete: bool = Field(description="Whether no element was left out.")
    scaled_priors: list[str] = Field(description="The variables whose priors were scaled: all but hierarchical ones.")
    threshold: float = Field(description="The distance from which an element counts as sensitive.")
    reliable: bool
    notes: list[str]

"""What a search for the mode reports."""

from pydantic import Field

from bayesd.schemas.results import Result


class EstimateRow(Result):
    """One element at an optimum. A figure that does not exist is null, and the notes say why."""

    name: str
    estimate: float | None
    se: float | None = Field(description="Standard error, from the curvature at the optimum.")
    lower: float | None = Field(description="Lower end of the Wald interval, by default the 95% one.")
    upper: float | None = Field(description="Upper end of the Wald interval.")


class Mode(Result):
    """Optima on the scale that the model is written in, with no Jacobian."""

    posterior_mode: list[EstimateRow] = Field(description="Where prior times likelihood is highest.")
    maximum_likelihood: list[EstimateRow] = Field(description="Where the likelihood is highest, within the supports.")
    log_posterior: float | None = Field(default=None, description="The log of prior times likelihood at the mode.")
    log_likelihood: float | None = Field(default=None, description="The maximum of the log likelihood.")
    notes: list[str] = Field(default=[], description="Why figures are missing, and how far to trust the rest.")

"""How to fit a model."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from bayesd import limits


class Settings(BaseModel):
    """How to fit a model. The defaults sample until the fit is reliable."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    method: Literal["auto", "exact", "nuts", "metropolis", "smc", "laplace", "abc"] = "auto"
    chains: int = Field(default=4, ge=1, le=limits.CHAINS)
    draws: int | None = Field(
        default=None,
        ge=4,
        le=limits.DRAWS,
        description="Per chain. Left out, 1,000, doubled until the fit is reliable.",
    )
    warmup: int | None = Field(
        default=None, ge=0, le=limits.DRAWS, description="Left out, warm-up ends when it has settled."
    )
    seed: int | None = Field(default=None, ge=0, lt=2**63, description="Left out, it is derived from the request.")
    max_seconds: float = Field(default=600, gt=0, le=limits.SECONDS)
    init: dict[str, JsonValue] | None = Field(default=None, description="Starting values by parameter name.")
    target_accept: float | None = Field(default=None, gt=0, lt=1)
    prior_only: bool = Field(default=False, description="Ignore the observations and describe the prior.")

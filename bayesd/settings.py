"""How to fit a model."""

import json
from typing import Any, Literal, Self

import xxhash
from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from bayesd import limits


class AbcSettings(BaseModel):
    """How `method: abc` compares simulated data with the observed data."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    summaries: dict[str, str] = Field(
        default={},
        max_length=100,
        description="Expressions of the observed data, by name. Left out, up to 10 observations are compared whole.",
        examples=[{"centre": "mean(y)", "spread": "log(sd(y))"}],
    )
    parameters: list[str] | None = Field(
        default=None,
        min_length=1,
        description="The variables to infer. Left out, all but discrete ones and noise about as long as the data.",
    )
    particles: int = Field(default=1000, ge=200, le=100_000, description="Kept in each independent run.")
    max_simulations: int = Field(default=10_000_000, ge=1000, le=10**10, description="Data sets, over all the runs.")
    tolerance: float | None = Field(
        default=None,
        ge=0,
        description="The most by which a kept summary may miss. Left out, it shrinks until the posterior settles.",
    )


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
    abc: AbcSettings | None = Field(default=None, description="Only with `method: abc`.")

    @model_validator(mode="after")
    def _abc_is_asked_for(self) -> Self:
        if self.abc is not None and self.method != "abc":
            raise ValueError("`abc` settings need `method: abc`, since no approximation is chosen unasked")
        if self.method == "abc" and self.prior_only:
            raise ValueError("`prior_only` leaves ABC nothing to compare. Leave `method` out")
        return self

    def seeded(self, *request: Any) -> Self:
        """With a seed, which comes from the request if none was given.

        Fits to different data must not share one, or differences between their draws would lack their true spread.
        """
        if self.seed is not None:
            return self
        return self.model_copy(update={"seed": int.from_bytes(_digest(request)[:7])})


def _digest(value: Any) -> bytes:
    def plain(other: Any) -> Any:
        if isinstance(other, bytes) or (hasattr(other, "tobytes") and not other.dtype.hasobject):
            return xxhash.xxh3_128_hexdigest(other if isinstance(other, bytes) else other.tobytes())
        return other.tolist() if hasattr(other, "tolist") else str(other)

    return xxhash.xxh3_128_digest(json.dumps(value, default=plain, skipkeys=True).encode())

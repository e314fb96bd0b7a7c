"""The request for an ethnobotanical survey: which columns hold what, and how to judge the informants' answers."""

from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

MOST_ANSWERS = 1000
T = TypeVar("T")


class Consensus(BaseModel):
    """Cultural consensus: the probability of each true answer, given how competent the informants are."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    competence: float | dict[str, float] = Field(
        description="The chance, from 0 to 1, that an informant knows an answer: one number, or one for each by name.",
        examples=[0.7],
    )
    answers: int = Field(default=2, ge=2, le=MOST_ANSWERS, description="How many are possible. They are coded from 0.")
    prior: list[float] | dict[str, list[float]] | None = Field(
        default=None,
        description="The probability of each answer, or such lists by use. Whatever is left out is uniform.",
        examples=[[0.3, 0.7]],
    )

    @model_validator(mode="after")
    def _holds_probabilities(self) -> Self:
        for whose, value in _by_name(self.competence, "competence").items():
            if not 0 <= value <= 1:
                raise ValueError(f"{whose} is a probability, from 0 to 1, and cannot be {value:g}")
        for whose, chances in _by_name({} if self.prior is None else self.prior, "prior").items():
            if len(chances) != self.answers:
                raise ValueError(f"{whose} needs {self.answers} probabilities, one for each of the `answers`")
            if min(chances) < 0 or abs(sum(chances) - 1) > 0.011:  # Thirds may be written as 0.33.
                raise ValueError(f"{whose} must hold probabilities that add up to 1")
        return self


def _by_name(value: T | dict[str, T], field: str) -> dict[str, T]:
    if isinstance(value, dict):
        return {f"The `{field}` of `{name}`": own for name, own in value.items()}
    return {f"`{field}`": value}


class Ethnobotany(BaseModel):
    """Indices of the cultural importance of species, from one row for each informant and species."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    kind: Literal["ethnobotany"]
    informant: str = Field(default="informant", description="The column that names the informant.")
    species: str = Field(default="sp_name", description="The column that names the species.")
    uses: Annotated[list[str], Field(min_length=1)] | None = Field(
        default=None, description="A 0/1 column for each category of use. Left out, every other column."
    )
    merge_duplicates: bool = Field(
        default=False, description="Keep the largest value among an informant's rows for a species, or refuse them."
    )
    counts: bool = Field(
        default=False,
        description="Allow values above 1. The indices read them as 1; `mean_use` and consensus read them as they are.",
    )
    resample_size: int | None = Field(
        default=None,
        ge=1,
        le=10**9,
        description="Resample this many informants under each draw's weights. Left out, the weights are used exactly.",
    )
    consensus: Consensus | None = Field(default=None, description="Adds `truth[species,use]`.")

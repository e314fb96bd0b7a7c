"""The request for Bayesian model averaging over linear regressions."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MOST_TOP_MODELS = 1000

Positive = Annotated[float, Field(gt=0, strict=True)]
Chance = Annotated[float, Field(gt=0, lt=1, strict=True)]


class ModelAveraging(BaseModel):
    """Linear regression averaged over every subset of the predictors, under Zellner's g-prior."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    kind: Literal["model_averaging"]
    response: str = Field(description="The column to explain.", examples=["y"])
    predictors: list[str] | None = Field(
        default=None, min_length=1, description="The candidate columns. Left out, every other numeric column."
    )
    always: list[str] = Field(default=[], description="Predictors that every model holds.")
    heredity: dict[str, list[str]] = Field(
        default={},
        description="A predictor mapped to its parents, without which it may not enter.",
        examples=[{"a_b": ["a", "b"]}],
    )
    g: Positive | Literal["UIP", "RIC", "BRIC", "HQ", "EBL", "hyper"] = Field(
        default="UIP",
        description="The prior variance of the coefficients, as a multiple of their sampling variance. With N rows and"
        " K predictors, `UIP` is N, `RIC` K², `BRIC` the larger of those and `HQ` (ln N)³. `EBL` fits g to each model,"
        " and `hyper` gives it a prior.",
    )
    hyper_a: Annotated[float, Field(gt=2, le=4, strict=True)] | Literal["UIP", "BRIC"] = Field(
        default="UIP",
        description="For `g: hyper`, whose density is proportional to (1 + g)^(-a/2): a number in (2, 4], or the name"
        " of the g whose shrinkage is expected.",
    )
    inclusion: Chance | str | dict[str, Chance] | None = Field(
        default=None,
        description="Each free predictor's prior chance: a shared `beta(a, b)`, a number, or numbers by predictor"
        " (0.5 for those left out). Left out, `beta(1, 1)`, which makes all sizes equally likely.",
        examples=["beta(1, 4)", 0.5],
    )
    expected_size: Positive | None = Field(
        default=None, description="In place of `inclusion`: the prior mean number of predictors, counting `always`."
    )
    size_weights: list[Positive] | None = Field(
        default=None, description="In place of `inclusion`: the weight of each single model of size 0, 1, ... K."
    )
    search: Literal["auto", "enumerate", "sample"] = Field(
        default="auto", description="`auto` enumerates where that is quick, and otherwise samples models."
    )
    top_models: int = Field(default=20, ge=0, le=MOST_TOP_MODELS, description="How many of the best models to list.")

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        given = [name for name in ("inclusion", "expected_size", "size_weights") if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"`{given[0]}` and `{given[1]}` each set the prior over models. Give only one")
        if self.hyper_a != "UIP" and self.g != "hyper":
            raise ValueError('`hyper_a` has a meaning only with `"g": "hyper"`')
        return self

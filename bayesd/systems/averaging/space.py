"""The models to be searched, and what any search finds."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesd.analysis.bridge import Estimate
from bayesd.arrays import Flags, Floats, Integers
from bayesd.schemas.results import Diagnostics
from bayesd.systems.averaging.design import Design
from bayesd.systems.averaging.model_prior import ModelPrior
from bayesd.systems.averaging.shrinkage import GPrior
from bayesd.systems.averaging.size_prior import SizePrior


@dataclass(frozen=True)
class Space:
    design: Design
    prior: ModelPrior
    g: GPrior


class Models(NamedTuple):
    included: Flags  # (models, predictors)
    log_weight: Floats  # The log Bayes factor plus `ModelPrior.log_weight`.


class Coefficients(NamedTuple):
    """Posterior expectations for each standardised coefficient, which is 0 in models that leave it out."""

    inclusion: Floats
    mean: Floats
    square: Floats
    positive: Floats
    positive_mean: Floats  # The probability of the models in which its mean is positive.

    @property
    def sd(self) -> Floats:
        return spread_of(self.mean, self.square)


def spread_of(mean: Floats, square: Floats) -> Floats:
    return np.asarray(np.sqrt(np.maximum(square - mean**2, 0)))


def distinct_rows(included: Flags) -> tuple[Flags, list[Integers]]:
    """The different models, and the rows that hold each."""
    packed = np.ascontiguousarray(np.packbits(included, axis=1))
    _, first, groups = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    return included[first], np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])


@dataclass(frozen=True)
class Found:
    """`moments` holds a mean, an sd and a Monte Carlo error for the variables whose draws would give worse ones."""

    draws: dict[str, Floats]
    diagnostics: Diagnostics
    coefficients: Coefficients
    moments: dict[str, tuple[Floats, Floats, Floats]]
    size_prior: SizePrior
    size_posterior: Floats
    best: Models
    total: Estimate  # The log of the sum of all the models' weights.
    details: dict[str, Any]  # Of the search itself.
    state: dict[str, Any]
    notes: list[str]

"""What a search found -> the fit's details and its variables."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from bayesd.analysis.summary import defined
from bayesd.arrays import Floats, Integers
from bayesd.exact.marginals import Table
from bayesd.systems.averaging.mixtures import Mixture
from bayesd.systems.averaging.shrinkage import FixedG
from bayesd.systems.averaging.space import Found, Space, spread_of
from bayesd.systems.posterior import SystemPosterior
from bayesd.systems.system import Moments, Quantity, held, variable


def details(space: Space, found: Found) -> dict[str, Any]:
    design, best, log_total = space.design, found.best, found.total.log_evidence
    factors = best.log_weight - space.prior.log_weight(best.included)
    if log_total is not None:  # An estimate can fall just short of the weight of the models at hand.
        log_total = max(log_total, float(logsumexp(best.log_weight)))
    inclusion, *sums = found.coefficients
    with np.errstate(all="ignore"):
        mean, square, positive, certainty = np.array(sums) / inclusion
    given_inclusion = {
        "mean_if_included": mean * design.units,
        "sd_if_included": spread_of(mean, square) * design.units,
        "positive_if_included": np.clip(positive, 0, 1),
        "sign_certainty": np.clip(certainty, 0, 1),
    }
    return {
        "rows": design.rows,
        "size_prior": softmax(found.size_prior.log_mass).tolist(),
        "size_posterior": found.size_posterior.tolist(),
        "top_models": [
            {
                "predictors": [design.names[j] for j in np.flatnonzero(model)],
                "probability": None if log_total is None else math.exp(log_weight - log_total),
                "log_bayes_factor": float(factor),
            }
            for model, log_weight, factor in zip(best.included, best.log_weight, factors, strict=True)
        ],
        "coefficients": [
            {"name": name} | {key: defined(figures[j]) for key, figures in given_inclusion.items()}
            for j, name in enumerate(design.names)
        ],
        **found.details,
    }


def quantities(space: Space, posterior: SystemPosterior) -> list[Quantity]:
    design, stored, state = space.design, posterior.stored, posterior.state
    known: dict[str, dict[str, Any]] = {
        name: {"moments": _moments(np.array(figures, np.float64))} for name, figures in state["moments"].items()
    }
    known["beta"] = {"moments": _moments(np.array(state["moments"]["beta_standardised"], np.float64) * design.units)}
    if isinstance(space.g, FixedG):
        known["shrinkage"] = {"marginals": lambda _: Table(stored["shrinkage"][:1, :1], np.ones(1))}
    if posterior.recipe["method"] == "exact":
        inclusion = np.column_stack([state["exclusion"], state["moments"]["included"][0]])
        sizes = np.array(state["size_posterior"])
        known["included"] = {"marginals": lambda offsets: Table(np.array([0.0, 1.0]), inclusion[offsets])}
        known["size"] = {"marginals": lambda _: Table(np.arange(design.count + 1.0), sizes[None])}
        exact = _Probabilities(space, state)
        known["beta"]["probability"] = exact.beta
        known["beta_standardised"]["probability"] = exact.standardised
        known["intercept"]["probability"] = exact.intercept
    beta, included = stored["beta"], stored["included"]
    return [
        held(variable("included", design.names), included, **known["included"]),
        held(variable("beta", design.names), beta, **known["beta"]),
        Quantity(
            variable("beta_standardised", design.names),
            lambda offsets: beta[offsets] / design.units[offsets, None, None],
            **known["beta_standardised"],
        ),
        *(held(variable(name), stored[name], **known.get(name, {})) for name in ("intercept", "sigma", "shrinkage")),
        held(variable("size"), included.sum(axis=0), **known.get("size", {})),
    ]


def _moments(figures: Floats) -> Callable[[Integers], Moments]:
    return lambda offsets: Moments(*figures[:, offsets])


class _Probabilities:
    """Of ranges, ends included, after enumeration."""

    def __init__(self, space: Space, state: dict[str, Any]) -> None:
        self._space, self._state, self._design = space, state, space.design

    def standardised(self, j: int, lower: float, upper: float) -> float:
        function = np.zeros(self._design.count)
        function[j] = 1
        return self._mixture().probability(function, 0.0, lower, upper)

    def beta(self, j: int, lower: float, upper: float) -> float:
        return self.standardised(j, lower / self._design.units[j], upper / self._design.units[j])

    def intercept(self, _: int, lower: float, upper: float) -> float:
        design = self._design
        ends = (np.array([lower, upper]) - design.means[-1]) / design.lengths[-1]
        return self._mixture().probability(design.standardised(np.zeros(design.count)), 1 / design.rows, *ends)

    def _mixture(self) -> Mixture:
        return Mixture(self._space, self._state["log_total"])

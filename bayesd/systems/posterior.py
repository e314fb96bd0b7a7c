"""A fitted system."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bayesd.analysis.summary import Interval, check_mass
from bayesd.answers import fingerprints
from bayesd.arrays import Floats
from bayesd.elements import Elements
from bayesd.errors import InputError
from bayesd.posterior import PLOTS, Plot, Posterior
from bayesd.progress import Monitor, unwatched
from bayesd.schemas.assessments import Comparable, Loo, Sensitivity
from bayesd.schemas.estimates import Mode
from bayesd.schemas.questions import Answer, PredictionRequest, QueryRequest
from bayesd.schemas.results import MarginalLikelihood, SummaryRow
from bayesd.settings import Settings
from bayesd.systems import questions
from bayesd.systems.results import Results
from bayesd.systems.system import System


class SystemPosterior(Posterior):
    def __init__(self, system: System, settings: Settings, values: Floats, recipe: dict[str, Any]) -> None:
        self.system, self.settings, self.values, self.recipe = system, settings, values, recipe
        self.state: dict[str, Any] = recipe["state"]
        self.stored: dict[str, Floats] = {}  # As `Fitted.draws` had them.
        start = 0
        for name, shape in recipe["stored"]:
            self.stored[name] = values[start : start + math.prod(shape)].reshape(*shape, *values.shape[1:])
            start += math.prod(shape)

    @cached_property
    def layout(self) -> Results:  # type: ignore[override]
        return Results(self.system.quantities(self), *self.values.shape[1:])

    @property
    def own_plots(self) -> Mapping[str, Plot]:
        return self.system.plots

    @property
    def plots(self) -> list[str]:
        predicts = type(self.system).predict is not System.predict
        return [*PLOTS, *self.own_plots] if predicts else super().plots

    def select(self, vars: Sequence[str] | None = None) -> list[Elements]:
        return self.layout.select(vars or self.system.shown)

    def _values_of(self, chosen: Sequence[Elements]) -> Floats:
        return self.layout.values(chosen)

    def _summary(self, chosen: Sequence[Elements], prob: float = 0.95, interval: Interval = "eti") -> list[SummaryRow]:
        return self.layout.rows(chosen, prob, interval)

    rows_of = _summary

    def _exact_probability(self, element: Elements, lower: float, upper: float) -> float | None:
        quantity = self.layout.quantities[element.variable.name]
        if quantity.probability:
            return min(max(float(quantity.probability(int(element.offsets[0]), lower, upper)), 0.0), 1.0)
        if quantity.marginals:
            with np.errstate(all="ignore"):
                return float(quantity.marginals(element.offsets).probability(lower, upper)[0])
        if self.values[0].size == 1:
            return float(lower <= self.values_of([element]).item() <= upper)
        return None

    def predict(self, request: PredictionRequest | None = None, monitor: Monitor = unwatched) -> Answer:
        return questions.predict(self, request or PredictionRequest(), monitor)

    def query(self, request: QueryRequest, monitor: Monitor = unwatched) -> Answer:
        return questions.query(self, request, monitor)

    def marginal_likelihood(self, monitor: Monitor = unwatched) -> MarginalLikelihood:
        return self.system.marginal_likelihood(self, monitor)

    def mode(self, monitor: Monitor = unwatched, prob: float = 0.95) -> Mode:
        check_mass(prob)
        return self.system.mode(self, monitor, prob)

    def loo(self, monitor: Monitor = unwatched) -> Loo:
        return self.system.loo(self, monitor)

    def sensitivity(self, monitor: Monitor = unwatched, vars: Sequence[str] | None = None) -> Sensitivity:
        return self.system.sensitivity(self, monitor, vars)

    def comparable(self, monitor: Monitor = unwatched, evidence: MarginalLikelihood | None = None) -> Comparable:
        if (events := self.system.scored()) is None:
            raise InputError(f"A `{self.system.kind}` fit has no marginal likelihood to compare.", field="fits")
        return Comparable(
            prior_only=self.settings.prior_only,
            scored=fingerprints.of_events(self.system.observed, [events])[0],
            improper_priors=self.system.improper_priors(),
            evidence=evidence or self.marginal_likelihood(monitor),
            loo=None,
            no_loo=f"A `{self.system.kind}` fit has no leave-one-out densities.",
            pointwise=[],
            order=[],
        )

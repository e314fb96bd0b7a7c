"""A fitted program. Only its random variables are stored: derived quantities are computed again."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from bayesd import prediction
from bayesd.analysis.summary import Interval, Statistics, measure, summary_rows
from bayesd.answers.comparison import comparable
from bayesd.answers.evidence import marginal_likelihood
from bayesd.answers.loo import loo
from bayesd.answers.mode import mode
from bayesd.answers.sensitivity import sensitivity
from bayesd.arrays import Floats
from bayesd.compiler.forward import Forward
from bayesd.elements import Elements, Layout
from bayesd.errors import InputError
from bayesd.exact.knowledge import Knowledge
from bayesd.exact.solution import NotExact
from bayesd.exact.solve import exact_evidence, solve
from bayesd.ir.expr import Array
from bayesd.language.model import Model
from bayesd.posterior import PLOTS, Posterior
from bayesd.progress import Monitor, unwatched
from bayesd.schemas.assessments import Comparable, Loo, Sensitivity
from bayesd.schemas.estimates import Mode
from bayesd.schemas.questions import Answer, PredictionRequest, QueryRequest
from bayesd.schemas.results import MarginalLikelihood, SummaryRow
from bayesd.settings import Settings
from bayesd.sources import Source


class ProgramPosterior(Posterior):
    layout: Layout

    def __init__(
        self, source: Source, model: Model, settings: Settings, values: Floats, recipe: dict[str, Any], layout: Layout
    ) -> None:
        """`values` (elements, chains, draws) holds the parameters, then the predictions. `recipe` can replay them."""
        self.source, self.model, self.settings = source, model, settings
        self.values, self.recipe, self.layout = values, recipe, layout

    @cached_property
    def _flat(self) -> Floats:
        return self.values.reshape(len(self.values), self.values.shape[1] * self.values.shape[2])

    @cached_property
    def knowledge(self) -> Knowledge | None:
        """It is worked out again after `restore`, which takes less time than reading it back would."""
        if self.recipe["method"] == "exact":
            with suppress(NotExact):
                return Knowledge(self.model, solve(self.model) if self.model.sampled else None)
        return Knowledge(self.model, None) if self.model.prior_only else None

    @property
    def plots(self) -> list[str]:
        return list(PLOTS) if self.model.observed and self.model.builder else super().plots

    def require_likelihood(self, wanted: str) -> None:
        if self.recipe["method"] == "abc":
            raise InputError(f"An ABC fit never evaluates the likelihood, so it has no {wanted}.")

    def random_variables(self, wanted: set[Array] | None = None) -> dict[Array, Floats]:
        return self.layout.unpack(self._flat, wanted)

    def select(self, vars: Sequence[str] | None = None) -> list[Elements]:
        return self.layout.select(vars or self.source.shown)

    def _values_of(self, chosen: Sequence[Elements]) -> Floats:
        count, (_, chains, draws) = sum(part.offsets.size for part in chosen), self.values.shape
        if list(chosen) == self.layout.stored:
            return self.values
        derived = [part for part in chosen if part.variable.array.values is None and self.layout.rows(part) is None]
        forward = Forward(self.model.defines, [part.variable.array for part in derived], self.layout.arrays)
        computed = dict(
            zip(
                derived,
                forward.elements(
                    self.random_variables(set(forward.inputs)), chains * draws, [part.offsets for part in derived]
                ),
                strict=True,
            )
        )
        values, start = np.empty((count, chains * draws)), 0
        for part in chosen:
            known, rows = part.variable.array.values, self.layout.rows(part)
            if known is not None:
                found = known.reshape(-1, 1)[part.offsets]
            else:
                found = computed[part] if rows is None else self._flat[rows]
            values[start : start + len(found)] = found
            start += len(found)
        return values.reshape(count, chains, draws)

    def _summary(self, chosen: Sequence[Elements], prob: float = 0.95, interval: Interval = "eti") -> list[SummaryRow]:
        if self.knowledge is None:
            return self._measured(chosen, prob, interval)
        exact = [self.knowledge.summary(part, prob, interval) for part in chosen]
        rest = [
            Elements(part.variable, np.delete(part.offsets, list(rows))) if rows else part
            for part, rows in zip(chosen, exact, strict=True)
            if len(rows) < part.offsets.size
        ]
        measured = iter(self._measured(rest, prob, interval) if rest else [])
        return [
            rows.get(place) or next(measured)
            for part, rows in zip(chosen, exact, strict=True)
            for place in range(part.offsets.size)
        ]

    def _measured(self, chosen: Sequence[Elements], prob: float, interval: Interval) -> list[SummaryRow]:
        statistics = measure(self.values_of(chosen), self.layout.circular(chosen), prob, interval)
        return summary_rows([name for part in chosen for name in part.names()], statistics)

    def _exact_probability(self, element: Elements, lower: float, upper: float) -> float | None:
        return self.knowledge.probability(element, lower, upper) if self.knowledge else None

    def rows_of(self, chosen: Sequence[Elements], statistics: Statistics | None) -> list[SummaryRow]:
        """Of the first elements, given the statistics of the judged rows if they are at hand."""
        names = [name for part in chosen for name in part.names()]
        done, rows = np.zeros(len(names), np.bool_), {}
        if statistics is not None and not self.source.shown:
            done[: self.layout.size] = self.layout.judged[: len(names)]
            rows = {row.name: row for row in summary_rows(list(compress(names, done)), statistics)}
        ends = np.cumsum([part.offsets.size for part in chosen])
        rest = [Elements(p.variable, p.offsets[~own]) for p, own in zip(chosen, np.split(done, ends), strict=False)]
        rows |= {row.name: row for row in self._summary([part for part in rest if part.offsets.size])}
        return [rows[name] for name in names]

    def marginal_likelihood(self, monitor: Monitor = unwatched) -> MarginalLikelihood:
        if self.recipe["method"] == "exact" and not self.model.prior_only:
            with suppress(NotExact):
                return exact_evidence(self.model)
        return marginal_likelihood(self, monitor)

    def predict(self, request: PredictionRequest | None = None, monitor: Monitor = unwatched) -> Answer:
        return prediction.predict(self, request or PredictionRequest(), monitor)

    def query(self, request: QueryRequest, monitor: Monitor = unwatched) -> Answer:
        return prediction.query(self, request, monitor)

    def mode(self, monitor: Monitor = unwatched, prob: float = 0.95) -> Mode:
        return mode(self, monitor, prob)

    def loo(self, monitor: Monitor = unwatched) -> Loo:
        return loo(self, monitor)

    def sensitivity(self, monitor: Monitor = unwatched, vars: Sequence[str] | None = None) -> Sensitivity:
        return sensitivity(self, monitor, vars)

    def comparable(self, monitor: Monitor = unwatched, evidence: MarginalLikelihood | None = None) -> Comparable:
        return comparable(self, monitor, evidence)

"""A fitted model: draws of its random variables, from which everything else is computed when asked for."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np

from bayesd import limits
from bayesd.analysis.summary import Statistics, measure, summary_rows
from bayesd.answers.evidence import marginal_likelihood
from bayesd.answers.probability import checked_range, share_of_draws
from bayesd.arrays import Flags, Floats
from bayesd.compiler.forward import Forward
from bayesd.elements import Elements, Layout
from bayesd.errors import InputError, LimitError
from bayesd.exact.knowledge import Knowledge
from bayesd.exact.solution import NotExact
from bayesd.exact.solve import exact_evidence, solve
from bayesd.ir.expr import Array
from bayesd.language.model import Model
from bayesd.progress import Monitor, unwatched
from bayesd.schemas.results import FitReport, MarginalLikelihood, Probability, SummaryRow
from bayesd.settings import Settings
from bayesd.sources import Source

SUMMARY_ROWS = 200


class Draws(NamedTuple):
    names: list[str]
    values: Floats  # (elements, chains, draws)


class Posterior:
    report: FitReport  # Only `fit` sets it.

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
    def _knowledge(self) -> Knowledge | None:
        """It is worked out again after `restore`, which takes less time than reading it back would."""
        if self.recipe["method"] == "exact":
            with suppress(NotExact):
                return Knowledge(self.model, solve(self.model) if self.model.sampled else None)
        return Knowledge(self.model, None) if self.model.prior_only else None

    def require_likelihood(self, wanted: str) -> None:
        if self.recipe["method"] == "abc":
            raise InputError(f"An ABC fit never evaluates the likelihood, so it has no {wanted}.")

    def random_variables(self, wanted: set[Array] | None = None) -> dict[Array, Floats]:
        return self.layout.unpack(self._flat, wanted)

    def values_of(self, chosen: Sequence[Elements]) -> Floats:
        count, (_, chains, draws) = sum(part.offsets.size for part in chosen), self.values.shape
        if count * chains * draws > limits.DRAW_VALUES:
            raise LimitError(
                f"That is {count:,} elements of {chains * draws:,} draws, past the limit of {limits.DRAW_VALUES:,}"
                " values. Ask for fewer variables at a time.",
                field="vars",
            )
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

    def draws(self, vars: Sequence[str] | None = None) -> Draws:
        """Of variables or single elements. By default: parameters, predictions and scalar derived quantities."""
        return self._draws(self.layout.select(vars or self.source.shown))

    def _draws(self, chosen: Sequence[Elements]) -> Draws:
        values = self.values_of(chosen)
        return Draws([name for part in chosen for name in part.names()], values)

    def summary(
        self, vars: Sequence[str] | None = None, prob: float = 0.95, interval: Literal["eti", "hdi"] = "eti"
    ) -> list[SummaryRow]:
        return self._summary(self.layout.select(vars or self.source.shown), prob, interval)

    def _summary(
        self, chosen: Sequence[Elements], prob: float = 0.95, interval: Literal["eti", "hdi"] = "eti"
    ) -> list[SummaryRow]:
        if not 0 < prob < 1:
            raise InputError(f"The probability of an interval must lie between 0 and 1, not {prob}.", field="prob")
        if self._knowledge is None:
            return self._measured(chosen, prob, interval)
        exact = [self._knowledge.summary(part, prob, interval) for part in chosen]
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

    def _measured(self, chosen: Sequence[Elements], prob: float, interval: Literal["eti", "hdi"]) -> list[SummaryRow]:
        names, values = self._draws(chosen)
        circular: Flags = self.layout.circular(chosen)
        return summary_rows(names, measure(values, circular, prob, interval))

    def probability(self, var: str, lower: float | None = None, upper: float | None = None) -> Probability:
        """That one element lies in a range, ends included."""
        (lower, upper), element = checked_range(lower, upper), self.layout.element(var)
        if self._knowledge and (exact := self._knowledge.probability(element, lower, upper)) is not None:
            return Probability(probability=exact, mcse=0.0, exact=True)
        return share_of_draws(self.values_of([element])[0], lower, upper, bool(self.layout.circular([element])[0]))

    def first_rows(self, statistics: Statistics | None) -> list[SummaryRow]:
        """The start of the default summary, given the statistics of the judged rows if they are at hand."""
        chosen, room = [], SUMMARY_ROWS
        for part in self.layout.select(self.source.shown):
            chosen.append(Elements(part.variable, part.offsets[:room]))
            room -= chosen[-1].offsets.size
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

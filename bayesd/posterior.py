"""A fitted model: draws of its random variables, from which everything else is computed when asked for."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np

from bayesd import limits
from bayesd.analysis.summary import Statistics, measure, summary_rows
from bayesd.arrays import Flags, Floats
from bayesd.compiler.forward import Forward
from bayesd.elements import Elements, Layout
from bayesd.errors import LimitError
from bayesd.evidence import marginal_likelihood
from bayesd.ir.expr import Array
from bayesd.language.model import Model
from bayesd.progress import Monitor, unwatched
from bayesd.results import FitReport, MarginalLikelihood, SummaryRow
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
        return self._draws(self.layout.select(vars))

    def _draws(self, chosen: Sequence[Elements]) -> Draws:
        values = self.values_of(chosen)
        return Draws([name for part in chosen for name in part.names()], values)

    def summary(
        self, vars: Sequence[str] | None = None, prob: float = 0.95, interval: Literal["eti", "hdi"] = "eti"
    ) -> list[SummaryRow]:
        return self._summary(self.layout.select(vars), prob, interval)

    def _summary(
        self, chosen: Sequence[Elements], prob: float = 0.95, interval: Literal["eti", "hdi"] = "eti"
    ) -> list[SummaryRow]:
        names, values = self._draws(chosen)
        circular: Flags = self.layout.circular(chosen)
        return summary_rows(names, measure(values, circular, prob, interval))

    def first_rows(self, statistics: Statistics | None) -> list[SummaryRow]:
        """The start of the default summary, given the statistics of the judged rows if they are at hand."""
        chosen, room = [], SUMMARY_ROWS
        for part in self.layout.select(None):
            chosen.append(Elements(part.variable, part.offsets[:room]))
            room -= chosen[-1].offsets.size
        names = [name for part in chosen for name in part.names()]
        done, rows = np.zeros(len(names), np.bool_), {}
        if statistics is not None:
            done[: self.layout.size] = self.layout.judged[: len(names)]
            rows = {row.name: row for row in summary_rows(list(compress(names, done)), statistics)}
        ends = np.cumsum([part.offsets.size for part in chosen])
        rest = [Elements(p.variable, p.offsets[~own]) for p, own in zip(chosen, np.split(done, ends), strict=False)]
        rows |= {row.name: row for row in self._summary([part for part in rest if part.offsets.size])}
        return [rows[name] for name in names]

    def marginal_likelihood(self, monitor: Monitor = unwatched) -> MarginalLikelihood:
        return marginal_likelihood(self, monitor)

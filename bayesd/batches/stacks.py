"""Many conjugate fits as one model, which is checked, solved and summarised once.

A stack starts with an item that was also fitted alone, and is used only if it gives that item the same numbers.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesd.analysis.summary import COLUMNS
from bayesd.arrays import Floats
from bayesd.batches.looping import START, over_items
from bayesd.elements import Layout
from bayesd.errors import BayesdError
from bayesd.exact.conjugate import Conjugate
from bayesd.exact.solution import NotExact
from bayesd.exact.solve import solve
from bayesd.exact.splitting import split
from bayesd.language import syntax
from bayesd.language.build import Builder
from bayesd.language.data import Data, columns
from bayesd.language.expressions import Translator
from bayesd.language.model import Model
from bayesd.language.parser import parse, parse_expression
from bayesd.methods.exact import Exact
from bayesd.methods.job import Job
from bayesd.programs.posterior import ProgramPosterior
from bayesd.progress import Monitor, Progress
from bayesd.schemas.results import SummaryRow

FEWEST = 3  # A stack costs about as much as this many fits alone.
MOST_DRAWN = 1 << 23  # Values in a stack's draws.
MOST_DATA = 1 << 20
AGREEMENT = 1e-7  # Sums are taken in another order.

Rows = list[SummaryRow]


class Exemplar:
    """An exact fit, and the rows that it gave."""

    def __init__(
        self, posterior: ProgramPosterior, rows: Rows, expressions: Mapping[str, str], monitor: Monitor
    ) -> None:
        self._posterior, self._rows, self._expressions, self._monitor = posterior, rows, expressions, monitor
        self._data = columns(posterior.source.data)
        data_size = sum(variable.array.size for variable in posterior.model.variables.values())
        self.room = min(MOST_DRAWN // (len(rows) * posterior.values[0].size), MOST_DATA // data_size)

    @classmethod
    def of(
        cls, posterior: ProgramPosterior, rows: Rows, expressions: Mapping[str, str], monitor: Monitor
    ) -> Self | None:
        """None unless every random variable has a closed form."""
        model, report = posterior.model, posterior.report
        if report.method != "exact" or not (report.summary_complete and report.diagnostics.reliable):
            return None
        if not model.sampled or model.sampled != model.latents or not isinstance(solve(model), Conjugate):
            return None
        return cls(posterior, rows, expressions, monitor)

    @cached_property
    def _results(self) -> list[syntax.Statement]:
        codes = enumerate(self._expressions.values())
        return [syntax.Statement(START, f"`{k}", (), "=", parse_expression(code)) for k, code in codes]

    def summaries(self, items: Mapping[int, Data]) -> dict[int, Rows]:
        """For data that differ from its own only in their numbers. Any that it leaves out must be fitted alone."""
        data = {k: columns(own) for k, own in items.items()}
        varying = {
            name for name, first in self._data.items() if not all(_same(first, own[name]) for own in data.values())
        }
        found, pending = dict[int, Rows](), [list(data)]
        while pending:
            if len(chosen := pending.pop()) < FEWEST:
                continue
            if (rows := self._stacked([data[k] for k in chosen], varying)) is not None:
                found.update(zip(chosen, rows, strict=True))
            elif len(chosen) < len(data) or self._stacked([self._data], varying):  # Else the program is the cause.
                pending += chosen[: len(chosen) // 2], chosen[len(chosen) // 2 :]
        return found

    def _stacked(self, others: Sequence[dict[str, Any]], varying: set[str]) -> list[Rows] | None:
        self._monitor(Progress("checking", 0.0))
        count = 1 + len(others)
        try:
            model = self._build([self._data, *others], varying)
            if not self._is_regular(model, count):
                return None
            first, *rest = self._summarise(model, count)
        except (BayesdError, NotExact, RecursionError):
            return None
        if len(first) != len(self._rows) or not all(map(_agree, first, self._rows)):
            return None
        names = [{"name": row.name} for row in self._rows]
        return [[row.model_copy(update=name) for row, name in zip(own, names, strict=True)] for own in rest]

    def _build(self, items: Sequence[dict[str, Any]], varying: set[str]) -> Model:
        single = self._posterior.model
        assert single.builder is not None
        per_item = {*varying, *single.builder.definitions, *(result.name for result in self._results)}
        stacked = {name: [item[name] for item in items] for name in per_item & self._data.keys()}
        body = over_items([*parse(single.code), *self._results], len(items), per_item)
        return Builder(body, Translator(self._data | stacked)).build(single.code, single.prior_only)

    def _is_regular(self, model: Model, count: int) -> bool:
        """Whether every item has the exemplar's elements. Data can set a size, or fold a parameter away."""
        single = self._posterior.model
        assert single.builder is not None
        for name in single.builder.definitions:
            one, many = single.variables[name], model.variables[name]
            if many.array.shape != (count, *one.array.shape) or many.labels[1:] != one.labels:
                return False
            if (one.array.values is None) != (many.array.values is None):
                return False
            if np.any((True if one.defined is None else one.defined) != (many.defined is None or many.defined)):
                return False
        whole_results = all(model.variables[result.name].defined is None for result in self._results)
        return whole_results and model.sampled == model.latents

    def _summarise(self, model: Model, count: int) -> list[Rows]:
        single, layout = self._posterior, Layout(model)
        computed = [part.variable.name for part in single.layout.derived] + [result.name for result in self._results]
        values = self._draws(model, layout, count) if computed else np.empty((layout.size, 1, 0))
        posterior = ProgramPosterior(single.source, model, single.settings, values, single.recipe, layout)
        items: list[Rows] = [[] for _ in range(count)]
        for name in [array.name for array in single.layout.arrays] + computed:
            self._monitor(Progress("summarising", 0.0))
            rows = posterior.summary([name])
            each = len(rows) // count
            for k, own in enumerate(items):
                own += rows[k * each : (k + 1) * each]
        return items

    def _draws(self, model: Model, layout: Layout, count: int) -> Floats:
        """Each item draws for itself, from the seed, just as it would alone."""
        single = self._posterior
        stack, like = solve(model), solve(single.model)
        assert isinstance(stack, Conjugate) and isinstance(like, Conjugate)
        exact = Exact(Job(single.model, single.layout, single.settings, self._monitor, math.inf, None, lambda: 0), like)
        parts = [part for array in single.layout.arrays for part in layout.select([array.name])]
        rows = np.hstack([np.reshape(np.asarray(layout.rows(part)), (count, -1)) for part in parts])
        values = np.empty((layout.size, *single.values.shape[1:]))
        for own, solution in zip(rows, split(stack, like, count), strict=True):
            exact.solution = solution
            values[own] = exact.run().values
        return values


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return a is b or np.array_equal(a, b, equal_nan=np.asarray(a).dtype == np.asarray(b).dtype == np.float64)
    return a is b or bool(a == b)


def _agree(a: SummaryRow, b: SummaryRow) -> bool:
    ours, theirs = np.array([[getattr(row, column) for column in COLUMNS] for row in (a, b)], np.float64)
    return bool(np.allclose(ours, theirs, rtol=AGREEMENT, atol=AGREEMENT * (b.sd or 0), equal_nan=True))

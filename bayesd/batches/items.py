"""Fitting the items of a batch in order: each alone, or many conjugate ones at once, with the same numbers."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from bayesd.batches.likeness import Likeness
from bayesd.batches.stacks import Exemplar
from bayesd.errors import BayesdError, InputError
from bayesd.fitting import fit
from bayesd.language.data import Data
from bayesd.language.parser import parse_expression
from bayesd.programs.fitting import DEFAULTS
from bayesd.programs.posterior import ProgramPosterior
from bayesd.progress import Monitor, Progress, unwatched
from bayesd.requests import AnyModel, check_without_data, lower, overlay
from bayesd.schemas.questions import QueryRequest
from bayesd.schemas.results import Diagnostics, SummaryRow
from bayesd.settings import Settings
from bayesd.sources import Source
from bayesd.systems.system import System


class Fitted(NamedTuple):
    summary: list[SummaryRow]  # The fit's own rows, then those of the expressions.
    diagnostics: Diagnostics
    method: str
    details: dict[str, Any]
    notes: list[str]  # On the item's data, such as rows that were dropped.


@dataclass(frozen=True)
class Batch:
    """What the items share. That includes the seed, so an item's numbers are those of a fit to its data alone."""

    model: AnyModel
    data: Mapping[str, Any] = field(default_factory=dict)
    settings: Settings = DEFAULTS
    expressions: dict[str, str] = field(default_factory=dict)

    def check(self) -> None:
        """Raise the faults that every item would have, whatever its data."""
        check_without_data(self.model)
        for name, code in self.expressions.items():
            try:
                parse_expression(code)
            except InputError as error:
                error.field = f"expressions.{name}"
                raise

    def source(self, variation: Data) -> Source | System:
        if isinstance(variation, str) or not isinstance(variation, Mapping | Sequence):
            raise InputError("A variation must be an object of data by name, or a list of rows.", field="variations")
        return lower(self.model, overlay(self.data, variation))

    def fit(self, variations: Sequence[Data], monitor: Monitor = unwatched) -> Iterator[list[Fitted | BayesdError]]:
        """A result or an error for each variation, in order, a few at a time as they become known."""
        items, done = _Items(self, variations, monitor), 0
        while done < len(variations):
            items.fit_from(done)
            piece = []
            while done in items.ready:
                piece.append(items.ready.pop(done))
                done += 1
            yield piece


class _Items:
    def __init__(self, batch: Batch, variations: Sequence[Data], monitor: Monitor) -> None:
        self.ready: dict[int, Fitted | BayesdError] = {}
        self._batch, self._variations, self._monitor = batch, variations, monitor
        self._settings = batch.settings.seeded(batch.model.model_dump(), batch.data)
        self._likeness, self._offered = Likeness(), set[int]()
        self._described = cache(self._describe)

    def fit_from(self, index: int) -> None:
        """Fit one item, and with it any later ones that can be stacked on it."""
        batch = self._batch
        try:
            source = batch.source(self._variations[index])
            posterior = fit(source, source.data, self._settings, self._monitor)
            rows = posterior.report.summary
            if batch.expressions:
                rows = rows + posterior.query(QueryRequest(expressions=batch.expressions), self._monitor).summary
        except BayesdError as error:
            self.ready[index] = error.with_traceback(None)
            return
        report = posterior.report
        self.ready[index] = first = Fitted(rows, report.diagnostics, report.method, report.details, source.notes)
        if index in self._offered or not isinstance(posterior, ProgramPosterior):
            return
        if exemplar := Exemplar.of(posterior, rows, batch.expressions, self._monitor):
            alike = self._alike(index, self._likeness(posterior.source), exemplar.room)
            self._offered.update(alike)
            for k, own in exemplar.summaries({k: other.data for k, other in alike.items()}).items():
                self.ready[k] = first._replace(summary=own, details=alike[k].details, notes=alike[k].notes)

    def _alike(self, index: int, wanted: Hashable, room: int) -> dict[int, Source]:
        following = (k for k in range(index + 1, min(index + room, len(self._variations))) if k not in self._offered)
        return {k: found[0] for k in following if (found := self._described(k)) and found[1] == wanted}

    def _describe(self, index: int) -> tuple[Source, Hashable] | None:
        self._monitor(Progress("checking", 0.0))
        try:
            source = self._batch.source(self._variations[index])
        except BayesdError:
            return None
        return (source, self._likeness(source)) if isinstance(source, Source) else None

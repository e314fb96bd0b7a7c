"""A fit of any kind: named variables with draws, from which everything else is computed when asked for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from bayesd import exports, limits
from bayesd.analysis.summary import Interval, check_mass
from bayesd.answers.probability import checked_range, share_of_draws
from bayesd.arrays import Floats
from bayesd.elements import Elements, Names
from bayesd.errors import InputError, LimitError
from bayesd.progress import Monitor, unwatched
from bayesd.schemas.assessments import Comparable, Loo, Sensitivity
from bayesd.schemas.estimates import Mode
from bayesd.schemas.questions import Answer, PredictionRequest, QueryRequest
from bayesd.schemas.results import FitReport, MarginalLikelihood, Probability, SummaryRow
from bayesd.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIRST_ROWS = 200
PLOTS = ("posterior", "trace", "rank", "forest", "pair", "predictive")

Plot = Callable[[Any, Sequence[str] | None], "Figure"]  # Of a posterior, and of the `vars` that were asked for.


class Draws(NamedTuple):
    names: list[str]
    values: Floats  # (elements, chains, draws)


class Posterior(ABC):
    report: FitReport  # Only `fit` sets it.
    layout: Names
    settings: Settings
    values: Floats  # All that is stored, as (rows, chains, draws).
    recipe: dict[str, Any]  # JSON, with the `method`, the `seed` and whether it is `reliable`. It can replay `values`.
    sampler: Mapping[str, Floats] = MappingProxyType({})  # Statistics of each NUTS transition, as (chains, draws).

    @abstractmethod
    def select(self, vars: Sequence[str] | None = None) -> list[Elements]:
        """The elements that names of variables or elements stand for. No names stand for the main results."""

    @abstractmethod
    def _values_of(self, chosen: Sequence[Elements]) -> Floats: ...

    @abstractmethod
    def _summary(self, chosen: Sequence[Elements], prob: float = 0.95, interval: Interval = "eti") -> list[SummaryRow]:
        """A row for each element, exact where it can be."""

    @abstractmethod
    def _exact_probability(self, element: Elements, lower: float, upper: float) -> float | None: ...

    @abstractmethod
    def predict(self, request: PredictionRequest | None = None, monitor: Monitor = unwatched) -> Answer:
        """Replicates of the observations, predictions for new data, or forecasts."""

    @abstractmethod
    def query(self, request: QueryRequest, monitor: Monitor = unwatched) -> Answer:
        """Expressions of the model language, evaluated in every draw."""

    @abstractmethod
    def marginal_likelihood(self, monitor: Monitor = unwatched) -> MarginalLikelihood: ...

    @abstractmethod
    def mode(self, monitor: Monitor = unwatched, prob: float = 0.95) -> Mode: ...

    @abstractmethod
    def loo(self, monitor: Monitor = unwatched) -> Loo: ...

    @abstractmethod
    def sensitivity(self, monitor: Monitor = unwatched, vars: Sequence[str] | None = None) -> Sensitivity: ...

    @abstractmethod
    def comparable(self, monitor: Monitor = unwatched, evidence: MarginalLikelihood | None = None) -> Comparable:
        """What a comparison needs to know. Pass the fit's `evidence` if it is already known."""

    @property
    def own_plots(self) -> Mapping[str, Plot]:
        """Kinds of plot besides those that every fit has."""
        return {}

    @property
    def plots(self) -> list[str]:
        """The kinds of plot that it has."""
        return [*(kind for kind in PLOTS if kind != "predictive"), *self.own_plots]

    def values_of(self, chosen: Sequence[Elements]) -> Floats:
        """(elements, chains, draws)"""
        count, (_, chains, draws) = sum(part.offsets.size for part in chosen), self.values.shape
        if count * chains * draws > limits.DRAW_VALUES:
            raise LimitError(
                f"That is {count:,} elements of {chains * draws:,} draws, past the limit of {limits.DRAW_VALUES:,}"
                " values. Ask for fewer variables at a time.",
                field="vars",
            )
        return self._values_of(chosen)

    def draws(self, vars: Sequence[str] | None = None) -> Draws:
        """Of variables or single elements. By default: parameters, predictions and scalar derived quantities."""
        chosen = self.select(vars)
        values = self.values_of(chosen)
        return Draws([name for part in chosen for name in part.names()], values)

    def summary(
        self, vars: Sequence[str] | None = None, prob: float = 0.95, interval: Interval = "eti"
    ) -> list[SummaryRow]:
        chosen = self.select(vars)
        check_mass(prob)
        return self._summary(chosen, prob, interval)

    def probability(self, var: str, lower: float | None = None, upper: float | None = None) -> Probability:
        """That one element lies in a range, ends included."""
        (lower, upper), element = checked_range(lower, upper), self.layout.element(var)
        if (exact := self._exact_probability(element, lower, upper)) is not None:
            return Probability(probability=exact, mcse=0.0, exact=True)
        return share_of_draws(self.values_of([element])[0], lower, upper, bool(self.layout.circular([element])[0]))

    def plot(self, kind: str, vars: Sequence[str] | None = None, format: Literal["svg", "png"] = "svg") -> bytes:
        picture: bytes = import_module("bayesd.plots").plot(self, kind, vars, format)  # Matplotlib is slow to load.
        return picture

    def save_draws(self, path: str | PathLike[str], vars: Sequence[str] | None = None) -> None:
        """In the format that the file's name ends with: .csv, .json, .parquet or .nc."""
        if (format := exports.SUFFIXES.get(Path(path).suffix.lower())) is None:
            raise InputError(f"The name of a file of draws ends with one of {', '.join(exports.SUFFIXES)}.")
        pieces = exports.export(self, format, vars)
        first = next(pieces)  # A refusal must not empty the file.
        with Path(path).open("wb") as file:
            file.write(first)
            file.writelines(pieces)

    def first_elements(self) -> tuple[list[Elements], bool]:
        """Those that a fit's report has room for, and whether they are all of the main results."""
        chosen, room = [], FIRST_ROWS
        for part in self.select():
            chosen.append(Elements(part.variable, part.offsets[: max(room, 0)]))
            room -= part.offsets.size
        return chosen, room >= 0

"""Observations, each beside what the fitted model would have given in its place."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from bayesd.arrays import Flags, Floats, Integers
from bayesd.columns import Columns
from bayesd.distributions import Distribution
from bayesd.distributions.restricted import CensoredByFlags
from bayesd.elements import Elements
from bayesd.errors import InputError, suggestion
from bayesd.formula.source import FormulaSource
from bayesd.ir.expr import Array
from bayesd.language.variables import Variable, show
from bayesd.plots.subjects import around
from bayesd.posterior import Posterior
from bayesd.prediction.changes import holding, known_values
from bayesd.prediction.outline import Outline
from bayesd.prediction.outputs import Evaluation, Output
from bayesd.prediction.sites import Site
from bayesd.prediction.world import World
from bayesd.programs.posterior import ProgramPosterior
from bayesd.progress import Monitor, Progress
from bayesd.schemas.questions import PredictionRequest
from bayesd.systems.posterior import SystemPosterior
from bayesd.systems.results import Results
from bayesd.templates.source import TemplateSource

DRAWS, MOST_ROWS, MOST_COLUMNS = 400, 2000, 8
FEW_ROWS, DRAWS_OF_FEW_ROWS = 50, 4000


@dataclass(frozen=True)
class Replicated:
    """One observed variable, or one column of a matrix."""

    name: str
    observed: Floats
    replicates: Floats  # (observations, draws)
    places: Floats  # The number of each observation's row.
    labels: list[str]  # Of the first few observations.
    is_series: bool
    categories: dict[float, str] = field(default_factory=dict)
    nominal: bool = False  # The categories have no order.
    notes: list[str] = field(default_factory=list)


class _Column(NamedTuple):
    title: str  # The user's name for its variable.
    name: str
    offsets: Integers


class _Simulator(Protocol):
    observed: dict[str, Variable]  # By title, as data with NaN where there are none.

    def is_series(self, title: str) -> bool: ...

    def simulate(self, title: str, offsets: Integers, draws: int) -> tuple[Integers, Floats]:
        """Those of the offsets that the model covers, and their replicates."""

    def describe(self, title: str, data: Replicated) -> Replicated:
        """With whatever more is known."""


def replicated(
    posterior: Posterior, vars: Sequence[str] | None, room: int, monitor: Monitor
) -> tuple[list[Replicated], int]:
    """The first that there is room for, and how many there are."""
    assert isinstance(posterior, ProgramPosterior | SystemPosterior)
    simulator = (
        _OfSystem(posterior, monitor) if isinstance(posterior, SystemPosterior) else _OfProgram(posterior, monitor)
    )
    wanted = _wanted(simulator.observed, vars)
    columns = [column for title in wanted for column in _columns(simulator.observed[title], title, wanted[title])]
    if not columns:
        raise InputError("None of those elements was observed.", field="vars")
    return [_replicate(simulator, column) for column in columns[:room]], len(columns)


def _wanted(observed: dict[str, Variable], vars: Sequence[str] | None) -> dict[str, Flags]:
    """The elements that are asked for and have values, of each variable."""
    parts: dict[str, tuple[str, Integers | int | slice | None]] = {}
    for title, variable in observed.items():
        parts[title] = title, slice(None)
        if _is_tall(variable):
            for column in _columns(variable, title, np.ones(variable.array.size, np.bool_)):
                parts[column.name] = title, column.offsets
    wanted: dict[str, Flags] = {}
    for name in vars or observed:
        title, offsets = parts.get(name) or (name.partition("[")[0], None)
        if title not in observed:
            message = f"`{name}` is not observed.{suggestion(name, parts)} This plot shows {', '.join(observed)}."
            raise InputError(message, field="vars")
        if offsets is None and (offsets := observed[title].offset_of(name[len(title) + 1 : -1])) is None:
            raise InputError(f"`{name}` is not an element of `{title}`.", field="vars")
        wanted.setdefault(title, np.zeros(observed[title].array.size, np.bool_))[offsets] = True
    return {title: own & ~np.isnan(known_values(observed[title])).ravel() for title, own in wanted.items()}


def _is_tall(variable: Variable) -> bool:
    """Whether it is a matrix whose columns are best seen apart, such as several series."""
    shape = variable.array.shape
    return (
        len(shape) == 2
        and shape[0] > max(MOST_COLUMNS, shape[1])
        and bool(variable.labels[1] or shape[1] <= MOST_COLUMNS)
    )


def _columns(variable: Variable, title: str, wanted: Flags) -> Iterator[_Column]:
    offsets = np.flatnonzero(wanted)
    if _is_tall(variable):
        width = variable.array.shape[1]
        for column, label in enumerate(variable.labels[1] or range(1, width + 1)):
            if (own := offsets[offsets % width == column]).size:
                yield _Column(title, label if isinstance(label, str) else f"{title}[:,{show(label)}]", own)
    elif offsets.size:
        yield _Column(title, title, offsets)


def _replicate(simulator: _Simulator, column: _Column) -> Replicated:
    (title, name, offsets), notes = column, []
    variable, is_series = simulator.observed[title], simulator.is_series(title)
    if offsets.size > MOST_ROWS:
        which = "the last" if is_series else "a random"
        notes.append(f"{name}: {which} {MOST_ROWS:,} of {offsets.size:,} observations.")
        offsets = np.sort((offsets if is_series else np.random.default_rng(0).permutation(offsets))[-MOST_ROWS:])
    offsets, replicates = simulator.simulate(title, offsets, DRAWS_OF_FEW_ROWS if offsets.size <= FEW_ROWS else DRAWS)
    rows = offsets // variable.array.shape[1] if _is_tall(variable) else offsets
    numbers = variable.labels[0] if is_series and (len(variable.labels) == 1 or _is_tall(variable)) else None
    places = np.take(numbers, rows) if numbers and not isinstance(numbers[0], str) else rows + 1
    labels = [title + element.removeprefix(variable.name) for element in variable.element_names(offsets[:FEW_ROWS])]
    observed = known_values(variable).ravel()[offsets]
    found = Replicated(name, observed, replicates, places.astype(np.float64), labels, is_series, notes=notes)
    return simulator.describe(title, found)


def _spaced(stored: int, draws: int) -> Integers:
    """Evenly through all the chains. Each has its own noise, so a draw may serve more than once."""
    return np.linspace(0, stored - 1, draws).astype(np.int64)


class _OfProgram:
    def __init__(self, posterior: ProgramPosterior, monitor: Monitor) -> None:
        self._posterior, self._monitor, self._rng = posterior, monitor, np.random.default_rng(0)
        titles, model = posterior.source.scenario(PredictionRequest()).titles, posterior.model
        self.observed = {titles.get(name, name): model.variables[name] for name in model.observed}
        self._world = cache(self._build)

    def _build(self, title: str) -> World:
        world, name = World(self._posterior, {}, []), self.observed[title].name
        world.build([name], [name])
        return world

    def _sites(self, title: str) -> list[Site]:
        return [site for site in self._world(title).simulator.sites if site.name == self.observed[title].name]

    def is_series(self, title: str) -> bool:
        """In a program, whether it rests on something that an earlier iteration of a loop defines."""
        source, name = self._posterior.source, self.observed[title].name
        if isinstance(source, TemplateSource | FormulaSource):
            return source.is_series if isinstance(source, TemplateSource) else source.series is not None
        assert self._posterior.model.builder
        program = Outline(self._posterior.model.builder.body)
        loops = {statement.name for statement, _ in program.statements if statement.subscripts}
        return any(other in program.upstream(program.needs[other]) for other in program.upstream([name]) & loops)

    def simulate(self, title: str, offsets: Integers, draws: int) -> tuple[Integers, Floats]:
        variable = self.observed[title]
        wanted, result = np.isin(np.arange(variable.array.size), offsets), Array(variable.name, variable.array.shape)
        outputs = [Output(variable, site.draw(result), wanted) for site in self._sites(title)]
        evaluation, chosen = (
            Evaluation(self._world(title), outputs),
            _spaced(math.prod(self._posterior.values.shape[1:]), draws),
        )
        blocks = list(evaluation.blocks(chosen, draws, self._rng, lambda: self._monitor(Progress("summarising", 0.5))))
        if not blocks:
            raise InputError(f"No `~` statement covers those elements of `{title}`.", field="vars")
        offsets, order = np.unique(np.concatenate([rows.offsets for rows in evaluation.rows]), return_index=True)
        return offsets, np.concatenate(blocks)[order]

    def describe(self, title: str, data: Replicated) -> Replicated:
        sources = [site.source for site in self._sites(title) if isinstance(site.source, Distribution)]
        if any(isinstance(source, CensoredByFlags) for source in sources):
            data.notes.append(f"Some observations of {title} are censored, and their replicates are not.")
        if all(source.support.kind == "circle" for source in sources):
            direction = float(np.angle(np.exp(1j * data.observed).sum()))
            return replace(
                data, observed=around(data.observed, direction), replicates=around(data.replicates, direction)
            )
        source = self._posterior.source
        if not isinstance(source, FormulaSource) or not source.response.categories:
            return replace(data, nominal=any(source.name.startswith("categorical") for source in sources))
        outcomes = source.described.family.outcomes
        named = {float(code): name for code, name in enumerate(source.response.categories, int(outcomes != "binary"))}
        return replace(data, categories=named, nominal=outcomes not in ("binary", "ordinal"))


class _OfSystem:
    """A prediction with no new data has the table's row numbers on its first axis, and any series on its second."""

    def __init__(self, posterior: SystemPosterior, monitor: Monitor) -> None:
        system, table = posterior.system, Columns(posterior.system.data)
        prediction = system.predict(posterior, PredictionRequest(), np.random.default_rng(0), monitor)
        self._results = Results(
            prediction.quantities, len(posterior.values[0]), posterior.layout.draws * prediction.repeats
        )
        self._variable = result = self._results.variables[prediction.shown[0]]
        rows = np.array(result.labels[0], np.int64) - 1
        values = np.column_stack([table.values(name)[rows] for name in system.observed]).reshape(result.array.shape)
        self.observed = {result.name: holding(result, values)}

    def is_series(self, title: str) -> bool:
        return len(self._variable.labels) == 2

    def simulate(self, title: str, offsets: Integers, draws: int) -> tuple[Integers, Floats]:
        thin = max(self._results.chains * self._results.draws // draws, 1)
        return offsets, self._results.values([Elements(self._variable, offsets)], thin).reshape(offsets.size, -1)

    def describe(self, title: str, data: Replicated) -> Replicated:
        return data

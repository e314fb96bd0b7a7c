"""Observations, each beside what the fitted model would have given in its place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from bayesd.arrays import Flags, Floats, Integers
from bayesd.distributions.restricted import CensoredByFlags
from bayesd.errors import InputError, suggestion
from bayesd.formula.source import FormulaSource
from bayesd.ir.expr import Array
from bayesd.language.variables import Variable, show
from bayesd.posterior import Posterior
from bayesd.prediction.changes import known_values
from bayesd.prediction.outputs import Evaluation, Output
from bayesd.prediction.world import World
from bayesd.programs.posterior import ProgramPosterior
from bayesd.progress import Monitor, Progress
from bayesd.schemas.questions import PredictionRequest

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


def can_replicate(posterior: Posterior) -> bool:
    return isinstance(posterior, ProgramPosterior) and bool(posterior.model.observed and posterior.model.builder)


def replicated(
    posterior: Posterior, vars: Sequence[str] | None, room: int, monitor: Monitor
) -> tuple[list[Replicated], int]:
    """The first that there is room for, and how many there are."""
    assert isinstance(posterior, ProgramPosterior)
    titles = posterior.source.scenario(PredictionRequest()).titles
    by_title = {titles.get(name, name): posterior.model.variables[name] for name in posterior.model.observed}
    wanted = _wanted(by_title, vars)
    columns = [(title, *column) for title in wanted for column in _columns(by_title[title], title, wanted[title])]
    if not columns:
        raise InputError("None of those elements was observed.", field="vars")
    return [_replicate(posterior, by_title[title], title, *rest, monitor) for title, *rest in columns[:room]], len(
        columns
    )


def _wanted(observed: dict[str, Variable], vars: Sequence[str] | None) -> dict[str, Flags]:
    """The elements that are asked for and have values, of each variable."""
    wanted: dict[str, Flags] = {}
    for name in vars or observed:
        title = next((title for title in observed if name == title or name.startswith(f"{title}[")), None)
        if title is None:
            message = f"`{name}` is not observed.{suggestion(name, observed)} This plot shows {', '.join(observed)}."
            raise InputError(message, field="vars")
        variable = observed[title]
        offset = slice(None) if name == title else variable.offset_of(name[len(title) + 1 :].removesuffix("]"))
        if offset is None:
            raise InputError(f"`{name}` is not an element of `{title}`.", field="vars")
        wanted.setdefault(title, np.zeros(variable.array.size, np.bool_))[offset] = True
    return {title: own & ~np.isnan(known_values(observed[title])).ravel() for title, own in wanted.items()}


def _columns(variable: Variable, title: str, wanted: Flags) -> Iterator[tuple[str, Integers, int]]:
    """Each with its name, its offsets and the step from one of its rows to the next. Only a tall matrix has several."""
    shape, offsets = variable.array.shape, np.flatnonzero(wanted)
    if len(shape) == 2 and shape[1] <= MOST_COLUMNS < shape[0]:
        for column, name in enumerate(variable.labels[1] or range(1, shape[1] + 1)):
            if (own := offsets[offsets % shape[1] == column]).size:
                yield f"{title}[:,{show(name)}]", own, shape[1]
    elif offsets.size:
        yield title, offsets, 1


def _replicate(
    posterior: ProgramPosterior,
    variable: Variable,
    title: str,
    name: str,
    offsets: Integers,
    stride: int,
    monitor: Monitor,
) -> Replicated:
    world, rng, source = World(posterior, {}, []), np.random.default_rng(0), posterior.source
    own = variable.name
    is_series = _follows_itself(world, own) or bool(getattr(source, "is_series", getattr(source, "series", False)))
    notes = []
    if offsets.size > MOST_ROWS:
        notes.append(
            f"{name}: {'the last' if is_series else 'a random'} {MOST_ROWS:,} of {offsets.size:,} observations."
        )
        offsets = offsets[-MOST_ROWS:] if is_series else np.sort(rng.choice(offsets, MOST_ROWS, replace=False))
    world.build([own], [own])
    wanted = np.zeros(variable.array.size, np.bool_)
    wanted[offsets] = True
    sites = [site for site in world.simulator.sites if site.name == own]
    evaluation = Evaluation(world, [Output(variable, s.draw(Array(own, variable.array.shape)), wanted) for s in sites])
    stored = posterior.values.shape[1] * posterior.values.shape[2]
    chosen = np.linspace(0, stored - 1, DRAWS_OF_FEW_ROWS if offsets.size <= FEW_ROWS else DRAWS).astype(np.int64)
    blocks = list(evaluation.blocks(chosen, chosen.size, rng, lambda: monitor(Progress("summarising", 0.5))))
    if not blocks:
        raise InputError(f"No `~` statement covers those elements of `{title}`.", field="vars")
    offsets, order = np.unique(np.concatenate([rows.offsets for rows in evaluation.rows]), return_index=True)
    if any(isinstance(site.source, CensoredByFlags) for site in sites):
        notes.append(f"Some observations of {title} are censored, and their replicates are not.")
    categories, nominal = _categories(posterior, variable)
    return Replicated(
        name,
        known_values(variable).ravel()[offsets],
        np.concatenate(blocks)[order],
        offsets // stride + 1.0,
        [title + element.removeprefix(own) for element in variable.element_names(offsets[:FEW_ROWS])],
        is_series,
        categories,
        nominal or any(getattr(site.source, "name", "").startswith("categorical") for site in sites),
        notes,
    )


def _follows_itself(world: World, name: str) -> bool:
    """Whether an observation depends on others, or on a state that depends on its own past."""
    program = world.program
    return any(other in program.upstream(program.needs.get(other, ())) for other in program.upstream([name]))


def _categories(posterior: ProgramPosterior, variable: Variable) -> tuple[dict[float, str], bool]:
    """The names of the values of a formula's response, and whether they have no order."""
    source = posterior.source
    if not isinstance(source, FormulaSource) or not source.response.categories:
        return {}, False
    outcomes = source.described.family.outcomes
    named = enumerate(source.response.categories, int(outcomes != "binary"))
    return {float(code): name for code, name in named}, outcomes not in ("binary", "ordinal")

"""A request -> the outputs that answer it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayesd.arrays import Flags
from bayesd.distributions import Distribution
from bayesd.distributions.requirements import all_hold
from bayesd.elements import Elements
from bayesd.errors import InputError, suggestion
from bayesd.ir.expr import Array
from bayesd.ir.functions import where
from bayesd.ir.statements import Define, Draw
from bayesd.language import syntax
from bayesd.language.variables import Variable
from bayesd.prediction.changes import shared_elements
from bayesd.prediction.conditional import INNER_DRAWS, ConditionalNormal, SimulatedMean
from bayesd.prediction.expressions import in_field, names_in, parsed, translated, written_to
from bayesd.prediction.outputs import Output
from bayesd.prediction.report import report
from bayesd.prediction.sites import Site
from bayesd.prediction.world import World
from bayesd.progress import Monitor, Progress, unwatched
from bayesd.schemas.questions import Answer, PredictionRequest, QueryRequest
from bayesd.sources import Scenario

if TYPE_CHECKING:
    from bayesd.programs.posterior import ProgramPosterior


def predict(posterior: "ProgramPosterior", request: PredictionRequest, monitor: Monitor = unwatched) -> Answer:
    """Replicates, predictions for new data or forecasts. For a fit of the prior alone, the prior predictive."""
    monitor(Progress("checking", 0.0))
    model, scenario = posterior.model, posterior.source.scenario(request)
    named = [_with_variable(name, model.variables, scenario.titles) for name in scenario.vars]
    world, expressions = _start(posterior, scenario, scenario.expressions)
    if not (named or expressions):
        named = [(name, name) for name in _predictable(world)]
    names = list(dict.fromkeys(own for own, _ in named))
    # A prediction that the fit already simulated keeps its draws, unless the question is another one.
    uninformed = {latent.array.name for latent in model.latents if latent.array not in model.informed}
    again = {*model.observed, *(uninformed if request.kind == "mean" else uninformed & world.affected)}
    replicated = [name for name in names if name in again]
    with in_field("data" if scenario.data else None):
        world.build([*names, *names_in(expressions)], replicated)
    outputs: list[Output] = []
    for name in names:
        variable = world.simulator.translator.variable(name)
        wanted = _chosen(variable, [element for own, element in named if own == name])
        if scenario.only_new and (name, name) in named and variable.array.size > model.variables[name].array.size:
            wanted[shared_elements(model.variables[name], variable)[1]] = False
        result = Variable(Array(scenario.titles.get(name, name), variable.array.shape), variable.labels)
        if name not in replicated:
            outputs.append(_whole(world, result, variable, wanted))
            continue
        is_read = name in world.program.read or name in names_in(expressions)
        for site in (site for site in world.simulator.sites if site.name == name):
            outputs.append(replace(_predicted(site, variable, wanted, request.kind, is_read), variable=result))
    if not (outputs or expressions):
        raise InputError(f"Under these data, no `~` statement covers an element of `{names[0]}`.", field="data")
    notes = scenario.notes + world.notes + _notes_on_means(outputs)
    return report(world, outputs + _evaluated(world, expressions), request, notes, monitor)


def query(posterior: "ProgramPosterior", request: QueryRequest, monitor: Monitor = unwatched) -> Answer:
    monitor(Progress("checking", 0.0))
    scenario = posterior.source.scenario(request)
    world, expressions = _start(posterior, scenario, request.expressions)
    with in_field("data" if scenario.data else None):
        world.build(names_in(expressions))
    return report(world, _evaluated(world, expressions), request, scenario.notes + world.notes, monitor)


def _start(
    posterior: "ProgramPosterior", scenario: Scenario, codes: Mapping[str, str]
) -> tuple[World, dict[str, syntax.Node]]:
    if posterior.model.builder is None:
        raise InputError("An ABC fit has no predictions or queries. Define the quantity in the program, and fit again.")
    expressions = parsed(codes)
    world = World(posterior, scenario.data, names_in(expressions))
    for name, expression in expressions.items():
        with in_field(f"expressions.{name}"):
            expressions[name] = world.frozen(expression)
    return world, expressions


def _with_variable(name: str, known: Collection[str], titles: Mapping[str, str]) -> tuple[str, str]:
    """The variable that a name such as `y[3]` belongs to, and the name in the program's terms."""
    for own, title in titles.items():
        if title not in known and (name == title or name.startswith(f"{title}[")):
            return own, own + name.removeprefix(title)
    stems = [name, *(name[:k].strip() for k, character in enumerate(name) if character == "[")]
    own = next((stem for stem in stems if stem in known), stems[:2][-1])
    if own not in known:
        raise InputError(f"The model has no variable `{name}`.{suggestion(own, known)}", field="vars")
    return own, name


def _predictable(world: World) -> list[str]:
    """The observed variables, and the predictions that new data change. With nothing observed, the last in line."""
    model = world.posterior.model
    if model.observed:
        return model.observed + [name for name in model.predicted if name in world.affected]
    if model.likelihood_terms and not model.predicted:
        raise InputError(
            "`log_likelihood +=` says how to weigh data but not how to simulate them. Name quantities in `vars`.",
            field="vars",
        )
    feeding = world.program.upstream(n for name in model.parameters for n in world.program.needs[name] - {name})
    return model.predicted or [name for name in model.parameters if name not in feeding] or model.parameters


def _chosen(variable: Variable, names: Sequence[str]) -> Flags:
    """The elements that names such as `y` and `y[3]` stand for."""
    if variable.text:
        raise InputError(f"`{variable.name}` is text, which has no summary or draws.", field="vars")
    defined = np.ones(variable.array.size, np.bool_) if variable.defined is None else variable.defined.ravel()
    wanted = defined & (variable.name in names)
    for name in (name for name in names if name != variable.name):
        offset = (
            variable.offset_of(name.removeprefix(variable.name).partition("[")[2].removesuffix("]"))
            if name.endswith("]")
            else None
        )
        if offset is None or not defined[offset]:
            raise InputError(f"`{name}` is not an element of `{variable.name}` under these data.", field="vars")
        wanted[offset] = True
    return wanted


def _whole(world: World, result: Variable, variable: Variable, wanted: Flags) -> Output:
    fitted = world.posterior.model.variables.get(variable.name)
    angles = world.posterior.layout.circular([Elements(fitted, np.arange(fitted.array.size))] if fitted else [])
    return Output(result, written_to(result, variable.tensor()), wanted, bool(angles.size and angles.all()))


def _predicted(site: Site, variable: Variable, wanted: Flags, kind: str, is_read: bool) -> Output:
    """An element that something else reads is drawn once, so that the two agree in every draw."""
    draw, source = site.draw(Array(site.name, variable.array.shape)), site.source
    statement: Define | Draw = draw
    value = None
    if kind == "observation":
        value = variable.array[draw.target.args] if site.simulated and is_read else None
    elif isinstance(source, ConditionalNormal):
        statement = replace(draw, source=replace(source, noisy=False))
    elif isinstance(source, Distribution) and (mean := source.expectation(*draw.event)) is not None:
        value = where(all_hold(source.requirements()), mean, np.nan)
    else:
        assert isinstance(source, Distribution)
        statement = replace(draw, source=SimulatedMean(source))
    if value is not None:
        statement = Define(draw.target, value, loops=draw.written_loops, when=draw.when)
    return Output(variable, statement, wanted, isinstance(source, Distribution) and source.support.kind == "circle")


def _notes_on_means(outputs: Sequence[Output]) -> list[str]:
    simulated = [o for o in outputs if isinstance(o.statement, Draw) and isinstance(o.statement.source, SimulatedMean)]
    return [
        f"The expected value of `{name}` has no formula, so each draw is the mean of {INNER_DRAWS} simulations."
        f" Its sd and interval include noise of {INNER_DRAWS**-0.5:.0%} of an observation's sd."
        for name in dict.fromkeys(output.variable.name for output in simulated)
    ]


def _evaluated(world: World, expressions: Mapping[str, syntax.Node]) -> list[Output]:
    outputs, translator = [], world.simulator.translator
    known = {*world.posterior.model.variables, *world.changes.given}
    for name, expression in expressions.items():
        with in_field(f"expressions.{name}"):
            result, define = translated(name, expression, translator, known)
            if isinstance(expression, syntax.Name):
                variable = translator.variable(expression.name)
                outputs.append(_whole(world, result, variable, _chosen(variable, [variable.name])))
            else:
                outputs.append(Output(result, define, np.ones(result.array.size, np.bool_)))
    return outputs

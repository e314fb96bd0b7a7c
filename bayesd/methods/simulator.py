"""A program read as a simulator of its own data, for ABC."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayesd.arrays import Floats
from bayesd.compiler.forward import Forward
from bayesd.errors import InputError, LimitError, listed, suggestion
from bayesd.ir.expr import Array, data, extent
from bayesd.ir.functions import equal
from bayesd.ir.schedule import schedule
from bayesd.ir.statements import Define, Write, upstream
from bayesd.ir.tensor import Tensor
from bayesd.language import syntax
from bayesd.language.build import Builder
from bayesd.language.data import Data, columns
from bayesd.language.expressions import Translator
from bayesd.language.model import Latent, Model
from bayesd.language.parser import parse, parse_expression
from bayesd.language.variables import Variable
from bayesd.settings import AbcSettings

FEW = 10  # Observations that can be compared one by one, and elements that are never taken for noise.
MOST_SUMMARIES = 200  # Elements.
EXAMPLE = '`"abc": {"summaries": {"centre": "mean(y)", "spread": "sd(y)"}}`'


@dataclass(frozen=True)
class Simulator:
    names: list[str]  # Of the summaries' elements.
    observed: Floats  # Their values on the real data.
    forward: Forward  # From the parameters to the summaries.
    size: int  # Values in one simulation.
    data_names: list[str]
    noise: list[str]

    def __call__(self, parameters: dict[Array, Floats], count: int, rng: np.random.Generator) -> Floats:
        """How far each of `count` simulations misses each summary: (count, summaries)."""
        found = self.forward(parameters, count, rng).values()
        return np.vstack([values.reshape(-1, count) for values in found]).T - self.observed


@dataclass(frozen=True, eq=False)
class SimulatedModel(Model):
    """The parameters and their priors, which is all that has a density. The rest is in the simulator."""

    simulator: Simulator = field(kw_only=True)

    @cached_property
    def informed(self) -> set[Array]:
        return {latent.array for latent in self.latents}

    @cached_property
    def observed(self) -> list[str]:
        return self.simulator.data_names


class _SimulatingBuilder(Builder):
    """Data on the left of a `~` or an `=` are simulated like any other variable. `real` keeps their values."""

    def __init__(self, code: str, given: Data) -> None:
        super().__init__(parse(code), Translator(columns(given)))
        self.real: dict[Array, Variable] = {}

    def _check_names(self) -> None:
        statements = self.statements
        for statement, _ in statements:
            if statement.operator == "+=":
                message = f"ABC simulates the model, and `{statement.name} +=` cannot be simulated. Use `~` and `=`."
                raise InputError(message, statement.place)
        self.statements = [(replace(statement, operator="~"), scope) for statement, scope in statements]
        super()._check_names()
        self.statements = statements

    def _declare_observed(self, name: str) -> None:
        real = self.translator.variable(name)
        self.translator.declare(simulated := replace(real, array=Array(name, real.array.shape), defined=None))
        self.real[simulated.array] = real

    def _compute(self, names: list[str], defines: list[Define]) -> None:
        super()._compute(names, defines)
        for name in sorted(self.observed.intersection(names)):  # As in `log_y = log(y); log_y ~ ...`.
            self.observed.remove(name)
            self._declare_observed(name)

    def declare_variables(self) -> None:
        super().declare_variables()
        for array, real in self.real.items():
            variable = self.translator.variables[real.name]
            covered = self.written(variable, "~")
            if real.name in self.translator.given:
                assigned = self.written(variable, "=")
                if (assigned & covered).any():
                    raise InputError(f"`{real.name}` has both a `~` and an `=`. Remove one.", variable.place)
                covered |= assigned
                self.defines += [
                    self._define(s, scope) for s, scope in self.definitions[real.name] if s.operator == "="
                ]
            if not covered.all():  # Such as the first value of a series, which every simulation starts from.
                element, loops = variable.tensor().general()
                fixed = equal(data("covered", covered)[loops], 0)
                self.defines.append(
                    Define(element, data(array.name, real.array.values)[loops], loops=loops, when=fixed)
                )

    def summary(self, name: str, text: str) -> Define:
        with _in_summary(name):
            node = parse_expression(text)
            known = self.definitions.keys() | self.translator.given.keys()
            for unknown in sorted(set(syntax.names_in(node)) - known):
                raise InputError(self.translator.unknown(unknown, list(self.definitions)))
            return self.stored(name, self.translator.number(node, self.program))

    def stored(self, name: str, tensor: Tensor) -> Define:
        value, loops = tensor.general()
        if math.prod(map(extent, loops)) > MOST_SUMMARIES:
            raise LimitError(f"It has more than the limit of {MOST_SUMMARIES} elements.")
        self.translator.check.reads([value], loops)
        return Define(Array(name, tuple(map(extent, loops)))[loops], value, loops=loops)


@contextmanager
def _in_summary(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"In the summary `{name}`: {error.message}", field=f"settings.abc.summaries.{name}") from None


def build_simulated_model(code: str, given: Data, settings: AbcSettings | None) -> SimulatedModel:
    """What `build_model` is to the other methods."""
    settings = settings or AbcSettings()
    try:
        builder = _SimulatingBuilder(code, given)
        whole = builder.build(code, False)
        summaries = _summaries(builder, settings)
    except RecursionError:
        raise LimitError("The program or a summary is nested too deeply.") from None
    writes: list[Write] = [*whole.defines, *whole.latents]
    schedule(writes)
    observed = np.concatenate([_observed(summary, whole, builder.real) for summary in summaries])
    parameters = _parameters(whole, set(builder.real), settings.parameters)
    unknown = {latent.array for latent in whole.latents}.union(builder.real) - parameters
    lost = {write.array for write in writes if not unknown.isdisjoint(upstream([write.array], writes))}
    outputs, inputs = [summary.array for summary in summaries], sorted(parameters, key=lambda array: array.serial)
    simulator = Simulator(
        [name for a in outputs for name in Variable(a, (None,) * len(a.shape)).element_names(np.arange(a.size))],
        observed,
        Forward([*(write for write in writes if write.array not in parameters), *summaries], outputs, inputs),
        sum(array.size for array in upstream(outputs, [*writes, *summaries])),
        [array.name for array in builder.real],
        sorted(array.name for array in unknown.intersection(upstream(builder.real, writes)).difference(builder.real)),
    )
    variables = {name: builder.real.get(variable.array, variable) for name, variable in whole.variables.items()}
    return SimulatedModel(
        code,
        {name: variable for name, variable in variables.items() if variable.array not in lost},
        [define for define in whole.defines if define.array not in lost],
        [latent for latent in whole.latents if latent.array in parameters],
        [],
        [],
        [],
        False,
        simulator=simulator,
    )


def _summaries(builder: _SimulatingBuilder, settings: AbcSettings) -> list[Define]:
    if not builder.real:
        raise InputError(
            "Nothing is observed: no variable on the left of a `~` or an `=` is in the data.", field="data"
        )
    if settings.summaries:
        return [builder.summary(name, text) for name, text in settings.summaries.items()]
    if sum(array.size for array in builder.real) > FEW:
        message = f"ABC needs summaries by which to compare more than {FEW} observations, such as {EXAMPLE}."
        raise InputError(message, field="settings.abc.summaries")
    return [builder.stored(array.name, builder.translator.variables[array.name].tensor()) for array in builder.real]


def _observed(summary: Define, whole: Model, real: dict[Array, Variable]) -> Floats:
    defines = [*(define for define in whole.defines if define.array not in real), summary]
    needs = upstream([summary.array], defines)
    with _in_summary(summary.array.name):
        for latent in whole.latents:
            if latent.array in needs and latent.array not in real:
                raise InputError(f"It reads `{latent.array.name}`, which is not observed. Use the data alone.")
        if needs.isdisjoint(real):
            names = listed(array.name for array in real)
            raise InputError(f"It reads none of what is simulated ({names}), so it can tell nothing apart.")
        given = {array: np.asarray(variable.array.values)[..., None] for array, variable in real.items()}
        values = Forward(defines, [summary.array], list(real))(given, 1)[summary.array].ravel()
        if not values.size or not np.isfinite(values).all():
            raise InputError("It has no finite value on the observed data. Does it read a null?")
    return values


def _parameters(whole: Model, simulated: set[Array], asked: list[str] | None) -> set[Array]:
    """Any choice gives the same posterior, as long as it holds all that a chosen variable's prior depends on."""
    writes: list[Write] = [*whole.defines, *whole.latents]
    latents = {latent.array.name: latent for latent in whole.latents if latent.array not in simulated}
    longest, informed = max(array.size for array in simulated), upstream(simulated, writes)
    for latent in whole.latents:
        if latent.has_infinite_mass:
            message = f"`{latent.array.name}` has an improper prior, which ABC cannot draw from. Give it a proper one."
            raise InputError(message, latent.place)
    barred = simulated | {latent.array for latent in latents.values() if not latent.source.support.continuous}
    if asked is None:
        barred |= {latent.array for latent in latents.values() if _is_noise(latent, longest)}
    eligible = {name: x.array for name, x in latents.items() if barred.isdisjoint(upstream([x.array], writes))}
    for name in asked or ():
        if name not in eligible:
            message = f"`{name}` is not a continuous parameter, or its prior depends on something that is not."
            raise InputError(message + suggestion(name, eligible), field="settings.abc.parameters")
    chosen = [eligible[name] for name in asked] if asked else informed.intersection(eligible.values())
    if not chosen:
        message = "ABC found no continuous parameter that the data depend on. Name them in `settings.abc.parameters`."
        raise InputError(message, field="settings.abc.parameters")
    return upstream(chosen, writes).intersection(eligible.values())


def _is_noise(latent: Latent, observations: int) -> bool:
    return latent.array.size > FEW and 2 * latent.array.size >= observations

"""A model checked against its data: what every front end makes and every engine starts from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from bayesd.distributions import Distribution
from bayesd.ir.expr import Array, Expr
from bayesd.ir.functions import where
from bayesd.ir.statements import Define, Draw, Score, Statement, upstream
from bayesd.ir.tensor import Tensor
from bayesd.ir.traverse import substitute
from bayesd.language.densities import runtime_conditions
from bayesd.language.variables import Variable

if TYPE_CHECKING:
    from bayesd.language.build import Builder


@dataclass(frozen=True, eq=False)
class Latent(Draw):
    """A `~` statement whose left side has no value in the data: a parameter, a missing value or a prediction."""

    source: Distribution

    @property
    def has_infinite_mass(self) -> bool:
        """Unlike ordered elements, whose mass is finite but not known."""
        return not self.source.proper and self.source.support.kind != "ordered"

    @cached_property
    def value(self) -> Tensor:
        sizes = [variable.args[0] for variable in self.event]
        return Tensor(sizes, lambda *at: substitute(self.target, dict(zip(self.event, at, strict=True))))


@dataclass(frozen=True, eq=False)
class Observation(Statement):
    name: str
    value: Tensor  # One event.
    source: Distribution

    @property
    def inputs(self) -> Sequence[Expr]:
        return [self.value.reduce(), *self.source.expressions()]


def scores(statement: Statement, log_density: Expr, conditions: Sequence[Expr] = ()) -> list[Score]:
    """A density in the loops of a statement. Its conditions stand apart, so that it stays a plain sum of terms."""
    values = [log_density, *(where(condition, 0, -math.inf) for condition in conditions)]
    return [Score(value, loops=statement.loops, when=statement.when, place=statement.place) for value in values]


def observation_scores(observation: Observation) -> list[Score]:
    source, value = observation.source, observation.value
    conditions = runtime_conditions(source.requirements() + source.contains(value))
    return scores(observation, source.log_density(value), conditions)


@dataclass(frozen=True, eq=False)
class Model:
    code: str
    variables: dict[str, Variable]  # Those that statements define come first, in the order of the program.
    defines: list[Define]  # Quantities that depend on data alone are already among the variables' values.
    latents: list[Latent]
    observations: list[Observation]
    likelihood_terms: list[Score]
    prior_terms: list[Score]
    prior_only: bool
    builder: Builder | None = field(default=None, repr=False)  # What made it: new data start from there.

    def _ancestors(self, statements: Sequence[Statement]) -> set[Array]:
        improper = [latent.array for latent in self.latents if not latent.source.proper]
        reads = [array for statement in statements for array in statement.reads]
        return upstream(reads + improper, [*self.defines, *self.latents])

    @cached_property
    def informed(self) -> set[Array]:
        """What an observation or an unnormalised prior depends on. All else is a prediction."""
        return self._ancestors([*self.observations, *self.likelihood_terms, *self.prior_terms])

    @cached_property
    def sampled(self) -> list[Latent]:
        """The statements that need an engine. The other latent ones are simulated forward."""
        arrays = self._ancestors(self.prior_terms) if self.prior_only else self.informed
        return [latent for latent in self.latents if latent.array in arrays]

    def _names(self, arrays: set[Array]) -> list[str]:
        return [name for name, variable in self.variables.items() if variable.array in arrays]

    @cached_property
    def observed(self) -> list[str]:
        return list(dict.fromkeys(observation.name for observation in self.observations))

    @cached_property
    def parameters(self) -> list[str]:
        """Missing values count as parameters, and so does every `~` variable of a model with no likelihood."""
        everything = not (self.observations or self.likelihood_terms)
        arrays = {latent.array for latent in self.latents}
        return self._names({a for a in arrays if everything or a in self.informed or a.name in self.observed})

    @cached_property
    def predicted(self) -> list[str]:
        return [name for name in self._names({latent.array for latent in self.latents}) if name not in self.parameters]

    @cached_property
    def uninformed_improper(self) -> list[str]:
        """Parameters whose posterior is their flat prior."""
        informing = [*self.observations, *self.likelihood_terms, *self.prior_terms]
        informed = upstream([a for statement in informing for a in statement.reads], [*self.defines, *self.latents])
        return self._names({latent.array for latent in self.latents if latent.has_infinite_mass} - informed)

    @cached_property
    def improper_priors(self) -> list[str]:
        touched = upstream([array for term in self.prior_terms for array in term.reads], self.defines)
        improper = {latent.array for latent in self.latents if latent.array in touched or not latent.source.proper}
        return [name for name in self._names(improper) if name not in self.observed]

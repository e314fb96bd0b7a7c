"""A model -> the same model with as many discrete parameters summed out as its structure allows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayesd.arrays import Floats
from bayesd.compiler.forward import Forward
from bayesd.discrete.domains import find_domains
from bayesd.discrete.elimination import Elimination
from bayesd.discrete.factors import (
    Expander,
    Factor,
    Numbering,
    Term,
    downstream,
    log_density,
    make_factor,
    settle,
    slots_of,
)
from bayesd.discrete.potentials import Potentials
from bayesd.discrete.recovery import recover
from bayesd.discrete.trellis import arrange
from bayesd.ir.expr import Array, data, extent
from bayesd.ir.functions import equal
from bayesd.ir.graphs import components
from bayesd.ir.statements import Score, upstream
from bayesd.language.model import Latent, Model, Observation

# Summing is worth so many terms in all, or so many for each row of data. Past that, Gibbs steps are quicker.
WORK, WORK_PER_ROW = 100_000, 200


@dataclass(frozen=True)
class Summed:
    """`model` has the same evidence, and the same posterior of the other parameters, which keep their arrays.

    Each of its new likelihood terms has one iteration for each independent unit: a label with its rows, or a whole
    sequence. It lacks the derived quantities and predictions that depend on what was summed out.
    """

    model: Model
    eliminations: Sequence[Elimination]

    @property
    def arrays(self) -> list[Array]:
        """What was summed out."""
        return [array for elimination in self.eliminations for array in elimination.numbering.numbers]

    def recover(
        self, variables: Mapping[Array, Floats], draws: int, rng: np.random.Generator
    ) -> Iterator[tuple[slice, dict[Array, Floats]]]:
        """Exact draws of what was summed out, given draws of the reduced model's variables, a few at a time."""
        return recover(self.model, self.eliminations, variables, draws, rng)


def sum_out(model: Model) -> Summed | None:
    """None if there is nothing that can be summed out."""
    if model.prior_only or not any(latent.source.support.discrete for latent in model.sampled):
        return None
    return _Search(model).run()


class _Search:
    """Starts from every finite parameter, and gives up those that stand in the way until the rest can be summed."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.domains = find_domains(model.sampled, model.defines)
        computed = {define.array for define in model.defines if define.reads}
        self.arrays = [a for a, domain in self.domains.items() if 0 < domain.size < math.inf and a not in computed]
        self.expand = Expander(model.defines, model.latents, self.arrays)
        reach = downstream(self.arrays, model.defines)
        own: list[Term] = [latent for latent in model.sampled if latent.array in self.arrays]
        likelihood: list[Term] = [*model.observations, *model.likelihood_terms]
        others = [term for term in likelihood if term.reads & reach]
        self.values = {term: self.expand(log_density(term)) for term in (*own, *others)}
        self.given = {array: self._given(array) for array in self.arrays}

    def _given(self, array: Array) -> Array:
        """The elements that the data or a definition fix. The rest hold any one valid value."""
        domain = self.domains[array]
        values = np.full(array.shape, np.nan)
        if defines := [define for define in self.model.defines if define.array is array]:
            values = Forward(defines, [array])({}, 1)[array][..., 0]
        return data(array.name, np.where(np.isnan(values), domain.values(np.array(domain.lower)), values))

    def _terms(self, arrays: Sequence[Array]) -> list[Term]:
        return [
            term
            for term, value in self.values.items()
            if (term.array in arrays if isinstance(term, Latent) else not value.reads.isdisjoint(arrays))
        ]

    def _obstacles(self) -> set[Array]:
        """Those that are read by a prior that stays, by a recurrence, or many elements at a time."""
        model, arrays = self.model, set(self.arrays)
        priors = [*model.prior_terms, *(latent for latent in model.sampled if latent.array not in arrays)]
        hidden, spread = {array for prior in priors for array in prior.reads}, set[Array]()
        for term, value in self.values.items():
            hidden |= value.reads - arrays
            spread |= slots_of(value, term.loops, arrays)[1]
        return (upstream(hidden, model.defines) | spread) & arrays

    def _groups(self) -> list[list[Array]]:
        reads = [self.values[term].reads | {getattr(term, "array", None)} for term in self._terms(self.arrays)]

        def neighbours(array: Array) -> list[Array]:
            return [other for other in self.arrays if any({array, other} <= read for read in reads)]

        return [sorted(group, key=self.arrays.index) for group in components(self.arrays, neighbours)]

    def _eliminate(self, group: list[Array]) -> tuple[Elimination, list[Factor]] | None:
        terms = self._terms(group)
        numbering = Numbering([term for term in terms if isinstance(term, Latent)])
        factors = [make_factor(term, self.values[term], numbering) for term in terms]
        trellis = arrange(factors, numbering.each({array: self.domains[array].size for array in group}))
        if trellis is None:
            return None
        potentials = Potentials(trellis, factors, self.domains, {array: self.given[array] for array in group})
        if potentials.work > max(WORK, WORK_PER_ROW * potentials.rows):
            return None
        return Elimination(trellis, potentials, numbering, self.domains, terms[-1].place), factors

    def run(self) -> Summed | None:
        while self.arrays:
            given_up, done = self._obstacles(), []
            for group in () if given_up else self._groups():
                if found := self._eliminate(group):
                    done.append(found)
                else:  # A small variable is the likeliest to tie many others together.
                    given_up.add(min(group, key=lambda array: (array.size, -self.domains[array].size)))
            if not given_up:
                return self._reduce([found[0] for found in done], [f for found in done for f in found[1]])
            self.arrays = [array for array in self.arrays if array not in given_up]
        return None

    def _reduce(self, eliminations: list[Elimination], factors: list[Factor]) -> Summed:
        model, summed = self.model, {factor.term for factor in factors}
        gone = downstream(self.arrays, [*model.defines, *model.latents])
        # A statement may lose its rows that read a discrete element and keep the others.
        reach = downstream(self.arrays, model.defines)
        tidy = partial(settle, given={array: self.given[array] for array in self.arrays})
        kept = [term for term in (*model.observations, *model.likelihood_terms) if term not in summed]
        kept = [term.map(self.expand).map(tidy) if term.reads & reach else term for term in kept]
        kept += [rest.map(self.expand).map(tidy) for factor in factors if (rest := _untouched_rows(factor))]
        passes = [elimination.likelihood() for elimination in eliminations]
        reduced = replace(
            model,
            variables={name: variable for name, variable in model.variables.items() if variable.array not in gone},
            defines=[d for d in model.defines if d.array not in gone] + [d for found in passes for d in found[0]],
            latents=[latent for latent in model.latents if latent.array not in gone],
            observations=[term for term in kept if isinstance(term, Observation)],
            likelihood_terms=[term for term in kept if isinstance(term, Score)] + [found[1] for found in passes],
        )
        return Summed(reduced, eliminations)


def _untouched_rows(factor: Factor) -> Observation | Score | None:
    term, untouched = factor.term, (factor.elements < 0).all(axis=0)
    if isinstance(term, Latent) or not untouched.any():
        return None
    flags = np.zeros(tuple(map(extent, term.loops)))
    flags[tuple(factor.iterations[:, untouched].astype(np.intp))] = 1
    return replace(term, when=equal(data("untouched", flags)[term.loops], 1))

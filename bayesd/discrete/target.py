"""A model with discrete parameters, compiled for Gibbs steps."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bayesd.arrays import LANES, Floats, Integers
from bayesd.compiled import CompiledModel, starting_value
from bayesd.compiler.forward import Forward
from bayesd.compiler.gradient import forward_program
from bayesd.compiler.hoisting import hoist
from bayesd.compiler.kernel import Kernel
from bayesd.discrete.conditioning import Conditioned
from bayesd.discrete.elimination import names_of
from bayesd.discrete.neighbours import colour, find_block, find_partners
from bayesd.engines.gibbs.machine import evaluate
from bayesd.engines.gibbs.state import Density, Structure
from bayesd.errors import InputError
from bayesd.ir.expr import Array
from bayesd.ir.schedule import schedule
from bayesd.ir.statements import needed

SPREADS = (1.0, 1.0, 0.5, 0.1, 2.0, 0.0, 1.0, 4.0)
ATTEMPTS = 48


class JointDensity:
    """Points are (dimension + elements, count): the coordinates, then the codes."""

    def __init__(
        self, given: Conditioned, init: Mapping[str, Any] | None = None, idle_cores: Callable[[], int] = lambda: 0
    ) -> None:
        self.given, self._init = given, dict(init or {})
        continuous = {name: x for name, x in self._init.items() if all(a.name != name for a in given.domains)}
        self.compiled = compiled = CompiledModel(given.model, continuous, idle_cores=idle_cores, inputs=[given.codes])
        self.dimension, self.tunable = compiled.dimension, compiled.tunable
        lanes = compiled.position, compiled.lanes(given.codes), compiled.log_density[None], compiled.gradient
        self.density = Density(compiled.address, compiled.state, *lanes)

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        """The log densities (count,) and gradients (dimension, count)."""
        values, gradients = np.empty(points.shape[1]), np.empty((self.dimension, points.shape[1]))
        evaluate(self.density, np.require(points, np.float64, ["C", "W"]), values, gradients)
        return values, gradients

    def variables(self, points: Floats) -> dict[Array, Floats]:
        position, codes = points[: self.dimension], points[self.dimension :]
        return self.compiled.variables(position, {self.given.codes: codes}) | self.given.decode(codes)

    def points_of(self, variables: Mapping[Array, Floats], count: int, rng: np.random.Generator) -> Floats:
        codes = self.given.encode(variables, count)
        if not self.dimension:
            return codes
        continuous = {array: values for array, values in variables.items() if array not in self.given.domains}
        return np.concatenate([self.compiled.position_of(continuous | {self.given.codes: codes}, count, rng), codes])

    def retune(self, points: Floats, rng: np.random.Generator) -> Floats:
        variables, guided = self.variables(points), np.flatnonzero(self.compiled.coordinates.guided)
        self.density.codes[:] = points[self.dimension :, np.linspace(0, points.shape[1] - 1, LANES).astype(np.intp)]
        self.compiled.fit_guides(points[: self.dimension].T, rng)
        moved = points.copy()
        moved[guided] = self.points_of(variables, points.shape[1], rng)[guided]
        return np.where(np.isfinite(moved), moved, points)

    @cached_property
    def _from_priors(self) -> Forward:
        given, coordinates = self.given, self.compiled.coordinates
        defines = [define for define in coordinates.forward if given.codes not in define.reads]
        inputs = [coordinates.position, *self.compiled.guide_values(1)]
        return Forward([*defines, *given.latents], list(given.domains), inputs)

    def _guess(self, rng: np.random.Generator, count: int, attempt: int) -> Floats:
        """Codes come from their priors. If the data rule those out, more and more are pushed up or down."""
        given, compiled = self.given, self.compiled
        lower, upper = given.lower[:, None], given.upper[:, None]
        self.density.codes[:] = np.clip(1, lower, upper)
        position = compiled.starts(rng, count, SPREADS[attempt % len(SPREADS)]).T
        drawn = self._from_priors({compiled.coordinates.position: position} | compiled.guide_values(count), count, rng)
        codes = np.clip(np.nan_to_num(given.encode(drawn, count), posinf=0, neginf=0), lower, upper)
        if attempt >= 2:
            reach = np.floor(2.0 ** rng.uniform(0, attempt / 2, count))
            pushed = np.where(rng.random(count) < 0.7, codes + reach, codes - reach)
            level = np.where(
                rng.random(count) < 0.5, pushed, np.floor(reach * rng.random(codes.shape) ** (attempt % 2))
            )
            codes = np.clip(np.where(rng.random(codes.shape) < 2 * rng.random(count), level, codes), lower, upper)
        if chosen := [array for array in given.domains if array.name in self._init]:
            variables = given.decode(codes)
            variables |= {array: starting_value(array, self._init[array.name], variables[array]) for array in chosen}
            codes = given.encode(variables, count)
            if ((codes < lower) | (codes > upper)).any():
                raise InputError(f"`init` gives {names_of(chosen)} an impossible value.", field="settings.init")
        return np.concatenate([position, codes])

    def starts(self, rng: np.random.Generator, count: int) -> Floats:
        found = np.empty((self.dimension + self.given.codes.size, 0))
        for attempt in range(ATTEMPTS):
            with np.errstate(all="ignore"):
                points = self._guess(rng, count * min(1 + attempt, 8), attempt)
                values, gradients = self.evaluate(points)
                found = np.concatenate([found, points[:, np.isfinite(values + gradients.sum(axis=0))]], axis=1)
            if found.shape[1] >= count:
                break
        if not found.size:
            raise InputError(
                f"No values of {names_of(list(self.given.domains))} that were tried could give these data. Check that"
                " the data are possible under the model, or give values that work in `settings.init`.",
                self.given.latents[0].place,
            )
        return found[:, np.arange(count) % found.shape[1]]


class GibbsTarget(JointDensity):
    """An `engines.gibbs.state.MixedTarget`."""

    def __init__(self, given: Conditioned, init: Mapping[str, Any] | None, idle_cores: Callable[[], int]) -> None:
        super().__init__(given, init, idle_cores)
        coordinates, elements = self.compiled.coordinates, given.codes.size
        partners, owned = find_partners(given, coordinates)
        self._kernel, self.term_density = None, self.density
        colours, reading = csr_array((0, elements)), csr_array((elements, 0))
        if colouring := colour(given, coordinates):
            colours, reading = colouring.colours, colouring.reading
            steps, _ = hoist(schedule(needed([colouring.terms], colouring.defines)), [])
            inputs = [coordinates.position, *self.compiled.guide_values(1)]
            self._kernel = kernel = Kernel(forward_program(steps, inputs, [colouring.terms]))
            lanes = kernel[coordinates.position], kernel[given.codes], kernel[colouring.terms], np.empty((0, LANES))
            self.term_density = Density(kernel.address, kernel.state, *lanes)
        block = find_block(given, coordinates)
        singly = np.flatnonzero((colours.sum(axis=0) == 0) | (np.diff(partners.indptr) > 0))
        self.structure = Structure(
            given.lower, given.upper, singly, *_rows(partners), owned, *_rows(colours), *_rows(reading), block
        )

    def retune(self, points: Floats, rng: np.random.Generator) -> Floats:
        moved = super().retune(points, rng)
        if self._kernel:
            for array in self.compiled.guide_values(1):
                self._kernel[array][:] = self.compiled.lanes(array)
        return moved


def _rows(matrix: csr_array) -> tuple[Integers, Integers]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)

"""A model compiled for the engines, with the maps between their coordinates and the user's variables."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayesd.arrays import LANES, Floats
from bayesd.compiler.forward import Forward
from bayesd.compiler.gradient import gradient_program
from bayesd.compiler.hoisting import hoist
from bayesd.compiler.kernel import Kernel
from bayesd.engines.evaluate import evaluate
from bayesd.errors import InputError, suggestion
from bayesd.ir.execute import pointwise
from bayesd.ir.expr import Array
from bayesd.ir.schedule import schedule
from bayesd.language.data import read_variable
from bayesd.language.model import Model
from bayesd.language.variables import Texts
from bayesd.rewrite.coordinates import POSTERIOR, Coordinates, Part
from bayesd.rewrite.effects import Guide
from bayesd.rewrite.guides import fit_guide

GUIDE_POINTS = 32
GUIDE_PROBES = 256  # Points times the size of a block, at most.


class CompiledModel:
    """An `engines.target.Target`. Arrays of variables have their own shapes, then an axis of draws."""

    def __init__(
        self,
        model: Model,
        init: Mapping[str, Any] | None = None,
        *,
        guided: bool = True,
        parts: Collection[Part] = POSTERIOR,
        idle_cores: Callable[[], int] = lambda: 0,
        inputs: Sequence[Array] = (),
        brief: bool = False,
    ) -> None:
        """`inputs` are arrays that the model reads and the caller sets, lane by lane, through `lanes`."""
        self.model = model
        self.coordinates = coordinates = Coordinates(model, guided, parts, inputs)
        self._tuning = [array for guide in coordinates.guides for array in guide.inputs] + list(inputs)
        self._sampled = list(dict.fromkeys(latent.array for latent in model.sampled))
        defines, scores = coordinates.optimised()
        program, self._adjoints = gradient_program(
            *hoist(schedule(defines), scores), coordinates.position, self._tuning
        )
        self._kernel = kernel = Kernel(program, idle_cores, brief)
        self.address, self.state, self.cost = kernel.address, kernel.state, kernel.cost
        self.dimension, self.tunable = coordinates.position.size, bool(coordinates.guides)
        self.position, self.gradient = kernel[coordinates.position], kernel[program.outputs[1]]
        self.log_density = kernel[program.outputs[0]][0]
        self._init = {self._parameter(name): value for name, value in (init or {}).items()}

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        return evaluate(self, points)

    def lanes(self, array: Array) -> Floats:
        """The kernel's own memory for an input: (elements, lanes)."""
        return self._kernel[array]

    def use_idle_cores(self) -> None:
        """Ask again how many threads the kernel may run on."""
        self._kernel.use_idle_cores()

    def guide_values(self, draws: int) -> dict[Array, Floats]:
        """The guides, and the first lane of any other inputs."""
        values = {array: self._kernel[array][:, 0].reshape(*array.shape, 1) for array in self._tuning}
        return {array: np.broadcast_to(value, (*array.shape, draws)) for array, value in values.items()}

    @cached_property
    def _to_variables(self) -> Forward:
        return Forward(self.coordinates.forward, self._sampled, [self.coordinates.position, *self._tuning])

    @cached_property
    def _to_position(self) -> Forward:
        inputs = [*self._sampled, self.coordinates.noise, *self._tuning]
        return Forward(self.coordinates.inverse, [self.coordinates.position], inputs)

    def variables(self, position: Floats, inputs: Mapping[Array, Floats] | None = None) -> dict[Array, Floats]:
        """The sampled variables at `position` (dimension, draws)."""
        draws = position.shape[1]
        given = {self.coordinates.position: position, **self.guide_values(draws), **(inputs or {})}
        return self._to_variables(given, draws)

    def position_of(self, variables: Mapping[Array, Floats], draws: int, rng: np.random.Generator) -> Floats:
        noise = {self.coordinates.noise: rng.standard_normal((self.dimension, draws))}
        return self._to_position({**self.guide_values(draws), **variables, **noise}, draws)[self.coordinates.position]

    def starts(self, rng: np.random.Generator, count: int, spread: float = 1.0) -> Floats:
        scatter = rng.uniform(-spread, spread, (count, self.dimension))
        points = self.coordinates.centre + self.coordinates.spread * scatter
        if not self._init:
            return points
        variables = self.variables(points.T)
        for array, value in self._init.items():
            variables[array] = starting_value(array, value, variables[array])
        points = self.position_of(variables, count, rng).T
        if not np.isfinite(points).all(axis=1).any():
            raise InputError("The values in `init` are outside their parameters' supports.", field="settings.init")
        return np.ascontiguousarray(points)

    def _parameter(self, name: str) -> Array:
        by_name = {array.name: array for array in self._sampled}
        if name not in by_name:
            raise InputError(f"`{name}` is not a parameter.{suggestion(name, by_name)}", field=f"settings.init.{name}")
        return by_name[name]

    def retune(self, points: Floats, rng: np.random.Generator) -> Floats:
        variables = self.variables(points.T)
        self.fit_guides(points, rng)
        moved = self.position_of(variables, len(points), rng).T
        return np.where(self.coordinates.guided & np.isfinite(moved), moved, points)

    def fit_guides(self, points: Floats, rng: np.random.Generator) -> None:
        fitted = []
        for guide in self.coordinates.guides:
            count = max(min(len(points), GUIDE_POINTS, GUIDE_PROBES // guide.block) // LANES, 1) * LANES
            chosen = points[np.linspace(0, len(points) - 1, count).round().astype(np.intp)]
            with np.errstate(all="ignore"):
                fitted.append(fit_guide(partial(self._probe, guide, chosen), rng))
        for guide, values in zip(self.coordinates.guides, fitted, strict=True):
            for array, value in zip((guide.shift, guide.precision), values, strict=True):
                self._kernel[array][:] = value.reshape(-1, 1)

    def _probe(self, guide: Guide, points: Floats, nudges: Floats | None) -> tuple[Floats, Floats]:
        kernel = self._kernel
        found = np.empty((2, len(points), guide.effect.size))
        for start in range(0, len(points), LANES):
            lanes = slice(start, start + LANES)
            self.position[:] = points[lanes].T
            if nudges is not None:
                kernel[guide.nudge][:] = nudges[lanes].reshape(LANES, -1).T
            kernel()
            found[0, lanes], found[1, lanes] = kernel[guide.effect].T, kernel[self._adjoints[guide.effect]].T
        kernel[guide.nudge][:] = 0
        effect, gradient = found.reshape(2, len(points), -1, guide.block)
        return effect, gradient

    def explain_failure(self, rng: np.random.Generator) -> InputError | None:
        """The statement that has no density at any of some starting points, if there is one."""
        count, coordinates = 8, self.coordinates
        given = {coordinates.position: self.starts(rng, count).T} | self.guide_values(count)
        reads = list(
            dict.fromkeys(array for score in coordinates.scores for array in score.reads if array not in given)
        )
        store = given | Forward(coordinates.forward, reads, list(given))(given, count)
        for score in coordinates.scores:
            broken = ~np.isfinite(pointwise(score, store, count))
            if broken.any(axis=0).all():
                row = f" (first at iteration or element {broken[:, 0].argmax() + 1})" if len(broken) > 1 else ""
                return InputError(
                    f"This statement has zero or undefined density{row} at every starting point tried. Look for an"
                    " argument that can leave its range, such as a negative sd or a probability above 1, and give its"
                    " parameters priors that keep it inside, or set `init`.",
                    score.place,
                )
        return None


def starting_value(array: Array, value: Any, otherwise: Floats) -> Floats:
    """A variable as `init` gives it, with its nulls taken from `otherwise`."""
    given = read_variable(array.name, value, Texts())
    if given.text or given.array.values is None or given.array.shape not in ((), array.shape):
        message = f"`init` needs one number for `{array.name}`, or numbers in the shape {list(array.shape)}."
        raise InputError(message, field=f"settings.init.{array.name}")
    return np.where(np.isnan(given.array.values)[..., None], otherwise, given.array.values[..., None])

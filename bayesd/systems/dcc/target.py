"""The posterior as the engines see it: the compiled priors, with the native likelihood between their passes."""

import ctypes

import numpy as np

from bayesd.arrays import LANES, Floats, aligned_zeros
from bayesd.compiled import CompiledModel
from bayesd.compiler.kernel import ENTRY_POINT
from bayesd.engines.evaluate import evaluate
from bayesd.ir.evaluate import Tick, unticked
from bayesd.language.build import build_model
from bayesd.systems.dcc.likelihood import Likelihood
from bayesd.systems.dcc.prior_program import PriorProgram

SCATTER = 0.25  # Of the spread of a program's own starts.


class DccTarget:
    """An `engines.target.Target`. `anchors` (parameters, count) are valid points, among which chains start.

    The likelihood is left out unless it is `scored`. The room for the dynamics is then that at the first anchor.
    """

    tunable, state = False, 0

    def __init__(self, program: PriorProgram, likelihood: Likelihood, anchors: Floats, scored: bool = True) -> None:
        self._sampled, self._scored = program.sampled, scored
        self._likelihoods = [likelihood.at(anchors[:, 0]) for _ in range(LANES)]
        self._margins_move = scored and program.has_margins
        self._linked = self._margins_move and program.reads_moments  # The margins then move the room too.
        self._prior = prior = CompiledModel(build_model(program.code, program.data), guided=False)
        self._run_prior = ENTRY_POINT(prior.address)
        # A flat variable is its own coordinate, so counting through the coordinates shows where each input is.
        with np.errstate(all="ignore"):
            counted = prior.variables(np.arange(float(prior.dimension))[:, None])
        found = {array.name: values for array, values in counted.items()}
        self._slope = found["slope"].ravel().astype(np.intp)
        self._moments = np.ravel([found[name] for name in ("Qbar", "Nbar") if name in found]).astype(np.intp)
        self._own = np.setdiff1d(np.arange(prior.dimension), [*self._slope, *self._moments])
        self._usual = self._likelihoods[0].moments.reshape(-1, 1)[: len(self._moments)].copy()
        self._program, self._arrays = program, list(counted)
        self._anchors = np.nan_to_num(self.coordinates(anchors), posinf=0, neginf=0)
        self.dimension, self.cost = len(self._sampled), prior.cost + scored * LANES * likelihood.cost
        self.position, self.gradient = aligned_zeros(self.dimension, LANES), aligned_zeros(self.dimension, LANES)
        self.log_density = aligned_zeros(LANES)
        self._interruption: BaseException | None = None
        self._entry = ENTRY_POINT(self._called)
        self.address: int = ctypes.cast(self._entry, ctypes.c_void_p).value or 0

    def _pass(self) -> Floats:
        """Run the program. Its gradient by `slope` is the sampled parameters, as (sampled, lanes)."""
        self._run_prior(self._prior.state)
        return self._prior.gradient[self._slope]

    def _place(self, standardise: bool) -> Floats:
        """The parameters at `position`."""
        inputs = self._prior.position
        inputs[self._own], inputs[self._slope], inputs[self._moments] = self.position, 0, self._usual
        values = self._pass()
        for lane, likelihood in enumerate(self._likelihoods if standardise else ()):
            likelihood.point[self._sampled] = values[:, lane]
            likelihood.standardise()
            if self._linked:
                inputs[self._moments, lane] = likelihood.moments.ravel()
        return self._pass() if self._linked else values

    def _compute(self) -> None:
        prior, values = self._prior, self._place(self._margins_move)
        self.log_density[:] = prior.log_density
        for lane, likelihood in enumerate(self._likelihoods if self._scored else ()):
            likelihood.point[self._sampled] = values[:, lane]
            self.log_density[lane] += likelihood.correlate()
            if self._margins_move and not self._linked:
                likelihood.backwards()
            prior.position[self._slope, lane] = likelihood.gradient[self._sampled]
        self._pass()
        if self._linked:
            for lane, likelihood in enumerate(self._likelihoods):
                likelihood.d_moments += prior.gradient[self._moments, lane].reshape(likelihood.moments.shape)
                likelihood.backwards()
                prior.position[self._slope, lane] = likelihood.gradient[self._sampled]
            self._pass()
        self.gradient[:] = prior.gradient[self._own]

    def _called(self, state: int | None) -> None:
        """An exception, such as KeyboardInterrupt, cannot cross the native engine. It waits for `check`."""
        try:
            self._compute()
        except BaseException as interruption:
            self._interruption, self.log_density[:] = interruption, np.nan

    def check(self) -> None:
        if self._interruption:
            raise self._interruption

    def evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        found = evaluate(self, points)
        self.check()
        return found

    def values(self, points: Floats, tick: Tick) -> Floats:
        """The sampled parameters at `points`, both as (dimension, count)."""
        count = points.shape[1]
        values = np.pad(points, ((0, 0), (0, -count % LANES)), mode="edge")
        for start in range(0, count, LANES):
            tick()
            self.position[:] = values[:, start : start + LANES]
            values[:, start : start + LANES] = self._place(self._linked)
        return values[:, :count]

    def coordinates(self, points: Floats, tick: Tick = unticked) -> Floats:
        """Of vectors of all parameters (parameters, count)."""
        likelihood, count = self._likelihoods[0], points.shape[1]
        moments = np.repeat(likelihood.moments[..., None], count, axis=-1)
        for k in range(count if self._linked else 0):
            tick()
            likelihood.point[self._sampled] = points[self._sampled, k]
            likelihood.standardise()
            moments[..., k] = likelihood.moments
        with np.errstate(all="ignore"):
            latents = self._program.latents(points, moments)
            variables = {array: latents[array.name] for array in self._arrays}
            return self._prior.position_of(variables, count, np.random.default_rng(0))[self._own]

    def starts(self, rng: np.random.Generator, count: int, spread: float = 1.0) -> Floats:
        blends = rng.dirichlet(np.ones(self._anchors.shape[1]), count) @ self._anchors.T
        scatter = SCATTER * self._prior.coordinates.spread[self._own] * rng.uniform(-1, 1, blends.shape)
        return np.asarray(self._anchors[:, 0] + min(spread, 1) * (blends - self._anchors[:, 0]) + spread * scatter)

    def retune(self, points: Floats, rng: np.random.Generator) -> Floats:
        return points

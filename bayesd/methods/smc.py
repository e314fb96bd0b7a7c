"""Fitting by tempered sequential Monte Carlo, which weighs separate modes and gives the evidence."""

import math
import time
from typing import NamedTuple

import numpy as np

from bayesd.analysis.bridge import Estimate
from bayesd.arrays import Flags, Floats
from bayesd.engines import basins
from bayesd.engines.approach import CLIMB_CALLS, approach, climb, find_starts
from bayesd.engines.chains import Chains
from bayesd.engines.clock import OutOfTime
from bayesd.engines.metric import unit_metric
from bayesd.engines.replay import RUNAWAY, TOO_SOON, clock_for, where_stopped
from bayesd.engines.smc.reference import Reference, fit_reference
from bayesd.engines.smc.tempering import Tempering
from bayesd.errors import FitError, InputError, LimitError
from bayesd.methods.continuous import Continuous, prior_points
from bayesd.methods.convergence import Convergence
from bayesd.methods.job import Job, Outcome
from bayesd.methods.populations import as_outcome, disagreements, evidence_record, run_count
from bayesd.methods.scouting import far_starts
from bayesd.progress import Progress

FEWEST_PARTICLES = 2000
PARTICLES_A_DIMENSION = 40
PARTICLE_VALUES = 2**23  # In one run.
ATTEMPTS = 4
PRIOR_DRAWS = 1000
CLIMBERS = 16
AT_REST = 1e-2  # The squared length of a gradient.
EXTREMES = (0.01, 0.99)
UNSETTLED = "The particles were still drifting at the end, so they may cover only part of the posterior. Try `nuts`."
WIDEST_EVIDENCE = 0.3  # The sd of the log evidence among runs that agree.


class Attempt(NamedTuple):
    points: Floats  # (runs, particles, dimension)
    evidence: Estimate
    problems: list[str]
    notes: list[str]


class Smc(Continuous):
    name = "smc"
    most_dimensions = 200

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._most = PARTICLE_VALUES // self.target.dimension
        if job.draws > self._most:
            raise LimitError(f"SMC can hold at most {self._most:,} draws a chain here.", field="settings.draws")
        self._clock, self._rng = clock_for(job.monitor, job.deadline, job.replay), job.rng(3)
        self._chains = Chains(self.target, CLIMBERS, self._rng, self._clock)
        self._best: Attempt | None = None
        self._furthest: Tempering | None = None  # For when time runs out.

    def run(self) -> Outcome:
        started = time.monotonic()
        try:
            with np.errstate(all="ignore"), self.explaining():
                self._attempt_until_agreed()
        except OutOfTime:
            self._best = self._best or self._salvage()
        assert self._best is not None
        points, evidence, problems, notes = self._best
        recipe = where_stopped(self._clock) | evidence_record(evidence)
        return as_outcome(self.job, self.target, points, problems, notes, recipe, started)

    def _attempt_until_agreed(self) -> None:
        job, target = self.job, self.target
        self._clock.report(Progress("warmup", 0.0))
        reference = self._reference()
        particles = max(job.draws, FEWEST_PARTICLES, PARTICLES_A_DIMENSION * target.dimension)
        if target.tunable:  # Strong data make the non-centred form, which suits the prior, hard.
            pilot = self._temper(reference, particles, 0).particles.points
            pilot[:] = target.retune(pilot, self._rng)  # In place, since they are the answer if time runs out.
            reference = reference.covering(np.quantile(pilot, EXTREMES, axis=0))
            self._chains.bind()
        for _ in range(ATTEMPTS):
            self._best = best = self._attempt(reference, particles)
            if not best.problems or best.problems[0] in (RUNAWAY, UNSETTLED) or 2 * particles > self._most:
                return
            reference, particles = reference.covering(np.quantile(best.points, EXTREMES, axis=(0, 1))), 2 * particles

    def _temper(self, reference: Reference, particles: int, done: int) -> Tempering:
        run = Tempering(self._chains.evaluate, reference, particles, self._rng)
        self._furthest = self._furthest or run
        while not run.finished:
            self._clock.report(Progress("sampling", (done + run.power**0.25) / run_count(self.job)))
            run.advance()
        return run

    def _reference(self) -> Reference:
        target, rng, chains = self.target, self._rng, self._chains
        drawn = prior_points(target, rng, PRIOR_DRAWS)
        reference = fit_reference(drawn, self._improper_coordinates())
        try:
            starts = find_starts(chains, rng)
        except InputError:  # Particles can do without a gradient.
            return reference
        peaks = approach(chains, starts, True, rng)[0][:, 0]
        heights = chains.evaluate(peaks)[0]
        far = climb(chains, far_starts(target, self.job.rng(4))[:, None], unit_metric(target.dimension), CLIMB_CALLS)
        # A far climb that has not come to rest, as in the neck of a funnel, would only widen the reference.
        rested = np.square(far.gradients[:, 0]).sum(axis=1) < AT_REST
        peaks, heights = np.vstack([peaks, far.points[rested, 0]]), np.append(heights, far.heights[rested])
        return reference.covering(peaks[heights > np.nanmax(heights) - basins.negligible(target.dimension)])

    def _improper_coordinates(self) -> Flags:
        target = self.target
        variables = target.variables(target.starts(self._rng, 1).T)
        for latent in target.model.sampled:
            if not latent.source.proper:
                variables[latent.array] = np.full_like(variables[latent.array], np.nan)
        return np.asarray(np.isnan(target.position_of(variables, 1, self._rng)[:, 0]) & ~target.coordinates.guided)

    def _attempt(self, reference: Reference, particles: int) -> Attempt:
        job, count = self.job, run_count(self.job)
        finals, estimates, problems = [], [], []
        for done in range(count):
            run = self._temper(reference, particles, done)
            if run.power < 1:
                problems = [f"Tempering did not reach the posterior in {run.stages:,} stages. Try narrower priors."]
            elif not problems and not run.settle(thorough=run.lag() > WIDEST_EVIDENCE):
                problems = [RUNAWAY if job.model.improper_priors else UNSETTLED]
            finals.append(run.particles.points)
            estimates.append(run.evidence())
        points, (logs, variances) = np.array(finals), np.array(estimates).T
        statistics = Convergence(job, self.target.variables).measure(points.transpose(2, 0, 1))[1]
        advice = "A mode may be too narrow to find every time. Try more `draws`, or narrower priors."
        problems = problems or disagreements(job, statistics, advice)
        if not problems and not logs.std(ddof=1) < WIDEST_EVIDENCE:
            problems = [f"The runs' log evidence ranges from {logs.min():.2f} to {logs.max():.2f}. {advice}"]
        error = math.sqrt(max(logs.var(ddof=1), variances.mean()) / count)
        evidence = Estimate(None, None, False, [], self.name)
        if math.isfinite(logs.mean() + error) and RUNAWAY not in problems:
            evidence = Estimate(float(logs.mean()), error, not problems, [], self.name)
        note = f"SMC made {count} independent runs of {particles:,} particles, the last in {run.stages} stages."
        return Attempt(points, evidence, problems, [note])

    def _salvage(self) -> Attempt:
        if (run := self._furthest) is None:
            raise FitError(TOO_SOON)
        problem = (
            f"Time ran out before the runs could be compared. These draws come from one run, at power {run.power:.2g}"
            " of the posterior. Raise `settings.max_seconds`."
        )
        return Attempt(run.particles.points[None], Estimate(None, None, False, [], self.name), [problem], [])

"""Fitting by approximate Bayesian computation, for a model that can be simulated but has no density to evaluate."""

import time
from typing import NamedTuple

import numpy as np

from bayesd.arrays import Floats
from bayesd.engines.clock import OutOfTime
from bayesd.engines.moves.mixture import Mixture
from bayesd.engines.moves.weights import possible
from bayesd.engines.replay import TOO_SOON, clock_for, where_stopped
from bayesd.engines.smc.nearest import Kept, equally_weighted, keep_nearest, next_proposal, summary_scales
from bayesd.errors import FitError, InputError, listed
from bayesd.methods.continuous import Continuous, prior_points
from bayesd.methods.convergence import Convergence
from bayesd.methods.job import Job, Outcome
from bayesd.methods.populations import as_outcome, disagreements, run_count
from bayesd.methods.simulator import SimulatedModel
from bayesd.progress import Progress
from bayesd.settings import AbcSettings

FIRST_EFFORT = 4  # Simulations for each kept particle.
EFFORT_GROWTH = 4
AMPLE_EFFORT = 128  # From here, runs that disagree trade half their effort for twice the particles.
MOST_GROWTH = 4
BATCH_VALUES = 2**20
STALLED = 0.85  # Misses that shrink less than this in a generation need more effort.
SETTLED, UNSETTLED = 0.05, 0.15  # How much the posterior's width may fall when the effort grows.
SHOWN = 6


class Generation(NamedTuple):
    points: Floats  # (runs, particles, dimension), equally weighted.
    tolerances: Floats  # The most by which any kept simulation misses each summary.
    mean_misses: Floats
    one_sided: list[str]  # The summaries that nearly all of them miss in the same direction.
    effort: int

    def closing(self, earlier: "Generation") -> float:
        """The typical ratio of the misses to those of an earlier generation."""
        return float(np.exp(np.log((self.mean_misses + 1e-300) / (earlier.mean_misses + 1e-300)).mean()))

    def narrowing(self, earlier: "Generation") -> float:
        """The most that the posterior has shrunk or moved along any coordinate, as a share of its width."""
        (low, high), (old_low, old_high) = (np.quantile(g.points, [0.1, 0.9], axis=(0, 1)) for g in (self, earlier))
        changes = np.fmax((old_high - old_low) - (high - low), np.abs(old_high + old_low - high - low) / 2)
        return float((changes / (old_high - old_low)).max())


class Abc(Continuous):
    """The job's model must come from `build_simulated_model`."""

    name = "abc"
    most_dimensions = 50

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        assert isinstance(job.model, SimulatedModel)
        self._simulator, self._settings = job.model.simulator, job.settings.abc or AbcSettings()
        self._particles, self._runs = max(self._settings.particles, job.settings.draws or 0), run_count(job)
        if (least := FIRST_EFFORT * self._particles * self._runs) > self._settings.max_simulations:
            message = f"{self._runs} runs of {self._particles:,} particles need at least {least:,} simulations."
            raise InputError(message, field="settings.abc.max_simulations")
        self._clock, self._rng = clock_for(job.monitor, job.deadline, job.replay), job.rng(3)
        self._simulations = 0
        self._history: list[Generation] = []
        if names := listed(self._simulator.noise):
            self.notes.append(f"Every simulation draws {names} afresh, as noise, so the results leave it out.")

    def run(self) -> Outcome:
        job, started = self.job, time.monotonic()
        try:
            with np.errstate(all="ignore"):
                self._shrink()
            limit = "`settings.abc.max_simulations`"
        except OutOfTime:
            if not self._history:
                raise FitError(TOO_SOON) from None
            limit = "`settings.max_seconds`"
        last = self._history[-1]
        tolerances = dict(zip(self._simulator.names, last.tolerances.tolist(), strict=True))
        shown = ", ".join(f"`{name}` within {value:.3g}" for name, value in list(tolerances.items())[:SHOWN])
        note = (
            f"ABC made {self._simulations:,} simulations in {len(self._history)} generations of {self._runs} runs."
            f" At the final tolerance, one in {last.effort:,} was kept: {shown}{', …' * (len(tolerances) > SHOWN)}."
            " The draws describe the parameters given these summaries, which may say less than the data do."
        )
        recipe = where_stopped(self._clock) | {"simulations": self._simulations, "tolerances": tolerances}
        return as_outcome(job, self.target, last.points, self._problems(limit), [note], recipe, started)

    def _shrink(self) -> None:
        """Better proposals shrink the tolerance for nothing, and when they stop doing so the effort grows."""
        effort, history = FIRST_EFFORT, self._history
        while True:
            history.append(self._generation(effort))
            agreed, spent = not self._disagreements(), effort * self._particles
            if agreed and self._is_close_enough():
                return
            if len(history) > 1 and history[-1].closing(history[-2]) > STALLED:
                effort *= EFFORT_GROWTH
            affordable = (self._settings.max_simulations - self._simulations) // self._runs
            if affordable < spent:
                return
            effort = min(effort, affordable // self._particles)
            if not agreed and effort >= AMPLE_EFFORT and self._particles < MOST_GROWTH * self._settings.particles:
                self._particles, effort = 2 * self._particles, effort // 2

    def _narrowing(self) -> float:
        """Since the effort was at most half as great, or else over the last generation."""
        *earlier, last = self._history
        lighter = [generation for generation in earlier if 2 * generation.effort <= last.effort] or earlier
        return last.narrowing(lighter[-1]) if lighter else np.inf

    def _is_close_enough(self) -> bool:
        last, wanted = self._history[-1], self._settings.tolerance
        if wanted is not None or not last.tolerances.any():
            return bool(last.tolerances.max() <= (wanted or 0))
        return last.effort > FIRST_EFFORT * EFFORT_GROWTH and self._narrowing() < SETTLED

    def _disagreements(self) -> list[str]:
        statistics = Convergence(self.job, self.target.variables).measure(self._history[-1].points.transpose(2, 0, 1))[
            1
        ]
        return disagreements(self.job, statistics, "Raise `settings.abc.particles`.")

    def _problems(self, limit: str) -> list[str]:
        last, problems = self._history[-1], self._disagreements()
        if last.one_sided:
            problems.append(
                f"Nearly every kept simulation misses `{last.one_sided[0]}` on the same side, so the model may be"
                " unable to reproduce it. Check the model, and whether the priors are too narrow."
            )
        if self._is_close_enough():
            return problems
        if self._settings.tolerance is not None:
            problems.append(f"The tolerance came down only to {last.tolerances.max():.3g}. Raise {limit}.")
        elif self._narrowing() > UNSETTLED or last.effort == FIRST_EFFORT:
            problems.append(
                f"The posterior had not settled as the tolerance shrank, so it may be too wide. Raise {limit}, or use"
                " fewer summaries."
            )
        return problems

    def _batch(self, proposal: Mixture | None, count: int) -> tuple[Floats, Floats]:
        self._clock.grant()
        points = prior_points(self.target, self._rng, count) if proposal is None else proposal.draw(self._rng, count)
        misses = self._simulator(self.target.variables(points.T), count, self._rng)
        self._simulations += count
        self._clock.charge(1)
        self._clock.progress = Progress("sampling", self._simulations / self._settings.max_simulations)
        return points, misses

    def _generation(self, effort: int) -> Generation:
        total, batch = effort * self._particles, min(max(BATCH_VALUES // self._simulator.size, 1), 2**15)
        scales, finals, misses = None, [], []
        for run in range(self._runs):
            proposal = next_proposal(self._history[-1].points[run]) if self._history else None
            kept: Kept | None = None
            for done in range(0, total, batch):
                points, missed = self._batch(proposal, min(batch, total - done))
                scales = summary_scales(missed) if scales is None else scales
                kept = keep_nearest(kept, points, missed, scales, self._particles)
            if kept is None or len(kept.points) < 10 * (1 + self.target.dimension):
                raise FitError(
                    "Hardly any simulation gave finite summaries. Narrow the priors, or change the summaries."
                )
            log_weights = np.zeros(len(kept.points))
            if proposal is not None:
                log_weights = possible(self.target.evaluate(kept.points)[0] - proposal.log_density(kept.points))
            finals.append(equally_weighted(kept.points, log_weights, self._particles, self._rng))
            misses.append(kept.misses)
        pooled = np.concatenate(misses)
        sided = np.abs(np.sign(pooled).mean(axis=0)) > 0.98
        one_sided = [name for name, flag in zip(self._simulator.names, sided, strict=True) if flag]
        return Generation(np.array(finals), np.abs(pooled).max(axis=0), np.abs(pooled).mean(axis=0), one_sided, effort)

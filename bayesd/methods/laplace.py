"""Fitting by the Laplace approximation, corrected and checked by importance sampling.

The proposal has the mode and curvature of the posterior on its unconstrained coordinates, and the tails of a t.
Its weights are Pareto-smoothed, and judged by their shape k (Vehtari, Simpson, Gelman, Yao and Gabry 2024).
"""

import math
import time
from importlib import import_module

import numpy as np
from scipy.special import softmax

from bayesd.analysis.bridge import Estimate
from bayesd.analysis.verdict import ESS_LIMIT
from bayesd.arrays import Floats, Integers
from bayesd.engines.approach import approach, find_starts
from bayesd.engines.chains import Chains
from bayesd.engines.clock import OutOfTime
from bayesd.engines.laplace.newton import FAINT, Summit, curvature, find_summit
from bayesd.engines.moves.mixture import Mixture, mixture_of
from bayesd.engines.moves.weights import effective_size, log_mean, possible, resample
from bayesd.engines.replay import TOO_SOON, clock_for, where_stopped
from bayesd.errors import FitError
from bayesd.methods.continuous import Continuous, prior_points
from bayesd.methods.job import Job, Outcome
from bayesd.methods.populations import as_outcome, evidence_record
from bayesd.methods.scouting import MISSED_MODE, missed_a_mode
from bayesd.progress import Progress

PARETO_LIMIT = 0.7
CLIMBERS = 16
MANY_DIMENSIONS = 50  # Past this, only the highest start is followed to its peak.
GUIDE_ROUNDS = 2
BLOCK = 1000  # Proposals.
FEWEST_BLOCKS, MOST_BLOCKS = 16, 4096
MOST_PROPOSALS_A_DRAW = 32
RIVAL_SHARE = 0.01  # Of the mass, from which a second mode matters.
REACH = 100  # The importance weight, over that at the first mode, past which another is out of the proposal's reach.
OTHERWISE = "Use `method: auto`, which is not an approximation."


class Laplace(Continuous):
    name = "laplace"
    most_dimensions = 1000

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._clock, self._rng = clock_for(job.monitor, job.deadline, job.replay), job.rng(3)
        self._chains = Chains(self.target, CLIMBERS, self._rng, self._clock)
        self._blocks: list[Floats] = []  # Of log weights. The proposals themselves are drawn again when needed.

    def run(self) -> Outcome:
        job, started = self.job, time.monotonic()
        with np.errstate(all="ignore"):
            try:
                self._clock.report(Progress("warmup", 0.0))
                with self.explaining():
                    proposal, problems = self._approximate()
                self._weigh(proposal)
            except OutOfTime:
                if not self._blocks:
                    raise FitError(TOO_SOON) from None
                if len(self._blocks) < FEWEST_BLOCKS:
                    problems.append("Time ran out before the approximation was checked. Raise `settings.max_seconds`.")
            raw = np.concatenate(self._blocks)
            if np.isinf(raw).all():
                raise FitError(f"No draw from the Laplace approximation has any posterior density. {OTHERWISE}")
            smoothed, shape = _smoothed(raw)
            points = self._redraw(proposal, resample(smoothed, job.settings.chains * job.draws, self._rng))
        effective = effective_size(smoothed)
        figures = f"Pareto k {shape:.2f} and an effective sample size of {effective:,.0f} in {len(raw):,}"
        if not (shape < PARETO_LIMIT and effective >= ESS_LIMIT):
            problems.append(
                f"The posterior is too far from normal for the Laplace approximation: its importance weights have"
                f" {figures}, against limits of {PARETO_LIMIT} and {ESS_LIMIT}. {OTHERWISE}"
            )
        if not problems and missed_a_mode(job, self.target, points.T[:, None]):
            problems.append(MISSED_MODE)
        log_evidence, variance = log_mean(raw)
        evidence = Estimate(log_evidence, math.sqrt(variance), not problems, [], "laplace_importance_sampling")
        recipe = where_stopped(self._clock) | evidence_record(evidence)
        notes = [f"The draws are resampled from a Laplace approximation, whose importance weights have {figures}."]
        return as_outcome(job, self.target, points[None], problems, notes, recipe, started)

    def _climb(self, starts: Floats) -> tuple[Floats, Floats]:
        """Points near peaks, highest first, and a frame that suits the first."""
        points, metric = approach(self._chains, starts, True, self._rng)
        frame = metric.scale[0] * (np.eye(self.target.dimension) if metric.factor is None else metric.factor[0])
        return points[np.argsort(-possible(self._chains.evaluate(points[:, 0])[0]), kind="stable"), 0], frame

    def _approximate(self) -> tuple[Mixture, list[str]]:
        target, rng, evaluate = self.target, self._rng, self._chains.evaluate
        starts = find_starts(self._chains, rng)
        if not self.job.settings.init:  # Half the climbers start from the prior, to find any distant mode.
            drawn = prior_points(target, rng, CLIMBERS // 2)
            heights, gradients = evaluate(drawn)
            drawn = drawn[np.isfinite(heights + gradients.sum(axis=1))]
            starts[: len(drawn), 0] = drawn
        points, frame = self._climb(starts)
        for _ in range(GUIDE_ROUNDS if target.tunable else 0):
            around = points[0] + 0.5 * rng.standard_normal((2 * CLIMBERS, target.dimension)) @ frame
            moved = target.retune(np.vstack([points[:1], around]), rng)
            self._chains.bind()
            points, frame = self._climb(moved[:CLIMBERS, None])
        summits = [self._summit(points[0], frame)]
        for point in points[1:] if target.dimension <= MANY_DIMENSIONS else ():
            if summits[0].firm.all() and _is_new(point, summits) and np.isfinite(evaluate(point)[0]):
                found = self._summit(point, frame)
                summits += [found] if found.firm.all() and _is_new(found.point, summits) else []
        masses = np.array([_log_mass(summit) for summit in summits])
        best, problems = summits[masses.argmax()], []
        if best.level.any():
            problems.append(f"The posterior is flat in some direction at its peak, so it may be improper. {OTHERWISE}")
        if best.firm.all():
            axes = best.deviations
        else:  # Across a kink, long probes find the width that short ones miss.
            curvatures, axes = curvature(evaluate, best.point, frame, 1.0)
            axes /= np.sqrt(np.clip(np.abs(curvatures), FAINT, 1 / FAINT))[:, None]
        proposal = mixture_of(np.ones(1), best.point[None], axes[None])
        weights = np.array([s.height for s in summits]) - proposal.log_density(np.array([s.point for s in summits]))
        missed = weights > weights[masses.argmax()] + math.log(REACH)
        if (share := softmax(masses)[missed].sum()) > RIVAL_SHARE:
            problems.append(
                f"The posterior has at least {len(summits)} modes, and those that the Laplace approximation leaves out"
                f" hold about {share:.0%} of its mass. Use `method: smc`."
            )
        return proposal, problems

    def _summit(self, point: Floats, frame: Floats) -> Summit:
        summit = find_summit(self._chains.evaluate, point, frame)
        if summit.curvatures.min() > 1e-8 and not 0.01 < summit.curvatures.min() <= summit.curvatures.max() < 100:
            return find_summit(self._chains.evaluate, summit.point, summit.axes / np.sqrt(summit.curvatures[:, None]))
        return summit

    def _proposals(self, proposal: Mixture, block: int) -> Floats:
        return proposal.draw(np.random.default_rng([self.job.settings.seed or 0, 4, block]), BLOCK)

    def _weigh(self, proposal: Mixture) -> None:
        """Double the proposals until few of the draws will be copies."""
        wanted, blocks = self.job.settings.chains * self.job.draws, FEWEST_BLOCKS
        while True:
            while len(self._blocks) < blocks:
                self._clock.report(Progress("sampling", len(self._blocks) / blocks))
                points = self._proposals(proposal, len(self._blocks))
                self._blocks.append(possible(self._chains.evaluate(points)[0] - proposal.log_density(points)))
            if blocks >= MOST_BLOCKS or blocks * BLOCK >= MOST_PROPOSALS_A_DRAW * wanted:
                return
            if effective_size(np.concatenate(self._blocks)) >= 2 * wanted:
                return
            blocks *= 2

    def _redraw(self, proposal: Mixture, chosen: Integers) -> Floats:
        points = []
        for block, own in enumerate(np.split(chosen, np.searchsorted(chosen, BLOCK * np.arange(1, len(self._blocks))))):
            self.job.monitor(Progress("summarising", 0.0))
            points.append(self._proposals(proposal, block)[own % BLOCK])
        return np.concatenate(points)


def _log_mass(summit: Summit) -> float:
    return summit.height + (float(np.linalg.slogdet(summit.deviations)[1]) if summit.firm.all() else 0.0)


def _is_new(point: Floats, summits: list[Summit]) -> bool:
    """Whether it is outside the bulk of every peak found so far."""
    offsets = (np.linalg.solve(summit.deviations.T, point - summit.point) for summit in summits)
    return all(offset @ offset > 9 + len(point) for offset in offsets)


def _smoothed(log_weights: Floats) -> tuple[Floats, float]:
    """Pareto-smoothed log weights, and their shape."""
    finite, smoothed = np.isfinite(log_weights), log_weights.copy()
    if finite.sum() < ESS_LIMIT:
        return smoothed, math.inf
    # ArviZ takes half a second to load. Its function is made for leave-one-out, so it negates what it is given.
    smoothed[finite], shape = import_module("arviz_stats.base").array_stats.psislw(-log_weights[finite])
    return (smoothed, float(shape)) if np.isfinite(smoothed[finite]).all() else (log_weights, math.inf)

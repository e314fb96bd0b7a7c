"""One run of SMC with adaptive tempering (Del Moral, Doucet and Jasra 2006; Jasra and others 2011).

Particles move by independent proposals from a fitted mixture, which carry them between modes, and by Hamiltonian
flights in the metric of their own component. Each half of the particles uses a mixture fitted to the other half, since
a proposal that has seen a particle favours it, and that biases the evidence.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from bayesd.arrays import Flags, Floats, Integers
from bayesd.engines.moves.mixture import Cluster, Mixture, fit_mixture, log_totals
from bayesd.engines.moves.weights import effective_size, log_mean, possible, resample
from bayesd.engines.smc.reference import Reference
from bayesd.errors import InputError

Evaluate = Callable[[Floats], tuple[Floats, Floats]]

KEPT_SHARE = 0.6  # Of the effective sample size, at each stage.
MOST_STAGES = 1000
MOST_BATCHES = 100  # Of draws from the reference, in search of enough that have any density.
MOST_SWEEPS = 12
MOST_LEAPFROGS = 10
FLIGHT_ACCEPT, WALK_ACCEPT = 0.7, 0.3
SHORTEST_STEP = 0.1  # Of the first. Below it the gradient misleads, as at jumps, and flights become a random walk.
RENEWAL = 1.5  # How far the particles move at each stage, in squared distances between independent draws.
LEAST_OVERLAP = 0.05
SETTLING_MOVES = (2, 4, 8, 16, 32)
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
FALSE_ALARM = 0.01


class Particles(NamedTuple):
    points: Floats  # (n, dimension)
    heights: Floats  # The target's log density.
    slopes: Floats  # Its gradient.
    reference_heights: Floats
    reference_slopes: Floats

    def take(self, chosen: Integers | slice) -> "Particles":
        return Particles(*(part[chosen] for part in self))

    def accept(self, proposed: "Particles", accepted: Flags) -> None:
        for own, other in zip(self, proposed, strict=True):
            np.copyto(own, other, where=accepted if own.ndim == 1 else accepted[:, None])

    def height(self, power: float) -> Floats:
        return power * self.heights + (1 - power) * self.reference_heights

    def slope(self, power: float) -> Floats:
        """Any function of position makes a valid flight, so an undefined gradient counts as zero."""
        slope = power * self.slopes + (1 - power) * self.reference_slopes
        return np.where(np.isfinite(slope), slope, 0.0)


class Tempering:
    """The particles follow reference^(1 - power) target^power."""

    def __init__(self, evaluate: Evaluate, reference: Reference, count: int, rng: np.random.Generator) -> None:
        self._evaluate, self._reference, self._rng, self._count = evaluate, reference, rng, count
        self._step = self._first_step = 0.8 * len(reference.centre) ** -0.25
        self._trusts_gradient = True
        self.power, self.stages = 0.0, 0
        batches: list[Particles] = []
        while (found := sum(len(batch.points) for batch in batches)) < count / 2 and len(batches) < MOST_BATCHES:
            batch = self._at(reference.draw(rng, count))
            batches.append(batch.take(np.flatnonzero(batch.heights > -np.inf)))
        if found < 20 + 4 * len(reference.centre):
            raise InputError(
                "Hardly any draw from the prior has a density, so SMC cannot start. Narrow the priors to values that"
                " the data allow, or use another method."
            )
        self.particles = Particles(*map(np.concatenate, zip(*batches, strict=True)))
        self.log_evidence, self.variance = math.log(found / count / len(batches)), 1 / found - 1 / count / len(batches)

    @property
    def finished(self) -> bool:
        return self.power == 1 or self.stages == MOST_STAGES

    def advance(self) -> None:
        """Raise the power as far as the weights allow, resample and move."""
        ratios = self.particles.heights - self.particles.reference_heights
        ratios, peak, rise = ratios - ratios.max(), ratios.max(), 1 - self.power

        def surplus(log_rise: float) -> float:
            return effective_size(math.exp(log_rise) * ratios) - KEPT_SHARE * len(ratios)

        if surplus(math.log(rise)) < 0:
            rise = math.exp(brentq(surplus, -740, math.log(rise), xtol=0.01))
        gain, variance = log_mean(rise * ratios)
        self.log_evidence, self.variance = self.log_evidence + gain + rise * peak, self.variance + variance
        self.power, self.stages = 1.0 if rise >= 1 - self.power else self.power + rise, self.stages + 1
        self.particles = self.particles.take(resample(rise * ratios, self._count, self._rng))
        self.move()

    def move(self) -> None:
        for half, mixture in self._halves():
            moved = 0.0
            for _ in range(MOST_SWEEPS):
                moved += self._leap(half, mixture)
                moved += self._fly(half, mixture)
                if moved > RENEWAL:
                    break

    def settle(self, thorough: bool) -> bool:
        """Move at full power, in ever longer rounds, until a round changes nothing. Returns whether one did.

        All runs can lag behind the posterior in the same way, so their agreement does not show this.
        """
        for moves in SETTLING_MOVES[2 * thorough :]:
            axes = Cluster(self.particles.points).axes
            units = np.abs(axes).max(axis=0)
            views = np.hstack([np.linalg.pinv(axes / units, rcond=1e-30), np.eye(len(units))]) / units[:, None]
            before = self.particles.points @ views
            for _ in range(moves):
                self.move()
            # The share of particles below each earlier quantile is blind to scale, and to gaps between modes.
            shares = (self.particles.points @ views < np.quantile(before, LEVELS, axis=0)[:, None]).mean(axis=1)
            errors = np.sqrt(2 * LEVELS * (1 - LEVELS) / self._count)
            if (np.abs(shares.T - LEVELS) < -ndtri(FALSE_ALARM / shares.size) * errors).all():
                return True
        return False

    def lag(self) -> float:
        """The gap in nats between the two estimates of the evidence, which opens if the particles fall behind."""
        return abs(self.evidence()[0] - self.log_evidence) - 3 * math.sqrt(self.variance)

    def evidence(self) -> tuple[float, float]:
        """The log evidence and its variance: by a bridge to the mixture (Meng and Wong 1996), if the two overlap.

        That is more precise than the product over the stages, and owes nothing to how the particles arrived.
        """
        at_particles, at_proposals = [], []
        for half, mixture in self._halves():
            proposed = mixture.draw(self._rng, len(half.points))
            at_particles.append(half.heights - mixture.log_density(half.points))
            at_proposals.append(possible(self._evaluate(proposed)[0] - mixture.log_density(proposed)))
        ours, theirs = np.concatenate(at_particles), np.concatenate(at_proposals)

        def imbalance(level: float) -> float:
            return float(expit(theirs - level).mean() - expit(level - ours).mean())

        low, high = np.quantile(ours, 0.01) - 50, np.quantile(ours, 0.99) + 50
        if not imbalance(low) > 0 > imbalance(high):
            return self.log_evidence, self.variance
        level = brentq(imbalance, low, high)
        terms = np.array([expit(theirs - level), expit(level - ours)])
        if terms.mean() < LEAST_OVERLAP:
            return self.log_evidence, self.variance
        return level, float(terms.var(axis=1).sum() / terms.mean() ** 2 / len(ours))

    def _halves(self) -> list[tuple[Particles, Mixture]]:
        """Views of the particles. Resampling keeps their order, so the copies of one share a half."""
        first, second = (self.particles.take(part) for part in np.s_[: self._count // 2, self._count // 2 :])
        return [(first, fit_mixture(second.points)), (second, fit_mixture(first.points))]

    def _at(self, points: Floats) -> Particles:
        heights, slopes = self._evaluate(points)
        reference_heights, reference_slopes = self._reference.evaluate(points)
        heights = possible(np.where(np.isfinite(reference_heights), heights, np.nan))
        return Particles(points, heights, slopes, reference_heights, reference_slopes)

    def _decide(self, half: Particles, proposed: Particles, correction: Floats) -> Flags:
        rise = proposed.height(self.power) - half.height(self.power) + correction
        accepted: Flags = rise > -self._rng.standard_exponential(len(rise))
        half.accept(proposed, accepted)
        return accepted

    def _leap(self, half: Particles, mixture: Mixture) -> float:
        points = mixture.draw(self._rng, len(half.points))
        correction = mixture.log_density(half.points) - mixture.log_density(points)
        return float(self._decide(half, self._at(points), correction).mean())

    def _fly(self, half: Particles, mixture: Mixture) -> float:
        """Each particle draws a component by its responsibility, which then enters the acceptance ratio."""
        rng, rows = self._rng, np.arange(len(half.points))
        parts = mixture.log_parts(half.points)
        components = (parts + rng.gumbel(size=parts.shape)).argmax(axis=1)
        leapfrogs = min(math.ceil(1.2 / self._step), MOST_LEAPFROGS) if self._trusts_gradient else 1
        steps = self._step * np.exp(rng.uniform(-0.7, 0.3, (len(rows), 1)))
        first = rng.standard_normal(half.points.shape)
        at, momenta, force = half, first, self._force(half, mixture, components)
        for _ in range(leapfrogs):
            momenta = momenta + 0.5 * steps * force
            at = self._at(at.points + mixture.along(components, steps * momenta))
            force = self._force(at, mixture, components)
            momenta += 0.5 * steps * force
        arrived = mixture.log_parts(at.points)
        correction = (arrived - parts)[rows, components] - log_totals(arrived) + log_totals(parts)
        correction += 0.5 * np.einsum("ij,ij->i", first - momenta, first + momenta)
        share = float(self._decide(half, at, correction).mean())
        angle = min(0.85 * leapfrogs * self._step, math.pi / 2)
        wanted = FLIGHT_ACCEPT if self._trusts_gradient else WALK_ACCEPT
        self._step = min(max(self._step * math.exp(1.5 * (share - wanted)), 1e-3), 1.5)
        if self._trusts_gradient and self._step < SHORTEST_STEP * self._first_step:
            self._trusts_gradient, self._step = False, self._first_step**2
        return share * (1 - math.cos(angle))

    def _force(self, at: Particles, mixture: Mixture, components: Integers) -> Floats:
        if not self._trusts_gradient:
            return np.zeros(at.points.shape)
        return mixture.along(components, at.slope(self.power), transposed=True)

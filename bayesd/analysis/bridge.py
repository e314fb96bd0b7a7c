"""The marginal likelihood from posterior draws, by Warp-III bridge sampling.

The iteration is that of Meng and Wong (1996), the warp Meng and Schilling's (2002), and the error
Frühwirth-Schnatter's (2004). The weights count the posterior draws by the effective size of their density ratios,
not of the parameters: NUTS is often antithetic in the parameters and slow in the density.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, log_expit

from bayesd.analysis.mixing import assess
from bayesd.analysis.proposal import Proposal, fit_proposal
from bayesd.analysis.summary import measure
from bayesd.arrays import Floats
from bayesd.progress import Monitor, Progress, unwatched

FEWEST_DRAWS = 16  # Per chain, for any estimate at all.
FEWEST_EFFECTIVE_DRAWS = 50  # Of those that enter the estimate, for its error to hold.
LARGEST_ERROR = 0.2  # Past this, a handful of draws carry the estimate and the error is itself a guess.
LARGEST_RHAT = 1.1
SMALL_ERROR = 0.003  # Not worth more density evaluations.
DOUBLINGS = 3
WORTHWHILE_SHARE = 0.25  # Of the variance, that the proposal draws must cause to be doubled.
POINTS_PER_CALL = 128
NO_DENSITY = "The model's density is zero, infinite or undefined at some of the posterior's own draws."


@dataclass(frozen=True)
class Estimate:
    log_evidence: float | None  # None when the draws allow no estimate.
    error: float | None  # The standard error of the log.
    reliable: bool
    notes: list[str]  # Why it is not reliable.
    method: str = "bridge_sampling"


class _Solution(NamedTuple):
    log_evidence: float
    proposal_variance: float
    posterior_variance: float

    @property
    def error(self) -> float:
        return math.sqrt(self.proposal_variance + self.posterior_variance)


def bridge(
    log_density: Callable[[Floats], Floats],
    points: Floats,
    rng: np.random.Generator,
    monitor: Monitor = unwatched,
    deadline: float = math.inf,
) -> Estimate:
    """Estimate the log of the integral of a density from its unconstrained draws `points` (dimension, chains, draws).

    `log_density` maps (n, dimension) to (n,), with every constant kept; NaN and -inf mean zero density.
    Past the `deadline`, on the monotonic clock, it makes no more proposal draws than it must.
    """
    dimension, _, draws = points.shape
    if dimension == 0:
        value = float(log_density(np.empty((1, 0)))[0])
        return Estimate(value, 0.0, True, [], "exact") if math.isfinite(value) else _failure(NO_DENSITY)
    if draws < FEWEST_DRAWS:
        return _failure(f"Bridge sampling needs at least {FEWEST_DRAWS} draws per chain, and does best with thousands.")
    # Draws that shaped the proposal would bias the estimate, so each chain gives a half to either purpose.
    early, late = points[:, :, : draws // 2], points[:, :, draws // 2 :]
    if not np.isfinite(points).all() or not np.ptp(early, axis=(1, 2)).all():
        return _failure("A parameter never moved or has infinite draws, so the draws do not describe the posterior.")
    monitor(Progress("summarising", 0.0))
    ratios = _Ratios(log_density, fit_proposal(early.T.reshape(-1, dimension)), monitor, late[0].size)

    at_posterior = ratios.at_posterior(late)
    at_proposal = ratios.at_proposal(rng, at_posterior.size)
    if not np.isfinite(at_posterior).all():
        return _failure(NO_DENSITY)
    effective = min(effective_size(at_posterior), at_posterior.size)
    solution = solve_bridge(at_posterior, at_proposal, effective)
    for _ in range(DOUBLINGS):
        overdue = time.monotonic() > deadline
        if solution and (overdue or solution.error < SMALL_ERROR or not _gains_from_proposals(solution)):
            break
        at_proposal = np.concatenate([at_proposal, ratios.at_proposal(rng, at_proposal.size)])
        solution = solve_bridge(at_posterior, at_proposal, effective)
    if solution is None:
        return _failure("The density is zero at every proposal draw, or infinite at one. It may not be integrable.")
    notes = _doubts(points, solution.error, effective, monitor)
    return Estimate(solution.log_evidence, solution.error, not notes, notes)


def _failure(reason: str) -> Estimate:
    return Estimate(None, None, False, [reason])


def _gains_from_proposals(solution: _Solution) -> bool:
    return solution.proposal_variance > WORTHWHILE_SHARE * solution.error**2


class _Ratios:
    """Log ratios of the warped density to the proposal's. The warp averages in a mirror image, which removes skew."""

    def __init__(
        self, log_density: Callable[[Floats], Floats], proposal: Proposal, monitor: Monitor, kept: int
    ) -> None:
        self.log_density, self.proposal, self.monitor = log_density, proposal, monitor
        self.done, self.most = 0, kept * (1 + 2**DOUBLINGS)

    def at_posterior(self, points: Floats) -> Floats:
        """The ratios (chains, draws) at `points` (dimension, chains, draws), NaN where a point has no density."""
        ratios = np.empty(points.shape[1:])
        for chain, row in enumerate(ratios):
            for start in range(0, row.size, POINTS_PER_CALL):
                part = slice(start, start + POINTS_PER_CALL)
                batch = np.ascontiguousarray(points[:, chain, part].T)
                offsets = batch - self.proposal.mean
                direct, warped = self._warp(batch, offsets)
                row[part] = np.where(direct > -np.inf, warped - self.proposal.log_density(offsets), np.nan)
        return ratios

    def at_proposal(self, rng: np.random.Generator, count: int) -> Floats:
        ratios = []
        for start in range(0, count, POINTS_PER_CALL):
            offsets, log_proposal = self.proposal.draw(rng, min(POINTS_PER_CALL, count - start))
            ratios.append(self._warp(self.proposal.mean + offsets, offsets)[1] - log_proposal)
        return np.concatenate(ratios)

    def _warp(self, batch: Floats, offsets: Floats) -> tuple[Floats, Floats]:
        """The log density at `batch`, and the warped one."""
        self.monitor(Progress("summarising", self.done / self.most))
        self.done += len(batch)
        both = np.fmax(self.log_density(np.concatenate([batch, self.proposal.mean - offsets])), -np.inf)  # Drops NaN.
        direct, mirrored = both.reshape(2, -1)
        return direct, np.logaddexp(direct, mirrored) - math.log(2)


def solve_bridge(at_posterior: Floats, at_proposal: Floats, effective: float) -> _Solution | None:
    """The fixed point of the optimal bridge, or None if the proposal draws leave it undefined.

    The usual iteration crawls when the overlap is poor. Its fixed point is the root of a monotone function, so this
    brackets the root instead.
    """
    if not np.isfinite(at_proposal.max()):
        return None
    shift = float(np.median(at_posterior))
    log_odds = math.log(effective / at_proposal.size)
    # Less the log evidence, these are the log odds that a point came from the posterior and not from the proposal.
    posterior_odds, proposal_odds = at_posterior - shift + log_odds, at_proposal - shift + log_odds

    def imbalance(log_evidence: float) -> float:
        return (
            _log_mean_chance(proposal_odds - log_evidence) - _log_mean_chance(log_evidence - posterior_odds) - log_odds
        )

    reach = 1.0
    while imbalance(-reach) < 0 or imbalance(reach) > 0:
        reach *= 4
    root = brentq(imbalance, -reach, reach, xtol=1e-10, maxiter=2000)
    proposal_terms, posterior_terms = _relative_chances(proposal_odds - root), _relative_chances(root - posterior_odds)
    return _Solution(
        shift + root,
        float(proposal_terms.var()) / proposal_terms.size,
        float(posterior_terms.var()) / effective_size(posterior_terms),
    )


def _log_mean_chance(log_odds: Floats) -> float:
    if log_odds.max() > -30:
        return math.log(expit(log_odds).mean())
    return float(log_odds.max() + math.log(np.exp(log_odds - log_odds.max()).mean()))  # Here chances equal odds.


def _relative_chances(log_odds: Floats) -> Floats:
    return np.asarray(np.exp(log_expit(log_odds) - _log_mean_chance(log_odds)), dtype=np.float64)


def effective_size(series: Floats) -> float:
    """For the mean of `series` (chains, draws), with each chain split in two."""
    half = series.shape[1] // 2
    halves = series[:, : 2 * half] - series.mean()
    halves /= np.abs(halves).max() or 1.0
    return assess(halves.reshape(1, -1, half))[1][0]


def _doubts(points: Floats, error: float, effective: float, monitor: Monitor) -> list[str]:
    doubts = []
    if error > LARGEST_ERROR:
        doubts.append(
            "The posterior and the proposal barely overlap, so the true error may be far larger than the one "
            "reported. This happens with many parameters or a funnel. Try several times as many draws."
        )
    if effective < FEWEST_EFFECTIVE_DRAWS:
        doubts.append(
            f"The estimate rests on about {effective:.0f} effective draws, too few to judge it. Try more draws."
        )
    rhat = measure(
        points, np.zeros(len(points), dtype=np.bool_), monitor=lambda _: monitor(Progress("summarising", 1.0))
    ).rhat
    if (rhat > LARGEST_RHAT).any():
        doubts.append("The chains disagree, so the estimate may weigh the posterior's modes wrongly or miss some.")
    return doubts

"""A look for modes that the chains missed.

R-hat cannot see a mode in which no chain started, and four chains all start in one of two modes often enough. So
further climbs start from the prior and from far outside it. This is no proof that there is no other mode.
"""

import math
from collections.abc import Callable

import numpy as np

from bayesd.arrays import Flags, Floats
from bayesd.compiled import CompiledModel
from bayesd.discrete.target import JointDensity
from bayesd.engines.approach import climb
from bayesd.engines.chains import Chains
from bayesd.engines.clock import Clock
from bayesd.engines.curvature import Places
from bayesd.engines.metric import unit_metric
from bayesd.ir.algebra import linear_form
from bayesd.ir.expr import ONE, Expr
from bayesd.language.model import Latent, Model
from bayesd.methods.continuous import prior_points
from bayesd.methods.job import Job
from bayesd.progress import Progress

MOST_DIMENSIONS = 5000
FEW_DIMENSIONS = 20  # Up to here, a peak's density is a fair guide to its mass.
SCOUTS = 16
CLIMB_CALLS = 30
REFERENCE_DRAWS = 16
NATS = 5.0  # How far below the draws another mode may lie, and how deep the valley before it must be.
SHARES = np.arange(1, 8) / 8  # Of the way across, at which a valley is sought.
FAR_SPREADS = (3.0, 10.0, 30.0, 100.0)
HEAVY_TAILED = frozenset({"cauchy", "student_t", "multi_student_t"})
LOG_CONCAVE = frozenset({"normal", "lognormal", "logistic", "bernoulli", "binomial", "poisson", "exponential"})
MISSED_MODE = (
    "The posterior has another mode of comparable density, which no chain reached, so these draws describe only a part"
    ' of it. Use priors that rule the other mode out, or try `method: "smc"`.'
)


def _is_linear(expr: Expr, parameters: set[object]) -> bool:
    if expr.op in ("exp", "inv_logit", "Phi", "sqrt", "sum"):
        expr = expr.args[0]
    return all(
        part is ONE
        or (part.op == "load" and part.payload in parameters)
        or (part.op == "sum" and _is_linear(part, parameters))
        for part in linear_form(expr)
    )


def _may_add_a_mode(prior: Latent) -> bool:
    """A mixture may, and so may a heavy-tailed prior on a location that the data contradict (O'Hagan 1979)."""
    source = prior.source
    return len(source.parts()) > 1 or source.name in HEAVY_TAILED


def _is_generalised_linear(model: Model) -> bool:
    """Such a model has one mode, so there is nothing to look for."""
    parameters: set[object] = {latent.array for latent in model.latents}
    return not (model.likelihood_terms or model.prior_terms or any(map(_may_add_a_mode, model.sampled))) and all(
        observation.source.name in LOG_CONCAVE
        and all(_is_linear(argument, parameters) for argument in observation.source.expressions())
        for observation in model.observations
    )


def _is_worth_a_look(job: Job, dimension: int) -> bool:
    return 0 < dimension <= MOST_DIMENSIONS and not job.settings.init and not _is_generalised_linear(job.model)


def far_starts(target: CompiledModel, rng: np.random.Generator) -> Floats:
    """For modes that the data put far out in the tail of the prior."""
    return np.vstack([target.starts(rng, SCOUTS // len(FAR_SPREADS), spread) for spread in FAR_SPREADS])


def missed_a_mode(job: Job, target: CompiledModel, points: Floats) -> bool:
    """`points` are the chains' draws: (dimension, chains, draws)."""
    if not _is_worth_a_look(job, target.dimension):
        return False
    rng, draws = job.rng(4), points.reshape(target.dimension, -1).T
    with np.errstate(all="ignore"):
        starts = prior_points(target, rng, SCOUTS)
        starts = np.where(np.isfinite(starts), starts, target.starts(rng, SCOUTS))
        chains = _scouts(job, target, rng)
        search = _Search(chains, draws, draws[rng.integers(len(draws), size=REFERENCE_DRAWS)], chains.evaluate)
        from_prior = search.finds_high_peak if target.dimension <= FEW_DIMENSIONS else search.finds_mass
        return from_prior(starts) or search.finds_mass(far_starts(target, rng))


def missed_a_mode_given_codes(job: Job, target: JointDensity, points: Floats) -> bool:
    """The same for Gibbs chains. Each draw keeps its discrete values, and only its continuous ones move."""
    if not _is_worth_a_look(job, target.dimension):
        return False
    rng, draws = job.rng(4), points.reshape(len(points), -1)
    some, codes = np.split(draws[:, rng.integers(draws.shape[1], size=REFERENCE_DRAWS)], [target.dimension])

    def evaluate(moved: Floats) -> tuple[Floats, Floats]:
        heights, gradients = target.evaluate(np.concatenate([moved.T, codes]))
        return heights, gradients.T

    with np.errstate(all="ignore"):  # The scouts climb given the codes that `evaluate` leaves in the kernel.
        search = _Search(_scouts(job, target.compiled, rng), draws[: target.dimension].T, some.T, evaluate)
        return search.finds_mass(far_starts(target.compiled, rng))


def _scouts(job: Job, target: CompiledModel, rng: np.random.Generator) -> Chains:
    return Chains(target, SCOUTS, rng, Clock(lambda _: job.monitor(Progress("sampling", 1.0)), math.inf))


class _Search:
    """`draws` are (count, dimension). `evaluate` gives the log densities and gradients of `some` of them, moved."""

    def __init__(
        self, chains: Chains, draws: Floats, some: Floats, evaluate: Callable[[Floats], tuple[Floats, Floats]]
    ) -> None:
        self._chains, self._draws, self._some, self._evaluate = chains, draws, some, evaluate
        self._heights, self._gradients = evaluate(some)
        self._floor = float(np.median(self._heights)) - NATS
        self._lowest, self._highest = draws.min(axis=0), draws.max(axis=0)
        self._centre, self._spread = draws.mean(axis=0), draws.std(axis=0)

    def _outside(self, points: Floats) -> Flags:
        return np.asarray((points < self._lowest) | (points > self._highest))

    def _climb(self, starts: Floats) -> Places:
        return climb(self._chains, starts[:, None], unit_metric(self._chains.dimension), CLIMB_CALLS)

    def _candidates(self, ends: Places) -> Floats:
        """The high ends that lie beyond the draws, highest first."""
        order = np.argsort(-ends.heights, kind="stable")
        found = ends.points[order, 0]
        return np.asarray(found[self._outside(found).any(axis=1) & (ends.heights[order] > self._floor)])

    def finds_high_peak(self, starts: Floats) -> bool:
        for peak in self._candidates(self._climb(starts)):
            nearest = self._draws[np.square((self._draws - peak) / self._spread).sum(axis=1).argmin()]
            if not self._chains.evaluate(nearest + SHARES[:, None] * (peak - nearest))[0].min() > self._floor - NATS:
                return True
        return False

    def finds_mass(self, starts: Floats) -> bool:
        """A high peak may hold nothing, as in the neck of a funnel, so here its mass must be shown."""
        metric = unit_metric(self._chains.dimension)._replace(scale=self._spread[None, None])
        ends = climb(self._chains, self._climb(starts).points, metric, CLIMB_CALLS)
        # A peak is not the centre of its mass, so the coordinates that it shares with the draws may do best unmoved.
        return any(
            self._holds_mass(centre)
            for peak in self._candidates(ends)
            for centre in (np.where(self._outside(peak), peak, self._centre), peak)
        )

    def _holds_mass(self, centre: Floats) -> bool:
        """Whether the draws keep their density when moved there, past a valley, and stretched to suit the curvature.

        By Jensen's inequality, their mean change in log density plus the log of the change in volume is a lower bound
        on the log of the mass there over the mass here (the variational bound of Jordan et al. 1999).
        """
        some, offsets = self._some, self._some - self._centre
        suited = np.sqrt(self._gradients.std(axis=0) / self._evaluate(centre + offsets)[1].std(axis=0))
        for stretch in (np.ones(len(centre)), np.where(np.isfinite(suited), suited, 1)):
            moved = centre + stretch * offsets
            if self._gain(moved) + np.log(stretch).sum() > -NATS and self._outside(moved).any(axis=1).all():
                return not all(self._gain(some + share * (moved - some)) > -NATS for share in SHARES)
        return False

    def _gain(self, moved: Floats) -> float:
        return float((self._evaluate(moved)[0] - self._heights).mean())
